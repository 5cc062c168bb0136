"""What the user sees on real nodules: the class that is called, the category and the flag.

`python -m recipes.advice` takes LIDC's nodules with descriptors out of fold, and then scans that set none of the rules.
"""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import bayeslung
from bayeslung.assessing.chosen_models import Models
from bayeslung.assessing.conclusions import Request, conclude
from bayeslung.assessing.descriptors import MODELS, CalciumRule, describe
from bayeslung.assessing.marks import drawn_mark
from bayeslung.assessing.pipeline import Reading
from bayeslung.assessing.result import Nodule
from bayeslung.assessing.searching import Searched
from bayeslung.clinical.facts import Facts
from bayeslung.clinical.lung_rads import lung_rads
from bayeslung.cohort import Case
from bayeslung.runtime.defaults import FOLDS
from bayeslung.tables.splitting import folds
from recipes import DATA
from recipes.descriptors import LABELS, held_out

_PERSON = {"age": 65, "sex": "F", "smoking": "former"}
_SIZES = ("diameter_mm", "short_diameter_mm", "volume_mm3", "solid_diameter_mm")
_RANKS = {"1": 0, "2": 0, "3": 1, "4A": 2, "4B": 3, "4X": 3}  # of the steps


def out_of_fold(clicked: bool) -> list[dict]:
    """For each nodule, the probabilities of descriptor models that never saw its patient."""
    by_model = {}
    for name in MODELS:
        training, chances = held_out(name + "-clicked" * clicked)
        by_model[name] = pd.DataFrame(chances, columns=list(training.classes)).to_dict("records")
    return pd.DataFrame(by_model).to_dict("records")


def assessed(chances: dict, clicked: bool, case: Case) -> Nodule:
    volume, outline = case.load()
    if clicked:
        outline = bayeslung.segment(volume, at=outline.centre_mm, insist=True).outline
    reading = Reading(volume, None, Models(), seed=0)
    finding = reading.examine(drawn_mark(outline))
    finding = replace(
        finding, descriptors=describe(volume, outline.central, finding.measured, chances[case.row], None, None)
    )
    request = Request(given=_PERSON, models=reading.models, setting=None, seed=0)
    return conclude(reading.whole_scan(Searched()), [finding], request).nodules[0]


def table_of(nodules: list[Nodule]) -> pd.DataFrame:
    table = pd.DataFrame([nodule.measurements for nodule in nodules])
    return table.assign(
        category=[nodule.guidelines[0].category for nodule in nodules],
        flagged=[bool(nodule.review) for nodule in nodules],
    )


def radiologists(ratings: pd.DataFrame, outlined: pd.DataFrame) -> pd.DataFrame:
    """Their category, from their consensus outline and their mean ratings."""
    told = outlined[list(_SIZES)].assign(
        density=LABELS["lidc-density"](ratings),
        margin=np.where(LABELS["lidc-spiculated"](ratings) == "yes", "spiculated", "smooth"),
        benign_pattern=LABELS["lidc-calcified"](ratings),
    )
    return told.assign(category=[lung_rads(Facts.of(row)).category for row in told.to_dict("records")])


def share(hits: pd.Series) -> str:
    return f"{hits.sum()} of {len(hits)} ({hits.mean():.0%})"


def report(ours: pd.DataFrame, theirs: pd.DataFrame, malignant: np.ndarray) -> None:
    for density in ("solid", "part-solid", "ground-glass"):
        print(f"  {density} called so: {share((ours.density == density)[theirs.density == density])}")
    print(f"  calcified in category 1: {share((ours.category == '1')[theirs.benign_pattern == 'yes'])}")
    print(f"  rated malignant in category 1: {share((ours.category == '1')[malignant])}")
    print(f"  the radiologists' step: {share(theirs.category.map(_RANKS) == ours.category.map(_RANKS))}")
    print(f"  flagged: {share(ours.flagged)}")
    too_mild = theirs.category.map(_RANKS) > ours.category.map(_RANKS)
    print(f"  flagged, of those whose step is milder than the radiologists': {share(ours.flagged[too_mild])}")
    lower = theirs.category.map(list(_RANKS).index) > ours.category.map(list(_RANKS).index)
    print(f"  the same, counting 1 against 2 and 4B against 4X too: {share(ours.flagged[lower])}")


def calcium_out_of_fold(measured: pd.DataFrame, calcified: np.ndarray, malignant: np.ndarray, patients: np.ndarray):
    """The shipped limits were set on all of the nodules. Here each fold gets those that are best on the others."""
    rules = [CalciumRule(small, large) for small, large in product(range(200, 601, 100), repeat=2) if small <= large]
    called = np.array([[rule.is_benign(row) for row in measured.to_dict("records")] for rule in rules])
    benign = np.zeros(len(measured), dtype=bool)
    for part in np.arange(FOLDS)[:, None] == folds(calcified * 1, patients):
        worth = called[:, calcified & ~part].sum(axis=1) - 100 * called[:, malignant & ~part].sum(axis=1)
        benign[part] = called[worth.argmax(), part]
    print(
        f"Calcium's limits out of fold: {share(pd.Series(benign[calcified]))}, and {benign[malignant].sum()} malignant"
    )


def lidc() -> None:
    cohort = bayeslung.read_cohort(DATA / "lidc/nodules.csv")
    ratings = pd.read_csv(DATA / "lidc/readers.csv").set_index("nodule_id").loc[cohort.cells["nodule_id"]]
    malignant = cohort.cells["label"] == "malignant"
    tables = {}
    for clicked in (False, True):
        chances = dict(zip(cohort.rows.tolist(), out_of_fold(clicked), strict=True))
        tables[clicked] = table_of(cohort.map_cases(partial(assessed, chances, clicked), title="Assessing"))
    theirs = radiologists(ratings, tables[False])
    for clicked, ours in tables.items():
        print("LIDC, from a click:" if clicked else "LIDC, from the radiologists' mask:")
        report(ours, theirs, malignant)
    calcium_out_of_fold(tables[False], (theirs.benign_pattern == "yes").to_numpy(), malignant, cohort.patients)


def _cancer(case: Case) -> Nodule:
    nodules = bayeslung.assess(case.image, mask=case.mask, **_PERSON).nodules
    return max(nodules, key=lambda nodule: nodule.suspiciousness)


def cancers() -> None:
    cohort = bayeslung.read_cohort(DATA / "cancers/cancers.csv")
    table = table_of(cohort.map_cases(_cancer, title="Assessing"))
    print("Proven cancers, by category and flag:")
    print(pd.crosstab(table.category, table.flagged).to_string())


if __name__ == "__main__":
    lidc()
    cancers()
