"""When two spellings of a header or a cell mean the same."""

import re
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import numpy as np

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?", "-", "--", ".", "unknown", "missing"})
_SYNONYMS = {
    **dict.fromkeys(("yes", "y", "true", "1"), "1"),
    **dict.fromkeys(("no", "n", "false", "0"), "0"),
    **dict.fromkeys(("female", "woman"), "f"),
    **dict.fromkeys(("male", "man"), "m"),
}
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])u?id$)|[a-z]U?I[Dd]$")
_PATIENT_KEYS = ("patientid", "patient", "subjectid", "participantid", "pid", "mrn")
_IDENTIFIER_KEYS = frozenset({*_PATIENT_KEYS, "index", "name", "patientname", "accession", "accessionnumber"})


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    """`Diameter (mm)`, `diameter_mm` and `DiameterMM` are one header."""
    return re.sub(r"[\s_\-.()\[\]]", "", name.casefold())


def find_header(name: str, headers: Iterable[str]) -> str | None:
    return next((header for header in headers if header_key(header) == header_key(name)), None)


def near_miss(name: str, headers: Iterable[str]) -> str | None:
    """The header, if any, that looks like a misspelling of `name`, or like it without its unit."""
    key = header_key(name)
    likeness = {header: SequenceMatcher(None, key, header_key(header)).ratio() for header in headers}
    scrambled = [header for header in likeness if sorted(header_key(header)) == sorted(key)]
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best is not None and likeness[best] >= 0.75 else next(iter(scrambled), None)


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name)) or header_key(name) in _IDENTIFIER_KEYS


def patient_header(headers: Iterable[str]) -> str | None:
    headers = list(headers)
    return next(filter(None, (find_header(key, headers) for key in _PATIENT_KEYS)), None)


def is_missing(cell: object) -> bool:
    return (
        str(cell).strip().casefold() in MISSING
        if isinstance(cell, str)
        else str(cell) in ("None", "nan", "<NA>", "NaT")
    )


def cell_text(cell: object) -> str:
    """A cell as it would be typed: a spreadsheet's 1.0 is "1"."""
    text = str(cell).strip()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text) if ".0" in text else text


def per_value(function: Callable[[Any], Any], cells: np.ndarray, dtype: type) -> np.ndarray:
    """A function of each cell, called once for each different one, in their order."""
    flat = cells.ravel().tolist()
    results = {cell: function(cell) for cell in dict.fromkeys(flat)}
    return np.fromiter(map(results.__getitem__, flat), dtype, len(flat)).reshape(cells.shape)


@lru_cache(maxsize=4096)
def level_key(text: str) -> str:
    """`Part solid` is `part-solid`, `Female` is `F`, and `yes` is `TRUE` and `1`."""
    key = re.sub(r"(?<=[^\W\d])[\s_-]+(?=\w)", "-", cell_text(text).casefold())
    return _SYNONYMS.get(key, key)
