import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from bayeslung import InputError, compare, read_cohort
from bayeslung.experiments import cross_validation
from bayeslung.experiments.contenders import choose_contenders
from bayeslung.models.baselines import SCORES
from bayeslung.models.training_set import TrainingSet


@pytest.mark.slow
def test_every_usual_method_runs_on_the_same_folds(data, run, tmp_path):
    table = pd.read_csv(data / "tables/nlst.csv")
    table = table[table.patient_id.isin(table.patient_id[table.cancer == 1][:60]) | (table.index < 300)].copy()
    table.loc[3, "lobe"] = "lingula"  # a level that only one fold has
    table.to_csv(tmp_path / "table.csv", index=False)
    methods = "bnn,deterministic,ensemble,bayesian-logistic,logistic,random-forest,lightgbm,xgboost,catboost"
    options = ["--target", "cancer", "--hidden", 8, "--folds", 2, "--methods", methods]
    assert run("compare", tmp_path / "table.csv", *options, "-o", tmp_path)[0] == 0
    found = pd.read_csv(tmp_path / "comparison.csv", index_col="method")
    assert found.index.tolist() == methods.split(",")
    assert (found.auc > 0.65).all()
    assert (found.peak_megabytes > 50).all()
    assert found.delong_p.isna().tolist() == [True] + [False] * 8
    for method in ("bnn", "catboost"):
        cases = pd.read_csv(tmp_path / f"predictions/{method}.csv")
        assert roc_auc_score(table.cancer, cases.p_1) == pytest.approx(found.auc[method], abs=1e-3)
        splitter = StratifiedGroupKFold(2, shuffle=True, random_state=0)
        assert (cases.fold[next(splitter.split(table, table.cancer, table.patient_id))[1]] == 1).all()


def test_brock_needs_no_fitting_and_gives_its_known_result(data, tmp_path):
    found = compare(data / "tables/uk.csv", tmp_path, target="cancer", methods=["brock", "mayo"])
    assert found.auc[0] == pytest.approx(0.873, abs=5e-4)


def test_a_blank_diameter_or_age_is_the_median_for_a_published_score(caplog):
    table = pd.DataFrame({"Size (cm)": 2.0, "age": 70.0, "sex": "M", "smoking": "never", "label": [0, 1] * 4})
    table.loc[0, "Size (cm)"] = table.loc[1, "age"] = np.nan
    training = TrainingSet.of(read_cohort(table), None)
    brock, mayo = choose_contenders(training, ["brock", "mayo"], {})
    assert "1 cases have no diameter_mm" in caplog.text
    for contender, log_odds in ((brock, -1.85257), (mayo, -1.5422)):  # for a man of 70 with 20 mm
        risks = contender.fit(training).predict_cohort(training.cohort).mean[:, 1]
        np.testing.assert_allclose(logit(risks), log_odds, atol=1e-4)
    assert np.isnan(SCORES["brock"].risks(training.cohort)).tolist() == [True] * 2 + [False] * 6


@pytest.mark.slow
def test_random_labels_on_near_identical_rows_of_a_patient_give_an_auc_of_a_half(tmp_path):
    random, patient = np.random.default_rng(0), np.repeat(np.arange(300), 4)
    rows = pd.DataFrame(
        random.normal(size=(300, 6))[patient] + random.normal(0, 0.01, (1200, 6)), columns=list("abcdef")
    )
    rows["label"] = random.integers(2, size=300)[patient]
    grouped = compare(rows.assign(patient_id=patient), tmp_path, methods=["random-forest"], folds=3)
    assert grouped.auc_low[0] < 0.5 < grouped.auc_high[0]
    assert compare(rows, tmp_path, methods=["random-forest"], folds=3).auc[0] > 0.9


def test_copies_stay_in_one_fold_and_are_counted(data, tmp_path):
    compare(data / "tables/risk-factors.csv", tmp_path, target="Level", methods=["logistic"])
    table, cases = pd.read_csv(data / "tables/risk-factors.csv"), pd.read_csv(tmp_path / "predictions/logistic.csv")
    assert cases.fold.groupby([table[name] for name in table.columns[2:-1]]).nunique().max() == 1
    assert f"{table.duplicated(table.columns[2:-1]).sum()} rows are copies" in (tmp_path / "report.html").read_text()


def test_rows_that_are_alike_by_chance_are_not_grouped():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {name: random.integers(size, size=900) for name, size in {"a": 2, "age": 20, "label": 2}.items()}
    )
    assert TrainingSet.of(read_cohort(rows), None).duplicates == 0


def test_finished_folds_are_kept_unless_the_data_change(patients, tmp_path, monkeypatch):
    monkeypatch.setattr(cross_validation, "parallel_fits", lambda function, items, **_: map(function, items))
    first = compare(patients, tmp_path, methods=["logistic"])
    lost, *kept = sorted(tmp_path.rglob("*.npz"))
    lost.unlink()
    written = [path.stat().st_mtime_ns for path in kept]
    assert compare(patients, tmp_path, methods=["logistic"]).log_loss[0] == first.log_loss[0]
    assert [path.stat().st_mtime_ns for path in kept] == written
    assert compare(patients.assign(size=1), tmp_path, methods=["logistic"]).log_loss[0] != first.log_loss[0]


@pytest.mark.slow
def test_3d_methods_are_compared_on_scans(studies, tmp_path):
    found = compare(
        studies, tmp_path, methods=["compact:flipout:head:W1"], size=(32, 32, 12), epochs=30, batch=6, folds=3
    )
    assert found.auc[0] > 0.75
    assert found.width_when_right[0] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["logistic", "svm"]}, "Unknown method 'svm'"),
        ({"methods": ["brock"]}, "needs sex"),
        ({"methods": ["resnet18"]}, "no column 'image'"),
        ({"methods": ["logistic"], "epochs": 3}, "None of the methods takes"),
    ],
)
def test_a_method_that_cannot_run_is_refused_before_any_does(patients, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        compare(patients, tmp_path, **arguments)
    assert not list(tmp_path.iterdir())


def test_rows_that_are_marked_as_test_are_in_no_fold(data, tmp_path):
    table = pd.read_csv(data / "tables/uk.csv").assign(split=lambda rows: np.where(rows.index < 400, "train", "test"))
    compare(table, tmp_path, target="cancer", methods=["brock"], folds=2)
    assert pd.read_csv(tmp_path / "predictions/brock.csv").patient_id.tolist() == table.patient_id[:400].tolist()
