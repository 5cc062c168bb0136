"""Deleting a case, which must work on a full disk and leave no verdict that rested on it."""

import shutil
import sqlite3
import time
from contextlib import suppress

from bayeslung.dashboard import audit
from bayeslung.dashboard.arrivals import RECEIVING
from bayeslung.dashboard.comparing import is_up_to_date, queue_later_scans, without_prior
from bayeslung.dashboard.layout import RESERVE_FILE
from bayeslung.dashboard.results import result_columns
from bayeslung.dashboard.site import Site
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import write_bytes

DELETED = ".deleted-"
"""Before the name of a case's folder from the moment that its deletion began."""

_RESERVE_BYTES = 2**21


def delete_case(site: Site, case: str, user: str = "") -> None:
    """The files go first, since the database needs room to forget them. A crash leaves a sign of how far it got."""
    with site.holding(case), RECEIVING.of(case):
        site.database.row(case)
        (site.folder / RESERVE_FILE).unlink(missing_ok=True)
        sign = site.originals(DELETED + case)
        if site.originals(case).exists():
            shutil.rmtree(sign, ignore_errors=True)
            site.originals(case).rename(sign)
        sign.mkdir(exist_ok=True)
        finish_deletion(site, case, user)
    keep_reserve(site)


def finish_deletion(site: Site, case: str, user: str = "") -> None:
    database, sign = site.database, site.originals(DELETED + case)
    for folder in (*sign.iterdir(), site.readings(case)):
        shutil.rmtree(folder, ignore_errors=True)
    with database.writing() as connection:
        audit.note(site, user, "deleted", case)
        connection.execute("DELETE FROM cases WHERE id = ?", (case,))
        for later in database.ids("prior = ?", case):
            _forget_prior(site, later)
            queue_later_scans(site, later)
    shutil.rmtree(sign)
    with suppress(sqlite3.OperationalError):
        database.checkpoint(wait=True)


def keep_reserve(site: Site) -> None:
    """Hold a little room on the disk, which is given up so that a case can be deleted when there is no other."""
    reserve = site.folder / RESERVE_FILE
    if not reserve.exists():
        with suppress(OSError):
            write_bytes(reserve, bytes(_RESERVE_BYTES))


def _forget_prior(site: Site, case: str) -> None:
    row = site.database.row(case)
    if row.status == "ready":
        record = without_prior(row.record, "its case was deleted")
        with suppress(InputError):
            site.database.save(case, record, {}, **result_columns(site, record, row.sent))
            if is_up_to_date(site, case, record):
                return
    site.database.queue(case, max(time.time(), row.columns["due"] or 0))
