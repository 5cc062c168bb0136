"""Timing of whole processes, and the peers' own environments."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from recipes import ROOT

BAYESLUNG = Path(sys.executable).with_name("bayeslung")
PEERS = Path(__file__).with_name("peers")

os.environ["TQDM_DISABLE"] = "1"  # the peers' progress bars

# A child's peak memory starts at its parent's, so commands are started from a small process.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(*command: object, repeats: int = 1) -> Run:
    """The median of some runs, with the peak memory of the largest process."""
    runs = []
    for _ in range(repeats):
        launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
        lines = subprocess.run(launch, stdout=subprocess.PIPE, text=True, cwd=ROOT, check=True).stdout.splitlines()
        runs.append(Run(*map(float, lines[-1].split()), "\n".join(lines[:-1])))
    return sorted(runs)[len(runs) // 2]


def peer(name: str, *requirements: str) -> Path:
    """The Python of a peer's environment under `.peers/`. PEER_PYTHON names a Python 3.12 to build it with."""
    folder = ROOT / ".peers" / name
    if not (folder / "ready").exists():
        subprocess.run([os.environ.get("PEER_PYTHON", "python3.12"), "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *requirements], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"
