"""Probability draws, and everything that is derived from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslung.runtime.notebook import html_table
from bayeslung.runtime.parallel import thread_map
from bayeslung.runtime.phrases import percent

if TYPE_CHECKING:
    import pandas as pd

LEVEL, Z = 0.95, 1.959964  # of every interval, and that in standard deviations
TAIL = (1 - LEVEL) / 2
ENDS = (TAIL, 1 - TAIL)  # as quantiles
_FEWEST_FOR_RANKS = 39  # the extremes of n draws enclose (n - 1) / (n + 1) of the posterior
_TINY = 1e-7
_LARGEST_LOG_ODDS = 80  # whose odds fit in single precision
_CASES_SHOWN = 10
VALUES_AT_ONCE = 2**17  # so that they stay in the processor's cache


def empty_draws(draws: int, cases: int, classes: int) -> np.ndarray:
    """Of that shape, with each case's draws side by side in memory, which makes every summary several times faster."""
    return np.empty((classes, cases, draws), dtype=np.float32).T


def case_slices(draws: np.ndarray) -> list[slice]:
    """The cases, a few at a time."""
    step = max(VALUES_AT_ONCE // (draws.shape[0] * draws.shape[2]), 1)
    return [slice(start, start + step) for start in range(0, max(draws.shape[1], 1), step)]


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = _empty_like(logits, logits.shape[-1])
    odds[...] = logits
    odds -= odds.max(axis=-1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Probabilities (..., classes) from a network's outputs. Two classes have one output, the second's log-odds."""
    if logits.shape[-1] > 1:
        return softmax(logits)
    probabilities = _empty_like(logits, 2)
    first, second = probabilities[..., :1], probabilities[..., 1:]
    odds_against = np.exp(-logits.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
    np.divide(1, 1 + odds_against, out=second)
    np.multiply(odds_against, second, out=first)  # 1 - second would lose its digits
    return probabilities


def _empty_like(logits: np.ndarray, classes: int) -> np.ndarray:
    """With the classes outermost in memory, as NumPy is slow along a short inner axis."""
    if logits.flags.fnc:  # as from `empty_draws`
        return np.empty((*logits.shape[:-1], classes), logits.dtype, order="F")
    return np.moveaxis(np.empty((classes, *logits.shape[:-1]), logits.dtype), 0, -1)


def rank_interval(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval of any quantity, over axis 0: by rank, or Student's prediction interval from few draws."""
    count = len(draws)
    if count < _FEWEST_FOR_RANKS:
        from scipy.special import stdtrit

        half = stdtrit(count - 1, 1 - TAIL) * draws.std(axis=0, ddof=1) * np.sqrt(1 + 1 / count)
        return draws.mean(axis=0) - half, draws.mean(axis=0) + half
    ordered = np.sort(draws, axis=0)
    rank, share = divmod(max(TAIL * (count + 1) - 1, 0), 1)
    outer = int(rank)
    low = (1 - share) * ordered[outer] + share * ordered[outer + 1]
    return low, (1 - share) * ordered[-1 - outer] + share * ordered[-2 - outer]


def interval(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval of probability draws, over axis 0. It is NaN for one draw.

    Ends are taken at rank (n + 1)·q, which holds 95% of any distribution on average. With fewer than
    39 draws no rank lies far enough out, and Student's prediction interval on the log-odds is used.
    """
    count, mean = len(draws), draws.mean(axis=0, dtype=np.float64)
    if count == 1:
        return np.full(mean.shape, np.nan), np.full(mean.shape, np.nan)
    if count >= _FEWEST_FOR_RANKS:
        low, high = rank_interval(draws)
    else:
        from scipy.special import expit, logit

        low, high = expit(rank_interval(logit(np.clip(draws.astype(np.float64), _TINY, 1 - _TINY))))
    return np.minimum(low, mean), np.maximum(high, mean)


def log_losses(mean: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each case's, from probabilities (cases, classes)."""
    return -np.log(np.maximum(mean[np.arange(len(labels)), labels], 1e-12))


def _chance_text(mean: float, low: float, high: float) -> str:
    return percent(mean) if np.isnan(low) else f"{percent(mean)} ({percent(low)} to {percent(high)})"


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    return -(probabilities * np.log(np.maximum(probabilities, 1e-30))).sum(axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """What a model says of some cases.

    Attributes:
        draws: Class probabilities, shape (draws, cases, classes).
        classes: Class names. Of two, the second is the positive class.
        identifiers: The input's identifier columns, each with one value a case.
        threshold: The probability of the positive class from which it is predicted; two classes only.
        cautions: For each case, the model's own reasons for review, such as an input out of range.
        cutoffs: For each class, the mean probability from which it is in the conformal set, after `calibrate`.
    """

    draws: np.ndarray
    classes: tuple[str, ...]
    threshold: float | None = None
    identifiers: Mapping[str, np.ndarray] = field(default_factory=dict)
    cautions: tuple[tuple[str, ...], ...] = ()
    cutoffs: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.draws.shape[2:] != (len(self.classes),):
            raise ValueError(f"Draws of shape {self.draws.shape} do not match the classes {self.classes}.")
        if (self.threshold is None) == (len(self.classes) == 2):
            raise ValueError("A prediction has a threshold exactly when it has two classes.")

    def __len__(self) -> int:
        return self.draws.shape[1]

    def subset(self, chosen: np.ndarray) -> Prediction:
        """Of the cases that a boolean array marks."""
        identifiers = {name: values[chosen] for name, values in self.identifiers.items()}
        cautions = tuple(compress(self.cautions, chosen))
        return replace(self, draws=self.draws[:, chosen], identifiers=identifiers, cautions=cautions)

    @cached_property
    def mean(self) -> np.ndarray:
        """Shape (cases, classes)."""
        return self.draws.mean(axis=0, dtype=np.float64)

    @cached_property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends of the 95% interval, each of shape (cases, classes)."""
        low, high = self._by_parts(lambda part: np.stack(interval(self.draws[:, part])), axis=1)
        return low, high

    @cached_property
    def predicted(self) -> np.ndarray:
        """The index of each case's predicted class."""
        if self.threshold is None:
            return self.mean.argmax(axis=1)
        return (self.mean[:, 1] >= self.threshold).astype(np.intp)

    @property
    def sets(self) -> np.ndarray | None:
        """Whether each class is in each case's conformal set; shape (cases, classes)."""
        return None if self.cutoffs is None else self.mean >= np.asarray(self.cutoffs)

    @cached_property
    def entropy(self) -> np.ndarray:
        """Total uncertainty per case, in nats."""
        return _entropy(self.mean)

    @cached_property
    def epistemic(self) -> np.ndarray:
        """The part of the entropy that comes from the draws' disagreement (mutual information)."""
        aleatoric = self._by_parts(lambda part: _entropy(self.draws[:, part]).mean(axis=0, dtype=np.float64))
        return np.maximum(self.entropy - aleatoric, 0)

    @property
    def epistemic_share(self) -> np.ndarray:
        return self.epistemic / np.maximum(self.entropy, _TINY)

    @cached_property
    def review(self) -> list[tuple[str, ...]]:
        """Each case's reasons for review: a decision that its interval leaves open, then its cautions."""
        cautions = self.cautions or [()] * len(self)
        return [doubt + caution for doubt, caution in zip(self._open_decisions(), cautions, strict=True)]

    def to_frame(self) -> pd.DataFrame:
        """One row a case: identifiers, `p_<class>` with `_low` and `_high`, `prediction` and `review`."""
        import pandas as pd

        ends = {"": self.mean, "_low": self.interval[0], "_high": self.interval[1]}
        columns = {
            f"p_{name}{suffix}": values[:, n].astype(np.float64).round(6)
            for n, name in enumerate(self.classes)
            for suffix, values in ends.items()
        }
        verdicts: dict[str, Any] = {
            "prediction": np.array(self.classes)[self.predicted],
            "review": ["; ".join(reasons) for reasons in self.review],
        }
        if self.sets is not None:
            verdicts["set"] = [" or ".join(compress(self.classes, row)) for row in self.sets]
        return pd.DataFrame({**self.identifiers, **columns, **verdicts})

    def __repr__(self) -> str:
        return f"{self._title}\n{self._first_cases().to_string(index=False)}"

    def _repr_html_(self) -> str:
        cases = self._first_cases()
        return html_table(self._title, cases.itertuples(index=False), list(cases.columns))

    @property
    def _title(self) -> str:
        shown = f"; the first {_CASES_SHOWN} are shown" if len(self) > _CASES_SHOWN else ""
        return f"Prediction of {len(self):,} cases from {len(self.draws)} draws, with 95% intervals{shown}"

    def _first_cases(self) -> pd.DataFrame:
        """With each probability and its interval in words."""
        frame = self.subset(np.arange(len(self)) < _CASES_SHOWN).to_frame()
        shown = frame[list(self.identifiers)] if self.identifiers else frame[[]].assign(case=frame.index + 1)
        for name in self.classes[len(self.classes) == 2 :]:
            ends = frame[[f"p_{name}", f"p_{name}_low", f"p_{name}_high"]].to_numpy()
            shown[f"p_{name}"] = [_chance_text(*row) for row in ends]
        return shown.join(frame.filter(["prediction", "set", "review"]))

    def _by_parts(self, function: Callable[[slice], np.ndarray], axis: int = 0) -> np.ndarray:
        return np.concatenate(thread_map(function, case_slices(self.draws)), axis=axis)

    def _rivals(self, part: slice) -> np.ndarray:
        draws = self.draws[:, part]
        chosen = draws[:, np.arange(draws.shape[1]), self.predicted[part], None]
        return interval(chosen / np.maximum(chosen + draws, _TINY))[0] < 0.5 - 1e-6

    def _open_decisions(self) -> list[tuple[str, ...]]:
        if self.threshold is not None:
            low, high = self.interval
            crosses = (low[:, 1] < self.threshold) & (self.threshold <= high[:, 1])
            reason = (f"the interval crosses the threshold of {self.threshold:.3g}",)
            return [reason if open_ else () for open_ in crosses]
        rivals = self._by_parts(self._rivals)
        rivals[np.arange(len(self)), self.predicted] = False
        names = np.array(self.classes)
        return [
            (f"{' or '.join(names[row])} could be as likely as {names[best]}",) if row.any() else ()
            for row, best in zip(rivals, self.predicted, strict=True)
        ]
