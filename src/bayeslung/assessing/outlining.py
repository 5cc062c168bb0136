"""From a point to the outlines of the nodule there, or the reason why there is none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayeslung.runtime.errors import NoNoduleError
from bayeslung.scans.volume import Outline, Volume, place_text

if TYPE_CHECKING:
    from bayeslung.models.detector.looking import Look
    from bayeslung.models.segmenter.outlines import Segmentation

LEAST_VERDICT = 0.5
"""The logit from which the thing at a point is taken for a nodule."""

_LARGEST_REDRAWN_MM = 9  # as a ball of the same volume; the slice network cuts larger cancers short
_AGREEING_DICE = 0.7


def outline_at(volume: Volume, point: np.ndarray, seed: int, *, insist: bool = False) -> Segmentation:
    """Raises `NoNoduleError` if the point is in no nodule. To `insist` gives the best outline, if there is one."""
    if not volume.grid.holds(point):
        mirrored = volume.grid.holds(point * (-1, -1, 1))
        hint = "If it is RAS, as in NIfTI viewers, negate X and Y." if mirrored else "Give millimetres, not voxels."
        raise NoNoduleError(
            f"There is no nodule at {place_text(point)}: it is outside the scan ({volume.grid.describe()}, LPS). {hint}"
        )
    look = look_at(volume, point)
    is_nodule = look is not None and look.verdict >= LEAST_VERDICT
    if look and (is_nodule or insist) and (found := outline_of(volume, look, seed)):
        return replace(found, is_nodule=is_nodule)
    index = volume.grid.to_index(point).round().astype(int)
    value = volume.voxels[tuple(index.clip(0, np.subtract(volume.grid.shape, 1)))]
    way_out = " If you are sure of the point, insist on it." if look and not insist else ""
    raise NoNoduleError(
        f"There is no nodule at {place_text(point)} that can be outlined; the scan has {value:.0f} HU there. "
        f"Give a point inside the nodule in DICOM coordinates (LPS), or a mask.{way_out}"
    )


def look_at(volume: Volume, point: np.ndarray) -> Look | None:
    from bayeslung.models.detector.model import Detector

    return Detector.load(device="cpu").look_at(volume, point)


def outline_of(volume: Volume, look: Look, seed: int) -> Segmentation | None:
    """The 3D network says what the nodule is. The slice network sees finer, and redraws its edge if they agree."""
    return _redrawn(volume, look, seed) or look.draws_on(volume, seed)


def outlines_alike(volumes: Sequence[Volume], looks: Sequence[Look], seed: int) -> list[Outline] | None:
    """Of one nodule in several scans, all by the same network, whose habits would otherwise pass for growth."""
    pairs = list(zip(volumes, looks, strict=True))
    found = [_redrawn(volume, look, seed) for volume, look in pairs]
    if not all(found):
        found = [look.draws_on(volume, seed) for volume, look in pairs]
    return [one.outline.central for one in found if one] if all(found) else None


def dice(one: Outline, other: Outline) -> float:
    both = Outline.joined([one, other]).masks
    return float(2 * both.all(axis=0).sum() / both.sum())


def _redrawn(volume: Volume, look: Look, seed: int) -> Segmentation | None:
    from bayeslung.models.segmenter.model import Segmenter

    if look.diameter_mm > _LARGEST_REDRAWN_MM or not (rough := look.outline_on(volume)):
        return None
    found = Segmenter.shipped().outline(volume, rough.centre_mm, seed)
    return found if found and dice(found.outline.central, rough) >= _AGREEING_DICE else None
