"""`compare`: cross-validate several methods on the same folds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeslung.cohort import Data, read_cohort
from bayeslung.evaluation.comparison import comparison_rows
from bayeslung.experiments.contenders import choose_contenders
from bayeslung.experiments.cross_validation import identity_of, out_of_fold
from bayeslung.experiments.fitting import check_settings, measured_for, without_test_rows
from bayeslung.models.baselines import SCORES
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.reports.comparison import ComparisonReport, write_survival_comparison
from bayeslung.reports.paper.folder import PaperFolder
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError, require_range
from bayeslung.runtime.files import PathLike, write_text
from bayeslung.runtime.output_folder import REPORT_FILE
from bayeslung.runtime.parallel import on_cluster
from bayeslung.runtime.settings_file import with_file
from bayeslung.tables import splitting
from bayeslung.tables.writing import write_table


def compare(
    data: Data,
    output: PathLike,
    *,
    target: str | None = None,
    classes: Mapping[str, Sequence[str]] | None = None,
    methods: Sequence[str] = (),
    folds: int = defaults.FOLDS,
    time: str | None = None,
    event: str | None = None,
    paper: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Run stratified cross-validation by patient, and return the table that `comparison.csv` holds.

    Args:
        data: As for `train`.
        output: A folder for `report.html`, `comparison.csv`, each method's predictions, and the finished folds,
            which a second call does not repeat.
        target: As for `train`.
        classes: As for `train`.
        methods: Their names, the first being what the others are tested against; by default all that apply.
        folds: How many.
        time: The column of follow-up times, to compare `deepsurv` and `cox`.
        event: The column that says whether each follow-up ended in the event. Where its labels do not make
            that plain, give `classes` with the event last.
        paper: Also write `paper/`: every figure as SVG and PDF, the table as CSV, and the methods.
        workers: Processes to use; by default one a core.
        cluster: The address of a Dask scheduler to use in their place.
        **settings: As for `train`, each for the methods that take it.
    """
    require_range("The number of folds", folds, 2)
    if (time is None) != (event is None) or (event and target):
        raise InputError("For survival, give both --time and --event, and no --target.")
    if paper and time is not None:
        raise InputError("A comparison of survival has no figures, and so no --paper. Its table is comparison.csv.")
    paper_folder = PaperFolder.within(Path(output), is_wanted=paper)
    settings = with_file(settings)
    cohort, folder, seed = read_cohort(data), Path(output), settings.get("seed", defaults.SEED)
    training = without_test_rows(TrainingSet.of(cohort, event or target, classes), settings.get("ignore", ()))
    names = methods.split(",") if isinstance(methods, str) else methods
    if time is not None:
        from bayeslung.experiments.survival import compare_survival

        compared = compare_survival(training, time, [name.strip().lower() for name in names], folds, settings, workers)
        write_survival_comparison(folder, compared, folds)
        return pd.DataFrame(compared.rows)
    contenders = choose_contenders(training, names, settings)
    fold_of = splitting.folds(training.labels, training.groups, folds, seed)
    finished = folder / "folds" / identity_of(training, fold_of)[:16]
    predictions, costs = {}, []
    with on_cluster(cluster):
        fitted = (one.settings for one in contenders if one.name not in SCORES)
        if own := next((one for one in fitted if isinstance(one, TabularSettings)), None):
            training = measured_for(training, own, workers)
            check_settings(training, own)
        for contender in contenders:
            training = measured_for(training, contender.settings, workers)
            predictions[contender.name], usage = out_of_fold(contender, training, fold_of, finished, workers)
            costs.append({"seconds": usage.seconds, "peak_megabytes": usage.peak_megabytes})
            frame = predictions[contender.name].to_frame()
            frame = frame.assign(truth=np.array(list(training.classes))[training.labels], fold=fold_of + 1)
            write_table(frame, folder / "predictions" / f"{contender.name.replace(':', '_')}.csv")
    rows = comparison_rows(predictions, training.labels, training.groups, seed)
    table = pd.DataFrame(rows).join(pd.DataFrame(costs))
    table = table.astype(dict.fromkeys(table.columns[1:], float))
    write_table(table.round(6), folder / "comparison.csv")
    report = ComparisonReport(table, predictions, training, folds)
    write_text(folder / REPORT_FILE, report.page())
    if paper_folder:
        paper_folder.write(report.paper(seed))
    return table
