"""How a scan was made, which its voxels alone do not say."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Plane = Literal["axial", "coronal", "sagittal"]

PLANES: tuple[Plane, ...] = ("axial", "coronal", "sagittal")
"""In the order of a volume's axes, across which each one lies."""


@dataclass(frozen=True)
class Acquisition:
    """What the header states, and what happened while the scan was read.

    Attributes:
        plane: Of the stored slices. An oblique one counts as the nearest.
        thickness_mm: Of the thickest slice, which can be more than the step between slices.
        is_projection: Whether each image shows the densest or the least dense of a slab, as a MIP does.
        notes: Which series was chosen and why, and what was done to fit it onto one grid.
        cautions: What may be missing from it.
    """

    plane: Plane | None = None
    thickness_mm: float | None = None
    is_projection: bool = False
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def plane_for(self, spacing_mm: np.ndarray) -> Plane:
        """In which the slices were made. Where the header does not say, they lie across the coarsest axis."""
        return self.plane or PLANES[int((spacing_mm * (1.25, 1, 1)).argmax())]

    def slice_mm_for(self, spacing_mm: np.ndarray) -> float:
        """The thickness of the slices, or the step between them if that is more."""
        return max(self.thickness_mm or 0, float(spacing_mm[PLANES.index(self.plane_for(spacing_mm))]))


def plane_across(direction: np.ndarray) -> Plane:
    """Of slices that are stacked along a direction in LPS."""
    return PLANES[int(np.abs(direction[::-1]).argmax())]
