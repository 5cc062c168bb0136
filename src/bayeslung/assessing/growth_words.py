"""A nodule's change in words."""

from bayeslung.assessing.lines import Line
from bayeslung.assessing.vocabulary import scan_name
from bayeslung.clinical.bts import FAST_DAYS
from bayeslung.measure.growth import Growth, Interval, Resolved
from bayeslung.runtime.phrases import percent
from bayeslung.scans.volume import place_text

CHANCE_FAST = f"Chance of doubling in under {FAST_DAYS} days"


def growth_lines(growth: Growth) -> list[Line]:
    """Each note is a 95% interval."""
    if growth.volume_ratio is None:
        return []
    difference = growth.reference.difference if growth.reference else None
    period = "" if growth.days is None else f" in {growth.days} days"
    ratios = f"{growth.volume_ratio_low:.2f} to {growth.volume_ratio_high:.2f}"
    lines = [
        Line(f"Growth{period}", f"{growth.growth_mm:+.1f} mm", _gains(difference.diameter_mm) if difference else ""),
        Line("Volume, now over then", f"{growth.volume_ratio:.2f}", ratios),
    ]
    if difference and (solid := difference.solid_mm):
        lines.append(Line("Growth of the solid part", f"{solid.value:+.1f} mm", _gains(solid)))
    if difference and (mass := difference.mass_ratio) and mass != difference.volume_ratio:
        lines.append(Line("Mass, now over then", f"{mass.value:.2f}", f"{mass.low:.2f} to {mass.high:.2f}"))
    if growth.doubling_days:
        lines.append(Line("Volume doubling time", f"{growth.doubling_days} days", _doubling_span(growth)))
    if growth.chance_fast is not None:
        lines.append(Line(CHANCE_FAST, percent(growth.chance_fast)))
    return lines


def growth_sentences(growth: Growth) -> str:
    compared = f"Compared with {scan_name(growth.days)}: {growth.why}."
    if not growth.doubling_days:
        return compared
    return f"{compared} Its volume doubles in {growth.doubling_days} days (95% interval {_doubling_span(growth)})."


def resolved_sentence(gone: Resolved) -> str:
    return (
        f"Resolved: a nodule of {gone.prior_diameter_mm:.1f} mm in {scan_name(gone.days)} is gone. "
        f"Its place is now {place_text(gone.centre_mm)}."
    )


def _gains(gain_mm: Interval) -> str:
    return f"{gain_mm.low:+.1f} to {gain_mm.high:+.1f}"


def _doubling_span(growth: Growth) -> str:
    high = growth.doubling_days_high
    return f"{growth.doubling_days_low} to {high}" if high else f"{growth.doubling_days_low} or more"
