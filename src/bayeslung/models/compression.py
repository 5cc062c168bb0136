"""Smaller models: the forms that are tried, and what each one loses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayeslung.cohort import Cohort
from bayeslung.models.base import Distiller, Model
from bayeslung.models.file import model_bytes
from bayeslung.models.quantisation import pruned, quantised
from bayeslung.prediction import Prediction
from bayeslung.runtime.errors import InputError, require_range
from bayeslung.runtime.progress import log
from bayeslung.runtime.randomness import stream

MOST_CHECKED = 4000

_MOST_MEAN_ERROR, _MOST_END_ERROR = 0.01, 0.03  # for 99% of probabilities
_RATIO = 10
_BITS = (5, 6, 7, 8)
_FEWEST_BITS, _MOST_BITS = 3, 8
_UNCHANGED_BITS = 16
_PILOT_SLACK = 3.0  # the whole training cuts the errors to about a third
_KEPT_HASHES = 800  # of those that reveal training patients
_CHECKED_SHARE = 0.25
_MOVES = "moves means by %(mean_error).3f and interval ends by %(interval_error).3f."


@dataclass(frozen=True, kw_only=True)
class Steps:
    """What `compress` was asked for. None leaves the choice to the loss."""

    draws: int | None
    distil: bool | None
    prune: float
    bits: int | None

    def __post_init__(self) -> None:
        require_range("The share to prune", self.prune, 0, 0.99)
        if self.bits not in (None, *range(_FEWEST_BITS, _MOST_BITS + 1), _UNCHANGED_BITS):
            allowed = f"from {_FEWEST_BITS} to {_MOST_BITS}, or {_UNCHANGED_BITS}"
            raise InputError(f"The number of bits is {self.bits}, and must be {allowed}.")


@dataclass(frozen=True)
class _Form:
    model: Model
    is_distilled: bool
    bits: int


def compressed(whole: Model, cohort: Cohort | None, steps: Steps, seed: int, workers: int | None) -> Model:
    """The first form that stays faithful, or else the last. Its card says what was lost."""
    thin = whole if steps.draws is None else whole.thinned(steps.draws)
    thin = replace(thin, seen=np.sort(thin.seen)[:_KEPT_HASHES]).without_fit_record()
    distiller = thin.distiller(cohort, seed, workers)
    if steps.distil and not thin.can_distil:
        raise InputError("This model's draws share all but their last layers already. Leave --distil out.")
    original_bytes = len(model_bytes(whole))
    before = distiller.predict(whole)
    for form in _forms(thin, steps, distiller, before, original_bytes // _RATIO):
        lost = losses(before, distiller.predict(form.model))
        if _is_within(lost, slack=1):
            break
        if form.is_distilled and steps.distil is None:
            log.info(f"Not distilled: it {_MOVES}", lost)
    else:
        log.warning("Warning: the smaller model's numbers differ noticeably from the original's.")
    account = {
        "draws": form.model.draws,
        "distilled": form.is_distilled,
        "pruned": steps.prune,
        "bits": form.bits,
        "original_bytes": original_bytes,
        "checked_on": distiller.checked_on,
        **lost,
    }
    return form.model.with_card(provenance=form.model.card.provenance | {"compression": account})


def _forms(thin: Model, steps: Steps, distiller: Distiller, before: Prediction, most_bytes: int) -> Iterator[_Form]:
    """The smallest first."""
    bits = steps.bits or _MOST_BITS
    should_distil = thin.can_distil if steps.distil is None else steps.distil
    if should_distil and steps.distil is None and distiller.pilot:
        pilot = _reduced(distiller.pilot(most_bytes, min(bits, _MOST_BITS)), steps.prune, bits)
        lost = losses(before, distiller.predict(pilot))
        should_distil = _is_within(lost, _PILOT_SLACK)
        if not should_distil:
            log.info(f"Not distilled: a trial {_MOVES}", lost)
    if should_distil:
        student = distiller.distil(most_bytes, min(bits, _MOST_BITS))
        yield _Form(_reduced(student, steps.prune, bits), is_distilled=True, bits=bits)
    if not steps.distil:
        for bits in [steps.bits] if steps.bits else _BITS:
            yield _Form(_reduced(thin, steps.prune, bits), is_distilled=False, bits=bits)


def _is_within(lost: dict[str, float], slack: float) -> bool:
    return lost["mean_error"] <= slack * _MOST_MEAN_ERROR and lost["interval_error"] <= slack * _MOST_END_ERROR


def _reduced(model: Model, prune: float, bits: int) -> Model:
    described, arrays = model.export()
    for name in [name for name, array in arrays.items() if model.is_weight(name, array)]:
        arrays[name] = pruned(arrays[name], prune) if prune else arrays[name]
        arrays[name] = quantised(arrays[name], bits) if bits != _UNCHANGED_BITS else arrays[name]
    return model.restore(model.card, model.seen, described, arrays)


def losses(before: Prediction, after: Prediction) -> dict[str, float]:
    """The errors that 99% of probabilities stay within."""
    ends = np.nan_to_num(np.abs(np.subtract(before.interval, after.interval)))
    found = {
        "mean_error": np.quantile(np.abs(before.mean - after.mean), 0.99),
        "interval_error": np.quantile(ends, 0.99),
        "changed_predictions": np.mean(before.predicted != after.predicted),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def kept_for_checking(count: int, seed: int) -> np.ndarray:
    """Which of so many cases a distillation must not learn from."""
    return stream(seed, "checked").permutation(count) < np.clip(count * _CHECKED_SHARE, 1, MOST_CHECKED)
