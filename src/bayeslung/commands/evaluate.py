"""`evaluate`: validate a model on a labelled cohort."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bayeslung.cohort import Case, Cohort, Data, read_cohort
from bayeslung.evaluation.characteristics import Flow, characteristics
from bayeslung.evaluation.subgroups import group_cases
from bayeslung.evaluation.validation import robustness_rows, validate
from bayeslung.experiments.labelled import known_cases, outcome_cells, read_labelled
from bayeslung.experiments.rivals import rival_of
from bayeslung.models.base import Model
from bayeslung.models.file import load_model
from bayeslung.reports.paper.folder import PaperFolder
from bayeslung.reports.validation import ValidationReport
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike, check_output, write_json, write_text
from bayeslung.runtime.output_folder import REPORT_FILE
from bayeslung.runtime.progress import log
from bayeslung.runtime.several import several
from bayeslung.tables.columns import Cells
from bayeslung.tables.spelling import find_header, header_key
from bayeslung.tables.writing import write_table

_FROM_SCANS = {
    **dict.fromkeys(("vendor", "manufacturer"), "vendor"),
    **dict.fromkeys(("slicethickness", "slicethicknessmm", "slicemm"), "slice_thickness_mm"),
}


def evaluate(
    model: PathLike | Model,
    data: Data,
    output: PathLike | None = None,
    *,
    target: str | None = None,
    classes: Mapping[str, Sequence[str]] | None = None,
    by: Sequence[str] = (),
    against: PathLike | Model | Sequence[PathLike | Model] = (),
    paper: bool = False,
    seed: int = defaults.SEED,
    workers: int | None = None,
    device: str = defaults.DEVICE,
) -> dict[str, Any]:
    """Return what `metrics.json` holds: every metric with its interval, and the numbers behind the report.

    Args:
        model: A model, its file, or the name of a shipped one.
        data: A labelled table, or a folder with a subfolder of scans a class.
        output: A folder for `report.html`, `metrics.json` and `predictions.csv`.
        target: The outcome's column; by default the one that the model was trained on.
        classes: The labels of each of the model's classes, where they differ from training.
        by: Columns to form subgroups by. `vendor` and `slice_thickness` can also come from the scans.
        against: What to compare with on the same cases: fitted models, `brock`, `mayo`, or columns of scores.
        paper: Also write `paper/`: every figure as SVG and PDF, every table as CSV, the methods, and a checklist.
        seed: For the model's draws and the bootstrap.
        workers: Processes for reading scans; by default one a core.
        device: For a 3D network: auto, cpu or cuda.

    Raises:
        InputError: If a label is in none of the model's classes, a class has no case, or a file of `paper/` was edited.

    Examples:
        >>> results = bayeslung.evaluate("nlst-risk", "clinic.csv", "validation", against="brock", paper=True)
        >>> results["auc"]["value"]
    """
    if output is not None:
        check_output(Path(output) / "predictions.csv", data)
    elif paper:
        raise InputError("The paper's files need an output folder.")
    paper_folder = None if output is None else PaperFolder.within(Path(output), is_wanted=paper)
    fitted = load_model(model).on_device(device)
    given = read_cohort(data)
    cohort, labels = read_labelled(fitted, given, target, classes)
    grouping_cells = {name: _column(cohort, name, workers) for name in several(by)}
    groups = {name: group_cases(name, cells) for name, cells in grouping_cells.items()}
    classes_of_model = list(fitted.card.classes)
    rivals = [
        rival_of(one, cohort, labels, classes_of_model, seed=seed, workers=workers, device=device)
        for one in several(against)
    ]
    trial = fitted.try_on(cohort, seed=seed, workers=workers, disturb=True)
    known = known_cases(fitted, cohort, trial.fingerprints)
    if 0 < known.sum() < len(known):
        groups = {"whether the model has seen the patient": {"seen": known, "not seen": ~known}} | groups
    robustness = robustness_rows(trial.disturbed, labels[trial.perturbed])
    validation = validate(trial.prediction, labels, cohort.patients, known, groups, robustness, seed)
    flow = Flow.of(outcome_cells(fitted, given, target), labels, classes_of_model)
    described = characteristics(_described_cells(cohort, trial.inputs, grouping_cells), fitted.columns, labels)
    validation = validation.with_cohort(flow, list(described), [column.name for column in fitted.columns])
    validation = validation.with_rivals(rivals, seed)
    if validation.warning:
        log.warning("Warning: %s", validation.warning)
    results = validation.to_dict() | {"fit": fitted.card.diagnostics}
    if output is not None:
        report = ValidationReport(validation, results, fitted)
        _write(Path(output), report)
        if paper_folder:
            paper_folder.write(report.paper(seed))
    return results


def _described_cells(cohort: Cohort, inputs: Cells, groupings: Cells) -> dict[str, np.ndarray]:
    """The model's inputs and the subgroups' columns, and the age and sex, which every reviewer asks for."""
    usual = {name: cohort.cells[header] for name in ("age", "sex") if (header := cohort.header(name))}
    readable = {name: cells for name, cells in usual.items() if _can_be_grouped(name, cells)}
    described = dict(inputs)
    for name, cells in (*groupings.items(), *readable.items()):
        if not find_header(name, described):
            described[name] = cells
    return described


def _can_be_grouped(name: str, cells: np.ndarray) -> bool:
    """A flaw in a column that nothing was asked of must not stop a validation."""
    try:
        return bool(group_cases(name, cells))
    except InputError:
        return False


def _write(folder: Path, report: ValidationReport) -> None:
    validation, page = report.validation, report.page()
    prediction = validation.prediction
    per_case = {
        "truth": np.array(prediction.classes)[validation.labels],
        "entropy": prediction.entropy.round(6),
        "epistemic": prediction.epistemic.round(6),
        "seen_in_training": validation.known,
    }
    write_table(prediction.to_frame().assign(**per_case), folder / "predictions.csv")
    write_json(folder / "metrics.json", report.results)
    write_text(folder / REPORT_FILE, page)


def _column(cohort: Cohort, name: str, workers: int | None) -> np.ndarray:
    if cohort.header(name) or header_key(name) not in _FROM_SCANS or not cohort.header("image"):
        return cohort.cells[cohort.require(name)]
    values = [one.get(_FROM_SCANS[header_key(name)]) for one in cohort.map_cases(_details, title=name, workers=workers)]
    if not any(values):
        raise InputError(f"The table has no column {name!r}, and only DICOM scans hold it. Add the column.")
    return np.array(values, dtype=object)


def _details(case: Case) -> dict[str, str]:
    volume, _ = case.load()
    return {"slice_thickness_mm": f"{volume.acquisition.thickness_mm or volume.slice_mm:.2f}"} | volume.details
