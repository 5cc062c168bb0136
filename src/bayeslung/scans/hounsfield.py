"""Whether the values of a scan are Hounsfield units: air, fat and muscle must lie where they should."""

import numpy as np
import scipy  # its submodules load on first use, and `anonymize` needs none

from bayeslung.runtime.errors import InputError

_GAS_HU = (-1100, -300)
_LEAST_GAS_SHARE = 0.005  # the tightest LIDC crop has 18%
_WHOLE_BODY_MM = 150
_BLOCK_MM, _SAMPLED_SLICES = 3.0, 16
_FEWEST_BLOCKS = 300
_DENSER_THAN_LUNG_HU = -450
_FAT_HU, _LEAST_FAT_SHARE = -30, 0.02
_ENHANCED_MUSCLE_HU, _LEANEST_MUSCLE_HU = 120, -30
_BELOW_AIR_HU, _AIR_HU = (-1450, -1100), (-1100, -900)
_DENSEST_AIR_HU = -820
_JUMP_HU = 700  # of a slice's mean; a lost intercept moves it by 800 to 1,024


def check_hounsfield(voxels: np.ndarray, spacing_mm: np.ndarray) -> None:
    """`voxels` are axial slices, with their padding as it came."""
    _check_gas(voxels)
    is_whole = spans_a_body(voxels.shape, spacing_mm)
    blocks = _blocks(voxels, spacing_mm)
    if fault := _tissue_fault(blocks, is_whole) or _air_fault(blocks, is_whole):
        raise InputError(
            f"The values are not Hounsfield units: {fault}. They were stretched or shifted, so use the original CT."
        )
    if is_whole:
        _check_slices_agree(voxels)


def spans_a_body(shape: tuple[int, ...], spacing_mm: np.ndarray) -> bool:
    """Whether axial slices are too wide to be a crop around a nodule."""
    return bool((spacing_mm * shape)[1:].min() >= _WHOLE_BODY_MM)


def _check_gas(values: np.ndarray) -> None:
    """A chest CT, or any crop of lung from one, holds gas. Shifted or rescaled values do not."""
    if values.dtype.kind not in "iuf":
        raise InputError(f"The image holds {values.dtype} values, not Hounsfield units. Use the original CT.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        count = np.count_nonzero(~np.isfinite(values))
        raise InputError(f"{count} voxels are NaN or infinite; Hounsfield units were expected. Export it again.")
    stride = max(round(np.cbrt(values.size / 200_000)), 1)
    sample = values[::stride, ::stride, ::stride]
    if np.mean((sample > _GAS_HU[0]) & (sample < _GAS_HU[1])) >= _LEAST_GAS_SHARE:
        return
    low, high = float(values.min()), float(values.max())
    if len(np.unique(sample)) <= 8:
        cause = "It looks like a mask: were the scan and the mask swapped?"
    elif low >= -20 and high <= 20:
        cause = "It looks normalised. Use the original CT."
    elif low >= 0 and high <= 255:
        cause = "It looks windowed to 8 bits. Use the original CT."
    elif high > 900 and np.mean(np.abs(sample) < 400) > 0.1 and np.mean(np.abs(sample - 1024.0) < 150) > 0.05:
        cause = "It looks shifted by 1,024: apply the rescale intercept."
    else:
        cause = "Use a chest CT in Hounsfield units."
    raise InputError(
        f"The values run from {low:g} to {high:g} with no air or lung (about -1000 to -500), "
        f"so they are not Hounsfield units of a chest. {cause}"
    )


def _blocks(voxels: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Some of the slices, averaged over small squares so that noise does not count."""
    some = voxels[:: len(voxels) // _SAMPLED_SLICES + 1]
    height, width = np.clip(_BLOCK_MM // spacing_mm[1:], 1, some.shape[1:]).astype(int).tolist()
    rows, columns = some.shape[1] // height, some.shape[2] // width
    squares = some[:, : rows * height, : columns * width].reshape(len(some), rows, height, columns, width)
    return squares.sum(axis=2, dtype=np.float32).sum(axis=-1) / (height * width)


def _tissue_fault(blocks: np.ndarray, is_whole: bool) -> str | None:
    """Contrast brightens blood and not fat. A crop can hold little but bone, so it must lack muscle too."""
    is_tissue = scipy.ndimage.minimum_filter(blocks, (1, 3, 3)) > _DENSER_THAN_LUNG_HU
    is_padding = scipy.ndimage.maximum_filter(np.abs(blocks), (1, 3, 3)) == 0
    tissue = blocks[is_tissue & ~is_padding]
    if len(tissue) < _FEWEST_BLOCKS:
        return None
    fattest, leanest, bright, densest = np.quantile(tissue, [_LEAST_FAT_SHARE, 0.05, 0.75, 0.85])
    is_too_high = fattest > _FAT_HU and (bright if is_whole else leanest) > _ENHANCED_MUSCLE_HU
    if is_too_high or (is_whole and densest < _LEANEST_MUSCLE_HU):
        return f"fat and muscle lie from {leanest:.0f} to {bright:.0f}, where they should from about -110 to 60"
    return None


def _air_fault(blocks: np.ndarray, is_whole: bool) -> str | None:
    """Padding can have any one value, so the lowest is left out."""
    if is_whole and blocks.min() > _DENSEST_AIR_HU:
        return f"the air lies at {blocks.min():.0f}, where it should at -1000"
    measured = blocks[blocks > blocks.min() + 1]
    below, air = (measured[(measured > low) & (measured <= high)] for low, high in (_BELOW_AIR_HU, _AIR_HU))
    if len(below) > max(len(air), 0.1 * blocks.size):
        return f"air and lung lie at about {np.median(below):.0f}, and nothing is below -1000"
    return None


def _check_slices_agree(voxels: np.ndarray) -> None:
    """Blank slices at either end are padding."""
    sample = voxels[:, ::8, ::8].astype(np.float32)
    filled = np.flatnonzero(np.ptp(sample, axis=(1, 2)))
    jumps = np.abs(np.diff(sample[filled].mean(axis=(1, 2))))
    if len(jumps) and jumps.max() > _JUMP_HU:
        raise InputError(
            f"The values jump by {jumps.max():.0f} after slice {filled[jumps.argmax()] + 1} from the feet, as when "
            "some slices have a wrong rescale intercept. Export the scan again."
        )
