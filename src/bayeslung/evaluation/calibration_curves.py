"""The observed rate against the predicted one: in bins, and as a smooth curve."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, logit, stdtrit

from bayeslung.evaluation.curves import DRAWN_QUANTILES
from bayeslung.evaluation.logistic import information, logistic_fit
from bayeslung.evaluation.metrics import BINS, ODDS_LIMIT, bin_of
from bayeslung.prediction import TAIL

_POINTS = 60
_KNOTS = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95)}  # Harrell's quantiles
_EVENTS_FOR_FOUR_KNOTS = 100
_PRIOR_SPREAD = 4.0  # in log-odds; it only keeps the fit finite where the classes do not overlap


def reliability(score: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> pd.DataFrame:
    """For each bin with cases, the mean prediction and the observed rate with Clopper and Pearson's 95% interval.

    A patient's cases in one bin are taken to share their outcome, which leaves Kish's effective number of cases.
    """
    cases = pd.DataFrame({"bin": bin_of(score), "patient": patients, "predicted": score, "observed": positive * 1.0})
    by_bin = cases.groupby("bin")
    bins = by_bin[["predicted", "observed"]].mean().assign(cases=by_bin.size())
    of_a_patient = cases.groupby(["bin", "patient"], sort=False).size()
    effective = bins.cases**2 / (of_a_patient**2).groupby("bin").sum()
    events, others = bins.observed * effective, (1 - bins.observed) * effective
    low = betaincinv(events, others + 1, TAIL).where(events > 0, 0)
    high = betaincinv(events + 1, others, 1 - TAIL).where(others > 0, 1)
    return bins.assign(start=bins.index / BINS, low=low, high=high).reset_index(drop=True)


def smooth_calibration(score: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> pd.DataFrame:
    """A logistic regression of the outcome on a restricted cubic spline of the predicted log-odds.

    This is the flexible calibration curve of Van Calster et al. (J Clin Epidemiol 2016). Its 95% band is pointwise.
    As in the bins, a patient's cases are taken to share their outcome, since a sandwich variance from the residuals is
    too small with few patients.
    """
    log_odds = logit(score.clip(ODDS_LIMIT, 1 - ODDS_LIMIT))
    _, patient, counts = np.unique(patients, return_inverse=True, return_counts=True)
    cases_a_patient = counts.mean()
    events = min(positive.sum(), (~positive).sum()) / cases_a_patient
    knots = np.unique(np.quantile(log_odds, _KNOTS[4 if events >= _EVENTS_FOR_FOUR_KNOTS else 3]))
    shown = np.unique(np.linspace(*np.quantile(log_odds, DRAWN_QUANTILES), _POINTS))
    terms = _spline_terms(log_odds, knots)
    whitening = _whitening(terms)
    x, x_shown = terms @ whitening, _spline_terms(shown, knots) @ whitening

    prior_precision = cases_a_patient / _PRIOR_SPREAD**2
    coefficients = logistic_fit(x, positive, prior_precision=prior_precision)
    rates, prior = expit(x @ coefficients), prior_precision * np.eye(x.shape[1])
    inverse = np.linalg.inv(information(x, rates) + prior)
    clustered = information(x, rates, counts[patient]) + cases_a_patient * prior
    variance = ((x_shown @ inverse @ clustered @ inverse) * x_shown).sum(axis=1)
    half = stdtrit(max(len(counts) - 1, 1), 1 - TAIL) * np.sqrt(variance)
    fitted = x_shown @ coefficients
    return pd.DataFrame(
        {
            "predicted": expit(shown),
            "observed": expit(fitted),
            "low": expit(fitted - half),
            "high": expit(fitted + half),
        }
    )


def _spline_terms(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A constant, the values, and one cubic term for each knot but the last two. All are straight beyond the ends."""

    def towards_last(knot: float) -> np.ndarray:
        return ((values - knot).clip(0) ** 3 - (values - knots[-1]).clip(0) ** 3) / (knots[-1] - knot)

    cubics = [towards_last(knot) - towards_last(knots[-2]) for knot in knots[:-2]]
    return np.column_stack([np.ones_like(values), values, *cubics])


def _whitening(terms: np.ndarray) -> np.ndarray:
    """The map to uncorrelated terms of unit size. It drops those that tied predictions make redundant."""
    sizes, directions = np.linalg.eigh(terms.T @ terms / len(terms))
    kept = sizes > 1e-10 * sizes.max()
    return directions[:, kept] / np.sqrt(sizes[kept])
