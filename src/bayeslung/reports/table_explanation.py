"""The folder that `explain` writes for a model of tables: two tables, and a report of them."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayeslung.attribution.cohorts import CohortValues, cohort_values
from bayeslung.cohort import Cohort
from bayeslung.models.tabular.model import TabularModel
from bayeslung.reports.charts import GUIDE, Chart, drawing
from bayeslung.reports.html import render
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import write_text
from bayeslung.runtime.output_folder import REPORT_FILE
from bayeslung.tables.columns import Category
from bayeslung.tables.writing import write_table

_MOST_INPUTS, _MOST_DOTS, _MOST_CASES = 15, 1500, 25


def explain_cohort(
    model: TabularModel,
    cohort: Cohort,
    folder: Path | None,
    *,
    background: Cohort | None,
    samples: int | None,
    seed: int,
    workers: int | None,
) -> pd.DataFrame:
    if samples is not None:
        raise InputError("--samples is for 3D networks. Leave it out.")
    cohort, batch = model.measured_rows(cohort, folder and folder / "shapley.csv", workers)
    explained = cohort_values(model, cohort, background, seed, workers)
    if folder is not None:
        write_table(explained.by_input, folder / "shapley.csv")
        write_table(explained.by_case, folder / "cases.csv")
        write_text(folder / REPORT_FILE, _report(explained))
    if batch:
        batch.close(explained.by_input)
    return explained.by_input


def _report(explained: CohortValues) -> str:
    """It is of the last class."""
    model, table, cases = explained.model, explained.by_input, explained.by_case
    shown = cases["class"].iloc[-1]
    table, cases = table[table["class"] == shown], cases[cases["class"] == shown]
    values, relevances = (table[column].to_numpy().reshape(len(cases), -1) for column in ("shapley", "relevance"))
    order = np.argsort(-np.abs(values).mean(axis=0))[:_MOST_INPUTS][::-1]
    labels, dots = [model.inputs[n] for n in order], slice(None, None, len(cases) // _MOST_DOTS + 1)
    summary = Chart("Shapley values", "A dot a case. Blue is a low value and orange a high one; grey has no order.")
    with drawing(summary, "Percentage points", size=(5.2, 1 + 0.28 * len(order))) as axes:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(values[dots]))
        for row, n in enumerate(order):
            column, rank = (
                model.preparation.columns[n],
                pd.Series(explained.scores[dots, n]).rank(pct=True).to_numpy()[:, None],
            )
            unordered = isinstance(column, Category) and not column.ordered and len(column.levels) > 2
            colours = np.where(np.isnan(rank) | unordered, 0.6, (1 - rank) * (0, 0.45, 0.7) + rank * (0.9, 0.45, 0))
            axes.scatter(100 * values[dots, n], row + jitter, 6, colours, alpha=0.7, linewidths=0, rasterized=True)
        axes.axvline(0, **GUIDE)
        axes.set(yticks=range(len(order)), yticklabels=labels)
    relevant = Chart("Layer-wise relevance", "Mean absolute relevance for the network's output, as a second opinion.")
    with drawing(relevant, "Log-odds", size=(5.2, 1 + 0.28 * len(order))) as axes:
        axes.barh(range(len(order)), np.abs(relevances).mean(axis=0)[order], tick_label=labels)
    effects = cases[["imaging", "clinical", "interactions"]].abs().mean()
    members = {
        "imaging": np.array(model.inputs)[explained.is_imaging],
        "clinical": np.array(model.inputs)[~explained.is_imaging],
    }
    highest = [
        {
            "name": ", ".join(map(str, cases.iloc[at][explained.identifiers])),
            "probability": cases.probability.iloc[at],
            "reasons": table.iloc[at * values.shape[1] + np.argsort(-np.abs(values[at]))[:3]].to_dict("records"),
        }
        for at in np.argsort(-cases.probability.to_numpy(), kind="stable")[:_MOST_CASES]
    ]
    return render(
        "explanation.html",
        card=model.card,
        shown=shown,
        count=len(cases),
        base=cases.base.mean(),
        charts=[summary, relevant],
        shares=(effects / max(effects.sum(), 1e-12)).to_dict(),
        members=members,
        highest=highest,
    )
