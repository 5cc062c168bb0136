"""What a radiologist calls each of the names that tables and `assessment.json` use."""

from bayeslung.runtime.phrases import capitalised

RISK, SUSPICION = "nlst-risk", "lidc-suspicion"
"""The two shipped models that are applied to every nodule."""

SUSPICION_WORDS = {"benign": "low", "indeterminate": "intermediate", "malignant": "high"}

MEASUREMENTS = {
    "mean_diameter_mm": ("Mean diameter", "{:.1f}", " mm"),
    "diameter_mm": ("Long axial diameter", "{:.1f}", " mm"),
    "short_diameter_mm": ("Short axial diameter", "{:.1f}", " mm"),
    "solid_diameter_mm": ("Solid part, mean diameter", "{:.1f}", " mm"),
    "volume_mm3": ("Volume", "{:,.0f}", " mm³"),
    "mean_hu": ("Mean density", "{:.0f}", " HU"),
    "solid_fraction": ("Solid (above −300 HU)", "{:.0%}", ""),
    "calcified_fraction": ("Calcified (above 200 HU)", "{:.0%}", ""),
    "morph_sphericity": ("Sphericity (1 is a ball)", "{:.2f}", ""),
    "spiculation": ("Spiculation (0 is convex)", "{:.2f}", ""),
    "margin_sharpness": ("Margin sharpness", "{:.2f}", " per mm"),
}
"""Those that reports show: each with its title, the pattern of its number, and its unit."""

LOBES = {
    "RUL": "right upper lobe",
    "RML": "right middle lobe",
    "RLL": "right lower lobe",
    "LUL": "left upper lobe",
    "LLL": "left lower lobe",
}
ORIGINS = {
    "mask": "outlined by a given mask",
    "click": "outlined from a click",
    "detected": "found by the search",
    "edited": "outlined or corrected by hand",
}
EDITED = "Its outline was edited by a reader."
NO_NODULE = "No nodule is marked. The scan has not been searched for nodules."

_TITLES = {
    **{name: title for name, (title, _, _) in MEASUREMENTS.items()},
    "benign_pattern": "Benign calcium or fat",
    "pleural_contact": "Touches the pleura",
    "juxtapleural": "Juxtapleural type",
    "vessel_contact": "Touches a vessel",
    "pleural_effusion": "Effusion on its side",
    "pet_uptake": "Uptake on PET",
    "bmi": "BMI",
    "copd": "COPD",
}
_LEVELS = {"no-prior": "not known", "cannot-tell": "cannot tell", "poorly-defined": "poorly defined", **LOBES}


def title_of(name: str) -> str:
    """What an input, a measurement or a descriptor is called. `2:margin` is the margin of nodule 2."""
    nodule, _, own = name.rpartition(":")
    title = _TITLES.get(own) or capitalised(own.replace("_", " "))
    return f"{title} of nodule {nodule}" if nodule else title


def within_a_sentence(name: str) -> str:
    title = title_of(name)
    return title if title.isupper() else title[0].lower() + title[1:]


def level_words(level: str) -> str:
    return _LEVELS.get(level, level)


def scan_name(days: int | None) -> str:
    return "the earlier scan" if days is None else f"the scan {days} days earlier"


def where_shown(series: int | None, image: int | None, centre_mm: list[float]) -> str:
    """Where a viewer shows a place. A scan that has no numbered images still has positions."""
    if image is None:
        return f"slice position {centre_mm[2]:g} mm"
    return ("" if series is None else f"series {series}, ") + f"image {image}"
