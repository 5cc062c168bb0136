"""Scripts that rebuild the shipped models and the figures in the docs from the public data."""

import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("BAYESLUNG_DATA", ROOT.parent / "shared" / "data"))
LIDC_CREDIT = "trained on LIDC-IDRI, outlined and rated by its radiologists (Armato et al., CC BY 3.0)."
LIDC_POPULATION = "nodules that three or four LIDC-IDRI radiologists outlined"

sys.path.append(str(ROOT / "tests"))  # for its makers of inputs


def run_parts(*parts: Callable[[], None]) -> None:
    """Run those that the command line names, or else all."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def show_progress() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("bayeslung").setLevel(logging.INFO)
