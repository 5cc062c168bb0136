"""From a case's record to its assessment, by the quick half of the pipeline, and to what the worklist shows of it."""

import json
from dataclasses import asdict, replace

from pydantic import TypeAdapter

from bayeslung.assessing.conclusions import Request, conclude
from bayeslung.assessing.inputs import check_names_and_values, describes_a_nodule, told_in
from bayeslung.assessing.result import Assessment
from bayeslung.assessing.wording import AdviceWords
from bayeslung.dashboard.database import Columns
from bayeslung.dashboard.recalls import earliest_months
from bayeslung.dashboard.records import CaseRecord, SentRecord
from bayeslung.dashboard.scan_records import Typed
from bayeslung.dashboard.site import Site
from bayeslung.runtime import defaults
from bayeslung.runtime.cache import text_hash
from bayeslung.runtime.errors import InputError, listing

SENT = "Sent to the PACS"
SENT_UNSEARCHED = "Sent to the PACS, without the results of the search"
SIGNED_SINCE = "Signed since it was sent to the PACS"
OUTDATED = "Changed since it was sent to the PACS"


_ASSESSMENT = TypeAdapter(Assessment)


def assessment_of(site: Site, record: CaseRecord) -> Assessment:
    """Raises `InputError` if the inputs contradict each other."""
    assert record.scan
    given = dict(record.inputs)
    for number, nodule in enumerate(record.nodules, start=1):
        given |= {f"{number}:{name}": value for name, value in nodule.inputs.items()}
    usable = {key: value for key, value in given.items() if _is_usable(site, key, value, len(record.nodules))}
    warnings = [warning for warning in (record.inputs_warning, record.prior_warning, record.fetch_warning) if warning]
    if unusable := [key for key in given if key not in usable]:
        warnings.append(f"these inputs are kept, but nothing that is loaded can use them now: {listing(unusable)}")
    request = Request(
        given=usable,
        models=site.models,
        setting=record.setting,
        guidelines=site.guidelines,
        seed=defaults.SEED,
        warnings=warnings,
    )
    whole = replace(
        record.scan.restored_findings(),
        possible=[one.restored() for one in record.possible],
        resolved=[gone.restored() for gone in record.resolved],
        follow_up_review=record.follow_up_review,
    )
    return conclude(whole, [nodule.restored_finding() for nodule in record.nodules], request)


def result_columns(site: Site, record: CaseRecord, sent: SentRecord) -> Columns:
    assessment = assessment_of(site, record)
    text = _text_of(assessment)
    person = told_in(assessment.given)
    highest = assessment.highest_risk
    return {
        "assessment": text,
        **standing_columns(site, record, text, sent),
        **recall_columns(record, assessment),
        "age": person.get("age"),
        "sex": person.get("sex"),
        "nodules": len(assessment.nodules),
        "risk": highest and highest.mean,
        "risk_low": highest and highest.low,
        "risk_high": highest and highest.high,
        "review": len(assessment.review) + sum(len(nodule.review) for nodule in assessment.nodules),
        "next_step": _next_step(assessment),
    }


def no_result_columns(record: CaseRecord) -> Columns:
    """Of a case that is read again, or has failed. What was signed before still stands."""
    return {
        **dict.fromkeys(("assessment", "risk", "risk_low", "risk_high", "recall_from", "recall_by")),
        "review": 0,
        "next_step": "",
        "reading": "changed" if record.signatures else "unread",
        "searched": False,
    }


def standing_columns(site: Site, record: CaseRecord, assessment: str, sent: SentRecord) -> Columns:
    """Whether this very result is signed, and whether it is sent."""
    reading = "unread"
    if record.signatures:
        reading = "signed" if record.signatures[-1].result == result_hash(record, assessment) else "changed"
    return {"reading": reading, "message": sent_message(site, record, assessment, sent)}


def recall_columns(record: CaseRecord, assessment: Assessment) -> Columns:
    """What was looked for, when, and when to look again."""
    first, last = earliest_months(assessment.next_step) or (None, None)
    day = record.scan and record.scan.shifted_date
    return {"searched": assessment.is_searched, "day": day and day.isoformat(), "recall_from": first, "recall_by": last}


def unprompted_result(site: Site, record: CaseRecord, assessment: str) -> tuple[CaseRecord, str] | None:
    """What may go to the PACS without the button: an untouched case, and unless the site asks, none of its search."""
    allowed = record if site.sends_unread else record.without_search()
    has_result = allowed.nodules or (allowed.scan and (allowed.scan.search or allowed.scan.pneumonia))
    if not (record.is_as_received and has_result):
        return None
    return allowed, assessment if allowed == record else _text_of(assessment_of(site, allowed))


def sent_message(site: Site, record: CaseRecord, assessment: str, sent: SentRecord) -> str:
    if not sent.report:
        return ""
    if sent.result == result_hash(record, assessment):
        return SENT if sent.signatures == len(record.signatures) else SIGNED_SINCE
    unprompted = unprompted_result(site, record, assessment)
    return SENT_UNSEARCHED if unprompted and sent.result == result_hash(*unprompted) else OUTDATED


def _text_of(assessment: Assessment) -> str:
    return json.dumps(assessment.to_dict(), allow_nan=False)


def _next_step(assessment: Assessment) -> str:
    steps = [AdviceWords.of(advice).brief for advice in assessment.next_step[:1]]
    grades = [f"Opacities: {assessment.pneumonia.grade}"] if assessment.pneumonia else []
    return " · ".join(steps + grades)


def result_hash(record: CaseRecord, assessment: str) -> str:
    """Of what a report says, and of whom."""
    assert record.scan
    return text_hash(asdict(record.scan.patient), json.dumps(json.loads(assessment), sort_keys=True))


def read_assessment(text: str) -> Assessment:
    return _ASSESSMENT.validate_json(text)


def shown_inputs(record: CaseRecord) -> Typed:
    """What the user typed, and what the header says of the rest."""
    every = {**(record.scan.header if record.scan else {}), **record.inputs}
    return {name: value for name, value in every.items() if value is not None}


def _is_usable(site: Site, key: str, value: object, nodules: int) -> bool:
    """One was checked when it was typed, but its model may not be loaded now, or a second nodule may have come."""
    try:
        check_names_and_values({key: value}, site.models.with_inputs())
    except InputError:
        return False
    return not (nodules > 1 and describes_a_nodule(key))
