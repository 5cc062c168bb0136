"""The two lungs as they were outlined, and what their outline says of the scan."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bayeslung.runtime.errors import InputError
from bayeslung.scans.hounsfield import spans_a_body
from bayeslung.scans.volume import Box, Grid, Volume, bounding_box

RIGHT, LEFT = 1, 2

LEAST_LUNG_MM2 = 1500
"""In its largest slice. Less than that is not taken for lung."""

PARENCHYMA_HU, CLEAR_HU = (-960, -300), -700
IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))

_ROUGH_MM = np.array([8.0, 5.0, 5.0])
_CUT, _TIP = 0.3, 0.08  # of the largest slice
_LEAST_PARENCHYMA_MM2 = 200
_PADDING_HU = -980


class NoLungsError(InputError):
    """The scan shows no lungs that can be outlined."""


@dataclass(frozen=True, eq=False)
class Lungs:
    """The lungs on a coarser copy of the scan.

    Attributes:
        labels: `RIGHT`, `LEFT` or 0.
        hounsfield: The scan, averaged to the same voxels.
        factors: How many of the scan's voxels make one of these, along each axis.
        fluid: Where there is pleural fluid, if that was looked for.
    """

    labels: np.ndarray
    hounsfield: np.ndarray
    factors: np.ndarray
    volume: Volume
    fluid: np.ndarray | None = None

    @property
    def grid(self) -> Grid:
        return self.volume.grid.coarser(self.factors)

    @property
    def spacing_mm(self) -> np.ndarray:
        return self.volume.grid.spacing_mm * self.factors

    @property
    def box(self) -> Box:
        """The part of the scan's grid that holds both lungs."""
        sides = zip(bounding_box(self.labels), self.factors.tolist(), strict=True)
        return tuple(slice(side.start * factor, side.stop * factor) for side, factor in sides)

    @property
    def areas_mm2(self) -> np.ndarray:
        """Of both lungs, in each slice."""
        return np.count_nonzero(self.labels, axis=(1, 2)) * self.spacing_mm[1:].prod()

    @property
    def is_whole(self) -> bool:
        """Whether the scan reaches from about the apex to about the base."""
        areas = self.areas_mm2
        return bool(max(areas[0], areas[-1]) < _CUT * areas.max())

    @property
    def cut_ends(self) -> list[str]:
        """Those of the lungs that the scan does not reach, by more than their very tips."""
        areas = self.areas_mm2
        return [end for end, area in (("apices", areas[-1]), ("bases", areas[0])) if area > _TIP * areas.max()]

    @property
    def is_cut_aside(self) -> bool:
        """Whether the field of view cuts into a lung, which then borders on the padding or on the edge."""
        is_beyond = np.pad(self.hounsfield < _PADDING_HU, ((0, 0), (1, 1), (1, 1)), constant_values=True)
        around, _ = ndimage.label(is_beyond, IN_PLANE)
        outside = around == around[:, :1, :1]
        near = ndimage.maximum_filter(outside, (1, 3, 3))[:, 1:-1, 1:-1]
        bordering = np.count_nonzero(near & (self.labels > 0) & (self.hounsfield < CLEAR_HU))
        return bool(bordering * self.spacing_mm[:2].prod() > LEAST_LUNG_MM2)

    def points_mm(self, side: int) -> np.ndarray:
        """The centres of one lung's voxels, shape (voxels, 3)."""
        return self.grid.to_patient(np.argwhere(self.labels == side))

    def nearest(self, point_mm: np.ndarray) -> tuple[int, float]:
        """The side of the lung nearest to a point, and its distance in millimetres."""
        distance, side = min(
            (np.linalg.norm(self.points_mm(side) - point_mm, axis=1).min(), side) for side in (RIGHT, LEFT)
        )
        return side, float(distance)

    def coarser(self, by: np.ndarray) -> Lungs:
        """On voxels that are whole multiples of these."""
        hounsfield = averaged(self.hounsfield, by)
        middles = tuple(slice(n // 2, n * size, n) for n, size in zip(by.tolist(), hounsfield.shape, strict=True))
        fluid = None if self.fluid is None else self.fluid[middles].copy()
        return Lungs(self.labels[middles].copy(), hounsfield, self.factors * by, self.volume, fluid)

    def on_scan(self, coarse: np.ndarray) -> np.ndarray:
        """An array like `labels`, on the scan's own grid."""
        for axis, size in enumerate(self.volume.grid.shape):
            coarse = coarse.take(np.minimum(np.arange(size) // self.factors[axis], coarse.shape[axis] - 1), axis)
        return coarse


def is_whole_body(volume: Volume) -> bool:
    return spans_a_body(volume.grid.shape, volume.grid.spacing_mm)


def require_lungs(volume: Volume) -> None:
    """Refuse a whole scan with no broad patch of lung's density, as of a head or pelvis. A crop is not judged."""
    if not is_whole_body(volume):
        return
    spacing = volume.grid.spacing_mm
    factors = np.clip(_ROUGH_MM // spacing, 1, volume.grid.shape).astype(int)
    image, pixel_mm = averaged(volume.voxels[:: factors[0]], factors * (0, 1, 1) + (1, 0, 0)), (spacing * factors)[1:]
    patches = ndimage.minimum_filter(
        (image > PARENCHYMA_HU[0]) & (image < PARENCHYMA_HU[1]), (1, *square(15, pixel_mm))
    )
    if patches.sum(axis=(1, 2)).max() * pixel_mm.prod() < _LEAST_PARENCHYMA_MM2:
        raise NoLungsError("No lungs are in this scan: it has air and tissue, but nothing in between. Give a chest CT.")


def averaged(voxels: np.ndarray, factors: np.ndarray) -> np.ndarray:
    for axis, factor in enumerate(factors.tolist()):
        along = np.moveaxis(voxels, axis, 0)
        end = len(along) // factor * factor
        total = along[0:end:factor].astype(np.float32)
        for offset in range(1, factor):
            total += along[offset:end:factor]
        voxels = np.moveaxis(total / factor, 0, axis)
    return np.ascontiguousarray(voxels)


def square(side_mm: float, pixel_mm: np.ndarray) -> tuple[int, ...]:
    """The odd numbers of rows and columns, three or more, that come nearest to a square."""
    return tuple(np.maximum(2 * (side_mm / pixel_mm // 2).astype(int) + 1, 3).tolist())
