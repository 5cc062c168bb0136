"""Logistic regression on a few columns, as calibration lines and curves need it."""

import numpy as np
from scipy.special import expit

_MOST_STEPS = 60
_SINGULAR = 1e12  # a condition number
_SETTLED = 1e-8


def logistic_fit(
    x: np.ndarray, positive: np.ndarray, *, offset: np.ndarray | float = 0.0, prior_precision: float = 0.0
) -> np.ndarray:
    """The likeliest coefficients, by damped Newton steps.

    Without a prior there may be none, as when the classes do not overlap. They are then NaN.
    """
    coefficients, prior = np.zeros(x.shape[1]), prior_precision * np.eye(x.shape[1])
    for _ in range(_MOST_STEPS):
        fitted = expit(x @ coefficients + offset)
        curvature = information(x, fitted) + prior
        if np.linalg.cond(curvature) > _SINGULAR:
            break
        step = np.linalg.solve(curvature, x.T @ (positive - fitted) - prior @ coefficients)
        coefficients += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < _SETTLED:
            return coefficients
    return np.full(x.shape[1], np.nan)


def information(x: np.ndarray, fitted: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Fisher's, where `fitted` are the cases' probabilities."""
    return (x.T * (weights * fitted * (1 - fitted))) @ x
