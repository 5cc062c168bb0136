"""The British Thoracic Society's advice, for nodules however found (Callister et al., Thorax 2015;70 Suppl 2).

It gives limits both by volume and by the longest diameter. Where the two disagree, the more urgent one holds here.
"""

from bisect import bisect_right
from math import log

from bayeslung.clinical import periods
from bayeslung.clinical.advice import NOW, Advice, Guideline, Step
from bayeslung.clinical.facts import MASS_MM, Facts, Others, Value
from bayeslung.clinical.scores import brock, herder
from bayeslung.runtime.phrases import percent

BTS = Guideline("BTS 2015", "any")

_DISCHARGE = Step("discharge", None, 0)
_MAY_DISCHARGE = Step("consider discharge, or further CT if the patient prefers", None, 1)
_SUBSOLID_SURVEILLANCE = Step("CT at 1, 2 and 4 years from the first scan", (12, 12), 2)
_YEAR = Step("CT at 12 months", (12, 12), 2)
_QUARTER = Step("CT at 3 months", (3, 3), 4)
_BIOPSY_OR_CT = Step("consider biopsy, or further CT", (0, 3), 5)
_PET = Step("PET/CT, and then Herder's score", NOW, 6)
_BIOPSY = Step("consider image-guided biopsy; excision or CT are alternatives", NOW, 6)
_DISCUSS = Step("discuss biopsy, resection or further CT", NOW, 6)
_WORK_UP = Step("work-up now, with a view to excision or other treatment", NOW, 7)

GROWTH_RATIO = 1.25  # of the volume
FAST_DAYS, _SLOW_DAYS = 400, 600  # of doubling
_LOW_RISK, _HIGH_RISK = 0.1, 0.7
_TINY, _SMALL, _MIDDLING, _LARGE = range(4)

# What stands in for an unknown input: the more urgent value for those that every patient has, and else the usual one.
_URGENT: dict[str, Value] = {"age": 80, "sex": "F", "smoking": "current", "lobe": "RUL"}
_URGENT_WORDS = {"age": "an age of 80", "sex": "female sex", "smoking": "smoking", "lobe": "an upper lobe"}


def bts(facts: Facts, others: Others) -> Advice:
    if facts.age is not None and facts.age < 18:
        return BTS.withholds("it is not for people under 18")
    if facts.benign_pattern:
        return BTS.advises("benign calcium or fat", _DISCHARGE)
    if facts.is_mass:
        return BTS.advises(f"a mass over {MASS_MM} mm", _WORK_UP)
    if facts.is_typical_node and not facts.known_cancer and not _has_grown(facts):
        return BTS.advises("typical perifissural or subpleural node", _DISCHARGE)
    if facts.density == "solid":
        category = f"solid, {facts.diameter_mm:.1f} mm and {facts.volume_mm3:,.0f} mm³"
        step, notes = _solid(facts, others)
    else:
        category = f"{facts.density}, {facts.diameter_mm:.1f} mm"
        step, notes = _subsolid(facts, others)
    if facts.known_cancer and step.months is None:
        notes.append("With a known cancer, follow it as that cancer's own care requires.")
    return BTS.advises(category, step, notes)


def _has_grown(facts: Facts) -> bool:
    return facts.change == "growing" or (facts.volume_ratio or 0) >= GROWTH_RATIO


def _solid(facts: Facts, others: Others) -> tuple[Step, list[str]]:
    by_diameter = bisect_right((5, 6, 8), round(facts.diameter_mm, 1))
    by_volume = (_TINY, _MIDDLING, _LARGE)[bisect_right((80, 300), round(facts.volume_mm3))]
    band = max(by_diameter, by_volume)
    first, notes = _by_risk(facts, others) if band == _LARGE else ((_DISCHARGE, _YEAR, _QUARTER)[band], [])
    if facts.change == "growing" or (_has_grown(facts) and band > _TINY):
        return _by_doubling(facts, first, notes)

    days = facts.unchanged_days
    is_suspicious = first.urgency > _QUARTER.urgency
    is_by_volume = facts.volume_ratio is not None and not is_suspicious
    if band == _TINY or days >= (periods.ONE_YEAR if is_by_volume else periods.TWO_YEARS):
        return _DISCHARGE, ["It has not grown for as long as the guideline asks."] if band > _TINY else []
    if days >= periods.THREE_MONTHS and not is_suspicious:
        total = 12 if days < periods.ONE_YEAR else 24
        months = periods.months_left(total, days)
        return Step(f"CT at {total} months from the first scan", (months, months), _YEAR.urgency), notes
    return first, notes


def _by_doubling(facts: Facts, first: Step, notes: list[str]) -> tuple[Step, list[str]]:
    """Slow growth never makes the advice for a suspicious nodule milder than at first sight."""
    if not (facts.days and facts.volume_ratio and facts.volume_ratio > 1):
        return _WORK_UP, ["It has grown, and its doubling time is not known."]
    doubling_days = facts.doubling_days or round(facts.days * log(2) / log(facts.volume_ratio))
    step = _WORK_UP if doubling_days < FAST_DAYS else _BIOPSY_OR_CT if doubling_days <= _SLOW_DAYS else _MAY_DISCHARGE
    if step == _MAY_DISCHARGE and facts.days < periods.ONE_YEAR:
        step = _YEAR
    if first.urgency > max(step.urgency, _QUARTER.urgency):
        step = first
    return step, [f"Its volume has grown by {facts.volume_ratio - 1:.0%}, and doubles in {doubling_days} days.", *notes]


def _by_risk(facts: Facts, others: Others) -> tuple[Step, list[str]]:
    if facts.pet_uptake is not None:
        assumed, told = _assumed(facts, ("age", "smoking", "lobe"))
        risk = float(herder(facts.cells(assumed))[0])
        step = _QUARTER if risk < _LOW_RISK else _BIOPSY if risk <= _HIGH_RISK else _WORK_UP
        return step, [f"Herder's score is {percent(risk)}{told}."]
    risk, note = _brock(facts, others)
    return _QUARTER if risk < _LOW_RISK else _PET, [note]


def _subsolid(facts: Facts, others: Others) -> tuple[Step, list[str]]:
    if facts.change == "growing":
        return _WORK_UP, ["It has grown, or gained a solid part."]
    if round(facts.diameter_mm, 1) < 5 or facts.unchanged_days >= periods.FOUR_YEARS:
        return _DISCHARGE, []
    if (facts.days or facts.unchanged_days) < periods.THREE_MONTHS or facts.change == "new":
        return _QUARTER, []
    risk, note = _brock(facts, others)
    if risk >= _LOW_RISK:
        return _DISCUSS, [note]
    return _SUBSOLID_SURVEILLANCE if facts.unchanged_days else _QUARTER, [note]


def _brock(facts: Facts, others: Others) -> tuple[float, str]:
    assumed, told = _assumed(facts, ("age", "sex", "lobe"))
    risk = float(brock(facts.cells(assumed | {"nodule_count": 1 + others.count}))[0])
    return risk, f"Brock's score is {percent(risk)}{told}."


def _assumed(facts: Facts, needed: tuple[str, ...]) -> tuple[dict[str, Value], str]:
    unknown = [name for name in needed if getattr(facts, name) is None]
    words = ", ".join(_URGENT_WORDS[name] for name in unknown)
    return {name: _URGENT[name] for name in unknown}, f", assuming what is not known: {words}" if unknown else ""
