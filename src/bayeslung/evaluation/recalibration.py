"""Adapting a model's probabilities to a new site, and the sets and thresholds that come with guarantees."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayeslung.prediction import case_slices, from_logits
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.parallel import thread_map
from bayeslung.runtime.randomness import stream

METHODS = ("intercept-slope", "temperature")

_PRIOR_LOG_SLOPE, _PRIOR_INTERCEPT = 0.5, 2.5  # spreads, around no change
_NUDGE = 2e-3
_MOST_SEARCHED, _FEWEST_DRAWS = 2_000_000, 16  # draws times cases
_MOST_NEWTON_STEPS = 8
_SETTLED = 0.5  # posterior standard deviations; a step leaves a tenth of its own length or less


@dataclass(frozen=True)
class Recalibration:
    """For each posterior draw, log-probabilities are multiplied by a slope, and each class gets an intercept.

    Attributes:
        slopes: Shape (draws,).
        intercepts: Shape (draws, classes).
        prevalence: Each class's share where the model now applies.
        cutoffs: For each class, the mean probability from which it is in the conformal set.
        coverage: What those sets promise for each class.
    """

    slopes: list[float]
    intercepts: list[list[float]]
    prevalence: list[float]
    cutoffs: list[float] | None = None
    coverage: float | None = None

    @classmethod
    def none(cls, draws: int, prevalence: np.ndarray) -> Self:
        return cls([1.0] * draws, np.zeros((draws, len(prevalence))).tolist(), prevalence.tolist())

    @classmethod
    def fit(cls, draws: np.ndarray, labels: np.ndarray, method: str, seed: int) -> Self:
        """Draw one slope and intercept a posterior draw, from their own posterior given the labelled cases.

        The likelihood is that of the mean over draws, which is what users read. Its posterior is approximated
        as Gaussian in the log slope and the intercepts.
        """
        from scipy.optimize import approx_fprime, minimize

        count, _, classes = draws.shape
        own = np.eye(classes, dtype=draws.dtype)[labels]
        spreads = np.array([_PRIOR_LOG_SLOPE] + [_PRIOR_INTERCEPT] * (classes - 1) * (method != "temperature"))

        def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            intercepts = np.zeros((*values.shape[:-1], classes))
            intercepts[..., 1 : len(spreads)] = values[..., 1:]
            return np.exp(values[..., 0]), intercepts

        def cost(values: np.ndarray, draws: np.ndarray) -> tuple[float, np.ndarray]:
            """For each case, so that the optimiser's first steps and tolerances suit any number of them."""
            parts = thread_map(lambda part: _cost(draws[:, part], own[part], *unpack(values)), case_slices(draws))
            sums = np.sum(parts, axis=0)
            prior, gradient = values / spreads**2, sums[1 : len(spreads) + 1]
            return (sums[0] + values @ prior / 2) / len(labels), (gradient + prior) / len(labels)

        # A long cohort is searched with a few of the draws. Newton steps with all of them then remove what that costs.
        few = np.asfortranarray(draws[:: -(-count // max(_MOST_SEARCHED // len(labels), _FEWEST_DRAWS))])
        best = minimize(cost, np.zeros(len(spreads)), args=(few,), jac=True, method="L-BFGS-B").x
        curvature = len(labels) * np.atleast_2d(approx_fprime(best, lambda values: cost(values, few)[1], _NUDGE))
        for _ in range(_MOST_NEWTON_STEPS if len(few) < count else 0):
            step = np.linalg.solve(curvature, len(labels) * cost(best, draws)[1])
            best = best - step
            if step @ curvature @ step < _SETTLED**2:
                break
        noise = stream(seed, "recalibration").standard_normal((count, len(spreads)))
        noise -= noise.mean(axis=0)  # with an ensemble's few draws, chance would otherwise move the mean
        noise /= noise.std(axis=0, ddof=1) if count > 1 else 1
        slopes, intercepts = unpack(best + noise @ np.linalg.cholesky(np.linalg.inv(curvature)).T)
        return cls(slopes.tolist(), intercepts.tolist(), own.mean(axis=0, dtype=float).tolist())

    def of_draws(self, kept: np.ndarray) -> Self:
        return replace(self, slopes=[self.slopes[n] for n in kept], intercepts=[self.intercepts[n] for n in kept])

    def at_prevalence(self, prevalence: np.ndarray) -> Self:
        """By Bayes' rule, which holds if each class looks the same as before."""
        intercepts = np.array(self.intercepts) + np.log(prevalence / self.prevalence)
        return replace(
            self, intercepts=intercepts.tolist(), prevalence=prevalence.tolist(), cutoffs=None, coverage=None
        )

    def apply(self, draws: np.ndarray) -> np.ndarray:
        """To probabilities (draws, cases, classes)."""
        changed = np.empty_like(draws)

        def change(part: slice) -> None:
            changed[:, part] = from_logits(self.on_logits(_logits(draws[:, part])))

        thread_map(change, case_slices(draws))
        return changed

    def on_logits(self, logits: np.ndarray) -> np.ndarray:
        """To a network's outputs (draws, ..., outputs), which it overwrites."""
        slopes, intercepts = (part[: len(logits)].astype(logits.dtype) for part in self._arrays)
        between = tuple(range(1, logits.ndim - 1))
        logits *= np.expand_dims(slopes[:, None], between)
        logits += np.expand_dims(_of_outputs(intercepts), between)
        return logits

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.slopes), np.array(self.intercepts)


def _of_outputs(logs: np.ndarray) -> np.ndarray:
    """From a value for each class to one for each output."""
    return np.diff(logs) if logs.shape[-1] == 2 else logs


def _logits(draws: np.ndarray) -> np.ndarray:
    """Undo `from_logits`."""
    above_zero = np.maximum(draws, 1e-12, order="F")
    return np.log(above_zero[..., 1:] / above_zero[..., :1] if draws.shape[-1] == 2 else above_zero)


def _cost(draws: np.ndarray, own: np.ndarray, slope: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """The negative log-likelihood of one-hot labels, and its gradient in the log slope and the later intercepts."""
    logits = float(slope) * _logits(draws)
    changed = from_logits(logits + _of_outputs(intercepts).astype(logits.dtype))
    likelihoods = np.einsum("dck,ck->dc", changed, own) + 1e-30
    totals = likelihoods.sum(axis=0)
    outputs = logits.shape[-1]
    gradient = changed[..., -outputs:] - own[:, -outputs:]
    gradient *= (likelihoods / totals)[..., None]
    in_intercepts = gradient.sum(axis=(0, 1))[1 - own.shape[1] :]
    return np.array([-np.log(totals / len(draws)).sum(dtype=float), np.vdot(gradient.T, logits.T), *in_intercepts])


def conformal_cutoff(scores: np.ndarray, share: float) -> float:
    """The highest cutoff that a new case of the same kind reaches with a chance of `share` or more.

    It is 0 when there are too few scores to promise that (Vovk, Gammerman and Shafer, 2005).
    """
    rank = int((len(scores) + 1) * (1 - share) + 1e-9)
    return float(np.sort(scores)[rank - 1]) if rank else 0.0


def threshold_for(sensitivity: float, scores: np.ndarray) -> float:
    """From the positive cases' scores, a threshold whose expected sensitivity on new ones is at least that."""
    if cutoff := conformal_cutoff(scores, sensitivity):
        return cutoff
    needed = int(np.ceil(sensitivity / (1 - sensitivity) - 1e-9))
    raise InputError(f"A sensitivity of {sensitivity:g} needs {needed} positive cases, and there are {len(scores)}.")
