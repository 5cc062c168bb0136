"""What the detector learns from: real scans with their marks, and nodules cut out to be planted in them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from bayeslung.measure.lung_rule import lungs_by_density
from bayeslung.measure.lungs import IN_PLANE
from bayeslung.scans.volume import AERATED_HU, Outline, Volume, start_of

TISSUE_HU = 40.0

_PLACES = 20_000
_WHOLE_MM = 200
_BONE_HU = 200
_ORGANS_MM = (4, 25)  # from the lung
_COARSE = (1, 4, 4)
_RIM_MM = 1.0  # the blurred edge that is cut out with a nodule


@dataclass(frozen=True, eq=False)
class Lesion:
    """One that is not `counted` is neither true nor false, such as a mark of one radiologist in four."""

    centre_mm: np.ndarray
    radius_mm: float
    counted: bool = True
    outline: Outline | None = None

    @property
    def doubtful_mm(self) -> float:
        """How far from its centre a place can still be part of it."""
        return 1.4 * self.radius_mm + 4

    @classmethod
    def outlined(cls, outline: Outline) -> Self:
        inside = np.argwhere(outline.mask) + outline.start
        return cls(inside.mean(axis=0) * outline.grid.spacing_mm, _radius_mm(outline), outline=outline)


@dataclass(frozen=True, eq=False)
class Scene:
    """A whole scan or a part of one, with places in it that lie clear of every lesion.

    Attributes:
        lung: Places in aerated lung, those beside a wall or vessel made likelier.
        vessels: Dense places with lung around them.
        tissue: Dense places anywhere.
        bone, bowel: What an outliner that knows only the lung takes for a nodule.
        organs: Soft tissue near the lung, such as the aortic arch or the dome of the liver, which can pass for a mass.
    """

    volume: Volume
    lesions: list[Lesion]
    lung: np.ndarray
    vessels: np.ndarray
    tissue: np.ndarray
    bone: np.ndarray
    bowel: np.ndarray
    organs: np.ndarray

    @property
    def spacing_mm(self) -> np.ndarray:
        return self.volume.grid.spacing_mm

    @property
    def is_whole(self) -> bool:
        return _is_whole(self.volume)

    def is_clear(self, place_mm: np.ndarray) -> bool:
        return all(np.linalg.norm(place_mm - one.centre_mm) > one.doubtful_mm for one in self.lesions)

    @classmethod
    def of(cls, volume: Volume, lesions: list[Lesion]) -> Self:
        spacing, voxels = volume.grid.spacing_mm, volume.voxels
        random = np.random.default_rng(0)
        indices = random.integers(voxels.shape, size=(min(voxels.size, 100 * _PLACES), 3))
        for lesion in lesions:
            indices = indices[np.linalg.norm(indices * spacing - lesion.centre_mm, axis=1) > lesion.doubtful_mm]
        own = voxels[tuple(indices.T)]
        around = ndimage.uniform_filter(voxels, (9 / spacing).astype(int) | 1)[tuple(indices.T)]
        in_chest, from_lung_mm = np.ones(len(indices), dtype=bool), np.zeros(len(indices))
        if _is_whole(volume):
            lungs = lungs_by_density(volume)
            coarse = np.minimum(indices // lungs.factors, np.subtract(lungs.labels.shape, 1))
            in_chest = ndimage.binary_dilation(lungs.labels)[tuple(coarse.T)]
            from_lung_mm = ndimage.distance_transform_edt(lungs.labels == 0, lungs.spacing_mm)[tuple(coarse.T)]
        beside_tissue = around > -620
        lung = in_chest & (own < -600) & (own > -980) & (beside_tissue | (random.random(len(own)) < 0.35))
        vessels = in_chest & (own > -450) & (around < own - 200)
        tissue = (own > -300) & (in_chest | (random.random(len(own)) < 0.05))
        deep = _deep_inside(volume)[tuple((indices // _COARSE).T)]
        bowel = ~in_chest & (own > -150) & (around < -250) & deep
        organs = deep & (own > -30) & (from_lung_mm > _ORGANS_MM[0]) & (from_lung_mm < _ORGANS_MM[1])
        kinds = (lung, vessels, tissue, own > _BONE_HU, bowel, organs)
        return cls(volume, lesions, *((indices[kind] * spacing)[:_PLACES] for kind in kinds))


@dataclass(frozen=True, eq=False)
class Specimen:
    """A nodule without its surroundings. `filling` is 0 for the lung that it lay in, and 1 for soft tissue."""

    filling: np.ndarray
    mask: np.ndarray
    spacing_mm: np.ndarray
    centre_mm: np.ndarray
    radius_mm: float

    @classmethod
    def cut_out(cls, volume: Volume, outline: Outline) -> Self:
        spacing = volume.grid.spacing_mm
        box = outline.grown_box(tuple(np.ceil(4 * _RIM_MM / spacing).astype(int).tolist()))
        mask, hounsfield = outline.within(box), volume.voxels[box]
        aerated = hounsfield[~mask & (hounsfield < AERATED_HU)]
        lung_hu = np.quantile(aerated, 0.4) if len(aerated) else -850.0
        away_mm = ndimage.distance_transform_edt(~mask, np.minimum(spacing, 1.5))
        filling = (hounsfield - lung_hu) / (TISSUE_HU - lung_hu)
        # The wall that a nodule touches stays behind.
        rim = np.minimum(filling, 1.2 * np.exp(-away_mm / _RIM_MM)) * (away_mm < 3 * _RIM_MM)
        centre_mm = Lesion.outlined(outline).centre_mm - start_of(box) * spacing
        return cls(np.where(mask, filling, rim).astype(np.float32), mask, spacing, centre_mm, _radius_mm(outline))


@dataclass(frozen=True, eq=False)
class Material:
    """`scenes` have real surroundings all round. `crops` end with their nodule, so only the look learns from them."""

    scenes: list[Scene]
    crops: list[Scene]
    specimens: list[Specimen]


def _deep_inside(volume: Volume) -> np.ndarray:
    """Well under the skin, on voxels that are `_COARSE` times as large."""
    body = ndimage.binary_fill_holes(volume.voxels[:, :: _COARSE[1], :: _COARSE[2]] > AERATED_HU, IN_PLANE)
    return ndimage.binary_erosion(body, IN_PLANE, iterations=4)


def _is_whole(volume: Volume) -> bool:
    return bool((volume.grid.spacing_mm * volume.grid.shape)[1:].min() > _WHOLE_MM)


def _radius_mm(outline: Outline) -> float:
    return float(np.cbrt(outline.mask.sum() * outline.grid.voxel_mm3 * 3 / (4 * np.pi)))
