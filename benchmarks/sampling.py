"""Effective draws of the predictions a second, warm-up and compilation included, beside NumPyro's NUTS."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bayeslung
from bayeslung.measure.cohorts import with_measurements
from bayeslung.models.tabular.chains import sample
from bayeslung.models.tabular.convergence import convergence
from bayeslung.models.tabular.design import design
from bayeslung.models.tabular.fitting import likelihood_data, posterior_target
from bayeslung.models.tabular.network import Network
from bayeslung.models.tabular.settings import SAMPLERS, TabularSettings
from bayeslung.models.training_set import TrainingSet
from benchmarks.harness import BAYESLUNG, PEERS, run
from recipes import DATA


def main() -> None:
    table = DATA / "lidc/nodules.csv"
    training = TrainingSet.of(with_measurements(bayeslung.read_cohort(table)), "label")
    x = design(training, TabularSettings()).x
    target = posterior_target(
        Network(x.shape[1], (128, 64), 3), likelihood_data(x, training.labels, np.zeros(3, np.float32)), 0
    )
    with tempfile.TemporaryDirectory() as folder:
        print(f"bayeslung train, whole process: {run(BAYESLUNG, 'train', table, '-o', f'{folder}/model')}")
        np.savez(Path(folder) / "problem.npz", x=x, labels=training.labels, watched=target.data["watched"])
        seconds = float(run(sys.executable, PEERS / "numpyro_nuts.py", folder).output)
        reference = np.load(Path(folder) / "traces.npy")
    rate = convergence(reference).ess_p5 / seconds
    print(f"NumPyro NUTS: {seconds:.0f} s, {convergence(reference)}, {rate:.1f} a second")
    for method in SAMPLERS:
        start = time.perf_counter()
        traces = sample(target, method=method, chains=4, draws=400, budget=10_000, seed=0).traces
        seconds = time.perf_counter() - start
        ours, theirs = (np.exp(chains).reshape(-1, chains.shape[-1]) for chains in (traces, reference))
        own_rate = convergence(traces).ess_p5 / seconds
        print(
            f"{method}: {seconds:.0f} s, {convergence(traces)}, {own_rate:.1f} a second: {own_rate / rate:.1f} times; "
            f"means differ by {np.abs(ours.mean(axis=0) - theirs.mean(axis=0)).mean():.4f} on average, "
            f"spread ratio {ours.std(axis=0).mean() / theirs.std(axis=0).mean():.3f}",
            flush=True,
        )
