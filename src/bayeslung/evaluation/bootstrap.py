"""Metrics with 95% intervals, from Rubin's Bayesian bootstrap of patients (1981).

No weighting of 30 cancers that were all found can miss one, so a plain bootstrap is too sure of a small cohort. Each
interval therefore also allows for one more patient of each class, once predicted as badly as any and once as well.
For a proportion, such as the sensitivity, this gives Clopper and Pearson's interval.
"""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from bayeslung.evaluation.metrics import Metrics
from bayeslung.prediction import ENDS, Prediction, Z
from bayeslung.runtime.randomness import stream

REPLICATES = 2500

_WEIGHTS_AT_ONCE = 2**19
_MOST_UNITS, _BUNDLES = 12_000, 4000
_BEYOND = 0.99  # so that an added patient ties with no real one

Replicates = dict[str, np.ndarray]


@dataclass(frozen=True)
class Figure:
    """A metric with its interval; None where it is undefined, as is the AUC of one class."""

    value: float | None
    low: float | None
    high: float | None

    def __str__(self) -> str:
        if self.value is None:
            return "–"
        return f"{self.value:.3f}" + ("" if self.low is None else f" ({self.low:.3f} to {self.high:.3f})")


@threadpool_limits.wrap(limits=1, user_api="blas")  # its products are small, and on a busy machine threads slow them
def bootstrap(
    prediction: Prediction, labels: np.ndarray, patients: np.ndarray, *, replicates: int = REPLICATES, seed: int = 0
) -> dict[str, Figure]:
    """Every metric of `Metrics`."""
    random, classes = stream(seed, "bootstrap"), np.arange(len(prediction.classes))
    _, patient = np.unique(patients, return_inverse=True)
    unit = _units(patient.max() + 1, random)[patient]
    count = unit.max() + 1

    def replicated(added: np.ndarray, *, with_noise: bool) -> tuple[Replicates, Replicates]:
        widened = replace(prediction, draws=np.concatenate([prediction.mean, added])[None], identifiers={}, cautions=())
        metrics = Metrics(widened, np.r_[labels, classes], np.r_[unit, count + classes])
        values, noise = [], []
        for start in range(0, replicates, step := max(_WEIGHTS_AT_ONCE // count, 1)):
            weights = random.standard_exponential((count + len(classes), min(step, replicates - start)))
            weights[count:] *= len(labels) / (patient.max() + 1)  # as many cases as a patient has
            values.append(metrics(weights))
            noise.append(metrics.calibration_noise(weights) if with_noise else {})
        return _joined(values), _joined(noise)

    called_wrongly, called_rightly = _added_patients(prediction)
    worst, noise = replicated(called_wrongly, with_noise=True)
    best, _ = replicated(called_rightly, with_noise=False)
    whole = Metrics(prediction, labels, np.zeros(len(labels), dtype=int))
    errors, figures = whole.standard_errors(), {}
    for name, value in _values(whole).items():
        if value is None:
            figures[name] = Figure(None, None, None)
            continue
        ends = [value, *_percentiles(worst[name]), *_percentiles(best[name])]
        if name in errors:  # a replicate's one Newton step falls short in a small cohort
            ends += [value - Z * errors[name], value + Z * errors[name]]
        if name in noise:  # noise adds to a calibration error, so the true one can be lower by all of it
            ends.append(max(value - _percentiles(noise[name])[-1], 0))
        figures[name] = Figure(value, float(min(ends)), float(max(ends)))
    return figures


def _values(whole: Metrics) -> dict[str, float | None]:
    values = whole(np.ones((1, 1)))
    return {name: float(value[0]) if np.isfinite(value[0]) else None for name, value in values.items()}


def _added_patients(prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities (classes, classes) for a patient of each class who is called wrongly, and then rightly.

    Each is a little further out than the cohort's own lowest or highest probability of that class.
    """
    mean, threshold = prediction.mean, prediction.threshold
    own = np.eye(len(prediction.classes))
    never_called = 1 / len(own) if threshold is None else np.array([1 - threshold, threshold])
    always_called = 0.5 if threshold is None else never_called

    def with_own(shares: np.ndarray, like: np.ndarray) -> np.ndarray:
        rest = (like + 1e-12) * (1 - own)
        return own * shares[:, None] + (1 - shares[:, None]) * rest / rest.sum(axis=1, keepdims=True)

    lowest = _BEYOND * np.minimum(mean.min(axis=0), never_called)
    highest = 1 - _BEYOND * (1 - np.maximum(mean.max(axis=0), always_called))
    right = with_own(highest, mean[mean.argmax(axis=0)])
    return with_own(lowest, np.roll(right, 1, axis=0)), right  # so that each class is called wrongly once


def _units(count: int, random: np.random.Generator) -> np.ndarray:
    """What each of so many patients is weighted as.

    A very large cohort is dealt at random into bundles. Weighting those gives a sum the same variance, to within about
    2%, and the work no longer grows with the cohort.
    """
    return np.arange(count) if count <= _MOST_UNITS else random.permutation(count) % _BUNDLES


def _joined(parts: list[Replicates]) -> Replicates:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _percentiles(replicates: np.ndarray) -> list[float]:
    defined = replicates[np.isfinite(replicates)]
    return np.quantile(defined, ENDS).tolist() if len(defined) else []
