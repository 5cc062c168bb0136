"""Rows that are copies of each other, as opposed to alike by chance."""

from collections.abc import Iterable

import numpy as np

from bayeslung.tables.spelling import is_missing, level_key, per_value

_CHANCE = 0.01  # expected twins, were the columns independent


def duplicate_groups(columns: Iterable[np.ndarray], cases: int) -> np.ndarray:
    """For each row, the index of the first row that it duplicates, or its own.

    Identical rows count only if their values are so rare together that a twin is not expected. In a table of
    sex and smoking everyone has twins, and grouping them would leave nothing to learn from.
    """
    pattern, log_chance = np.zeros(cases, dtype=int), np.zeros(cases)
    for cells in columns:
        code = _codes(cells)
        log_chance += np.log(np.bincount(code)[code] / cases)
        pattern = np.unique(pattern * cases + code, return_inverse=True)[1]
        if pattern.max() == cases - 1:  # no two rows are alike
            break
    first = np.unique(pattern, return_index=True)[1]
    return np.where(log_chance + np.log(cases) < np.log(_CHANCE), first[pattern], np.arange(cases))


def _codes(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind in "fiub":
        return np.unique(cells, return_inverse=True)[1]
    codes: dict[str, int] = {}
    return per_value(lambda c: codes.setdefault("" if is_missing(c) else level_key(str(c)), len(codes)), cells, int)
