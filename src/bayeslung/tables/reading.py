"""CSV, TSV, Excel and Parquet files, as people really save them."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike, existing
from bayeslung.runtime.limits import CELLS, TABLE_BYTES, check_archive, check_table, require_within
from bayeslung.tables.body import TOP_ROWS, find_body
from bayeslung.tables.decimals import plain_numbers
from bayeslung.tables.spelling import header_key

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_SEPARATORS = ",;\t|"


def read_table(source: PathLike | pd.DataFrame) -> pd.DataFrame:
    """Read a table. From a text file or a spreadsheet, the index is the row's number, and cells stay text unless
    their column has so many decimals that they can only be measurements.

    Titles above the header, empty rows and columns, and notes below the table are passed over.
    Numbers come back with a decimal point and no grouping.
    """
    if isinstance(source, pd.DataFrame):
        return _checked(source.set_axis(range(1, len(source) + 1)))
    path = existing(source, "table")
    try:
        require_within("bytes", path.stat().st_size, TABLE_BYTES, "Split the table.")
        if path.suffix.lower() == ".parquet":
            return read_table(_parquet(path))
        if path.suffix.lower() in SPREADSHEET_SUFFIXES:
            return _checked(plain_numbers(*find_body(_spreadsheet_rows(path)), "."))
        rows, separator = _text_rows(path)
        return _checked(plain_numbers(*find_body(rows), None, separator))
    except InputError as error:
        raise InputError(f"Table {path}: {error}") from error


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    try:
        stated = read_metadata(path)
        check_table(stated.num_rows, stated.num_columns)
        frame = pd.read_parquet(path)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"It is damaged, or not Parquet ({error}).") from error
    return frame.reset_index() if any(frame.index.names) else frame


def _spreadsheet_rows(path: Path) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    def text(cell: Any) -> str:
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_archive(archive, TABLE_BYTES)
            # A sheet is read as a full rectangle, however few of its cells are filled.
            for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/sheet")):
                with archive.open(name) as sheet:
                    if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4000)):
                        columns = sum((letter - 64) * 26**n for n, letter in enumerate(corner[1][::-1]))
                        require_within("cells", columns * int(corner[2]), CELLS, "Delete the empty rows and columns.")
    try:
        book = CalamineWorkbook.from_path(path)
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        )
        return [[text(cell) for cell in row] for row in next(filter(None, sheets), [])]
    except CalamineError as error:
        raise InputError(f"It is damaged, or not a spreadsheet ({error}). Save it again.") from error


def _text_rows(path: Path) -> tuple[Iterator[list[str]], str]:
    from charset_normalizer import from_path

    _check_lines(path)
    readings = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=0.9)
    decoded = max(readings, key=lambda one: one.encoding == "utf_8", default=None)
    if decoded is None:
        raise InputError("It is not text. Give a CSV, TSV, Excel or Parquet file; save a CSV as UTF-8.")
    encoding, top = decoded.encoding.replace("utf_8", "utf_8_sig"), str(decoded)[:100_000].splitlines()

    def split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    def columns(separator: str) -> tuple[int, int]:
        """How many of the first rows share a number of cells above one, and that number."""
        widths = Counter(map(len, islice(split(top, separator), TOP_ROWS)))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    def rows(separator: str) -> Iterator[list[str]]:
        with path.open(encoding=encoding) as file:
            reader = split(file, separator, strict=True)
            try:
                yield from reader
            except csv.Error as error:
                raise InputError(f"Line {reader.line_num} has a stray or unclosed quote ({error}).") from error

    return rows(separator := max(_SEPARATORS, key=columns)), separator


def _check_lines(path: Path) -> None:
    with path.open("rb") as file:
        top = file.read(2**22)
        columns = max(
            line.count(mark) for line in top.split(b"\n", TOP_ROWS)[:TOP_ROWS] for mark in _SEPARATORS.encode()
        )
        check_table(lines := top.count(b"\n"), columns + 1)
        while piece := file.read(2**24):
            check_table(lines := lines + piece.count(b"\n"), columns + 1)


def _checked(frame: pd.DataFrame) -> pd.DataFrame:
    check_table(*frame.shape)
    frame = frame.rename(columns=lambda name: str(name).strip())
    keys = Counter(map(header_key, frame.columns))
    if twice := [name for name in frame.columns if keys[header_key(name)] > 1]:
        raise InputError(f"More than one column is named {twice[0]!r}. Rename or delete the others.")
    if frame.empty:
        raise InputError("The table has no rows.")
    return frame
