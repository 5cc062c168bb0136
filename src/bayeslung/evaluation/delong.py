"""DeLong's test for ROC areas (Biometrics 1988), with Obuchowski's correction for clusters (Biometrics 1997)."""

import numpy as np

from bayeslung.evaluation.differences import Difference
from bayeslung.evaluation.metrics import scored_classes

_DISCORDANT = 0.75
"""The share of the other class that one patient might outrank under one prediction, and not under the other."""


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


def mean_area(scores: np.ndarray, labels: np.ndarray) -> float | None:
    """Of a prediction (cases, classes), as `compare_areas` takes it. None if a class has no case."""
    if not np.bincount(labels, minlength=scores.shape[1]).all():
        return None
    areas = [area_and_influence(scores[:, label], labels == label)[0] for label in scored_classes(scores.shape[1])]
    return float(np.mean(areas))


def compare_areas(
    labels: np.ndarray,
    patients: np.ndarray,
    scores: tuple[np.ndarray, np.ndarray],
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> Difference:
    """Compare two predictions (cases, classes) of the same cases or, given two boolean `groups`, each in its group.

    A patient's cases count as one cluster, also where they fall in both groups. With more than two classes the
    area is the macro average of each class against the rest.

    DeLong's interval is too narrow in small groups, and has no width at all if both areas are 1. So this one uses
    Student's t on the rarest class's patients, and its variance is at least what one discordant patient of each class
    would add. With a hundred patients of each class it is usually DeLong's to within 2%.
    """
    classes = scored_classes(scores[0].shape[1])
    difference, influence = 0.0, np.zeros(len(labels))
    everyone, positive = np.ones(len(labels), dtype=bool), labels == classes[-1]
    groups = groups or (everyone, everyone)
    for sign, score, group in zip((1, -1), scores, groups, strict=True):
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
    variance += 2 * unbiased(everyone) * sick @ well
    counts = [
        min(len(np.unique(cluster[group & (labels == label)])) for group in groups)
        for label in range(scores[0].shape[1])
    ]
    least_variance = sum((_DISCORDANT / count) ** 2 for count in counts) / (len(counts) - 1) ** 2
    return Difference.of(difference, float(np.sqrt(max(variance, least_variance))), min(counts))
