"""The shapes of the API's requests and answers, for validation and for OpenAPI."""

import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, StrictBool, model_validator

from bayeslung.assessing.result import Assessment
from bayeslung.assessing.retouching import Stroke
from bayeslung.assessing.wording import AssessmentWords
from bayeslung.dashboard.captions import SeriesEntry
from bayeslung.dashboard.database import Source, Standing, Status
from bayeslung.dashboard.recalls import State
from bayeslung.dashboard.users import NAME_LENGTH
from bayeslung.reports.then_and_now import VolumeChart
from bayeslung.scans.acquisition import Plane


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("a number is needed, and not true or false")
    return value


Number = BeforeValidator(_no_truth_value)
Value = Annotated[str, Field(max_length=200)] | StrictBool | int | FiniteFloat | None
Inputs = Annotated[dict[str, Value], Field(description="As `assess --set` takes them. Null takes one back.")]
Point = Annotated[
    list[Annotated[float, Field(ge=-1e6, le=1e6), Number]],
    Field(min_length=3, max_length=3, description="X, Y and Z in LPS millimetres."),
]
LABEL_LENGTH = 200


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class CaseChanges(_Request):
    inputs: Inputs = {}
    setting: Literal["screening", "incidental"] | None = None
    prior: str | None = Field(
        None, max_length=64, description="The case of an earlier scan, in place of the patient's latest. Null is none."
    )
    prior_days: Annotated[int, Field(ge=0, le=36_500), Number] | None = Field(
        None, description="In place of the DICOM dates, for that earlier scan only."
    )
    pneumonia: StrictBool | None = Field(
        None, description="Whether to measure the opacities. Null leaves it to the site."
    )
    label: str | None = Field(None, max_length=LABEL_LENGTH)
    follow_up_closed: StrictBool = Field(False, description="Whether its follow-up is seen to, and no longer awaited.")


class SeriesChoice(_Request):
    key: str = Field(max_length=64, description="From the case's `every_series`.")


class Signing(_Request):
    name: str | None = Field(None, max_length=NAME_LENGTH, description="Only with the shared token.")
    comment: str = Field("", max_length=2000, description="It is printed in the report, and kept in the database.")


class NoduleChanges(_Request):
    inputs: Inputs


class Click(_Request):
    at: Point
    insist: StrictBool = Field(False, description="Outline it even if it seems to be no nodule, and flag it.")


class PossibleNodule(_Request):
    at: Point = Field(description="Its `centre_mm`, from the assessment's `possible`.")


class BrushStroke(_Request):
    points: list[Point] = Field(min_length=1, max_length=2000)
    radius_mm: Annotated[float, Field(ge=0.1, le=40), Number]
    plane: Plane | None = Field(None, description="To paint only that slice. Otherwise the brush is a ball.")
    erases: StrictBool = False

    def as_stroke(self) -> Stroke:
        return Stroke(self.points, self.radius_mm, self.plane, self.erases)


class Retouch(_Request):
    strokes: list[BrushStroke] = Field([], max_length=50)
    looser: Annotated[int, Field(ge=-20, le=20), Number] = Field(0, description="Steps of 0.5 mm; tighter if negative.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.strokes or self.looser):
            raise ValueError("it has neither a stroke nor a step")
        return self


class EarlierNodule(_Request):
    earlier: str = Field(max_length=64, description="The `id` of a nodule of the earlier scan, `new` or `automatic`.")


class Identity(BaseModel):
    """Each is blank if it is not known, or identities are hidden."""

    name: str
    patient_id: str
    birth_date: str
    accession: str
    date: str
    description: str
    file: str


class FollowUp(BaseModel):
    state: State
    first: datetime.date | None = None
    last: datetime.date | None = None


class Listed(BaseModel):
    id: str
    added: float = Field(description="Seconds since 1970.")
    status: Status
    message: str
    source: Source = Field(description="`fetched` is an earlier scan from the PACS.")
    patient: str = Field(description="A keyed hash; blank unless the scan is DICOM.")
    label: str
    age: float | None
    sex: str | None
    nodules: int
    risk: float | None = Field(description="The highest of its nodules'.")
    risk_low: float | None
    risk_high: float | None
    review: int = Field(description="How many reasons there are.")
    next_step: str
    risk_words: str = Field(description="The risk and its interval, as reports round them.")
    reading: Standing = Field(description="`changed` is since it was signed.")
    searched: bool = Field(description="If not, `nodules` counts only those that someone marked.")
    follow_up: FollowUp | None
    caption: Identity
    file_notes: list[str] = Field(description="They name the uploaded files that were not used.")
    version: int = Field(description="Send it as `If-Match`, and a change gets 409 if the case has changed since.")


class Page(BaseModel):
    total: int
    cases: list[Listed]
    warnings: list[str] = Field(description="About the data folder.")
    free_bytes: int


class Session(BaseModel):
    user: str | None = Field(description="Null for the shared token.")
    hides_identities: bool
    keep_days: float | None


class Health(BaseModel):
    status: Literal["ok", "failing"]
    problems: list[str]
    waiting: int = Field(description="How many jobs are due.")
    free_bytes: int


class LastStep(BaseModel):
    what: str
    user: str


class MarkState(BaseModel):
    state: Literal["proposed", "accepted"]
    outline: str = Field(description="Its key among the case's outlines.")
    rank: int = Field(description="0 is the most suspicious.")
    earlier: str = Field(description="As a reader gave it, or `automatic`.")
    chart: VolumeChart | None


class Described(Listed):
    revision: int
    inputs: Inputs
    set_aside: Inputs = Field(description="Typed before, and no longer used. The review says why.")
    setting: str | None
    prior: str | None
    prior_days: int | None
    assessment: Assessment | None
    words: AssessmentWords | None = Field(None, description="The assessment in the words of the report.")
    grid: dict | None = Field(None, description="`affine` takes slice, row and column to LPS millimetres.")
    series: str
    every_series: list[SeriesEntry]
    signatures: list[list[str]] = Field(description="The lines of each, from the first.")
    undo: LastStep | None
    redo: LastStep | None
    marks: list[MarkState] = Field([], description="One for each nodule.")
    nodule_inputs: list[Inputs] = []
    has_attribution: bool = False
    is_dicom: bool = False
    has_dicom_results: bool = False
    can_send: bool = False
