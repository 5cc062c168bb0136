"""The parts of a data folder, and the lock by which processes take turns at them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DATABASE_FILE, KEY_FILE = "worklist.sqlite", "site.key"
ORIGINALS, SCANS = "identifiable", "scans"
REPORT_FILE = "report.html"
RESERVE_FILE = "reserve"
LOCK_FILE = "lock"
"""The server holds it, and the worker touches it between jobs to show that it lives."""


@contextmanager
def folder_lock(folder: Path, *, exclusive: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
