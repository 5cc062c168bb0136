"""The basic confidentiality profile of DICOM PS3.15, with dates shifted.

The profile lists what to remove. Text can be typed into any attribute, so all other free text goes as well.
"""

import datetime
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from dicomanonymizer.dicom_anonymization_databases import dicomfields_2026c as table
from pydicom import DataElement, Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from bayeslung.hospital.pseudonyms import Pseudonym
from bayeslung.hospital.repeats import Element, Remembered, encoded, stored_forms
from bayeslung.hospital.site_key import SiteKey
from bayeslung.runtime.errors import InputError

_ACTIONS = {
    Tag(tag): action
    for action, tags in (
        ("remove", table.X_TAGS),
        ("empty", table.Z_TAGS + table.X_Z_TAGS),
        ("dummy", table.D_TAGS + table.Z_D_TAGS + table.X_D_TAGS + table.X_Z_D_TAGS),
    )
    for tag in tags
    if len(tag) == 2  # the others are curves and overlays, whose whole groups go
}
_STANDARD_UIDS = "1.2.840.10008."
_DUMMY = "ANONYMIZED"
_TEXT = {"AE", "LO", "LT", "PN", "SH", "ST", "UC", "UR", "UT"}
_BINARY = {"OB", "OW", "OB or OW", "UN"}
_KEPT_TEXT = {
    *("Manufacturer", "ManufacturerModelName", "ConvolutionKernel", "RescaleType", "FilterType"),
    *("CodeValue", "CodeMeaning", "CodingSchemeDesignator", "MappingResource", "StackID"),
}
_KEPT_DATES = {"StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate", "AcquisitionDateTime"}
_KEPT_TIMES = {"StudyTime", "SeriesTime", "AcquisitionTime", "ContentTime"}
# The standard's own words for CT, SEG and RTSTRUCT. They say nothing of a person, even of one who is called so.
_STANDARD_TERMS = frozenset(
    """
    ORIGINAL DERIVED PRIMARY SECONDARY MIXED AXIAL LOCALIZER VOLUME REFORMATTED AVERAGE MPR MIP NONE SAMPLED DISTORTED
    HELICAL SPIRAL SEQUENCED STATIONARY FREE CONSTANT_ANGLE CONSTANT_Z MAX_IP MIN_IP CHEST THORAX LUNG ABDOMEN HEART
    HEAD NECK SPINE BREAST WHOLEBODY CHESTABDOMEN CHESTABDPELVIS HFS HFP FFS FFP HFDL HFDR FFDL FFDR YES MODIFIED
    MONOCHROME MONOCHROME1 MONOCHROME2 COLOR IDENTITY INVERSE LINEAR LINEAR_EXACT SIGMOID PRODUCT RESEARCH SERVICE
    SEG RTSTRUCT BINARY FRACTIONAL LABELMAP PROBABILITY OCCUPANCY MANUAL AUTOMATIC SEMIAUTOMATIC UNDEFINED TILED_FULL
    POINT OPEN_PLANAR OPEN_NONPLANAR CLOSED_PLANAR CLOSEDPLANAR_XOR EXTERNAL ORGAN GTV CTV PTV MARKER CAVITY AVOIDANCE
    CONTROL SUPPORT BOLUS APPROVED UNAPPROVED REJECTED DCM SCT SRT UCUM DCMR
    """.split()  # noqa: SIM905 (a list of words reads best as words)
)
_IDENTIFIERS = ("PatientID", "OtherPatientIDs", "AccessionNumber", "PatientBirthDate")
_OLDEST = 90

# Codes of CID 7050. pydicom's dictionary of all codes takes as long to load as twenty slices take to copy.
_BASIC_PROFILE = ("113100", "Basic Application Confidentiality Profile")
_MODIFIED_DATES = ("113107", "Retain Longitudinal Temporal Information Modified Dates Option")
_PATIENT_CHARACTERISTICS = ("113108", "Retain Patient Characteristics Option")


def has_burned_in_text(header: Dataset) -> bool:
    return str(header.get("BurnedInAnnotation", "")).strip().upper() == "YES"


@dataclass(eq=False)
class Deidentifier:
    """It is quickest on the slices of one series, one after another."""

    key: SiteKey
    keep_age_sex: bool = False
    _words: Remembered[set[str]] = field(default_factory=lambda: Remembered(lambda _, one: _known_words(one)))
    _cleaners: dict[tuple[str, frozenset[str]], Remembered[Element | None]] = field(default_factory=dict)

    def deidentify(self, dataset: Dataset, pseudonym: Pseudonym) -> None:
        """Change a dataset in place."""
        forms = stored_forms(dataset)
        known = frozenset().union(*self._words.of_each(dataset, forms).values())
        kept = {name: dataset.get(name) for name in ("PatientAge", "PatientSex") if self.keep_age_sex}
        pixels = (dataset.get("PixelData") or b"").lower()
        if any(len(word) >= 6 and word.encode() in pixels for word in known):
            raise InputError("Its pixel data holds the patient's name or ID as text. Export it uncompressed.")
        for tag, element in self._cleaner(pseudonym, known).of_each(dataset, forms).items():
            if element is None:
                del dataset[tag]
            else:
                dataset[tag] = element
        _relabel(dataset, pseudonym, kept)

    def _cleaner(self, pseudonym: Pseudonym, known: frozenset[str]) -> Remembered[Element | None]:
        if (pseudonym.id, known) not in self._cleaners:
            cleaner = _Cleaner(self.key, self.key.shift(pseudonym.id), _any_of(known))
            self._cleaners[pseudonym.id, known] = Remembered(cleaner.encoded)
        return self._cleaners[pseudonym.id, known]


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    """A short word counts only where it stands alone."""
    patterns = (re.escape(word) if len(word) > 6 else f"(?<![a-z]){re.escape(word)}(?![a-z])" for word in words)
    return re.compile("|".join(patterns) or "$^", re.IGNORECASE)


def _relabel(dataset: Dataset, pseudonym: Pseudonym, kept: Mapping[str, Any]) -> None:
    """Put in the pseudonym, any age and sex that are `kept`, and the record of what was done."""
    dataset.PatientID = pseudonym.id
    dataset.PatientName = f"{_DUMMY}^{pseudonym.id}^{pseudonym.birth_token}".removesuffix("^")
    methods = [_BASIC_PROFILE, _MODIFIED_DATES]
    if kept:
        methods.append(_PATIENT_CHARACTERISTICS)
        dataset.PatientSex = kept["PatientSex"] if kept["PatientSex"] in ("F", "M", "O") else ""
        if age := re.fullmatch(r"(\d{3})([DWMY])", kept["PatientAge"] or ""):
            dataset.PatientAge = f"{min(int(age[1]), _OLDEST):03d}Y" if age[2] == "Y" else age[0]
    dataset.update(_record(tuple(methods), dataset.original_encoding))
    syntax = dataset.file_meta.TransferSyntaxUID
    dataset.file_meta, dataset.preamble = FileMetaDataset(), None
    dataset.file_meta.TransferSyntaxUID = syntax


@cache
def _record(methods: tuple[tuple[str, str], ...], encoding: tuple[Any, Any]) -> dict[Any, Any]:
    record = Dataset()
    record.set_original_encoding(*encoding)
    record.PatientIdentityRemoved, record.LongitudinalTemporalInformationModified = "YES", "MODIFIED"
    record.DeidentificationMethod = "bayeslung: PS3.15 basic profile, shifted dates, no free text"
    record.DeidentificationMethodCodeSequence = [_code(*method) for method in methods]
    return {element.tag: encoded(record, element) for element in record}


def _code(value: str, meaning: str) -> Dataset:
    item = Dataset()
    item.CodeValue, item.CodingSchemeDesignator, item.CodeMeaning = value, "DCM", meaning
    return item


def _known_words(element: DataElement) -> set[str]:
    """The names and identifiers in an attribute that is meant for them, to be looked for in all that is kept."""
    if element.VR == "SQ":
        return {word for item in element.value for inner in item for word in _known_words(inner)}
    words = []
    if element.VR == "PN":
        words = [word for word in re.split(r"[\W_]+", str(element.value or "")) if len(word) >= 3]
    elif element.keyword in _IDENTIFIERS and len(str(element.value or "")) >= 4:
        words = [str(element.value)]
    return {word.lower() for word in words} - {_DUMMY.lower()}


@dataclass(frozen=True)
class _Cleaner:
    key: SiteKey
    shift: datetime.timedelta
    known: re.Pattern[str]

    def encoded(self, dataset: Dataset, element: DataElement) -> Element | None:
        return encoded(dataset, element) if self._clean(element, dummy=False) else None

    def _clean(self, element: DataElement, *, dummy: bool) -> bool:
        """Change an element in place, and say whether it stays."""
        tag, keyword = element.tag, element.keyword
        action = _ACTIONS.get(tag, "dummy" if dummy else None)
        if keyword in _KEPT_DATES | _KEPT_TIMES:
            action = None
        unknown = not keyword or tag.is_private or tag.group >> 8 in (0x50, 0x60) or tag.element == 0
        if unknown or action == "remove" or (element.VR in _BINARY and keyword != "PixelData"):
            return False
        if action == "empty":
            element.clear()
        elif element.VR == "SQ":
            for item in element.value:
                for inner in list(item):
                    if not self._clean(inner, dummy=action == "dummy"):
                        del item[inner.tag]
        elif not element.is_empty and keyword != "SpecificCharacterSet":
            self._replace(element, action == "dummy")
        return True

    def _replace(self, element: DataElement, dummy: bool) -> None:
        if element.VR in (*_TEXT, "CS", "UI", "DA", "DT", "TM", "AS"):
            several = isinstance(element.value, MultiValue)
            values = [
                self._value(element, str(value), dummy) for value in (element.value if several else [element.value])
            ]
            element.value = values if several else values[0]

    def _value(self, element: DataElement, value: str, dummy: bool) -> Any:
        if element.VR == "UI":
            return value if re.fullmatch(rf"{re.escape(_STANDARD_UIDS)}[\d.]{{1,24}}", value) else self.key.uid(value)
        if element.VR in ("DA", "DT"):
            with suppress(ValueError, OverflowError):
                day = datetime.date.fromisoformat(value[:8] if value[:8].isdigit() else value.replace(".", "-"))
                return f"{day + self.shift:%Y%m%d}" + (value[8:14] if value[8:14].isdigit() else "")
            return ""
        if element.VR == "TM":
            return value if element.keyword in _KEPT_TIMES and re.fullmatch(r"[\d.]+", value) else "000000"
        if element.VR == "AS":
            return "000D"
        harmless = element.VR == "CS" or element.keyword in _KEPT_TEXT
        is_nameless = value in _STANDARD_TERMS or not self.known.search(value)
        return value if harmless and is_nameless and not dummy else _DUMMY
