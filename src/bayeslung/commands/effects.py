"""`effects`: what each input does to the prediction of a model of tables."""

from pathlib import Path

from bayeslung.attribution.effects import Effects, effect_curves, odds_ratios
from bayeslung.cohort import Data, read_cohort
from bayeslung.models.base import Model
from bayeslung.models.file import load_model
from bayeslung.models.tabular.model import TabularModel
from bayeslung.reports.effects import effect_files
from bayeslung.reports.paper.folder import PaperFolder
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike, check_output
from bayeslung.runtime.output_folder import REPORT_FILE


def effects(
    model: PathLike | Model,
    data: Data | None = None,
    output: PathLike | None = None,
    *,
    seed: int = defaults.SEED,
    workers: int | None = None,
) -> Effects:
    """Return each input's effect curve with its 95% band and, for a model without hidden layers, its odds ratios.

    Args:
        model: A model of tables, its file, or the name of a shipped one.
        data: The cases that the curves are averaged over; by default simulated ones like those of training.
        output: A folder for `report.html`, the figures as SVG and PDF, and the tables as CSV.
        seed: For the simulated cases and the draws of missing inputs.
        workers: Processes to use; by default one a core.

    Raises:
        InputError: For a 3D network, or if a file that an earlier run wrote to `output` was edited since.

    Examples:
        >>> model = bayeslung.train("cohort.csv", target="cancer", hidden="none")
        >>> bayeslung.effects(model).odds_ratios
    """
    folder = None if output is None else PaperFolder(Path(output))
    if folder:
        check_output(folder.path / REPORT_FILE, model, data)
        folder.check()
    fitted = load_model(model)
    if not isinstance(fitted, TabularModel):
        raise InputError("Only a model of tables has effects of named inputs. For a 3D network, use explain.")
    scores = None
    if data is not None:
        cohort = read_cohort(data)
        scores = fitted.scores(fitted.input_cells(cohort, workers), cohort.rows.tolist())
    found = Effects(odds_ratios(fitted), effect_curves(fitted, scores, seed, workers))
    if folder:
        folder.write(effect_files(found, fitted, cases=None if scores is None else len(scores)))
    return found
