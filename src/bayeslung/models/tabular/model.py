"""A fitted tabular model. Predicting needs NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayeslung.batch import Batch
from bayeslung.cohort import Cohort
from bayeslung.measure.cohorts import DIAMETERS, is_measurement, measure_batch, with_measurements
from bayeslung.models.base import Arrays, Card, Distiller, Model, Trial, fingerprints
from bayeslung.models.tabular.coded_network import CodedNetwork
from bayeslung.models.tabular.input_checks import check_headers, check_sizes
from bayeslung.models.tabular.network import OUTPUT_BIAS_SCALE, Layers, Network, of_draws
from bayeslung.models.tabular.robustness import perturbations, perturbed_cases
from bayeslung.prediction import Prediction, empty_draws, from_logits
from bayeslung.preparing.coded_rows import CodedRows
from bayeslung.preparing.imputation import by_pattern
from bayeslung.preparing.preparation import Preparation
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError, listing, require_range
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.parallel import is_on_cluster, parallel_map, thread_map
from bayeslung.runtime.progress import log
from bayeslung.runtime.randomness import stream
from bayeslung.tables.columns import Category, Cells, Column, RowNames
from bayeslung.tables.spelling import find_header
from bayeslung.tables.usual_names import under_usual_names, usual_name

_DISTURBED_DRAWS = 24
_PASSES_AT_ONCE = 200_000  # draws times rows
_MOST_ROWS_AT_ONCE, _UNITS_AT_ONCE = 4000, 2**19


@dataclass(frozen=True, eq=False, repr=False)
class TabularModel(Model):
    """A Bayesian network on table rows.

    Attributes:
        parameters: Posterior draws, shape (draws, network.size), in half precision.
        traces: The chains' log-odds for a few training cases, shape (chains, length, cases).
        trunk: Layers before the network that all draws share, as a distilled model has.
    """

    KIND = "tabular"

    preparation: Preparation
    network: Network
    parameters: np.ndarray
    traces: np.ndarray
    trunk: Layers = field(default_factory=list)

    @cached_property
    def _layers(self) -> Layers:
        layers = self.network.layers(self.parameters.astype(np.float32))
        if self.trunk:  # its last layer has no ReLU, and so is one with the next
            (weights, biases), (own_weights, own_biases) = self.trunk[-1], layers[0]
            layers[0] = weights.astype(np.float32) @ own_weights, biases.astype(np.float32) @ own_weights + own_biases
        return layers

    def layers(self, draws: slice = slice(None)) -> Layers:
        return [*self.trunk[:-1], *of_draws(self._layers, draws)]

    @property
    def draws(self) -> int:
        return len(self.parameters)

    @property
    def inputs(self) -> list[str]:
        return self.preparation.names

    @property
    def columns(self) -> Sequence[Column]:
        return self.preparation.columns

    @property
    def is_logistic(self) -> bool:
        """Whether it has no hidden layer."""
        return not (self.network.hidden or self.trunk)

    @property
    def needs_mask(self) -> bool:
        """Whether it reads a nodule's own measurements, beyond the diameters that a person could give."""
        return any(is_measurement(name) and name not in DIAMETERS for name in self.inputs)

    def predict(self, values: Mapping[str, Any], *, draws: int | None = None, seed: int = defaults.SEED) -> Prediction:
        """Predict from inputs by name. Those left out or None are drawn, and widen the interval.

        Args:
            values: For each input, one value, one a case, or an array (draws, cases) if it is uncertain.
            draws: Use only this many of the posterior's draws.
            seed: For the draws of missing inputs.
        """
        cells = under_usual_names({name: np.atleast_1d(values[name]) for name in values}, self.inputs)
        check_headers(self, cells)
        table = self.preparation.read(cells)
        if len(table) == 1:  # draws come from an outline, and not from a table
            check_sizes(self.preparation, table)
        return self.predict_table(table, draws, seed)

    def predict_table(self, table: np.ndarray, draws: int | None = None, seed: int = defaults.SEED) -> Prediction:
        """Predict a table that the preparation has read."""
        probabilities = self.probabilities(self.preparation.standardise(table), draws, seed)
        return self.prediction(probabilities, self.preparation.cautions(table))

    def try_on(
        self, cohort: Cohort, *, seed: int = defaults.SEED, workers: int | None = None, disturb: bool = False
    ) -> Trial:
        cells = self.input_cells(cohort, workers)
        if absent := [name for name in self.inputs if name not in cells]:
            log.info("Inputs that the table lacks: %s.", listing(absent))
        known = [*self.inputs, self.card.target]
        if unused := [
            header for header in cohort.attributes if not (find_header(header, known) or usual_name(header, cells))
        ]:
            log.info("Columns that the model does not use: %s.", listing(unused))
        table = self._checked_table(cells, cohort.rows.tolist())
        scores = self.preparation.standardise(table)
        every = self._in_parallel(scores, self.draws, seed, workers)
        perturbed = perturbed_cases(len(cohort), len(self.inputs), seed)
        few = min(self.draws, _DISTURBED_DRAWS)
        damaged = perturbations(self.preparation, scores[:, perturbed], seed) if disturb else ()
        disturbed = {key: self.prediction(self._in_parallel(rows, few, seed, workers)) for key, rows in damaged}
        prediction = self.prediction(every, self.preparation.cautions(table), cohort.identifiers)
        return Trial(prediction, self.fingerprints(cohort, table), disturbed, perturbed, cells)

    def _in_parallel(self, scores: np.ndarray, draws: int, seed: int, workers: int | None) -> np.ndarray:
        """`probabilities`, on this machine's threads or on a cluster."""
        parts = by_pattern(scores[0], _rows_at_once(draws))
        every = empty_draws(draws, scores.shape[1], self.network.classes)
        task = partial(self.probabilities, draws=draws, seed=seed)

        def predict_here(part: np.ndarray) -> None:
            every[:, part] = task(scores[:, part])

        if is_on_cluster():
            results = parallel_map(task, [scores[:, part] for part in parts], title="Predicting")
            for part, result in zip(parts, results, strict=True):
                every[:, part] = result
        else:
            thread_map(predict_here, parts, workers)
        return every

    def fingerprints(self, cohort: Cohort, table: np.ndarray) -> np.ndarray:
        """Of a table that the preparation has read, without the inputs that were added after training."""
        trained = len(self.inputs) - len(self.card.provenance.get("known_effects", ()))
        return row_fingerprints(cohort, table[..., :trained])

    def predict_batch(
        self, cohort: Cohort, output: PathLike | None, *, seed: int, workers: int | None
    ) -> tuple[Prediction, Batch | None]:
        measured, batch = self.measured_rows(cohort, output, workers)
        return self.predict_cohort(measured, seed=seed, workers=workers), batch

    def measured_rows(
        self, cohort: Cohort, output: PathLike | None, workers: int | None
    ) -> tuple[Cohort, Batch | None]:
        """The rows that could be measured, if the model needs that."""
        if not self.must_measure(cohort):
            return cohort, None
        measured, batch = measure_batch(cohort, output, workers)
        return self.with_measured(cohort, measured).subset(batch.good), batch

    def must_measure(self, cohort: Cohort) -> bool:
        lacking = any(is_measurement(name) and not cohort.header(name) for name in self.inputs)
        return bool(lacking and cohort.header("image") and cohort.header("mask"))

    def with_measured(self, cohort: Cohort, measured: Cohort) -> Cohort:
        """Measurements of an image must all come from that image, or they would contradict each other."""
        taken = [name for name in self.inputs if is_measurement(name) and name in measured.cells]
        taken = [name for name in taken if self.needs_mask or not cohort.header(name)]
        own = {header: cells for header, cells in cohort.cells.items() if not find_header(header, taken)}
        return replace(cohort, cells=own | {name: measured.cells[name] for name in taken})

    def scores(self, cells: Cells, rows: RowNames) -> np.ndarray:
        """Checked and standardised inputs, shape (cases, columns)."""
        return self.preparation.standardise(self._checked_table(cells, rows))[0]

    def _checked_table(self, cells: Cells, rows: RowNames) -> np.ndarray:
        table = self.preparation.read(cells, rows)
        check_sizes(self.preparation, table, rows)
        return table

    def input_cells(self, cohort: Cohort, workers: int | None = None) -> dict[str, np.ndarray]:
        """The inputs that a cohort holds, or that can be measured from its images and masks."""
        if self.must_measure(cohort):
            cohort = self.with_measured(cohort, with_measurements(cohort, workers))
        cells = cohort.attributes | {h: own for h, own in cohort.identifiers.items() if find_header(h, self.inputs)}
        measurable = [name for name in self.inputs if is_measurement(name)]
        lacking = [name for name in measurable if not cohort.header(name)]
        if len(lacking) > max(len(measurable) / 2, len(DIAMETERS)):
            raise InputError(
                f"This model takes a nodule's measurements ({listing(lacking, 3)}), which the table lacks. "
                "Give it `image` and `mask` columns, or the output of `bayeslung features`."
            )
        cells = under_usual_names(cells, self.inputs, cohort.rows.tolist())
        check_headers(self, cells)
        return {name: cells[header] for name in self.inputs if (header := find_header(name, reversed(cells)))}

    def probabilities(self, scores: np.ndarray, draws: int | None = None, seed: int = defaults.SEED) -> np.ndarray:
        """Standardised rows (1 or draws, cases, columns) to probabilities (draws, cases, classes)."""
        draws = self.draws if draws is None else draws
        require_range("The number of draws", draws, 1, self.draws)
        result = empty_draws(draws, scores.shape[1], self.network.classes)
        for part in by_pattern(scores[0], _rows_at_once(draws)):
            rows = self.preparation.code_apart(scores[:, part], draws, seed)
            logits = empty_draws(draws, len(part), self.network.outputs)
            step = max(_UNITS_AT_ONCE // (max(len(part), 1) * self._widest), 1)
            for start in range(0, draws, step):
                some = slice(start, min(start + step, draws))
                logits[some] = self._logits(rows.of_draws(some), some)
            result[:, part] = from_logits(logits)
        return result

    def logits(self, coded: np.ndarray, draws: slice = slice(None)) -> np.ndarray:
        """Coded rows (1 or draws, cases, coded columns) to outputs (draws, cases, outputs)."""
        return self.network.logits(self.layers(draws), self.preparation.derive(coded))

    def _logits(self, rows: CodedRows, draws: slice) -> np.ndarray:
        is_narrowed = len(self.preparation.owners) > 2 * self.preparation.width  # by selection or by PCA
        if is_narrowed or self.coded_network is None:
            return self.logits(rows.whole(), draws)
        return self.coded_network.of_draws(draws).logits(rows)

    @cached_property
    def _widest(self) -> int:
        """The most values that a case has at once under one draw."""
        return max(len(self.preparation.owners), *(size for weights, _ in self.layers() for size in weights.shape[-2:]))

    @cached_property
    def coded_network(self) -> CodedNetwork | None:
        """A model with products of columns, or with a trunk, has none."""
        preparation = self.preparation
        if self.trunk or preparation.products:
            return None
        return CodedNetwork.of(self.network, self._layers, preparation.derivation, len(preparation.owners))

    def with_known_effect(
        self, name: str, mean: float, spread: float, prevalence: float, seed: int = defaults.SEED
    ) -> Self:
        """Add a yes-or-no input that the training table lacked, with its log odds ratio from the literature.

        The data say nothing of it, so its posterior is its prior. It is centred so that a population with the
        given prevalence keeps its mean odds.
        """
        if self.network.classes != 2 or find_header(name, self.inputs):
            raise InputError(f"A known effect needs a model of two classes that has no input {name!r}.")
        require_range("The prevalence", prevalence, 0.001, 0.999)
        noise = stream(seed, "known effect", name).standard_normal(self.draws)
        noise = (noise - noise.mean()) / noise.std()
        column = Category(name, ["no", "yes"], [1 - prevalence, prevalence])
        effects = mean + spread * noise
        excess = np.log(
            prevalence * np.exp((1 - prevalence) * effects) + (1 - prevalence) * np.exp(-prevalence * effects)
        )
        parameters = np.c_[self.parameters, noise].astype(np.float32)
        parameters[:, self.network.dense_size - 1] -= excess / OUTPUT_BIAS_SCALE
        network = replace(self.network, priors=(*self.network.priors, (mean, spread)))
        preparation = self.preparation.with_direct(column)
        added = self.card.provenance.get("known_effects", {}) | {name: [mean, spread, prevalence]}
        model = replace(self, preparation=preparation, network=network, parameters=parameters.astype(np.float16))
        return model.with_card(provenance=self.card.provenance | {"known_effects": added})

    @property
    def can_distil(self) -> bool:
        return bool(self.network.hidden)

    def distiller(self, cohort: Cohort | None, seed: int, workers: int | None) -> Distiller:
        from bayeslung.models.tabular.distillation import distiller

        return distiller(self, cohort, seed, workers)

    def without_fit_record(self) -> Self:
        return replace(super().without_fit_record(), traces=np.empty((0, 0, 0), np.float16))

    def thinned(self, draws: int) -> Self:
        require_range("The number of draws", draws, 10, self.draws)
        kept = np.linspace(0, self.draws - 1, draws).astype(int)
        return replace(self, parameters=self.parameters[kept])._with_draws_of_card(kept)

    def is_weight(self, name: str, array: np.ndarray) -> bool:
        return name == "parameters"

    def export(self) -> tuple[dict[str, Any], Arrays]:
        preparation, arrays = self.preparation.export()
        described = {"preparation": preparation, "network": asdict(self.network)}
        for number, (weights, biases) in enumerate(self.trunk):
            arrays |= {f"trunk.{number}.weights": weights, f"trunk.{number}.biases": biases}
        return described, {**arrays, "parameters": self.parameters, "traces": self.traces}

    @classmethod
    def restore(cls, card: Card, seen: np.ndarray, described: dict[str, Any], arrays: Arrays) -> Self:
        network, preparation = (
            Network.restore(described["network"]),
            Preparation.restore(described["preparation"], arrays),
        )
        depth = sum(name.startswith("trunk.") for name in arrays) // 2
        trunk = [(arrays[f"trunk.{number}.weights"], arrays[f"trunk.{number}.biases"]) for number in range(depth)]
        return cls(card, seen, preparation, network, arrays["parameters"], arrays["traces"], trunk)

    def _summary(self) -> dict[str, Any]:
        inputs = {column.name: f"{column.low:.4g} to {column.high:.4g}" for column in self.preparation.numbers}
        inputs |= {c.name: ", ".join([*c.levels, *c.stand_ins]) for c in self.preparation.categories}
        return {"inputs": inputs, "network": asdict(self.network)}


def _rows_at_once(draws: int) -> int:
    return min(max(_PASSES_AT_ONCE // draws, 1), _MOST_ROWS_AT_ONCE)


def row_fingerprints(cohort: Cohort, table: np.ndarray) -> np.ndarray:
    """Hash each case's patient with its inputs, rounded so that another spelling gives the same hash."""
    rounded = np.arcsinh(np.nan_to_num(table[0], nan=-1e9)).astype(np.float16, order="C")
    rows_as_bytes = rounded.view(f"V{rounded[0].nbytes}").ravel().tolist()
    return fingerprints(cohort.stated_patients, rows_as_bytes)
