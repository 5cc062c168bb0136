"""The models of an assessment, and what each one makes of a nodule or a person."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count
from pathlib import Path

import numpy as np

from bayeslung.assessing.outcomes import outcome_words
from bayeslung.assessing.result import Estimate, Inputs
from bayeslung.assessing.subject import Subject
from bayeslung.assessing.vocabulary import RISK, SUSPICION
from bayeslung.attribution.reasons import Reason, in_words, top_reasons
from bayeslung.models.base import Model
from bayeslung.models.file import load_model
from bayeslung.models.tabular.model import TabularModel
from bayeslung.models.volumetric.model import VolumetricModel
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.phrases import joined_words, sentence
from bayeslung.runtime.several import several
from bayeslung.scans.volume import Outline, Volume
from bayeslung.tables.spelling import find_header

ModelFiles = PathLike | Model | Sequence[PathLike | Model]

_MOST_WORK = 1e6  # draws times parameters, in the reasons of one model
_FEWEST_DRAWS = 40


@dataclass(frozen=True)
class Applied:
    """What some models say, each under its name: estimates by class, inputs and top reasons; and their caveats."""

    estimates: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    inputs: dict[str, Inputs] = field(default_factory=dict)
    reasons: dict[str, list[Reason]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Models:
    """The models of an assessment. One of the risk and one of suspicion are applied to every nodule.

    Attributes:
        own: The user's further models, by name.
        risk, risk_name: The model of the headline risk, where it is not the one that ships.
    """

    own: Mapping[str, Model] = field(default_factory=dict)
    risk: Model | None = None
    risk_name: str = RISK

    @classmethod
    def load(cls, files: ModelFiles, device: str, risk_file: PathLike | Model | None = None) -> Models:
        """Name each model after its file, and keep the names apart."""
        risk, risk_name = None, RISK
        if risk_file is not None and risk_file != RISK:
            risk = _as_risk(load_model(risk_file))
            risk_name = _free_name(risk_file, "risk", taken=[RISK, SUSPICION])
        own: dict[str, Model] = {}
        for file in dict.fromkeys(several(files)):
            if file not in (risk_file or RISK, SUSPICION):
                name = _free_name(file, "model", taken=[risk_name, SUSPICION, *own])
                own[name] = load_model(file).on_device(device)
        return cls(own, risk, risk_name)

    def every(self) -> dict[str, Model]:
        return {self.risk_name: self.risk or load_model(RISK), SUSPICION: load_model(SUSPICION), **self.own}

    def with_inputs(self) -> list[Model]:
        """Those that can take inputs beyond the usual ones."""
        return [*self.own.values(), *filter(None, [self.risk])]

    @property
    def knows_calcium(self) -> bool:
        """Whether the model of the risk was told of calcium. NLST has no calcified nodules."""
        return self.risk is not None and find_header("calcified", [one.name for one in self.risk.columns]) is not None

    def of_nodules(self) -> dict[str, Model]:
        return {name: model for name, model in self.own.items() if model.needs_mask}

    def of_whole_scans(self) -> dict[str, Model]:
        return {name: model for name, model in self.own.items() if not model.needs_mask}


def apply_networks(models: Mapping[str, Model], volume: Volume, outline: Outline | None, seed: int) -> Applied:
    """Those of the models that read voxels."""
    applied = Applied()
    for name, model in VolumetricModel.among(models).items():
        prediction = model.predict(volume, outline, seed=seed)
        applied.estimates[name] = Estimate.by_class(prediction, model.card)
        applied.review.extend(f"{name}: {reason}" for reason in prediction.review[0])
    return applied


def apply_tabular(
    models: Mapping[str, Model], subject: Subject, explained: Collection[str], risk: str | None = None
) -> Applied:
    """Those of the models that read inputs by name. Only the `explained` get reasons, which take longer.

    Where a model cannot be trusted, that is a reason for review, except for the suspicion, on which no step rests.
    """
    applied = Applied()
    for name, model in TabularModel.among(models).items():
        values, inputs = subject.inputs_of(model)
        prediction = model.predict(values, seed=subject.seed)
        applied.inputs[name] = inputs
        applied.estimates[name] = Estimate.by_class(prediction, model.card)
        if name in explained:
            draws = int(np.clip(_MOST_WORK / model.network.size, min(_FEWEST_DRAWS, model.draws), model.draws))
            applied.reasons[name] = top_reasons(model, values, inputs.used, subject.seed, draws)
        title = "the risk" if name == risk else "the suspicion" if name == SUSPICION else f"the model {name}"
        limits = [f"{title} {limit}" for limit in _limits(model, inputs, subject)]
        if name == SUSPICION:
            applied.notes.extend(map(sentence, limits))
        else:
            applied.review.extend(limits)
        if len(inputs.missing) > len(inputs.used):
            applied.notes.append(
                sentence(f"{title} rests on fewer than half of its inputs, since the rest are unknown")
            )
    return applied


def _limits(model: TabularModel, inputs: Inputs, subject: Subject) -> Iterator[str]:
    """The ways in which a case lies outside what a model learned from, each as the rest of a sentence."""
    preparation, used = model.preparation, inputs.used
    row = preparation.read({name: np.atleast_1d(value) for name, value in used.items()})[0]
    outside = compress(preparation.numbers, preparation.is_outside(row)[0])
    if beyond := [in_words(column.name, used[column.name]) for column in outside]:
        yield f"is less sure than its interval says, as its model never met {joined_words(beyond)}"
    for column in preparation.categories:
        value = used.get(column.name)
        if value in column.stand_ins:
            level, caution = column.stand_ins[value]
            yield f"takes {in_words(column.name, value)} as {in_words(column.name, level)}; {caution}"
    for name in subject.given:
        if find_header(name, inputs.missing):
            yield f"does not know {in_words(name, subject.given[name])}, and takes that input as missing"


def _as_risk(model: Model) -> Model:
    if len(model.card.classes) != 2 or not model.columns:
        raise InputError("The model of the risk must be a model of tables with two classes. Give this one as --model.")
    return model.with_card(outcome=outcome_words(model.card))


def _free_name(file: PathLike | Model, unnamed: str, taken: Collection[str]) -> str:
    stem = unnamed if isinstance(file, Model) else Path(file).stem
    names = chain([stem], (f"{stem} {number}" for number in count(2)))
    return next(name for name in names if name not in taken)
