"""The dense network, written once against the array API: JAX fits it and NumPy predicts with it."""

from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from math import sqrt
from typing import Any, Self

import numpy as np

from bayeslung.prediction import from_logits

Array = Any  # of NumPy or of JAX
Layers = list[tuple[Array, Array]]

_HIDDEN_BIAS_SCALE = 0.5
OUTPUT_BIAS_SCALE = 3.0  # wide enough for an outcome that one in a thousand has
_USUAL_SPREAD, _SPREAD_DOUBT = 0.4, 0.8  # τ is log-normal, and lies from 0.08 to 1.9 with a chance of 95%


def of_draws(layers: Layers, draws: slice) -> Layers:
    return [(weights[draws], biases[draws]) for weights, biases in layers]


@dataclass(frozen=True)
class Network:
    """A ReLU network whose parameters are one vector with a standard normal prior.

    Weights are that vector scaled by √(2 / fan-in), which gives them the prior N(0, 2 / fan-in).
    Two classes share one output, the log-odds of the second.

    After the `inputs` of the hidden layers come those that add to the output directly: first `groups`, then `priors`.

    Attributes:
        groups: For each grouping, its number of levels. Their effects are N(0, τ²), with τ learned.
        priors: For each input with a known effect on the log-odds, that effect's mean and standard deviation.
    """

    inputs: int
    hidden: tuple[int, ...]
    classes: int
    groups: tuple[int, ...] = ()
    priors: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def restore(cls, described: dict[str, Any]) -> Self:
        tuples: dict[str, Any] = {name: tuple(described[name]) for name in ("hidden", "groups")}
        return cls(
            described["inputs"], classes=described["classes"], priors=tuple(map(tuple, described["priors"])), **tuples
        )

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @property
    def _shapes(self) -> list[tuple[int, int]]:
        return list(pairwise((self.inputs, *self.hidden, self.outputs)))

    @property
    def scales(self) -> list[tuple[float, float]]:
        """For each layer, the prior's standard deviation of its weights and of its biases."""
        biases = [_HIDDEN_BIAS_SCALE] * len(self.hidden) + [OUTPUT_BIAS_SCALE]
        return [(sqrt(2 / fan_in), bias) for (fan_in, _), bias in zip(self._shapes, biases, strict=True)]

    @property
    def blocks(self) -> dict[str, slice]:
        """Where each layer's weights and biases lie in the parameter vector."""
        sizes: dict[str, int] = {}
        for number, (fan_in, fan_out) in enumerate(self._shapes, start=1):
            sizes |= {f"layer {number} weights": fan_in * fan_out, f"layer {number} biases": fan_out}
        for number, levels in enumerate(self.groups, start=1):
            sizes |= {f"group {number} effects": levels * self.outputs, f"group {number} spread": 1}
        sizes |= {f"known effect {number + 1}": 1 for number in range(len(self.priors))}
        return dict(zip(sizes, starmap(slice, pairwise(accumulate(sizes.values(), initial=0))), strict=True))

    @property
    def size(self) -> int:
        return max(block.stop for block in self.blocks.values())

    @property
    def dense_size(self) -> int:
        """The parameters of the layers, which come first."""
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in self._shapes)

    def layers(self, parameters: Array) -> Layers:
        """Parameters (..., size) as weights (..., fan-in, fan-out) and biases (..., 1, fan-out).

        The direct effects, if there are any, follow as one more layer.
        """
        xp = parameters.__array_namespace__()
        blocks, lead, layers = iter(self.blocks.values()), parameters.shape[:-1], []
        for (fan_in, fan_out), (weight_scale, bias_scale) in zip(self._shapes, self.scales, strict=True):
            weights = parameters[..., next(blocks)].reshape(*lead, fan_in, fan_out)
            biases = parameters[..., next(blocks)].reshape(*lead, 1, fan_out)
            layers.append((weights * weight_scale, biases * bias_scale))
        direct = []
        for levels in self.groups:
            effects = parameters[..., next(blocks)].reshape(*lead, levels, self.outputs)
            direct.append(effects * _USUAL_SPREAD * xp.exp(_SPREAD_DOUBT * parameters[..., None, next(blocks)]))
        direct += [mean + spread * parameters[..., None, next(blocks)] for mean, spread in self.priors]
        return [*layers, (xp.concat(direct, axis=-2), xp.zeros_like(layers[-1][1]))] if direct else layers

    def split(self, layers: Layers) -> tuple[Layers, Array | None]:
        """The dense layers, and the weights of the direct effects."""
        return (layers[:-1], layers[-1][0]) if self.groups or self.priors else (layers, None)

    def logits(self, layers: Layers, x: Array) -> Array:
        """Inputs (..., cases, inputs) to (..., cases, outputs); leading axes are draws, and broadcast."""
        ((weights, biases), *later), direct = self.split(layers)
        x = x.mT  # arithmetic is vectorised along the last axis, and there are more cases than units
        sums = weights.mT @ x[..., : weights.shape[-2], :]
        sums += biases.mT
        logits = self.onward(sums, later)
        if direct is not None:
            logits = logits + direct.mT @ x[..., -direct.shape[-2] :, :]
        return logits.mT

    @staticmethod
    def onward(sums: Array, later: Layers) -> Array:
        """From the first layer's sums (..., units, cases), which NumPy overwrites, through the later layers."""
        xp = sums.__array_namespace__()
        for weights, biases in later:
            if xp is np:  # against a scalar, NumPy's maximum is not vectorised
                np.maximum(sums, np.zeros(sums.shape[-2:], sums.dtype), out=sums)
            else:
                sums = xp.maximum(sums, 0)
            sums = weights.mT @ sums
            sums += biases.mT
        return sums

    def probabilities(self, layers: Layers, x: np.ndarray) -> np.ndarray:
        """Shape (..., cases, classes). For NumPy, in which this is several times faster than by logarithms."""
        return from_logits(self.logits(layers, x))

    def log_probabilities(self, layers: Layers, x: Array, shift: Array | None = None) -> Array:
        """Shape (..., cases, classes). `shift` multiplies the odds of the classes, and is given as logarithms."""
        xp, logits = layers[0][0].__array_namespace__(), self.logits(layers, x)
        if shift is not None:
            logits = logits + (shift[1] - shift[0] if self.classes == 2 else shift)
        if self.classes == 2:
            other = -xp.logaddexp(logits, 0)
            return xp.concat([other, logits + other], axis=-1)
        logits = logits - xp.max(logits, axis=-1, keepdims=True)
        return logits - xp.log(xp.sum(xp.exp(logits), axis=-1, keepdims=True))
