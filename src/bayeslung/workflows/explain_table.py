"""`explain` for a model of tables."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayeslung.attribution.relevance import relevance
from bayeslung.attribution.shapley import group_effects, shapley
from bayeslung.clinical.facts import is_imaging
from bayeslung.cohort import Cohort
from bayeslung.measure.cohorts import is_measurement
from bayeslung.models.tabular.model import TabularModel
from bayeslung.prediction import rank_interval
from bayeslung.reports.explanation import render_table_explanation
from bayeslung.runtime.files import write_text
from bayeslung.runtime.parallel import parallel_map
from bayeslung.tables.centroids import Centroids
from bayeslung.tables.preparation import BACKGROUND
from bayeslung.tables.spelling import cell_text, is_missing, per_value
from bayeslung.tables.writing import write_table
from bayeslung.workflows.predict import measured_rows

GROUPS = ("imaging", "clinical", "interactions")


def explain_table(
    model: TabularModel, cohort: Cohort, folder: Path | None, background: Cohort | None, seed: int, workers: int | None
) -> pd.DataFrame:
    cohort, batch = measured_rows(model, cohort, folder and folder / "shapley.csv", workers)
    cells, preparation = model.input_cells(cohort, workers), model.preparation
    scores = preparation.standardise(preparation.read(cells, cohort.rows.tolist()))[0]
    if background is not None:
        coded = preparation.expected(model.input_cells(background, workers), seed)
        model = replace(
            model, preparation=replace(preparation, background=Centroids.fit(coded, background.patients, BACKGROUND))
        )
    imaging = np.array([is_measurement(name) or is_imaging(name) for name in model.inputs])
    results = parallel_map(
        partial(_explain_row, model, imaging, seed), list(scores), title="Explaining", workers=workers
    )
    by_input, by_case = map(np.array, zip(*results, strict=True))
    classes = list(model.card.classes)[-model.network.outputs :]
    names = cohort.identifiers or {"row": cohort.rows}
    cases = pd.DataFrame(names).merge(pd.DataFrame({"class": classes}), how="cross")
    values = np.array([cells.get(name, np.full(len(cohort), None)) for name in model.inputs], dtype=object).T
    table = cases.merge(pd.DataFrame({"input": model.inputs}), how="cross")
    table["value"] = (
        per_value(lambda cell: "" if is_missing(cell) else cell_text(cell), values, object)
        .repeat(len(classes), axis=0)
        .ravel()
    )
    table[["shapley", "shapley_low", "shapley_high", "relevance"]] = by_input.reshape(-1, 4).round(6)
    cases[["base", "probability", *GROUPS]] = by_case.reshape(-1, 5).round(6)
    if folder is not None:
        write_table(table, folder / "shapley.csv")
        write_table(cases, folder / "cases.csv")
        write_text(folder / "report.html", render_table_explanation(model, table, cases, scores, imaging, list(names)))
    if batch:
        batch.close(table)
    return table


def _explain_row(model: TabularModel, imaging: np.ndarray, seed: int, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shapes (outputs, inputs, 4) and (outputs, 5), in the order of the two tables' columns."""
    scores, shown = row[None, None], slice(-model.network.outputs, None)
    found = shapley(model, scores, seed)
    values, base = found.values[..., shown], found.base[:, shown].mean(axis=0, dtype=float)
    mean = values.mean(axis=0, dtype=float)
    by_input = np.array([mean, *rank_interval(values), relevance(model, scores, seed).mean(axis=0)]).T
    return by_input, np.c_[base, base + mean.sum(axis=0), group_effects(model, scores, imaging, seed)[:, shown].T]
