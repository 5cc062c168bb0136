"""A nodule as a cube of fixed voxel count, with its real size beside it, and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslung.measure.appearance import REACH_MM, around
from bayeslung.measure.masks import largest_piece
from bayeslung.models.volumetric.preparation import resampled
from bayeslung.scans.volume import Outline, Volume

SIDE = 24

_MIDDLE_HU, _HALF_RANGE_HU = -200, 800
_USUAL_FIELD_MM = 18.0


@dataclass(frozen=True, eq=False)
class Patch:
    """The cube follows the nodule's size, since convolutions can change a texture but cannot triple a diameter.

    Attributes:
        channels: The image and the mask, shape (2, SIDE, SIDE, SIDE), from -1 to 1.
        size: The log of the cube's side, over that of a usual nodule's.
        spacing_mm: Of the scan that it came from.
    """

    channels: np.ndarray
    size: float
    spacing_mm: np.ndarray

    @classmethod
    def of(cls, volume: Volume, outline: Outline) -> Self:
        values, mask, distance_mm = around(volume, outline)
        lung = np.quantile(values[~mask], 0.25)
        image = np.pad(np.where(distance_mm <= REACH_MM + 1, values, lung), 2, constant_values=lung)
        field_mm, spacing = outline.extent_mm + 2 * REACH_MM + 1, volume.grid.spacing_mm
        centre, half = np.array(image.shape) / 2, field_mm / 2 / spacing
        parts = ((image - _MIDDLE_HU) / _HALF_RANGE_HU, 2.0 * np.pad(mask, 2) - 1)
        channels = np.array([resampled(part, centre - half, centre + half, (SIDE,) * 3) for part in parts])
        return cls(channels.clip(-1, 1), float(np.log(field_mm / _USUAL_FIELD_MM)), spacing)

    def as_scan(self) -> tuple[Volume, Outline]:
        """On its scan's voxels, with the largest piece of its mask. An empty mask is an `InputError`."""
        shape = np.maximum(np.rint(_USUAL_FIELD_MM * np.exp(self.size) / self.spacing_mm), 1).astype(int)
        image, mask = (resampled(part, np.zeros(3), np.full(3, SIDE), tuple(shape)) for part in self.channels)
        affine = np.eye(4)
        affine[:3, :3] = np.diag(self.spacing_mm)[::-1]
        volume = Volume.from_array(image * _HALF_RANGE_HU + _MIDDLE_HU, affine)
        return volume, Outline.from_mask(largest_piece(mask > 0), volume.grid)
