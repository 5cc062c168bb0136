"""The charts of a validation."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
import pandas as pd

from bayeslung.evaluation import curves
from bayeslung.evaluation.characteristics import Flow
from bayeslung.evaluation.metrics import scored_classes
from bayeslung.evaluation.validation import Validation
from bayeslung.models.base import Model
from bayeslung.reports.charts import COLOURS, GUIDE, Chart, draw_intervals, drawing
from bayeslung.reports.fit_charts import check_charts, fit_charts
from bayeslung.reports.side_by_side import Scored, draw_diagonal, side_by_side

_MOST_CASES_DRAWN, _MOST_DOTS = 150, 3000
_DOUBTS = {"entropy": "total entropy", "epistemic": "epistemic part", "near_threshold": "nearness to the threshold"}


def validation_charts(validation: Validation, model: Model) -> dict[str, list[Chart]]:
    """By the section of the report that shows them."""
    return {
        "cohort": [_flow(validation.sections["flow"])],
        "ranking": list(_ranking(validation)),
        "against": list(_against(validation)) if validation.rivals else [],
        "calibration": [_smooth_calibration(validation), *_calibration(validation)],
        "uncertainty": list(_uncertainty(validation)),
        "subgroups": list(_subgroups(validation)),
        "robustness": list(_robustness(pd.DataFrame(validation.sections["robustness"]))),
        "fit": [*fit_charts(model), *check_charts(validation.sections["predictive_checks"])],
    }


def _scores(validation: Validation) -> list[tuple[str, np.ndarray, np.ndarray]]:
    prediction = validation.prediction
    scored = scored_classes(len(prediction.classes))
    return [(prediction.classes[k], prediction.mean[:, k], validation.labels == k) for k in scored]


def _ranking(validation: Validation) -> Iterator[Chart]:
    with drawing(chart := Chart("ROC curve"), "1 − specificity", "Sensitivity") as axes:
        for name, score, positive in _scores(validation):
            axes.plot(*curves.roc(score, positive), label=f"class {name}")
        axes.plot([0, 1], [0, 1], **GUIDE)
        axes.legend(loc="lower right")
    yield chart
    with drawing(chart := Chart("Precision and recall", "Dashed: the prevalence."), "Recall", "Precision") as axes:
        for name, score, positive in _scores(validation):
            axes.step(*curves.precision_recall(score, positive), where="post", label=f"class {name}")
            axes.axhline(positive.mean(), **GUIDE)
        axes.set(ylim=(0, 1.02))
    yield chart


def _against(validation: Validation) -> Iterator[Chart]:
    """For the last class."""
    prediction, patients = validation.prediction, validation.patients
    positive = validation.labels == len(prediction.classes) - 1
    every = [Scored("this model", prediction.mean[:, -1], positive, patients)]
    for rival in validation.rivals:
        name = rival.name + ("" if rival.scored.all() else f" ({rival.scored.sum():,} cases)")
        score = rival.prediction.mean[:, -1]
        every.append(Scored(name, score, positive[rival.scored], patients[rival.scored], rival.is_probability))
    return side_by_side(every, prediction.classes[-1])


def _flow(flow: Flow) -> Chart:
    def box(x: float, y: float, text: str) -> None:
        axes.text(x, y, text, ha="center", va="center", bbox={"facecolor": "white", "pad": 5})

    def line(*points: tuple[float, float]) -> None:
        axes.plot(*zip(*points, strict=True), color="black", linewidth=0.8, linestyle="-")

    by_class = flow.analysed_by_class
    left_out = f"Left out\nno outcome: {flow.without_outcome:,}\nin no class: {flow.in_no_class:,}"
    chart = Chart("Flow of cases")
    with drawing(chart, size=(3.6, 2.6 + 0.15 * len(by_class))) as axes:
        line((0.28, 0.93), (0.28, 0.15))
        line((0.28, 0.68), (0.75, 0.68))
        box(0.28, 0.93, f"Cases given: {flow.given:,}")
        box(0.75, 0.68, left_out)
        box(0.28, 0.45, f"Analysed: {sum(by_class.values()):,}")
        box(0.28, 0.17, "\n".join(f"class {name}: {count:,}" for name, count in by_class.items()))
        axes.set(xlim=(0, 1), ylim=(0, 1))
        axes.set_axis_off()
    return chart


def _subgroups(validation: Validation) -> Iterator[Chart]:
    for column, own in validation.sections["subgroups"].items():
        groups = [group for group in own["groups"] if group["auc"].value is not None]
        chart = Chart(f"AUC by {column}", "With 95% intervals. Dashed: all cases.")
        with drawing(chart, "AUC", size=(3.6, 1 + 0.25 * len(groups))) as axes:
            draw_intervals(axes, {f"{one['group']} ({one['cases']:,})": astuple(one["auc"]) for one in groups})
            axes.axvline(validation.figures["auc"].value, **GUIDE)
        yield chart


def _smooth_calibration(validation: Validation) -> Chart:
    chart = Chart("Calibration curve", "A restricted cubic spline, with its pointwise 95% band.")
    with drawing(chart, "Predicted", "Observed") as axes:
        for name, curve in validation.sections["smooth_calibration"].items():
            (line,) = axes.plot(curve.predicted, curve.observed, label=f"class {name}")
            axes.fill_between(curve.predicted, curve.low, curve.high, color=line.get_color(), alpha=0.2, linewidth=0)
        draw_diagonal(axes)
    return chart


def _calibration(validation: Validation) -> Iterator[Chart]:
    chart = Chart("Reliability", "Observed rates with Clopper and Pearson's 95% intervals, and the cases in each bin.")
    with drawing(chart, "Predicted") as below:
        grid = below.figure.add_gridspec(2, 1, height_ratios=(3, 1))
        below.set_subplotspec(grid[1])
        axes = below.figure.add_subplot(grid[0], ylabel="Observed", xlim=(0, 1), xticklabels=[])
        tables = validation.sections["reliability"]
        for n, bins in enumerate(tables.values()):
            errors = np.maximum([bins.observed - bins.low, bins.high - bins.observed], 0)
            axes.errorbar(bins.predicted, bins.observed, errors, marker="o", elinewidth=0.7)
            below.bar(bins.start + 0.1 * n / len(tables), bins.cases, 0.09 / len(tables), align="edge", log=True)
        axes.plot([0, 1], [0, 1], **GUIDE)
        below.set(xlim=(0, 1), ylabel="Cases", ylim=(0.7, None), yticks=[1, 10 ** int(np.log10(bins.cases.max()))])
        below.yaxis.set_major_formatter("{x:g}")
        below.minorticks_off()
    yield chart
    name, sweep = validation.prediction.classes[-1], validation.sections["threshold_sweep"]
    with drawing(chart := Chart("Thresholds", f"For calling class {name}."), "Threshold") as axes:
        for column in ("sensitivity", "specificity", "precision"):
            axes.plot(sweep.threshold, sweep[column], marker=".", label=column)
        if validation.prediction.threshold is not None:
            axes.axvline(validation.prediction.threshold, **GUIDE)
    yield chart
    benefit = validation.sections["decision_curve"]
    with drawing(chart := Chart("Decision curve", f"For class {name}."), "Threshold", "Net benefit") as axes:
        axes.plot(benefit.threshold, benefit.model, label="act on the model")
        axes.plot(benefit.threshold, benefit.everyone, label="act on everyone")
        axes.axhline(0, **GUIDE, label="act on no one")
        top = max(benefit.model.max(), benefit.everyone.max(), 0.01)
        axes.set(ylim=(-0.2 * top, 1.1 * top))
    yield chart


def _uncertainty(validation: Validation) -> Iterator[Chart]:
    prediction, table = validation.prediction, validation.sections["uncertainty"]["error_by_coverage"]
    with drawing(
        chart := Chart("Error against coverage", "The least certain cases go to review."), "Share kept", "Error"
    ) as axes:
        for column in table.columns[1:]:
            axes.plot(table.coverage, table[column], label=f"by {_DOUBTS[column]}")
    yield chart
    if len(prediction.draws) == 1:
        return
    order = np.argsort(prediction.mean[:, -1])
    shown = order[np.unique(np.linspace(0, len(order) - 1, _MOST_CASES_DRAWN).astype(int))]
    chart = Chart("Intervals by case", f"{len(shown)} cases, evenly spaced in rank.")
    with drawing(chart, "Case", f"Probability of class {prediction.classes[-1]}") as axes:
        for label, name in enumerate(prediction.classes):
            at, colour = np.flatnonzero(validation.labels[shown] == label), COLOURS[label % len(COLOURS)]
            axes.vlines(at, *(end[shown[at], -1] for end in prediction.interval), colour, linewidth=0.8, alpha=0.6)
            axes.plot(at, prediction.mean[shown[at], -1], ".", color=colour, label=f"truly {name}")
    yield chart
    wrong, aleatoric = prediction.predicted != validation.labels, prediction.entropy - prediction.epistemic
    with drawing(chart := Chart("Two kinds of doubt"), "Aleatoric, nats", "Epistemic, nats") as axes:
        is_drawn = np.arange(len(wrong)) % (len(wrong) // _MOST_DOTS + 1) == 0
        for part, name in ((is_drawn & ~wrong, "right"), (is_drawn & wrong, "wrong")):
            axes.plot(aleatoric[part], prediction.epistemic[part], ".", alpha=0.5, label=name, rasterized=True)
        axes.legend(loc="upper left")
    yield chart


def _robustness(table: pd.DataFrame) -> Iterator[Chart]:
    undisturbed = table.auc[table.kind == "none"].item()
    for kind, rows in table[table.kind != "none"].groupby("kind", sort=False):
        if kind == "input blanked":
            rows = rows.sort_values("auc")[:12][::-1]
            with drawing(chart := Chart("One input blanked", "The inputs that are missed most."), "AUC") as axes:
                axes.plot(rows.auc, range(len(rows)), "o")
                axes.set(yticks=range(len(rows)), yticklabels=rows.level)
                axes.axvline(undisturbed, **GUIDE)
        else:
            with drawing(chart := Chart(kind[0].upper() + kind[1:]), kind, "AUC") as axes:
                axes.plot([0, *rows.level], [undisturbed, *rows.auc], marker="o")
        yield chart
