"""What a guideline advises."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bayeslung.runtime.errors import require_choice

SETTINGS = {"screening": "lung-rads", "incidental": "fleischner"}
"""Each with its usual guideline."""

GUIDELINES = ("lung-rads", "fleischner", "bts")

NOW = (0, 0)
"""The `months` of a work-up."""


def read_setting(setting: str | None) -> str | None:
    if setting is None:
        return None
    spelt = setting.strip().lower()
    require_choice("setting", spelt, SETTINGS)
    return spelt


def read_guidelines(names: Sequence[str]) -> list[str]:
    spelt = [name.strip().lower() for name in names]
    for name in spelt:
        require_choice("guideline", name, GUIDELINES)
    return list(dict.fromkeys(spelt))


@dataclass(frozen=True)
class Step:
    """What to do next.

    Attributes:
        months: The earliest and latest time of the next CT: `NOW` for a work-up, None for none.
        urgency: Orders the steps of one guideline.
    """

    text: str
    months: tuple[int, int] | None
    urgency: int


@dataclass(frozen=True, kw_only=True)
class Advice:
    """A guideline's next step for a nodule, or why the guideline does not apply.

    Attributes:
        setting: screening, incidental, or any.
        months, urgency: As in `Step`.
        nodule: The number of the nodule that it is for.
        chances: Of each category, or else each step, given the doubt about the size, the density and the margin.
        more_urgent, missed_work_up: The chance that the step should be a more urgent one, and that it should be a
            work-up now although it is not.
    """

    guideline: str
    setting: str
    category: str | None = None
    next_step: str | None = None
    months: tuple[int, int] | None = None
    urgency: int = -1
    notes: list[str] = field(default_factory=list)
    withheld: str | None = None
    nodule: int | None = None
    chances: dict[str, float] = field(default_factory=dict)
    more_urgent: float = 0.0
    missed_work_up: float = 0.0

    @property
    def precedence(self) -> tuple[float, ...]:
        """Orders the advice of one guideline: by its urgency, and then by how soon it is due."""
        first, last = self.months or (math.inf, math.inf)
        return self.urgency, -last, -first


@dataclass(frozen=True)
class Guideline:
    name: str
    setting: str

    def advises(self, category: str, step: Step, notes: Sequence[str] = ()) -> Advice:
        return Advice(
            guideline=self.name,
            setting=self.setting,
            category=category,
            next_step=step.text,
            months=step.months,
            urgency=step.urgency,
            notes=list(notes),
        )

    def withholds(self, why: str) -> Advice:
        return Advice(guideline=self.name, setting=self.setting, withheld=why)

    def refers(self, why: str, urgency: int) -> Advice:
        """It does not apply, because the nodule needs a work-up now."""
        return replace(self.withholds(why), months=NOW, urgency=urgency)
