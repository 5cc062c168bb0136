"""A case's stored scan and marks, as the pipeline takes them."""

import datetime
import threading
from dataclasses import replace

import psutil
from cachetools import LRUCache, cached

from bayeslung.assessing.marks import Mark
from bayeslung.assessing.pipeline import Reading
from bayeslung.dashboard.outlines import Outlines, read_outline_bytes, restored_mark
from bayeslung.dashboard.scan_records import MarkRecord, ScanRecord
from bayeslung.dashboard.site import Site
from bayeslung.models.lungs.finding import rough_lungs
from bayeslung.runtime import defaults
from bayeslung.scans.volume import Outline, Volume

_HELD_BYTES = min(2**31, psutil.virtual_memory().total // 8)


def true_date(site: Site, scan: ScanRecord | None) -> datetime.date | None:
    return scan.shifted_date - site.key.shift(scan.pseudonym) if scan and scan.shifted_date else None


@cached(
    LRUCache(_HELD_BYTES, getsizeof=lambda reading: reading.volume.voxels.nbytes),
    key=lambda site, case, scan: (site, case, scan.revision, scan.signature),
    condition=threading.Condition(),
)
def stored_reading(site: Site, case: str, scan: ScanRecord) -> Reading:
    """With its true date, and its patient as keyed hashes. Those that were used last stay in memory."""
    files = site.files(case, scan.revision)
    volume = replace(files.volume(), date=true_date(site, scan), patient=scan.patient.restored())
    lungs = files.lungs(volume)
    if lungs is not None and lungs.fluid is None:  # as a version 1 folder has them
        lungs = rough_lungs(volume)
    return Reading(volume, lungs, site.models, defaults.SEED)


def stored_volume(site: Site, case: str, scan: ScanRecord) -> Volume:
    return stored_reading(site, case, scan).volume


def stored_marks(site: Site, case: str, records: list[MarkRecord], new: Outlines | None = None) -> list[Mark]:
    """`new` are outlines that are not in the database yet."""
    contents = [(new or {}).get(record.outline) or site.database.outline(case, record.outline) for record in records]
    return list(map(restored_mark, records, contents, strict=True))


def stored_outline(site: Site, case: str, key: str) -> Outline:
    """For a key that no present mark need name."""
    outline, _ = read_outline_bytes(site.database.outline(case, key))
    return outline.central
