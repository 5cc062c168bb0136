"""The figures of the further methods for tables: `python -m recipes.tabular_methods [FUNCTION]`."""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import f1_score, precision_score, recall_score

import bayeslung
from bayeslung.evaluation.bootstrap import bootstrap
from bayeslung.experiments.fitting import fit_table, measured_for
from bayeslung.experiments.synthesis import made_up_patches
from bayeslung.models.compression import losses
from bayeslung.models.file import model_bytes
from bayeslung.models.tabular.settings import BALANCES, TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.prediction import Prediction
from bayeslung.runtime.defaults import FOLDS
from bayeslung.runtime.randomness import stream
from bayeslung.tables.splitting import folds
from recipes import DATA, ROOT
from recipes.results import markdown
from recipes.studies import WORK

_MINORITY = 0.15
_BALANCING = TabularSettings(hidden=(16,))


def _lidc(**classes: list[str]) -> TrainingSet:
    return measured_for(
        TrainingSet.of(bayeslung.read_cohort(DATA / "lidc/nodules.csv"), None, classes), _BALANCING, None
    )


def _thinned(training: TrainingSet, chosen: np.ndarray, name: object) -> np.ndarray:
    ill, well = (np.flatnonzero(chosen & (training.labels == label)) for label in (1, 0))
    kept = stream(0, "thinning", str(name)).permutation(ill)[: round(len(well) * _MINORITY / (1 - _MINORITY))]
    return np.isin(np.arange(len(chosen)), [*well, *kept])


def balancing(*names: str) -> None:
    """Test folds stay whole, and their malignant nodules are weighted down to the share that training had."""
    training = _lidc(other=["benign", "indeterminate"], malignant=["malignant"])
    fold_of, labels, rows = folds(training.labels, training.groups), training.labels, []
    weights = np.where(labels, _MINORITY / labels.mean(), (1 - _MINORITY) / (1 - labels.mean()))
    for name in names or BALANCES:
        risk = np.empty(len(labels))
        for fold, part in enumerate(np.arange(FOLDS)[:, None] == fold_of):
            model = fit_table(
                training.subset(_thinned(training, ~part, fold)), replace(_BALANCING, balance=name), choose=False
            )
            risk[part] = model.predict_cohort(training.cohort.subset(part)).mean[:, 1]
        odds = risk / (1 - risk) * (1 - _MINORITY) / _MINORITY
        for title, p in ((name, risk), (f"{name}, at even odds", odds / (1 + odds))):
            called, bins, weighted = p >= 0.5, np.minimum(p * 10, 9).astype(int), {"sample_weight": weights}
            figures = {
                "Recall": recall_score(labels, called),
                "Precision": precision_score(labels, called, **weighted),
                "Macro F1": f1_score(labels, called, average="macro", **weighted),
                "False positives": called[labels == 0].mean(),
                "Mean risk": np.average(p, weights=weights),
                "Brier": np.average((p - labels) ** 2, weights=weights),
                "Calibration error": np.abs(np.bincount(bins, weights * (p - labels))).sum() / len(p),
                "AUC": bootstrap(Prediction(np.c_[1 - p, p][None], ("0", "1"), 0.5), labels, training.groups)[
                    "auc"
                ].value,
            }
            rows.append({"Balancing": title, **{key: f"{value:.3f}" for key, value in figures.items()}})
    print(markdown(rows))


def samples() -> None:
    """The middle slices of generated nodules, each beside its mask."""
    training = _lidc(other=["benign", "indeterminate"], malignant=["malignant"])
    made = made_up_patches(training.subset(_thinned(training, training.labels >= 0, "samples")), _BALANCING)[:24]
    tiles = np.array([patch.channels[:, len(patch.channels[0]) // 2] for patch, _, _ in made])
    sheet = (
        np.pad(tiles, ((0, 0), (0, 0), (1, 0), (1, 0)), constant_values=1)
        .reshape(2, 12, 2, 25, 25)
        .transpose(0, 2, 3, 1, 4)
    )
    picture = Image.fromarray(np.interp(sheet.reshape(100, 300), (-1, 0.5), (0, 255)).astype(np.uint8))
    picture.resize((900, 300), Image.Resampling.BICUBIC).save(ROOT / "docs/cyclegan.png", optimize=True)


def variational() -> None:
    table = bayeslung.compare(
        bayeslung.features(DATA / "lidc/nodules.csv"), WORK / "variational", methods=["mclmc", "vi", "mc-dropout"]
    )
    print(
        table.filter(
            ["method", "auc", "accuracy", "log_loss", "ece", "width_when_right", "width_when_wrong", "seconds"]
        ).round(3)
    )


def compression() -> None:
    cohorts = {"nlst-risk": DATA / "tables/nlst.csv", "lidc-suspicion": bayeslung.features(DATA / "lidc/nodules.csv")}
    for name, cohort in cohorts.items():
        for how in ({"draws": 40, "bits": 16, "distil": False}, {"distil": False}, {"distil": True}):
            start = time.perf_counter()
            small = bayeslung.compress(name, **how)
            seconds, account = time.perf_counter() - start, small.card.provenance["compression"]
            lost = losses(bayeslung.predict(name, cohort), bayeslung.predict(small, cohort))
            print(
                name,
                how,
                f"{account['original_bytes'] / len(model_bytes(small)):.1f} times, {seconds:.0f} s",
                lost,
                account,
                flush=True,
            )


def survival() -> None:
    table = pd.read_csv(DATA / "tables/nsclc-survival.csv")
    print(bayeslung.compare(table, WORK / "survival", time="Survival.time", event="deadstatus.event").round(3))


if __name__ == "__main__":
    pd.set_option("display.width", 200, "display.max_columns", None)
    for study in sys.argv[1:2] or ("balancing", "samples", "variational", "compression", "survival"):
        globals()[study](*sys.argv[2:])
