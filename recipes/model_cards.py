"""Print the results that the model cards give: `python -m recipes.model_cards [lidc] [nlst] [uk]`."""

import numpy as np
import pandas as pd
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import bayeslung
from bayeslung.clinical.scores import brock
from bayeslung.evaluation.delong import compare_areas
from bayeslung.measure.cohorts import with_measurements
from bayeslung.models.training_set import TrainingSet
from bayeslung.runtime.defaults import FOLDS
from bayeslung.tables.reading import read_table
from bayeslung.tables.splitting import folds
from recipes import DATA, run_parts
from recipes.shipped import lidc_suspicion, nlst_risk


def out_of_fold(recipe, training: TrainingSet) -> np.ndarray:
    fold_of = folds(training.labels, training.cohort.patients)
    probabilities = np.empty((len(fold_of), len(training.classes)))
    for fold in range(FOLDS):
        model = recipe(training.cohort.subset(fold_of != fold))
        probabilities[fold_of == fold] = model.predict_cohort(training.cohort.subset(fold_of == fold)).mean
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def against_brock(training: TrainingSet, risk: np.ndarray, parts: dict[str, np.ndarray]) -> None:
    published = brock(training.cohort.cells)
    for name, part in parts.items():
        cancer, ours, theirs = training.labels[part] == 1, risk[part], published[part]
        gap = compare_areas(cancer, training.cohort.patients[part], (np.c_[1 - ours, ours], np.c_[1 - theirs, theirs]))
        print(
            f"{name}: {part.sum()} rows, {cancer.sum()} cancers ({cancer.mean():.1%}), mean risk {ours.mean():.1%}, "
            f"AUC {roc_auc_score(cancer, ours):.4f}, Brock {roc_auc_score(cancer, theirs):.4f}, "
            f"difference {gap.value:+.3f} ({gap.low:+.3f} to {gap.high:+.3f}), "
            f"Brier {brier_score_loss(cancer, ours):.5f}, Brock {brier_score_loss(cancer, theirs):.5f}"
        )


def lidc() -> None:
    training = TrainingSet.of(with_measurements(bayeslung.read_cohort(DATA / "lidc/nodules.csv")), "label")
    p, labels = out_of_fold(lidc_suspicion, training), training.labels
    sure = labels != 1
    print(
        f"LIDC: macro AUC {roc_auc_score(labels, p, multi_class='ovr'):.4f}, benign against malignant "
        f"{roc_auc_score(labels[sure] == 2, p[sure, 2] / (p[sure, 0] + p[sure, 2])):.4f}, "
        f"log loss {log_loss(labels, p):.4f}, accuracy {np.mean(p.argmax(axis=1) == labels):.4f}"
    )
    diagnoses = read_table(DATA / "tables/lidc-diagnosis.xls")
    diagnosis = pd.Series(diagnoses.iloc[:, 1].to_numpy(), index=diagnoses.iloc[:, 0].str.casefold())
    nodules = pd.DataFrame({"model": p[:, 2], "radiologists": labels, "diameter": training.cohort.cells["diameter_mm"]})
    people = nodules.groupby(training.cohort.patients).max().assign(diagnosis=diagnosis)
    for name, codes in (("primary or metastatic", ["2", "3"]), ("primary", ["2"])):
        known = people[people.diagnosis.isin(["1", *codes])]
        cancer = known.diagnosis != "1"
        areas = ", ".join(f"{column} {roc_auc_score(cancer, known[column]):.3f}" for column in nodules)
        print(f"Diagnosed {name} cancer ({cancer.sum()}) against benign ({(~cancer).sum()}), AUC: {areas}")


def nlst() -> None:
    training = TrainingSet.of(bayeslung.read_cohort(DATA / "tables/nlst.csv"), "cancer")
    first = np.char.endswith(training.cohort.cells["exam_id"].astype(str), "T0")
    parts = {"NLST": first | True, "first screens": first, "later screens": ~first}
    against_brock(training, out_of_fold(nlst_risk, training)[:, 1], parts)


def uk() -> None:
    training = TrainingSet.of(bayeslung.read_cohort(DATA / "tables/uk.csv"), "cancer")
    age, smoking = training.cohort.cells["age"].astype(float), training.cohort.cells["smoking"]
    inside = (age >= 55) & (age < 75) & np.isin(smoking, ["former", "current"])
    large = training.cohort.cells["diameter_mm"].astype(float) > 10
    parts = {"UK": inside | True, "smokers aged 55 to 74": inside, "all others": ~inside, "over 10 mm": large}
    against_brock(training, bayeslung.predict("nlst-risk", training.cohort).mean[:, 1], parts)


if __name__ == "__main__":
    run_parts(lidc, nlst, uk)
