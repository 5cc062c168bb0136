import importlib
import sys

PARTS = (
    "sampling",
    "training",
    "features",
    "anonymizing",
    "latency",
    "search",
    "lungs",
    "registration",
    "networks",
    "validation",
    "attribution",
    "dashboard",
    "reading",
    "cohorts",
    "screening",
    "limits",
    "surface",
)

for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
