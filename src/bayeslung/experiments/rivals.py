"""What `evaluate --against` names, as predictions: a column of scores, a published score, or a fitted model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bayeslung.cohort import Cohort
from bayeslung.evaluation.rivals import Rival
from bayeslung.experiments.labelled import known_cases
from bayeslung.models.base import Model
from bayeslung.models.baselines import SCORES
from bayeslung.models.file import load_model
from bayeslung.prediction import Prediction
from bayeslung.runtime.errors import InputError, listing
from bayeslung.runtime.files import PathLike
from bayeslung.tables.columns import read_numbers


def rival_of(
    given: PathLike | Model,
    cohort: Cohort,
    labels: np.ndarray,
    classes: Sequence[str],
    *,
    seed: int,
    workers: int | None,
    device: str,
) -> Rival:
    """A column goes before a score or a model of the same name.

    Raises:
        InputError: If it cannot be found, predicts other classes, or has scored no case of one of them.
    """
    name = "another model" if isinstance(given, Model) else str(given)
    if isinstance(given, str) and (cohort.header(name) or name.lower() in SCORES):
        if len(classes) != 2:
            raise InputError(f"{name} is one score a case, which needs two classes, and the model has {len(classes)}.")
        rival = _column(name, cohort, classes) if cohort.header(name) else _published(name.lower(), cohort, classes)
        if len(set(labels[rival.scored])) < 2:
            raise InputError(f"{name} has a score for no case of one of the classes, so it cannot be compared.")
        return rival
    try:
        model = load_model(given).on_device(device)
    except InputError as error:
        others = f"--against also takes {listing(SCORES)}, or a column: {listing(cohort.attributes, 30)}."
        raise InputError(f"{error} {others}") from error
    if list(model.card.classes) != list(classes):
        raise InputError(f"{name} predicts {listing(model.card.classes)}, and the model {listing(classes)}.")
    trial = model.try_on(cohort, seed=seed, workers=workers)
    known = int(known_cases(model, cohort, trial.fingerprints).sum())
    everyone = np.ones(len(cohort), dtype=bool)
    return Rival(name=Path(name).stem, kind="model", prediction=trial.prediction, scored=everyone, known=known)


def _column(name: str, cohort: Cohort, classes: Sequence[str]) -> Rival:
    """A higher score means the second class. Any outside 0 to 1 makes the column one of ranks."""
    header = cohort.require(name)
    scores = read_numbers(header, cohort.cells[header], cohort.rows.tolist())
    scored = ~np.isnan(scores)
    scores = scores[scored]
    is_probability = bool(((scores >= 0) & (scores <= 1)).all())
    if not is_probability:
        levels, ranks = np.unique(scores, return_inverse=True)
        scores = (ranks + 0.5) / len(levels)
    prediction = _two_classes(scores, classes)
    return Rival(name=header, kind="column", prediction=prediction, scored=scored, is_probability=is_probability)


def _published(name: str, cohort: Cohort, classes: Sequence[str]) -> Rival:
    if lacking := SCORES[name].lacking(cohort):
        raise InputError(f"The {name} score needs {listing(lacking)}.")
    risks = SCORES[name].risks(cohort)
    scored = ~np.isnan(risks)
    prediction = _two_classes(risks[scored], classes)
    return Rival(name=name.capitalize(), kind="published score", prediction=prediction, scored=scored)


def _two_classes(second: np.ndarray, classes: Sequence[str]) -> Prediction:
    return Prediction(np.column_stack([1 - second, second])[None], tuple(classes), 0.5)
