"""`anonymize` beside dicom-anonymizer on a real series, whose headers are three times as long as a phantom's."""

import shutil
import tempfile
from pathlib import Path

import pydicom
from pydicom.uid import generate_uid

from bayeslung.scans.dicom_files import open_instances
from benchmarks.harness import BAYESLUNG, run
from recipes import DATA

_COPIES = (1, 15)


def write_series(folder: Path, copies: int) -> int:
    """The slices of LIDC-IDRI-0001, as that many series. Returns the number of files."""
    folder.mkdir()
    with open_instances(DATA / "scans/lidc-0001-dicom.zip") as instances:
        slices = [instance.whole() for instance in instances if instance.is_slice]
    for _ in range(copies):
        series = generate_uid()
        for one in slices:
            one.SeriesInstanceUID, one.SOPInstanceUID = series, generate_uid()
            pydicom.dcmwrite(folder / f"{one.SOPInstanceUID}.dcm", one, enforce_file_format=True)
    return copies * len(slices)


def main() -> None:
    for copies in _COPIES:
        with tempfile.TemporaryDirectory() as name:
            source, output = Path(name, "source"), Path(name, "output")
            files = write_series(source, copies)
            ours = run(BAYESLUNG, "anonymize", source, "-o", output, "--key", Path(name, "key"), repeats=3)
            shutil.rmtree(output)
            output.mkdir()
            theirs = run(BAYESLUNG.with_name("dicom-anonymizer"), source, output, repeats=3)
            print(f"{files} slices: {ours}; dicom-anonymizer {theirs}: {theirs.seconds / ours.seconds:.1f} times")
