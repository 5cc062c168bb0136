"""Finding DICOM instances in a folder, a ZIP or one file, and reading their frames' attributes."""

import io
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels import pixel_array
from pydicom.uid import ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from bayeslung.runtime.errors import InputError
from bayeslung.runtime.limits import check_archive, files_in
from bayeslung.scans.patient import Patient, distinct_patients
from bayeslung.scans.volume import AIR_HU

Opener = Callable[[], IO[bytes]]

DAMAGE = (EOFError, OSError, ValueError, struct.error, zlib.error, zipfile.BadZipFile, BytesLengthException)

_FIRST_GROUPS = (b"\2\0", b"\x08\0", b"\0\x08")  # with which a file that has no preamble begins


@dataclass(frozen=True)
class Instance:
    """A DICOM file whose header has been read, and whose pixels have not."""

    name: str
    header: pydicom.Dataset
    open: Opener

    @property
    def frames(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @cached_property
    def patient(self) -> Patient:
        return Patient.of(self.header)

    @property
    def is_ct(self) -> bool:
        stored_as = self.header.file_meta.get("MediaStorageSOPClassUID") or self.header.get("SOPClassUID")
        return bool(stored_as and "CT Image" in stored_as.name)

    @property
    def is_slice(self) -> bool:
        """A CT image that is not a scout."""
        return self.is_ct and "LOCALIZER" not in (self.header.get("ImageType") or ())

    @property
    def is_derived(self) -> bool:
        return "DERIVED" in (self.header.get("ImageType") or ())

    @property
    def is_mask(self) -> bool:
        return self.header.get("Modality") in ("SEG", "RTSTRUCT")

    def whole(self) -> pydicom.Dataset:
        """With its pixels as they are stored."""
        with self.undecoded() as dataset:
            for _ in dataset.iterall():
                pass
        return dataset

    @contextmanager
    def undecoded(self) -> Iterator[pydicom.Dataset]:
        """The whole file. Values are decoded when they are asked for, so damage can come to light within the block."""
        try:
            with self.open() as file:
                dataset = _dataset(io.BytesIO(file.read()))
            yield dataset
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{self.name} cannot be read ({error}). Copy or export it again.") from error

    def pixels(self, frame: int | None = None) -> np.ndarray:
        """Stored values of all frames or of one, shape (frames, rows, columns)."""
        try:
            with self.open() as file:
                stored = pixel_array(_dataset(io.BytesIO(file.read())), index=frame)
            return stored.reshape(self.frames if frame is None else 1, self.header.Rows, self.header.Columns)
        except (*DAMAGE, AttributeError, RuntimeError) as error:
            raise InputError(
                f"The pixels of {self.name} cannot be read, as when a file is cut short ({error}). "
                "Copy or export it again."
            ) from error

    def hounsfield(self, frame: int, stored: np.ndarray) -> np.ndarray:
        slope = self.number(frame, "PixelValueTransformationSequence", "RescaleSlope") or 1.0
        intercept = self.number(frame, "PixelValueTransformationSequence", "RescaleIntercept") or 0.0
        is_whole = slope == 1 and intercept.is_integer() and stored.itemsize <= 2
        values = stored + np.int32(intercept) if is_whole else stored * np.float32(slope) + np.float32(intercept)
        padding = self.header.get("PixelPaddingValue")
        if isinstance(padding, int):
            # Scanners write these with either sign convention, whatever the pixels' own.
            limits = [padding, self.header.get("PixelPaddingRangeLimit", padding)]
            low, high = np.sort(np.array(limits).astype(stored.dtype))
            values[(stored >= low) & (stored <= high)] = AIR_HU
        return np.clip(values, AIR_HU, np.iinfo(np.int16).max, out=values)

    def number(self, frame: int, group: str, keyword: str) -> float | None:
        """None if it is absent, blank or no number."""
        try:
            return float(self.get(frame, group, keyword))
        except TypeError, ValueError:
            return None

    def get(self, frame: int, group: str, keyword: str) -> Any:
        """A frame's attribute: from its own functional group, the shared one, or the top level."""
        for sequence, at in (
            ("PerFrameFunctionalGroupsSequence", frame),
            ("SharedFunctionalGroupsSequence", 0),
        ):
            items = self.header.get(sequence) or ()
            if at < len(items) and items[at].get(group):
                return items[at][group][0].get(keyword)
        return self.header.get(keyword)

    @cached_property
    def planes(self) -> np.ndarray:
        """The `plane` of each frame."""
        return np.array([self.plane(frame) for frame in range(self.frames)])

    def plane(self, frame: int) -> np.ndarray:
        """Shape (3, 3): as columns, the step to the next row, to the next column, and the first pixel."""
        parts = []
        for group, keyword, size in (
            ("PlaneOrientationSequence", "ImageOrientationPatient", 6),
            ("PixelMeasuresSequence", "PixelSpacing", 2),
            ("PlanePositionSequence", "ImagePositionPatient", 3),
        ):
            value = self.get(frame, group, keyword)
            if np.size(value) != size:
                raise InputError(f"{self.name} has no {keyword}, so it cannot be placed. Export it again.")
            parts.append(np.array(value, dtype=float))
        cosines, spacing, position = parts
        return np.column_stack([cosines[3:] * spacing[0], cosines[:3] * spacing[1], position])


@contextmanager
def open_instances(path: Path) -> Iterator[list[Instance]]:
    """Yield every DICOM instance at a path, whatever the file names. Other files are passed over."""
    with open_files(path) as files:
        yield read_headers(files)


@contextmanager
def open_files(path: Path) -> Iterator[dict[str, Opener]]:
    """The files at a path by their names, with those of each ZIP in its place."""
    paths = {str(file.relative_to(path)): file for file in files_in(path)} if path.is_dir() else {path.name: path}
    with ExitStack() as stack:
        if path.is_file() and not pydicom.misc.is_dicom(path) and (zipfile.is_zipfile(path) or _is_zip(path.name)):
            yield _Unpacker(stack).entries(path, "")
        else:
            yield _Unpacker(stack).unpacked({name: opener_of(file) for name, file in paths.items()})


@dataclass(eq=False)
class _Unpacker:
    """ZIPs stay open until the `stack` ends. The limits hold for all of them together."""

    stack: ExitStack
    archives: list[zipfile.ZipFile] = field(default_factory=list)

    def entries(self, source: Path | IO[bytes], prefix: str) -> dict[str, Opener]:
        archive = self.stack.enter_context(open_archive(source, self.archives))
        self.archives.append(archive)
        names = sorted(entry.filename for entry in archive.infolist() if not entry.is_dir())
        return self.unpacked({prefix + name: partial(archive.open, name) for name in names})

    def unpacked(self, files: dict[str, Opener]) -> dict[str, Opener]:
        found = {name: opener for name, opener in files.items() if not _is_zip(name)}
        for name in filter(_is_zip, files):
            copy = self.stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (the stack closes it)
            try:
                with files[name]() as file:
                    shutil.copyfileobj(file, copy)
                found |= self.entries(copy, f"{name}/")
            except (InputError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
                raise InputError(f"{name}: {error}") from error
        return found


def opener_of(path: Path) -> Opener:
    return partial(io.open, path, "rb")  # type: ignore[return-value]


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip") and not PurePath(name).name.startswith("._")


def open_archive(path: Path | IO[bytes], beside: Sequence[zipfile.ZipFile] = ()) -> zipfile.ZipFile:
    """Those `beside` it count towards the limits."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"The ZIP is damaged ({error}). Copy it again.") from error
    try:
        check_archive(archive, beside=beside)
    except InputError:
        archive.close()
        raise
    return archive


def read_headers(openers: Mapping[str, Opener]) -> list[Instance]:
    found = []
    for name, opener in openers.items():
        try:
            with opener() as file:
                found.append(Instance(name, _dataset(file, stop_before_pixels=True), opener))
        except InvalidDicomError:
            continue
        except (*DAMAGE, RuntimeError) as error:
            raise InputError(f"{name} cannot be read ({error}). Copy or export it again.") from error
    return found


def _dataset(file: IO[bytes], *, stop_before_pixels: bool = False) -> pydicom.Dataset:
    """Old archives store a dataset bare, with no preamble and no word of its transfer syntax."""
    is_bare = file.read(4).startswith(_FIRST_GROUPS)
    file.seek(0)
    dataset = pydicom.dcmread(file, stop_before_pixels=stop_before_pixels, force=is_bare)
    dataset.buffer = None  # nothing is deferred, and a header that holds an open stream cannot be copied
    if dataset.preamble is None and "SOPClassUID" not in dataset:
        raise InvalidDicomError
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, is_little = dataset.original_encoding
        explicit = ExplicitVRLittleEndian if is_little else ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def first_instances(files: list[Path], root: Path) -> dict[Path, Instance]:
    """For each folder under `root` that holds DICOM, its first instance."""
    found: dict[Path, Instance] = {}
    for file in files:
        if file.parent not in found and (root / file).is_file() and file.name != "DICOMDIR":
            with suppress(InputError):  # it is reported when its scan is read
                for instance in read_headers({str(file): opener_of(root / file)}):
                    found[file.parent] = instance
    return found


def patient_folders(files: list[Path], root: Path) -> list[Path]:
    """The folders, at the least depth under `root`, that hold one patient each, going by one file a folder."""
    patients = {folder: one.patient for folder, one in first_instances(files, root).items()}
    depth = 0
    while True:
        within: dict[Path, list[Patient]] = {}
        for folder, patient in patients.items():
            within.setdefault(Path(*folder.parts[:depth]), []).append(patient)
        if all(len(distinct_patients(found)) == 1 for found in within.values()):
            return sorted(within)
        depth += 1
