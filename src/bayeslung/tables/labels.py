"""A target column as class indices."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from bayeslung.runtime.errors import InputError, listing
from bayeslung.tables.learning import distinct_levels
from bayeslung.tables.spelling import is_missing, level_key, per_value

Classes = dict[str, list[str]]
"""Each class's name, in order, with the labels that belong to it."""

UNLABELLED = -1

_MOST_CLASSES = 20
# A label may follow its code, as in `1:deceased`.
_ABSENCE = re.compile(
    r"(\d:)?((no-|non|not-).*|(.*-)?free|normal|benign|healthy|control|negative|absent|none|(very-)?low|clear"
    r"|alive|living|lived|surviv(ed|ing|or|al)|censor(ed)?|stable|remission)"
)
_PRESENCE = re.compile(
    r"(\d:)?(malignan(t|cy)|(.*-)?cancer(ous)?|.*carcinoma|n?sclc|tumou?r|covid.*|abnormal|diseased?|positive"
    r"|present|(very-)?(high|severe)|metasta.*|dead|death|died|deceased|event"
    r"|progress(ed|ion)|recurr(ed|ence)|relapsed?)"
)


def define_classes(cells: np.ndarray, wanted: Mapping[str, Sequence[str]] | None = None) -> Classes:
    """The classes that the user named, or else one a label, with the absence of disease first."""
    levels = list(distinct_levels(cells))
    if wanted:
        classes = {
            name: [labels] if isinstance(labels, str) else list(map(str, labels)) for name, labels in wanted.items()
        }
        keys = [level_key(label) for labels in classes.values() for label in labels]
        if unknown := [key for key in keys if key not in map(level_key, levels)]:
            raise InputError(f"No case has the label {unknown[0]!r}. The labels are: {listing(levels)}.")
        if len(set(keys)) < len(keys):
            raise InputError("A label is given to more than one class. Give each label to one.")
    else:
        classes = {level: [level] for level in sorted(levels, key=_rank)}
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise InputError(
            f"There are {len(classes)} classes ({listing(classes, 5)}); 2 to {_MOST_CLASSES} are needed. "
            "Name the outcome's column with --target, or group its labels with --classes."
        )
    return classes


def _rank(level: str) -> tuple[int, int, str]:
    key = level_key(level)
    disease = -1 if _ABSENCE.fullmatch(key) else 1 if _PRESENCE.fullmatch(key) else 0
    digits = len(key) if key.isdigit() else 0  # so that 10 follows 2
    return disease, digits, key


def with_own_names(classes: Classes, cells: np.ndarray) -> Classes:
    """For a later table that gives the classes' names in place of their labels. Grade 1 is never the class `yes`."""
    levels = set(map(level_key, distinct_levels(cells)))
    labels = {level_key(label) for own in classes.values() for label in own}
    if not levels <= set(map(level_key, classes)):
        return classes
    spelt = {level.casefold() for level in distinct_levels(cells) if not level.isdigit()}
    is_by_name = not levels & labels or spelt == {name.casefold() for name in classes}
    return {name: [name] for name in classes} if is_by_name else classes


def class_indices(cells: np.ndarray, classes: Classes) -> np.ndarray:
    """Each case's class, or `UNLABELLED` where its label is blank or belongs to none."""
    codes = {level_key(label): code for code, labels in enumerate(classes.values()) for label in labels}
    return per_value(
        lambda c: UNLABELLED if is_missing(c) else codes.get(level_key(str(c)), UNLABELLED), cells, np.intp
    )
