"""A difference between two results, and the paired test of two predictions' losses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from bayeslung.prediction import TAIL

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From probabilities (cases, classes) and labels to each case's loss."""


@dataclass(frozen=True)
class Difference:
    """The first result less the second, with its 95% interval and two-sided p-value."""

    value: float
    low: float
    high: float
    p: float

    @classmethod
    def of(cls, value: float, standard_error: float, patients: int) -> Self:
        """By Student's t, with one degree of freedom fewer than the patients that it rests on."""
        freedom = max(patients - 1, 1)
        half = float(stdtrit(freedom, 1 - TAIL)) * standard_error
        p = 2 * float(stdtr(freedom, -abs(value) / standard_error)) if standard_error else float(value == 0)
        return cls(value, value - half, value + half, p)


def compare_losses(
    loss: Loss, labels: np.ndarray, patients: np.ndarray, scores: tuple[np.ndarray, np.ndarray]
) -> Difference:
    """Student's paired test, with each patient's cases as one cluster.

    Most of a difference can come from rare outcomes that a small cohort lacks. So the variance allows for one more
    patient, whose losses differ as much as any case's could have.
    """
    first, second = scores

    def differences(outcomes: np.ndarray) -> np.ndarray:
        return loss(first, outcomes) - loss(second, outcomes)

    observed = differences(labels)
    _, cluster = np.unique(patients, return_inverse=True)
    sums = np.bincount(cluster, observed - observed.mean())
    variance = sums @ sums * len(sums) / max(len(sums) - 1, 1) / len(labels) ** 2
    largest = max(np.abs(differences(np.full(len(labels), label))).max() for label in range(first.shape[1]))
    variance += (largest / len(sums)) ** 2
    return Difference.of(float(observed.mean()), float(np.sqrt(variance)), len(sums))
