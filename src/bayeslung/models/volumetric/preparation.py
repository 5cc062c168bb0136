"""A scan as a network's input, before the window is applied."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from bayeslung.cohort import Case
from bayeslung.measure.appearance import REACH_MM, around
from bayeslung.measure.lung_rule import lungs_by_density
from bayeslung.measure.lungs import Lungs, NoLungsError, require_lungs
from bayeslung.models.lungs.finding import lung_maps
from bayeslung.models.volumetric.settings import VolumetricSettings
from bayeslung.runtime.cache import cache_folder, store, text_hash
from bayeslung.scans.volume import AIR_HU, Outline, Volume, start_of

REGION_SCALE = 1000
NODULE_FIELD_MM = 40.0

_VERSION = 4  # of the cached arrays, and so of the shipped lung networks too
_LUNG_MARGIN_MM = 8.0


@dataclass(frozen=True, eq=False)
class Prepared:
    """One case, ready for any window.

    Attributes:
        channels: Shape (2 or 3, slices, rows, columns), int16: Hounsfield units, thousandths inside the region, and
            for a pretrained network the chance of an opacity in thousandths.
        slices: How many slices the scan had.
        cropped: Whether the region that was asked for could be cut out whole.
        corners: Shape (2, 3): where the array begins and ends, in the scan's voxels, counted from the first one's edge.
    """

    channels: np.ndarray
    slices: int
    cropped: bool
    corners: np.ndarray = field(default_factory=lambda: np.zeros((2, 3)))

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.channels.data).digest()

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(arrays["channels"], int(arrays["slices"]), bool(arrays["cropped"]), arrays["corners"])


@dataclass(frozen=True)
class Preparer:
    """The settings that decide a prepared array, and so its place in the cache."""

    crop: str
    shape: tuple[int, ...]
    keep_thin: bool
    pretrained: bool = False

    @classmethod
    def of(cls, settings: VolumetricSettings) -> Self:
        return cls(settings.crop, tuple(settings.size[::-1]), settings.network == "compact", settings.pretrained)

    def prepare(self, volume: Volume, outline: Outline | None = None) -> Prepared:
        if self.crop == "nodule":
            assert outline is not None
            return self._nodule(volume, outline)
        low, high = np.zeros(3), np.array(volume.grid.shape, dtype=float)
        lungs, opacities = self._lungs(volume)
        if lungs is None:
            require_lungs(volume)
        else:
            margin = np.array([0, *(_LUNG_MARGIN_MM / volume.grid.spacing_mm[1:])])
            low = np.maximum(start_of(lungs.box) - margin, 0)
            high = np.minimum([side.stop for side in lungs.box] + margin, high)
        depth = min(self.shape[0], int(high[0] - low[0])) if self.keep_thin else self.shape[0]
        shape = (depth, *self.shape[1:])
        maps = [np.ones(shape), np.zeros(shape)][: 1 + self.pretrained]
        if lungs is not None:
            corners = low / lungs.factors, high / lungs.factors
            maps = [resampled(one, *corners, shape) for one in (lungs.labels > 0, *opacities)]
        image = resampled(volume.voxels, low, high, shape)
        return _packed(image, maps, volume.grid.shape[0], lungs is not None or self.crop == "none", [low, high])

    def _lungs(self, volume: Volume) -> tuple[Lungs | None, list[np.ndarray]]:
        """With the chance of an opacity, if that is shown."""
        with suppress(NoLungsError):
            if self.pretrained:
                maps = lung_maps(volume, "cpu")
                return maps.lungs, [maps.chances.mean(axis=0, dtype=np.float32)]
            if self.crop == "lungs":
                return lungs_by_density(volume), []
        return None, []

    def _nodule(self, volume: Volume, outline: Outline) -> Prepared:
        """A cube of fixed size, blank beyond 3 mm of the mask, so that a crop and its whole scan look alike."""
        values, mask, distance_mm = around(volume, outline)
        # The blank border is as wide as the filter, since resampling repeats it out to the cube's faces.
        border = int(NODULE_FIELD_MM / min(self.shape) / volume.grid.spacing_mm.min()) + 1
        image = np.pad(np.where(distance_mm <= REACH_MM, values, AIR_HU), border, constant_values=AIR_HU)
        centre, half = np.array(image.shape) / 2, NODULE_FIELD_MM / 2 / volume.grid.spacing_mm
        image, region = (
            resampled(part, centre - half, centre + half, self.shape) for part in (image, np.pad(mask, border))
        )
        middle = np.array([side.start + side.stop for side in outline.box]) / 2
        return _packed(image, [region], 0, outline.extent_mm <= NODULE_FIELD_MM, [middle - half, middle + half])

    def read(self, case: Case, loaded: tuple[Volume, Outline | None] | None = None) -> Prepared:
        """From the cache if training put it there. Predicting adds nothing to the cache."""
        path = self._place(case)
        return Prepared.load(path) if path.exists() else self.prepare(*(loaded or case.load()))

    def cache(self, case: Case) -> Path:
        path = self._place(case)
        if not path.exists():
            store(path, **{name: np.asarray(value) for name, value in vars(self.prepare(*case.load())).items()})
        return path

    def _place(self, case: Case) -> Path:
        return cache_folder() / f"{text_hash(_VERSION, self, case.content())}.npz"


def resized(case: Prepared, shape: tuple[int, ...]) -> np.ndarray:
    """A case's channels at another depth."""
    return np.rint([resampled(part, np.zeros(3), np.array(part.shape), shape) for part in case.channels]).astype(
        np.int16
    )


def _packed(
    image: np.ndarray, maps: list[np.ndarray], slices: int, cropped: bool, corners: list[np.ndarray]
) -> Prepared:
    channels = np.rint([image, *(one * REGION_SCALE for one in maps)]).astype(np.int16)
    return Prepared(channels, slices, cropped, np.array(corners))


def resampled(array: np.ndarray, low: np.ndarray, high: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize the part between two corners (voxel edges), with a triangle filter as wide as the larger voxel."""
    weights, used = [], []
    for size, start, stop, count in zip(array.shape, low, high, shape, strict=True):
        step = (stop - start) / count
        centres = (start + (np.arange(count) + 0.5) * step - 0.5).clip(0, size - 1)
        triangle = np.maximum(1 - np.abs(np.arange(size) - centres[:, None]) / max(step, 1), 0)
        touched = np.flatnonzero(triangle.any(axis=0))
        used.append(slice(touched[0], touched[-1] + 1))
        weights.append((triangle / triangle.sum(axis=1, keepdims=True))[:, used[-1]].astype(np.float32))
    slices = np.array([weights[1] @ image.astype(np.float32) @ weights[2].T for image in array[tuple(used)]])
    return np.tensordot(weights[0], slices, axes=1)
