"""`tune`: search a model's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayeslung.cohort import Data, read_cohort
from bayeslung.experiments.cross_validation import fits_of
from bayeslung.experiments.fitting import choose_settings
from bayeslung.experiments.tuning import search_space
from bayeslung.models.search import ROUND, search
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import ConvergenceError, require_range
from bayeslung.runtime.files import PathLike, write_text
from bayeslung.runtime.parallel import on_cluster
from bayeslung.runtime.settings_file import settings_text, with_file
from bayeslung.tables.writing import write_table


def tune(
    data: Data,
    output: PathLike,
    *,
    target: str | None = None,
    classes: Mapping[str, Sequence[str]] | None = None,
    trials: int = defaults.TRIALS,
    workers: int | None = None,
    cluster: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Search by Hyperband, without opening the test split. Returns the best settings, ready for `train`.

    Args:
        data: As for `train`.
        output: A folder for `best.toml`, `trials.csv` and the journal from which a second call resumes.
        target: As for `train`.
        classes: As for `train`.
        trials: How many trials the search should hold in the end.
        workers: Processes to use; by default one a core.
        cluster: The address of a Dask scheduler to use in their place.
        **settings: As for `train`. Those given are fixed, and left out of the search.
    """
    require_range("The number of trials", trials, 1)
    training = TrainingSet.of(read_cohort(data), target, classes)
    folder = Path(output)
    settings = with_file(settings)
    chosen = choose_settings(training.cohort, settings)
    with on_cluster(cluster):
        space = search_space(training, chosen, set(settings), workers)
        mapper = fits_of(chosen, ROUND, workers)
        frame = pd.DataFrame(search(space, trials, folder / "journal.log", chosen.seed, mapper))
    write_table(frame.drop(columns="settings").join(pd.DataFrame(list(frame.settings))), folder / "trials.csv")
    if frame.validation_loss.isna().all():
        raise ConvergenceError("No trial ran to its end. Raise --trials.")
    best = {} if isinstance(chosen, TabularSettings) else {"network": chosen.network}
    best |= settings | frame.settings[frame.validation_loss.idxmin()]
    write_text(folder / "best.toml", settings_text(best))
    return best
