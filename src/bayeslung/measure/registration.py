"""Finding a nodule's place in an earlier scan, by the vessels and walls around it and never by the nodule itself."""

import numpy as np
from scipy import ndimage
from scipy.signal import correlate

from bayeslung.measure.lungs import Lungs
from bayeslung.scans.volume import Outline, Volume, start_of

# In millimetres the voxel, half the template, and how far to search; then the least correlation that counts.
_STAGES = ((2.0, 28.0, 40.0, 0.5), (1.0, 18.0, 4.0, 0.45))
# Of the best likeness. A rival means that the place may be a few millimetres off, which only a large nodule forgives.
_MOST_RIVAL, _MOST_RIVAL_OF_LARGE, _LARGE_MM = 0.85, 0.9, 20
_RIVAL_MM = 8.0
_LUNG_HU = (-1000, -200)
_LEAST_OVERLAP = 0.4


def find_earlier(outline: Outline, volume: Volume, prior: Volume, lungs: tuple[Lungs | None, ...]) -> np.ndarray | None:
    """The point of `prior` that matches the nodule's centre, or None if no place matches well and alone."""
    centre = outline.centre_mm
    point = _first_guess(centre, prior, *lungs)
    most_rival = _MOST_RIVAL_OF_LARGE if outline.extent_mm >= _LARGE_MM else _MOST_RIVAL
    for step, half, search, least in _STAGES:
        half = half + max(outline.extent_mm / 2 - 10, 0)
        template, weights = _detail(volume, centre, half, step, outline)
        image, present = _detail(prior, point, half + search, step)

        def slide(over: np.ndarray, kernel: np.ndarray) -> np.ndarray:
            return correlate(over, kernel, "valid", "fft")

        energy = slide(present, template**2)
        likeness = slide(image, template) / np.sqrt(np.maximum(energy * slide(image**2, weights), 1e-9))
        likeness[energy <= _LEAST_OVERLAP * (template**2).sum()] = 0
        best = np.array(np.unravel_index(likeness.argmax(), likeness.shape))
        apart = np.linalg.norm(np.indices(likeness.shape).T - best, axis=-1).T * step
        if likeness.max() < least or likeness[apart > _RIVAL_MM].max(initial=0) > most_rival * likeness.max():
            return None
        point = point + (best - np.array(likeness.shape) // 2) * step
    return point if prior.grid.holds(point) else None


def _first_guess(centre: np.ndarray, prior: Volume, lungs: Lungs | None, prior_lungs: Lungs | None) -> np.ndarray:
    """The same place within the same lung. Without lungs, the same coordinates or else the middle of the scan."""
    if lungs is None or prior_lungs is None:
        return centre if prior.grid.holds(centre) else prior.grid.to_patient(np.subtract(prior.grid.shape, 1) / 2)
    now, then = (own.points_mm(lungs.nearest(centre)[0]) for own in (lungs, prior_lungs))
    breath = then.std(axis=0) / now.std(axis=0) if lungs.is_whole and prior_lungs.is_whole else 1
    return then.mean(axis=0) + (centre - now.mean(axis=0)) * breath


def _detail(
    volume: Volume, centre: np.ndarray, half_mm: float, step: float, hidden: Outline | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A cube along the patient's axes with its slow variation taken out, and where it holds anything."""
    grid, half = volume.grid, round(half_mm / step)
    to_index = np.linalg.inv(grid.axes) * step
    middle, reach = grid.to_index(centre), np.abs(to_index).sum(axis=1) * (half + 1)
    box = grid.around(np.minimum(middle - reach, np.subtract(grid.shape, 1)), np.maximum(middle + reach, 0))
    offset = middle - to_index.sum(axis=1) * half - start_of(box)

    def cube(array: np.ndarray) -> np.ndarray:
        return ndimage.affine_transform(array, to_index, offset, (2 * half + 1,) * 3, np.float64, order=1)

    image = volume.voxels[box].clip(*_LUNG_HU).astype(np.float32)
    counts = np.ones(image.shape, dtype=np.float32)
    if hidden is not None:
        counts[ndimage.maximum_filter(hidden.within(box), 2 * np.ceil(3 / grid.spacing_mm).astype(int) + 1)] = 0
    weights = (cube(counts) > 0.99).astype(np.float64)
    image = cube(ndimage.gaussian_filter(image, 0.5 * step / grid.spacing_mm)) * weights
    detail = (
        image - ndimage.gaussian_filter(image, 1.5) / np.maximum(ndimage.gaussian_filter(weights, 1.5), 1e-6)
    ) * weights
    # Compressed, so that the many faint vessels outweigh the one strong edge of the chest wall.
    return np.arcsinh(detail / 25), weights
