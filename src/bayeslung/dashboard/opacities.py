"""A case's pneumonia result. The networks run once a reading, and the share follows the nodules that are accepted."""

import threading
from dataclasses import replace

from cachetools import LRUCache, cached

from bayeslung.assessing.pneumonia import Pneumonia, gradable_maps
from bayeslung.dashboard.outlines import Outlines
from bayeslung.dashboard.readings import stored_marks, stored_outline, stored_volume
from bayeslung.dashboard.records import CaseRecord
from bayeslung.dashboard.scan_records import OpacityRecord, ScanRecord
from bayeslung.dashboard.site import Site
from bayeslung.measure.lung_maps import LungMaps
from bayeslung.measure.lungs import NoLungsError


def with_pneumonia(site: Site, case: str, record: CaseRecord, new_outlines: Outlines) -> CaseRecord:
    """Measured if it is wanted and not up to date. `new_outlines` are not in the database yet.

    Raises:
        NoLungsError: If it is wanted, and the scan shows too little lung.
    """
    scan = record.scan
    assert scan
    is_wanted = (site.grades or scan.pneumonia) if record.pneumonia is None else record.pneumonia
    if not is_wanted:
        return replace(record, scan=replace(scan, pneumonia=None, pneumonia_review=[]))
    accepted = [mark for mark in record.nodules if mark.state == "accepted"]
    keys = [mark.outline for mark in accepted]
    if scan.pneumonia and scan.pneumonia_without == keys:
        return record
    files, volume = site.files(case, scan.revision), stored_volume(site, case, scan)
    if not files.has_maps:
        files.save_maps(gradable_maps(volume, site.device))
    outlines = [mark.outline for mark in stored_marks(site, case, accepted, new_outlines)]
    found = Pneumonia.of(files.maps(volume), outlines)
    scan = replace(
        scan, pneumonia=OpacityRecord.of(found.opacity), pneumonia_review=found.review, pneumonia_without=keys
    )
    return replace(record, scan=scan)


def with_pneumonia_or_why_not(site: Site, case: str, record: CaseRecord, new_outlines: Outlines) -> CaseRecord:
    """A scan that cannot be graded may still have nodules to read."""
    assert record.scan
    try:
        return with_pneumonia(site, case, record, new_outlines)
    except NoLungsError as error:
        return replace(record, scan=replace(record.scan, pneumonia_review=[f"opacities were not measured. {error}"]))


def shown_maps(site: Site, case: str, record: CaseRecord) -> LungMaps | None:
    """Those that its share was measured in."""
    scan = record.scan
    return _maps(site, case, scan) if scan and scan.pneumonia else None


@cached(
    LRUCache(3),
    key=lambda site, case, scan: (site, case, scan.signature, *scan.pneumonia_without),
    lock=threading.Lock(),
)
def _maps(site: Site, case: str, scan: ScanRecord) -> LungMaps:
    outlines = [stored_outline(site, case, key) for key in scan.pneumonia_without]
    return site.files(case, scan.revision).maps(stored_volume(site, case, scan)).with_nodules(outlines)
