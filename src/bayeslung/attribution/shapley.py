"""Shapley values of a tabular model, for each posterior draw and on the user's own columns.

A coalition's value is the probability when its columns come from the case and the others from a background centroid.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import comb

import numpy as np

from bayeslung.attribution.coalitions import Coalitions, coalition_logits
from bayeslung.models.tabular.model import TabularModel
from bayeslung.prediction import from_logits
from bayeslung.preparing.coded_rows import CodedRows
from bayeslung.runtime.randomness import stream

_MOST_ENUMERATED = 6  # columns
_DRAWS_A_PLAN = 10


@dataclass(frozen=True, eq=False)
class Shapley:
    """`values` has the shape (draws, cases, columns, outputs). With `base` they sum to each draw's probabilities.

    Of two classes, only the second is an output. For two groups of columns, `groups` has what each adds to the log-odds
    alone, and what they add only together: posterior means of shape (3, cases, outputs). A logistic regression has no
    third part.
    """

    values: np.ndarray
    base: np.ndarray
    groups: np.ndarray | None


@dataclass(frozen=True, eq=False)
class _Plan:
    """Coalitions to evaluate, and the weights that turn their values into the result.

    `weights` has a row for each column and a last one for the base value.
    """

    coalitions: Coalitions
    weights: np.ndarray


def shapley(model: TabularModel, coded: CodedRows, seed: int = 0, first_group: np.ndarray | None = None) -> Shapley:
    """Explain rows under as many draws as they were coded for. A missing input is explained as it was drawn.

    Args:
        first_group: For the effects of two groups, whether each column is in the first.
    """
    background, site, draws = model.preparation.background, model.card.recalibration, len(coded.drawn)
    assert background
    shares = tuple(background.weights.tolist())
    parts, log_odds = [], []
    for number, some in enumerate(_groups_of_draws(draws)):
        plan = _plan(len(model.inputs), shares, seed, number)
        walked = len(plan.coalitions)
        coalitions = plan.coalitions if first_group is None else plan.coalitions + _each_group(first_group, len(shares))
        logits = coalition_logits(model, coded.of_draws(some).whole(), coalitions, some)
        if site:
            logits = site.of_draws(np.arange(draws)[some]).on_logits(logits)
        if first_group is not None:
            log_odds.append(_of_groups(plan, background.weights) @ logits.sum(axis=0) / draws)
        probabilities = from_logits(logits[:, :, :walked])[..., -model.network.outputs :].mT
        weighted = probabilities.reshape(-1, walked) @ plan.weights.T
        parts.append(weighted.reshape(*probabilities.shape[:3], -1).mT)
    result = np.concatenate(parts)
    return Shapley(result[:, :, :-1], result[:, :, -1], _group_effects(sum(log_odds)) if log_odds else None)


def _groups_of_draws(draws: int) -> list[slice]:
    return [slice(start, min(start + _DRAWS_A_PLAN, draws)) for start in range(0, draws, _DRAWS_A_PLAN)]


@lru_cache(maxsize=64)
def _plan(columns: int, shares: tuple[float, ...], seed: int, number: int) -> _Plan:
    if columns <= _MOST_ENUMERATED:
        return _enumeration(columns, shares)
    # From each centroid, walk to the case one column at a time, in a random order and in its reverse. Each few draws
    # have their own orders, so the errors cancel in the mean over draws.
    orders = stream(seed, "walks", number).permuted(np.tile(np.arange(columns), (len(shares), 1)), axis=1)
    turns = np.concatenate([orders, columns - 1 - orders])[:, None]  # when each column changes
    steps = np.arange(columns + 1)[:, None]
    gains = np.concatenate([(turns == steps - 1) * 1.0 - (turns == steps), np.tile(steps == 0, (len(turns), 1, 1))], 2)
    weights = gains * np.tile(shares, 2)[:, None, None] / 2
    centroids = np.tile(np.arange(len(shares)), 2).repeat(columns + 1)
    return _distinct((turns < steps).reshape(-1, columns), centroids, weights.reshape(-1, columns + 1), columns + 1)


def _distinct(coalitions: np.ndarray, centroids: np.ndarray, weights: np.ndarray, length: int) -> _Plan:
    """All walks end at the case, and a walk starts where its reverse does. Each such point is needed once."""
    walks = np.arange(len(coalitions)).reshape(2, -1, length)
    weights[walks[0, :, 0]] += weights[walks[1, :, 0]]
    weights[-1] = weights[walks[..., -1].ravel()].sum(axis=0)
    kept = np.concatenate([walks[0, :, :-1].ravel(), walks[1, :, 1:-1].ravel(), [-1]])
    return _Plan(Coalitions(coalitions[kept], centroids[kept]), weights[kept].T.astype(np.float32))


def _enumeration(columns: int, shares: tuple[float, ...]) -> _Plan:
    coalitions = np.array(list(product((False, True), repeat=columns)))
    sizes = coalitions.sum(axis=1, keepdims=True)
    by_size = np.array([1 / (columns * comb(columns - 1, size)) for size in range(columns)] + [0])
    weights = np.c_[np.where(coalitions, by_size[sizes - 1], -by_size[sizes]), sizes == 0]
    centroids = np.arange(len(shares)).repeat(len(coalitions))
    every = Coalitions(np.tile(coalitions, (len(shares), 1)), centroids)
    return _Plan(every, np.kron(shares, weights.T).astype(np.float32))


def _each_group(first: np.ndarray, centroids: int) -> Coalitions:
    """The first group of columns with each centroid, and then the second."""
    return Coalitions(np.array([first, ~first]).repeat(centroids, axis=0), np.tile(np.arange(centroids), 2))


def _of_groups(plan: _Plan, shares: np.ndarray) -> np.ndarray:
    """Weights on a plan's points and `_each_group`'s, for the value of neither group, of both, and of each alone."""
    neither, both = plan.weights[-1], plan.weights.sum(axis=0)
    weights = np.zeros((4, len(neither) + 2 * len(shares)))
    weights[:2, : len(neither)] = neither, both
    weights[2:, len(neither) :] = np.kron(np.eye(2), shares)
    return weights


def _group_effects(log_odds: np.ndarray) -> np.ndarray:
    """From the four values of `_of_groups`, shape (cases, 4, outputs)."""
    if log_odds.shape[-1] > 1:  # only the differences between classes mean anything
        log_odds = log_odds - log_odds.mean(axis=-1, keepdims=True)
    neither, both, first, second = log_odds.swapaxes(0, 1)
    return np.array([first - neither, second - neither, both - first - second + neither])
