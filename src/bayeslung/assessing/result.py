"""One patient's result, which the command line, the report, the dashboard, DICOM and FHIR all render."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from bayeslung.assessing.plain_text import plain_text, titled_parts
from bayeslung.assessing.report_text import ReportText
from bayeslung.assessing.search_results import Detection, Possible, Search
from bayeslung.assessing.vocabulary import RISK
from bayeslung.assessing.wording import AssessmentWords, Chance
from bayeslung.attribution.reasons import Reason
from bayeslung.clinical.advice import Advice
from bayeslung.clinical.applicability import Score
from bayeslung.clinical.codes import Code
from bayeslung.clinical.facts import Source
from bayeslung.measure.growth import Growth, Resolved
from bayeslung.measure.opacity import Opacity
from bayeslung.models.base import Card
from bayeslung.prediction import Prediction
from bayeslung.runtime.notebook import html_table
from bayeslung.runtime.phrases import NOTICE
from bayeslung.scans.volume import Origin

_HISTOGRAM_BINS = 30


@dataclass(frozen=True)
class Estimate:
    """A probability with its 95% interval, what it is the probability of, and in whom.

    Attributes:
        low, high: None for a model without a posterior.
        threshold: The model's threshold, for the positive class of two.
        histogram: Counts of the posterior's draws in equal bins from 0 to `histogram_top`.
    """

    mean: float
    low: float | None
    high: float | None
    outcome: str
    population: str
    threshold: float | None
    histogram: list[int]
    histogram_top: float

    @classmethod
    def by_class(cls, prediction: Prediction, card: Card) -> dict[str, Self]:
        """The estimates for a prediction's one case."""
        estimates = {}
        for n, name in enumerate(prediction.classes):
            draws, threshold = prediction.draws[:, 0, n], prediction.threshold if n == 1 else None
            top = 1.0
            if threshold is not None:
                top = min(1.0, float(np.ceil(max(draws.max(), threshold) * 21) / 20))
            low, high = (None if np.isnan(end[0, n]) else round(float(end[0, n]), 6) for end in prediction.interval)
            counts = np.histogram(draws.clip(0, top), _HISTOGRAM_BINS, (0, top))[0].tolist()
            mean = round(float(prediction.mean[0, n]), 6)
            estimates[name] = cls(mean, low, high, card.outcome, card.population, threshold, counts, top)
        return estimates

    def __str__(self) -> str:
        return str(Chance.of("", self))


@dataclass(frozen=True)
class Inputs:
    """What one model was given.

    Attributes:
        used: The values that it took.
        missing: Inputs that were not given. They were drawn, which widens the interval.
        unused: What the user gave that this model does not take.
        estimated: Those of `used` that come from the image. Where they are in doubt, they entered as draws.
    """

    used: dict[str, Any]
    missing: list[str]
    unused: list[str]
    estimated: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Descriptor:
    """One word about a nodule, and where it comes from."""

    value: str
    source: Source
    probabilities: dict[str, float] = field(default_factory=dict)

    @classmethod
    def likeliest(cls, chances: dict[str, float], source: Source) -> Self:
        return cls(max(chances, key=chances.__getitem__), source, {level: round(p, 4) for level, p in chances.items()})


@dataclass(frozen=True, kw_only=True)
class Nodule:
    """One nodule's measurements and results.

    Attributes:
        id: It lasts, while `number` is only its place in the list. It comes from an earlier scan that has this nodule.
        tracking_uid: Its DICOM name, if that too comes from an earlier scan.
        origin: How its outline came about.
        detection: The chance that it is a nodule at all, if the search found it.
        centre_mm: In DICOM patient coordinates (LPS).
        size_sources: Whether each size is `measured`, was `given`, or is `scaled` to one that was.
        intervals: The 95% interval of each size.
        risk: The chance of a cancer diagnosis, or None if `withheld` says why not.
        reasons: The top three for the risk, or where that is withheld, for high suspicion.
        suspicion: For each class of LIDC, the chance that radiologists would rate the nodule so.
        models: For each further model, its estimates by class.
        inputs: For each model, by its name.
        notes: How to read the numbers.
        review: Reasons for a person to look again.
    """

    id: str
    tracking_uid: str | None = None
    number: int
    origin: Origin
    detection: Detection | None = None
    centre_mm: list[float]
    measurements: dict[str, Any]
    size_sources: dict[str, Source] = field(default_factory=dict)
    intervals: dict[str, list[float]]
    descriptors: dict[str, Descriptor]
    growth: Growth | None
    risk: Estimate | None
    withheld: dict[str, str]
    suspicion: dict[str, Estimate]
    reasons: list[Reason]
    scores: dict[str, Score]
    guidelines: list[Advice]
    models: dict[str, dict[str, Estimate]]
    model_reasons: dict[str, list[Reason]]
    inputs: dict[str, Inputs]
    notes: list[str]
    review: list[str]

    @property
    def suspiciousness(self) -> tuple[float, ...]:
        """Orders nodules: by the urgency of their steps, then by risk, and then by size."""
        urgencies = (advice.urgency for advice in self.guidelines)
        return (*urgencies, self.risk.mean if self.risk else 0, self.measurements["diameter_mm"])


@dataclass(frozen=True, kw_only=True, repr=False)
class Assessment:
    """One scan's results.

    Attributes:
        series, images: Where a viewer shows the nodules: the DICOM series' number, and by their IDs each one's image.
        risk_model: The name of the model behind each nodule's `risk`.
        given: The inputs as the user gave them, and the age and sex from the header where they gave none.
        search: How the scan was searched, if it was.
        possible: The candidates of the search that are not assessed.
        resolved: The nodules of the earlier scan that are gone.
        next_step: Each guideline's advice for the nodule that it ranks highest.
        scores: Those of the person, whatever the scan shows.
        models: For each model that is not applied to nodules, its estimates by class.
        inputs: What each of those was given.
        pneumonia: The opacified share of the lungs and its grade, if they were asked for.
        review: Reasons to look again that concern the whole scan. Each nodule has its own.
    """

    scan: dict[str, Any]
    series: int | None = None
    images: dict[str, int] = field(default_factory=dict)
    risk_model: str = RISK
    given: dict[str, Any]
    setting: str | None
    search: Search | None = None
    nodules: list[Nodule]
    possible: list[Possible] = field(default_factory=list)
    resolved: list[Resolved] = field(default_factory=list)
    next_step: list[Advice]
    icd10: list[Code]
    scores: dict[str, Score]
    models: dict[str, dict[str, Estimate]]
    model_reasons: dict[str, list[Reason]]
    inputs: dict[str, Inputs]
    pneumonia: Opacity | None
    review: list[str]
    synthetic: bool
    version: str
    seed: int

    @property
    def text(self) -> ReportText:
        """The Findings and the Impression, ready to paste."""
        return AssessmentWords.of(self).text

    @property
    def highest_risk(self) -> Estimate | None:
        """Among its nodules. None if no nodule has a risk."""
        risks = [nodule.risk for nodule in self.nodules if nodule.risk]
        return max(risks, key=lambda risk: risk.mean, default=None)

    @property
    def is_searched(self) -> bool:
        """Whether a search was asked for, and could be made."""
        return self.search is not None and not self.search.withheld

    def to_dict(self) -> dict[str, Any]:
        return {"notice": NOTICE, "text": asdict(self.text), **asdict(self)}

    def __str__(self) -> str:
        return plain_text(AssessmentWords.of(self))

    def __repr__(self) -> str:
        return f"<Assessment>\n{self}"

    def _repr_html_(self) -> str:
        parts = titled_parts(AssessmentWords.of(self))
        return html_table(f"Assessment. {NOTICE}", [(title, "\n".join(lines)) for title, lines in parts if lines])
