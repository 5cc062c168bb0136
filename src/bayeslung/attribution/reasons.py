"""The inputs that moved a probability most, in a clinician's words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslung.attribution.shapley import shapley
from bayeslung.measure.cohorts import DIAMETERS
from bayeslung.models.tabular.model import TabularModel
from bayeslung.prediction import rank_interval
from bayeslung.runtime.phrases import figure

_WORDS: dict[str, str | dict[str, str]] = {
    "diameter_mm": "a diameter of {:.1f} mm",
    "short_diameter_mm": "a short diameter of {:.1f} mm",
    "volume_mm3": "a volume of {:,.0f} mm³",
    "uncalcified_volume_mm3": "{:,.0f} mm³ of uncalcified tissue",
    "mean_hu": "a mean density of {:.0f} HU",
    "core_hu": "a central density of {:.0f} HU",
    "peak_hu": "a peak density of {:.0f} HU",
    "solid_fraction": "a solid share of {:.0%}",
    "calcified_fraction": "a calcified share of {:.0%}",
    "contrast_hu": "a contrast with the lung of {:.0f} HU",
    "lung_hu": "surrounding lung of {:.0f} HU",
    "edge_gradient_hu_mm": "an edge as steep as {:.0f} HU a mm",
    "margin_sharpness": "a margin sharpness of {:.2f} per mm",
    "edge_alignment": "a regularity of the edge of {:.2f}",
    "edge_level": "an edge with {:.0%} of the nodule's contrast",
    "halo_fraction": "a halo around {:.0%} of it",
    "contact_fraction": "tissue against {:.0%} of it",
    "strands_hu_mm": "radiating strands of {:.0f} HU a mm",
    "spiculation": "a spiculation of {:.2f} (0 is convex)",
    "irregularity": "a contour {:.2f} times as long as a circle's",
    "morph_sphericity": "a sphericity of {:.2f} (1 is a ball)",
    "morph_pca_flatness": "a thickness of {:.0%} of its length",
    "morph_pca_least_axis": "a thickness of {:.1f} mm",
    "stat_skew": "a skew of its densities of {:.2f}",
    "cm_corr": "a smoothness of texture of {:.2f}",
    "cm_info_corr2": "an orderliness of texture of {:.2f}",
    "age": "an age of {:.0f} years",
    "nodule_count": "a nodule count of {:.0f}",
    "density": "{} density",
    "margin": "a {} margin",
    "sex": {"F": "female sex", "M": "male sex"},
    "smoking": {"never": "never having smoked", "former": "former smoking", "current": "current smoking"},
    "family_history": {"yes": "a family history of lung cancer", "no": "no family history of lung cancer"},
    "cancer_history": {"yes": "an earlier cancer", "no": "no earlier cancer"},
    "copd": {"yes": "COPD", "no": "no COPD"},
    "emphysema": {"yes": "emphysema", "no": "no emphysema"},
    "change": {
        "no-prior": "no earlier scan to go by",
        "new": "being new since the earlier scan",
        "growing": "growth since the earlier scan",
        "stable": "no growth since the earlier scan",
    },
    "lobe": {
        f"{side[0]}{level[0]}L".upper(): f"a place in the {side} {level} lobe"
        for side in ("right", "left")
        for level in ("upper", "middle", "lower")
    },
}

_ABSENT = "no-prior"  # says nothing of the nodule, and so is no reason


@dataclass(frozen=True)
class Reason:
    """One input's Shapley value: how far it moves the probability from that of a typical training case."""

    input: str
    text: str
    effect: float
    low: float
    high: float

    def __str__(self) -> str:
        way = "raises" if self.effect > 0 else "lowers"
        low, high = 100 * self.low, 100 * self.high
        return f"{self.text} {way} it by {100 * abs(self.effect):.1f} points ({low:+.1f} to {high:+.1f})"


def in_words(name: str, value: Any) -> str:
    words = _WORDS.get(name)
    if isinstance(words, dict) and value in words:
        return words[value]
    if isinstance(words, str) and ("{}" in words) == isinstance(value, str):
        return words.format(value)
    return f"{name.replace('_', ' ')} {value if isinstance(value, str) else figure(value)}"


def top_reasons(
    model: TabularModel, values: Mapping[str, Any], shown: Mapping[str, Any], seed: int, draws: int | None = None
) -> list[Reason]:
    """The three for the model's last class, among the inputs that are `shown`. `values` are as for `predict`."""
    table = model.preparation.read({name: np.atleast_1d(value) for name, value in values.items()})
    draws = draws or model.draws
    coded = model.preparation.code_apart(model.preparation.standardise(table)[:draws], draws, seed)
    explained = shapley(model, coded, seed).values[:, 0, :, -1]
    effects = dict(zip(model.inputs, explained.T, strict=True))
    texts = {name: in_words(name, value) for name, value in shown.items() if value != _ABSENT}
    if shown.keys() >= set(DIAMETERS):  # to a reader they are one thing
        effects["diameter_mm"] = effects["diameter_mm"] + effects["short_diameter_mm"]
        texts["diameter_mm"] = f"a size of {shown['diameter_mm']:.1f} × {shown['short_diameter_mm']:.1f} mm"
        del texts["short_diameter_mm"]
    return [
        Reason(
            name, texts[name], *(round(float(end), 6) for end in (effects[name].mean(), *rank_interval(effects[name])))
        )
        for name in sorted(texts, key=lambda name: -abs(effects[name].mean()))[:3]
    ]
