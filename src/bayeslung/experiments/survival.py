"""`compare` for a time to an event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslung.cohort import Cohort
from bayeslung.evaluation.concordance import concordance
from bayeslung.experiments.fitting import check_settings, choose_settings, measured_for
from bayeslung.models.survival import fit_hazard
from bayeslung.models.tabular.design import design
from bayeslung.models.tabular.inputs import held_out_rows
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.runtime.errors import InputError, listing, require_choice
from bayeslung.runtime.progress import log
from bayeslung.runtime.usage import measured
from bayeslung.tables import splitting
from bayeslung.tables.columns import read_numbers

METHODS = ("deepsurv", "cox")


@dataclass(frozen=True, eq=False)
class SurvivalComparison:
    """A row of results and a table of out-of-fold predictions for each method. `time` is the follow-up's header."""

    rows: list[dict[str, Any]]
    predictions: dict[str, pd.DataFrame]
    training: TrainingSet
    time: str


def compare_survival(
    training: TrainingSet, time: str, methods: Sequence[str], folds: int, given: Mapping[str, Any], workers: int | None
) -> SurvivalComparison:
    """The training set's second class is the event."""
    header = training.cohort.require(time)
    times = _times(training.cohort, header)
    if len(training.classes) != 2:
        raise InputError(f"{training.target} has the values {listing(training.classes)}; an event is yes or no.")
    log.info("The event is that %s is %s.", training.target, list(training.classes)[1])
    training = replace(training, cohort=training.cohort.without(header))
    settings = choose_settings(training.cohort, {"hidden": (32,), **given})
    if not isinstance(settings, TabularSettings) or settings.balance != "none" or settings.priors:
        raise InputError("Survival is compared on tables, without balancing or priors.")
    for name in methods or METHODS:
        require_choice("method for survival", name, METHODS)
    training = measured_for(training, settings, workers)
    check_settings(training, settings)
    fold_of = splitting.folds(training.labels, training.groups, folds, settings.seed)
    events = training.labels
    rows, predictions = [], {}
    for name in dict.fromkeys(methods or METHODS):
        own = replace(settings, hidden=()) if name == "cox" else settings
        with measured() as usage:
            hazards = _out_of_fold_hazards(training, times, fold_of, own)
        index = concordance(hazards, times, events, training.groups, fold_of, own.seed)
        figures = {"concordance": index.value, "concordance_low": index.low, "concordance_high": index.high}
        rows.append({"method": name, **figures, "seconds": usage.seconds / folds})
        columns = {"log_hazard": hazards.round(6), "time": times, "event": events, "fold": fold_of + 1}
        predictions[name] = pd.DataFrame(training.cohort.identifiers | columns)
    return SurvivalComparison(rows, predictions, training, header)


def _out_of_fold_hazards(
    training: TrainingSet, times: np.ndarray, fold_of: np.ndarray, settings: TabularSettings
) -> np.ndarray:
    hazards = np.empty(len(times))
    for fold in np.unique(fold_of):
        part = fold_of == fold
        fitted = design(training.subset(~part), settings)
        parameters = fit_hazard(fitted.network, fitted.x, times[~part], training.labels[~part], settings.seed)
        x = fitted.preparation.training_inputs(held_out_rows(training, settings, part).cells, settings.seed)
        hazards[part] = fitted.network.logits(fitted.network.layers(parameters), x)[:, 0]
    return hazards


def _times(cohort: Cohort, header: str) -> np.ndarray:
    times = read_numbers(header, cohort.cells[header], cohort.rows.tolist())
    if not (times >= 0).all():
        raise InputError(f"{header} is blank or negative in row {listing(cohort.rows[~(times >= 0)], 5)}. Correct it.")
    return times
