"""Train the slice network that redraws edges, and with `python -m recipes.segmenter` print its results."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import bayeslung
from bayeslung.measure.diameters import axial_diameters
from bayeslung.models.segmenter.model import Segmenter
from bayeslung.models.segmenter.training import Example, fit_network
from bayeslung.scans.image_files import read_image_file
from bayeslung.scans.volume import orient
from recipes import DATA, LIDC_CREDIT
from recipes.detector_data import click_near, is_held_out

_STEPS = 11_000


def nodules() -> pd.DataFrame:
    """LIDC's crops without the patients of `lidc-context`. One patient in seven is `held_out`."""
    table = pd.read_csv(DATA / "lidc/nodules.csv").merge(pd.read_csv(DATA / "lidc/readers.csv"))
    if (context := DATA / "lidc-context/nodules.csv").exists():
        table = table[~table.patient_id.isin(pd.read_csv(context).patient_id)]
    return table.assign(
        held_out=table.patient_id.map(is_held_out),
        votes="votes/" + table.nodule_id + ".nii.gz",
        readers=table.malignancy_ratings.str.split().str.len(),
    )


def _array(path: Path) -> np.ndarray:
    return orient(*read_image_file(path))[0]


def train_segmenter() -> Segmenter:
    table, examples = nodules().query("not held_out"), []
    for row in table.itertuples():
        volume = bayeslung.read_scan(DATA / "lidc" / row.image)
        mask, share = _array(DATA / "lidc" / row.mask) > 0, _array(DATA / "lidc" / row.votes) / np.float32(row.readers)
        examples.append(Example(volume.voxels.astype(np.float32), mask, share, volume.grid.spacing_mm))
    provenance = {"nodules": len(table), "patients": table.patient_id.nunique(), "credit": LIDC_CREDIT}
    return Segmenter(fit_network(examples, _STEPS), provenance)


def results(table: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """One row a nodule. A click that finds nothing has a Dice of 0."""
    random, rows = np.random.default_rng(0), []
    for row in table.itertuples():
        volume = bayeslung.read_scan(folder / row.image)
        truth = bayeslung.read_outline(folder / row.mask, volume)
        centre = np.array([row.x, row.y, row.z]) if "x" in table else truth.centre_mm
        scores, mask = {"dice": 0.0, "dice_off": 0.0}, truth.on_scan()
        for name, point in (("dice_off", click_near(centre, random)), ("dice", centre)):
            try:
                found = bayeslung.segment(volume, at=point)
            except bayeslung.InputError:
                found = None
                continue
            own = found.outline.on_scan()
            scores[name] = 2 * (own & mask).sum() / (own.sum() + mask.sum())
        if found:
            votes, variance = _array(folder / row.votes), found.variance_on_scan()
            near, sizes = (votes > 0) | own, found.outline.masks.sum(axis=(1, 2, 3))
            scores["split_auc"] = roc_auc_score((votes[near] > 0) & (votes[near] < row.readers), variance[near])
            scores["volume_covered"] = sizes.min() <= mask.sum() <= sizes.max()
            scores["volume_ratio"] = own.sum() / mask.sum()
            scores["diameter_error_mm"] = (
                axial_diameters(found.outline.central).long_mm - axial_diameters(truth).long_mm
            )
        rows.append(scores)
    return pd.DataFrame(rows, dtype=float)


if __name__ == "__main__":
    context = pd.read_csv(DATA / "lidc-context/nodules.csv")
    for folder, table in (("lidc", nodules().query("held_out")), ("lidc-context", context)):
        print(folder, results(table, DATA / folder).agg(["count", "median", "mean"]).round(3).to_string(), sep="\n")
