"""An assessment as rows of a table: one for the study, and one for each nodule."""

from collections.abc import Sequence
from typing import Any

from bayeslung.assessing.result import Assessment, Estimate
from bayeslung.assessing.search_results import Detection
from bayeslung.assessing.vocabulary import LOBES
from bayeslung.assessing.wording import AssessmentWords
from bayeslung.clinical.advice import Advice
from bayeslung.measure.opacity import Opacity
from bayeslung.tables.spelling import header_key

_MEASURED = (
    *("diameter_mm", "short_diameter_mm", "mean_diameter_mm", "volume_mm3"),
    *("density", "margin", "calcified", "lobe", "change", "growth_mm", "doubling_days"),
)
_OF_GROWTH = ("volume_ratio", "volume_ratio_low", "volume_ratio_high", "chance_fast")
NODULE_COLUMNS = ("nodule", "id", "origin", "x", "y", "z", *_MEASURED, "risk", "review")


def study_row(assessment: Assessment) -> dict[str, Any]:
    words = AssessmentWords.of(assessment)
    of_nodules = [f"{nodule.title}: {reason}" for nodule in words.nodules for reason in nodule.review]
    return {
        "searched": assessment.is_searched,
        "nodules": len(assessment.nodules),
        "possible": len(assessment.possible),
        "resolved": len(assessment.resolved),
        **_chance("risk", assessment.highest_risk),
        **_steps(assessment.next_step),
        **(_opacity(assessment.pneumonia) if assessment.pneumonia else {}),
        "review": " ".join([*words.review, *of_nodules]),
        "impression": " ".join(words.text.impression.splitlines()),
    }


def nodule_rows(assessment: Assessment) -> list[dict[str, Any]]:
    return [
        {
            "nodule": nodule.number,
            "id": nodule.id,
            "origin": nodule.origin,
            **dict(zip("xyz", nodule.centre_mm, strict=True)),
            **_chance("p_nodule", nodule.detection),
            **{name: nodule.measurements[name] for name in _MEASURED},
            **({name: getattr(nodule.growth, name) for name in _OF_GROWTH} if nodule.growth else {}),
            **_chance("risk", nodule.risk),
            **_steps(nodule.guidelines),
            "review": " ".join(words.review),
        }
        for nodule, words in zip(assessment.nodules, AssessmentWords.of(assessment).nodules, strict=True)
    ]


def _opacity(opacity: Opacity) -> dict[str, Any]:
    return {
        "opacified_share": opacity.share,
        "opacified_share_low": opacity.share_low,
        "opacified_share_high": opacity.share_high,
        "ground_glass_share": opacity.ground_glass_share,
        "consolidation_share": opacity.consolidation_share,
        "grade": opacity.grade,
        "severity_score": opacity.severity_score,
        **{f"{lobe}_share": opacity.lobes.get(lobe) for lobe in LOBES},
    }


def _chance(name: str, one: Estimate | Detection | None) -> dict[str, float | None]:
    values = (one.mean, one.low, one.high) if one else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _steps(advice: Sequence[Advice]) -> dict[str, str | None]:
    cells: dict[str, str | None] = {}
    for one in advice:
        name = header_key(one.guideline.split()[0])
        cells |= {f"{name}_category": one.category, f"{name}_step": one.withheld or one.next_step}
    return cells
