"""What `tune` searches for a table: the network's width and the preparation, by cross-validated log loss."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optuna

from bayeslung.models.base import Predictor
from bayeslung.models.search import Progress
from bayeslung.models.tabular.inputs import held_out_rows
from bayeslung.models.tabular.settings import SELECTORS, TabularSettings
from bayeslung.models.training_set import TrainingSet
from bayeslung.prediction import log_losses
from bayeslung.runtime.errors import ConvergenceError

_WIDTHS = {"none": [], "8": [8], "16": [16], "32-16": [32, 16], "64-32": [64, 32], "128-64": [128, 64]}


@dataclass(frozen=True, eq=False)
class TabularSpace:
    training: TrainingSet
    settings: TabularSettings
    fixed: Collection[str]
    fold_of: np.ndarray
    identity: str
    fit: Callable[[TrainingSet, TabularSettings], Predictor]

    @property
    def steps(self) -> int:
        return int(self.fold_of.max()) + 1

    def propose(self, trial: optuna.trial.BaseTrial) -> dict[str, Any]:
        widths = list(_WIDTHS)[self.settings.method == "mc-dropout" :]
        space = {
            "hidden": lambda: _WIDTHS[trial.suggest_categorical("hidden", widths)],
            "vif": lambda: trial.suggest_categorical("vif", [None, 10.0, None, 5.0]),
            "select": lambda: trial.suggest_categorical("select", [None] * len(SELECTORS) * 2 + list(SELECTORS)),
            "pca": lambda: trial.suggest_categorical("pca", [None, 0.99, None, 0.95]),
        }
        return {name: suggest() for name, suggest in space.items() if name not in self.fixed}

    def advance(self, progress: Progress) -> Progress:
        settings, total = replace(self.settings, **progress.settings), (progress.loss or 0) * progress.steps
        for fold in range(progress.steps, progress.until):
            part = self.fold_of == fold
            try:
                model = self.fit(self.training.subset(~part), settings)
            except ConvergenceError:
                return replace(progress, loss=None)
            mean = model.predict_cohort(held_out_rows(self.training, settings, part), seed=settings.seed).mean
            total += log_losses(mean, self.training.labels[part]).mean()
        return replace(progress, steps=progress.until, loss=float(total / progress.until))

    def forget(self, settings: dict[str, Any]) -> None:
        """A trial leaves nothing."""
