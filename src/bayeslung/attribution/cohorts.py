"""The Shapley values and relevances of every row of a table."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from bayeslung.attribution.relevance import relevance
from bayeslung.attribution.shapley import shapley
from bayeslung.clinical.facts import is_imaging
from bayeslung.cohort import Cohort
from bayeslung.measure.cohorts import is_measurement
from bayeslung.models.tabular.model import TabularModel
from bayeslung.prediction import rank_interval
from bayeslung.preparing.centroids import Centroids
from bayeslung.preparing.imputation import by_pattern
from bayeslung.preparing.preparation import BACKGROUND
from bayeslung.runtime.parallel import parallel_map
from bayeslung.tables.spelling import cell_text, is_missing, per_value

GROUPS = ("imaging", "clinical", "interactions")

_VALUES_A_TASK = 12_000  # rows times inputs times units
_FEWEST_UNITS = 16  # below this, the results take more memory than the units


@dataclass(frozen=True, eq=False)
class CohortValues:
    """The Shapley values of a cohort.

    Attributes:
        model: With the background that was used.
        by_input: A row for each case, class and input.
        by_case: A row for each case and class, with the effects of the `GROUPS`.
        scores: The standardised rows.
        is_imaging: For each input, whether it is read from the image.
        identifiers: The columns that name a case.
    """

    model: TabularModel
    by_input: pd.DataFrame
    by_case: pd.DataFrame
    scores: np.ndarray
    is_imaging: np.ndarray
    identifiers: list[str]


def cohort_values(
    model: TabularModel, cohort: Cohort, background: Cohort | None, seed: int, workers: int | None
) -> CohortValues:
    cells, preparation = model.input_cells(cohort, workers), model.preparation
    scores = model.scores(cells, cohort.rows.tolist())
    if background is not None:
        coded = preparation.expected(model.input_cells(background, workers), seed)
        centroids = Centroids.fit(coded, background.patients, BACKGROUND)
        model = replace(model, preparation=replace(preparation, background=centroids))
    imaging = np.array([is_measurement(name) or is_imaging(name) for name in model.inputs])
    task = partial(_explain_rows, model, imaging, seed)
    widest = max((_FEWEST_UNITS, *model.network.hidden))
    parts = by_pattern(scores, max(_VALUES_A_TASK // (len(model.inputs) * widest), 1))
    results = parallel_map(task, [scores[part] for part in parts], title="Explaining", workers=workers)
    in_order = np.argsort(np.concatenate(parts))
    of_inputs, of_cases = (np.concatenate(own)[in_order] for own in zip(*results, strict=True))

    classes = list(model.card.classes)[-model.network.outputs :]
    names = cohort.identifiers or {"row": cohort.rows}
    by_case = pd.DataFrame(names).merge(pd.DataFrame({"class": classes}), how="cross")
    by_input = by_case.merge(pd.DataFrame({"input": model.inputs}), how="cross")
    values = np.array([cells.get(name, np.full(len(cohort), None)) for name in model.inputs], dtype=object).T
    texts = per_value(lambda cell: "" if is_missing(cell) else cell_text(cell), values, object)
    by_input["value"] = texts.repeat(len(classes), axis=0).ravel()
    by_input[["shapley", "shapley_low", "shapley_high", "relevance"]] = of_inputs.reshape(-1, 4).round(6)
    by_case[["base", "probability", *GROUPS]] = of_cases.reshape(-1, 5).round(6)
    return CohortValues(model, by_input, by_case, scores, imaging, list(names))


def _explain_rows(
    model: TabularModel, imaging: np.ndarray, seed: int, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shapes (cases, outputs, inputs, 4) and (cases, outputs, 5), in the order of the two tables' columns."""
    coded = model.preparation.code_apart(rows[None], model.draws, seed)
    found = shapley(model, coded, seed, imaging)
    assert found.groups is not None
    values, base = found.values, found.base.mean(axis=0, dtype=float)
    mean = values.mean(axis=0, dtype=float)
    by_input = np.stack([mean, *rank_interval(values), relevance(model, coded.whole()).mean(axis=0)], axis=-1)
    by_case = np.stack([base, base + mean.sum(axis=1), *found.groups], axis=-1)
    return by_input.swapaxes(1, 2), by_case
