"""The Fleischner Society's advice for nodules found by chance (MacMahon et al., Radiology 2017;284:228).

Its tables are for a first finding. For a new or growing solid nodule it has no limits, so those of Lung-RADS are used.
"""

from math import floor

from bayeslung.clinical import periods
from bayeslung.clinical.advice import NOW, Advice, Guideline, Step
from bayeslung.clinical.facts import MASS_MM, Facts, Others

FLEISCHNER = Guideline("Fleischner 2017", "incidental")

_NOTHING = Step("no routine follow-up", None, 0)
_ENDED = Step("no further follow-up", None, 0)
_OPTIONAL = Step("optional CT at 12 months", (12, 12), 1)
_LATER, _HALF_YEAR, _QUARTER, _PERSISTENCE = 2, 3, 4, 5  # urgencies
_CONSIDER_WORK_UP = Step("consider CT at 3 months, PET/CT or biopsy", (3, 3), 6)
_WORK_UP = Step("PET/CT, biopsy or resection now", NOW, 7)
_MASS = 8

_RISK_FACTORS = {"family_history": "a family history of lung cancer", "emphysema": "emphysema"}
_SURE_TO_WORK_UP_MM = 15


def fleischner(facts: Facts, others: Others) -> Advice:
    """A nodule is one of several only among those of its own kind, solid or subsolid."""
    if facts.is_mass and not facts.benign_pattern:
        return FLEISCHNER.refers(f"a mass over {MASS_MM} mm needs a work-up, and not follow-up", _MASS)
    if facts.known_cancer:
        return FLEISCHNER.withholds("it is not for people with a known cancer")
    if facts.immunosuppressed:
        return FLEISCHNER.withholds("it is not for people who are immunosuppressed")
    if facts.age is not None and facts.age < 35:
        return FLEISCHNER.withholds("it is not for people under 35")
    if facts.benign_pattern:
        return FLEISCHNER.advises("benign calcium or fat", _NOTHING)
    if facts.is_typical_node:
        return FLEISCHNER.advises("typical juxtapleural node", _NOTHING)

    is_solid = facts.density == "solid"
    several = (others.solid if is_solid else others.subsolid) + others.unknown > 0
    category = f"{'one of several' if several else 'one'} {facts.density}, {_whole(facts.mean_diameter_mm)} mm"
    notes = []
    if facts.change in ("new", "growing"):
        category += f", {facts.change}"
        notes.append(f"The guideline's tables are for a first finding, and this nodule is {facts.change}.")
    elif facts.unchanged_days:
        notes.append("The time that it has not grown is counted as follow-up done.")
    if not is_solid:
        return FLEISCHNER.advises(category, _subsolid(facts, several), notes)
    low, high = (_solid(facts, several, is_high_risk=is_high) for is_high in (False, True))
    if low == high:
        return FLEISCHNER.advises(category, high, notes)
    return _by_risk(facts, category, low, high, notes)


def _whole(mm: float) -> int:
    return floor(mm + 0.5 + 1e-9)


def _by_risk(facts: Facts, category: str, low: Step, high: Step, notes: list[str]) -> Advice:
    """Where the history is unknown, the more urgent column is advised, and both are told."""
    present = [words for name, words in (_RISK_FACTORS | {"copd": "COPD"}).items() if getattr(facts, name)]
    if facts.smoking in ("former", "current"):
        present.append("smoking")
    if facts.margin == "spiculated":
        present.append("spiculation")
    unknown = [
        words for name, words in ({"smoking": "smoking"} | _RISK_FACTORS).items() if getattr(facts, name) is None
    ]

    if facts.high_risk is not None:
        column, step = ("high risk", high) if facts.high_risk else ("low risk", low)
        why = "The risk column is as you gave it."
    elif present:
        column, step, why = "high risk", high, f"The risk is high because of {' and '.join(present)}."
    elif unknown:
        column, step = "history unknown", high
        why = (
            f"It is not known whether there is {' or '.join(unknown)}, so the more urgent column is assumed. "
            f"With a risk factor: {high.text}. With none: {low.text}."
        )
    else:
        column, step = "low risk", low
        why = "The risk is low: never smoked, with no family history, emphysema or spiculation."
    return FLEISCHNER.advises(f"{category}, {column}", step, [*notes, why])


def _solid(facts: Facts, several: bool, *, is_high_risk: bool) -> Step:
    size, days = _whole(facts.mean_diameter_mm), facts.unchanged_days
    if facts.change in ("new", "growing") and size >= 8:
        return _WORK_UP
    if facts.change == "growing" or (facts.change == "new" and size >= 6):
        return _CONSIDER_WORK_UP
    if facts.change == "new" and size >= 4:
        return Step("CT at 6 months", (6, 6), _HALF_YEAR)
    if size < 6:
        return _OPTIONAL if is_high_risk and days < periods.ONE_YEAR else _NOTHING
    if size > 8:  # as a solitary one, however many others there are
        return _large_solid(facts, size, days)
    if days >= periods.EIGHTEEN_MONTHS:
        return _ENDED
    if days >= (periods.THREE_MONTHS if several else periods.SIX_MONTHS):
        return _last_scan(days, is_optional=not is_high_risk)
    later = "and at 18 to 24 months" if is_high_risk else "and consider one at 18 to 24 months"
    if several:
        return Step(f"CT at 3 to 6 months, {later}", (3, 6), _QUARTER)
    return Step(f"CT at 6 to 12 months, {later}", (6, 12), _HALF_YEAR)


def _large_solid(facts: Facts, size: int, days: int) -> Step:
    """A few months without growth say little of a large or spiculated nodule. Two years are the accepted proof."""
    if days >= periods.TWO_YEARS:
        return _ENDED
    largest_mm = max(size, facts.prior_diameter_mm or 0)
    if days < periods.THREE_MONTHS or largest_mm >= _SURE_TO_WORK_UP_MM or facts.margin == "spiculated":
        return _CONSIDER_WORK_UP
    if days < periods.NINE_MONTHS:
        months = periods.months_left(9, days), periods.months_left(12, days)
        return Step("CT at 9 to 12 months from the first scan, and at 18 to 24", months, _HALF_YEAR)
    return _last_scan(days, is_optional=False)


def _last_scan(days: int, *, is_optional: bool) -> Step:
    text = f"{'consider a' if is_optional else 'a'} last CT at 18 to 24 months from the first scan"
    return Step(text, (periods.months_left(18, days), periods.months_left(24, days)), _LATER)


def _subsolid(facts: Facts, several: bool) -> Step:
    size, days = _whole(facts.mean_diameter_mm), facts.unchanged_days
    is_part_solid = facts.density == "part-solid" and size >= 6
    core = _whole(max(facts.solid_long_diameter_mm, facts.solid_diameter_mm)) if is_part_solid else 0
    is_growing = facts.change == "growing"
    if days >= periods.FIVE_YEARS and core < 6:
        return _ENDED
    if is_part_solid:
        has_persisted = (facts.days or days) >= periods.THREE_MONTHS and facts.change != "new"
        if core > 8 or is_growing or facts.margin == "spiculated" or (core >= 6 and has_persisted):
            return _WORK_UP
        if core >= 6:
            return Step("CT at 3 to 6 months; PET/CT, biopsy or surgery if it persists", (3, 6), _PERSISTENCE)
        if days >= periods.THREE_MONTHS:
            return Step("CT yearly until year 5, while the solid part stays under 6 mm", (12, 12), _LATER)
        then = "then yearly for 5 years while the solid part stays under 6 mm"
        return Step(f"CT at 3 to 6 months, {then}", (3, 6), _QUARTER)
    if is_growing:
        return Step("CT at 3 to 6 months, and consider resection", (3, 6), _PERSISTENCE)
    if size < 6 and not several:
        return _NOTHING
    if days >= (periods.THREE_MONTHS if several else periods.SIX_MONTHS):
        text = "consider CT at years 2 and 4" if size < 6 else "CT every 2 years until year 5"
        return Step(text, (24, 24), _OPTIONAL.urgency if size < 6 else _LATER)
    if several:
        then = "and consider years 2 and 4" if size < 6 else "then as for the most suspicious nodule"
        return Step(f"CT at 3 to 6 months, {then}", (3, 6), _QUARTER)
    return Step("CT at 6 to 12 months, then every 2 years to year 5", (6, 12), _HALF_YEAR)
