"""All the numbers of a validation. They read only a `Prediction`, so every kind of model is treated alike."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeslung.evaluation import curves
from bayeslung.evaluation.bootstrap import REPLICATES, Figure, bootstrap
from bayeslung.evaluation.calibration_curves import reliability, smooth_calibration
from bayeslung.evaluation.characteristics import Characteristic, Flow
from bayeslung.evaluation.checks import predictive_checks
from bayeslung.evaluation.comparison import interval_widths
from bayeslung.evaluation.delong import mean_area
from bayeslung.evaluation.metrics import scored_classes, squared_errors
from bayeslung.evaluation.rivals import Rival, against
from bayeslung.evaluation.subgroups import subgroup_results
from bayeslung.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Validation:
    """A prediction set against the truth.

    Attributes:
        patients: A number for each case's patient.
        known: Which cases are of patients that the model has seen.
        figures: Each metric, under the keys of `Metrics`.
        sections: The tables and summaries behind the report, by name.
        rivals: What it is compared with.
    """

    prediction: Prediction
    labels: np.ndarray
    patients: np.ndarray
    known: np.ndarray
    figures: dict[str, Figure]
    sections: dict[str, Any]
    rivals: Sequence[Rival] = ()

    def with_rivals(self, rivals: Sequence[Rival], seed: int) -> Self:
        compared = [against(rival, self.prediction, self.labels, self.patients, seed) for rival in rivals]
        return replace(self, rivals=rivals, sections=self.sections | {"against": compared})

    def with_cohort(self, flow: Flow, characteristics: Sequence[Characteristic], inputs: Sequence[str]) -> Self:
        """An input that has no characteristic is one that every case lacks."""
        cases = len(self.labels)
        blanks = {one.name: one.missing[0] for one in characteristics}
        missing = {name: count for name in inputs if (count := blanks.get(name, cases))}
        described = {
            "flow": flow,
            "characteristics": characteristics,
            "absent_inputs": [name for name, count in missing.items() if count == cases],
            "missing_inputs": missing,
        }
        return replace(self, sections=described | self.sections)

    @property
    def warning(self) -> str | None:
        if not self.known.any():
            return None
        return (
            f"{self.known.sum():,} of the {len(self.known):,} cases are of patients that the model was trained or "
            "calibrated on. These results are optimistic, and are not a validation."
        )

    def to_dict(self) -> dict[str, Any]:
        by_class: dict[str, dict[str, Figure]] = {name: {} for name in self.prediction.classes}
        for key, figure in self.figures.items():
            metric, slash, name = key.partition("/")
            if slash:
                by_class[name][metric] = figure
        content = {
            "warning": self.warning,
            "cases": len(self.labels),
            "cases_seen_in_training": int(self.known.sum()),
            "patients": len(set(self.patients)),
            "classes": self.prediction.classes,
            "threshold": self.prediction.threshold,
            "replicates": REPLICATES,
            **{name: figure for name, figure in self.figures.items() if "/" not in name},
            "per_class": by_class,
            **self.sections,
        }
        return json.loads(json.dumps(content, default=_plain), parse_constant=lambda _: None)


def _plain(value: Any) -> Any:
    return value.to_dict("records") if isinstance(value, pd.DataFrame) else asdict(value)


def validate(
    prediction: Prediction,
    labels: np.ndarray,
    patients: np.ndarray,
    known: np.ndarray,
    groups: Mapping[str, dict[str, np.ndarray]],
    robustness: list[dict[str, Any]],
    seed: int,
) -> Validation:
    """`groups` holds each subgroup's cases by column."""
    _, patients = np.unique(patients, return_inverse=True)
    classes, mean = prediction.classes, prediction.mean
    confusion = np.bincount(labels * len(classes) + prediction.predicted, minlength=len(classes) ** 2)
    scored = [(k, classes[k]) for k in scored_classes(len(classes))]
    sections: dict[str, Any] = {
        "confusion": confusion.reshape(len(classes), -1).tolist(),
        "reliability": {name: reliability(mean[:, k], labels == k, patients) for k, name in scored},
        "smooth_calibration": {name: smooth_calibration(mean[:, k], labels == k, patients) for k, name in scored},
        "threshold_sweep": curves.threshold_sweep(mean[:, -1], labels == len(classes) - 1, prediction.threshold or 0.5),
        "decision_curve": curves.decision_curve(mean[:, -1], labels == len(classes) - 1),
        "uncertainty": _uncertainty(prediction, labels),
        "subgroups": {name: subgroup_results(own, prediction, labels, patients, seed) for name, own in groups.items()},
        "robustness": robustness,
        "predictive_checks": predictive_checks(prediction, labels, seed),
    }
    if (sets := prediction.sets) is not None:
        covered = {name: float(sets[labels == k, k].mean()) for k, name in enumerate(classes)}
        sections["conformal"] = {"coverage": covered, "single_class": float(np.mean(sets.sum(axis=1) == 1))}
    figures = bootstrap(prediction, labels, patients, seed=seed)
    return Validation(prediction, labels, patients, known, figures, sections)


def robustness_rows(disturbed: Mapping[tuple[str, Any], Prediction], labels: np.ndarray) -> list[dict[str, Any]]:
    """From the predictions by kind and level of perturbation."""
    rows = []
    for (kind, level), prediction in disturbed.items():
        figures = {
            "auc": mean_area(prediction.mean, labels),
            "accuracy": float(np.mean(prediction.predicted == labels)),
            "brier": float(squared_errors(prediction.mean, labels).mean()),
        }
        rows.append({"kind": kind, "level": level, "cases": len(labels), **figures})
    return rows


def _uncertainty(prediction: Prediction, labels: np.ndarray) -> dict[str, Any]:
    flagged, wrong = np.array([bool(reasons) for reasons in prediction.review]), prediction.predicted != labels
    return {
        "aleatoric": float((prediction.entropy - prediction.epistemic).mean()),
        "epistemic": float(prediction.epistemic.mean()),
        **interval_widths(prediction, labels),
        "flagged": float(flagged.mean()),
        "error_when_flagged": float(wrong[flagged].mean()) if flagged.any() else None,
        "error_when_not_flagged": float(wrong[~flagged].mean()) if not flagged.all() else None,
        "error_by_coverage": curves.error_by_coverage(prediction, labels),
    }
