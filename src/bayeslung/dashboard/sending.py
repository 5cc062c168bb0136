"""A case's results for the hospital: as files to download, and sent to the PACS. Signed ones never change."""

from dataclasses import replace
from pathlib import Path

from bayeslung.assessing.signature import Signature
from bayeslung.dashboard import audit
from bayeslung.dashboard.cases import Case
from bayeslung.dashboard.database import Row
from bayeslung.dashboard.describing import report
from bayeslung.dashboard.errors import ConflictError, NoCaseError
from bayeslung.dashboard.layout import REPORT_FILE
from bayeslung.dashboard.opacities import shown_maps
from bayeslung.dashboard.originals import Originals
from bayeslung.dashboard.readings import stored_marks
from bayeslung.dashboard.records import CaseRecord, SentRecord
from bayeslung.dashboard.results import read_assessment, result_hash, sent_message, unprompted_result
from bayeslung.hospital.dicom_results import DicomResults, History, Issued, ReportUids, dicom_results
from bayeslung.hospital.exports import FHIR_FILE, NOT_DICOM, SEG_FILE, SR_FILE
from bayeslung.hospital.fhir import fhir_bundle
from bayeslung.hospital.source_series import SourceSeries
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import json_bytes, write_bytes

_NO_SEG = "A SEG is of nodules or opacities, and none is outlined."


def exported_file(case: Case, name: str, signature: int | None = None) -> bytes:
    """As `assess` writes it, or as it was signed. `signature` 0 is the first one, and by default the current one."""
    if case.hides_identities and (name != REPORT_FILE or signature is not None):
        raise InputError("That file names the patient, and identities are hidden.")
    row = case.settled() if signature is None else case.row()
    if signature is None and row.reading == "signed" and not case.hides_identities:
        signature = len(row.record.signatures) - 1
    if signature is not None:
        return _signed_file(case, row, name, signature).read_bytes()
    if name == REPORT_FILE:
        return report(case, row).encode()
    with case.site.holding(case.id):
        row = case.ready()
        assert row.assessment
        series = _series(case, row)
        if name == FHIR_FILE:
            return _fhir(row, series, None)
        files = _issue(case, row.sent, row.record, row.assessment, series).files()
    if name not in files:
        raise InputError(_NO_SEG)
    return files[name]


def current_files(case: Case, row: Row, signature: Signature) -> dict[str, bytes]:
    """While the case is held: every export that it can have, under that signature."""
    assert row.assessment
    series = _series(case, row)
    dicom = _issue(case, row.sent, row.record, row.assessment, series, signature).files() if series else {}
    return dicom | {FHIR_FILE: _fhir(row, series, signature)}


def send(case: Case, *, only_as_received: bool = False) -> None:
    """Send the report, and the SEG unless the PACS has it. Without the button, only what no user has touched goes.

    Raises:
        InputError: If there is no PACS or nothing to send, or an unsigned report would replace a signed one.
        BayeslungError: If the PACS did not store it.
    """
    site = case.site
    if site.pacs is None:
        raise InputError("No PACS is configured. Start with --pacs TITLE@HOST:PORT.")
    case.ready()
    with site.holding(case.id):
        row = case.ready()
        assert row.assessment
        result = (
            unprompted_result(site, row.record, row.assessment) if only_as_received else (row.record, row.assessment)
        )
        if result is None:
            raise InputError("It was changed here before it could go, so it waits for the button.")
        series = _series(case, row)
        results = _signed_results(case, row) if row.record.signatures else _issue(case, row.sent, *result, series)
        destination = site.key.hash("pacs", site.pacs.address)
        stored = row.sent.segmentations if row.sent.destination == destination else []
        new = [one for one in [results.segmentation] if one and one.uids.instance not in stored]
        site.pacs.store([one.content for one in (*new, results.report)])
        sent = replace(
            row.sent,
            destination=destination,
            segmentations=[*stored, *(one.uids.instance for one in new)],
            report_series=results.report.uids.series,
            report=results.report.uids.instance,
            result=result_hash(*result),
            signatures=len(row.record.signatures),
        )
        with site.database.writing():
            now = site.database.row(case.id)
            site.database.update(case.id, sent=sent.text())
            audit.note(site, case.user, "sent", case.id, "signed" if sent.signatures else "not signed")
            if now.status == "ready" and now.assessment:
                site.database.update(case.id, message=sent_message(site, now.record, now.assessment, sent))


def _signed_file(case: Case, row: Row, name: str, signature: int) -> Path:
    if not 0 <= signature < len(row.record.signatures):
        raise NoCaseError("There is no such signature.")
    folder = case.site.signed(case.id, signature)
    if not (folder / REPORT_FILE).exists():
        raise InputError("The signed files are missing from the data folder. Restore them from a backup.")
    if not (folder / name).exists():
        raise InputError(_NO_SEG if (folder / SR_FILE).exists() else NOT_DICOM)
    return folder / name


def _signed_results(case: Case, row: Row) -> DicomResults:
    if row.reading != "signed":
        raise InputError("It has changed since it was signed. Sign the addendum, and then send it.")
    file = _signed_file(case, row, SR_FILE, len(row.record.signatures) - 1)
    segmentation, signed = Issued.read(file.with_name(SEG_FILE)), Issued.read(file)
    if signed is None:
        raise InputError("The signed report is damaged. Restore it from a backup.")
    return DicomResults(segmentation, signed)


def _fhir(row: Row, series: SourceSeries | None, signature: Signature | None) -> bytes:
    assert row.assessment
    day = series.date if series else None
    return json_bytes(fhir_bundle(read_assessment(row.assessment), series, day, row.sent.tracking_uids, signature))


def _series(case: Case, row: Row) -> SourceSeries | None:
    scan, originals = row.record.scan, Originals(case.site, case.id)
    if not (scan and scan.pseudonym):
        return None
    stack = originals.source(scan.series_key).stack if originals.slices else None
    if stack is None:
        raise InputError("The scan's original files are missing from the data folder. Add the scan again.")
    series = SourceSeries(stack.instances)
    if case.site.key.hidden(series.patient).differences(scan.patient.restored()):
        case.site.database.queue(case.id, 0)
        raise ConflictError("Its files now name another patient, and are being read again. Try again shortly.")
    return series


def _issue(
    case: Case,
    sent: SentRecord,
    record: CaseRecord,
    assessment: str,
    series: SourceSeries | None,
    signature: Signature | None = None,
) -> DicomResults:
    """They are kept beside the originals, so that the next ones can follow them."""
    if series is None:
        raise InputError(NOT_DICOM)
    folder = case.site.issued(case.id)
    history = replace(
        History.in_folder(folder, series),
        in_pacs=ReportUids(sent.report_series, sent.report) if sent.report else None,
        tracking_uids=sent.tracking_uids,
    )
    outlines = [mark.outline for mark in stored_marks(case.site, case.id, record.nodules)]
    maps = shown_maps(case.site, case.id, record)
    results = dicom_results(read_assessment(assessment), outlines, series, history, maps, signature)
    if results.report is not history.report or results.segmentation is not history.segmentation:
        for name, content in results.files().items():
            write_bytes(folder / name, content, private=True)
    return results
