"""Numbers with decimal commas and grouped digits."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayeslung.runtime.errors import InputError
from bayeslung.tables.learning import MOST_GROUPS
from bayeslung.tables.spelling import MISSING, is_identifier

_GAPS = " '\u00a0\u202f"
_NUMBER = {
    mark: rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d+)?$"
    for mark, other in (".,", ",.")
}
_FIRST = 64  # cells that are tried before the rest


def plain_numbers(
    rows: np.ndarray, columns: list[tuple[str, pa.Array]], decimal: str | None, separator: str = ""
) -> pd.DataFrame:
    """Numbers get a decimal point and no grouping. `1,234` is read as the rest of the file suggests."""
    possible = [set() if is_identifier(name) else _marks(cells) for name, cells in columns]
    certain = {mark for marks in possible if len(marks) == 1 for mark in marks}
    plain = {}
    for n, ((name, cells), marks) in enumerate(zip(columns, possible, strict=True)):
        if len(marks) == 2 and (len(certain) == 1 or decimal):
            marks = {decimal} if decimal else certain
        if len(marks) == 2 and len(unclear := _matching(cells, "[.,]" if separator == ";" else ",")):
            raise InputError(
                f"In column {name!r}, {unclear[0].as_py()!r} could be a decimal or a number in thousands. "
                "Save the numbers with a decimal point and without grouping."
            )
        array = _rewritten(cells, "." if "." in marks else ",") if marks else _objects(cells)
        plain[n] = pd.Series(array, rows, dtype=array.dtype)
    return pd.DataFrame(plain, rows, copy=False).set_axis([name for name, _ in columns], axis=1)


def _marks(cells: pa.Array) -> set[str]:
    """The decimal marks with which every cell is a number. None for plain whole numbers, which fit any."""
    first = _present(cells[:_FIRST]).drop_null()
    marks = {mark for mark, pattern in _NUMBER.items() if len(_matching(first, pattern)) == len(first)}
    if not marks or (marks == {"."} and _floats(cells) is not None):
        return marks
    values = _present(cells.unique()).drop_null()
    marks = {mark for mark in marks if len(_matching(values, _NUMBER[mark])) == len(values)}
    return marks if len(_matching(values, r"[^-+\deE]")) else set()


def _rewritten(cells: pa.Array, mark: str) -> np.ndarray:
    """Floats, where there are too many values for them to be codes, and otherwise text as it was typed."""
    numbers = _floats(cells) if mark == "." else None
    if numbers is None:
        bare = pc.replace_substring_regex(_present(cells), rf"[^-+\deE{mark}]", "")
        cells = pc.coalesce(pc.replace_substring(bare, ",", "."), cells)
        numbers = _floats(cells)
    if numbers is not None and len(pd.unique(numbers[: 100 * MOST_GROUPS])) > MOST_GROUPS + 1:
        return numbers
    return _objects(cells)


def _floats(cells: pa.Array) -> np.ndarray | None:
    for missing in (False, True):  # most columns have nothing missing, and looking costs as much as reading
        with suppress(pa.ArrowInvalid):
            (own := _present(cells) if missing else cells)[:_FIRST].cast(pa.float64())  # a failure reads every cell
            return own.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _present(cells: pa.Array) -> pa.Array:
    """With null for a missing value."""
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING, cells.type)), None, cells)


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return cells.filter(pc.match_substring_regex(_present(cells), pattern))


def _objects(cells: pa.Array) -> np.ndarray:
    """Equal cells share one string."""
    coded = cells.dictionary_encode()
    return coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()]
