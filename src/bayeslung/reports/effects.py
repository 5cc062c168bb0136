"""The folder that `effects` writes: a page, and its figures and tables as files."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from bayeslung.attribution.effects import Effects
from bayeslung.models.tabular.model import TabularModel
from bayeslung.reports.charts import COLOURS, GUIDE, Chart, draw_intervals, drawing
from bayeslung.reports.html import render
from bayeslung.reports.paper.folder import Files, figure_files, table_files
from bayeslung.runtime.output_folder import REPORT_FILE
from bayeslung.tables.columns import Category

_MOST_LEVELS_UPRIGHT = 3


def effect_files(effects: Effects, model: TabularModel, cases: int | None) -> Files:
    """`cases` is how many were given, if any."""
    forests = list(_forests(effects.odds_ratios, next(iter(model.card.classes))))
    top = min(1.05 * effects.curves.high.max(), 1)
    curves = [
        _curve(column.name, isinstance(column, Category), effects.curves[effects.curves.input == column.name], top)
        for column in model.columns
    ]
    ratios = effects.odds_ratios.to_dict("records")
    page = render("effects.html", card=model.card, ratios=ratios, forests=forests, curves=curves, cases=cases)
    tables = {"odds-ratios": effects.odds_ratios, "effect-curves": effects.curves}
    files = table_files({name: table for name, table in tables.items() if len(table)})
    return files | figure_files([*forests, *curves]) | {REPORT_FILE: page.encode()}


def _forests(ratios: pd.DataFrame, first_class: str) -> Iterator[Chart]:
    for name, own in ratios.groupby("class", sort=False):
        title = "Odds ratios" if len(own) == len(ratios) else f"Odds ratios for class {name}"
        chart = Chart(title, f"For class {name} against class {first_class}, with 95% intervals.")
        with drawing(chart, "Odds ratio", size=(6.5, 0.9 + 0.22 * len(own))) as axes:
            rows = {f"{row.input}: {row.contrast}": (row.odds_ratio, row.low, row.high) for row in own.itertuples()}
            draw_intervals(axes, rows)
            axes.axvline(1, **GUIDE)
            axes.set_xscale("log")
            steps = (1, 2, 5) if own.high.max() / own.low.min() < 300 else (1,)
            axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
            axes.xaxis.set_major_formatter("{x:g}")
        yield chart


def _curve(name: str, is_category: bool, curves: pd.DataFrame, top: float) -> Chart:
    """All curves share one scale, so that a small effect looks small."""
    chart, classes = Chart(f"Effect of {name}"), curves["class"].unique()
    is_alone = len(classes) == 1
    axis_title = f"Mean probability of class {classes[0]}" if is_alone else "Mean probability"
    with drawing(chart, name, axis_title) as axes:
        for number, class_name in enumerate(classes):
            curve = curves[curves["class"] == class_name]
            style = {"color": COLOURS[number % len(COLOURS)], "label": None if is_alone else f"class {class_name}"}
            if is_category:
                places = pd.RangeIndex(len(curve)) + 0.15 * (number - (len(classes) - 1) / 2)
                errors = (curve.probability - curve.low, curve.high - curve.probability)
                axes.errorbar(places, curve.probability, errors, fmt="o", **style)
                slant = {"rotation": 35, "ha": "right"} if len(curve) > _MOST_LEVELS_UPRIGHT else {}
                axes.set_xticks(range(len(curve)), curve.value, **slant)
                axes.set(xlim=(-0.5, len(curve) - 0.5))
            else:
                values = curve.value.astype(float)
                axes.plot(values, curve.probability, **style)
                axes.fill_between(values, curve.low, curve.high, color=style["color"], alpha=0.2, linewidth=0)
        axes.set(ylim=(0, top))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.1 else None))
    return chart
