"""What every fitted model is."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from bayeslung.batch import Batch
from bayeslung.cohort import Cohort
from bayeslung.evaluation.recalibration import Recalibration
from bayeslung.evaluation.threshold import Threshold
from bayeslung.prediction import Prediction
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import require_device
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.notebook import html_table
from bayeslung.tables.columns import Column
from bayeslung.tables.labels import Classes

Arrays = dict[str, np.ndarray]

_FIT_RECORD = ("history", "blocks")


class Predictor(Protocol):
    """What `compare` needs of a model or a baseline."""

    def predict_cohort(
        self, cohort: Cohort, *, seed: int = defaults.SEED, workers: int | None = None
    ) -> Prediction: ...


@dataclass(frozen=True)
class Card:
    """What a model predicts and where it came from. It holds no patient rows and no paths.

    Attributes:
        target: The header of the outcome in the training table.
        classes: Each class's name, with the labels that it was trained on.
        outcome, population: In words, shown beside every number.
        provenance: Counts of cases and patients, the settings, the version, and any credit for the data.
        recalibration: What `calibrate` added.
    """

    target: str
    classes: Classes
    threshold: Threshold | None
    outcome: str
    population: str
    diagnostics: dict[str, Any]
    provenance: dict[str, Any]
    recalibration: Recalibration | None = None

    @classmethod
    def restore(cls, described: dict[str, Any]) -> Self:
        parts = {"threshold": Threshold, "recalibration": Recalibration}
        return cls(**described | {name: kind(**described[name]) for name, kind in parts.items() if described.get(name)})


@dataclass(frozen=True, eq=False)
class Trial:
    """A model's prediction of a cohort, with what a validation needs beside it.

    Attributes:
        fingerprints: One a case, to look for in `Model.seen`.
        disturbed: Predictions from perturbed inputs, by kind and level, and `("none", 0)` to compare with.
        perturbed: Which cases those are of.
        inputs: The cells of each input that the cohort has, or that was measured.
    """

    prediction: Prediction
    fingerprints: np.ndarray
    disturbed: dict[tuple[str, Any], Prediction]
    perturbed: np.ndarray
    inputs: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """A fitted predictor with all that it needs.

    Attributes:
        seen: A hash of each training case's identifier and content together, to notice it in a later test.
    """

    KIND: ClassVar[str]

    card: Card
    seen: np.ndarray

    @property
    @abstractmethod
    def draws(self) -> int:
        """How many a prediction has."""

    @property
    @abstractmethod
    def needs_mask(self) -> bool:
        """Whether it says nothing without an outlined nodule."""

    @classmethod
    def among(cls, models: Mapping[str, Model]) -> dict[str, Self]:
        """Those that are of this kind."""
        return {name: model for name, model in models.items() if isinstance(model, cls)}

    @property
    def columns(self) -> Sequence[Column]:
        """The inputs that it reads by name."""
        return ()

    def predict_cohort(self, cohort: Cohort, *, seed: int = defaults.SEED, workers: int | None = None) -> Prediction:
        """Predict every case. Its numbers do not depend on the others, nor on their order."""
        return self.try_on(cohort, seed=seed, workers=workers).prediction

    @abstractmethod
    def predict_batch(
        self, cohort: Cohort, output: PathLike | None, *, seed: int, workers: int | None
    ) -> tuple[Prediction, Batch | None]:
        """Predict the cases whose files can be read. The batch, if files were read, says which those are."""

    @abstractmethod
    def try_on(
        self, cohort: Cohort, *, seed: int = defaults.SEED, workers: int | None = None, disturb: bool = False
    ) -> Trial:
        """Predict a cohort, reading each case once; with `disturb`, also with inputs blanked and with noise."""

    @abstractmethod
    def export(self) -> tuple[dict[str, Any], Arrays]:
        """What this kind of model stores beside its card, as JSON and as arrays."""

    @classmethod
    @abstractmethod
    def restore(cls, card: Card, seen: np.ndarray, described: dict[str, Any], arrays: Arrays) -> Self:
        """Undo `export`."""

    @abstractmethod
    def _summary(self) -> dict[str, Any]:
        """The inputs and the network, for people."""

    @property
    @abstractmethod
    def can_distil(self) -> bool:
        """Whether each draw has hidden layers of its own."""

    @abstractmethod
    def distiller(self, cohort: Cohort | None, seed: int, workers: int | None) -> Distiller:
        """How to make a smaller model of this one from some cases, and how to check it."""

    def without_fit_record(self) -> Self:
        """Without the record of how its fit went, which no prediction needs."""
        diagnostics = self.card.diagnostics
        return self.with_card(diagnostics={key: diagnostics[key] for key in diagnostics if key not in _FIT_RECORD})

    @abstractmethod
    def thinned(self, draws: int) -> Self:
        """With fewer draws."""

    @abstractmethod
    def is_weight(self, name: str, array: np.ndarray) -> bool:
        """Whether an array that `export` gives may be pruned and quantised."""

    def _with_draws_of_card(self, kept: np.ndarray) -> Self:
        """For `thinned`: each draw that is kept keeps its own slope and intercepts."""
        site = self.card.recalibration
        return self.with_card(recalibration=site and site.of_draws(kept))

    def on_device(self, device: str) -> Self:
        """Where it predicts: auto, cpu or cuda. A model of tables always does so on the CPU."""
        require_device(device)
        return self

    def with_card(self, **changes: Any) -> Self:
        return replace(self, card=replace(self.card, **changes))

    def __getstate__(self) -> dict[str, Any]:
        """What is cached is not sent to workers."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def describe(self) -> dict[str, Any]:
        return {"kind": self.KIND, "draws": self.draws, **self._summary(), **asdict(self.card)}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.draws} draws>\n{self}"

    def _repr_html_(self) -> str:
        inputs = "\n".join(f"{name}: {values}" for name, values in self._summary()["inputs"].items())
        cases = ", ".join(f"{count:,} of class {name}" for name, count in self.card.provenance["cases"].items())
        rows = [("Summary", self), ("Training cases", cases), ("Inputs", inputs)]
        return html_table(f"A {self.KIND} model of {self.draws} draws", rows)

    def __str__(self) -> str:
        lines = [f"Predicts {self.card.outcome}, among {self.card.population}."]
        if threshold := self.card.threshold:
            lines.append(
                f"Threshold {threshold.value:.3g}: sensitivity {threshold.sensitivity:.0%} and "
                f"specificity {threshold.specificity:.0%} ({threshold.basis})."
            )
        if lost := self.card.provenance.get("compression"):
            lines.append(
                "Compressed. On {checked_on}, 99% of means moved by {mean_error:.3f} or less and of interval ends by "
                "{interval_error:.3f}; {changed_predictions:.1%} of predictions changed.".format(**lost)
            )
        return "\n".join(lines)

    def prediction(
        self,
        draws: np.ndarray,
        cautions: Iterable[tuple[str, ...]] = (),
        identifiers: Mapping[str, np.ndarray] | None = None,
    ) -> Prediction:
        threshold = self.card.threshold.value if self.card.threshold else 0.5 if len(self.card.classes) == 2 else None
        site = self.card.recalibration
        draws, cutoffs = (site.apply(draws), site.cutoffs) if site else (draws, None)
        return Prediction(draws, tuple(self.card.classes), threshold, identifiers or {}, tuple(cautions), cutoffs)


@dataclass(frozen=True)
class Distiller:
    """How one model is distilled and checked.

    Attributes:
        distil: From the most bytes and the bits a weight to the smaller model.
        pilot: The same after a short training, where the whole one takes long.
        predict: A model's prediction of the cases that are kept for checking.
        checked_on: Those cases, in words.
    """

    distil: Callable[[int, int], Model]
    pilot: Callable[[int, int], Model] | None
    predict: Callable[[Any], Prediction]
    checked_on: str


def fingerprints(identifiers: Iterable[str], contents: Iterable[bytes]) -> np.ndarray:
    """Eight bytes of hash a case."""
    pairs = zip(identifiers, contents, strict=True)
    digests = (hashlib.blake2b(name.encode() + b"\0" + content, digest_size=8).digest() for name, content in pairs)
    return np.frombuffer(b"".join(digests), dtype="<u8")
