"""`segment`: outline the nodule at a point."""

from pathlib import Path
from typing import TYPE_CHECKING

from bayeslung.assessing.outlining import outline_at
from bayeslung.assessing.points import Point, Points
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.output_folder import OutputFolder
from bayeslung.scans.nifti_files import is_signed_nifti, write_nifti
from bayeslung.scans.reading import read_scan
from bayeslung.scans.volume import Volume

if TYPE_CHECKING:
    from bayeslung.models.segmenter.outlines import Segmentation

_FILES = ("mask.nii.gz", "variance.nii.gz")


def segment(
    scan: PathLike | Volume,
    output: PathLike | None = None,
    *,
    at: Point,
    insist: bool = False,
    series: str | None = None,
    seed: int = defaults.SEED,
) -> Segmentation:
    """Draw outlines of the nodule at a point, or raise `NoNoduleError`.

    Args:
        scan: As for `assess`.
        output: A folder for `mask.nii.gz` and `variance.nii.gz`, on the scan's grid. Files of those names are
            replaced only if `segment` wrote them and they were not changed since.
        at: X, Y and Z in DICOM patient coordinates (LPS, mm), or a file with one point.
        insist: Give the best outline even if it seems to be of no nodule. The result's `is_nodule` then says so.
        series: The number or UID of the DICOM series, where there are several.
        seed: For the draws.
    """
    folder = None if output is None else OutputFolder(Path(output), dict.fromkeys(_FILES, is_signed_nifti), [scan])
    if folder is not None:
        folder.check(_FILES)
    asked = Points.read(at)
    volume = read_scan(scan, series=series)
    points = asked.in_scan(volume, scan)
    if len(points) != 1:
        raise InputError(
            f"{len(points)} points were given, and one nodule is outlined at a time. Give one, or use assess."
        )
    found = outline_at(volume, points[0], seed, insist=insist)
    if folder is not None:
        for name, array in zip(_FILES, (found.outline.on_scan(), found.variance_on_scan()), strict=True):
            write_nifti(folder.path / name, array, volume.grid, volume.file_affine, signed=True)
    return found
