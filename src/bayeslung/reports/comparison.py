"""A comparison of methods as one self-contained page, and as a folder for a paper."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeslung.models.training_set import TrainingSet
from bayeslung.prediction import Prediction
from bayeslung.reports.charts import GUIDE, Chart, draw_intervals, drawing
from bayeslung.reports.html import render
from bayeslung.reports.paper.analysis_methods import comparison_methods
from bayeslung.reports.paper.folder import Files, figure_files, table_files
from bayeslung.reports.side_by_side import Scored, side_by_side
from bayeslung.runtime.files import write_text
from bayeslung.runtime.output_folder import REPORT_FILE
from bayeslung.tables.writing import write_table

if TYPE_CHECKING:
    from bayeslung.experiments.survival import SurvivalComparison


_AXES = {  # each with whether more is better
    "auc": ("AUC", True),
    "pr_auc": ("PR AUC", True),
    "f1": ("F1", True),
    "brier": ("Brier", False),
    "log_loss": ("Log loss", False),
    "ece": ("Calibration error", False),
    "seconds": ("Seconds", False),
    "peak_megabytes": ("Memory, MB", False),
}


@dataclass(frozen=True, eq=False)
class ComparisonReport:
    """`table` is what `comparison.csv` holds, and `predictions` are out of fold."""

    table: pd.DataFrame
    predictions: Mapping[str, Prediction]
    training: TrainingSet
    folds: int

    def page(self) -> str:
        overview, *charts = self._charts
        return render(
            "comparison.html",
            rows=self.table.astype(object).where(self.table.notna(), None).to_dict("records"),
            counts=self.training.counts,
            training=self.training,
            groups=len(set(self.training.groups)),
            folds=self.folds,
            threshold=next(iter(self.predictions.values())).threshold,
            overview=overview,
            charts=charts,
        )

    def paper(self, seed: int) -> Files:
        methods = comparison_methods(self.training, list(self.predictions), self.folds, seed)
        tables = table_files({"comparison": self.table})
        return {"methods.txt": f"{methods}\n".encode()} | tables | figure_files(self._charts)

    @cached_property
    def _charts(self) -> list[Chart]:
        """The curves are of the last class."""
        classes, groups = list(self.training.classes), self.training.groups
        positive = self.training.labels == len(classes) - 1
        every = [Scored(name, one.mean[:, -1], positive, groups) for name, one in self.predictions.items()]
        return [_parallel_coordinates(self.table), _areas(self.table), *side_by_side(every, classes[-1])]


def _parallel_coordinates(table: pd.DataFrame) -> Chart:
    chart = Chart("All measures at once", "Each axis runs from the worst method, at the bottom, to the best.")
    values = table[list(_AXES)].to_numpy()
    better = np.array([more for _, more in _AXES.values()])
    worst, best = (np.where(better == high, values.max(axis=0), values.min(axis=0)) for high in (False, True))
    heights = np.divide(values - worst, best - worst, out=np.ones_like(values), where=best != worst)
    with drawing(chart, size=(10.5, 3.6)) as axes:
        for at, ends in enumerate(zip(worst, best, strict=True)):
            axes.plot([at, at], [0, 1], **GUIDE)
            for height, value in zip((-0.08, 1.04), ends, strict=True):
                axes.text(at, height, f"{value:,.0f}" if value >= 100 else f"{value:.3g}", ha="center")
        for method, row in zip(table.method, heights, strict=True):
            axes.plot(row, marker="o", label=method)
        axes.set(ylim=(-0.12, 1.12), yticks=[], xticks=range(len(_AXES)), xticklabels=[t for t, _ in _AXES.values()])
        axes.spines[:].set_visible(False)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=3)
    return chart


def _areas(table: pd.DataFrame) -> Chart:
    chart = Chart("AUC with 95% intervals")
    with drawing(chart, "AUC") as axes:
        draw_intervals(axes, {row.method: (row.auc, row.auc_low, row.auc_high) for row in table.itertuples()})
    return chart


def write_survival_comparison(folder: Path, compared: SurvivalComparison, folds: int) -> None:
    for name, predictions in compared.predictions.items():
        write_table(predictions, folder / "predictions" / f"{name}.csv")
    write_table(pd.DataFrame(compared.rows).round(6), folder / "comparison.csv")
    page = render("survival.html", rows=compared.rows, training=compared.training, time=compared.time, folds=folds)
    write_text(folder / REPORT_FILE, page)
