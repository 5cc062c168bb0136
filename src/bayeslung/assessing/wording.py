"""The words of an assessment, written once. The text, the report, the dashboard, DICOM and FHIR only lay them out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from bayeslung.assessing.growth_words import growth_lines, resolved_sentence
from bayeslung.assessing.lines import Line
from bayeslung.assessing.opacity_words import OpacityWords
from bayeslung.assessing.outcomes import is_yes_or_no
from bayeslung.assessing.report_text import ReportText, site_of
from bayeslung.assessing.search_text import coverage, possible_sentence, unread_alerts
from bayeslung.assessing.vocabulary import (
    MEASUREMENTS,
    ORIGINS,
    RISK,
    SUSPICION,
    SUSPICION_WORDS,
    level_words,
    title_of,
    where_shown,
    within_a_sentence,
)
from bayeslung.attribution.reasons import Reason, in_words
from bayeslung.clinical.advice import Advice
from bayeslung.clinical.applicability import Score
from bayeslung.clinical.facts import to_tenths
from bayeslung.measure.growth import Growth
from bayeslung.runtime.phrases import capitalised, joined_words, percent, sentence

if TYPE_CHECKING:
    from bayeslung.assessing.result import Assessment, Descriptor, Estimate, Inputs, Nodule

_SETTINGS = {"screening": "at screening", "incidental": "for an incidental nodule", "any": "however it was found"}
_SYNTHETIC = "Synthetic phantom: this scan was generated for demonstration, and is not a patient."
_SCREENING_FIGURE = "This is a screening figure. For a nodule found in a clinic, the risk can be several times higher."
_MOST_LISTED = 15  # inputs of one model


@dataclass(frozen=True)
class Chance:
    """A probability in words. `estimate` is there to be drawn."""

    label: str
    value: str
    range: str
    interval: str
    threshold: str
    estimate: Any

    @classmethod
    def of(cls, label: str, estimate: Estimate) -> Self:
        span = percent_range(estimate.low, estimate.high)
        return cls(
            label=label,
            value=percent(estimate.mean),
            range=span or "no interval",
            interval=f"95% interval {span}" if span else "a point model, with no interval",
            threshold=f"threshold {percent(estimate.threshold)}" if estimate.threshold else "",
            estimate=estimate,
        )

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


@dataclass(frozen=True)
class Why:
    """The reasons behind a probability: as rows, and as whole sentences."""

    title: str
    lines: list[Line]
    sentences: list[str]
    scale: str = "Percentage points against a typical training case, with 95% intervals (Shapley values)."

    @classmethod
    def of(cls, title: str, reasons: Iterable[Reason]) -> Self:
        lines, sentences = [], []
        for reason in reasons:
            label = f"{'▲' if reason.effect > 0 else '▼'} {capitalised(reason.text)}"
            span = f"{100 * reason.low:+.1f} to {100 * reason.high:+.1f}"
            lines.append(Line(label, f"{100 * reason.effect:+.1f}", span))
            sentences.append(sentence(str(reason)))
        return cls(title, lines, sentences)


@dataclass(frozen=True)
class ModelWords:
    """What one model says. `meaning` is what it predicts and in whom, and stands beside every number."""

    title: str
    chances: list[Chance]
    meaning: str
    why: Why | None = None

    @classmethod
    def of(cls, title: str, estimates: Mapping[str, Estimate], reasons: Iterable[Reason] | None = None) -> Self:
        labels = ["no", "yes"] if is_yes_or_no(list(estimates)) else list(estimates)
        chances = list(map(Chance.of, labels, estimates.values(), strict=True))
        first = chances[0].estimate
        why = None if reasons is None else Why.of(f"What moves the chance of {chances[-1].label}", reasons)
        return cls(title, chances, f"Predicts {first.outcome}, among {first.population}.", why)


@dataclass(frozen=True)
class RiskWords:
    """The headline: a `chance` with the people that it holds for, or else why it is withheld."""

    title: str
    chance: Chance | None
    meaning: str
    why: Why
    caveat: str = ""

    @classmethod
    def of(cls, nodule: Nodule, caveat: str) -> Self:
        if nodule.risk is None:
            why = Why.of("What moves the chance of high suspicion", nodule.reasons)
            return cls("Risk withheld", None, sentence(nodule.withheld["risk"]), why)
        title = f"Risk of {nodule.risk.outcome}"
        chance = Chance.of(nodule.risk.outcome, nodule.risk)
        return cls(
            title, chance, f"It holds among {nodule.risk.population}.", Why.of("Why this risk", nodule.reasons), caveat
        )

    def __str__(self) -> str:
        headline = f"{self.title}: {self.chance}." if self.chance else f"{self.title}."
        return " ".join(filter(None, [headline, self.caveat, self.meaning]))


@dataclass(frozen=True)
class AdviceWords:
    guideline: str
    setting: str
    category: str
    step: str
    notes: list[str]
    chances: str

    @classmethod
    def of(cls, advice: Advice) -> Self:
        category = "does not apply" if advice.withheld else str(advice.category)
        step = advice.withheld or str(advice.next_step)
        shares = [
            f"{outcome} ({percent(min(chance, 0.995))})" for outcome, chance in advice.chances.items() if chance >= 0.02
        ]
        chances = f"Chances: {'; '.join(shares)}." if len(shares) > 1 else ""
        return cls(advice.guideline, _SETTINGS[advice.setting], category, step, advice.notes, chances)

    @property
    def brief(self) -> str:
        return f"{self.category}: {self.step}"

    def __str__(self) -> str:
        return " ".join([f"{self.guideline}, {self.setting}, {self.brief}.", *self.notes, self.chances]).strip()


@dataclass(frozen=True, kw_only=True)
class NoduleWords:
    """`measurements` and `description` are by the names that `assessment.json` has."""

    id: str
    title: str
    site: str
    image: str
    place: str
    detection: str
    size: str
    summary: str
    risk: RiskWords
    scores: list[Line]
    suspicion: ModelWords
    models: list[ModelWords]
    advice: list[AdviceWords]
    measurements: dict[str, Line]
    growth: list[Line]
    description: dict[str, Line]
    inputs: list[Line]
    notes: list[str]
    review: list[str]

    @classmethod
    def of(cls, nodule: Nodule, assessment: Assessment) -> Self:
        measured = nodule.measurements
        size = f"{measured['diameter_mm']:.1f} × {measured['short_diameter_mm']:.1f} mm"
        measurements = {name: _measurement(name, nodule) for name in MEASUREMENTS}
        words = filter(None, [measured["density"], level_words(measured["margin"]), site_of(nodule)])
        is_shipped = assessment.risk_model == RISK
        caveat = _SCREENING_FIGURE if is_shipped and assessment.setting == "incidental" else ""
        titles = {assessment.risk_model: "Risk", SUSPICION: "Suspicion"}
        volume = measurements["volume_mm3"].value
        if nodule.size_sources.get("volume_mm3") == "scaled":
            volume = f"about {volume} (scaled to the given diameter)"
        suspicion = {SUSPICION_WORDS[name]: estimate for name, estimate in nodule.suspicion.items()}
        return cls(
            id=nodule.id,
            title=f"Nodule {nodule.number}",
            site=site_of(nodule),
            image=where_shown(assessment.series, assessment.images.get(nodule.id), nodule.centre_mm),
            place=f"at {', '.join(map(str, nodule.centre_mm))} mm (LPS), {ORIGINS[nodule.origin]}",
            detection=_detection(nodule),
            size=size,
            summary=", ".join([size, volume, *words]),
            risk=RiskWords.of(nodule, caveat),
            scores=[_score(score) for score in nodule.scores.values()],
            suspicion=ModelWords.of("Radiologists' suspicion", suspicion),
            models=_models(nodule.models, nodule.model_reasons),
            advice=[AdviceWords.of(advice) for advice in nodule.guidelines],
            measurements=measurements,
            growth=growth_lines(nodule.growth) if nodule.growth else [],
            description={name: _descriptor(name, own, nodule.growth) for name, own in nodule.descriptors.items()},
            inputs=[_inputs(titles.get(name, name), own) for name, own in nodule.inputs.items()],
            notes=nodule.notes,
            review=[sentence(reason) for reason in nodule.review],
        )


@dataclass(frozen=True, kw_only=True)
class AssessmentWords:
    """`alerts` come before all else, and `review` is of the scan as a whole."""

    alerts: list[str]
    given: list[Line]
    text: ReportText
    inputs: list[Line]
    review: list[str]
    nodules: list[NoduleWords]
    possible: list[str]
    resolved: list[str]
    next_step: list[AdviceWords]
    codes: list[Line]
    scores: list[Line]
    models: list[ModelWords]
    opacity: OpacityWords | None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, assessment: Assessment) -> Self:
        nodules = [NoduleWords.of(nodule, assessment) for nodule in assessment.nodules]
        next_step = [AdviceWords.of(advice) for advice in assessment.next_step]
        opacity = OpacityWords.of(assessment.pneumonia) if assessment.pneumonia else None
        notes = [coverage(assessment)] if assessment.search or not assessment.nodules else []
        notes += filter(None, [assessment.scan.get("notes")])
        return cls(
            given=[Line(title_of(name), level_words(value)) for name, value in assessment.given.items()],
            text=ReportText.of(assessment, nodules, next_step, opacity),
            inputs=[_inputs(name, own) for name, own in assessment.inputs.items()],
            alerts=[_SYNTHETIC] * assessment.synthetic + unread_alerts(assessment),
            review=[sentence(reason) for reason in assessment.review],
            nodules=nodules,
            possible=[possible_sentence(one, assessment.series) for one in assessment.possible],
            resolved=list(map(resolved_sentence, assessment.resolved)),
            next_step=next_step,
            codes=[Line("ICD-10-CM", code.code, code.meaning) for code in assessment.icd10],
            scores=[_score(score) for score in assessment.scores.values()],
            models=_models(assessment.models, assessment.model_reasons),
            opacity=opacity,
            notes=notes,
        )


def percent_range(low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{percent(low)} to {percent(high)}"


def _models(models: Mapping[str, Mapping[str, Estimate]], reasons: Mapping[str, list[Reason]]) -> list[ModelWords]:
    return [ModelWords.of(name, estimates, reasons.get(name)) for name, estimates in models.items()]


def _score(score: Score) -> Line:
    if score.value is None:
        return Line(score.title, "withheld", str(score.withheld))
    assumed = joined_words([in_words(name, value) for name, value in score.assumed.items()])
    return Line(
        score.title, percent(score.value), f"for {score.outcome}" + (f"; assuming {assumed}" if assumed else "")
    )


def _measurement(name: str, nodule: Nodule) -> Line:
    title, pattern, unit = MEASUREMENTS[name]
    measured = nodule.measurements
    if name == "mean_diameter_mm":
        mean_mm = (measured["diameter_mm"] + measured["short_diameter_mm"]) / 2
        return Line(title, pattern.format(to_tenths(mean_mm)) + unit)
    note = " to ".join(map(pattern.format, nodule.intervals.get(name, ())))
    source = nodule.size_sources.get(name, "measured")
    if name == "solid_diameter_mm" and not measured[name]:
        return Line(title, "none" if measured["density"] == "ground-glass" else "too faint to measure")
    return Line(title, pattern.format(measured[name]) + unit, note if source == "measured" else source)


def _detection(nodule: Nodule) -> str:
    if nodule.detection is None:
        return ""
    return "Found by the search, and " + (
        "confirmed by a reader." if nodule.detection.confirmed else f"{nodule.detection}."
    )


def _inputs(title: str, inputs: Inputs) -> Line:
    def named(names: list[str]) -> str:
        return joined_words([within_a_sentence(name) for name in names])

    used = [str(value) if name == "image" else in_words(name, value) for name, value in inputs.used.items()]
    notes = [
        inputs.estimated and f"From the image, with their doubt: {named(inputs.estimated)}.",
        inputs.missing
        and f"Not given, so drawn from similar cases, which widens the interval: {named(inputs.missing)}.",
        inputs.unused and f"Not used: {named(inputs.unused)}.",
    ]
    listed = joined_words(used) if len(used) <= _MOST_LISTED else f"{len(used)} inputs, which the JSON file lists"
    return Line(title, f"Uses {listed}.", " ".join(note for note in notes if note))


def _descriptor(name: str, descriptor: Descriptor, growth: Growth | None) -> Line:
    if (descriptor.value, descriptor.source) == ("no-prior", "measured") and growth:
        change = f"none in {growth.days} days" if growth.is_unchanged else level_words(growth.change)
        return Line(title_of(name), change, descriptor.source)
    note: str = descriptor.source
    if descriptor.probabilities:
        note = f"{percent(descriptor.probabilities[descriptor.value])}, {note}"
    return Line(title_of(name), level_words(descriptor.value), note)
