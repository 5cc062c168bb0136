"""The cases of a version 1 folder, as the records that came after it."""

import datetime
import json
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from pydicom.uid import generate_uid

from bayeslung.assessing.marks import Doubt
from bayeslung.dashboard.comparing import compared_again
from bayeslung.dashboard.originals import Identity, Originals
from bayeslung.dashboard.outlines import outline_bytes
from bayeslung.dashboard.records import CaseRecord, PriorRecord, SentRecord
from bayeslung.dashboard.results import SENT, no_result_columns, result_columns, result_hash
from bayeslung.dashboard.scan_records import FindingRecord, MarkRecord, ScanRecord
from bayeslung.dashboard.site import Site
from bayeslung.runtime.errors import InputError
from bayeslung.scans.dicom_files import Instance
from bayeslung.scans.dicom_series import scan_date
from bayeslung.scans.patient import age_in_years
from bayeslung.scans.volume import Outline, place_text

Json = dict[str, Any]

_FINDING, _SCAN = TypeAdapter(FindingRecord), TypeAdapter(ScanRecord)


def convert_cases(site: Site) -> None:
    """Within `writing`, once the tables have their present shape."""
    connection = site.database.connection
    pseudonyms = dict(connection.execute("SELECT id, patient FROM cases ORDER BY added").fetchall())
    connection.execute("UPDATE cases SET patient = ''")  # of two people who shared one, the first keeps it
    for case, pseudonym in pseudonyms.items():
        _migrate_case(site, dict(site.database.row(case).columns) | {"patient": pseudonym})
    for case in site.database.ids("prior IS NOT NULL AND status = 'ready'"):
        _check_prior(site, case)


def _migrate_case(site: Site, row: Json) -> None:
    """Version 1 stored the pipeline's own types, knew a nodule only by its number, and a patient only by an ID."""
    case, state = row["id"], json.loads(row["record"])
    originals = Originals(site, case)
    first = originals.first_slice()
    identity = originals.identity(first.patient) if first and row["patient"] else Identity(row["patient"])
    scan = _scan(site, row, state, identity, first)
    marks, outlines, lost = _marks(site, case, state)
    # Values from the header were stored as if they had been typed, and one that was taken back was simply gone.
    header = scan.header if scan else {}
    inputs = dict.fromkeys(header) | state.get("inputs", {})
    record = CaseRecord(
        scan=scan and replace(scan, review=[*scan.review, *lost]),
        marks=marks,
        inputs={name: value for name, value in inputs.items() if name not in header or header[name] != value},
        setting=state.get("setting"),
        prior=PriorRecord(case=state["prior"], days=state["prior_days"]) if state.get("prior") else None,
    )
    assessment = _with_ids(row["assessment"], state)
    sent = _sent(row, state, first)
    if assessment and sent.report and row["message"] == SENT:
        sent = replace(sent, result=result_hash(record, assessment))
    was_not_its_fault = row["message"].startswith(("It could not be read (", "Reading it stopped the worker"))
    attempts = int(bool(was_not_its_fault and originals.slices))
    columns = {"assessment": assessment, "sent": sent.text(), "patient": identity.pseudonym, "attempts": attempts}
    site.database.save(case, record, outlines, **columns)
    if lost and row["status"] == "ready":
        site.database.update(case, **no_result_columns(record))
        site.database.queue(case, 0)


def _scan(site: Site, row: Json, state: Json, identity: Identity, first: Instance | None) -> ScanRecord | None:
    findings = state.get("findings")
    if not findings:
        return None
    day, header = None, {}
    described = site.files(row["id"], state["revision"]).folder / "scan.json"
    if first:
        day = scan_date(first.header)
        stated = {"age": age_in_years(first.header, day), "sex": first.patient.sex}
        header = {name: value for name, value in stated.items() if value}
    elif described.exists() and (shifted := json.loads(described.read_bytes())["date"]):
        day = datetime.date.fromisoformat(shifted) - site.key.shift(row["patient"])
    return _SCAN.validate_python(
        {
            "revision": state["revision"],
            "signature": state["signature"],
            "pseudonym": identity.pseudonym,
            "patient": identity.patient,
            "shifted_date": day and day + site.key.shift(identity.pseudonym),
            "description": findings["scan"],
            "header": header,
            "models": findings["models"],
            "review": findings["review"],
        }
    )


def _marks(site: Site, case: str, state: Json) -> tuple[list[MarkRecord], dict[str, bytes], list[str]]:
    """Their records, their outlines, and a warning for each one whose outline's file is gone."""
    marks, outlines, lost = [], {}, []
    for nodule in state.get("nodules", ()):
        files, key, finding = site.files(case, state["revision"]), nodule["key"], nodule["finding"]
        try:
            with np.load(files.folder / f"nodule-{key}.npz") as arrays:
                outline = Outline.from_draws(arrays["masks"], files.layout().grid, tuple(arrays["start"].tolist()))
                doubt = Doubt(arrays["variance"], arrays["variance_start"]) if "variance" in arrays else None
        except FileNotFoundError:
            lost.append(f"the outline of the nodule at {place_text(finding['centre_mm'])} is missing; mark it again")
            continue
        outlines[key] = outline_bytes(outline, doubt)
        descriptors = {name: own for name, own in finding["descriptors"].items() if name != "change"}
        mark = MarkRecord(
            **_identity(nodule),
            state="accepted",
            outline=key,
            point_mm=nodule["at"],
            inputs=nodule["inputs"],
            finding=_FINDING.validate_python(finding | {"descriptors": descriptors}),
        )
        marks.append(mark)
    return marks, outlines, lost


def _identity(nodule: Json) -> Json:
    return {"id": f"n{nodule['key']}", "origin": "click" if nodule["at"] else "mask"}


def _with_ids(assessment: str | None, state: Json) -> str | None:
    """The result stays as it was shown, until the case is next changed."""
    if assessment is None:
        return None
    content = json.loads(assessment)
    pairs = zip(state["nodules"], content["nodules"], strict=True)
    return json.dumps(content | {"nodules": [_identity(nodule) | result for nodule, result in pairs]})


def _sent(row: Json, state: Json, first: Instance | None) -> SentRecord:
    """Version 1 made every UID from the result. If that is still the one in the PACS, its nodules keep theirs."""
    if not state.get("sent"):
        return SentRecord()
    _, series, report = state["sent"]
    tracking_uids = {}
    if first and row["assessment"]:
        content = [str(first.header.get("SeriesInstanceUID")), row["assessment"]]
        if generate_uid(entropy_srcs=[*content, "SR"]) == report:
            for number, nodule in enumerate(state["nodules"], start=1):
                tracking_uids[_identity(nodule)["id"]] = str(generate_uid(entropy_srcs=[*content, f"nodule {number}"]))
    return SentRecord(report_series=series, report=report, tracking_uids=tracking_uids)


def _check_prior(site: Site, case: str) -> None:
    """Version 1 kept verdicts from deleted scans and from other people's. Those are withdrawn, and the rest stay."""
    row = site.database.row(case)
    record = row.record
    assert record.prior
    assert record.scan
    earlier = site.database.find(record.prior.case)
    scan = earlier.record.scan if earlier and earlier.assessment else None
    if scan and scan.patient.restored().is_same(record.scan.patient.restored()):
        site.database.save(case, replace(record, prior=replace(record.prior, signature=scan.signature)), {})
        return
    try:
        checked, outlines = compared_again(site, case, record)
        results = {} if checked.marks == record.marks and checked.prior else result_columns(site, checked, row.sent)
    except InputError, OSError:
        site.database.queue(case, 0)
    else:
        site.database.save(case, checked, outlines, **results)
