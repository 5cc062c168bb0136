"""Each command that takes `--device`, on this machine's CPU and on its GPU: the time, and how far the results differ.

Run it as `python -m benchmarks.gpu`, or name some parts: `python -m benchmarks.gpu search tables`.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import torch

import bayeslung
from bayeslung.datasets.phantom import chest_phantom
from bayeslung.runtime.parallel import cores
from recipes import DATA

DEVICES = ("cpu", "cuda")

_NODULE_SCANS = [DATA / f"whole-scans/LIDC-IDRI-{number}.nii.gz" for number in ("0001", "0003")]
_PNEUMONIA_SCAN = DATA / "scans/covid-1.nii.gz"
_PHANTOMS = 20
_EPOCHS = {"compact": 10, "tuned": 2}
_ROWS = 5000


def on_both[Result](title: str, work: Callable[..., Result], runs: int = 2) -> list[Result]:
    """Print the time of each run of `work(device=...)`, and return each device's last result."""
    results, times = [], []
    for device in DEVICES:
        seconds = []
        for _ in range(runs):
            start = time.perf_counter()
            result = work(device=device)
            seconds.append(f"{time.perf_counter() - start:.2f} s")
        results.append(result)
        times.append(f"{device} {', then '.join(seconds)}")
    print(f"{title}: {'; '.join(times)}", flush=True)
    return results


def print_difference(name: str, first: object, second: object) -> None:
    print(f"    {name}: at most {np.abs(np.subtract(first, second)).max():.2g} apart", flush=True)


def search(folder: Path) -> None:
    for scan in _NODULE_SCANS:
        tables = on_both(f"detect, {scan.name}", partial(bayeslung.detect, scan))
        cpu, gpu = (table[table.found].sort_values("z") for table in tables)
        print(f"    found: {len(cpu)} and {len(gpu)}, of {len(tables[0])} and {len(tables[1])} candidates")
        if len(cpu) == len(gpu):
            for columns in (["x", "y", "z"], ["diameter_mm"], ["p_nodule"]):
                print_difference(", ".join(columns), cpu[columns].to_numpy(), gpu[columns].to_numpy())

        assessments = on_both(f"assess, {scan.name}", partial(bayeslung.assess, scan, age=67, sex="F"))
        for device, assessment in zip(DEVICES, assessments, strict=True):
            risks = [nodule.risk and nodule.risk.mean for nodule in assessment.nodules]
            print(f"    risks on {device}: {risks}")


def pneumonia(folder: Path) -> None:
    cpu, gpu = on_both("assess --pneumonia", partial(bayeslung.assess, _PNEUMONIA_SCAN, pneumonia=True))
    print(f"    opacified share: {cpu.pneumonia.share} and {gpu.pneumonia.share}")


def networks(folder: Path) -> None:
    studies = folder / "studies"
    for number in range(_PHANTOMS):
        volume = chest_phantom((64, 128, 170), opacities=8 * (number % 2), seed=number).volume
        bayeslung.convert(volume, studies / str(number % 2) / f"{number}.nii")
    for network, epochs in _EPOCHS.items():
        train = partial(bayeslung.train, studies, network=network, method="mnf", layers="all")
        train(epochs=1, device=DEVICES[1])  # fills the cache of prepared scans
        _, model = on_both(f"train {network}, {epochs} epochs", partial(train, epochs=epochs), runs=1)

        cpu, gpu = on_both(f"predict with {network}", partial(bayeslung.predict, model, studies / "1/1.nii"))
        print_difference("draws", cpu.draws, gpu.draws)
        again = train(epochs=epochs, device=DEVICES[1])
        print_difference("draws after training again", bayeslung.predict(again, studies / "1/1.nii").draws, gpu.draws)
        if network == "compact":
            _explain(model, studies / "1/1.nii", folder)


def _explain(model: bayeslung.Model, scan: Path, folder: Path) -> None:
    def shapley_map(device: str) -> np.ndarray:
        bayeslung.explain(model, scan, folder / device, device=device)
        (file,) = (folder / device).glob("*/shapley-1.nii.gz")
        return nibabel.load(file).get_fdata()

    cpu, gpu = on_both("explain", shapley_map, runs=1)
    print(f"    maps: {np.abs(cpu - gpu).sum() / np.abs(cpu).sum():.2%} apart in all")


def tables(folder: Path) -> None:
    screens = pd.read_csv(DATA / "tables/nlst.csv")
    train = partial(bayeslung.train, screens[:_ROWS], target="cancer")
    models = on_both(f"train, {_ROWS:,} NLST screens", train, runs=1)
    models.append(train(device="cpu", seed=1))
    cpu, gpu, reseeded = (bayeslung.predict(model, screens[-_ROWS:]).mean for model in models)
    print_difference("risks", cpu, gpu)
    print_difference("risks on the CPU with another seed", cpu, reseeded)


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a GPU.")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "jax", "numpy"))
    print(f"{torch.cuda.get_device_name()}, {cores()} cores, Python {sys.version.split()[0]}, {libraries}")
    parts = {part.__name__: part for part in (search, pneumonia, networks, tables)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BAYESLUNG_CACHE"] = f"{folder}/cache"
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
