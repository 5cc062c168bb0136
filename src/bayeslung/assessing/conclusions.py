"""From findings and what the user knows to an `Assessment`. It is the quick half, and reads no image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import zip_longest

from bayeslung.assessing.chosen_models import Applied, Models, apply_tabular
from bayeslung.assessing.findings import Finding, ScanFindings
from bayeslung.assessing.inputs import Given, header_conflicts, resolve_inputs, sources_of, told_in, with_header
from bayeslung.assessing.nodule_results import nodule_result
from bayeslung.assessing.overruling import Described
from bayeslung.assessing.result import Assessment, Inputs, Nodule
from bayeslung.assessing.search_results import Possible
from bayeslung.assessing.search_text import missed_step_review
from bayeslung.assessing.subject import Subject
from bayeslung.clinical.advice import Advice
from bayeslung.clinical.applicability import person_scores
from bayeslung.clinical.codes import Code, icd10
from bayeslung.clinical.contradictions import require_consistent
from bayeslung.clinical.facts import COUNTED_MM, PersonFacts
from bayeslung.clinical.next_step import guidelines_for
from bayeslung.runtime.phrases import sentence
from bayeslung.tables.spelling import cell_text, is_missing

_VERSION = version("bayeslung")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user knows and asks for.

    Attributes:
        setting: screening or incidental; None gives the advice for both.
        guidelines: In place of the setting's usual one.
        warnings: Reasons for review that concern the whole scan, such as a mask that was left out.
    """

    given: Given
    models: Models
    setting: str | None
    guidelines: Sequence[str] = ()
    seed: int
    warnings: Sequence[str] = ()


def conclude(scan: ScanFindings, findings: Sequence[Finding], request: Request) -> Assessment:
    """A model of tables is applied to each nodule, or to the person if there is none."""
    given = with_header(request.given, scan.header)
    inputs = resolve_inputs(given, request.models.with_inputs(), [finding.id for finding in findings])
    told = told_in(inputs[0])
    require_consistent(told)
    person = PersonFacts.of(told, sources_of(told, scan.header))

    described = [
        Described.of(finding, own, scan.header, request.seed) for finding, own in zip(findings, inputs, strict=False)
    ]
    if scan.search and not (scan.search.withheld or scan.search.is_partial):
        described = _with_count(described)
    guidelines = guidelines_for(request.guidelines, request.setting)
    nodules = []
    for number, one in enumerate(described, start=1):
        rest = [other.facts for other in described if other is not one]
        nodules.append(nodule_result(number, one, rest, request.models, guidelines))
    possible = [one for one in scan.possible if not any(_lies_in(one, nodule) for nodule in nodules)]
    next_step, doubts = _with_doubts(_next_steps(nodules), nodules)
    of_search = [*scan.search_review, *doubts, *missed_step_review(possible, nodules)]
    of_scan = [*scan.review, *scan.pneumonia_review, *scan.follow_up_review]
    of_person = Applied()
    if not nodules:
        models = request.models.of_whole_scans()
        of_person = apply_tabular(models, Subject(inputs[0], request.seed), explained=models)
    of_networks = {name: Inputs({"image": "the whole scan"}, [], sorted(inputs[0])) for name in scan.models}

    return Assessment(
        scan=scan.description,
        series=scan.series,
        images={finding.id: finding.image for finding in findings if finding.image is not None},
        risk_model=request.models.risk_name,
        given={name: cell_text(value) for name, value in given.items() if not is_missing(value)},
        setting=request.setting,
        search=scan.search,
        nodules=nodules,
        possible=possible,
        resolved=scan.resolved,
        next_step=next_step,
        icd10=_codes(described, person, request.setting),
        scores=person_scores(person),
        models=scan.models | of_person.estimates,
        model_reasons=of_person.reasons,
        inputs=of_person.inputs | of_networks,
        pneumonia=scan.pneumonia,
        review=[*request.warnings, *header_conflicts(told, scan.header), *of_scan, *of_search, *of_person.review],
        synthetic=scan.description.get("source") == "synthetic",
        version=_VERSION,
        seed=request.seed,
    )


def _next_steps(nodules: Sequence[Nodule]) -> list[Advice]:
    """For each guideline, the most urgent step decides, then the soonest, and then the riskiest nodule."""
    by_risk = sorted(nodules, key=lambda nodule: nodule.suspiciousness, reverse=True)
    of_guidelines = zip(*(nodule.guidelines for nodule in by_risk), strict=True)
    steps = [max(of_each, key=lambda advice: advice.precedence) for of_each in of_guidelines]
    if len(nodules) == 1:
        return steps
    return [replace(step, notes=[f"From nodule {step.nodule}.", *step.notes]) for step in steps]


def _with_doubts(steps: list[Advice], nodules: Sequence[Nodule]) -> tuple[list[Advice], list[str]]:
    """Where a step is more urgent for a doubtful candidate, its first note and a reason for review say so."""
    doubtful = {one.number: one.detection for one in nodules if one.detection and one.detection.is_doubtful}
    without = _next_steps([one for one in nodules if one.number not in doubtful])
    noted, reasons = [], []
    for step, milder in zip_longest(steps, without):
        if step.nodule not in doubtful or (milder and milder.precedence >= step.precedence):
            noted.append(step)
            continue
        reason = f"the advice rests on nodule {step.nodule}, which is only {doubtful[step.nodule]}"
        otherwise = f"the step is: {milder.withheld or milder.next_step}" if milder else "no nodule is left"
        note = f"{sentence(reason)} Without the doubtful nodules, {otherwise}."
        noted.append(replace(step, notes=[note, *step.notes]))
        reasons.append(f"{reason}; check that it is one")
    return noted, list(dict.fromkeys(reasons))


def _with_count(described: Sequence[Described]) -> list[Described]:
    """A search of both lungs says how many nodules there are, for a model that takes that and was not told."""
    count = sum(not one.facts.calcified and one.facts.diameter_mm >= COUNTED_MM for one in described)
    counted = {"nodule_count": float(max(count, 1))}
    return [replace(one, subject=replace(one.subject, measured=one.subject.measured | counted)) for one in described]


def _lies_in(possible: Possible, nodule: Nodule) -> bool:
    return bool(math.dist(possible.centre_mm, nodule.centre_mm) <= max(nodule.measurements["short_diameter_mm"] / 2, 3))


def _codes(described: Sequence[Described], person: PersonFacts, setting: str | None) -> list[Code]:
    if not described:
        return []
    largest = max((one.facts for one in described), key=lambda facts: facts.diameter_mm)
    several = max(person.nodule_count or 0, len(described)) > 1
    return icd10(largest, several, setting)
