"""Voxels with their place in the patient: `Grid`, `Volume` and `Outline`."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from typing import Any, Literal, Self

import numpy as np

from bayeslung.runtime.errors import InputError
from bayeslung.scans.acquisition import Acquisition, Plane
from bayeslung.scans.hounsfield import check_hounsfield
from bayeslung.scans.image_numbers import ImageNumbers
from bayeslung.scans.patient import Patient

AIR_HU = -1024
"""The floor of every volume. Padding outside the field of view is set to it."""

AERATED_HU = -500
"""Below it, a voxel is more air than tissue. Users' saved models rest on this value."""

THIN_MM, _FINE_MM = 3.05, 1.55  # the coarsest axial slices, and axial pixels, that the models were trained for
_SPACING_LIMITS_MM = (0.02, 30.0)

Box = tuple[slice, ...]

Origin = Literal["mask", "click", "detected", "edited"]
"""How an outline came about: given by a reader, drawn by the segmenter at a click or a detection, or corrected."""

BY_THE_SEGMENTER: tuple[Origin, ...] = ("click", "detected")


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice in patient space.

    Attributes:
        shape: Slices, rows, columns.
        affine: Shape (4, 4); takes (slice, row, column, 1) to DICOM patient coordinates (LPS, mm).
    """

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def axes(self) -> np.ndarray:
        """One step along each array axis, as the columns of a matrix."""
        return self.affine[:3, :3]

    @cached_property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.axes, axis=0)

    @cached_property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(self.axes)))

    def to_patient(self, indices: np.ndarray) -> np.ndarray:
        """Array indices of shape (..., 3) as LPS millimetres."""
        return np.asarray(indices) @ self.axes.T + self.affine[:3, 3]

    def to_index(self, points_mm: np.ndarray) -> np.ndarray:
        """LPS millimetres of shape (..., 3) as fractional array indices."""
        return (np.asarray(points_mm) - self.affine[:3, 3]) @ np.linalg.inv(self.axes).T

    def holds(self, point_mm: np.ndarray) -> bool:
        index = self.to_index(point_mm)
        return bool(((index >= -0.5) & (index <= np.subtract(self.shape, 0.5))).all())

    def around(self, low: np.ndarray, high: np.ndarray) -> Box:
        """The box that encloses two fractional indices, as far as the grid goes."""
        low, high = np.floor(low).astype(int).clip(0), np.minimum(np.ceil(high).astype(int) + 1, self.shape)
        return tuple(map(slice, low.tolist(), high.tolist(), strict=True))

    def crop(self, box: Box) -> Grid:
        affine = self.affine.copy()
        affine[:3, 3] = self.to_patient(start_of(box))
        return Grid(tuple(side.stop - side.start for side in box), affine)

    def coarser(self, factors: np.ndarray) -> Grid:
        """Of blocks of so many voxels. What is left over at the far ends is dropped."""
        to_own = np.diag([*factors, 1.0])
        to_own[:3, 3] = (factors - 1) / 2
        return Grid(tuple((self.shape // factors).tolist()), self.affine @ to_own)

    def describe(self) -> str:
        ends = np.sort(self.to_patient(np.array([[0, 0, 0], np.subtract(self.shape, 1)])), axis=0)
        spans = (f"{axis} {low:.0f} to {high:.0f}" for axis, (low, high) in zip("xyz", ends.T, strict=True))
        return ", ".join(spans) + " mm"


def orient(array: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, Grid]:
    """Reorder and flip an array so that its axes run to the head, the back and the patient's left.

    Nothing is interpolated. The result is axial slices as a radiologist sees them.
    """
    axes = affine[:3, :3]
    spacing = np.linalg.norm(axes, axis=0)
    low, high = _SPACING_LIMITS_MM
    if not (np.isfinite(affine).all() and low <= spacing.min() and spacing.max() <= high):
        found = " × ".join(f"{step:.3g}" for step in spacing)
        raise InputError(f"Voxels measure {found} mm; CT has {low} to {high:g} mm. Check the header's units.")
    if abs(np.linalg.det(axes / spacing)) < 0.5:
        raise InputError("The header's three axes do not span a volume. Export the scan again.")
    cosines = (axes / spacing)[::-1]
    order = list(max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum()))
    array, oriented = array.transpose(order), affine[:, [*order, 3]].astype(np.float64)
    for axis in np.flatnonzero(cosines[range(3), order] < 0).tolist():
        oriented[:, 3] += oriented[:, axis] * (array.shape[axis] - 1)
        oriented[:, axis] *= -1
        array = np.flip(array, axis)
    # NIfTI holds single precision. Rounding to it gives a scan one geometry in every format.
    return array, Grid(array.shape, oriented.astype(np.float32).astype(np.float64))


@dataclass(frozen=True, eq=False)
class Volume:
    """A CT scan. Build one with `read_scan` or `Volume.from_array`, which check and orient it.

    Attributes:
        voxels: Hounsfield units, shape (slices, rows, columns), towards the head, back and left.
        grid: Where the voxels are.
        details: What else the header says of it, such as the vendor. Never who the patient is.
        frame_of_reference, series_uid: The DICOM UIDs of its coordinate system and its series, if it has them.
        date, patient, age: From DICOM: the day of the scan, whom it is of, and their age in years on that day.
        images: From DICOM, if its images are numbered.
        file_affine: Of the image file that it came from, so that a mask can be written in that file's axis order.
        acquisition: How it was made, as far as its header says.
    """

    voxels: np.ndarray
    grid: Grid
    details: dict[str, str] = field(default_factory=dict)
    frame_of_reference: str | None = None
    date: datetime.date | None = None
    patient: Patient = field(default_factory=Patient)
    age: int | None = None
    images: ImageNumbers | None = None
    file_affine: np.ndarray | None = None
    series_uid: str | None = None
    acquisition: Acquisition = field(default_factory=Acquisition)

    @classmethod
    def from_array(cls, hounsfield: np.ndarray, affine: np.ndarray, *, copy: bool = True, **attributes: Any) -> Self:
        """Take voxels in any axis order, with the affine from their indices to LPS millimetres.

        Without `copy`, the array may be changed and kept.
        """
        if hounsfield.ndim != 3:
            raise InputError(f"The image has shape {hounsfield.shape}; a scan has three axes.")
        voxels, grid = orient(hounsfield, affine)
        check_hounsfield(voxels, grid.spacing_mm)
        dtype = np.int16 if voxels.dtype in (np.int16, np.int8) else np.float32
        voxels = voxels.astype(dtype, order="C", copy=copy)
        return cls(np.maximum(voxels, dtype(AIR_HU), out=voxels), grid, **attributes)

    @property
    def plane(self) -> Plane:
        return self.acquisition.plane_for(self.grid.spacing_mm)

    @property
    def slice_mm(self) -> float:
        return self.acquisition.slice_mm_for(self.grid.spacing_mm)

    @property
    def is_projection(self) -> bool:
        return self.acquisition.is_projection

    @property
    def is_thick(self) -> bool:
        """Whether it blurs a nodule more than thin axial slices do."""
        return self.slice_mm > (THIN_MM if self.plane == "axial" else _FINE_MM)

    def slices_text(self) -> str:
        return f"{self.plane} slices of {self.slice_mm:.1f} mm"

    def crop(self, box: Box) -> Volume:
        return replace(self, voxels=self.voxels[box], grid=self.grid.crop(box), file_affine=None)

    def describe(self) -> dict[str, Any]:
        """Sizes run along columns, rows and slices, as in other tools."""
        thickness_mm, notes = self.acquisition.thickness_mm, self.acquisition.notes
        return {
            "shape": list(self.grid.shape[::-1]),
            "spacing_mm": self.grid.spacing_mm[::-1].round(4).tolist(),
            "extent": self.grid.describe(),
            "min_hu": float(self.voxels.min()),
            "max_hu": float(self.voxels.max()),
            "plane": self.plane,
            **({"projection": "yes"} if self.is_projection else {}),
            **({"slice_thickness_mm": f"{thickness_mm:g}"} if thickness_mm else {}),
            **({"notes": " ".join(notes)} if notes else {}),
            **self.details,
        }


@dataclass(frozen=True, eq=False)
class Outline:
    """One or more draws of a mask on a scan's grid, kept only inside their bounding box.

    Attributes:
        masks: Booleans, shape (draws, *box).
        box: The part of the grid that the masks cover.
        grid: The scan's grid.
        origin: How it came about.
    """

    masks: np.ndarray
    box: Box
    grid: Grid
    origin: Origin = "mask"

    @classmethod
    def from_mask(cls, mask: np.ndarray, grid: Grid, start: tuple[int, ...] = (0, 0, 0)) -> Self:
        """Take one mask whose first voxel is at index `start` of the grid."""
        return cls.from_draws(mask[None], grid, start)

    @classmethod
    def from_draws(cls, masks: np.ndarray, grid: Grid, start: tuple[int, ...] = (0, 0, 0)) -> Self:
        inner = bounding_box(masks[0] if len(masks) == 1 else masks.max(axis=0))
        box = tuple(slice(side.start + at, side.stop + at) for side, at in zip(inner, start, strict=True))
        return cls(masks[:, *inner].astype(bool), box, grid)

    @property
    def start(self) -> tuple[int, ...]:
        return tuple(side.start for side in self.box)

    @cached_property
    def central(self) -> Outline:
        """`mask` alone, in its own box."""
        if len(self.masks) == 1:
            return self
        return replace(Outline.from_mask(self.mask, self.grid, self.start), origin=self.origin)

    def each(self) -> list[Outline]:
        return [Outline.from_mask(mask, self.grid, self.start) for mask in self.masks]

    @cached_property
    def mask(self) -> np.ndarray:
        """The voxels of the box that at least half of the draws hold."""
        count = len(self.masks)
        return self.masks[0] if count == 1 else self.masks.sum(axis=0, dtype=np.uint16) >= (count + 1) // 2

    @property
    def extent_mm(self) -> float:
        """The longest side of the box."""
        return float(np.multiply(self.mask.shape, self.grid.spacing_mm).max())

    @cached_property
    def centre_mm(self) -> np.ndarray:
        return self.grid.crop(self.box).to_patient(np.argwhere(self.mask).mean(axis=0))

    def within(self, box: Box) -> np.ndarray:
        """The mask inside a box that encloses this outline's."""
        sides = zip(self.box, box, strict=True)
        inner = tuple(slice(own.start - outer.start, own.stop - outer.start) for own, outer in sides)
        mask = np.zeros([side.stop - side.start for side in box], dtype=bool)
        mask[inner] = self.mask
        return mask

    @classmethod
    def joined(cls, outlines: Sequence[Outline]) -> Self:
        """Several outlines on one grid, as the draws of one."""
        boxes = zip(*(outline.box for outline in outlines), strict=True)
        box = tuple(slice(min(side.start for side in sides), max(side.stop for side in sides)) for sides in boxes)
        return cls(np.array([outline.within(box) for outline in outlines]), box, outlines[0].grid)

    def overlaps(self, other: Outline, share: float = 0.5) -> bool:
        """Whether they have that share of the smaller one in common."""
        if any(a.stop <= b.start or b.stop <= a.start for a, b in zip(self.box, other.box, strict=True)):
            return False
        return bool(
            Outline.joined([self, other]).masks.all(axis=0).sum() >= share * min(self.mask.sum(), other.mask.sum())
        )

    def on_scan(self) -> np.ndarray:
        return self.within(self.grown_box(self.grid.shape))

    def grown_box(self, margins: tuple[int, ...]) -> Box:
        """The box widened by some voxels along each axis, as far as the grid goes."""
        sides = zip(self.box, margins, self.grid.shape, strict=True)
        return tuple(slice(max(side.start - by, 0), min(side.stop + by, size)) for side, by, size in sides)


def place_text(point_mm: np.ndarray | Sequence[float]) -> str:
    return "(" + ", ".join(f"{mm:.0f}" for mm in point_mm) + ") mm"


def start_of(box: Box) -> np.ndarray:
    return np.array([side.start for side in box])


def bounding_box(mask: np.ndarray) -> Box:
    """The smallest box around the non-zero voxels."""
    slices = np.flatnonzero(mask.any(axis=(1, 2)))
    if not len(slices):
        raise InputError("The mask is empty: every voxel is zero. Outline the nodule and save it again.")
    shadow = np.asarray(mask[slices[0] : slices[-1] + 1].any(axis=0))
    spans = (slices, np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0)))
    return tuple(slice(int(span[0]), int(span[-1]) + 1) for span in spans)
