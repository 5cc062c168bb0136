"""Every metric, for many weightings of the patients at once.

A bootstrap replicate only changes how often each patient counts. Each metric is a function of sums over cases,
so all replicates come from one sparse matrix product, with no sorting or counting repeated.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from bayeslung.evaluation.logistic import logistic_fit
from bayeslung.prediction import Prediction, log_losses

BINS = 10
ODDS_LIMIT = 1e-6

_TINY = 1e-12


def bin_of(probability: np.ndarray) -> np.ndarray:
    """Ten bins of equal width, each closed on the left. 0 and 1 belong to the outer bins."""
    return np.minimum((probability * BINS).astype(int), BINS - 1)


def scored_classes(count: int) -> list[int]:
    """Those that a metric is averaged over: of two, only the positive one."""
    return [1] if count == 2 else list(range(count))


def squared_errors(mean: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each case's Brier score: of the positive class for two classes, and summed over more."""
    count = mean.shape[1]
    return ((mean - np.eye(count)[labels])[:, count == 2 :] ** 2).sum(axis=1)


class Metrics:
    """The metrics of a prediction. Calling it with weights (patients, replicates) gives each one's replicates.

    Keys are `auc`, `f1_macro` or `recall/<class>`. A bare name is the positive class's value for two classes,
    and the macro average for more.
    """

    def __init__(self, prediction: Prediction, labels: np.ndarray, patient: np.ndarray) -> None:
        self._classes, self._patient, self._labels = prediction.classes, patient, labels
        mean, count = prediction.mean, len(prediction.classes)
        self._scored = scored_classes(count)
        truth, top = np.eye(count)[labels], mean.argmax(axis=1)
        self._confusion = self._sums(labels * count + prediction.predicted, count**2)
        self._losses = self._totals(squared_errors(mean, labels), log_losses(mean, labels))
        self._expected = self._totals(*mean[:, self._scored].T)
        self._confidence = self._sums(bin_of(mean.max(axis=1)), BINS, mean.max(axis=1) - (top == labels))
        self._gaps = [self._sums(bin_of(mean[:, k]), BINS, mean[:, k] - truth[:, k]) for k in self._scored]
        self._ranks = [self._rank_sums(mean[:, k], labels == k) for k in self._scored]
        self._lines = [self._line_sums(mean[:, k], truth[:, k]) for k in self._scored]

    def _sums(self, group: np.ndarray, groups: int, values: np.ndarray | None = None) -> sparse.csr_array:
        """Shape (groups, patients): the sum of each patient's values, or their count, in each group."""
        values = np.ones(len(group)) if values is None else values.astype(float)
        return sparse.csr_array((values, (group, self._patient)), shape=(groups, self._patient.max() + 1))

    def _totals(self, *columns: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self._patient, column) for column in columns])

    def _rank_sums(self, score: np.ndarray, positive: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Odd groups are the positive cases' distinct scores, rising, and even groups the gaps around them."""
        levels = np.unique(score[positive])
        group = levels.searchsorted(score) + levels.searchsorted(score, side="right")
        return self._sums(group, 2 * len(levels) + 1, positive)[1::2], self._sums(group, 2 * len(levels) + 1, ~positive)

    def _line_sums(self, probability: np.ndarray, truth: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The calibration slope and intercept, and the sums for one Newton step from them in each replicate."""
        odds = logit(probability.clip(ODDS_LIMIT, 1 - ODDS_LIMIT))
        line = logistic_fit(np.column_stack([np.ones_like(odds), odds]), truth)
        (intercept,) = logistic_fit(np.ones((len(odds), 1)), truth, offset=odds)
        fitted, shifted = expit(line[0] + line[1] * odds), expit(intercept + odds)
        error, weight = truth - fitted, fitted * (1 - fitted)
        parts = (error, error * odds, weight, weight * odds, weight * odds**2, truth - shifted, shifted * (1 - shifted))
        return line[1], intercept, self._totals(*parts)

    @np.errstate(divide="ignore", invalid="ignore")
    def __call__(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        count = len(self._classes)
        confusion = (self._confusion @ weights).reshape(count, count, -1)
        actual, called, hits = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal().T
        cases = actual.sum(axis=0)
        accuracy, chance = hits.sum(axis=0) / cases, (actual * called).sum(axis=0) / cases**2
        brier, log_loss = self._losses @ weights / cases
        found = {
            "accuracy": accuracy,
            "kappa": (accuracy - chance) / (1 - chance),
            "brier": brier,
            "log_loss": log_loss,
            "ece_confidence": np.abs(self._confidence @ weights).sum(axis=0) / cases,
        }
        for name, values in {
            "precision": np.where(called > 0, hits / called, 0),
            "recall": hits / actual,
            "specificity": (cases - actual - called + hits) / (cases - actual),
            "f1": 2 * hits / (actual + called),
        }.items():
            found |= self._by_class(name, range(count), values)
            found[name] = values[self._scored].mean(axis=0)
            found[f"{name}_macro"] = values.mean(axis=0)
            found[f"{name}_weighted"] = np.nansum(values * actual, axis=0) / cases
        found |= self._with_average("observed_expected", actual[self._scored] / (self._expected @ weights))
        scored = [
            (
                *_areas(positives @ weights, negatives @ weights),
                np.abs(gaps @ weights).sum(axis=0) / cases,
                *_newton_step(slope, intercept, sums @ weights),
            )
            for (positives, negatives), gaps, (slope, intercept, sums) in zip(
                self._ranks, self._gaps, self._lines, strict=True
            )
        ]
        names = ("auc", "pr_auc", "ece", "calibration_slope", "calibration_intercept")
        for name, values in zip(names, np.array(scored).swapaxes(0, 1), strict=True):
            found |= self._with_average(name, values)
        return found

    def calibration_noise(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """For each calibration error, how far its bins' gaps move in all, from those that equal weights give."""
        cases = np.bincount(self._patient)

        def moved(gaps: sparse.csr_array) -> np.ndarray:
            return np.abs(gaps @ weights / (cases @ weights) - gaps.sum(axis=1)[:, None] / cases.sum()).sum(axis=0)

        return self._with_average("ece", np.array(list(map(moved, self._gaps)))) | {
            "ece_confidence": moved(self._confidence)
        }

    @np.errstate(divide="ignore", invalid="ignore")
    def standard_errors(self) -> dict[str, np.ndarray]:
        """Wald's, of the calibration slopes and intercepts."""
        _, _, w0, w1, w2, _, offset_weight = np.array([sums.sum(axis=1) for _, _, sums in self._lines]).T
        slopes = self._with_average("calibration_slope", np.sqrt(w0 / (w0 * w2 - w1**2)))
        return slopes | self._with_average("calibration_intercept", offset_weight**-0.5)

    def _with_average(self, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        return self._by_class(name, self._scored, values) | {name: values.mean(axis=0)}

    def _by_class(self, name: str, classes: list[int] | range, values: np.ndarray) -> dict[str, np.ndarray]:
        return {f"{name}/{self._classes[k]}": row for k, row in zip(classes, values, strict=True)}


def _areas(positives: np.ndarray, negatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ROC area, with ties counted half, and average precision."""
    below, tied = negatives.cumsum(axis=0)[:-1:2], negatives[1::2]
    sick, well = positives.sum(axis=0), negatives.sum(axis=0)
    caught = positives[::-1].cumsum(axis=0)[::-1]
    precision = caught / np.maximum(caught + well - below, _TINY)
    return (positives * (below + tied / 2)).sum(axis=0) / (sick * well), (positives * precision).sum(axis=0) / sick


def _newton_step(slope: float, intercept: float, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    error, moment, w0, w1, w2, offset_error, offset_weight = sums
    return slope + (w0 * moment - w1 * error) / (w0 * w2 - w1**2), intercept + offset_error / offset_weight
