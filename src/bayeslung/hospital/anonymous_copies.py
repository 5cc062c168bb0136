"""Which DICOM files get a de-identified copy, and where it is put."""

import io
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from pydicom import Dataset

from bayeslung.hospital.deidentification import Deidentifier, has_burned_in_text
from bayeslung.hospital.pseudonyms import Pseudonym
from bayeslung.hospital.site_key import SiteKey
from bayeslung.runtime.errors import InputError, listing
from bayeslung.runtime.files import write_bytes
from bayeslung.runtime.progress import log
from bayeslung.scans.dicom_files import Instance
from bayeslung.scans.reading import naming

Copy = tuple[Instance, Pseudonym]

_FRAMES_A_BATCH = 32
_WRITERS = 8


def fit_to_copy(instances: list[Instance]) -> list[Instance]:
    """CT images and masks. Raises `InputError` if there are none, or if any file has text in its pixels."""
    burned = [instance.name for instance in instances if has_burned_in_text(instance.header)]
    if burned:
        raise InputError(
            f"Text is burned into the pixels of {listing(burned, 5)}. Remove those files; nothing was written."
        )
    kept = [instance for instance in instances if instance.is_ct or instance.is_mask]
    if not kept:
        raise InputError("It holds no DICOM CT, SEG or RTSTRUCT.")
    others = Counter(str(one.header.get("Modality", "other")) for one in instances if not (one.is_ct or one.is_mask))
    if others:
        kinds = listing(f"{count} {kind}" for kind, count in others.items())
        log.warning("Left out, as their content may name the patient: %s.", kinds)
    return kept


def in_batches(instances: list[Instance], pseudonyms: list[Pseudonym]) -> list[list[Copy]]:
    """Without their headers, which are quicker to read again than to send to a worker."""
    batches: dict[int, list[Copy]] = defaultdict(list)
    frames = 0
    for instance, pseudonym in zip(instances, pseudonyms, strict=True):
        batches[frames // _FRAMES_A_BATCH].append((replace(instance, header=Dataset()), pseudonym))
        frames += instance.frames
    return list(batches.values())


def write_copies(folder: Path, site: SiteKey, keep_age_sex: bool, copies: list[Copy]) -> list[Path]:
    """The new files' paths within the folder. Threads wait for the disk while the next files are prepared."""
    deidentifier, paths, writes = Deidentifier(site, keep_age_sex), [], []
    with ThreadPoolExecutor(_WRITERS) as disk:
        for instance, pseudonym in copies:
            with naming("File", instance.name), instance.undecoded() as dataset:
                deidentifier.deidentify(dataset, pseudonym)
            content = io.BytesIO()
            dataset.save_as(content, enforce_file_format=True)
            paths.append(_path_of(dataset, pseudonym, site))
            writes.append(disk.submit(write_bytes, folder / paths[-1], content.getvalue()))
    for write in writes:
        write.result()
    return paths


def _path_of(copy: Dataset, pseudonym: Pseudonym, site: SiteKey) -> Path:
    study = site.hash("folder", copy.get("StudyInstanceUID"))[:12]
    series = site.hash("folder", copy.get("SeriesInstanceUID"))[:12]
    # Files that wrongly share a UID must not overwrite each other.
    name = site.hash("file", (copy.get("SOPInstanceUID"), copy.get("ImagePositionPatient")))
    return Path(pseudonym.id, study, series, f"{name}.dcm")
