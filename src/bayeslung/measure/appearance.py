"""What a radiologist looks at: density, calcification, margin and the lung around the nodule.

These are taken at the scan's own resolution, slice by slice, and look no further than 3 mm from the mask and
never beyond its slices. So a tight crop gives the same values as its whole scan.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from bayeslung.scans.volume import Outline, Volume

SOLID_HU = -300
CALCIUM_HU = 200
_WALL_HU = -200
REACH_MM = 3.0
_BLUR_MM = 1.0  # nearer than this, the surroundings are still partly the nodule
_LEAST_CONTRAST_HU = 50.0
_DISTANCES: WeakKeyDictionary[Outline, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Slices:
    """The nodule's slices with a margin, stacked into one tall image so that each filter runs once."""

    values: np.ndarray
    mask: np.ndarray
    distance_mm: np.ndarray  # from the edge of the mask; negative inside
    pixel_mm: np.ndarray
    count: int


def appearance(volume: Volume, outline: Outline) -> dict[str, float]:
    values, mask, distance_mm = (array.reshape(-1, array.shape[2]) for array in around(volume, outline))
    slices = _Slices(values, mask, distance_mm, volume.grid.spacing_mm[1:], len(outline.mask))
    return {**_density(slices, volume.grid.voxel_mm3), **_margin(slices), **_contour(slices)}


def around(volume: Volume, outline: Outline) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mask's slices with a margin: their values, the mask, and the distance from its edge within a slice."""
    pixel_mm = volume.grid.spacing_mm[1:]
    margins = np.ceil(REACH_MM / pixel_mm).astype(int) + 2
    rows, columns = (
        np.arange(side.start - by, side.stop + by).clip(0, size - 1)
        for side, by, size in zip(outline.box[1:], margins, volume.grid.shape[1:], strict=True)
    )
    values = volume.voxels[outline.box[0], rows[:, None], columns].astype(np.float64)
    if outline not in _DISTANCES:
        mask = np.pad(outline.mask, ((0, 0), *zip(margins, margins, strict=True)))
        half, tight = pixel_mm.mean() / 2, np.s_[:, margins[0] - 1 : 1 - margins[0], margins[1] - 1 : 1 - margins[1]]
        distance = _distance_to_outside(~mask, pixel_mm) - half
        distance[mask] = half - _distance_to_outside(mask[tight], pixel_mm)[mask[tight]]
        _DISTANCES[outline] = mask, distance
    return values, *_DISTANCES[outline]


def _distance_to_outside(mask: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(mask.reshape(-1, mask.shape[2]), pixel_mm).reshape(mask.shape)


def _quantile(values: np.ndarray, share: float) -> float:
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _density(slices: _Slices, voxel_mm3: float) -> dict[str, float]:
    values, depth = slices.values[slices.mask], slices.distance_mm[slices.mask]
    core = values[depth <= _quantile(depth, 0.25) + 1e-4]
    calcified = np.count_nonzero(values > CALCIUM_HU)
    return {
        "volume_mm3": len(values) * voxel_mm3,
        "uncalcified_volume_mm3": (len(values) - calcified) * voxel_mm3,
        "mean_hu": values.mean(),
        "core_hu": core.mean(),
        "peak_hu": ndimage.uniform_filter(slices.values, 3)[slices.mask].max(),
        "solid_fraction": np.count_nonzero(values > SOLID_HU) / len(values),
        "calcified_fraction": calcified / len(values),
    }


def _margin(slices: _Slices) -> dict[str, float]:
    distance, soft = slices.distance_mm, np.minimum(slices.values, CALCIUM_HU)
    pixel = slices.pixel_mm.mean()
    edge = np.abs(distance) < max(0.75 * pixel, slices.pixel_mm.min() - 0.49 * pixel)
    near = min(_BLUR_MM, REACH_MM - 2 * pixel)
    ring = ~slices.mask & (distance > near) & (distance <= max(REACH_MM, pixel))
    around = soft[ring]
    lung = _quantile(around, 0.25)
    contrast = _quantile(soft[slices.mask], 0.9) - lung
    scale = max(contrast, _LEAST_CONTRAST_HU)

    # The image gradient, split into its parts across the margin (positive when denser inside) and along it.
    def gradients(where: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        at, width = np.flatnonzero(where), soft.shape[1]
        down, right, out_down, out_right = (
            (image.take(at + step, mode="clip") - image.take(at - step, mode="clip")) / (2 * mm)
            for image in (soft, distance)
            for step, mm in zip((width, 1), slices.pixel_mm, strict=True)
        )
        length = np.hypot(out_down, out_right) + 1e-6
        along = np.abs(down * out_right - right * out_down) / length
        return -(down * out_down + right * out_right) / length, along, np.hypot(down, right)

    (across, _, steepest), along = gradients(edge), gradients(ring)[1]
    steepness = _quantile(across, 0.5)
    return {
        "contrast_hu": contrast,
        "lung_hu": lung,
        "edge_gradient_hu_mm": steepness,
        "margin_sharpness": steepness / scale,
        "edge_alignment": across.sum() / (steepest.sum() + 1e-6),
        "edge_level": (soft[edge & slices.mask].mean() - lung) / scale,
        "halo_fraction": np.count_nonzero((around > lung + 150) & (around < _WALL_HU)) / len(around),
        "contact_fraction": np.count_nonzero(around >= _WALL_HU) / len(around),
        "strands_hu_mm": _quantile(along, 0.5),
    }


def _contour(slices: _Slices) -> dict[str, float]:
    """Spiculation is the outline's length over that of its convex hull, less one: 0 for any convex shape."""
    mask = slices.mask.reshape(slices.count, -1, slices.mask.shape[1])
    # Crofton's formula: a curve's length is in proportion to how often straight lines cross it.
    # A line that meets a convex shape crosses it exactly twice.
    index, row, column = np.nonzero(mask)
    height, width = slices.pixel_mm
    crossings = hull_crossings = 0.0
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        apart_mm = height * width / np.hypot(down * height, right * width)
        crossings += apart_mm * np.count_nonzero(~mask[index, row + down, column + right])
        lines = index * 2 * sum(mask.shape) + row * right - column * down + sum(mask.shape)
        hull_crossings += apart_mm * np.count_nonzero(np.bincount(lines))
    circles_mm = np.sqrt(4 * np.pi * np.bincount(index) * height * width).sum()
    return {"spiculation": crossings / hull_crossings - 1, "irregularity": np.pi / 4 * crossings / circles_mm}
