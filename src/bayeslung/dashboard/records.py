"""What the dashboard stores of a case, in version 3 of the data folder.

These types are the format. They repeat some of the pipeline's on purpose, so that the pipeline can change while what
users have stored stays readable. A change here needs a step in `migration.py`, unless it adds a field with a default.
"""

import datetime
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from pydantic import TypeAdapter

from bayeslung.assessing.marks import Pairing
from bayeslung.assessing.signature import Signature
from bayeslung.dashboard.growth_records import ResolvedRecord
from bayeslung.dashboard.scan_records import MarkRecord, PossibleRecord, ScanRecord, Typed


@dataclass(frozen=True, kw_only=True)
class SignatureRecord:
    """A `Signature`, with the text that it stands under and the hash of its `result`."""

    name: str
    organisation: str
    at: datetime.datetime
    addendum: int
    comment: str
    withdrawn: list[str]
    added: list[str]
    before: list[str]
    findings: str
    impression: str
    result: str

    def restored(self) -> Signature:
        return Signature(**{name: value for name, value in asdict(self).items() if name in Signature.__annotations__})


@dataclass(frozen=True, kw_only=True)
class PriorRecord:
    """The earlier scan.

    Attributes:
        days: Between the two, if the user gave them. They belong to this earlier scan and no other.
        signature: Of the reading that was compared with; blank if none could be.
        history: A hash of all the earlier scans and their nodules, as they were then; blank from version 1.
        is_automatic: Whether it was linked by its date, and not chosen by a user.
    """

    case: str
    days: int | None = None
    signature: str = ""
    history: str = ""
    is_automatic: bool = False


@dataclass(frozen=True, kw_only=True)
class CaseRecord:
    """A case.

    Attributes:
        set_aside: Inputs that were typed, and may not be this patient's or no longer fit. They are only shown.
        inputs_warning: Why that happened, until the inputs are next changed.
        prior_warning: Why the earlier scan is not used, until one is next chosen.
        wants_no_prior: Whether a user chose to have none.
        has_fetched, fetch_warning: Whether the PACS was asked for earlier scans, or why that failed.
        pneumonia: Whether the opacities are to be measured, if a user said so. Otherwise the site decides.
        series: The key of the series that a user chose.
        has_additions: Whether a user uploaded more files to it.
        dismissed_possible: The possible nodules that a reader holds to be none. They outlive a new reading.
    """

    scan: ScanRecord | None = None
    marks: list[MarkRecord] = field(default_factory=list)
    inputs: Typed = field(default_factory=dict)
    setting: str | None = None
    prior: PriorRecord | None = None
    set_aside: Typed = field(default_factory=dict)
    inputs_warning: str | None = None
    prior_warning: str | None = None
    wants_no_prior: bool = False
    resolved: list[ResolvedRecord] = field(default_factory=list)
    follow_up_review: list[str] = field(default_factory=list)
    has_fetched: bool = False
    fetch_warning: str | None = None
    pneumonia: bool | None = None
    series: str = ""
    has_additions: bool = False
    signatures: list[SignatureRecord] = field(default_factory=list)
    dismissed_possible: list[PossibleRecord] = field(default_factory=list)

    @classmethod
    def read(cls, text: str) -> CaseRecord:
        return _CASE.validate_json(text)

    def text(self) -> str:
        return _CASE.dump_json(self).decode()

    @property
    def nodules(self) -> list[MarkRecord]:
        """The marks that are assessed, in the order of their numbers."""
        return [mark for mark in self.marks if mark.state != "dismissed"]

    @property
    def possible(self) -> list[PossibleRecord]:
        """The search's possible nodules, without those that were dismissed."""
        found = self.scan.possible if self.scan else []
        return [one for one in found if not any(map(one.repeats, self.dismissed_possible))]

    @property
    def has_chosen_prior(self) -> bool:
        return self.wants_no_prior or bool(self.prior and not self.prior.is_automatic)

    @property
    def is_as_received(self) -> bool:
        """Whether the result follows from the received files alone, with nothing that a user chose."""
        chosen = self.inputs or self.setting or self.has_chosen_prior or self.pneumonia is not None or self.series
        is_touched = self.is_being_read or self.has_additions or chosen
        return bool(self.scan and not self.scan.has_stale_marks and not is_touched)

    @property
    def is_being_read(self) -> bool:
        """Whether a reader has signed it, or has had a say in its nodules."""
        as_found = all(mark.origin == "mask" or mark.state == "proposed" for mark in self.nodules)
        described = any(mark.inputs or mark.is_kept or mark.pairing for mark in self.nodules)
        removed = any(mark.origin != "click" and mark.state == "dismissed" for mark in self.marks)
        return bool(self.signatures or self.dismissed_possible) or not as_found or described or removed

    def pairing_of(self, mark: MarkRecord) -> Pairing | None:
        holds = mark.pairing and self.prior and mark.pairing.case == self.prior.case
        return Pairing(mark.pairing.earlier_id) if mark.pairing and holds else None

    def with_choices_of(self, upload: CaseRecord) -> Self:
        """With what a user gave when they added the same study again."""
        return replace(
            self,
            inputs=self.inputs | upload.inputs,
            setting=upload.setting or self.setting,
            pneumonia=self.pneumonia if upload.pneumonia is None else upload.pneumonia,
            set_aside=self.set_aside | upload.set_aside,
        )

    def with_history_of(self, now: CaseRecord) -> Self:
        """An earlier state of the case, with what has happened since and cannot be undone."""
        return replace(
            self,
            scan=self.scan and now.scan and replace(self.scan, listing=now.scan.listing),
            has_fetched=now.has_fetched,
            fetch_warning=now.fetch_warning,
            series=now.series,
            has_additions=now.has_additions,
            signatures=now.signatures,
        )

    def without_search(self) -> Self:
        """As if its scan had never been searched."""
        scan = self.scan and replace(self.scan, search=None, possible=[], search_review=[])
        marks = [mark for mark in self.marks if mark.origin != "detected"]
        return replace(self, scan=scan, marks=marks, resolved=[] if self.scan and self.scan.search else self.resolved)

    def with_mark(self, old: MarkRecord, new: MarkRecord) -> Self:
        return replace(self, marks=[new if mark.outline == old.outline else mark for mark in self.marks])

    def with_inputs_set_aside(self, why: str) -> Self:
        return replace(self, inputs={}, set_aside=self.set_aside | self.inputs, inputs_warning=why)


@dataclass(frozen=True, kw_only=True)
class SentRecord:
    """What a PACS holds of a case. All of these UIDs are the product's own.

    Attributes:
        destination: The PACS that has the `segmentations`.
        result: A hash of the result that the report holds.
        signatures: How many it had.
        tracking_uids: By nodule, those that went out from version 1, where they did not follow from its ID.
    """

    destination: str = ""
    segmentations: list[str] = field(default_factory=list)
    report_series: str = ""
    report: str = ""
    result: str = ""
    signatures: int = 0
    tracking_uids: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, text: str) -> SentRecord:
        return _SENT.validate_json(text)

    def text(self) -> str:
        return _SENT.dump_json(self).decode()


_CASE, _SENT = TypeAdapter(CaseRecord), TypeAdapter(SentRecord)
