"""From a nodule's sightings in earlier scans to one verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from bayeslung.clinical.bts import GROWTH_RATIO
from bayeslung.clinical.lung_rads import GROWTH_MM
from bayeslung.clinical.periods import ONE_YEAR, TWO_YEARS
from bayeslung.measure.growth import LEAST_CORE_MM, Change, Growth, Sighting
from bayeslung.measure.trend import Trend

_SHRUNK_RATIO = 0.6
_NOTICEABLE_RATIO, _AT_REST_RATIO, _HEAVIER_RATIO = 1.15, 1.1, 1.05
_TOO_UNSURE = 2.5  # the high end of the volume ratio, over the ratio


@dataclass(frozen=True)
class _Verdict:
    change: Change
    why: str
    sighting: Sighting


def growth_from(history: Sequence[Sighting], solid_mm: float) -> Growth:
    """`history` has the latest scan first. `solid_mm` is the mean diameter of the solid part now."""
    known = [one for one in history if one.shows != "unknown"]
    known = [one for one in known if one.days != 0] or known
    if not known:
        return Growth(change="cannot-tell", why=history[0].why, days=history[0].days, history=list(history))
    measured = list(takewhile(lambda one: one.shows == "nodule", known))
    absent = known[len(measured)] if len(measured) < len(known) else None
    verdict = _over_all([_against(one, solid_mm) for one in measured], absent)
    return _with_trend(_with_figures(verdict, history), measured)


def _over_all(verdicts: Sequence[_Verdict], absent: Sighting | None) -> _Verdict:
    """`absent` is the latest scan that shows plain lung, and `verdicts` are against those since."""
    if absent and not verdicts:
        why = (
            "a reader says that it was not there"
            if absent.is_given
            else "the earlier scan shows plain lung in its place"
        )
        return _Verdict("new", why, absent)
    latest = verdicts[0]
    if latest.change in ("growing", "smaller"):
        return latest
    if slow := _slow_growth(verdicts):
        return replace(slow, why=f"{slow.why}, too slowly to show against the latest scan alone")
    first_seen = verdicts[-1].sighting.days or 0
    if absent and first_seen < ONE_YEAR:
        return _Verdict("new", f"that scan shows plain lung, and it was first seen {first_seen} days ago", absent)
    steady = list(takewhile(lambda one: one.change in ("stable", "unchanged"), verdicts))
    return steady[-1] if steady else latest


def _slow_growth(verdicts: Sequence[_Verdict]) -> _Verdict | None:
    """Growth no longer counts once the nodule has been at rest for two years."""
    for verdict in verdicts:
        days, difference = verdict.sighting.days or 0, verdict.sighting.difference
        if verdict.change == "growing":
            return verdict
        if difference and days >= TWO_YEARS and difference.volume_ratio.value < _AT_REST_RATIO:
            break
    return None


def _against(sighting: Sighting, solid_mm: float) -> _Verdict:
    if sighting.days == 0:
        return _Verdict("cannot-tell", "the two scans are of the same day", sighting)
    change, why = _gain(sighting, solid_mm) or _no_gain(sighting)
    return _Verdict(change, why, sighting)


def _gain(sighting: Sighting, solid_mm: float) -> tuple[Change, str] | None:
    assert sighting.difference
    width, solid = sighting.difference.diameter_mm, sighting.difference.solid_mm
    volume, mass = sighting.difference.volume_ratio, sighting.difference.mass_ratio
    core_mm = solid.value if solid and solid_mm >= LEAST_CORE_MM else 0
    # Thinner slices alone make a solid part look larger, and leave the mass as it is.
    if core_mm > GROWTH_MM and (mass is None or mass.value > _HEAVIER_RATIO):
        return "growing", f"its solid part grew by {core_mm:.1f} mm, to {solid_mm:.1f} mm"
    if volume.value >= GROWTH_RATIO and (volume.low > 1 or width.value > GROWTH_MM):
        return "growing", f"it grew by {width.value:.1f} mm, and its volume by {volume.value - 1:.0%}"
    is_wider = width.value > GROWTH_MM and volume.value > 1
    if volume.value >= GROWTH_RATIO or is_wider or (volume.value >= _NOTICEABLE_RATIO and volume.low > 1):
        return "cannot-tell", f"its volume measures {volume.value - 1:.0%} more, which is too little to call it growth"
    if mass and mass.value >= GROWTH_RATIO and mass.low > 1:
        return "cannot-tell", f"its outline is hardly larger, but its mass measures {mass.value - 1:.0%} more"
    if core_mm > GROWTH_MM:
        return "cannot-tell", f"its solid part measures {core_mm:.1f} mm more, but its mass is the same"
    return None


def _no_gain(sighting: Sighting) -> tuple[Change, str]:
    assert sighting.difference
    days, width, volume = sighting.days, sighting.difference.diameter_mm, sighting.difference.volume_ratio
    if sighting.may_be_a_stranger:
        return "cannot-tell", "it is no larger than your earlier outline, but that may be in another person"
    has_shrunk = volume.value <= 1 / GROWTH_RATIO and (volume.high < 1 or width.value < -GROWTH_MM)
    if has_shrunk or volume.value <= _SHRUNK_RATIO:
        return "smaller", f"it is smaller, with {volume.value:.0%} of its volume"
    if volume.high > _TOO_UNSURE * volume.value:
        return "cannot-tell", "it cannot be measured precisely enough to rule out growth"
    if days is None:
        return "unchanged", "it did not grow, but without the scans' dates it cannot be called stable"
    if days < ONE_YEAR:
        return "unchanged", f"it did not grow, but {days} days are too few to call it stable"
    return "stable", f"it did not grow in {days} days"


def _with_figures(verdict: _Verdict, history: Sequence[Sighting]) -> Growth:
    then, difference = verdict.sighting, verdict.sighting.difference
    growth = Growth(
        change=verdict.change,
        why=verdict.why,
        days=then.days,
        prior_centre_mm=then.centre_mm,
        is_unchanged=verdict.change in ("stable", "unchanged", "smaller") and then.days is not None,
        history=list(history),
    )
    if difference is None:
        return growth
    return replace(
        growth,
        prior_diameter_mm=then.diameter_mm,
        growth_mm=difference.diameter_mm.value,
        solid_growth_mm=difference.solid_mm.value if difference.solid_mm else None,
        volume_ratio=round(difference.volume_ratio.value, 2),
        volume_ratio_low=round(difference.volume_ratio.low, 2),
        volume_ratio_high=round(difference.volume_ratio.high, 2),
        mass_ratio=round(difference.mass_ratio.value, 2) if difference.mass_ratio else None,
    )


def _with_trend(growth: Growth, measured: Sequence[Sighting]) -> Growth:
    ratios = {one.days: one.difference.volume_ratio for one in measured if one.days and one.difference}
    if not ratios or any(one.may_be_a_stranger for one in measured if growth.change != "growing"):
        return growth
    trend = Trend.of(list(ratios), list(ratios.values()), growth.days or 0)
    growth = replace(growth, chance_fast=round(trend.chance_fast, 4))
    median, low, high = trend.doubling_days
    if growth.change != "growing" or (growth.volume_ratio or 0) < GROWTH_RATIO or median is None:
        return growth
    return replace(growth, doubling_days=median, doubling_days_low=low, doubling_days_high=high)
