"""The curves of a validation, as numbers."""

import numpy as np
import pandas as pd

from bayeslung.evaluation.metrics import bin_of
from bayeslung.prediction import Prediction

DRAWN_QUANTILES = (0.01, 0.99)  # beyond them, a fitted curve is only a guess

_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def _called(score: np.ndarray, positive: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """True and false positives at each threshold."""
    sick, well = np.sort(score[positive]), np.sort(score[~positive])
    return len(sick) - sick.searchsorted(thresholds), len(well) - well.searchsorted(thresholds)


def roc(score: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and true positive rates."""
    true, false = _called(score, positive, np.append(np.unique(score), np.inf))
    return false / max(false[0], 1), true / max(true[0], 1)


def precision_recall(score: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Recall, falling, and precision."""
    true, false = _called(score, positive, np.unique(score))
    return true / max(true[0], 1), true / (true + false)


def threshold_sweep(score: np.ndarray, positive: np.ndarray, own: float) -> pd.DataFrame:
    """What each of some thresholds, and the model's own, would achieve."""
    thresholds = np.union1d(_THRESHOLDS, [own])
    true, false = (pd.Series(count) for count in _called(score, positive, thresholds))
    sick, well, errors = positive.sum(), (~positive).sum(), []
    for threshold in thresholds:
        confidence = np.where(score >= threshold, score, 1 - score)
        gaps = np.bincount(bin_of(confidence), confidence - ((score >= threshold) == positive))
        errors.append(np.abs(gaps).sum() / len(score))
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "sensitivity": true / sick,
            "specificity": 1 - false / well,
            "precision": true / (true + false),
            "accuracy": (true + well - false) / len(score),
            "f1": 2 * true / (true + false + sick),
            "ece_confidence": errors,
        }
    )


def decision_curve(score: np.ndarray, positive: np.ndarray) -> pd.DataFrame:
    """Net benefit (Vickers and Elkin, 2006) of acting on the model, and of acting on everyone."""
    thresholds = np.arange(1, 80) / 100
    true, false = _called(score, positive, thresholds)
    odds, rate = thresholds / (1 - thresholds), positive.mean()
    return pd.DataFrame(
        {"threshold": thresholds, "model": (true - false * odds) / len(score), "everyone": rate - (1 - rate) * odds}
    )


def error_by_coverage(prediction: Prediction, labels: np.ndarray) -> pd.DataFrame:
    """The error among the cases that are kept, when the least certain go to review, by three measures of doubt.

    Entropy peaks at one half. With a threshold elsewhere, the doubtful decisions lie near that threshold instead.
    """
    doubts = {"entropy": prediction.entropy}
    if len(prediction.draws) > 1:
        doubts["epistemic"] = prediction.epistemic
    if prediction.threshold is not None:
        odds = np.log(prediction.mean.clip(1e-12)) @ [-1, 1]
        doubts["near_threshold"] = -np.abs(odds - np.log(prediction.threshold / (1 - prediction.threshold)))
    kept = np.unique(np.ceil(np.linspace(0.1, 1, 19) * len(labels)).astype(int).clip(1, len(labels)))
    wrong = prediction.predicted != labels
    errors = {name: wrong[np.argsort(doubt, kind="stable")].cumsum()[kept - 1] / kept for name, doubt in doubts.items()}
    return pd.DataFrame({"coverage": kept / len(labels), **errors})
