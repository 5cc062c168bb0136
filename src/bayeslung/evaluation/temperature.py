"""Temperature scaling (Guo et al., 2017) of a posterior's draws."""

import numpy as np

from bayeslung.prediction import softmax

_PRIOR_SPREAD = 0.5  # of the log temperature


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The most probable temperature for the mean of the draws (draws, cases, classes).

    A prior around 1 stops a small validation set with no errors from making every prediction certain.
    """
    from scipy.optimize import minimize_scalar

    def cost(log_temperature: float) -> float:
        mean = softmax(logits.astype(np.float64) / np.exp(log_temperature)).mean(axis=0)
        likelihood = np.log(np.maximum(mean[np.arange(len(labels)), labels], 1e-300)).sum()
        return (log_temperature / _PRIOR_SPREAD) ** 2 / 2 - likelihood

    return float(np.exp(minimize_scalar(cost, bounds=(-3, 5)).x))
