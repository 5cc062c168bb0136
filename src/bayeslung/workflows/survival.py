"""`compare` for a time to an event."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeslung.cohort import Cohort
from bayeslung.evaluation.concordance import concordance
from bayeslung.models.survival import fit_hazard
from bayeslung.models.tabular.design import design
from bayeslung.models.tabular.inputs import held_out_rows
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.reports.html import render
from bayeslung.runtime.errors import InputError, listing, require_choice
from bayeslung.runtime.files import write_text
from bayeslung.runtime.usage import measured
from bayeslung.tables import splitting
from bayeslung.tables.columns import read_numbers
from bayeslung.tables.writing import write_table
from bayeslung.workflows.train import check_settings, choose_settings, measured_for

METHODS = ("deepsurv", "cox")


def compare_survival(
    training: TrainingSet, time: str, methods: Sequence[str], folds: int, folder: Path, given: Mapping[str, Any]
) -> pd.DataFrame:
    """The training set's second class is the event."""
    header = training.cohort.require(time)
    times = _times(training.cohort, header)
    if len(training.classes) != 2:
        raise InputError(f"{training.target} has the values {listing(training.classes)}; an event is yes or no.")
    training = replace(training, cohort=training.cohort.without(header))
    settings = choose_settings(training.cohort, {"hidden": (32,), **given})
    if not isinstance(settings, TabularSettings) or settings.balance != "none" or settings.priors:
        raise InputError("Survival is compared on tables, without balancing or priors.")
    for name in methods or METHODS:
        require_choice("method for survival", name, METHODS)
    training = measured_for(training, settings, None)
    check_settings(training, settings)
    fold_of, events, rows = splitting.folds(training.labels, training.groups, folds, settings.seed), training.labels, []
    for name in dict.fromkeys(methods or METHODS):
        own, hazards = replace(settings, hidden=()) if name == "cox" else settings, np.empty(len(times))
        with measured() as usage:
            for part in np.arange(folds)[:, None] == fold_of:
                fitted = design(training.subset(~part), own)
                parameters = fit_hazard(fitted.network, fitted.x, times[~part], events[~part], own.seed)
                x = fitted.preparation.training_inputs(held_out_rows(training, own, part).cells, own.seed)
                hazards[part] = fitted.network.logits(fitted.network.layers(parameters), x)[:, 0]
        index = asdict(concordance(hazards, times, events, training.groups, fold_of, own.seed)).values()
        figures = dict(zip(("concordance", "concordance_low", "concordance_high"), index, strict=True))
        rows.append({"method": name, **figures, "seconds": usage.seconds / folds})
        columns = {"log_hazard": hazards.round(6), "time": times, "event": events, "fold": fold_of + 1}
        write_table(pd.DataFrame(training.cohort.identifiers | columns), folder / "predictions" / f"{name}.csv")
    write_table(pd.DataFrame(rows).round(6), folder / "comparison.csv")
    write_text(folder / "report.html", render("survival.html", rows=rows, training=training, time=header, folds=folds))
    return pd.DataFrame(rows)


def _times(cohort: Cohort, header: str) -> np.ndarray:
    times = read_numbers(header, cohort.cells[header], cohort.rows.tolist())
    if not (times >= 0).all():
        raise InputError(f"{header} is blank or negative in row {listing(cohort.rows[~(times >= 0)], 5)}. Correct it.")
    return times
