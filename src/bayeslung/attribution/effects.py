"""What each input of a model of tables does: its odds ratios, and its curve of partial dependence."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bayeslung.evaluation.curves import DRAWN_QUANTILES
from bayeslung.models.tabular.contrasts import log_odds_ratios
from bayeslung.models.tabular.model import TabularModel
from bayeslung.prediction import interval, rank_interval
from bayeslung.runtime.notebook import html_table
from bayeslung.runtime.parallel import parallel_map
from bayeslung.runtime.randomness import stream
from bayeslung.tables.columns import UNSEEN, Category

_SIMULATED_CASES = 4000
_AVERAGED_CASES = 100
_POINTS = 15


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """What each input does to a model's prediction.

    Attributes:
        odds_ratios: A row for each `input`, `contrast` and `class`, with `odds_ratio`, `low` and `high`. It is empty
            for a model with hidden layers, in which no one ratio holds for every case.
        curves: A row for each `input`, `value` and `class`, with the mean `probability` if every case had that value,
            and its 95% interval from `low` to `high`.
    """

    odds_ratios: pd.DataFrame
    curves: pd.DataFrame

    def __repr__(self) -> str:
        return self._summary.to_string(index=False)

    def _repr_html_(self) -> str:
        return html_table("Effects of the inputs", self._summary.itertuples(index=False), list(self._summary.columns))

    @property
    def _summary(self) -> pd.DataFrame:
        """The odds ratios or, failing those, the span of each curve."""
        if len(self.odds_ratios):
            return self.odds_ratios.round(3)
        probabilities = self.curves.groupby(["input", "class"], sort=False).probability
        return probabilities.agg(lowest="min", highest="max").round(3).reset_index()


@dataclass(frozen=True, eq=False)
class _Grid:
    """Where the curve of the column at `index` is drawn: in its own units or words, and as scores."""

    index: int
    values: np.ndarray
    scores: np.ndarray


def odds_ratios(model: TabularModel) -> pd.DataFrame:
    """Each is the exponential of the posterior's mean log odds ratio."""
    rows = []
    if model.is_logistic:
        contrasts, draws = log_odds_ratios(model)
        ratios = np.exp([draws.mean(axis=0), *rank_interval(draws)])
        for number, contrast in enumerate(contrasts):
            for name, ends in zip(list(model.card.classes)[1:], ratios[:, number].T, strict=True):
                rows.append([contrast.input, contrast.words, name, *ends])
    return pd.DataFrame(rows, columns=["input", "contrast", "class", "odds_ratio", "low", "high"])


def effect_curves(model: TabularModel, scores: np.ndarray | None, seed: int, workers: int | None) -> pd.DataFrame:
    """Friedman's partial dependence (Annals of Statistics 2001), for each posterior draw.

    `scores` are the standardised cases (cases, columns) to average over. Without them, cases are simulated from the
    model's own account of its training inputs.
    """
    simulated = _simulated_cases(model, seed)
    scores = simulated if scores is None else scores
    cases = _representative(model, scores, seed)
    grids = []
    for index in range(len(model.columns)):
        given = scores[~np.isnan(scores[:, index]), index]
        grids.append(_grid(model, index, given if len(np.unique(given)) > 1 else simulated[:, index]))
    curves = parallel_map(partial(_curve, model, cases, seed), grids, title="Effects", workers=workers)
    return pd.concat(curves, ignore_index=True)


def _simulated_cases(model: TabularModel, seed: int) -> np.ndarray:
    preparation = model.preparation
    scores = preparation.mixture.sample(_SIMULATED_CASES, stream(seed, "effects"))
    for index, column in enumerate(preparation.numbers):
        scores[:, index] = scores[:, index].clip(*column.scores_of(np.array([column.low, column.high])))
    return scores


def _representative(model: TabularModel, scores: np.ndarray, seed: int) -> np.ndarray:
    """Some of the cases, evenly spaced in risk. A random few would miss the level of a rare outcome."""
    if len(scores) <= _AVERAGED_CASES:
        return scores
    scores = scores[stream(seed, "effects").permutation(len(scores))[:_SIMULATED_CASES]]
    risks = model.probabilities(scores[None], seed=seed)[..., -1].mean(axis=0)
    ranks = (np.arange(_AVERAGED_CASES) + 0.5) * len(scores) / _AVERAGED_CASES
    return scores[np.argsort(risks, kind="stable")[ranks.astype(int)]]


def _grid(model: TabularModel, index: int, scores: np.ndarray) -> _Grid:
    column = model.columns[index]
    if isinstance(column, Category):
        levels = [level for level in column.levels if level != UNSEEN]
        return _Grid(index, np.array(levels, dtype=object), np.arange(len(levels)))
    points = np.linspace(*np.quantile(scores, DRAWN_QUANTILES), _POINTS)
    return _Grid(index, column.values_of(points).astype(object), points)


def _curve(model: TabularModel, cases: np.ndarray, seed: int, grid: _Grid) -> pd.DataFrame:
    changed = cases.copy()
    averages = np.empty((model.draws, len(grid.scores), model.network.classes))
    for place, score in enumerate(grid.scores):
        changed[:, grid.index] = score
        prediction = model.prediction(model.probabilities(changed[None], seed=seed))
        averages[:, place] = prediction.draws.mean(axis=1)
    mean, (low, high) = averages.mean(axis=0), interval(averages)
    by_class = []
    for label, name in list(enumerate(model.card.classes))[-model.network.outputs :]:
        band = {"probability": mean[:, label], "low": low[:, label], "high": high[:, label]}
        by_class.append(pd.DataFrame({"input": model.inputs[grid.index], "value": grid.values, "class": name, **band}))
    return pd.concat(by_class)
