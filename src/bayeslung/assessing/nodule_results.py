"""From a nodule as it is described to its results."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayeslung.assessing.chosen_models import Models, apply_tabular
from bayeslung.assessing.flags import doubts_about, is_long_and_thin, notes_on, reasons_for_review
from bayeslung.assessing.overruling import Described
from bayeslung.assessing.result import Inputs, Nodule
from bayeslung.assessing.vocabulary import RISK, SUSPICION
from bayeslung.clinical.applicability import nodule_scores
from bayeslung.clinical.facts import DESCRIPTORS, Facts, Others
from bayeslung.clinical.next_step import next_step
from bayeslung.prediction import rank_interval

_SIZE_DRAWS = 400
_NO_RISK = "the nodule is calcified, and the model of the risk has not learned from such nodules"
_THIN = (
    "It is long and thin, and the risk goes mostly by its short diameter: in NLST, such nodules were cancer less "
    "often than round ones of the same length. Brock and Mayo go by the long diameter."
)


def nodule_result(
    number: int, described: Described, rest: Sequence[Facts], models: Models, guidelines: Sequence[str]
) -> Nodule:
    """`rest` are the scan's other nodules."""
    finding, subject, facts = described.finding, described.subject, described.facts
    has_risk = models.knows_calcium or not (facts.calcified or facts.benign_pattern)
    headline = models.risk_name if has_risk else SUSPICION
    applicable = {name: model for name, model in models.every().items() if has_risk or name != models.risk_name}
    applied = apply_tabular(applicable, subject, explained=[headline, *models.own], risk=models.risk_name)
    of_networks = {
        name: Inputs({"image": "the voxels in and around the mask"}, [], sorted(subject.given))
        for name in finding.models
    }

    intervals = {name: list(map(float, rank_interval(subject.size_draws(name, _SIZE_DRAWS)))) for name in subject.sizes}
    others = Others.beside(facts, rest)
    doubts = doubts_about(described, intervals["diameter_mm"])
    advice = [replace(next_step(name, facts, others, doubts), nodule=number) for name in guidelines]

    is_largest = all(other.calcified or other.diameter_mm <= facts.diameter_mm for other in rest)
    notes = notes_on(described, has_risk=has_risk, is_largest=is_largest)
    if has_risk and models.risk_name == RISK and is_long_and_thin(described):
        notes.append(_THIN)

    return Nodule(
        id=finding.id,
        tracking_uid=finding.tracking_uid,
        number=number,
        origin=finding.origin,
        detection=finding.detection,
        centre_mm=finding.centre_mm,
        measurements=_measurements(described),
        size_sources={name: facts.sources[name] for name in (*subject.sizes, "solid_diameter_mm")},
        intervals={name: [round(end, 1) for end in ends] for name, ends in intervals.items()},
        descriptors=subject.descriptors,
        growth=finding.growth,
        risk=list(applied.estimates[headline].values())[-1] if has_risk else None,
        withheld={} if has_risk else {"risk": _NO_RISK},
        suspicion=applied.estimates[SUSPICION],
        reasons=applied.reasons[headline],
        scores=nodule_scores(facts, 1 + others.count),
        guidelines=advice,
        models=finding.models | {name: own for name, own in applied.estimates.items() if name in models.own},
        model_reasons={name: own for name, own in applied.reasons.items() if name in models.own},
        inputs=applied.inputs | of_networks,
        notes=notes + applied.notes,
        review=reasons_for_review(described, advice) + applied.review,
    )


def _measurements(described: Described) -> dict[str, Any]:
    known = described.facts.values()
    measured = described.finding.measured | {"mean_diameter_mm": described.facts.mean_diameter_mm}
    numbers = {name: round(float(known.get(name, value)), 6) for name, value in measured.items()}
    return numbers | {name: known.get(name) for name in (*DESCRIPTORS, "growth_mm", "doubling_days")}
