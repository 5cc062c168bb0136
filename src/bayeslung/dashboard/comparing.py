"""A case beside the cases of its earlier scans. A verdict lasts only as long as those stay what they were."""

from dataclasses import replace
from functools import lru_cache

from bayeslung.assessing.earlier import Earlier, Remembered, require_earlier
from bayeslung.assessing.follow_up import follow
from bayeslung.assessing.marks import Mark, tracking_uid
from bayeslung.assessing.pipeline import Reading
from bayeslung.dashboard.growth_records import ResolvedRecord
from bayeslung.dashboard.linking import MOST_EARLIER, Link, history_of, linked, links_of
from bayeslung.dashboard.originals import Originals
from bayeslung.dashboard.outlines import Outlines, stored_mark
from bayeslung.dashboard.readings import stored_marks, stored_reading, stored_volume
from bayeslung.dashboard.records import CaseRecord
from bayeslung.dashboard.scan_records import ScanRecord
from bayeslung.dashboard.site import Site
from bayeslung.measure.registration import Registration, register_lungs
from bayeslung.runtime.cache import text_hash
from bayeslung.runtime.errors import InputError

COMPARING = "Comparing it with its earlier scans"


def is_compared(site: Site, case: str, record: CaseRecord) -> bool:
    """Whether the growth that is stored is against the earlier scans as they are now."""
    if record.prior is None:
        return True
    links = links_of(site, case, record)
    is_there = site.database.find(record.prior.case) is not None
    is_same_scan = record.prior.signature == (links[0].scan.signature if links else "")
    return is_there and is_same_scan and record.prior.history in ("", history_of(links))


def is_up_to_date(site: Site, case: str, record: CaseRecord) -> bool:
    """Whether it is compared, and no nearer scan has come since."""
    return is_compared(site, case, record) and linked(site, case, record) == record


def queue_later_scans(site: Site, case: str) -> None:
    """Within `writing`: have the worker compare again each case that a change of this one reaches."""
    database, reached = site.database, {case}
    for _ in range(MOST_EARLIER):
        reached |= {later for one in reached for later in database.ids("prior = ?", one)}
    reached |= set(database.ids("patient != '' AND patient = (SELECT patient FROM cases WHERE id = ?)", case))
    for row in map(database.row, sorted(reached - {case})):
        if row.status == "ready" and not is_up_to_date(site, row.id, row.record):
            database.queue(row.id, 0)  # before new scans, as a reader may be waiting for it
            database.update(row.id, message=COMPARING)


def compared(
    site: Site, case: str, record: CaseRecord, new_outlines: Outlines, *, renames: bool = False
) -> tuple[CaseRecord, Outlines]:
    """With each nodule's growth, and any earlier nodule that the search missed. `new_outlines` are not stored yet.

    An ID that the PACS, an exported file or a signed report holds stays, unless a reader's correction `renames` it.

    Raises:
        InputError: If the scans are of different patients, or in the wrong order.
    """
    assert record.scan
    links, reading = links_of(site, case, record), stored_reading(site, case, record.scan)
    for link in links:
        require_earlier(reading.volume, stored_volume(site, link.row.id, link.scan), link.days)
    scans = [_earlier(site, case, record.scan, reading, link) for link in links]
    removed = [mark for mark in record.marks if mark.state == "dismissed"]
    marks, dismissed = (stored_marks(site, case, some, new_outlines) for some in (record.nodules, removed))
    marks = [replace(mark, pairing=record.pairing_of(own)) for mark, own in zip(marks, record.nodules, strict=True)]
    followed = follow(reading.volume, marks, scans, reading.seed, adds=bool(record.scan.search), dismissed=dismissed)

    added = [stored_mark(mark, reading.examine(mark)) for mark in followed.marks[len(marks) :]]
    record = replace(record, marks=[*record.marks, *(mark for mark, _ in added)])
    stored = site.database.row(case)
    has_gone_out = stored.sent.report or site.issued(case).exists()
    is_issued = (has_gone_out or record.signatures) and not renames
    issued = {mark.id for mark in stored.record.nodules}
    for nodule, mark, growth in zip(record.nodules, followed.marks, followed.growths, strict=True):
        keeps_id = is_issued and (nodule.outline not in new_outlines or nodule.id in issued)
        named = nodule if keeps_id else replace(nodule, id=mark.id, tracking_uid=mark.tracking_uid)
        record = record.with_mark(nodule, named.with_growth(growth))
    signature = links[0].scan.signature if links else ""
    record = replace(
        record,
        prior=record.prior and replace(record.prior, signature=signature, history=history_of(links)),
        prior_warning=None,
        resolved=list(map(ResolvedRecord.of, followed.resolved)),
        follow_up_review=followed.review,
    )
    return record, {**new_outlines, **{mark.outline: content for mark, content in added}}


def compared_again(site: Site, case: str, record: CaseRecord) -> tuple[CaseRecord, Outlines]:
    """After any of the scans has changed, when there is nobody to refuse a pair to."""
    if record.prior is None:
        return record, {}
    if site.database.find(record.prior.case) is None:
        return without_prior(record, "its case was deleted"), {}
    try:
        record, outlines = compared(site, case, record, {})
    except InputError as error:
        why = str(error).partition(". ")[0].replace("The earlier scan", "it").lower()
        return without_wrong_prior(record, why), {}
    if record.prior and not record.prior.signature:
        record = replace(record, prior_warning=_warning("its case could not be read"))
    return record, outlines


def without_prior(record: CaseRecord, why: str) -> CaseRecord:
    marks = [mark.with_growth(None) for mark in record.marks]
    return replace(record, marks=marks, prior=None, prior_warning=_warning(why), resolved=[], follow_up_review=[])


def without_wrong_prior(record: CaseRecord, why: str) -> CaseRecord:
    """No nodule goes on under the Tracking UID of one that is not its earlier self."""
    return without_prior(replace(record, marks=[replace(mark, tracking_uid=None) for mark in record.marks]), why)


def _warning(why: str) -> str:
    return f"the earlier scan is no longer used, as {why}; any growth that it showed is missing from this result"


def stored_registration(site: Site, case: str, scan: ScanRecord, link: Link) -> Registration:
    """It is kept with the reading, so that no further change of the case registers its scans again."""
    files, signature = site.files(case, scan.revision), text_hash(link.row.id, link.scan.signature)
    if found := files.registration(signature):
        return found
    reading, prior = stored_reading(site, case, scan), stored_reading(site, link.row.id, link.scan)
    found = register_lungs(reading.volume, prior.volume, reading.lungs, prior.lungs)
    files.save_registration(signature, found)
    return found


def _earlier(site: Site, case: str, scan: ScanRecord, now: Reading, link: Link) -> Earlier:
    then = stored_reading(site, link.row.id, link.scan)
    earlier = Earlier.of(then.volume, then.lungs, now.volume, now.lungs, stored_registration(site, case, scan, link))
    remembered = _remembered(site, case, scan.signature, link.row.id, link.scan.signature)
    earlier = replace(earlier, days=link.days, remembered=remembered)
    return earlier.with_marks(_issued_marks(site, link), has_issued_ids=True)


@lru_cache(maxsize=8 * MOST_EARLIER)
def _remembered(site: Site, *readings: str) -> Remembered:
    return Remembered()


def _issued_marks(site: Site, link: Link) -> list[Mark]:
    marks = stored_marks(site, link.row.id, link.row.record.nodules)
    first = Originals(site, link.row.id).first_slice(link.scan.series_key) if marks else None
    if first is None:
        return marks
    series_uid, issued = str(first.header.get("SeriesInstanceUID") or ""), link.row.sent.tracking_uids
    uids = [issued.get(mark.id) or mark.tracking_uid or tracking_uid(series_uid, mark.id) for mark in marks]
    return [replace(mark, tracking_uid=uid) for mark, uid in zip(marks, uids, strict=True)]
