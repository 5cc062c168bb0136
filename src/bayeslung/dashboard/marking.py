"""What a user can do to a case's nodules: add, correct, confirm, pair and remove. Nothing here stores anything."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bayeslung.assessing.marks import MOST_NODULES, Mark, drawn_mark, same_as, with_free_id
from bayeslung.assessing.pipeline import Reading
from bayeslung.assessing.retouching import Stroke, drawn_by_hand, retouched
from bayeslung.clinical.facts import SIZES
from bayeslung.dashboard.comparing import compared
from bayeslung.dashboard.editing import nodule_of, with_descriptors_in_place
from bayeslung.dashboard.errors import ConflictError
from bayeslung.dashboard.linking import links_of
from bayeslung.dashboard.outlines import Outlines, stored_mark
from bayeslung.dashboard.readings import stored_marks, stored_reading
from bayeslung.dashboard.records import CaseRecord
from bayeslung.dashboard.scan_records import PairingRecord
from bayeslung.dashboard.site import Site
from bayeslung.runtime.errors import InputError

AUTOMATIC, NEW = "automatic", "new"
"""The pairings other than with an earlier nodule's ID."""

Changed = tuple[CaseRecord, Outlines]


@dataclass(eq=False)
class Marking:
    """One change to a case's marks. `outlines` are those that it has made."""

    site: Site
    case: str
    record: CaseRecord
    outlines: dict[str, bytes] = field(default_factory=dict)

    def click(self, point_mm: list[float], *, insist: bool) -> Changed:
        self._add(self._reading.click(point_mm, insist=insist))
        return self._compared()

    def draw(self, stroke: Stroke) -> Changed:
        self._add(drawn_by_hand(stroke, self._reading.volume.grid))
        return self._compared()

    def add_masks(self, marks: Sequence[Mark]) -> Changed:
        """A mask takes the place of any outline that its nodule has."""
        for mark in marks:
            self._add(replace(mark, is_kept=True), overrules=True)
        return self._compared()

    def retouch(self, nodule_id: str, strokes: Sequence[Stroke], looser: int) -> Changed:
        """Sizes that were typed go, or the new outline would change nothing."""
        old, nodules = nodule_of(self.record, nodule_id), self._nodules
        own = nodules[self.record.nodules.index(old)]
        inputs = {name: value for name, value in own.inputs.items() if name not in SIZES}
        margin = old.restored_finding().descriptors["margin"].probabilities
        mark = replace(retouched(own, strokes, looser, margin), inputs=inputs)
        if other := same_as(mark, (one for one in nodules if one is not own)):
            raise InputError(f"The outline would take in nodule {nodules.index(other) + 1}. Remove that one first.")
        new, self.outlines[new.outline] = stored_mark(mark, self._reading.examine(mark))
        self.record = self.record.with_mark(old, replace(new, pairing=old.pairing))
        return self._compared()

    def pair(self, nodule_id: str, earlier: str) -> Changed:
        """An earlier nodule has one successor, and only that one goes on under its ID."""
        record, nodule = self.record, nodule_of(self.record, nodule_id)
        links = links_of(self.site, self.case, record)
        if not links:
            raise InputError("This case is not compared with an earlier scan. Choose one first.")
        if earlier not in (AUTOMATIC, NEW, *(one.id for one in links[0].row.record.nodules)):
            raise InputError("The earlier scan has no such nodule.")
        pairing = PairingRecord(links[0].row.id, None if earlier == NEW else earlier)
        for rival in (one for one in record.marks if one.pairing == pairing and earlier != NEW):
            record = record.with_mark(rival, replace(rival, pairing=None))
        taken = [one.id for own in (record, *(link.row.record for link in links)) for one in own.marks]
        inherited = {one.id for link in links for one in link.row.record.marks}
        changed = replace(nodule, pairing=None if earlier == AUTOMATIC else pairing)
        if nodule.id in inherited:
            (mark,) = stored_marks(self.site, self.case, [nodule])
            changed = replace(changed, id=with_free_id(drawn_mark(mark.outline), taken).id, tracking_uid=None)
        return compared(self.site, self.case, record.with_mark(nodule, changed), {}, renames=True)

    @property
    def _reading(self) -> Reading:
        assert self.record.scan
        return stored_reading(self.site, self.case, self.record.scan)

    @property
    def _nodules(self) -> list[Mark]:
        return stored_marks(self.site, self.case, self.record.nodules, self.outlines)

    def _add(self, mark: Mark, *, overrules: bool = False) -> None:
        record, nodules = self.record, self._nodules
        if outlined := same_as(mark, nodules):
            if outlined.state != "proposed" and not overrules:
                raise InputError(f"That is nodule {nodules.index(outlined) + 1}, which is outlined already.")
            # It takes the place of the search's proposal.
            mark = replace(mark, id=outlined.id, tracking_uid=outlined.tracking_uid, inputs=outlined.inputs)
            nodules.remove(outlined)
        if len(nodules) >= MOST_NODULES:
            raise InputError(f"A case can hold {MOST_NODULES} nodules. Remove one first.")

        # A nodule that was removed, and is marked again, is still the same one.
        dismissed = [one for one in record.marks if one.state == "dismissed"]
        if not outlined and (former := same_as(mark, stored_marks(self.site, self.case, dismissed))):
            mark = replace(mark, id=former.id, tracking_uid=former.tracking_uid)
        mark = with_free_id(mark, [nodule.id for nodule in nodules])
        others = [one for one in record.marks if one.id != mark.id or (one.origin == "mask" and one in dismissed)]

        added, self.outlines[added.outline] = stored_mark(mark, self._reading.examine(mark))
        self.record = with_descriptors_in_place(replace(record, marks=[*others, added]))

    def _compared(self) -> Changed:
        if self.record.prior is None:
            return self.record, self.outlines
        return compared(self.site, self.case, self.record, self.outlines)


def with_confirmed(record: CaseRecord, nodule_id: str) -> CaseRecord:
    nodule = nodule_of(record, nodule_id)
    return record.with_mark(nodule, replace(nodule, state="accepted"))


def without_nodule(record: CaseRecord, nodule_id: str) -> CaseRecord:
    nodule = nodule_of(record, nodule_id)
    return record.with_mark(nodule, replace(nodule, state="dismissed", inputs={}, finding=None, pairing=None))


def without_possible(record: CaseRecord, point_mm: list[float]) -> CaseRecord:
    near = [one for one in record.possible if one.is_at(point_mm)]
    if not near:
        raise ConflictError("No possible nodule is listed there. It may have been dismissed meanwhile.")
    nearest = min(near, key=lambda one: math.dist(one.centre_mm, point_mm))
    return replace(record, dismissed_possible=[*record.dismissed_possible, nearest])
