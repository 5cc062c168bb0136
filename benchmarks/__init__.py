"""Speed and memory beside peers: `make bench`, or `make bench ONLY=name`."""

import sys

from recipes import ROOT

sys.path.append(str(ROOT / "tests"))  # for its makers of inputs
