"""Lung-RADS v2022, for nodules in the lung tissue at a screening CT (Christensen et al., Chest 2024;165:738).

The guideline steps down one scan at a time. Here the time without growth stands in for those scans, and a spiculated
nodule steps down only after two years.
"""

from bisect import bisect_right

from bayeslung.clinical import periods
from bayeslung.clinical.advice import NOW, Advice, Guideline, Step
from bayeslung.clinical.facts import LARGEST_NODE_MM, Facts, Others, to_tenths

LUNG_RADS = Guideline("Lung-RADS v2022", "screening")
GROWTH_MM = 1.5  # of the mean diameter

_ANNUAL, _WORK_UP = "screen again in 12 months", "diagnostic CT, PET/CT, biopsy or referral"
_STEPS = {
    "1": Step(_ANNUAL, (12, 12), 0),
    "2": Step(_ANNUAL, (12, 12), 1),
    "3": Step("CT in 6 months", (6, 6), 2),
    "4A": Step("CT in 3 months", (3, 3), 3),
    "4B": Step(_WORK_UP, NOW, 4),
    "4X": Step(_WORK_UP, NOW, 5),
}
_RISING = ("2", "3", "4A", "4B")
_PET_MM = 8


def lung_rads(facts: Facts, others: Others | None = None) -> Advice:
    """Each nodule has its own category, whatever `others` there are."""
    category, notes = _category(facts)
    if facts.calcified and category != "1":
        notes.append("It is category 1 if you find its calcium benign: complete, central, popcorn or in rings.")
    elif category in ("3", "4A") and _may_be_a_node(facts):
        notes.append("It is category 2 if you find it a juxtapleural node: smooth, and oval, lentiform or triangular.")
    step = _STEPS[category]
    if category == "4A" and _sizes(facts)[1] >= _PET_MM:
        step = Step(f"{step.text}; PET/CT is an option", step.months, step.urgency)
    return LUNG_RADS.advises(category, step, notes)


def _category(facts: Facts) -> tuple[str, list[str]]:
    if facts.benign_pattern:
        return "1", ["Its calcium or fat has a benign pattern."]
    if facts.is_typical_node and not _has_grown(facts):
        return "2", [f"It is juxtapleural, smooth and under {LARGEST_NODE_MM} mm."]
    if _has_grown(facts):
        category, notes = _of_growing(facts)
    elif facts.change == "new":
        category, notes = _of_new(facts), []
    else:
        category, notes = _stepped_down(facts)
    if category != "2" and facts.margin == "spiculated":
        return "4X", [*notes, f"It is category {category} by size, and spiculated."]
    doubles_in_a_year = facts.doubling_days is not None and facts.doubling_days < periods.DAYS_A_YEAR
    if category != "2" and facts.density == "ground-glass" and doubles_in_a_year:
        return "4X", [*notes, "It is ground-glass, and doubles within a year."]
    return category, notes


def _sizes(facts: Facts) -> tuple[float, float]:
    """The mean diameters of the nodule and of its solid part, to 0.1 mm."""
    size = to_tenths(facts.mean_diameter_mm)
    return size, size if facts.density == "solid" else round(min(facts.solid_diameter_mm, size), 1)


def _has_grown(facts: Facts) -> bool:
    """The guideline's own measure counts, even where the volume is too unsure to confirm it."""
    is_wider = (facts.growth_mm or 0) > GROWTH_MM and (facts.volume_ratio or 0) > 1
    return facts.change == "growing" or is_wider


def _at_baseline(density: str, size: float, solid: float) -> str:
    if density == "solid":
        return _RISING[bisect_right((6, 8, 15), size)]
    if density == "part-solid":
        return "2" if size < 6 else _RISING[1 + bisect_right((6, 8), solid)]
    return "3" if size >= 30 else "2"


def _of_new(facts: Facts) -> str:
    size, solid = _sizes(facts)
    if facts.density == "solid":
        return _RISING[bisect_right((4, 6, 8), size)]
    if facts.density == "part-solid":
        return "3" if size < 6 else "4A" if solid < 4 else "4B"
    return _at_baseline(facts.density, size, solid)


def _of_growing(facts: Facts) -> tuple[str, list[str]]:
    size, solid = _sizes(facts)
    years = (facts.days or 0) / periods.DAYS_A_YEAR
    gain_mm = max(facts.growth_mm or 0, facts.solid_growth_mm or 0)
    is_slow = 0 < gain_mm / max(years, 1) <= GROWTH_MM
    if facts.density == "ground-glass":
        return "2" if is_slow else _at_baseline(facts.density, size, solid), []
    if is_slow and (facts.days or 0) >= periods.EIGHTEEN_MONTHS:
        return "4B", ["It has grown slowly over more than one screening round."]
    return "4A" if solid < (8 if facts.density == "solid" else 4) else "4B", ["It has grown."]


def _stepped_down(facts: Facts) -> tuple[str, list[str]]:
    """4A becomes 3 after three months without growth, and 3 becomes 2 after six."""
    size, solid = _sizes(facts)
    category, days = _at_baseline(facts.density, size, solid), facts.unchanged_days
    if not days or category == "2":
        return category, []
    before = _at_baseline(facts.density, facts.prior_diameter_mm or size, solid - (facts.solid_growth_mm or 0))
    if "4B" in (before, category):
        return category, ["It has not grown, but a nodule that was or is 4B steps down only after a work-up."]
    if _RISING.index(before) < _RISING.index(category):
        return category, ["It has crossed a size limit, and takes its new category although it has hardly grown."]
    if facts.margin == "spiculated" and days < periods.TWO_YEARS:
        return category, ["It has not grown, but a spiculated nodule steps down only after two years."]
    waits = (periods.THREE_MONTHS, periods.NINE_MONTHS) if category == "4A" else (periods.SIX_MONTHS,)
    lower = _RISING[_RISING.index(category) - bisect_right(waits, days)]
    if lower == category:
        return category, ["It has not grown, but too little time has passed to step down."]
    return lower, [f"It is category {category} by size, and steps down for the time that it has not grown."]


def _may_be_a_node(facts: Facts) -> bool:
    is_near = facts.pleural_contact or facts.juxtapleural
    return bool(is_near and facts.density == "solid" and _sizes(facts)[0] < LARGEST_NODE_MM and not _has_grown(facts))
