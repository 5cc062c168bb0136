"""A network's outputs where some columns come from a case and the others from a background centroid."""

from dataclasses import dataclass

import numpy as np

from bayeslung.models.tabular.coded_network import CodedNetwork
from bayeslung.models.tabular.model import TabularModel
from bayeslung.models.tabular.network import Layers, Network, of_draws
from bayeslung.prediction import VALUES_AT_ONCE


@dataclass(frozen=True, eq=False)
class Coalitions:
    """Points at which to evaluate a network.

    Attributes:
        members: Shape (points, columns): whether a column comes from the case.
        centroids: Shape (points,): the centroid that the others come from.
    """

    members: np.ndarray
    centroids: np.ndarray

    def __len__(self) -> int:
        return len(self.centroids)

    def __add__(self, other: Coalitions) -> Coalitions:
        return Coalitions(np.r_[self.members, other.members], np.r_[self.centroids, other.centroids])


def coalition_logits(model: TabularModel, coded: np.ndarray, coalitions: Coalitions, draws: slice) -> np.ndarray:
    """From coded cases (1 or these draws, cases, coded columns) to outputs (draws, cases, points, outputs)."""
    preparation = model.preparation
    assert preparation.background
    taken = coalitions.members[:, preparation.owners]
    others = np.where(taken, 0, preparation.background.points[coalitions.centroids])
    if model.coded_network:
        membership = np.eye(len(model.inputs), dtype=np.float32)[preparation.owners]
        by_column = coded.mT[..., None] * membership[:, None]
        return _by_adding(model.coded_network.of_draws(draws), by_column, coalitions.members, others).mT
    by_case = [model.logits(taken * case[:, None] + others, draws) for case in coded.swapaxes(0, 1)]
    return np.stack(by_case, axis=1)


def _by_adding(network: CodedNetwork, by_column: np.ndarray, members: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The first layer is a sum over columns. So each column's part is found once, and no point is ever written out.

    Args:
        by_column: Shape (1 or draws, coded columns, cases, columns): each coded value under its own column.
        others: Shape (points, coded columns): what each point takes from its centroid.

    Returns:
        Shape (draws, cases, outputs, points).
    """
    cases, columns = by_column.shape[2:]
    members = np.ascontiguousarray(members.T, dtype=np.float32)
    own = network.weights @ by_column.reshape(*by_column.shape[:2], -1)
    own = own.reshape(*own.shape[:2], cases, columns).swapaxes(1, 2)
    rest = network.weights @ others.T + network.biases

    def linear(sums: slice) -> np.ndarray:
        parts = own[:, :, sums]
        return (parts.reshape(-1, columns) @ members).reshape(*parts.shape[:3], -1) + rest[:, None, sums]

    first, direct = slice(network.units), slice(network.units, None)
    logits = _hidden(own[:, :, first], rest[:, first], members, network.later) if network.later else linear(first)
    if network.has_direct_effects:
        logits += linear(direct)
    return logits


def _hidden(own: np.ndarray, rest: np.ndarray, members: np.ndarray, later: Layers) -> np.ndarray:
    """Through the hidden layers, a few cases at a time.

    ReLU(own + rest) is max(own, -rest) + rest. So the centroids' part goes into the next layer's biases, which saves
    a pass over the units.
    """
    (draws, cases, units, columns), points = own.shape, members.shape[1]
    own, floors = np.ascontiguousarray(own), -rest
    (weights, biases), *deeper = later
    biases = weights.mT @ rest + biases.mT
    logits = np.empty((draws, cases, later[-1][0].shape[-1], points), dtype=np.float32)
    step = max(VALUES_AT_ONCE // (points * units) * 2 // 3, 1)  # the cache must also hold the floors and the members
    for draw in range(draws):
        own_deeper = of_draws(deeper, slice(draw, draw + 1))
        for start in range(0, cases, step):
            some = slice(start, start + step)
            values = (own[draw, some].reshape(-1, columns) @ members).reshape(-1, units, points)
            np.maximum(values, floors[draw], out=values)
            sums = weights[draw].T @ values
            sums += biases[draw]
            logits[draw, some] = Network.onward(sums, own_deeper) if deeper else sums
    return logits
