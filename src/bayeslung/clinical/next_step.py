"""The guidelines' advice for a nodule, with the chance that it should be otherwise, and what would change it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bayeslung.clinical.advice import NOW, SETTINGS, Advice
from bayeslung.clinical.bts import bts
from bayeslung.clinical.facts import Facts, Others
from bayeslung.clinical.fleischner import fleischner
from bayeslung.clinical.lung_rads import LUNG_RADS, lung_rads

_RULES: dict[str, Callable[[Facts, Others], Advice]] = {"lung-rads": lung_rads, "fleischner": fleischner, "bts": bts}


@dataclass(frozen=True)
class Doubts:
    """What else the nodule could be.

    Attributes:
        draws: Equally likely versions of it.
        alternatives: Single changes that are plausible, each under the words that introduce it.
    """

    draws: Sequence[Facts] = ()
    alternatives: Mapping[str, Facts] = field(default_factory=dict)


def guidelines_for(chosen: Sequence[str], setting: str | None) -> list[str]:
    """Those that were chosen; or else the setting's usual one; or else that of each setting."""
    return list(chosen) or [name for own, name in SETTINGS.items() if setting in (None, own)]


def next_step(guideline: str, facts: Facts, others: Others, doubts: Doubts) -> Advice:
    rule = _RULES[guideline]
    advice = rule(facts, others)
    notes = list(advice.notes)
    for condition, alternative in doubts.alternatives.items():
        other = rule(alternative, others)
        if _differs(other, advice):
            notes.append(f"{condition} {_as_alternative(other)}.")

    drawn = [rule(draw, others) for draw in doubts.draws] or [advice]
    counts = Counter(_outcome(one) for one in sorted(drawn, key=lambda one: one.urgency))
    more_urgent = [one for one in drawn if one.urgency > advice.urgency and _differs(one, advice)]
    work_ups = [one for one in more_urgent if one.months == NOW and advice.months != NOW]

    def share(count: int) -> float:
        return round(count / len(drawn), 3)

    return replace(
        advice,
        notes=notes,
        chances={outcome: share(count) for outcome, count in counts.items()},
        more_urgent=share(len(more_urgent)),
        missed_work_up=share(len(work_ups)),
    )


def _differs(one: Advice, other: Advice) -> bool:
    """Categories 1 and 2 have the same step, as have 4B and 4X."""
    return (one.next_step, one.withheld) != (other.next_step, other.withheld)


def _outcome(advice: Advice) -> str:
    return str(advice.category if advice.guideline == LUNG_RADS.name else advice.withheld or advice.next_step)


def _as_alternative(advice: Advice) -> str:
    if advice.guideline == LUNG_RADS.name:
        return f"it is {advice.category}: {advice.next_step}"
    return advice.withheld or f"the advice is: {advice.next_step}"
