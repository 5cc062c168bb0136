"""`anonymize`: de-identified copies of DICOM files."""

import os
from functools import partial
from pathlib import Path

from bayeslung.hospital.anonymous_copies import fit_to_copy, in_batches, write_copies
from bayeslung.hospital.pseudonyms import pseudonyms_of
from bayeslung.hospital.site_key import SiteKey
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike, check_output, existing
from bayeslung.runtime.parallel import parallel_map
from bayeslung.scans.dicom_files import open_instances
from bayeslung.scans.reading import naming


def anonymize(
    source: PathLike,
    output: PathLike,
    *,
    key: PathLike | None = None,
    keep_age_sex: bool = False,
    workers: int | None = None,
) -> list[Path]:
    """Copy CT images, SEG and RTSTRUCT objects without their identifiers, and return the new files.

    Args:
        source: A DICOM folder, ZIP or file, of any number of patients.
        output: A folder, which gets a subfolder for each patient, study and series.
        key: The site key's file, which is made if it is not there; by default `bayeslung/site.key` in your settings.
        keep_age_sex: Keep those two, with ages above 90 as 90.
        workers: Processes to use for a folder; by default one a core.
    """
    path, folder = existing(source, "source"), Path(output)
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "bayeslung" / "site.key"
    key_path = default if key is None else Path(key)
    check_output(folder / "file")
    if folder.resolve().is_relative_to(path.resolve()) or any(
        one.resolve().is_relative_to(folder.resolve()) for one in (path, key_path)
    ):
        raise InputError(f"The output {folder} must be apart from the source and from the key. Choose another folder.")
    with naming("Source", path), open_instances(path.absolute()) as instances:
        kept = fit_to_copy(instances)
        site = SiteKey.at(key_path)
        batches = in_batches(kept, pseudonyms_of(kept, site))
        task = partial(write_copies, folder.absolute(), site, keep_age_sex)
        are_loose = path.is_dir() and all((path / one.name).is_file() for one in kept)  # an open ZIP cannot be sent
        workers = workers if are_loose else 1
        written = parallel_map(task, batches, title="De-identifying", workers=workers, files=len(kept))
        return list(dict.fromkeys(folder / copy for batch in written for copy in batch))
