"""What `compare` holds the Bayesian network against. These are never saved."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslung.clinical.facts import COLUMNS
from bayeslung.clinical.scores import brock, mayo
from bayeslung.cohort import Cohort
from bayeslung.models.tabular.balancing import Synthetic, balanced
from bayeslung.models.tabular.design import design
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.prediction import Prediction
from bayeslung.runtime.errors import InputError
from bayeslung.tables.columns import Cells, read_numbers
from bayeslung.tables.spelling import find_header
from bayeslung.tables.usual_names import under_usual_names

BOOSTERS = ("lightgbm", "xgboost", "catboost")
LEARNERS = ("deterministic", "ensemble", "logistic", "random-forest", *BOOSTERS)

_MEMBERS = 5
_WEIGHT_PRECISION = 8  # weaker than the prior of a wide Bayesian network, whose mode has nearly every unit off
_TREES, _BOOSTING_RATE, _DEPTH = 300, 0.02, 3
_NEEDED_NUMBERS = ("diameter_mm", "age")  # left out of a formula, they would mean a tiny nodule or a newborn


@dataclass(frozen=True)
class PublishedScore:
    """A formula, and the columns that it cannot do without."""

    formula: Callable[[Cells], np.ndarray]
    needed: tuple[str, ...]

    def lacking(self, cohort: Cohort) -> list[str]:
        cells = under_usual_names(cohort.cells, self.needed, cohort.rows.tolist())
        return [name for name in self.needed if not find_header(name, cells)]

    def risks(self, cohort: Cohort, stand_ins: Mapping[str, float] | None = None) -> np.ndarray:
        """NaN for a case without a diameter or an age, unless that has a stand-in. Other unknown terms add nothing."""
        cells = under_usual_names(cohort.cells, COLUMNS, cohort.rows.tolist())
        is_scored = np.ones(len(cohort), dtype=bool)
        for name, numbers in needed_numbers(cohort).items():
            filled = np.where(np.isnan(numbers), stand_ins[name], numbers) if stand_ins else numbers
            cells[str(find_header(name, cells))] = filled
            is_scored &= ~np.isnan(filled)
        return np.where(is_scored, self.formula(cells), np.nan)


SCORES = {
    "brock": PublishedScore(brock, (*_NEEDED_NUMBERS, "sex")),
    "mayo": PublishedScore(mayo, (*_NEEDED_NUMBERS, "smoking")),
}


def needed_numbers(cohort: Cohort) -> dict[str, np.ndarray]:
    """The diameters and the ages, with NaN for a blank."""
    rows = cohort.rows.tolist()
    cells = under_usual_names(cohort.cells, _NEEDED_NUMBERS, rows)
    return {name: read_numbers(name, cells[str(find_header(name, cells))], rows) for name in _NEEDED_NUMBERS}


@dataclass(frozen=True)
class Baseline:
    """A `Predictor` from a function of a cohort that gives probabilities (draws, cases, classes)."""

    classes: tuple[str, ...]
    probabilities: Callable[[Cohort], np.ndarray]

    def predict_cohort(self, cohort: Cohort, *, seed: int = 0, workers: int | None = None) -> Prediction:
        threshold = 0.5 if len(self.classes) == 2 else None
        return Prediction(self.probabilities(cohort), self.classes, threshold, cohort.identifiers)


def fit_baseline(
    name: str, training: TrainingSet, settings: TabularSettings, made: Synthetic | None = None
) -> Baseline:
    """Fit on the inputs that the Bayesian network would get, prepared from the same rows."""
    designed = design(training, settings)
    preparation = designed.preparation
    x, labels, shift = balanced(designed, training.labels, settings, made)
    seeds = range(settings.seed, settings.seed + (_MEMBERS if name == "ensemble" else 1))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stochastic Optimizer")  # its epochs are a budget, not a failure
        members = [_learner(name, len(x), settings, seed).fit(x, labels) for seed in seeds]

    def probabilities(cohort: Cohort) -> np.ndarray:
        inputs = preparation.training_inputs(cohort.cells, settings.seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")  # LightGBM makes some up
            odds = np.array([member.predict_proba(inputs) for member in members]) / np.exp(shift)
        return odds / odds.sum(axis=-1, keepdims=True)

    return Baseline(tuple(training.classes), probabilities)


def score_baseline(score: PublishedScore, training: TrainingSet) -> Baseline:
    """Every method must predict every case, so a blank diameter or age takes the median of the training rows."""
    medians = {}
    for name, numbers in needed_numbers(training.cohort).items():
        if np.isnan(numbers).all():
            raise InputError(f"Too few cases have {name} for a published score. Choose other methods with --methods.")
        medians[name] = float(np.nanmedian(numbers))

    def probabilities(cohort: Cohort) -> np.ndarray:
        risks = score.risks(cohort, medians)
        return np.column_stack([1 - risks, risks])[None]

    return Baseline(tuple(training.classes), probabilities)


def _learner(name: str, cases: int, settings: TabularSettings, seed: int) -> Any:
    """Fixed, strongly regularised settings: the libraries' defaults overfit tables of this size."""
    if name in ("deterministic", "ensemble"):
        from sklearn.neural_network import MLPClassifier

        batch = min(200, cases)
        alpha = _WEIGHT_PRECISION * batch / cases  # scikit-learn divides its penalty by the batch
        return MLPClassifier(settings.widths(cases), alpha=alpha, batch_size=batch, max_iter=150, random_state=seed)
    if name == "logistic":
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=1000)
    if name == "random-forest":
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(_TREES, min_samples_leaf=max(cases // 400, 3), n_jobs=-1, random_state=seed)
    common: dict[str, Any] = {
        "n_estimators": _TREES,
        "learning_rate": _BOOSTING_RATE,
        "max_depth": _DEPTH,
        "random_state": seed,
    }
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        # Without `n_jobs=0` it ignores a worker's limit on threads, and the workers' threads then stall each other.
        return LGBMClassifier(colsample_bytree=0.5, subsample=0.8, subsample_freq=1, n_jobs=0, verbose=-1, **common)
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(colsample_bytree=0.5, subsample=0.8, **common)
    from catboost import CatBoostClassifier

    return CatBoostClassifier(verbose=False, allow_writing_files=False, **common | {"n_estimators": 2 * _TREES})
