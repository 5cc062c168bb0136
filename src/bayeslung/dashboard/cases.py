"""One case, as a request sees and changes it."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from bayeslung.assessing.vocabulary import within_a_sentence
from bayeslung.dashboard import audit, editing, marking
from bayeslung.dashboard.captions import Caption
from bayeslung.dashboard.comparing import COMPARING, compared_again, is_compared, is_up_to_date, queue_later_scans
from bayeslung.dashboard.database import Columns, Row
from bayeslung.dashboard.deletion import delete_case
from bayeslung.dashboard.errors import ConflictError
from bayeslung.dashboard.linking import linked
from bayeslung.dashboard.marking import Changed, Marking
from bayeslung.dashboard.opacities import with_pneumonia
from bayeslung.dashboard.outlines import Outlines
from bayeslung.dashboard.readings import stored_reading
from bayeslung.dashboard.records import CaseRecord
from bayeslung.dashboard.results import no_result_columns, result_columns
from bayeslung.dashboard.scan_files import ScanFiles
from bayeslung.dashboard.site import CaseLocks, Site
from bayeslung.dashboard.undoing import Stack, Step, add_step, last_step, take_step
from bayeslung.dashboard.worklist import Worklist
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.phrases import joined_words

_CHANGING = CaseLocks()
_AT_ONCE = threading.Semaphore(2)  # outlines and registrations, which take the memory
_PREPARING = threading.Lock()
_PATIENCE_SECONDS, _POLL_SECONDS = 60, 0.05
_STALE = "The case was changed since you last saw it. Look at it again, and repeat your change if it still applies."
_CALLED = {
    "setting": "setting",
    "prior": "earlier scan",
    "prior_days": "days between",
    "pneumonia": "pneumonia result",
    "label": "label",
    "follow_up_closed": "follow-up",
}


@dataclass(frozen=True, eq=False)
class Case:
    """A case, for one user or, if `user` is blank, for the worker.

    Attributes:
        seen: The versions that the user may have been looking at. If any are given, it must still be at one.
    """

    site: Site
    id: str
    seen: Collection[str] = ()
    user: str = ""
    hides_identities: bool = False

    @property
    def worklist(self) -> Worklist:
        return Worklist(self.site, self.hides_identities)

    def row(self) -> Row:
        row = self.site.database.row(self.id)
        if self.seen and str(row.version) not in self.seen:
            raise ConflictError(_STALE)
        return row

    def ready(self) -> Row:
        row = self.row()
        if row.status == "failed":
            raise ConflictError(self.worklist.in_users_names(self.id, row.message))
        if row.status != "ready":
            raise ConflictError("Its scan is still being read. Try again shortly.")
        return row

    def settled(self) -> Row:
        """Ready, after any comparison that is under way. Another case's arrival is no reason to refuse a change."""
        end = time.monotonic() + _PATIENCE_SECONDS
        while self.site.database.row(self.id).message == COMPARING and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
        return self.ready()

    def files(self, record: CaseRecord) -> ScanFiles:
        if record.scan is None:
            raise ConflictError("Its scan has not been read.")
        return self.site.files(self.id, record.scan.revision)

    def edit(self, changes: Mapping[str, Any]) -> None:
        """Of `inputs`, `setting`, `prior`, `prior_days`, `pneumonia`, `label` and `follow_up_closed`."""
        columns = editing.changed_columns(changes)
        inputs = editing.checked_changes(self.site, changes.get("inputs") or {})
        names = [*map(within_a_sentence, inputs), *(_CALLED[name] for name in changes if name in _CALLED)]
        what = f"changed the {joined_words(names)}" if names else "assessed it again"

        def change(record: CaseRecord) -> Changed:
            outlines: Outlines = {}
            if inputs:
                record = editing.with_inputs(record, inputs)
            if "setting" in changes:
                record = replace(record, setting=changes["setting"])
            if changes.keys() & {"prior", "prior_days"}:
                with _AT_ONCE:
                    record, outlines = editing.with_prior(self.site, self.id, record, changes)
            if "pneumonia" in changes:
                record = replace(record, pneumonia=changes["pneumonia"])
                with _AT_ONCE:
                    record = with_pneumonia(self.site, self.id, record, outlines)
            return record, outlines

        if changes.keys() - {"label", "follow_up_closed"}:
            self._change(what, change, columns)
        elif columns:
            with _CHANGING.of(self.id), self.site.database.writing():
                row = self.row()
                self._remember(row, what)
                self.site.database.update(self.id, version=row.version + 1, **columns)

    def choose_series(self, key: str) -> None:
        """The worker reads it, and carries the nodules over."""
        if key not in [entry.key for entry in Caption.read(self.site.originals(self.id)).series]:
            raise InputError("The study has no such series.")
        with _CHANGING.of(self.id), self.site.database.writing():
            row = self.row() if self.row().status == "failed" else self.ready()
            self.site.database.save(self.id, replace(row.record, series=key), {}, **no_result_columns(row.record))
            self.site.database.queue(self.id, 0)
            audit.note(self.site, self.user, "changed", self.id, "chose another series")

    def mark(self, what: str, change: Callable[[Marking], Changed]) -> None:
        def limited(record: CaseRecord) -> Changed:
            with _AT_ONCE:
                return change(Marking(self.site, self.id, record))

        self._change(what, limited)

    def nodule(self, name: str) -> tuple[str, int]:
        """Its ID and its number, taken before the request waits its turn, during which the numbers may move."""
        record = self.settled().record
        nodule = editing.nodule_of(record, name)
        return nodule.id, record.nodules.index(nodule) + 1

    def edit_nodule(self, name: str, changes: Mapping[str, Any]) -> None:
        nodule_id, number = self.nodule(name)
        inputs = editing.checked_changes(self.site, changes)
        what = f"changed the {joined_words(list(map(within_a_sentence, inputs))) or 'inputs'} of nodule {number}"
        self._change(what, lambda record: (editing.with_nodule_inputs(record, nodule_id, inputs), {}))

    def confirm_nodule(self, name: str) -> None:
        nodule_id, number = self.nodule(name)
        self._change(f"accepted nodule {number}", lambda record: (marking.with_confirmed(record, nodule_id), {}))

    def delete_nodule(self, name: str) -> None:
        nodule_id, number = self.nodule(name)
        self._change(f"removed nodule {number}", lambda record: (marking.without_nodule(record, nodule_id), {}))

    def dismiss_possible(self, point_mm: list[float]) -> None:
        self._change("dismissed a possible nodule", lambda record: (marking.without_possible(record, point_mm), {}))

    def take_step(self, stack: Stack) -> None:
        """Undo the last change, whoever made it, or redo the last one that was undone."""
        with self.changing() as before:
            step = last_step(self.site.database, self.id, stack)
            if step is None:
                raise ConflictError(f"There is nothing to {stack}.")
            record = step.restored(before.record)
            outlines: Outlines = {}
            if not is_up_to_date(self.site, self.id, record):
                with _AT_ONCE:
                    record, outlines = compared_again(self.site, self.id, linked(self.site, self.id, record))
            self._store(before, record, outlines, step.columns, step)

    def prepare(self) -> None:
        """Do ahead what any first change of a nodule would wait for. It is left out while another case is prepared."""
        record = self.row().record
        if record.scan is None or not _PREPARING.acquire(blocking=False):
            return
        try:
            _ = stored_reading(self.site, self.id, record.scan).lobes
            compared_again(self.site, self.id, record)
        finally:
            _PREPARING.release()

    def mark_fetched(self) -> None:
        self._change(None, lambda record: (replace(record, has_fetched=True, fetch_warning=None), {}))

    def delete(self) -> None:
        delete_case(self.site, self.row().id, self.user)

    @contextmanager
    def changing(self) -> Iterator[Row]:
        """The case as it is, while no other request changes it."""
        self.settled()
        with _CHANGING.of(self.id):
            yield self.ready()

    def require_unchanged(self, before: Row, record: CaseRecord) -> None:
        """Within `writing`: the worker may have read it again, or one of its earlier scans."""
        if self.ready().version != before.version or not is_compared(self.site, self.id, record):
            raise ConflictError(_STALE)

    def _change(
        self, what: str | None, change: Callable[[CaseRecord], Changed], columns: Columns | None = None
    ) -> None:
        with self.changing() as before:
            self._store(before, *change(before.record), columns or {}, what)

    def _store(
        self, before: Row, record: CaseRecord, outlines: Outlines, columns: Columns, cause: str | Step | None
    ) -> None:
        """Nothing is stored unless the changed case can be assessed."""
        if record.scan and record.scan.pneumonia:
            record = with_pneumonia(self.site, self.id, record, outlines)
        results = result_columns(self.site, record, before.sent)
        with self.site.database.writing():
            self.require_unchanged(before, record)
            if cause:
                self._remember(before, cause)
            self.site.database.save(self.id, record, outlines, **results, **columns)
            queue_later_scans(self.site, self.id)

    def _remember(self, before: Row, cause: str | Step) -> None:
        if isinstance(cause, Step):
            take_step(self.site.database, before, cause)
            cause = f"{cause.stack}: {cause.what}"
        elif before.status == "ready":
            add_step(self.site.database, before, cause, self.user)
        audit.note(self.site, self.user, "changed", self.id, cause)
