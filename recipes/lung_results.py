"""The lung model's figures: `python -m recipes.lung_results [painted] [clear] [covid] [mosmed]`."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import bayeslung
from bayeslung.measure.lungs import NoLungsError
from bayeslung.measure.opacity import GRADE_LIMITS, measure_opacity
from bayeslung.models.lungs.finding import lung_maps
from bayeslung.models.lungs.model import shipped
from bayeslung.scans.reading import read_labels
from recipes import DATA, run_parts
from recipes.lung_data import scans_by_fold
from recipes.lungs import maps_of, painters_of_folds

_SHARES = (0, 0, 0.01, 0.03, 0.06, *np.linspace(0.1, 0.9, 15))


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def painted() -> None:
    """New paintings, each read by the one network that never saw its patient."""
    rows = []
    for fold, painter in enumerate(painters_of_folds(seed=1)):
        member = shipped().without_all_but(fold)
        for painting in map(painter.paint, _SHARES):
            found = measure_opacity(maps_of(member, painting), None)
            points = 100 * abs(found.share - painting.share)
            is_covered = found.share_low <= round(painting.share, 4) <= found.share_high
            is_graded = found.grade == f"CT-{np.searchsorted(GRADE_LIMITS, painting.share)}"
            rows.append((painting.share, points, points <= 5, is_covered, is_graded))
    table = pd.DataFrame(rows, columns=["share", "error", "within 5", "in the interval", "right grade"])
    bands = table.groupby(pd.cut(table.share, [-1, 0.05, 0.25, 0.5, 0.75, 1]))
    print(bands.mean().assign(paintings=bands.size()).round(2))
    print(f"All {len(table)}: {table.mean().round(3).to_dict()}, largest error {table.error.max():.1f}")


def clear() -> None:
    """The scans without pneumonia, each by the network that never saw it."""
    for fold, scans in enumerate(scans_by_fold()):
        member = shipped().without_all_but(fold)
        for name, volume in scans.items():
            found = measure_opacity(member.maps(volume), None)
            print(f"{name}: {found.share:.2%}, {found.grade}; fluid {found.fluid_ml} ml, mass {found.mass_ml} ml")


def covid() -> None:
    rows = {}
    for name in ("covid-1", "covid-2", "covid-7"):
        maps = lung_maps(bayeslung.read_scan(DATA / f"scans/{name}.nii.gz"))
        truth, found = read_labels(DATA / f"scans/{name}-labels.nii.gz")[0], measure_opacity(maps, None)
        rows[name] = {
            "lungs": dice(maps.lungs.on_scan(maps.lungs.labels > 0), truth > 0),
            "lesions": dice(maps.lungs.on_scan(maps.is_opaque), truth == 2),
            "labelled": np.sum(truth == 2) / np.sum(truth > 0),
            **{key: getattr(found, key) for key in ("share", "share_low", "share_high", "grade")},
        }
    print(pd.DataFrame.from_dict(rows, orient="index").round(3))


def mosmed() -> None:
    rows = []
    for path in sorted((DATA / "mosmed-slices").glob("*/*.nii.gz")):
        try:
            rows.append((path.parent.name, measure_opacity(lung_maps(bayeslung.read_scan(path)), None).share))
        except NoLungsError:
            print(f"{path.parent.name}/{path.name} is refused.")
    table = pd.DataFrame(rows, columns=["grade", "share"])
    table["found"] = table.share > GRADE_LIMITS[0]
    print(table.groupby("grade").agg({"share": ["size", "median", "mean"], "found": "mean"}).round(3))
    apart = table[table.grade.isin(["CT-0", "CT-2", "CT-3"])]
    print(f"CT-0 against CT-2 and CT-3: AUC {roc_auc_score(apart.grade != 'CT-0', apart.share):.3f}")


if __name__ == "__main__":
    run_parts(painted, clear, covid, mosmed)
