"""The methods that `compare` can be asked for, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from bayeslung.experiments.fitting import Settings, choose_settings, fit, fit_table, made_up_rows
from bayeslung.models.base import Predictor
from bayeslung.models.baselines import BOOSTERS, LEARNERS, SCORES, fit_baseline, needed_numbers, score_baseline
from bayeslung.models.tabular.settings import METHODS as INFERENCES
from bayeslung.models.tabular.settings import TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.models.volumetric.settings import DEFAULT_NETWORK, METHODS, NETWORKS, VolumetricSettings, network_name
from bayeslung.runtime.errors import InputError, listing, require_choice
from bayeslung.runtime.progress import log

_BAYESIAN: dict[str, dict[str, Any]] = {
    "bnn": {},
    "bayesian-logistic": {"hidden": ()},
    **{method: {"method": method} for method in INFERENCES},
}
_TABULAR_FIELDS, _VOLUMETRIC_FIELDS = TabularSettings.__dataclass_fields__, VolumetricSettings.__dataclass_fields__


@dataclass(frozen=True)
class Contender:
    name: str
    settings: Settings

    def fit(self, training: TrainingSet) -> Predictor:
        if isinstance(self.settings, VolumetricSettings):
            return fit(training, self.settings, None)
        if self.name in SCORES:
            return score_baseline(SCORES[self.name], training)
        if self.name in LEARNERS:
            return fit_baseline(self.name, training, self.settings, made_up_rows(training, self.settings))
        return fit_table(training, self.settings, choose=False)


def choose_contenders(training: TrainingSet, names: Sequence[str], given: Mapping[str, Any]) -> list[Contender]:
    """Check every name and setting before any fitting starts. Each setting goes to the methods that take it."""
    for setting in given:
        require_choice("setting", setting, sorted({*_TABULAR_FIELDS, *_VOLUMETRIC_FIELDS} - {"threshold"}))
    scans_alone = isinstance(choose_settings(training.cohort, {}), VolumetricSettings)
    names = names or (["ensemble", "deterministic"] if scans_alone else _usual(training))
    spelt = dict.fromkeys(name.strip().lower().replace("_", "-") for name in names)
    contenders = [_contender(training, name, given, scans_alone) for name in spelt]
    taken = {field for contender in contenders for field in contender.settings.__dataclass_fields__}
    if spare := given.keys() - taken:
        raise InputError(f"None of the methods takes the setting {listing(sorted(spare))}.")
    if SCORES.keys() & spelt:
        _warn_of_blanks(training)
    return contenders


def _warn_of_blanks(training: TrainingSet) -> None:
    for name, numbers in needed_numbers(training.cohort).items():
        if blanks := np.isnan(numbers).sum():
            log.warning("Warning: %d cases have no %s. A published score takes the median for them.", blanks, name)


def _usual(training: TrainingSet) -> list[str]:
    absent = [name for name in BOOSTERS if not find_spec(name)]
    if absent:
        log.info("Left out, since they are not installed: %s. The `compare` extra has them.", listing(absent))
    scores = [name for name in SCORES if not _lacks(training, name)]
    return ["bnn", "bayesian-logistic", *(name for name in LEARNERS if name not in absent), *scores]


def _lacks(training: TrainingSet, score: str) -> str:
    if len(training.classes) != 2:
        return "two classes"
    if absent := SCORES[score].lacking(training.cohort):
        return listing(absent)
    return listing(name for name, numbers in needed_numbers(training.cohort).items() if np.isnan(numbers).all())


def _contender(training: TrainingSet, name: str, given: Mapping[str, Any], scans_alone: bool) -> Contender:
    if not scans_alone and name in (*_BAYESIAN, *LEARNERS, *SCORES):
        if name in BOOSTERS and not find_spec(name):
            raise InputError(f"{name} is not installed. Install bayeslung with its `compare` extra.")
        if name in SCORES and (lacking := _lacks(training, name)):
            raise InputError(f"The {name} score needs {lacking}.")
        own = {key: value for key, value in given.items() if key in _TABULAR_FIELDS}
        return Contender(name, TabularSettings(**own | _BAYESIAN.get(name, {})).for_rows(len(training.labels)))
    own = {"network": DEFAULT_NETWORK} | {key: value for key, value in given.items() if key in _VOLUMETRIC_FIELDS}
    for part in name.split(":"):
        if network_name(part) in NETWORKS:
            own["network"] = part
        elif part in METHODS:
            own["method"] = part
        elif part in ("head", "all"):
            own["layers"] = part
        elif part in ("w1", "w2", "w3", "w4"):
            own["window"] = part
        else:
            tables = "" if scans_alone else f"For tables: {listing([*_BAYESIAN, *LEARNERS, *SCORES], 30)}. "
            raise InputError(
                f"Unknown method {name!r}. {tables}For scans, join with colons any of a network ({listing(NETWORKS)}), "
                f"a method ({listing(METHODS)}), head or all, and W1 to W4, as in compact:mnf:all."
            )
    settings = choose_settings(training.cohort, own)
    assert isinstance(settings, VolumetricSettings)
    # The outer fold is the test split.
    validation = 100 * settings.split[1] / sum(settings.split[:2])
    return Contender(name, replace(settings, split=(100 - validation, validation, 0)))
