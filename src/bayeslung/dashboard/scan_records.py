"""What the dashboard stores of a scan and its nodules. Like those of `records.py`, these types are the format."""

import datetime
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, Self

from bayeslung.assessing.findings import Finding, ScanFindings
from bayeslung.assessing.result import Descriptor, Estimate
from bayeslung.assessing.search_results import Detection, Possible, Search
from bayeslung.dashboard.growth_records import GrowthRecord
from bayeslung.measure.growth import Growth
from bayeslung.measure.opacity import Opacity
from bayeslung.scans.patient import Patient

Typed = dict[str, str | bool | int | float | None]
"""Inputs as the user typed them. None is a blank that overrules the header."""

_SAME_CANDIDATE_MM = 3


@dataclass(frozen=True)
class PatientRecord:
    """Keyed hashes of all but the sex."""

    id: str = ""
    issuer: str = ""
    issuer_uri: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""

    def restored(self) -> Patient:
        return Patient(**asdict(self))


@dataclass(frozen=True)
class DescriptorRecord:
    value: str
    source: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class EstimateRecord:
    mean: float
    low: float | None
    high: float | None
    outcome: str
    population: str
    threshold: float | None
    histogram: list[int]
    histogram_top: float


@dataclass(frozen=True)
class DetectionRecord:
    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, detection: Detection) -> Self:
        return cls(detection.mean, detection.low, detection.high)


@dataclass(frozen=True)
class PossibleRecord:
    centre_mm: list[float]
    image: int | None
    diameter_mm: float
    detection: DetectionRecord

    def restored(self) -> Possible:
        detection = Detection(**asdict(self.detection))
        return Possible(centre_mm=self.centre_mm, image=self.image, diameter_mm=self.diameter_mm, detection=detection)

    def is_at(self, point_mm: list[float]) -> bool:
        return math.dist(self.centre_mm, point_mm) <= _SAME_CANDIDATE_MM

    def repeats(self, seen: PossibleRecord) -> bool:
        """Whether it is what was `seen` before. Late slices can show that to be only the tip of something larger."""
        return self.is_at(seen.centre_mm) and self.diameter_mm <= seen.diameter_mm + _SAME_CANDIDATE_MM


@dataclass(frozen=True, kw_only=True)
class SearchRecord:
    threshold: float
    found: int
    nodules: int
    false_marks: float
    is_partial: bool
    withheld: str | None


@dataclass(frozen=True, kw_only=True)
class OpacityRecord:
    share: float
    share_low: float
    share_high: float
    ground_glass_share: float
    consolidation_share: float
    right_share: float
    left_share: float
    lung_ml: float
    grade: str
    grade_chances: dict[str, float]
    lobes: dict[str, float]
    lobe_scores: dict[str, int]
    severity_score: int | None
    mass_ml: float
    fluid_ml: float
    presumes: str

    @classmethod
    def of(cls, opacity: Opacity) -> Self:
        return cls(**asdict(opacity))


ByModel = dict[str, dict[str, EstimateRecord]]


@dataclass(frozen=True, kw_only=True)
class FindingRecord:
    centre_mm: list[float]
    image: int | None = None
    measured: dict[str, float]
    sizes: dict[str, list[float]]
    descriptors: dict[str, DescriptorRecord]
    growth: GrowthRecord | None
    models: ByModel
    review: list[str]

    @classmethod
    def of(cls, finding: Finding) -> Self:
        return cls(
            centre_mm=finding.centre_mm,
            image=finding.image,
            measured=finding.measured,
            sizes=finding.sizes,
            descriptors={name: DescriptorRecord(**asdict(own)) for name, own in finding.descriptors.items()},
            growth=GrowthRecord.of(finding.growth),
            models=estimate_records(finding.models),
            review=finding.review,
        )


@dataclass(frozen=True)
class PairingRecord:
    """A reader's `Pairing`. It holds only while `case` is the earlier scan."""

    case: str
    earlier_id: str | None


@dataclass(frozen=True, kw_only=True)
class MarkRecord:
    """A nodule.

    Attributes:
        outline: The key of its row in the table of outlines.
        finding: None once it is dismissed.
        tracking_uid: If it comes from an earlier study. It is the product's own.
    """

    id: str
    origin: Literal["mask", "click", "detected", "edited"]
    state: Literal["proposed", "accepted", "dismissed"]
    outline: str
    point_mm: list[float] | None
    inputs: Typed
    finding: FindingRecord | None
    detection: DetectionRecord | None = None
    is_insisted: bool = False
    tracking_uid: str | None = None
    edited_from: Literal["mask", "click", "detected", "edited"] | None = None
    margin_before: dict[str, float] | None = None
    is_kept: bool = False
    pairing: PairingRecord | None = None

    def restored_detection(self) -> Detection | None:
        return Detection(**asdict(self.detection), confirmed=self.state == "accepted") if self.detection else None

    def restored_finding(self) -> Finding:
        assert self.finding
        growth = self.finding.growth
        return Finding(
            id=self.id,
            tracking_uid=self.tracking_uid,
            origin=self.origin,
            detection=self.restored_detection(),
            centre_mm=self.finding.centre_mm,
            image=self.finding.image,
            measured=self.finding.measured,
            sizes=self.finding.sizes,
            descriptors={name: Descriptor(**asdict(own)) for name, own in self.finding.descriptors.items()},
            growth=growth.restored() if growth else None,
            models=_estimates(self.finding.models),
            review=self.finding.review,
        )

    def with_growth(self, growth: Growth | None) -> Self:
        if self.finding is None:
            return self
        return replace(self, finding=replace(self.finding, growth=GrowthRecord.of(growth)))


@dataclass(frozen=True, kw_only=True)
class ScanRecord:
    """One reading of the case's files.

    Attributes:
        revision: How many readings there have been. It names the folder of the voxels.
        signature: Of the files that were read.
        listing: Of all the case's files, with those of its other series, when that was last found to hold.
        series_key: A keyed hash of the UID of the series that was read.
        pseudonym: Blank unless the scan is DICOM.
        shifted_date: The day of the scan, moved by the shift that the site's key gives this pseudonym.
        header: The age and sex that the header states.
        review: The models' reasons, and the masks and marks that could not be used.
        has_stale_marks: Whether an outline of an earlier reading stands in for one that could not be made again.
        pneumonia_without: The keys of the outlines that are left out of the opacified share.
    """

    revision: int
    signature: str
    listing: str = ""
    series_key: str = ""
    pseudonym: str
    patient: PatientRecord
    shifted_date: datetime.date | None
    description: dict[str, str | float | list[int] | list[float]]
    header: dict[str, str | int | float]
    series: int | None = None
    models: ByModel
    review: list[str]
    has_stale_marks: bool = False
    search: SearchRecord | None = None
    possible: list[PossibleRecord] = field(default_factory=list)
    search_review: list[str] = field(default_factory=list)
    pneumonia: OpacityRecord | None = None
    pneumonia_review: list[str] = field(default_factory=list)
    pneumonia_without: list[str] = field(default_factory=list)

    def with_search(self, whole: ScanFindings) -> Self:
        possible = [
            PossibleRecord(one.centre_mm, one.image, one.diameter_mm, DetectionRecord.of(one.detection))
            for one in whole.possible
        ]
        search = SearchRecord(**asdict(whole.search)) if whole.search else None
        return replace(self, search=search, possible=possible, search_review=whole.search_review)

    def restored_findings(self) -> ScanFindings:
        """Without the possible nodules, since the case knows which of those a reader has dismissed."""
        return ScanFindings(
            description=self.description,
            header=dict(self.header),
            series=self.series,
            models=_estimates(self.models),
            review=self.review,
            search=Search(**asdict(self.search)) if self.search else None,
            search_review=self.search_review,
            pneumonia=Opacity(**asdict(self.pneumonia)) if self.pneumonia else None,
            pneumonia_review=self.pneumonia_review,
        )


def estimate_records(models: dict[str, dict[str, Estimate]]) -> ByModel:
    return {
        model: {name: EstimateRecord(**asdict(own)) for name, own in classes.items()}
        for model, classes in models.items()
    }


def _estimates(models: ByModel) -> dict[str, dict[str, Estimate]]:
    return {
        model: {name: Estimate(**asdict(own)) for name, own in classes.items()} for model, classes in models.items()
    }
