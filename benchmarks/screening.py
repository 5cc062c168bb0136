"""A day of screening: `assess --batch` on studies that each have an earlier scan, in studies an hour."""

import os
import shutil
import sys
import tempfile

import numpy as np
import pandas as pd
from making import ct_slices, save_slices

import bayeslung
from benchmarks.clusters import local_cluster
from benchmarks.harness import BAYESLUNG, run
from recipes import DATA, ROOT
from recipes.rescans import breathed

_PAIRS = ROOT / "build/inputs/screening"
_STUDIES, _STUDIES_ON_A_CLUSTER = 100, 6


def pairs() -> pd.DataFrame:
    """Each real whole scan as DICOM, and as its earlier scan the same chest after another breath."""
    table = _PAIRS / "pairs.csv"
    if not table.exists():
        rows = []
        for number, image in enumerate(pd.read_csv(DATA / "whole-scans/scans.csv").image):
            now = bayeslung.read_scan(DATA / "whole-scans" / image)
            then, _ = breathed(now, np.random.default_rng(number), now.slice_mm)
            scans = {"image": now, "prior": then}
            rows.append(
                {name: save_slices(ct_slices(scan), _PAIRS / f"{number}-{name}") for name, scan in scans.items()}
            )
        pd.DataFrame(rows).to_csv(table, index=False)
    return pd.read_csv(table)


def assess(count: int, *options: str) -> str:
    """The pairs come round again as linked copies. Nothing of one study is kept for the next."""
    table, rows = pairs(), []
    with tempfile.TemporaryDirectory(dir=_PAIRS) as folder:
        for number in range(count):
            pair = table.iloc[number % len(table)]
            image = shutil.copytree(pair.image, f"{folder}/{number}", copy_function=os.link)
            rows.append({"image": image, "prior": pair.prior, "date": "2025-01-01", "prior_date": "2024-01-01"})
        pd.DataFrame(rows).assign(age=np.linspace(55, 75, count)).to_csv(f"{folder}/studies.csv", index=False)
        timed = run(BAYESLUNG, "assess", f"{folder}/studies.csv", "--batch", "-o", f"{folder}/out", *options)
    return f"{count} studies: {timed}; {3600 * count / timed.seconds:.0f} an hour"


def main() -> None:
    print(assess(_STUDIES), flush=True)
    with local_cluster() as cluster:
        for workers in (1, 2):
            cluster.add_worker()
            assess(2, "--cluster", cluster.address)  # so that each worker has loaded its libraries
            print(f"{workers} Dask workers, {assess(_STUDIES_ON_A_CLUSTER, '--cluster', cluster.address)}", flush=True)


if __name__ == "__main__":
    print(assess(int(sys.argv[1]), *sys.argv[2:]))
