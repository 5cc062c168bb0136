"""DeLong's test for ROC areas (Biometrics 1988), with Obuchowski's correction for clusters (Biometrics 1997)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayeslung.prediction import Z


@dataclass(frozen=True)
class Difference:
    """The first area less the second, with its 95% interval and two-sided p-value."""

    value: float
    low: float
    high: float
    p: float


def area_and_influence(score: np.ndarray, positive: np.ndarray) -> tuple[float, np.ndarray]:
    """The area, and how far each case moves it."""

    def beaten(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        return (others.searchsorted(values) + others.searchsorted(values, side="right")) / (2 * len(others))

    sick, well = score[positive], score[~positive]
    placements = np.empty(len(score))
    placements[positive], placements[~positive] = beaten(sick, well), 1 - beaten(well, sick)
    area = float(placements[positive].mean())
    return area, (placements - area) / np.where(positive, len(sick), len(well))


def compare_areas(
    labels: np.ndarray,
    patients: np.ndarray,
    scores: tuple[np.ndarray, np.ndarray],
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> Difference:
    """Compare two predictions (cases, classes) of the same cases or, given two boolean `groups`, each in its group.

    A patient's cases count as one cluster, also where they fall in both groups. With more than two classes the
    area is the macro average of each class against the rest.
    """
    classes = [1] if scores[0].shape[1] == 2 else range(scores[0].shape[1])
    difference, influence = 0.0, np.zeros(len(labels))
    everyone, positive = np.ones(len(labels), dtype=bool), labels == classes[-1]
    for sign, score, group in zip((1, -1), scores, groups or (everyone, everyone), strict=True):
        for label in classes:
            area, own = area_and_influence(score[group, label], labels[group] == label)
            difference += sign * area / len(classes)
            influence[group] += sign * own / len(classes)
    _, cluster = np.unique(patients, return_inverse=True)
    sick, well = np.bincount(cluster, influence * positive), np.bincount(cluster, influence * ~positive)

    def unbiased(cases: np.ndarray) -> float:
        count = len(np.unique(cluster[cases]))
        return count / max(count - 1, 1)

    variance = unbiased(positive) * sick @ sick + unbiased(~positive) * well @ well
    error = float(np.sqrt(max(variance + 2 * unbiased(everyone) * sick @ well, 0)))
    p = 2 * float(ndtr(-abs(difference) / error)) if error else float(difference == 0)
    return Difference(difference, difference - Z * error, difference + Z * error, p)
