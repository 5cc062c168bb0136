import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from bayeslung import Prediction
from bayeslung.evaluation import curves
from bayeslung.evaluation.bootstrap import bootstrap
from bayeslung.evaluation.checks import mahalanobis_trace, predictive_checks
from bayeslung.evaluation.metrics import Metrics, bin_of
from bayeslung.evaluation.subgroups import group_cases, subgroup_results


def two_class(positive, threshold=0.5):
    return Prediction(np.stack([1 - positive, positive], axis=-1)[None], ("a", "b"), threshold)


@given(st.integers(0, 9999), st.sampled_from([2, 3]))
def test_a_replicate_is_scikit_learn_on_the_repeated_patients(seed, count):
    random = np.random.default_rng(seed)
    mean = random.integers(1, 6, (80, count)).astype(float)  # with many ties
    mean /= mean.sum(axis=1, keepdims=True)
    labels, patient = random.permutation(np.arange(80) % count), np.arange(80) // 2
    prediction = Prediction(mean[None], tuple("abc"[:count]), 0.4 if count == 2 else None)
    weights = random.integers(4, size=(40, 1))
    found = {name: value[0] for name, value in Metrics(prediction, labels, patient)(weights.astype(float)).items()}
    rows = np.repeat(np.arange(80), weights[patient, 0])
    y, p, called = labels[rows], mean[rows], prediction.predicted[rows]
    truth, score = (y, p[:, 1]) if count == 2 else (np.eye(3)[y], p)
    expected = {
        "accuracy": sk.accuracy_score(y, called),
        "kappa": sk.cohen_kappa_score(y, called),
        "auc": sk.roc_auc_score(truth, score),
        "pr_auc": sk.average_precision_score(truth, score),
        "brier": sk.brier_score_loss(y, score),
        "log_loss": sk.log_loss(y, p),
        "specificity/b": sk.recall_score(y != 1, called != 1),
    }
    for suffix, average in (("", "binary" if count == 2 else "macro"), ("_macro", "macro"), ("_weighted", "weighted")):
        values = sk.precision_recall_fscore_support(y, called, average=average, zero_division=0)
        expected |= dict(zip((f"precision{suffix}", f"recall{suffix}", f"f1{suffix}"), values, strict=False))
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_both_calibration_errors_by_hand_with_0_and_1_in_the_outer_bins():
    assert bin_of(np.array([0, 0.1, 0.95, 1])).tolist() == [0, 1, 9, 9]
    figures = bootstrap(two_class(np.array([0, 0.25, 0.25, 0.75, 1])), np.array([1, 0, 1, 1, 1]), np.arange(5))
    found = {name: figure.value for name, figure in figures.items()}
    assert found["ece"] == pytest.approx((1 + 0.5 + 0.25 + 0) / 5)
    assert found["ece_confidence"] == pytest.approx((abs(2.25 - 2) + abs(2 - 1)) / 5)


def test_slope_and_intercept_match_logistic_regression_and_its_standard_error():
    random = np.random.default_rng(0)
    p = expit(random.normal(-1, 2, 3000))
    labels = (random.random(3000) < expit(0.5 * logit(p) + 0.7)).astype(int)
    found = bootstrap(two_class(p), labels, np.arange(3000), replicates=1000)
    fit = LogisticRegression(C=1e9, tol=1e-9).fit(logit(p)[:, None], labels)
    slope, x = found["calibration_slope"], np.c_[np.ones(3000), logit(p)]
    assert slope.value == pytest.approx(fit.coef_[0, 0], abs=1e-4)
    error = np.linalg.inv(x.T * fit.predict_proba(x[:, 1:]).prod(axis=1) @ x)[1, 1] ** 0.5
    assert slope.high - slope.low == pytest.approx(3.92 * error, rel=0.1)
    assert expit(logit(p) + found["calibration_intercept"].value).mean() == pytest.approx(labels.mean())


def test_intervals_cover_the_truth_when_patients_have_several_similar_rows():
    random, patients = np.random.default_rng(0), np.repeat(np.arange(150), 3)
    truth = {"auc": norm.cdf(1.5 / 2**0.5), "recall": norm.cdf(0.75), "accuracy": norm.cdf(0.75)}
    covered = []
    for seed in range(200):
        labels = (random.random(150) < 0.4)[patients].astype(int)
        score = 1.5 * labels + 0.96 * random.normal(size=150)[patients] + 0.28 * random.normal(size=450)
        found = bootstrap(two_class(expit(score - 0.75)), labels, patients, replicates=300, seed=seed)
        covered.append([found[name].low <= value <= found[name].high for name, value in truth.items()])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.04)


def test_precision_varies_with_the_prevalence_and_one_cancer_proves_little():
    labels = np.arange(100) < 30
    found = bootstrap(two_class(np.full(100, 0.9)), labels.astype(int), np.arange(100))
    assert found["precision"].high - found["precision"].low == pytest.approx(3.92 * 0.0458, abs=0.02)
    lone = bootstrap(two_class(np.linspace(0.9, 0.1, 100)), (np.arange(100) == 0).astype(int), np.arange(100))
    assert (lone["auc"].low < 0.1, lone["auc"].high) == (True, pytest.approx(1))


def test_curves_match_scikit_learn_and_net_benefit_its_definition():
    random = np.random.default_rng(0)
    score = random.random(200).round(1)
    positive = random.random(200) < score
    np.testing.assert_allclose(
        np.flip(curves.roc(score, positive), 1), sk.roc_curve(positive, score, drop_intermediate=False)[:2]
    )
    precision, recall, _ = sk.precision_recall_curve(positive, score)
    np.testing.assert_allclose(curves.precision_recall(score, positive), (recall[:-1], precision[:-1]))
    row = curves.decision_curve(score, positive).set_index("threshold").loc[0.2]
    assert row.model == pytest.approx(np.mean((score >= 0.2) * np.where(positive, 1, -0.25)))
    swept = curves.threshold_sweep(score, positive, 0.45).set_index("threshold").loc[0.45]
    assert swept.f1 == pytest.approx(sk.f1_score(positive, score >= 0.45))
    errors = curves.error_by_coverage(two_class(score), positive.astype(int)).entropy
    assert errors.iloc[0] < errors.iloc[-1] == pytest.approx(np.mean((score >= 0.5) != positive))


def test_predictive_checks_pass_a_true_model_and_fail_one_that_predicts_too_low():
    random = np.random.default_rng(1)
    p = random.beta(1, 3, 1000)
    labels = (random.random(1000) < p).astype(int)
    assert min(check["p"] for check in predictive_checks(two_class(p), labels, 0)) > 0.05
    assert max(check["p"] for check in predictive_checks(two_class(p / 2), labels, 0)) < 0.01
    assert mahalanobis_trace(random.normal(size=(4, 200, 6)) @ random.normal(size=(6, 6))).mean() == pytest.approx(
        6, 0.01
    )


def test_groups_are_levels_decades_or_quarters():
    assert list(group_cases("Age", np.array([55, 61, 69.9, 70, 72, 80, np.nan]))) == [
        *("50 to 59", "60 to 69", "70 to 79", "80 to 89", "not given")
    ]
    assert [part.sum() for part in group_cases("sex", np.array(["F", "female", "M"])).values()] == [2, 1]
    assert list(group_cases("size", np.arange(1, 9))) == ["1 to 2", "3 to 4", "5 to 6", "7 to 8"]


def test_the_group_where_a_model_fails_is_found():
    random, site = np.random.default_rng(0), np.repeat(["a", "b", "c", "tiny"], [300, 300, 300, 4])
    labels = random.integers(2, size=904)
    prediction = two_class(expit(2 * labels * (site != "b") + random.normal(size=904)))
    found = subgroup_results(group_cases("site", site), prediction, labels, np.arange(904), 0)
    assert "b" in found["largest_gap"]["groups"]
    assert {test["groups"]: test["p_holm"] < 0.01 for test in found["tests"]} == {
        ("a", "b"): True,
        ("a", "c"): False,
        ("b", "c"): True,
    }


def test_bundles_of_a_very_large_cohort_give_the_intervals_that_its_patients_do(monkeypatch):
    random = np.random.default_rng(0)
    risk = expit(random.normal(-3, 1.5, 30_000))
    arguments = two_class(risk, 0.1), (random.random(len(risk)) < risk) * 1, np.arange(len(risk))
    bundled = bootstrap(*arguments)
    monkeypatch.setattr("bayeslung.evaluation.bootstrap._MOST_UNITS", len(risk))
    for name, plain in bootstrap(*arguments).items():
        assert bundled[name].value == plain.value
        assert bundled[name].high - bundled[name].low == pytest.approx(plain.high - plain.low, rel=0.12), name
