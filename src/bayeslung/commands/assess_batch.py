"""`assess --batch`: many studies to a report each, and two tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bayeslung.assessing.chosen_models import Models
from bayeslung.assessing.inputs import check_names_and_values
from bayeslung.assessing.studies import Study, read_studies
from bayeslung.assessing.table_rows import NODULE_COLUMNS, nodule_rows, study_row
from bayeslung.batch import run_batch
from bayeslung.cohort import Data, read_cohort
from bayeslung.commands.assess import assess
from bayeslung.hospital.assessment_folder import assessment_folder
from bayeslung.runtime.cache import content_hash
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.output_folder import REPORT_FILE, OutputFolder
from bayeslung.runtime.parallel import on_cluster
from bayeslung.runtime.several import several
from bayeslung.tables.writing import write_table

STUDIES_FILE, NODULES_FILE = "studies.csv", "nodules.csv"

_OF_EARLIER_SCANS = ("prior", "prior_mask", "prior_series", "prior_date", "prior_result")
_OF_ONE_STUDY = ("mask", "at", "label", "date", "lobes", *_OF_EARLIER_SCANS)
_OF_A_PERSON = ("age", "sex", "smoking")
_FILES = ("model", "risk_model", "detector")


@dataclass(frozen=True, eq=False)
class BatchTables:
    """A row for each study, and one for each nodule. The column `study` joins them, and names a study's folder."""

    studies: pd.DataFrame
    nodules: pd.DataFrame


def assess_batch(
    data: Data, output: PathLike, *, workers: int | None = None, cluster: str | None = None, **options: Any
) -> BatchTables:
    """Assess each study into a folder of its own, and write `studies.csv` and `nodules.csv`.

    A study that fails has its cause under `error`, and `BatchError` is raised at the end. A second run then does only
    what is missing.

    Args:
        data: A folder of scans, or a table with an `image` column. Its optional columns are `series`, `mask`, `at` or
            `x`, `y` and `z`, `prior`, `prior_mask`, `prior_series`, `prior_result`, `date`, `prior_date`, `setting`,
            and any input. A study with no mask and no point is searched.
        output: The folder to write to.
        workers: Processes to use; by default one a core.
        cluster: The address of a Dask scheduler to use in their place.
        options: Those of `assess` that can hold for every study, such as `guideline`. A cell overrules them.
    """
    for name in _OF_ONE_STUDY:
        if options.get(name):
            raise InputError(f"{name} belongs to one study. Give it as a column of the table, or leave out --batch.")
    options = {name: value for name, value in options.items() if name not in _OF_ONE_STUDY}
    folder = Path(output).absolute()
    OutputFolder(folder, dict.fromkeys((STUDIES_FILE, NODULES_FILE), _is_own_table), [data]).check(
        [STUDIES_FILE, NODULES_FILE]
    )
    models = Models.load(options.get("model", ()), "cpu", options.get("risk_model"))
    person = {name: value for name in _OF_A_PERSON if (value := options.pop(name, None)) is not None}
    options["inputs"] = person | dict(options.get("inputs") or {})
    check_names_and_values(options["inputs"], models.with_inputs())
    studies = read_studies(read_cohort(data), models)

    files = [file for name in _FILES for file in several(options.get(name) or ()) if isinstance(file, str | Path)]
    identity = [repr(sorted(options.items())), [content_hash(Path(file)) for file in files if Path(file).is_file()]]
    work = partial(_assess_study, folder, options)
    with on_cluster(cluster):
        batch = run_batch(
            studies, work, folder / STUDIES_FILE, title="Assessing", workers=workers, identity=identity, group=1
        )

    results, study_rows, all_nodules = iter(batch.results), [], []
    for study, error in zip(studies, batch.errors, strict=True):
        row, nodules = ({}, []) if error else next(results)
        named = {"study": study.name, **study.identifiers}
        study_rows.append(named | row | {"error": error})
        all_nodules += [named | nodule for nodule in nodules]
    tables = BatchTables(_frame(study_rows, ["study"]), _frame(all_nodules, ["study", *NODULE_COLUMNS]))
    write_table(tables.studies, folder / STUDIES_FILE)
    write_table(tables.nodules, folder / NODULES_FILE)
    batch.close(tables)
    return tables


def _assess_study(
    folder: Path, options: Mapping[str, Any], study: Study
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    own = {
        "series": study.series or options.get("series"),
        "inputs": options["inputs"] | dict(study.inputs),
        **study.options,
    }
    label = " · ".join(study.identifiers.values()) or study.name
    try:
        if study.fault:
            raise InputError(study.fault)
        assessment = assess(
            study.image, folder / study.name, mask=study.masks, at=study.points, label=label, **{**options, **own}
        )
    except InputError:
        # A report of an earlier run must not pass for this study's.
        assessment_folder(folder / study.name, [study.image, *study.masks]).clear_for([])
        raise
    return study_row(assessment) | {"report": f"{study.name}/{REPORT_FILE}"}, nodule_rows(assessment)


def _frame(rows: Sequence[dict[str, Any]], if_empty: list[str]) -> pd.DataFrame:
    columns = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    return pd.DataFrame(rows, columns=columns or if_empty).convert_dtypes()


def _is_own_table(path: Path) -> bool:
    header = path.read_bytes().partition(b"\n")[0]
    return header.startswith(b"study,") and b",review" in header
