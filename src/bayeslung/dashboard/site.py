"""A data folder: where everything lies in it, and who may touch it when."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bayeslung.assessing.chosen_models import Models
from bayeslung.dashboard.database import Database
from bayeslung.dashboard.layout import DATABASE_FILE, KEY_FILE, ORIGINALS, SCANS, folder_lock
from bayeslung.dashboard.scan_files import ScanFiles
from bayeslung.hospital.archive import Archive
from bayeslung.hospital.site_key import SiteKey
from bayeslung.runtime import defaults
from bayeslung.scans.patient import Patient


class CaseLocks:
    """A lock for each case, within this process. A few cases share one."""

    def __init__(self) -> None:
        self._locks = [threading.Lock() for _ in range(64)]

    def of(self, case: str) -> threading.Lock:
        return self._locks[hash(case) % len(self._locks)]


@dataclass(frozen=True, eq=False)
class Site:
    """`identifiable/<case>` has the files as they came, and `scans/<case>` what was read from them.

    Attributes:
        quiet: Seconds without an instance, before a received series is read.
        guidelines: In place of each setting's usual one.
        searches: Whether each scan is searched, with `detector` or else the one that ships.
        sends_unread: Whether what the search found goes to the PACS without the button.
        fetches: Whether the PACS is asked for each new scan's earlier ones.
        grades: Whether each scan's opacities are measured, unless a user says otherwise.
        device: For the opacities and the search.
        organisation: In whose name reports are signed.
        hides_identities: Whether no user is shown what names a patient.
        keep_days: The retention period, if there is one.
    """

    folder: Path
    models: Models = field(default_factory=Models)
    pacs: Archive | None = None
    quiet: float = defaults.QUIET_SECONDS
    guidelines: Sequence[str] = ()
    searches: bool = True
    detector: Path | None = None
    sends_unread: bool = False
    fetches: bool = False
    grades: bool = False
    device: str = defaults.DEVICE
    organisation: str = ""
    hides_identities: bool = False
    keep_days: float | None = None

    @cached_property
    def database(self) -> Database:
        return Database(self.folder / DATABASE_FILE)

    @cached_property
    def key(self) -> SiteKey:
        return SiteKey.read(self.folder / KEY_FILE)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "database"}

    def originals(self, case: str) -> Path:
        return self.folder / ORIGINALS / case

    def issued(self, case: str) -> Path:
        """The folder of its latest SEG and SR."""
        return self.originals(case) / "results"

    def signed(self, case: str, signature: int) -> Path:
        return self.originals(case) / "signed" / str(signature)

    def readings(self, case: str) -> Path:
        return self.folder / SCANS / case

    def files(self, case: str, revision: int) -> ScanFiles:
        return ScanFiles(self.readings(case) / str(revision))

    @contextmanager
    def holding(self, case: str) -> Iterator[None]:
        """The sole right to add, move or delete a case's files, among all threads and processes.

        It waits for the last step of a backup, which holds the whole folder.
        """
        with ExitStack() as locks:
            locks.enter_context(folder_lock(self.folder, exclusive=False))
            with suppress(FileNotFoundError):  # version 1 kept no originals of NIfTI scans
                locks.enter_context(folder_lock(self.originals(case), exclusive=True))
            yield

    def pseudonym(self, case: str, patient: Patient, study_uid: str) -> str:
        """That of the ID alone, unless another person in this worklist has the same ID."""
        hidden = self.key.hidden(patient)
        usual = self.key.pseudonym(Patient(id=patient.id) if patient.id else patient, study_uid)
        for other in self.database.ids("patient = ? AND id != ?", usual, case):
            row = self.database.find(other)
            if row and row.record.scan and row.record.scan.patient.restored().differences(hidden):
                return self.key.pseudonym(patient, study_uid, shares_id=True)
        return usual
