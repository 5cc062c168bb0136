"""What the product asks of a PACS, and which of a patient's series there are earlier chest scans."""

import datetime
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydicom import Dataset

from bayeslung.runtime.errors import BayeslungError
from bayeslung.scans.patient import Patient, read_day

Level = Literal["STUDY", "SERIES"]

_MOST_STUDIES = 3
_FEWEST_SLICES = 20
_OF_STUDIES = (
    *("StudyInstanceUID", "StudyDate", "StudyDescription"),
    *("IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
)
_OF_SERIES = ("SeriesInstanceUID", "SeriesDescription", "BodyPartExamined", "NumberOfSeriesRelatedInstances")
_CHEST = re.compile(r"chest|thora|torax|lung|pulm|whole.?body|ldct|ctpa|\bcap\b", re.IGNORECASE)
_ELSEWHERE = re.compile(
    r"head|brain|skull|sinus|neck|spine|abdo|pelvi|liver|kidney|knee|\bhip\b|shoulder|wrist|ankle|foot|extremit",
    re.IGNORECASE,
)
_NOT_AXIAL = re.compile(r"scout|topogram|locali[sz]er|dose.?(report|info)|\b(mip|minip|cor|sag)(\b|onal|ittal)", re.I)


class Archive(Protocol):
    """Each method raises `BayeslungError` unless it was done in full."""

    @property
    def address(self) -> str: ...

    def store(self, files: Iterable[bytes]) -> None: ...

    def find(self, level: Level, keys: dict[str, str], wanted: Sequence[str]) -> list[Dataset]: ...

    def retrieve(self, series: ArchivedSeries, keep: Callable[[bytes], None]) -> None: ...


@dataclass(frozen=True)
class ArchivedSeries:
    """`slices` is 0 if the PACS does not say."""

    study_uid: str
    uid: str
    slices: int


def earlier_chest_series(archive: Archive, patient: Patient, day: datetime.date) -> list[ArchivedSeries]:
    """One for each of the latest few days before `day`, the earliest first."""
    if re.search(r"[*?\\]", patient.id):
        raise BayeslungError("The patient's ID holds a character that a query would take for a wildcard.")
    studies = archive.find("STUDY", {"PatientID": patient.id}, _OF_STUDIES)
    dated = [(read_day(study.get("StudyDate")) or day, study) for study in studies if _is_of(study, patient)]
    chosen: dict[datetime.date, ArchivedSeries] = {}
    for then, study in sorted(dated, key=lambda pair: pair[0], reverse=True):
        if then < day and then not in chosen and len(chosen) < _MOST_STUDIES and (best := _best(archive, study)):
            chosen[then] = best
    return list(reversed(chosen.values()))


def _is_of(study: Dataset, patient: Patient) -> bool:
    """A PACS may match an ID loosely, and may hold two people under one."""
    named = Patient.of(study)
    return named.id == patient.id and not named.differences(patient)


def _best(archive: Archive, study: Dataset) -> ArchivedSeries | None:
    """The axial series with the most slices. One that names only another part of the body is the last choice."""
    study_uid = str(study.get("StudyInstanceUID") or "")
    if not study_uid:
        return None
    candidates = []
    for series in archive.find("SERIES", {"StudyInstanceUID": study_uid, "Modality": "CT"}, _OF_SERIES):
        description, body_part = _words(series, "SeriesDescription"), _words(series, "BodyPartExamined")
        slices = int(series.get("NumberOfSeriesRelatedInstances") or 0)
        if series.get("Modality") != "CT" or _NOT_AXIAL.search(description) or 0 < slices < _FEWEST_SLICES:
            continue
        if _may_be_chest(description, body_part, _words(study, "StudyDescription")):
            # A scanner can give every series of a study the protocol's body part, so the description also counts alone.
            rank = (_may_be_chest(description, body_part), _may_be_chest(description))
            candidates.append((rank, slices, str(series.SeriesInstanceUID)))
    if not candidates:
        return None
    _, slices, uid = max(candidates)
    return ArchivedSeries(study_uid, uid, slices)


def _words(answer: Dataset, keyword: str) -> str:
    return str(answer.get(keyword) or "").replace("_", " ")


def _may_be_chest(*texts: str) -> bool:
    return any(map(_CHEST.search, texts)) or not any(map(_ELSEWHERE.search, texts))
