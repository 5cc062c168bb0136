"""Every interval holds its level, from 20 cases up."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit, softmax
from scipy.stats import binomtest

from bayeslung import Prediction
from bayeslung.evaluation.bootstrap import bootstrap
from bayeslung.evaluation.calibration_curves import reliability, smooth_calibration
from bayeslung.evaluation.differences import compare_losses
from bayeslung.prediction import log_losses

# The spread of the true log-odds, their shift for each class, and by how much the model overstates them.
COHORTS = {"calibrated": (1, [0, -1], 1), "sharp": (2.5, [0, -2], 1), "overconfident": (1.2, [0, 0.3, -0.5], 2)}


def simulated(random, cases, spread, shifts, overstated):
    logits = spread * random.normal(size=(cases, len(shifts))) + shifts
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    draws = softmax(overstated * logits, axis=1)[None]
    return Prediction(draws, tuple("abc"[: len(shifts)]), 0.3 if len(shifts) == 2 else None), labels


def coverage(kind, cases, runs):
    random, held = np.random.default_rng(cases), {}
    population = bootstrap(*simulated(random, 200_000, *COHORTS[kind]), np.arange(200_000), replicates=1)
    truth = {name: figure.value for name, figure in population.items()}
    for seed in range(runs):
        figures = bootstrap(*simulated(random, cases, *COHORTS[kind]), np.arange(cases), replicates=400, seed=seed)
        for name, figure in figures.items():
            if figure.value is not None:
                held.setdefault(name, []).append(figure.low <= truth[name] <= figure.high)
    return {name: float(np.mean(own)) for name, own in held.items()}


@pytest.mark.parametrize("kind", COHORTS)
def test_each_interval_holds_the_truth_in_twenty_cases(kind):
    assert {name: share for name, share in coverage(kind, 20, runs=100).items() if share < 0.89} == {}


@pytest.mark.parametrize("found", [30, 21, 0])
def test_a_sensitivity_has_clopper_and_pearsons_interval(found):
    positive = np.r_[np.where(np.arange(30) < found, 0.9, 0.2), np.full(40, 0.1)]
    prediction = Prediction(np.c_[1 - positive, positive][None], ("a", "b"), 0.5)
    recall = bootstrap(prediction, (np.arange(70) < 30) * 1, np.arange(70))["recall"]
    assert (recall.low, recall.high) == pytest.approx(tuple(binomtest(found, 30).proportion_ci()), abs=0.012)


@pytest.mark.parametrize("cases", [20, 100])
def test_a_difference_in_loss_holds_where_the_outcome_is_rare(cases):
    def drawn(count):
        prediction, labels = simulated(random, count, 1, [0, -3], 1)
        return labels, (prediction.mean, softmax(np.log(prediction.mean) * [1, 1.7], axis=1))

    random = np.random.default_rng(0)
    labels, (ours, theirs) = drawn(200_000)
    truth = np.mean(log_losses(ours, labels) - log_losses(theirs, labels))
    samples = (drawn(cases) for _ in range(300))
    found = [compare_losses(log_losses, labels, np.arange(cases), scores) for labels, scores in samples]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.92


@pytest.mark.parametrize("cases", [20, 200])
def test_the_band_of_the_smooth_curve_holds_the_true_curve(cases):
    random, held = np.random.default_rng(cases), []
    for _ in range(100):
        log_odds = random.normal(-1, 1.5, cases)
        positive = random.random(cases) < expit(0.6 * log_odds + 0.5)
        curve = smooth_calibration(expit(log_odds), positive, np.arange(cases))
        truth = expit(0.6 * logit(curve.predicted) + 0.5)
        held.append((curve.low <= truth) & (truth <= curve.high))
    assert np.mean(held) >= 0.93


def test_the_smooth_curve_is_a_natural_spline_regression_and_copies_add_nothing():
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 1.5, 2000)
    positive = random.random(2000) < expit(np.abs(log_odds) - 1)
    curve = smooth_calibration(expit(log_odds), positive, np.arange(2000))
    low, *inner, high = np.quantile(log_odds, [0.05, 0.35, 0.65, 0.95])
    spline = f"y ~ cr(x, knots={list(map(float, inner))}, lower_bound={low}, upper_bound={high}) - 1"
    fit = sm.GLM.from_formula(
        spline, pd.DataFrame({"y": positive * 1, "x": log_odds}), family=sm.families.Binomial()
    ).fit()
    expected = fit.get_prediction(pd.DataFrame({"x": logit(curve.predicted)})).summary_frame()
    np.testing.assert_allclose(curve[["observed", "low", "high"]], expected.drop(columns="mean_se"), atol=0.003)

    copied = expit(log_odds).repeat(3), positive.repeat(3), np.arange(2000).repeat(3)
    np.testing.assert_allclose(smooth_calibration(*copied), curve, atol=0.003)
    bins = reliability(*copied)
    exact = binomtest(round(bins.observed[0] * bins.cases[0] / 3), int(bins.cases[0] / 3)).proportion_ci()
    assert (bins.low[0], bins.high[0]) == pytest.approx(tuple(exact))
