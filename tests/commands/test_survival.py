import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

import bayeslung
from bayeslung.evaluation.concordance import concordance
from bayeslung.models.training_set import TrainingSet


def test_concordance_by_hand():
    times, events = np.array([1, 2, 2, 3, 4.0]), np.array([1, 1, 0, 0, 1])
    found = concordance(np.array([5, 1, 0, 1, 3.0]), times, events, np.arange(5), np.zeros(5))
    assert found.value == pytest.approx((4 + 1 + 0.5 + 0) / 7)


@pytest.mark.slow
def test_cox_is_statsmodels_and_deepsurv_is_near_it_on_real_patients(data, tmp_path):
    table = pd.read_csv(data / "tables/nsclc-survival.csv").drop(columns=["Histology", "Overall.Stage"]).dropna()
    table = table[table["Clinical.M.Stage"] == 0].reset_index(drop=True)
    found = bayeslung.compare(table, tmp_path, time="survival time", event="deadstatus.event").set_index("method")
    ours = pd.read_csv(tmp_path / "predictions/cox.csv")
    x = table[["age", "clinical.T.Stage", "Clinical.N.Stage"]].assign(male=table.gender == "male").astype(float)
    known = ours.fold != 1
    theirs = x[~known] @ PHReg(ours.time[known], x[known], ours.event[known]).fit().params
    assert np.std(ours.log_hazard[~known] - theirs) < 0.005
    assert found.concordance["deepsurv"] == pytest.approx(found.concordance["cox"], abs=0.04)


def test_deepsurv_finds_a_hazard_that_cox_cannot(tmp_path):
    random = np.random.default_rng(0)
    x, ends = random.normal(size=500), random.exponential(2, 500)
    times = random.exponential(np.exp(-2 * np.abs(x)))
    table = pd.DataFrame({"x": x, "days": np.minimum(times, ends), "died": times < ends})
    deep, cox = bayeslung.compare(table, tmp_path, time="days", event="died", folds=2).itertuples()
    assert deep.concordance_low > 0.68 > cox.concordance_high


@pytest.mark.parametrize(
    "labels",
    [("Deceased", "Living"), ("died", "survived"), ("Cancer death", "Censored"), ("relapse", "relapse free"), (1, 0)],
)
def test_the_event_is_told_from_its_absence_whatever_the_alphabet_says(labels):
    cohort = bayeslung.read_cohort(pd.DataFrame({"x": range(8), "status": labels * 4}))
    training = TrainingSet.of(cohort, "status")
    assert training.labels.tolist() == [1, 0] * 4
    assert list(training.classes)[1] == str(labels[0])
