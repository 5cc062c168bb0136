"""Splits that keep each patient on one side."""

from collections.abc import Callable, Sequence

import numpy as np

from bayeslung.runtime.errors import InputError
from bayeslung.runtime.randomness import stream
from bayeslung.tables.columns import Category, RowNames

PARTS = ("training", "validation", "test")
TRAINING, VALIDATION, TEST = range(3)

_MOST_TO_BALANCE = 10_000  # scikit-learn places patients one at a time; with more, chance balances the folds
_PART_SPELLINGS = {
    **dict.fromkeys(("train", "training"), TRAINING),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}


def fewest_patients(labels: np.ndarray, patients: np.ndarray) -> int:
    """How many patients the smallest class has."""
    return min(len(set(patients[labels == label].tolist())) for label in np.unique(labels))


def folds(labels: np.ndarray, patients: np.ndarray, count: int = 5, seed: int = 0) -> np.ndarray:
    """Each case's fold, stratified by class and grouped by patient."""
    fewest = fewest_patients(labels, patients)
    if fewest < count:
        raise InputError(f"The smallest class has {fewest} patients, too few for {count} folds.")
    if len(set(patients.tolist())) > _MOST_TO_BALANCE:
        return _shared_out(labels, patients, seed, lambda size: np.arange(size) % count)
    from sklearn.model_selection import StratifiedGroupKFold

    fold_of = np.empty(len(labels), dtype=np.intp)
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    for fold, (_, held_out) in enumerate(splitter.split(labels, labels, patients)):
        fold_of[held_out] = fold
    return fold_of


def split_patients(labels: np.ndarray, patients: np.ndarray, percent: Sequence[float], seed: int) -> np.ndarray:
    """Each case's part."""

    def parts(size: int) -> np.ndarray:
        validation, test = max(round(size * percent[1] / 100), 1), round(size * percent[2] / 100)
        return np.repeat([VALIDATION, TEST, TRAINING], [validation, test, size])[:size]

    return _shared_out(labels, patients, seed, parts)


def _shared_out(labels: np.ndarray, patients: np.ndarray, seed: int, deal: Callable[[int], np.ndarray]) -> np.ndarray:
    """Patients are shuffled and dealt class by class, each under the rarest class that they have."""
    names, patient = np.unique(patients, return_inverse=True)
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels]
    stratum = np.full(len(names), rarity.max())
    np.minimum.at(stratum, patient, rarity)
    part_of = np.full(len(names), TRAINING)
    for value in np.unique(stratum):
        members = stream(seed, "split", value).permutation(np.flatnonzero(stratum == value))
        part_of[members] = deal(len(members))
    return part_of[patient]


def read_parts(cells: np.ndarray, rows: RowNames) -> np.ndarray:
    """The user's own `split` column."""
    codes = Category("split", list(_PART_SPELLINGS), []).read(cells, rows)
    if np.isnan(codes).any():
        raise InputError("The split column has blank cells. Give every row train, validation or test.")
    return np.array(list(_PART_SPELLINGS.values()))[codes.astype(int)]


def check_parts(
    part: np.ndarray,
    labels: np.ndarray,
    patients: np.ndarray,
    classes: Sequence[str],
    needed: Sequence[int] = (TRAINING, VALIDATION),
) -> None:
    """No patient may be in two parts, and the `needed` parts must have every class."""
    first: dict[str, int] = {}
    for patient, own in zip(patients.tolist(), part.tolist(), strict=True):
        if first.setdefault(patient, own) != own:
            raise InputError(f"Patient {patient} is in both {PARTS[first[patient]]} and {PARTS[own]}. Choose one.")
    for own in needed:
        for label, name in enumerate(classes):
            if not np.any((part == own) & (labels == label)):
                raise InputError(f"The {PARTS[own]} part has no case of {name!r}. Add cases, or change the split.")
