"""Metrics with 95% intervals, from resampling patients."""

from dataclasses import dataclass

import numpy as np

from bayeslung.evaluation.metrics import Metrics
from bayeslung.prediction import Prediction
from bayeslung.runtime.randomness import stream

REPLICATES = 2500

_WEIGHTS_AT_ONCE = 2**19
_MOST_UNITS, _BUNDLES = 12_000, 4000
_FEWEST_DEFINED = 0.5  # of the replicates


@dataclass(frozen=True)
class Figure:
    """A metric with its percentile interval; None where it is undefined, as is the AUC of one class."""

    value: float | None
    low: float | None
    high: float | None

    def __str__(self) -> str:
        if self.value is None:
            return "–"
        return f"{self.value:.3f}" + ("" if self.low is None else f" ({self.low:.3f} to {self.high:.3f})")


def bootstrap(
    prediction: Prediction, labels: np.ndarray, patients: np.ndarray, *, replicates: int = REPLICATES, seed: int = 0
) -> dict[str, Figure]:
    """Every metric of `Metrics`. Patients are drawn within their class only for those that ignore prevalence."""
    _, patient = np.unique(patients, return_inverse=True)
    random, strata = stream(seed, "bootstrap"), np.zeros(patient.max() + 1, dtype=int)
    np.maximum.at(strata, patient, labels)

    def replicated(strata: np.ndarray) -> dict[str, np.ndarray]:
        unit, groups = _units(strata, random)
        metrics, count, parts = Metrics(prediction, labels, unit[patient]), unit.max() + 1, []
        for start in range(0, replicates, step := max(_WEIGHTS_AT_ONCE // count, 1)):
            size = min(step, replicates - start)
            drawn = np.concatenate([group[random.integers(len(group), size=(len(group), size))] for group in groups])
            weights = np.bincount((drawn * size + np.arange(size)).ravel(), minlength=count * size)
            parts.append(metrics(weights.reshape(count, size).astype(float)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    plain, stratified = replicated(0 * strata), replicated(strata)
    return {
        name: _figure(value, (stratified if _ignores_prevalence(name, len(prediction.classes)) else plain)[name])
        for name, value in point_metrics(prediction, labels).items()
    }


def _units(strata: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """What each patient is drawn as, and each stratum's units.

    A very large stratum is dealt at random into bundles. Drawing those gives a sum the same variance, to within about
    2%, and the work no longer grows with the cohort.
    """
    unit, members = np.arange(len(strata)), [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    for own in members:
        if len(own) > _MOST_UNITS:
            unit[own] = own[random.permutation(len(own)) % _BUNDLES]
    unit = np.unique(unit, return_inverse=True)[1]
    return unit, [np.unique(unit[own]) for own in members]


def point_metrics(prediction: Prediction, labels: np.ndarray) -> dict[str, float | None]:
    values = Metrics(prediction, labels, np.zeros(len(labels), dtype=int))(np.ones((1, 1)))
    return {name: float(value[0]) if np.isfinite(value[0]) else None for name, value in values.items()}


def _ignores_prevalence(name: str, classes: int) -> bool:
    """With more than two classes, "the rest" is a mix, and only recall is free of it."""
    free = ("recall", "specificity", "auc") if classes == 2 else ("recall",)
    return name.split("/")[0].removesuffix("_macro") in free


def _figure(value: float | None, replicates: np.ndarray) -> Figure:
    defined = replicates[np.isfinite(replicates)]
    if value is None or len(defined) < _FEWEST_DEFINED * len(replicates):
        return Figure(value, None, None)
    low, high = np.percentile(defined, [2.5, 97.5])
    # Resampling noise only ever adds to a calibration error, which can lift its whole interval above the value.
    return Figure(float(value), float(min(low, value)), float(max(high, value)))
