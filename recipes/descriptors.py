"""The models of density, margin and calcification. `python -m recipes.descriptors` prints their results."""

from functools import cache

import numpy as np
import pandas as pd

import bayeslung
from bayeslung.cohort import Case
from bayeslung.evaluation.bootstrap import bootstrap
from bayeslung.measure.cohorts import CORE_MEASUREMENTS, measure_case
from bayeslung.models.base import Model
from bayeslung.models.tabular.fitting import fit_tabular
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.prediction import Prediction
from bayeslung.runtime.defaults import FOLDS
from bayeslung.tables.splitting import folds
from recipes import DATA, LIDC_POPULATION

_INPUTS = list(CORE_MEASUREMENTS[:20])  # those that need no resampling
_YES_NO = np.array(["no", "yes"])
LABELS = {
    "lidc-density": lambda r: np.select([r.texture < 2.5, r.texture < 4], ["ground-glass", "part-solid"], "solid"),
    "lidc-spiculated": lambda r: _YES_NO[(r.spiculation >= 3) * 1],
    "lidc-poorly-defined": lambda r: _YES_NO[(r.margin <= 3) * 1],
    "lidc-calcified": lambda r: _YES_NO[(r.calcification <= 4.5) * 1],
}


NAMES = [name + ending for name in LABELS for ending in ("", "-clicked")]


@cache
def _measured(clicked: bool) -> pd.DataFrame:
    """In the segmenter's outlines, or in the radiologists'."""
    cohort = bayeslung.read_cohort(DATA / "lidc/nodules.csv")
    rows = cohort.map_cases(_clicked if clicked else measure_case, title="Measuring")
    return pd.DataFrame(rows, cohort.cells["nodule_id"]).assign(patient_id=cohort.patients).dropna()


def _clicked(case: Case) -> dict[str, float]:
    volume, outline = case.load()
    try:
        found = bayeslung.segment(volume, at=outline.centre_mm, insist=True)
    except bayeslung.NoNoduleError:
        return {}
    return bayeslung.measure_nodule(volume, found.outline)


def training_set(name: str) -> TrainingSet:
    """Labels are from the radiologists' mean ratings."""
    measured = _measured(name.endswith("-clicked"))
    ratings = pd.read_csv(DATA / "lidc/readers.csv").set_index("nodule_id").loc[measured.index]
    table = measured[["patient_id", *_INPUTS]].assign(label=LABELS[name.removesuffix("-clicked")](ratings))
    return TrainingSet.of(bayeslung.read_cohort(table), "label")


def descriptor_model(name: str, training: TrainingSet | None = None) -> Model:
    model = fit_tabular(training or training_set(name), TabularSettings(hidden=()), choose=False)
    return model.with_card(population=LIDC_POPULATION)


def held_out(name: str) -> tuple[TrainingSet, np.ndarray]:
    training = training_set(name)
    fold_of = folds(training.labels, training.groups)
    chances = np.empty((len(fold_of), len(training.classes)))
    for part in np.arange(FOLDS)[:, None] == fold_of:
        chances[part] = descriptor_model(name, training.subset(~part)).predict_cohort(training.cohort.subset(part)).mean
    return training, chances


def main() -> None:
    for name in NAMES:
        training, chances = held_out(name)
        for label, level in enumerate(training.classes):
            if level in ("yes", "ground-glass", "solid"):
                own, truth = chances[:, label], (training.labels == label) * 1
                found = bootstrap(Prediction(np.c_[1 - own, own][None], ("no", "yes"), 0.5), truth, training.groups)
                print(name, level, truth.sum(), f"AUC {found['auc']}, calibration error {found['ece'].value:.3f}")


if __name__ == "__main__":
    main()
