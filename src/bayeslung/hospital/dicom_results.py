"""The SEG and the report of an assessment, as the next version of those that were issued before."""

import io
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import highdicom as hd
import pydicom
from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.uid import Comprehensive3DSRStorage, generate_uid

from bayeslung.assessing.result import Assessment
from bayeslung.assessing.signature import Signature
from bayeslung.hospital.dicom_report import report_content
from bayeslung.hospital.dicom_segmentation import segmentation_of, segments_of
from bayeslung.hospital.exports import SEG_FILE, SR_FILE
from bayeslung.hospital.source_series import MANUFACTURER, SourceSeries, valid_header
from bayeslung.measure.lung_maps import LungMaps
from bayeslung.runtime.errors import InputError
from bayeslung.scans.dicom_files import DAMAGE
from bayeslung.scans.volume import Outline


@dataclass(frozen=True)
class ReportUids:
    """All that is needed to name a report as a predecessor."""

    series: str
    instance: str


@dataclass(frozen=True, eq=False)
class Issued:
    """One DICOM object of ours, as the bytes of its file and its header."""

    content: bytes
    header: Dataset

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        file = io.BytesIO()
        dataset.save_as(file, enforce_file_format=True)
        return cls(file.getvalue(), dataset)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if the file is not there, or is not ours."""
        with suppress(*DAMAGE, InvalidDicomError):
            content = path.read_bytes()
            header = pydicom.dcmread(io.BytesIO(content), stop_before_pixels=True)
            if header.get("Manufacturer") == MANUFACTURER:
                return cls(content, header)
        return None

    @property
    def uids(self) -> ReportUids:
        return ReportUids(str(self.header.SeriesInstanceUID), str(self.header.SOPInstanceUID))


@dataclass(frozen=True, kw_only=True)
class History:
    """What was issued for a series before.

    Attributes:
        segmentation, report: The latest ones.
        in_pacs: The report that a PACS holds as the current one, which may be older than `report`.
        tracking_uids: By nodule ID, those that went out before they followed from the ID.
    """

    segmentation: Issued | None = None
    report: Issued | None = None
    in_pacs: ReportUids | None = None
    tracking_uids: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def in_folder(cls, folder: Path, series: SourceSeries) -> Self:
        """The results in a folder, unless they are of another series."""
        report = Issued.read(folder / SR_FILE)
        if report and series.uid not in _series_in_evidence(report.header):
            report = None
        return cls(segmentation=Issued.read(folder / SEG_FILE), report=report)

    @property
    def predecessors(self) -> list[ReportUids]:
        named = [self.in_pacs, self.report.uids if self.report else None]
        return list(dict.fromkeys(filter(None, named)))


@dataclass(frozen=True)
class DicomResults:
    """Without a nodule or an opacity there is no SEG."""

    segmentation: Issued | None
    report: Issued

    def files(self) -> dict[str, bytes]:
        named = {SEG_FILE: self.segmentation, SR_FILE: self.report}
        return {name: issued.content for name, issued in named.items() if issued}


def dicom_results(
    assessment: Assessment,
    outlines: Sequence[Outline],
    series: SourceSeries,
    history: History,
    maps: LungMaps | None = None,
    signature: Signature | None = None,
) -> DicomResults:
    """What has not changed is returned as it was issued. Any other report is new, and names its predecessors.

    With a `signature`, the report is verified and final.

    Raises:
        InputError: If there is nothing to report, or the series' headers cannot be referred to.
    """
    if not (outlines or assessment.pneumonia or assessment.search or signature or history.predecessors):
        raise InputError(
            "DICOM results are of nodules or of pneumonia. No nodule is outlined, and pneumonia was not asked for."
        )
    try:
        with warnings.catch_warnings():
            # The source's own values are copied as they are, and a warning would quote them.
            warnings.filterwarnings("ignore", module="highdicom|pydicom")
            return _results(assessment, [outline.central for outline in outlines], series, history, maps, signature)
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        problem = type(error).__name__
        raise InputError(f"DICOM results cannot be made from this series' headers ({problem}).") from error


def _results(
    assessment: Assessment,
    outlines: list[Outline],
    series: SourceSeries,
    history: History,
    maps: LungMaps | None,
    signature: Signature | None,
) -> DicomResults:
    tracking_uids = series.tracking_uids(assessment, history.tracking_uids)
    segmentation, evidence = None, [valid_header(series.instances[0])]
    if segments := segments_of(assessment, outlines, maps, series, tracking_uids):
        dataset, images = segmentation_of(assessment, segments, series)
        evidence = [*images, dataset]
        is_unchanged = history.segmentation and history.segmentation.uids.instance == dataset.SOPInstanceUID
        segmentation = history.segmentation if is_unchanged else Issued.of(dataset)

    content = [*series.identity(), json.dumps(assessment.to_dict(), sort_keys=True)]
    content += [segmentation.uids.instance] if segmentation else []
    content += signature.lines() if signature else []
    if history.report and _holds(history.report.header, content):
        return DicomResults(segmentation, history.report)
    series_uid = generate_uid()
    report = hd.sr.Comprehensive3DSR(
        evidence,
        report_content(assessment, series, segmentation.header if segmentation else None, tracking_uids, signature),
        series_instance_uid=series_uid,
        series_number=9002,
        sop_instance_uid=_report_uid(series_uid, content),
        instance_number=1,
        is_complete=True,
        **(_verification(signature) if signature else {}),
        previous_versions=[_reference(uids, series) for uids in history.predecessors] or None,
        manufacturer=MANUFACTURER,
        manufacturer_model_name=MANUFACTURER,
        software_versions=assessment.version,
        series_description="bayeslung assessment (research use)",
        specific_character_set="ISO_IR 192",
    )
    return DicomResults(segmentation, Issued.of(report))


def _verification(signature: Signature) -> dict[str, Any]:
    """`Doe, Jane` has a family name and a given one. Any other name is kept whole, as the family name."""
    family, _, given = _short_text(re.sub("[=^]", " ", signature.name), 63).partition(",")
    return {
        "is_verified": True,
        "is_final": True,
        "verifying_observer_name": f"{family.strip()}^{given.strip()}",
        "verifying_organization": _short_text(signature.organisation, 64) or "Not stated",
    }


def _short_text(text: str, most_bytes: int) -> str:
    """A backslash would start a second value."""
    return " ".join(text.replace("\\", " ").split()).encode()[:most_bytes].decode(errors="ignore")


def _report_uid(series_uid: str, content: list[str]) -> str:
    """New for each report, since its series is. From it, a report can be told to hold some content or not."""
    return generate_uid(entropy_srcs=[series_uid, *content])


def _holds(report: Dataset, content: list[str]) -> bool:
    return bool(report.SOPInstanceUID == _report_uid(report.SeriesInstanceUID, content))


def _series_in_evidence(report: Dataset) -> set[str]:
    keywords = ("CurrentRequestedProcedureEvidenceSequence", "PertinentOtherEvidenceSequence")
    studies = [study for keyword in keywords for study in report.get(keyword, ())]
    return {one.SeriesInstanceUID for study in studies for one in study.ReferencedSeriesSequence}


def _reference(uids: ReportUids, series: SourceSeries) -> Dataset:
    reference = Dataset()
    reference.StudyInstanceUID = series.study_uid
    reference.SeriesInstanceUID = uids.series
    reference.SOPClassUID = Comprehensive3DSRStorage
    reference.SOPInstanceUID = uids.instance
    return reference
