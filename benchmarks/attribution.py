"""Shapley values beside `shap`'s permutation explainer and Captum's GradientShap."""

import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import bayeslung
from bayeslung.attribution.shapley import shapley
from bayeslung.datasets.phantom import chest_phantom
from recipes import DATA

_SAMPLES = 16


def _timed(function: Callable) -> tuple[float, object]:
    function()
    start, result = time.perf_counter(), function()
    return time.perf_counter() - start, result


def tabular(name: str, table: pd.DataFrame) -> None:
    """Both explain all draws against the same background. shap's budget is doubled until its error is as small."""
    import shap

    model = bayeslung.load_model(name)
    preparation, background = model.preparation, model.preparation.background
    scores = preparation.standardise(preparation.read(model.input_cells(bayeslung.read_cohort(table))))
    rows = preparation.code_apart(scores, model.draws, 0)
    own, columns = rows.whole()[0, 0], len(model.inputs)

    def value(coalitions: np.ndarray) -> np.ndarray:
        mixed = np.where(coalitions[:, None, preparation.owners] > 0, own, background.points).reshape(-1, len(own))
        parts = [
            model.network.probabilities(model.layers(slice(at, at + 10)), preparation.derive(mixed))
            for at in range(0, 400, 10)
        ]
        return (np.concatenate(parts)[..., -1].reshape(400, len(coalitions), -1) @ background.weights).T

    def theirs(orders: int, seed: int) -> np.ndarray:
        explainer = shap.PermutationExplainer(value, np.zeros((1, columns)), seed=seed)
        return explainer(np.ones((1, columns)), max_evals=orders * (2 * columns + 1), silent=True).values[0].T

    def errors(values: list[np.ndarray]) -> np.ndarray:
        """Both are unbiased, so the spread between runs is the error: of the posterior mean, and of single draws."""
        return np.sqrt([np.var(np.mean(values, axis=1), axis=0, ddof=1).mean(), np.var(values, axis=0, ddof=1).mean()])

    seconds = _timed(lambda: shapley(model, rows))[0]
    ours = errors([shapley(model, rows, seed).values[:, 0, :, -1] for seed in range(4)])
    print(f"{name}: {seconds:.3f} s; error of the mean {ours[0]:.5f}, of a draw {ours[1]:.5f}")
    theirs(1, 0)
    for orders in 2 ** np.arange(9):
        start, runs = time.perf_counter(), [theirs(orders, seed) for seed in range(3)]
        taken, error = (time.perf_counter() - start) / 3, errors(runs)
        print(f"  shap, {orders} orders: {taken:.2f} s ({taken / seconds:.1f} times); errors {error.round(5)}")
        if (error <= ours).all() or taken > 30 * seconds:
            break


def voxels() -> None:
    from captum.attr import GradientShap

    from bayeslung.attribution.voxels import own_background, voxel_values
    from bayeslung.models.volumetric.batches import to_batch
    from bayeslung.models.volumetric.preparation import Prepared, Preparer

    with tempfile.TemporaryDirectory() as folder:
        for number in range(10):
            volume = chest_phantom((12, 64, 64), opacities=8 * (number % 2), seed=number).volume
            bayeslung.convert(volume, f"{folder}/{number % 2}/{number}.nii")
        model = bayeslung.train(folder, epochs=1, members=2)
    case = Preparer.of(model.settings).prepare(chest_phantom((40, 256, 256), opacities=8).volume)
    x, start = (to_batch([one], model.settings) for one in (case, Prepared(own_background(case, "lungs"), 0, True)))
    ours = _timed(lambda: voxel_values(model, case, [], _SAMPLES, 0))[0]
    theirs = _timed(lambda: [GradientShap(one).attribute(x, start, _SAMPLES, target=0) for one in model.networks])[0]
    print(f"compact, 2 networks, {_SAMPLES} samples: {ours:.2f} s; Captum {theirs:.2f} s: {theirs / ours:.1f} times")


def main() -> None:
    risk = pd.read_csv(DATA / "tables/nlst.csv").dropna().query("diameter_mm == 14")[:1]
    tabular("nlst-risk", risk.assign(family_history="no", emphysema="yes"))
    tabular("lidc-suspicion", bayeslung.features(DATA / "lidc-context/nodules.csv")[3:4])
    voxels()
