"""`predict`: apply a model to a cohort."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bayeslung.cohort import Cohort, Data, read_cohort
from bayeslung.models.base import Model
from bayeslung.models.file import load_model, model_hash
from bayeslung.models.tabular.model import TabularModel
from bayeslung.prediction import Prediction
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.parallel import on_cluster
from bayeslung.runtime.progress import log
from bayeslung.tables.writing import check_table_output, write_table
from bayeslung.workflows.batch import Batch, run_batch

if TYPE_CHECKING:
    from bayeslung.models.volumetric.model import VolumetricModel
    from bayeslung.models.volumetric.preparation import Prepared


def predict(
    model: PathLike | Model,
    data: Data,
    output: PathLike | None = None,
    *,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    device: str = "auto",
) -> Prediction:
    """Predict every case, and write `Prediction.to_frame()` if `output` is given.

    A scan that cannot be read leaves its row blank, with the cause under `review`, and raises `BatchError` at the end.

    Args:
        model: A model, its file, or the name of a shipped one.
        data: A table, a data frame, a scan, or a folder of scans.
        output: A CSV, TSV, Excel or Parquet file.
        seed: For whatever the model draws.
        workers: Processes to use; by default one a core.
        cluster: The address of a Dask scheduler to use in their place.
        device: For a 3D network: auto, cpu or cuda.
    """
    check_table_output(output, model, data)
    fitted, cohort = load_model(model).on_device(device), read_cohort(data)
    batch: Batch | None
    with on_cluster(cluster):
        if isinstance(fitted, TabularModel):
            good, batch = measured_rows(fitted, cohort, output, workers)
            prediction = fitted.predict_cohort(good, seed=seed, workers=workers)
        else:
            prediction, batch = _of_scans(cast("VolumetricModel", fitted), cohort, output, seed, workers)
    log.info("Predicted: %s. The numbers hold for: %s.", fitted.card.outcome, fitted.card.population)
    if output is not None:
        frame = prediction.to_frame()
        if batch and not batch.good.all():
            frame = frame.set_axis(np.flatnonzero(batch.good)).reindex(range(len(cohort))).assign(**cohort.identifiers)
            frame.loc[~batch.good, "review"] = "error: " + batch.errors[~batch.good]
        write_table(frame, output)
    if batch:
        batch.close(prediction)
    return prediction


def measured_rows(
    model: TabularModel, cohort: Cohort, output: PathLike | None, workers: int | None
) -> tuple[Cohort, Batch | None]:
    """The rows that could be measured, if the model needs that."""
    if not model.must_measure(cohort):
        return cohort, None
    from bayeslung.workflows.features import measure_batch

    measured, batch = measure_batch(cohort, output, workers)
    return model.with_measured(cohort, measured).subset(batch.good), batch


def _of_scans(
    model: "VolumetricModel", cohort: Cohort, output: PathLike | None, seed: int, workers: int | None
) -> tuple[Prediction, Batch]:
    if model.needs_mask:
        cohort.require("mask")
    read, identity = model.preparer.read, output and (model_hash(model), seed)
    finish = partial(_draws, model, seed)
    batch = run_batch(cohort, read, output, title="Scans", workers=workers, identity=identity, finish=finish)
    draws, cautions = zip(*batch.results, strict=True)
    identifiers = cohort.subset(batch.good).identifiers
    return model.prediction(np.stack(draws, axis=1, dtype=np.float32), map(tuple, cautions), identifiers), batch


def _draws(model: "VolumetricModel", seed: int, cases: list["Prepared"]) -> list[Any]:
    draws, cautions = model.case_draws(cases, seed)
    return list(zip(draws.swapaxes(0, 1).tolist(), cautions, strict=True))
