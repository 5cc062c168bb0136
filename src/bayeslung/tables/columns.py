"""Typed input columns: how each is read, scaled and coded, as learned from the training rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeslung.runtime.errors import InputError, listing
from bayeslung.tables.spelling import cell_text, header_key, is_missing, level_key, per_value

RowNames = Sequence[Any] | None

UNSEEN = "(unseen)"

_MOST_LEVELS = 50
MOST_GROUPS = 500
_SKEWED = 1.0
_SCALES = (
    ("none", "very-low", "low", "medium", "moderate", "intermediate", "high", "very-high"),
    ("none", "absent", "minimal", "mild", "light", "moderate", "severe", "heavy", "very-severe"),
    ("never", "rarely", "sometimes", "occasionally", "often", "daily", "always"),
    ("small", "medium", "large"),
)
_POSSIBLE = {
    "age": (0, 120),
    "diametermm": (0.1, 400),
    "shortdiametermm": (0.1, 400),
    "soliddiametermm": (0, 400),
    "nodulecount": (0, 1000),
    "bmi": (5, 150),
    "cigarettesperday": (0, 200),
    "yearssmoked": (0, 110),
    "yearsquit": (0, 110),
    "packyears": (0, 500),
}


@dataclass(frozen=True)
class Number:
    """A numeric input, standardised after an optional asinh(x / `knee`) that tames a long right tail.

    Attributes:
        low, high: The range seen in training. A case outside it is flagged.
    """

    name: str
    centre: float
    scale: float
    low: float
    high: float
    knee: float | None = None

    def read(self, cells: np.ndarray, rows: RowNames = None) -> np.ndarray:
        """Cells as numbers, NaN where missing."""
        return read_numbers(self.name, cells, rows)

    @property
    def width(self) -> int:
        return 1


@dataclass(frozen=True)
class Category:
    """A categorical input, coded one-hot less the training shares.

    Attributes:
        default: The level that a blank or absent value means, if it does not mean unknown.
        stand_ins: Valid levels that training never saw, each with the level scored in its place and a caution.
        ordered: Whether the levels are steps of a scale. It is then coded as one standardised number.
    """

    name: str
    levels: list[str]
    shares: list[float]
    default: str | None = None
    stand_ins: dict[str, list[str]] = field(default_factory=dict)
    ordered: bool = False

    @cached_property
    def coding(self) -> np.ndarray:
        """Shape (levels, width)."""
        if not self.ordered:
            return (np.eye(len(self.levels)) - self.shares).astype(np.float32)
        steps = np.arange(len(self.levels)) - np.arange(len(self.levels)) @ self.shares
        return (steps / np.sqrt(steps**2 @ self.shares))[:, None].astype(np.float32)

    @property
    def width(self) -> int:
        return self.coding.shape[1]

    @property
    def is_grouping(self) -> bool:
        """Whether any other value, and a blank, is a group that training never saw."""
        return self.levels[-1] == UNSEEN

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level_key(level): code for code, level in enumerate([*self.levels, *self.stand_ins])}

    def read(self, cells: np.ndarray, rows: RowNames = None) -> np.ndarray:
        """Cells as indices into the levels followed by the stand-ins, NaN where missing."""
        blank = np.nan if self.default is None else self._codes[level_key(self.default)]
        expected = f"one of {listing([*self.levels, *self.stand_ins], _MOST_LEVELS)}"

        def code(cell: Any) -> float:
            key = level_key(str(cell))
            return self._codes.get(key, blank) if self.is_grouping else self._codes[key]

        return _convert(self.name, cells, rows, code, blank, expected)


Column = Number | Category


def read_numbers(name: str, cells: np.ndarray, rows: RowNames = None) -> np.ndarray:
    if cells.dtype.kind in "fiub":
        numbers = cells.astype(np.float64)
    else:
        numbers = _convert(name, cells, rows, _number, np.nan, "a plain number")
    low, high = _POSSIBLE.get(header_key(name), (-1e30, 1e30))
    impossible = (numbers < low) | (numbers > high)
    if impossible.any():
        at = int(impossible.argmax())
        raise _bad_cell(name, cells, rows, at, f"from {low:g} to {high:g}" if low > -1e30 else "finite")
    return numbers


def _number(cell: Any) -> float:
    if "_" in str(cell):  # Python's own digit grouping
        raise ValueError(cell)
    return float(cell)


def _convert(
    name: str, cells: np.ndarray, rows: RowNames, convert: Callable[[Any], float], blank: float, expected: str
) -> np.ndarray:
    def value(cell: Any) -> float:
        try:
            return blank if is_missing(cell) else convert(cell)
        except (KeyError, TypeError, ValueError):
            raise _bad_cell(name, cells, rows, cells.ravel().tolist().index(cell), expected) from None

    return per_value(value, cells, float)


def _bad_cell(name: str, cells: np.ndarray, rows: RowNames, at: int, expected: str) -> InputError:
    where = "" if rows is None else f" in row {rows[at % cells.shape[-1]]}"
    return InputError(
        f"{name} is {cell_text(cells.flat[at])!r}{where}, and must be {expected}. Correct it, or leave it blank."
    )


def distinct_levels(cells: np.ndarray) -> dict[str, int]:
    """Each level under its commonest spelling, with its count, in sorted order."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells.tolist()).most_common():
        if not is_missing(cell):
            counts[spellings.setdefault(level_key(str(cell)), cell_text(cell))] += count
    return {level: counts[level] for level in sorted(counts, key=level_key)}


def unseen_levels(cells: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which cells hold no level that `known` has."""
    keys = set(map(level_key, distinct_levels(known)))
    return per_value(lambda cell: level_key(str(cell)) not in keys, cells, bool)


def learn_column(
    name: str, cells: np.ndarray, rows: RowNames = None, *, categorical: bool = False, linear: bool = False
) -> Column | None:
    """Type a column from its training cells. None if it is empty or constant, and so says nothing.

    A `linear` number is only standardised, however long its tail.
    """
    if categorical or not holds_numbers(cells):
        return _learn_category(name, cells)
    numbers = read_numbers(name, cells, rows)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or numbers.min() == numbers.max():
        return None
    knee, scaled = None, numbers
    if not linear and numbers.min() >= 0 and _skew(numbers) > _SKEWED:
        knee = float(np.median(numbers[numbers > 0]) / 4)
        scaled = np.arcsinh(numbers / knee)
    return Number(name, float(scaled.mean()), float(scaled.std()), float(numbers.min()), float(numbers.max()), knee)


def _skew(numbers: np.ndarray) -> float:
    scores = (numbers - numbers.mean()) / numbers.std()
    return float(np.mean(scores * scores * scores))


def holds_numbers(cells: np.ndarray) -> bool:
    """One `12 mm` among numbers is a typing error to report, not a reason to make them all categories."""
    if cells.dtype.kind in "fiu":
        return not ((cells == 0) | (cells == 1) | np.isnan(cells)).all()
    levels, numeric = distinct_levels(cells), 0
    for level, count in levels.items():
        try:
            _number(level)
        except ValueError:
            continue
        numeric += count
    return numeric > sum(levels.values()) / 2 and not set(map(level_key, levels)) <= {"0", "1"}


def _learn_category(name: str, cells: np.ndarray) -> Category | None:
    levels = distinct_levels(cells)
    total = sum(levels.values())
    if len(levels) > _MOST_LEVELS or (total >= 10 and len(levels) > total / 2):
        raise InputError(
            f"Column {name!r} has {len(levels)} different values in {total} rows ({listing(levels, 3)}), "
            f"too many for categories. If it is a name, date or note, leave it out with --ignore {name!r}."
        )
    keys = dict(zip(map(level_key, levels), levels, strict=True))
    if len(levels) > 2 and (scale := next((scale for scale in _SCALES if keys.keys() <= set(scale)), None)):
        return learn_scale(name, cells, [keys[step] for step in scale if step in keys])
    return Category(name, list(levels), [count / total for count in levels.values()]) if len(levels) > 1 else None


def learn_scale(name: str, cells: np.ndarray, steps: Sequence[str], rows: RowNames = None) -> Category | None:
    """An ordered category, with its levels from the lowest to the highest."""
    codes = Category(name, list(steps), []).read(cells, rows)
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(steps))
    if np.count_nonzero(counts) < 2:
        return None
    return Category(name, list(steps), (counts / counts.sum()).tolist(), ordered=True)


def learn_grouping(name: str, cells: np.ndarray) -> Category:
    levels = distinct_levels(cells)
    if not 1 <= len(levels) <= min(MOST_GROUPS, len(cells) / 2):
        raise InputError(
            f"Column {name!r} has {len(levels)} different values in {len(cells)} rows, so they are not groups. "
            "For a number such as age, add a column of bands."
        )
    counts = [*levels.values(), len(cells) - sum(levels.values())]
    return Category(name, [*levels, UNSEEN], [count / len(cells) for count in counts], default=UNSEEN)


def with_default(column: Category, default: str, cells: np.ndarray) -> Category:
    column = replace(column, default=column.levels[int(column.read(np.array([default]))[0])])
    counts = np.bincount(column.read(cells).astype(int), minlength=len(column.levels))
    return replace(column, shares=(counts / len(cells)).tolist())
