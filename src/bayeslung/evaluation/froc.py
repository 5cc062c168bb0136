"""How many nodules a search finds for how many false marks, by the rules of LUNA16."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslung.evaluation.bootstrap import Figure
from bayeslung.prediction import ENDS
from bayeslung.runtime.randomness import stream

FALSE_MARKS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)

_UNSIZED_MM = 10.0  # the diameter that LUNA16 gives a mark without one
_REPLICATES = 1000


@dataclass(frozen=True, eq=False)
class Marks:
    """One scan's reference. A mark that is not `counted` is neither true nor false."""

    centres_mm: np.ndarray
    diameters_mm: np.ndarray
    counted: np.ndarray

    def hit_by(self, points_mm: np.ndarray) -> np.ndarray:
        """Shape (points, marks)."""
        radii_mm = np.where(self.diameters_mm > 0, self.diameters_mm, _UNSIZED_MM) / 2
        return np.linalg.norm(points_mm.reshape(-1, 1, 3) - self.centres_mm, axis=2) <= radii_mm


@dataclass(frozen=True, eq=False)
class ScoredScan:
    """The best score on each nodule, which is -inf if it was missed, and the score of each false mark."""

    patient: str
    nodules: np.ndarray
    false: np.ndarray

    @classmethod
    def of(cls, patient: str, points_mm: np.ndarray, scores: np.ndarray, marks: Marks) -> Self:
        hits = marks.hit_by(points_mm)
        best = np.where(hits, scores[:, None], -np.inf).max(axis=0, initial=-np.inf)
        return cls(patient, best[marks.counted], scores[~hits.any(axis=1)])


def sensitivities(scans: Sequence[ScoredScan], false_marks: Sequence[float] = FALSE_MARKS) -> np.ndarray:
    """At each allowance of false marks a scan."""
    nodules = np.concatenate([scan.nodules for scan in scans])
    false = np.append(np.sort(np.concatenate([scan.false for scan in scans]))[::-1], -np.inf)
    first_too_many = false[np.minimum(np.multiply(false_marks, len(scans)).astype(int), len(false) - 1)]
    return (nodules > first_too_many[:, None]).mean(axis=1)


def froc(scans: Sequence[ScoredScan], seed: int = 0) -> dict[str, Figure]:
    """The sensitivity at each of `FALSE_MARKS`, and their `mean`, with 95% intervals from resampling patients."""
    patients: dict[str, list[ScoredScan]] = {}
    for scan in scans:
        patients.setdefault(scan.patient, []).append(scan)
    groups, random = list(patients.values()), stream(seed, "froc")
    samples = [list(scans)]
    for drawn in random.integers(len(groups), size=(_REPLICATES, len(groups))):
        samples.append([scan for number in drawn for scan in groups[number]])
    curves = np.array([sensitivities(sample) for sample in samples if any(len(scan.nodules) for scan in sample)])
    curves = np.column_stack([curves, curves.mean(axis=1)])
    ends = np.quantile(curves[1:], ENDS, axis=0).T.tolist() if len(groups) > 1 else [[None, None]] * curves.shape[1]
    names = [*(f"{rate:g}" for rate in FALSE_MARKS), "mean"]
    return {name: Figure(value, *own) for name, value, own in zip(names, curves[0].tolist(), ends, strict=True)}
