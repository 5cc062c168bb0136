"""The share of lung that is opacified, and the grade and severity score that it implies in a viral pneumonia."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from bayeslung.measure.lobes import OF_SIDE, Lobes, places_of
from bayeslung.measure.lung_maps import LungMaps, Tissue
from bayeslung.measure.lungs import LEFT, RIGHT
from bayeslung.measure.masks import largest_piece
from bayeslung.prediction import ENDS

GRADE_LIMITS = (0.005, 0.25, 0.5, 0.75)
"""Between CT-0 and CT-4. Healthy lungs have a few specks, so less than half a percent is CT-0."""

SCORE_LIMITS = (0.005, 0.05, 0.25, 0.5, 0.75)
"""Between the 0 to 5 points of a lobe (Pan et al., Radiology 2020)."""

DEGREES_OF_FREEDOM = 4
"""Of the Student distribution of a share's error."""

_LEVELS = expit(np.array([-1.5, 0, 1.5]))  # a strict, a plain and a generous reading of a network's chances
_EVERY = np.s_[:, ::2, ::2]  # the voxels that are sorted into lobes


@dataclass(frozen=True, kw_only=True)
class Opacity:
    """Shares are of lung volume, from 0 to 1.

    Attributes:
        share_low, share_high: Its 95% interval.
        grade, grade_chances: The grade of `share`, and the chance of each.
        lobes, lobe_scores, severity_score: Each lobe's share and points, and their sum; only in whole lungs.
        mass_ml: The largest piece of what was taken for a nodule or a mass, and is not counted.
        fluid_ml: Pleural fluid, which is neither lung nor opacity.
    """

    share: float
    share_low: float
    share_high: float
    ground_glass_share: float
    consolidation_share: float
    right_share: float
    left_share: float
    lung_ml: float
    grade: str
    grade_chances: dict[str, float]
    lobes: dict[str, float]
    lobe_scores: dict[str, int]
    severity_score: int | None
    mass_ml: float
    fluid_ml: float
    presumes: str = "a viral pneumonia; oedema, collapse and fibrosis are opacities too"


def measure_opacity(maps: LungMaps, lobes: Lobes | None) -> Opacity:
    is_lung, voxel_ml = maps.lungs.labels > 0, maps.lungs.grid.voxel_mm3 / 1000
    sides, tissues, is_opaque = maps.lungs.labels[is_lung], maps.tissues[is_lung], maps.is_opaque[is_lung]
    share = float(is_opaque.mean())
    angle, scale = as_angle(share), maps.error.of(spread_of(maps))
    ends = angle + scale * stdtrit(DEGREES_OF_FREEDOM, np.array(ENDS))
    low, high = np.sin(ends.clip(0, np.pi / 2)) ** 2
    below = stdtr(DEGREES_OF_FREEDOM, (as_angle(np.array(GRADE_LIMITS)) - angle) / scale)
    by_lobe = _lobe_shares(maps, lobes) if lobes else {}
    scores = {lobe: int(np.searchsorted(SCORE_LIMITS, own)) for lobe, own in by_lobe.items()}
    return Opacity(
        share=round(share, 4),
        share_low=round(float(low), 4),
        share_high=round(float(high), 4),
        ground_glass_share=_share(tissues == Tissue.GROUND_GLASS),
        consolidation_share=_share(tissues == Tissue.CONSOLIDATION),
        right_share=_share(is_opaque[sides == RIGHT]),
        left_share=_share(is_opaque[sides == LEFT]),
        lung_ml=round(len(sides) * voxel_ml),
        grade=f"CT-{np.searchsorted(GRADE_LIMITS, share)}",
        grade_chances={f"CT-{n}": round(float(chance), 4) for n, chance in enumerate(np.diff([0, *below, 1]))},
        lobes=by_lobe,
        lobe_scores=scores,
        severity_score=sum(scores.values()) if scores else None,
        mass_ml=round(int(largest_piece(maps.tissues == Tissue.MASS).sum()) * voxel_ml, 1),
        fluid_ml=round(np.count_nonzero(maps.tissues == Tissue.FLUID) * voxel_ml),
    )


def as_angle(share: float | np.ndarray) -> np.ndarray | np.floating:
    """On this scale the error is about as large for a small share as for a large one."""
    return np.arcsin(np.sqrt(share))


def spread_of(maps: LungMaps) -> float:
    """The standard deviation, as an angle, of the shares by each network read in each way."""
    chances = maps.chances[:, maps.lungs.labels > 0].astype(np.float32)
    return float(as_angle(np.array([(chances > level).mean(axis=1) for level in _LEVELS])).std())


def _share(is_part: np.ndarray) -> float:
    return round(float(is_part.sum() / max(len(is_part), 1)), 4)


def _lobe_shares(maps: LungMaps, lobes: Lobes) -> dict[str, float]:
    """Each voxel counts for its likeliest lobe, so that a clear lobe gets nothing from its neighbour."""
    is_sorted = np.zeros(maps.tissues.shape, dtype=bool)
    is_sorted[_EVERY] = True
    is_opaque = maps.is_opaque
    shares: dict[str, float] = {}
    for side, names in OF_SIDE.items():
        is_own = is_sorted & (maps.lungs.labels == side)
        likeliest = lobes.chances(side, places_of(maps.lungs, is_own)).argmax(axis=1)
        shares |= {name: _share(is_opaque[is_own][likeliest == number]) for number, name in enumerate(names)}
    return shares
