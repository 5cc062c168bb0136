"""What the scores and guidelines can be told of a person and a nodule."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, Self

import numpy as np

from bayeslung.clinical.periods import SIX_MONTHS
from bayeslung.tables.columns import Category, Cells, Column, Number
from bayeslung.tables.spelling import find_header, header_words

Source = Literal["given", "header", "measured", "scaled", "learned", "estimated", "mask", "default"]
"""Where a fact comes from, in that order: the user; the DICOM header; the image, or its comparison with an earlier one;
the image, scaled to a diameter that the user gave; a model of radiologists' ratings; a rule; a mask of the lobes; or
nothing being known."""

Value = float | str
"""A fact as users and tables spell it: a number, or one of its levels."""

_YES_NO = ["no", "yes"]
_OF_NODULE = {
    "density": ["solid", "part-solid", "ground-glass"],
    "margin": ["smooth", "poorly-defined", "spiculated"],
    "lobe": ["RUL", "RML", "RLL", "LUL", "LLL"],
    "side": ["right", "left"],
    "change": ["no-prior", "new", "growing", "stable", "smaller"],
    "pet_uptake": ["absent", "faint", "moderate", "intense"],
    "shape": ["round", "oval", "irregular"],
    "texture": ["homogeneous", "heterogeneous"],
    **dict.fromkeys(("calcified", "benign_pattern", "juxtapleural"), _YES_NO),
    **dict.fromkeys(("pleural_contact", "vessel_contact", "pleural_effusion"), _YES_NO),
}
_OF_PERSON = {
    "sex": ["F", "M"],
    "smoking": ["never", "former", "current"],
    "race": ["white", "black", "hispanic", "asian", "american-indian", "pacific-islander"],
    **dict.fromkeys(("family_history", "emphysema", "copd", "cancer_history", "known_cancer"), _YES_NO),
    **dict.fromkeys(("immunosuppressed", "high_risk"), _YES_NO),
}
_NUMBERS = ("age", "nodule_count", "education", "bmi", "cigarettes_per_day", "years_smoked", "years_quit")

SIZES = ("diameter_mm", "short_diameter_mm", "solid_diameter_mm")
DESCRIPTORS = tuple(_OF_NODULE)
COLUMNS: dict[str, Column] = {
    **{name: Category(name, levels, []) for name, levels in (_OF_NODULE | _OF_PERSON).items()},
    **{name: Number(name, 0, 1, 0, 0) for name in (*SIZES, *_NUMBERS)},
}

MASS_MM = 30
COUNTED_MM = 4
LARGEST_NODE_MM = 10

_OF_IMAGES = re.compile(r"nodul(es?|ar)|lesions?|lobe|spicul\w+|calcifi\w+|(juxta|sub)?pleural?|lobulat\w+|cavit\w+")
_OF_ANYTHING = re.compile(
    r"diameter|size|volume|axis|growth|location|vascular|side|density|margins?|shape|texture|change"
)
_QUALIFIER = re.compile(
    r"[mc]m\d?|ml|hu|in|of|ct|lung|tumou?r|long|short|max|min|mean|solid|axial|rate|type|doubling|time|days"
    r"|convergence|involvement|invasion|attachment"
)


def to_tenths(mean_mm: float) -> float:
    """As it is reported. The mean of two typed diameters often ends in a 5, which is always rounded up."""
    return round(mean_mm + 1e-9, 1)


def is_imaging(name: str) -> bool:
    """Whether a column's name says that it was read from the image. `family_size` and `side_effects` do not."""
    words = header_words(name)
    telling = [word for word in words if not _QUALIFIER.fullmatch(word)]
    is_plain = bool(telling) and all(map(_OF_ANYTHING.fullmatch, telling))
    return is_plain or any(map(_OF_IMAGES.fullmatch, words)) or find_header(name, DESCRIPTORS) is not None


@dataclass(frozen=True, kw_only=True)
class PersonFacts:
    """What is known of a person. None is unknown, and `sources` says where each of the rest comes from."""

    age: float | None = None
    sex: Literal["F", "M"] | None = None
    smoking: Literal["never", "former", "current"] | None = None
    race: str | None = None
    education: float | None = None
    bmi: float | None = None
    cigarettes_per_day: float | None = None
    years_smoked: float | None = None
    years_quit: float | None = None
    nodule_count: float | None = None
    family_history: bool | None = None
    emphysema: bool | None = None
    copd: bool | None = None
    cancer_history: bool | None = None
    known_cancer: bool | None = None
    immunosuppressed: bool | None = None
    high_risk: bool | None = None
    sources: Mapping[str, Source] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Mapping[str, Value], sources: Mapping[str, Source] | None = None) -> Self:
        """From values by name, with `yes` and `no` as words. Other names are passed over."""
        known = {name: values[name] for name in cls._names() if name in values}
        typed = {name: {"yes": True, "no": False}.get(str(value), value) for name, value in known.items()}
        own_sources = {name: (sources or {}).get(name, "given") for name in known}
        return cls(**typed, sources=own_sources)  # type: ignore[arg-type]

    def values(self) -> dict[str, Value]:
        """What is known, as `of` takes it."""
        known = {name: getattr(self, name) for name in self._names() if getattr(self, name) is not None}
        return {name: _YES_NO[value] if isinstance(value, bool) else value for name, value in known.items()}

    def cells(self, assumed: Mapping[str, Value] | None = None) -> Cells:
        """As the one row of a table, with what is `assumed` in place of what is known."""
        return {name: np.array([value]) for name, value in {**self.values(), **(assumed or {})}.items()}

    @classmethod
    def _names(cls) -> list[str]:
        return [one.name for one in fields(cls) if one.name != "sources"]


@dataclass(frozen=True, kw_only=True)
class Facts(PersonFacts):
    """What the scores and guidelines read: a person, and one of their nodules.

    Attributes:
        diameter_mm, short_diameter_mm: The longest axial diameter, and its perpendicular.
        solid_diameter_mm, solid_long_diameter_mm: The mean diameter of its solid part, and the longest.
        days: Since the earlier scan.
        is_unchanged: Whether it measures no larger than then, although that may be too recent to call it `stable`.
        prior_diameter_mm, growth_mm: Of the mean diameter.
        solid_growth_mm: Of the solid part's mean diameter.
        volume_ratio: Now over then.
    """

    diameter_mm: float
    short_diameter_mm: float
    volume_mm3: float
    solid_diameter_mm: float = 0.0
    solid_long_diameter_mm: float = 0.0
    density: Literal["solid", "part-solid", "ground-glass"]
    margin: Literal["smooth", "poorly-defined", "spiculated"]
    lobe: Literal["RUL", "RML", "RLL", "LUL", "LLL"] | None = None
    side: Literal["right", "left"] | None = None
    shape: Literal["round", "oval", "irregular"] | None = None
    texture: Literal["homogeneous", "heterogeneous"] | None = None
    calcified: bool | None = None
    benign_pattern: bool | None = None
    juxtapleural: bool | None = None
    pleural_contact: bool | None = None
    vessel_contact: bool | None = None
    pleural_effusion: bool | None = None
    change: Literal["no-prior", "new", "growing", "stable", "smaller"] = "no-prior"
    pet_uptake: Literal["absent", "faint", "moderate", "intense"] | None = None
    days: int | None = None
    is_unchanged: bool | None = None
    prior_diameter_mm: float | None = None
    growth_mm: float | None = None
    solid_growth_mm: float | None = None
    volume_ratio: float | None = None
    doubling_days: int | None = None

    @property
    def mean_diameter_mm(self) -> float:
        return (self.diameter_mm + self.short_diameter_mm) / 2

    @property
    def is_mass(self) -> bool:
        return round(self.diameter_mm, 1) > MASS_MM

    @property
    def unchanged_days(self) -> int:
        """For how long it is known not to have grown. A `stable` that has no dates counts as six months."""
        if self.change not in ("stable", "smaller") and not self.is_unchanged:
            return 0
        return self.days or (SIX_MONTHS if self.change == "stable" else 0)

    @property
    def is_typical_node(self) -> bool:
        """Whether it is a lymph node on a fissure or the pleura, with nothing that speaks against that."""
        is_plain = self.density == "solid" and self.margin == "smooth" and self.change != "growing"
        return bool(self.juxtapleural and is_plain and to_tenths(self.mean_diameter_mm) < LARGEST_NODE_MM)

    def resized(self, ratio: float, volume_ratio: float) -> Self:
        """As if every diameter, the earlier one too, had been measured that many times as long."""
        return replace(
            self,
            diameter_mm=self.diameter_mm * ratio,
            short_diameter_mm=self.short_diameter_mm * ratio,
            volume_mm3=self.volume_mm3 * volume_ratio,
            solid_diameter_mm=self.solid_diameter_mm * ratio,
            solid_long_diameter_mm=self.solid_long_diameter_mm * ratio,
            prior_diameter_mm=self.prior_diameter_mm and self.prior_diameter_mm * ratio,
        )


@dataclass(frozen=True)
class Others:
    """How many more nodules the person has, without the calcified. Those that were only counted are `unknown`."""

    solid: int = 0
    subsolid: int = 0
    unknown: int = 0

    @classmethod
    def beside(cls, facts: Facts, rest: Sequence[Facts]) -> Self:
        """`rest` are the other outlined nodules."""
        counted = [one for one in rest if not one.calcified and one.diameter_mm >= COUNTED_MM]
        solid = sum(one.density == "solid" for one in counted)
        unknown = max(int(facts.nodule_count or 0) - len(counted) - 1, 0)
        return cls(solid, len(counted) - solid, unknown)

    @property
    def count(self) -> int:
        return self.solid + self.subsolid + self.unknown
