"""Closed contours as masks, and the regions of a DICOM RTSTRUCT."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pydicom
from skimage.measure import grid_points_in_poly

from bayeslung.runtime.errors import InputError, listing
from bayeslung.scans.volume import Grid, Outline, start_of

_OFF_SLICE = 0.25  # of a step
_NOT_LESIONS = {"EXTERNAL", "ORGAN", "AVOIDANCE", "PTV", "CTV", "ITV", "SUPPORT", "FIXATION", "BOLUS", "MARKER"}


def filled(contours: Iterable[np.ndarray], grid: Grid) -> Outline | None:
    """The voxels whose centres lie inside an odd number of their slice's contours, given in LPS millimetres."""
    polygons = [grid.to_index(points) for points in contours if len(points) > 2]
    if not polygons:
        return None
    corners = np.concatenate(polygons)
    axis = int(np.argmin([max(np.ptp(polygon[:, n]) for polygon in polygons) for n in range(3)]))
    if np.abs(corners[:, axis] - corners[:, axis].round()).max() > _OFF_SLICE:
        raise InputError("Its contours do not lie on this scan's slices. Give the series that they were drawn on.")
    if not all(map(grid.holds, grid.to_patient(np.array([corners.min(axis=0), corners.max(axis=0)])))):
        raise InputError(f"Its contours reach outside the scan ({grid.describe()}). Give the whole series.")
    box = grid.around(corners.min(axis=0), corners.max(axis=0))
    start = start_of(box)
    mask = np.zeros([side.stop - side.start for side in box], dtype=bool)
    for polygon in (polygon - start for polygon in polygons):
        plane = np.moveaxis(mask, axis, 0)[round(polygon[0, axis])]
        plane ^= grid_points_in_poly(plane.shape, np.delete(polygon, axis, axis=1).round(4))
    return Outline.from_mask(mask, grid, tuple(start.tolist())) if mask.any() else None


def read_regions(structures: pydicom.Dataset, grid: Grid, wanted: str | None) -> list[Outline]:
    """The region with the `wanted` name or number. Else the gross tumour volumes or, with none, all but the organs."""
    names = {
        region.ROINumber: str(region.get("ROIName") or "") for region in structures.get("StructureSetROISequence", ())
    }
    kinds = defaultdict(str)
    for seen in structures.get("RTROIObservationsSequence", ()):
        kinds[seen.ReferencedROINumber] = seen.get("RTROIInterpretedType")
    chosen = [n for n, name in names.items() if kinds[n] == "GTV" or name.upper().startswith("GTV")]
    chosen = chosen or [number for number in names if kinds[number] not in _NOT_LESIONS or len(names) == 1]
    if wanted is not None:
        chosen = [number for number, name in names.items() if wanted.casefold() in (str(number), name.casefold())]
    if not chosen:
        found = listing(f"{number} {name}".strip() for number, name in names.items())
        raise InputError(f"Choose a region by writing #NAME or #NUMBER after the path. It has: {found}.")
    outlines = [
        filled(
            (
                np.reshape(np.array(contour.ContourData, dtype=float), (-1, 3))
                for contour in region.get("ContourSequence", ())
                if contour.ContourGeometricType.startswith("CLOSED")
            ),
            grid,
        )
        for region in structures.get("ROIContourSequence", ())
        if region.ReferencedROINumber in chosen
    ]
    return [outline for outline in outlines if outline is not None]
