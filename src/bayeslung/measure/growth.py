"""Change in size between two scans, held against the noise of outlining."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslung.measure.diameters import axial_diameters
from bayeslung.prediction import Z
from bayeslung.scans.volume import Outline

GROWTH_MM = 1.5
ABOUT_A_YEAR = 330  # days

# One outline's log volume errs by a share, and by a little at the edge, which counts for more in a small nodule.
_SHARE_NOISE, _EDGE_NOISE_MM = 0.13, 1.2


@dataclass(frozen=True)
class Growth:
    """What an earlier scan says of a nodule.

    Attributes:
        change: `new`, `growing`, `stable`, or `no-prior` where the scans cannot tell.
        why: The reason, in words.
        prior_diameter_mm, growth_mm: Of the mean of the two axial diameters.
        volume_ratio: Now over then, with `volume_ratio_low` and `_high` as its 95% interval.
        doubling_days: For a growing nodule, likewise with an interval.
    """

    change: str
    why: str
    days: int | None = None
    prior_centre_mm: list[float] | None = None
    prior_diameter_mm: float | None = None
    growth_mm: float | None = None
    volume_ratio: float | None = None
    volume_ratio_low: float | None = None
    volume_ratio_high: float | None = None
    doubling_days: int | None = None
    doubling_days_low: int | None = None
    doubling_days_high: int | None = None

    @classmethod
    def between(cls, earlier: Outline, later: Outline, days: int | None) -> Self:
        sizes = [axial_diameters(outline) for outline in (earlier, later)]
        then, now = ((size.long_mm + size.short_mm) / 2 for size in sizes)
        volumes = np.array([outline.mask.sum() * outline.grid.voxel_mm3 for outline in (earlier, later)])
        noise = np.sqrt(np.sum(_SHARE_NOISE**2 + (_EDGE_NOISE_MM / np.cbrt(6 * volumes / np.pi)) ** 2))
        logs = np.log(volumes[1] / volumes[0]) + Z * noise * np.array([0, -1, 1])
        change, why = _verdict(now - then, logs[1] > 0, days)
        doubling = (
            np.rint(days * np.log(2) / logs[[0, 2, 1]]).astype(int).tolist() if change == "growing" and days else []
        )
        place = earlier.centre_mm.round(1).tolist()
        return cls(
            change, why, days, place, round(then, 1), round(now - then, 1), *np.exp(logs).round(2).tolist(), *doubling
        )


def _verdict(growth_mm: float, volume_grew: bool, days: int | None) -> tuple[str, str]:
    if days == 0:
        return "no-prior", "the two scans are of the same day"
    if growth_mm > GROWTH_MM and volume_grew:
        return "growing", f"it grew by {growth_mm:.1f} mm, and its volume by more than outlines differ"
    if growth_mm > GROWTH_MM or volume_grew:
        return "no-prior", "it measures larger, but by too little to tell growth from the noise of outlining"
    if days is None:
        return "no-prior", "it did not grow, but without the scans' dates it cannot be called stable"
    if days < ABOUT_A_YEAR:
        return "no-prior", f"it did not grow, but {days} days are too few to call it stable"
    return "stable", f"it did not grow in {days} days"
