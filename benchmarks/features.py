"""Radiomics of the 772 LIDC nodules as whole processes, with the same families, 1 mm voxels and 25 HU bins."""

import os
import tempfile
from pathlib import Path

from benchmarks.harness import BAYESLUNG, PEERS, peer, run
from recipes import DATA


def pyradiomics() -> Path:
    return peer("pyradiomics", "pyradiomics-cuda==1.0.4")


def main() -> None:
    table = DATA / "lidc/nodules.csv"
    peers = {
        "pyradiomics": pyradiomics(),
        "pictologics": peer("pictologics", "pictologics==0.9.0"),
    }
    run(peers["pictologics"], "-c", "import pictologics")  # its first import compiles for minutes
    with tempfile.TemporaryDirectory() as folder:
        ours = run(BAYESLUNG, "features", table, "-o", f"{folder}/features.csv", repeats=3)
        print(f"bayeslung: {ours}")
        print(f"bayeslung, 1 process: {run(BAYESLUNG, 'features', table, '-o', f'{folder}/one.csv', '--workers', 1)}")
    for name, python in peers.items():
        for workers in (1, os.cpu_count()):
            theirs = run(python, PEERS / f"{name}_features.py", table, workers)
            print(f"{name}, {workers} processes: {theirs}, {theirs.output}: {theirs.seconds / ours.seconds:.1f} times")
