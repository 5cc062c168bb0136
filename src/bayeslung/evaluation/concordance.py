"""Harrell's concordance index, with an interval from resampling patients."""

import numpy as np

from bayeslung.evaluation.bootstrap import Figure
from bayeslung.prediction import ENDS
from bayeslung.runtime.randomness import stream

_REPLICATES = 1000
_AT_ONCE = 500


def concordance(
    hazards: np.ndarray, times: np.ndarray, events: np.ndarray, patients: np.ndarray, folds: np.ndarray, seed: int = 0
) -> Figure:
    """Of the pairs in which one is known to have had the event first, the share that the hazards put in that order.

    Pairs are formed within a fold, since each fold's model has its own baseline.
    """
    patient = np.unique(patients, return_inverse=True)[1]
    count = patient.max() + 1
    resampled = stream(seed, "concordance").multinomial(count, np.full(count, 1 / count), _REPLICATES)
    weights, right, pairs = np.r_[np.ones((1, count)), resampled].astype(np.float32), 0.0, 0.0
    for fold in np.unique(folds):
        every = np.flatnonzero(folds == fold)
        firsts, theirs = every[events[every] > 0], weights[:, patient[every]].T
        for some in np.split(firsts, range(_AT_ONCE, len(firsts), _AT_ONCE)):
            later = (times[every] > times[some, None]) | ((times[every] == times[some, None]) & (events[every] == 0))
            credit = later * (np.sign(hazards[some, None] - hazards[every]) + 1) / 2
            own = weights[:, patient[some]].T
            right = right + (own * (credit.astype(np.float32) @ theirs)).sum(axis=0, dtype=float)
            pairs = pairs + (own * (later.astype(np.float32) @ theirs)).sum(axis=0, dtype=float)
    index = np.asarray(right / np.maximum(pairs, 1e-9))
    return Figure(float(index[0]), *np.quantile(index[1:], ENDS).tolist())
