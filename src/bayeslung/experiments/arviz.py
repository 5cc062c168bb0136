"""A posterior for ArviZ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from bayeslung.cohort import Cohort, Data
from bayeslung.experiments.labelled import known_cases, read_labelled
from bayeslung.models.base import Model
from bayeslung.models.file import load_model
from bayeslung.models.tabular.contrasts import log_odds_ratios
from bayeslung.models.tabular.model import TabularModel
from bayeslung.prediction import from_logits, log_losses
from bayeslung.preparing.naming import input_names
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.progress import log

_CASES_AT_ONCE = 500

Dimensions = dict[str, Sequence[Any]]
"""The labels along each axis, by the axis's name."""


@dataclass(frozen=True, eq=False)
class _Variable:
    """`draws` has one axis of draws, and then the `dimensions`."""

    draws: np.ndarray
    dimensions: Dimensions


def to_arviz(
    model: PathLike | Model,
    data: Data | None = None,
    *,
    target: str | None = None,
    classes: Mapping[str, Sequence[str]] | None = None,
) -> Any:
    """Return an `xarray.DataTree` for ArviZ, with every parameter named after the inputs that it belongs to.

    `posterior` has the kept weights by chain and, without hidden layers, `log_odds_ratio`. `predictions` has the
    unthinned chains of a few training cases' outputs, on which convergence is judged.

    Args:
        model: A model of tables, its file, or the name of a shipped one.
        data: The training table. It adds `log_likelihood` and `observed_data`, which `arviz.loo` needs.
        target: The outcome's column; by default the one that the model was trained on.
        classes: The labels of each of the model's classes, where they differ from training.

    Raises:
        InputError: For a 3D network, or if ArviZ is not installed.

    Examples:
        >>> arviz.loo(bayeslung.to_arviz("cohort.bayeslung", "cohort.csv"))
    """
    fitted = load_model(model)
    if not isinstance(fitted, TabularModel):
        raise InputError("Only a model of tables can be exported to ArviZ.")
    if not find_spec("arviz_base"):
        raise InputError("ArviZ is not installed. Install bayeslung with its `arviz` extra.")
    from arviz_base import from_dict

    variables, others = {"posterior": _parameters(fitted)}, {}
    if data is not None:
        cohort, labels = read_labelled(fitted, data, target, classes)
        log_likelihood = _log_likelihood(fitted, cohort, labels)
        variables["log_likelihood"] = {"outcome": _Variable(log_likelihood, {"row": cohort.rows.tolist()})}
        others["observed_data"] = {"outcome": labels}
    if fitted.traces.size:
        others["predictions"] = {"output": fitted.traces.astype(np.float32)}
    every = {name: one for group in variables.values() for name, one in group.items()}
    groups = {
        group: {name: _by_chain(fitted, one.draws) for name, one in own.items()} for group, own in variables.items()
    }
    return from_dict(
        groups | others,
        dims={name: list(one.dimensions) for name, one in every.items()},
        coords={axis: labels for one in every.values() for axis, labels in one.dimensions.items()},
    )


def _by_chain(model: TabularModel, draws: np.ndarray) -> np.ndarray:
    """Shape (chains, length, ...). Compression loses the order of the chains."""
    chains = 1 if "compression" in model.card.provenance else model.card.diagnostics.get("chains", 1)
    length = len(draws) // chains
    return draws[: length * chains].reshape(length, chains, *draws.shape[1:]).swapaxes(0, 1)


def _parameters(model: TabularModel) -> dict[str, _Variable]:
    network, classes = model.network, list(model.card.classes)
    dense, direct = network.split(network.layers(model.parameters.astype(np.float32)))
    names = input_names(model.preparation)
    direct_count = 0 if direct is None else direct.shape[-2]
    inputs: Dimensions = {"feature": range(network.inputs)} if model.trunk else {"input": names[: network.inputs]}
    units: list[Dimensions] = [{f"unit_{n}": range(width)} for n, width in enumerate(network.hidden, start=1)]
    outputs: Dimensions = {"output_class": classes[-network.outputs :]}
    axes, variables = [inputs, *units, outputs], {}
    for number, (weights, biases) in enumerate(dense, start=1):
        variables[f"layer_{number}_weights"] = _Variable(weights, axes[number - 1] | axes[number])
        variables[f"layer_{number}_biases"] = _Variable(biases[:, 0], axes[number])
    if direct is not None:
        variables["direct_effects"] = _Variable(direct, {"direct_input": names[-direct_count:]} | outputs)
    if model.is_logistic:
        contrasts, ratios = log_odds_ratios(model)
        words = [f"{contrast.input}: {contrast.words}" for contrast in contrasts]
        variables["log_odds_ratio"] = _Variable(ratios, {"contrast": words, "class": classes[1:]})
    return variables


def _log_likelihood(model: TabularModel, cohort: Cohort, labels: np.ndarray) -> np.ndarray:
    """Shape (draws, cases). A missing input has its expected value, as it had in training."""
    cells = model.input_cells(cohort)
    unseen = np.sum(~known_cases(model, cohort, model.fingerprints(cohort, model.preparation.read(cells))))
    if unseen:
        log.warning("Warning: %d of these cases are not known from training. `loo` needs the training cases.", unseen)
    coded = model.preparation.expected(cells, model.card.provenance["settings"]["seed"])
    parts = np.split(coded, range(_CASES_AT_ONCE, len(coded), _CASES_AT_ONCE))
    probabilities = np.concatenate([from_logits(model.logits(part[None])) for part in parts], axis=1)
    return -np.array([log_losses(draw, labels) for draw in model.prediction(probabilities).draws], dtype=float)
