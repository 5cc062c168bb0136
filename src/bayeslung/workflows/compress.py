"""`compress`: a smaller model file, and what it costs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslung.cohort import Cohort, Data, read_cohort
from bayeslung.models.base import Model
from bayeslung.models.file import load_model, model_bytes, save_model
from bayeslung.models.quantisation import pruned, quantised
from bayeslung.models.tabular.model import TabularModel
from bayeslung.models.volumetric.model import VolumetricModel
from bayeslung.prediction import Prediction
from bayeslung.runtime.errors import InputError, require_range
from bayeslung.runtime.files import PathLike, check_output
from bayeslung.runtime.progress import log
from bayeslung.runtime.randomness import stream

_MOST_MEAN_ERROR, _MOST_END_ERROR = 0.01, 0.03  # for 99% of probabilities
_RATIO, _BITS = 10, (5, 6, 7, 8)
_PILOT_ROUNDS, _PILOT_SLACK = 4, 3.0  # the whole training cuts the errors to about a third
_KEPT_HASHES = 800
_MOST_CHECKED = 4000
_CHECKED_SHARE = 0.25


def compress(
    model: PathLike | Model,
    data: Data | None = None,
    output: PathLike | None = None,
    *,
    draws: int | None = None,
    distil: bool | None = None,
    prune: float = 0.0,
    bits: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    device: str = "auto",
) -> Model:
    """Thin, distil, prune and quantise, in that order. `card.provenance["compression"]` says what was lost.

    Args:
        model: A model, its file, or the name of a shipped one.
        data: Cases like those that it will meet, without labels. A quarter are kept to measure the loss. A model of
            tables can do without, and simulates its inputs.
        output: The model file.
        draws: Thin the posterior, or the ensemble, to this many.
        distil: By default it is tried, and kept only if 99% of means stay within 0.01 and of interval ends within 0.03.
        prune: The share of the smallest weights to set to zero.
        bits: For each weight, from 3 to 8; 16 leaves them as they are. By default the fewest that keep to the same.
        seed: For the distillation and the simulated inputs.
        workers: Processes for reading scans; by default one a core.
        device: For a 3D network: auto, cpu or cuda.
    """
    if output is not None:
        check_output(output, model, data)
    whole = load_model(model).on_device(device)
    require_range("The share to prune", prune, 0, 0.99)
    require_range("The number of bits", 8 if bits in (None, 16) else bits or 0, 3, 8)
    if "compression" in whole.card.provenance:
        raise InputError("This model is compressed already. Start from the original.")
    thin = _slimmed(whole if draws is None else whole.thinned(draws))
    cohort = None if data is None else read_cohort(data)
    size = len(model_bytes(whole))
    teach, check, basis = (_for_table if isinstance(whole, TabularModel) else _for_scans)(thin, cohort, seed, workers)
    if distil and not thin.can_distil:
        raise InputError("This model's draws share all but their last layers already. Leave --distil out.")
    before, ways = check(whole), [True, False][not thin.can_distil :] if distil is None else [distil]
    if ways[0] and distil is None and isinstance(thin, TabularModel):
        lost = losses(before, check(_reduced(teach(size // _RATIO, min(bits or 8, 8), True), prune, bits or 8)))
        if not _within(lost, _PILOT_SLACK):
            log.info(
                "Not distilled: a trial moves means by %(mean_error).3f and interval ends by %(interval_error).3f.",
                lost,
            )
            ways = [False]
    tries = [(way, own) for way in ways for own in ([bits] if bits else [8] if way else _BITS)]
    for distilled, bits in tries:
        small = _reduced(teach(size // _RATIO, min(bits, 8), False) if distilled else thin, prune, bits)
        lost = losses(before, check(small))
        if faithful := _within(lost, 1):
            break
        if distil is None and distilled:
            log.info(
                "Not distilled: it moves means by %(mean_error).3f and interval ends by %(interval_error).3f.", lost
            )
    if not faithful:
        log.warning("Warning: the smaller model's numbers differ noticeably from the original's.")
    steps = {"draws": small.draws, "distilled": distilled, "pruned": prune, "bits": bits}
    account = {**steps, "original_bytes": size, "checked_on": basis, **lost}
    small = small.with_card(provenance=small.card.provenance | {"compression": account})
    if output is not None:
        save_model(small, output)
    return small


def _within(lost: dict[str, float], slack: float) -> bool:
    return lost["mean_error"] <= slack * _MOST_MEAN_ERROR and lost["interval_error"] <= slack * _MOST_END_ERROR


def _slimmed(model: Model) -> Model:
    """Without the record of the fit, and with only a sample of the hashes that reveal training patients."""
    diagnostics = {name: value for name, value in model.card.diagnostics.items() if name not in ("history", "blocks")}
    model = replace(model, seen=np.sort(model.seen)[:_KEPT_HASHES]).with_card(diagnostics=diagnostics)
    return replace(model, traces=np.empty((0, 0, 0), np.float16)) if isinstance(model, TabularModel) else model


def _reduced(model: Model, prune: float, bits: int) -> Model:
    described, arrays = model.export()
    for name in [name for name, array in arrays.items() if model.is_weight(name, array)]:
        arrays[name] = pruned(arrays[name], prune) if prune else arrays[name]
        arrays[name] = quantised(arrays[name], bits) if bits <= 8 else arrays[name]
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


Plan = tuple[Callable[[int, int, bool], Model], Callable[[Any], Prediction], str]
"""How to distil, from the bytes, the bits and whether it is a short trial; how to check; and on what."""


def _checked(count: int, seed: int) -> np.ndarray:
    return stream(seed, "checked").permutation(count) < np.clip(count * _CHECKED_SHARE, 1, _MOST_CHECKED)


def _for_table(model: Any, cohort: Cohort | None, seed: int, workers: int | None) -> Plan:
    from bayeslung.models.tabular.distillation import distil, simulated_scores

    random, real = stream(seed, "distillation"), None
    if cohort is None:
        checked, basis = simulated_scores(model, _MOST_CHECKED, random), f"{_MOST_CHECKED:,} simulated cases"
    else:
        scores = model.preparation.standardise(model.preparation.read(model.input_cells(cohort, workers)))[0]
        chosen = _checked(len(scores), seed)
        checked, real = scores[chosen], None if chosen.all() else scores[~chosen]
        basis = f"{chosen.sum():,} held-out cases"
    rest = len(model_bytes(replace(model, parameters=model.parameters[:0]))) + 2000

    def teach(budget: int, bits: int, is_pilot: bool) -> Model:
        if is_pilot:
            return distil(model, budget - rest, bits, stream(seed, "pilot"), real, _PILOT_ROUNDS)
        return distil(model, budget - rest, bits, random, real)

    return teach, lambda one: one.prediction(one.probabilities(checked[None], seed=seed)), basis


def _for_scans(model: Any, cohort: Cohort | None, seed: int, workers: int | None) -> Plan:
    from bayeslung.models.volumetric.dataset import Dataset
    from bayeslung.models.volumetric.distillation import distil

    assert isinstance(model, VolumetricModel)
    if cohort is None or len(cohort) < 2:
        raise InputError("A 3D network needs scans, to measure what is lost. Give some after the model.")
    paths = cohort.map_cases(model.preparer.cache, title="Preparing scans", workers=workers)
    cases, chosen = Dataset(list(paths), np.zeros(len(paths))), _checked(len(paths), seed)
    return (
        lambda *_: distil(model, cases.subset(~chosen), seed),
        lambda one: one.prediction(*one.case_draws(cases.subset(chosen), seed)),
        f"{chosen.sum():,} held-out scans",
    )
