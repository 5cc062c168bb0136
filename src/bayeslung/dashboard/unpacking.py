"""An upload put into cases, one a study. A study that is there already gains only what is new to it.

Each step can be repeated after a crash.
"""

import filecmp
import shutil
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bayeslung.dashboard import audit
from bayeslung.dashboard.captions import add_to_receipt
from bayeslung.dashboard.database import Row
from bayeslung.dashboard.file_names import FileNames, in_upload_order
from bayeslung.dashboard.originals import LOST, Originals, instance_name, replacing_slice
from bayeslung.dashboard.records import CaseRecord
from bayeslung.dashboard.results import no_result_columns
from bayeslung.dashboard.shelving import cases_like, keys_of
from bayeslung.dashboard.site import Site
from bayeslung.dashboard.upload_contents import Contents, pointing_to, voxels_of
from bayeslung.dashboard.upload_studies import Study, sort_upload
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import sync_folder, write_bytes
from bayeslung.scans.dicom_files import Instance

_SEVERAL_PATIENTS = "the upload held several patients, so the inputs that came with it are set aside; give this one's"


def unpack(site: Site, row: Row) -> None:
    """The first new study stays in this case. If none is new, this case goes, and its ID leads to the known one."""
    originals = site.originals(row.id)
    upload = originals / "upload"
    if not upload.exists():
        return
    contents = Contents.of(upload)
    found = sort_upload(site, contents)
    if not (found.studies or (originals / "slices").exists()):
        add_to_receipt(originals, found.notes)
        raise InputError("No CT was found. Give DICOM files, a ZIP of them, or a NIfTI, NRRD or MetaImage file.")
    record = row.record
    if record.inputs and not found.is_of_one_patient:
        record = record.with_inputs_set_aside(_SEVERAL_PATIENTS)
        site.database.update(row.id, record=record.text())

    unpacking = _Unpacking(site, row, record, contents, upload)
    cases = [unpacking.place(study) for study in found.studies]
    is_kept = bool(site.database.keys_of(row.id)) or not cases
    add_to_receipt(site.originals(row.id if is_kept else cases[0]), found.notes)
    if is_kept:
        shutil.rmtree(upload)
        return
    with site.database.writing() as connection:
        audit.note(site, "", "merged", row.id, f"into {cases[0]}")
        connection.execute("DELETE FROM cases WHERE id = ?", (row.id,))
        connection.execute("INSERT OR IGNORE INTO aliases VALUES (?, ?)", (row.id, cases[0]))
    shutil.rmtree(originals)


@dataclass(frozen=True)
class _Unpacking:
    site: Site
    row: Row
    record: CaseRecord
    contents: Contents
    upload: Path

    def place(self, study: Study) -> str:
        """Returns its case."""
        site = self.site
        for case in cases_like(site, study.keys, study.caption):
            with nullcontext() if case == self.row.id else site.holding(case):
                new = _new_slices(site, study, Originals(site, case).instances()) if site.database.find(case) else None
                if new is not None:
                    self._add_again(study, case, new)
                    return case
        case = self.row.id
        if site.database.keys_of(case):
            case = site.key.hash("upload", (case, study.keys))[:16]
            site.database.add(case, "upload", time.time(), self.row.label, self.record)
        study.caption.write(site.originals(case))
        site.database.add_keys(case, study.keys or [case])
        self._move(study, case, _new_slices(site, study, []) or {})
        return case

    def _add_again(self, study: Study, case: str, slices: dict[str, Instance]) -> None:
        site, database = self.site, self.site.database
        if case == self.row.id:
            self._move(study, case, slices)
            return
        if study.slices and not Originals(site, case).slices:  # only its mask had come
            study.caption.write(site.originals(case))
        database.add_keys(case, study.keys)
        has_news = self._move(study, case, slices)
        with database.writing():
            known = database.row(case)
            record = known.record.with_choices_of(self.record)
            if record != known.record:
                database.forget_steps(case)
                database.update(case, **no_result_columns(record))
            if has_news or record != known.record or known.status == "failed":
                database.queue(case, time.time())
            database.save(case, replace(record, has_additions=record.has_additions or has_news), {})
            database.update(case, label=self.row.label or known.label)
        files = [*(one.name for one in study.slices), *([study.image.name] if study.image else []), *study.masks]
        what = self.contents.given(files[0]) + (f" and {len(files) - 1} more files" if len(files) > 1 else "")
        outcome = "What was new has been added to it" if has_news else "Nothing was new"
        add_to_receipt(site.originals(case), [f"This study was in the worklist already when {what} came. {outcome}."])

    def _move(self, study: Study, case: str, slices: dict[str, Instance]) -> bool:
        """Returns whether any file is new to the case."""
        originals, names = Originals(self.site, case), FileNames(self.site.originals(case))
        folder = self.site.originals(case) / "slices"
        names.add({name: self.contents.given(one.name) for name, one in slices.items()})
        for series in {"".join(keys_of(self.site, one)[:1]) for one in slices.values()}:
            for stand_in in folder.glob(f"{LOST}{series}-*"):
                stand_in.unlink()
            for number in range(study.lost[series]):  # an empty file in its place, for the reader to report
                write_bytes(folder / f"{LOST}{series}-{number}.dcm", b"")
        masks = [self._move_mask(self.upload / name, case) for name in sorted(study.masks, key=_in_order)]
        for name, instance in slices.items():
            with replacing_slice(folder / name):
                (self.upload / instance.name).replace(folder / name)
        is_new_image = bool(study.image and not originals.slices)
        if study.image and is_new_image:
            self._move_file(study.image, folder / study.image.name)
        for part in (*self.site.originals(case).iterdir(), self.site.originals(case), self.upload.parent.parent):
            sync_folder(part)
        return bool(slices) or any(masks) or is_new_image

    def _move_mask(self, file: Path, case: str) -> bool:
        known = Originals(self.site, case).masks
        content = next(iter(voxels_of(file)), file)
        if any(filecmp.cmp(content, next(iter(voxels_of(one)), one), shallow=False) for one in known):
            return False
        folder = self.site.originals(case) / "masks"
        stem = next(f"mask{n}-0" for n in range(len(known) + 1, 2 * len(known) + 3) if not _is_taken(known, n))
        self._move_file(file, folder / (stem + "".join(file.suffixes)))
        return True

    def _move_file(self, file: Path, target: Path) -> None:
        """A detached header goes last, and takes the name of its voxels along."""
        target.parent.mkdir(parents=True, exist_ok=True)
        FileNames(target.parent.parent).add({target.name: self.contents.given(file.name)})
        for voxels in voxels_of(file):
            moved = target.with_name(target.name.partition(".")[0] + "".join(voxels.suffixes))
            moved.unlink(missing_ok=True)
            moved.hardlink_to(voxels)
            if voxels.suffix == ".voxels":
                write_bytes(file, pointing_to(file.read_bytes(), moved.name))
        file.replace(target)


def _in_order(name: str) -> str:
    return in_upload_order(Path(name))


def _is_taken(masks: list[Path], number: int) -> bool:
    return any(mask.name.partition(".")[0] == f"mask{number}-0" for mask in masks)


def _new_slices(site: Site, study: Study, known: list[Instance]) -> dict[str, Instance] | None:
    """By the names to store them under. None if a known UID comes with other pixels, and so is of another scan."""
    by_uid = {one.header.get("SOPInstanceUID"): one for one in known}
    seen: Counter[object] = Counter()
    new = {}
    for instance in study.slices:
        uid = instance.header.get("SOPInstanceUID")
        old = None if seen[uid] else by_uid.get(uid)
        name = old.name if old else instance_name(site, f"{uid} {seen[uid]}" if seen[uid] else uid)
        seen[uid] += 1
        if old is None:
            new[name] = instance
        elif _content(old) != _content(instance) and (pixels := _pixels(instance)) is not None:
            if (old_pixels := _pixels(old)) is not None and not np.array_equal(pixels, old_pixels):
                return None
            new[name] = instance
    return new


def _content(instance: Instance) -> bytes:
    with instance.open() as file:
        return file.read()


def _pixels(instance: Instance) -> np.ndarray | None:
    try:
        return instance.pixels()
    except InputError:
        return None
