"""`explain`: why a model gives each case its probability."""

from pathlib import Path
from typing import TYPE_CHECKING

from bayeslung.cohort import Data, read_cohort
from bayeslung.models.base import Model
from bayeslung.models.file import load_model
from bayeslung.models.tabular.model import TabularModel
from bayeslung.runtime.errors import InputError, require_range
from bayeslung.runtime.files import PathLike, check_output
from bayeslung.runtime.parallel import on_cluster

if TYPE_CHECKING:
    import pandas as pd


def explain(
    model: PathLike | Model,
    data: Data,
    output: PathLike | None = None,
    *,
    background: Data | None = None,
    samples: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    device: str = "auto",
) -> "pd.DataFrame":
    """Return the table that `shapley.csv` holds: a row for each case and class, and for tables each input too.

    Args:
        model: A model, its file, or the name of a shipped one.
        data: As for `predict`.
        output: A folder for `report.html` and the tables, and for a 3D network, which needs it, each scan's maps.
        background: Cases to compare with. By default a model of tables has its centroids, and a scan its own lungs
            at their median density.
        samples: For a 3D network, the points on the way from the backgrounds to the scan; by default 16.
        seed: For every draw.
        workers: Processes to use; by default one a core.
        cluster: The address of a Dask scheduler to use in their place.
        device: For a 3D network: auto, cpu or cuda.
    """
    folder = None if output is None else Path(output)
    if folder is not None:
        check_output(folder / "shapley.csv", data)
    fitted, cohort = load_model(model).on_device(device), read_cohort(data)
    others = None if background is None else read_cohort(background)
    with on_cluster(cluster):
        if isinstance(fitted, TabularModel):
            from bayeslung.workflows.explain_table import explain_table

            if samples is not None:
                raise InputError("--samples is for 3D networks. Leave it out.")
            return explain_table(fitted, cohort, folder, others, seed, workers)
        from bayeslung.models.volumetric.model import VolumetricModel
        from bayeslung.workflows.explain_scans import SAMPLES, explain_scans

        assert isinstance(fitted, VolumetricModel)
        require_range("The number of samples", samples := SAMPLES if samples is None else samples, 1)
        if folder is None:
            raise InputError("A 3D network's maps are written as files. Give an output folder.")
        return explain_scans(fitted, cohort, folder, others, samples, seed, workers)
