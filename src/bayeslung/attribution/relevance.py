"""Layer-wise relevance propagation with the ε rule (Bach et al., 2015)."""

import numpy as np

from bayeslung.models.tabular.model import TabularModel

_EPSILON = 1e-6


def relevance(model: TabularModel, coded: np.ndarray) -> np.ndarray:
    """Each coded row's relevance for each of the network's outputs, shape (draws, cases, columns, outputs).

    The biases keep their own part, so the columns' parts add up to less than the output.
    """
    preparation, derivation = model.preparation, model.preparation.derivation
    dense, direct = model.network.split(model.layers())
    x, gates = preparation.derive(coded)[..., : dense[0][0].shape[-2]], []
    for weights, biases in dense[:-1]:
        sums = x @ weights + biases
        x = np.maximum(sums, 0)
        gates.append(x / (np.abs(sums) + _EPSILON))
    membership = np.eye(len(model.inputs), dtype=np.float32)[preparation.owners]
    if derivation:
        # A product's relevance is shared equally among its factors.
        present = derivation.factors >= 0
        shares = (present / present.sum(axis=1, keepdims=True)).astype(np.float32)
        membership, coded = (membership[derivation.factors] * shares[..., None]).sum(axis=1), derivation.products(coded)

    def of_output(output: int) -> np.ndarray:
        # A unit's relevance is its value times `message`, which is all that has to be passed down.
        message = dense[-1][0][..., None, :, output]
        for (weights, _), gate in zip(dense[-2::-1], gates[::-1], strict=True):
            message = (message * gate) @ weights.mT
        if direct is not None:
            message = np.concatenate([message, direct[:, None, :, output].repeat(message.shape[1], axis=1)], axis=-1)
        return (coded * (message @ derivation.matrix.T if derivation else message)) @ membership

    return np.stack([of_output(output) for output in range(model.network.outputs)], axis=-1)
