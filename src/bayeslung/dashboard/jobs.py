"""The worker process: it reads each case that is due, and sends results that are owed. A job fails alone."""

import logging
import os
import re
import shutil
import signal
import sqlite3
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from bayeslung.dashboard.cases import Case
from bayeslung.dashboard.comparing import COMPARING, compared_again, is_up_to_date, queue_later_scans
from bayeslung.dashboard.database import Columns, Row
from bayeslung.dashboard.errors import ConflictError, NoCaseError, storage_problem
from bayeslung.dashboard.fetching import RETRY_SECONDS, owes_fetch, with_earlier_fetched
from bayeslung.dashboard.housekeeping import compress_next, delete_expired
from bayeslung.dashboard.layout import LOCK_FILE
from bayeslung.dashboard.linking import linked
from bayeslung.dashboard.opacities import with_pneumonia_or_why_not
from bayeslung.dashboard.records import CaseRecord
from bayeslung.dashboard.rereading import reread
from bayeslung.dashboard.results import (
    SENT,
    SENT_UNSEARCHED,
    no_result_columns,
    result_columns,
    sent_message,
    unprompted_result,
)
from bayeslung.dashboard.sending import send
from bayeslung.dashboard.site import Site
from bayeslung.dashboard.unpacking import unpack
from bayeslung.runtime.errors import BayeslungError, InputError
from bayeslung.runtime.parallel import start_child
from bayeslung.runtime.progress import log

_POLL_SECONDS, _RETRY_SECONDS, _RESEND_SECONDS = 0.1, 5, 60
_EXPIRY_SECONDS = 600
_MOST_ATTEMPTS = 3
_NICENESS = 15  # readers go first


def work(site: Site) -> None:
    start_child(logging.INFO)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    silence_headers()
    os.nice(_NICENESS)
    next_expiry = time.monotonic()
    while True:
        try:
            (site.folder / LOCK_FILE).touch()
            if time.monotonic() >= next_expiry:
                next_expiry += _EXPIRY_SECONDS
                delete_expired(site)
            if not (run_next(site) or compress_next(site)):
                time.sleep(_POLL_SECONDS)
        except (OSError, sqlite3.OperationalError) as error:
            log.warning("The worker waits, as %s.", storage_problem(error))
            time.sleep(_RETRY_SECONDS)


def silence_headers() -> None:
    """pydicom quotes a malformed value when it warns of one, and that may be a name."""
    logging.getLogger("pydicom").disabled = True
    logging.getLogger("highdicom").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="pydicom|highdicom")


def run_next(site: Site) -> bool:
    """Do the job that has been due longest, if any is. It stays due until it ends, so a killed one is done again."""
    database = site.database
    case = database.next_due()
    if case is None:
        return False
    with suppress(NoCaseError):  # it was deleted meanwhile
        with database.writing():
            row = database.row(case)
            database.update(case, attempts=row.attempts + 1)
            if row.status != "ready":
                database.update(
                    case, status="working", message=COMPARING if row.message == COMPARING else "Reading the scan"
                )
        outcome = _attend(site, row) if row.status == "ready" else _read(site, row)
        _until_stored(lambda: _finish(site, row, outcome))
    database.checkpoint()
    return True


def _finish(site: Site, row: Row, outcome: Columns) -> None:
    with site.database.writing():
        if site.database.row(row.id).arrivals == row.arrivals:  # or else more has come, and it is queued again
            site.database.update(row.id, **outcome)
        if outcome.get("status") == "failed":
            # A result from fewer slices must not stand for the series as it is now.
            site.database.update(row.id, **no_result_columns(row.record))
            queue_later_scans(site, row.id)


def _until_stored(store: Callable[[], None]) -> None:
    """If a job's end went unrecorded for lack of room, it would count as one that stopped the worker."""
    while True:
        try:
            return store()
        except sqlite3.OperationalError as error:
            log.warning("The worker waits, as %s.", storage_problem(error))
            time.sleep(_RETRY_SECONDS)


def _read(site: Site, row: Row) -> Columns:
    """A failure that leaves `attempts` above 0 was not the files' fault, and is tried again at the next start."""
    if row.attempts >= _MOST_ATTEMPTS:
        return _failed(row, "Reading it stopped the worker three times; there may be too little memory.", attempts=1)
    try:
        with site.holding(row.id):
            unpack(site, site.database.row(row.id))
            _update(site, row.id)
        return _ready(site, site.database.row(row.id))
    except NoCaseError:
        raise
    except InputError as error:
        return _failed(row, re.sub(rf"(Scan|Mask) {re.escape(str(site.folder))}.*?: ", "", str(error)), attempts=0)
    except (OSError, sqlite3.OperationalError) as error:
        message = f"It will be tried again, as {storage_problem(error)}."
        return {"status": "waiting", "message": message, "attempts": 0, "due": time.time() + _RETRY_SECONDS}
    except Exception as error:  # its text could quote a header
        return _failed(row, f"It could not be read ({type(error).__name__}).", attempts=1)


def _update(site: Site, case: str) -> None:
    """Each step is stored when it ends, and is skipped if what it rests on has not changed."""
    database = site.database
    row = database.row(case)
    record, before = row.record, row.record.scan
    read = reread(site, case, record)
    if read and not read.is_new:
        record, read = read.record, None
        database.update(case, record=record.text())
    if read:
        record = read.record
        with database.writing():
            database.forget_steps(case)
            database.save(case, record, read.outlines, **read.columns, **no_result_columns(record))
        if before:
            shutil.rmtree(site.files(case, before.revision).folder, ignore_errors=True)
    elif row.assessment and is_up_to_date(site, case, record):
        return
    record = with_earlier_fetched(site, row, record) if read or not row.assessment else record
    record, outlines = compared_again(site, case, linked(site, case, record))
    if outlines or (record.pneumonia is not None and not read):
        record = with_pneumonia_or_why_not(site, case, record, outlines)
    record, results = _concluded(site, record, row)
    with database.writing():
        database.save(case, record, outlines, **results)
        queue_later_scans(site, case)


def _concluded(site: Site, record: CaseRecord, row: Row) -> tuple[CaseRecord, Columns]:
    """Inputs that fitted the scan as it was must not fail it as it is, since a failed case cannot be edited."""
    try:
        return record, result_columns(site, record, row.sent)
    except InputError as error:
        of_nodules = {f"{one.id}:{name}": value for one in record.nodules for name, value in one.inputs.items()}
        marks = [replace(mark, inputs={}) for mark in record.marks]
        record = replace(record, marks=marks, set_aside=record.set_aside | of_nodules)
        record = record.with_inputs_set_aside(f"the inputs no longer fit, and are set aside: {error}")
        return record, result_columns(site, record, row.sent)


def _ready(site: Site, row: Row) -> Columns:
    assert row.assessment
    log.info("Case %s is ready.", row.id)
    record, sent = row.record, row.sent
    message = sent_message(site, record, row.assessment, sent)
    due = time.time() if _owes_result(site, row, message) else _next_fetch(site, row)
    return {"status": "ready", "message": message, "attempts": 0, "due": due}


def _owes_result(site: Site, row: Row, message: str) -> bool:
    assert row.assessment
    may_go = site.pacs and row.source == "dicom" and unprompted_result(site, row.record, row.assessment)
    return bool(may_go) and message not in (SENT, SENT_UNSEARCHED)


def _next_fetch(site: Site, row: Row) -> float | None:
    return time.time() + RETRY_SECONDS if owes_fetch(site, row) else None


def _attend(site: Site, row: Row) -> Columns:
    """A ready case is due when the PACS is owed its result, or did not answer for its earlier scans."""
    if owes_fetch(site, row) and row.attempts < _MOST_ATTEMPTS:
        with suppress(ConflictError, OSError, sqlite3.OperationalError):  # the result stands, with its warning
            if with_earlier_fetched(site, row, row.record).has_fetched:
                Case(site, row.id).mark_fetched()
                return {"attempts": 0, "status": "waiting", "due": time.time()}
    is_owed = _owes_result(site, row, row.message)
    outcome: Columns = _send(site, row) if is_owed or not row.record.fetch_warning else {"attempts": 0, "due": None}
    return outcome | {"due": outcome["due"] or _next_fetch(site, row)}


def _failed(row: Row, message: str, attempts: int) -> Columns:
    log.warning("Case %s failed.", row.id)
    return {"status": "failed", "message": message, "attempts": attempts, "due": None}


def _send(site: Site, row: Row) -> Columns:
    done: Columns = {"attempts": 0, "due": None}
    later: Columns = {"attempts": 0, "due": time.time() + _RESEND_SECONDS}
    if site.pacs is None or row.message in (SENT, SENT_UNSEARCHED):
        return done
    if row.attempts >= _MOST_ATTEMPTS:
        return done | {"message": "Not sent: it stopped the worker three times."}
    try:
        send(Case(site, row.id), only_as_received=True)
    except NoCaseError:
        raise
    except ConflictError:
        return later
    except InputError as error:
        return done | {"message": f"Not sent: {error}"}
    except BayeslungError as error:
        return later | {"message": f"Not sent: {error}"}
    except (OSError, sqlite3.OperationalError) as error:
        return later | {"message": f"Not sent: {storage_problem(error)}."}
    except Exception as error:  # its text could quote a header
        log.warning("The result of case %s could not be sent.", row.id)
        return done | {"message": f"Not sent: its results could not be made ({type(error).__name__})."}
    return done
