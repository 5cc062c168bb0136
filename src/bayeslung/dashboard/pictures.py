"""A case's slices, and what is drawn over them. The head is at the top, and the patient's right on the left."""

import base64
from functools import lru_cache
from typing import Any

import numpy as np
from skimage.measure import find_contours

from bayeslung.dashboard.cases import Case
from bayeslung.dashboard.opacities import shown_maps
from bayeslung.dashboard.readings import stored_marks, stored_outline, stored_volume
from bayeslung.dashboard.scan_files import ScanFiles
from bayeslung.dashboard.voxel_files import SLAB_SLICES
from bayeslung.reports.overlays import tint
from bayeslung.reports.planes import WINDOW_HU, png
from bayeslung.reports.tints import doubt_tint, tissue_tint
from bayeslung.runtime.errors import require_range
from bayeslung.scans.acquisition import PLANES

WINDOWS = {"lung": WINDOW_HU, "soft": (-160, 240)}


def slab(case: Case, revision: int, number: int) -> bytes:
    """It is asked for by revision, so that no scan is put together from two readings."""
    layout = case.site.files(case.id, revision).layout()
    require_range("The slab", number, 0, (layout.grid.shape[0] - 1) // SLAB_SLICES)
    return layout.voxels.slab(number)


def outline_bits(case: Case, key: str) -> dict[str, Any]:
    outline = stored_outline(case.site, case.id, key)
    bits = base64.b64encode(np.packbits(outline.mask)).decode()
    return {"start": outline.start, "shape": outline.mask.shape, "bits": bits}


def slice_png(case: Case, plane: str, index: int, window: str) -> bytes:
    axis = PLANES.index(plane)
    scan = case.ready().record.scan
    assert scan
    voxels = stored_volume(case.site, case.id, scan).voxels
    low, high = WINDOWS[window]
    require_range("The slice", index, 0, voxels.shape[axis] - 1)
    grey = ((np.moveaxis(voxels, axis, 0)[index] - np.float32(low)) * np.float32(255 / (high - low))).clip(0, 255)
    return png(grey.astype(np.uint8)[:: -1 if axis else 1])


def marks(case: Case, plane: str, index: int) -> dict[str, Any]:
    """Outlines as SVG paths and overlays as images with their boxes, all in the pixels of `slice_png`."""
    axis = PLANES.index(plane)
    record = case.ready().record
    files = case.files(record)
    height = files.layout().grid.shape[0]

    def picture(kind: str, rgba: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, Any]:
        (top, left), (bottom, right) = np.delete(low, axis).tolist(), np.delete(high, axis).tolist()
        source = "data:image/png;base64," + base64.b64encode(png(rgba[:: -1 if axis else 1])).decode()
        return {
            "kind": kind,
            "source": source,
            "box": [left, height - bottom if axis else top, right - left, bottom - top],
        }

    outlines, overlays = [], []
    for number, nodule in enumerate(stored_marks(case.site, case.id, record.nodules), start=1):
        outline, doubt = nodule.outline.central, nodule.doubt
        if (cut := _cut(outline.mask, axis, index - outline.start[axis])) is not None and cut.any():
            paths = [points + np.delete(outline.start, axis) - 0.5 for points in find_contours(np.pad(cut, 1), 0.5)]
            path = " ".join(
                "M" + " ".join(f"{x:g},{height - y if axis else y:g}" for y, x in points) for points in paths
            )
            outlines.append({"id": nodule.id, "number": number, "path": path})
        if doubt and (cut := _cut(doubt.variance, axis, index - doubt.start[axis])) is not None and cut.any():
            overlays.append(picture("uncertainty", doubt_tint(cut), doubt.start, doubt.start + doubt.variance.shape))
    if maps := shown_maps(case.site, case.id, record):
        at, corners = index // maps.lungs.factors[axis], (np.zeros(3), maps.lungs.factors * maps.tissues.shape)
        if (cut := _cut(maps.tissues, axis, at)) is not None:
            overlays.append(picture("opacities", tissue_tint(cut), *corners))
            overlays.append(picture("uncertainty", doubt_tint(maps.variance((*[slice(None)] * axis, at))), *corners))
    if files.has_attribution:
        values, (low, high), strongest = (_attribution(files)[name] for name in ("values", "corners", "strongest"))
        at = int(np.floor((index + 0.5 - low[axis]) / (high - low)[axis] * values.shape[axis]))
        if (cut := _cut(values, axis, at)) is not None:
            overlays.append(picture("attribution", tint(cut, float(strongest)), low, high))
    return {"outlines": outlines, "overlays": overlays}


def _attribution(files: ScanFiles) -> dict[str, np.ndarray]:
    return _attribution_as_of(files, files.attribution_file.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _attribution_as_of(files: ScanFiles, written: int) -> dict[str, np.ndarray]:
    return files.attribution()


def _cut(array: np.ndarray, axis: int, index: int) -> np.ndarray | None:
    return np.take(array, index, axis) if 0 <= index < array.shape[axis] else None
