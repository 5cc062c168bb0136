"""A fitted network that reads the coded columns themselves, with all that is linear in them as one matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslung.models.tabular.network import Layers, Network, of_draws
from bayeslung.preparing.coded_rows import CodedRows
from bayeslung.preparing.derivation import Derivation


@dataclass(frozen=True, eq=False)
class CodedNetwork:
    """Its `sums` are those of the first layer's units, followed by those of any direct effects on the outputs.

    Attributes:
        weights: Shape (draws, sums, coded columns).
        biases: Shape (draws, sums, 1).
        units: How many of the sums belong to the first layer.
        later: The layers after the first.
    """

    weights: np.ndarray
    biases: np.ndarray
    units: int
    later: Layers

    @classmethod
    def of(cls, network: Network, layers: Layers, derivation: Derivation | None, width: int) -> Self:
        """The derivation must have no products. `width` is the number of coded columns."""
        ((first, biases), *later), direct = network.split(layers)
        inputs, units = first.shape[-2:]
        weights = first.mT
        if direct is not None:
            weights = np.pad(weights, ((0, 0), (0, direct.shape[-1]), (0, direct.shape[-2])))
            weights[:, units:, inputs:] = direct.mT
        biases = np.pad(biases.mT, ((0, 0), (0, weights.shape[1] - units), (0, 0)))
        if derivation:
            biases += weights @ derivation.offset[:, None]
            weights = weights @ derivation.linear(width).T
        return cls(np.ascontiguousarray(weights), biases, units, later)

    @property
    def has_direct_effects(self) -> bool:
        return self.weights.shape[1] > self.units

    def of_draws(self, draws: slice) -> Self:
        return type(self)(self.weights[draws], self.biases[draws], self.units, of_draws(self.later, draws))

    def logits(self, rows: CodedRows) -> np.ndarray:
        """Shape (draws, cases, outputs)."""
        drawn = self.weights[..., rows.lacking] @ rows.drawn
        if len(rows.given) > 1 or drawn.shape[-1] > 1:
            sums = self.weights @ rows.given.mT
            sums += self.biases
            sums += drawn
            return self._onward(sums).mT
        # One product serves all draws. It adds the biases too, and with them the drawn inputs.
        weights = np.concatenate([self.weights, self.biases + drawn], axis=-1)
        given = np.concatenate([rows.given[0], np.ones_like(rows.given[0, :, :1])], axis=-1)
        sums = weights.reshape(-1, weights.shape[-1]) @ given.T
        return self._onward(sums.reshape(*weights.shape[:2], len(given))).mT

    def _onward(self, sums: np.ndarray) -> np.ndarray:
        """From sums (draws, sums, cases), which it overwrites, to outputs (draws, outputs, cases)."""
        logits = Network.onward(sums[:, : self.units], self.later)
        if self.has_direct_effects:
            logits += sums[:, self.units :]
        return logits
