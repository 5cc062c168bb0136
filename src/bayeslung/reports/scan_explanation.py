"""The folder that `explain` writes for a 3D network: each scan's maps, and a report of them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeslung.attribution.voxels import on_scan, voxel_values
from bayeslung.batch import run_batch
from bayeslung.cohort import Case, Cohort
from bayeslung.models.file import model_hash
from bayeslung.models.volumetric.model import VolumetricModel
from bayeslung.models.volumetric.preparation import REGION_SCALE
from bayeslung.reports.html import render
from bayeslung.reports.overlays import overlay_png, turning_view
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError, require_range
from bayeslung.runtime.files import write_bytes, write_text
from bayeslung.runtime.output_folder import REPORT_FILE
from bayeslung.scans.nifti_files import write_nifti
from bayeslung.tables.writing import write_table


def explain_cohort(
    model: VolumetricModel,
    cohort: Cohort,
    folder: Path | None,
    *,
    background: Cohort | None,
    samples: int | None,
    seed: int,
    workers: int | None,
) -> pd.DataFrame:
    samples = defaults.SHAPLEY_SAMPLES if samples is None else samples
    require_range("The number of samples", samples, 1)
    if folder is None:
        raise InputError("A 3D network's maps are written as files. Give an output folder.")
    for own in (cohort, background) if model.needs_mask else ():
        if own is not None:
            own.require("mask")
    cache = model.preparer.cache
    backgrounds = [] if background is None else background.map_cases(cache, title="Backgrounds", workers=workers)
    work = _Explainer(model, backgrounds, samples, seed, folder.absolute())
    identity = (model_hash(model), backgrounds, samples, seed)
    batch = run_batch(cohort, work, folder / "shapley.csv", title="Explaining", workers=workers, identity=identity)
    names = pd.DataFrame(cohort.subset(batch.good).identifiers).to_dict("records")
    table = pd.DataFrame([name | row for name, rows in zip(names, batch.results, strict=True) for row in rows])
    write_table(table.round(6), folder / "shapley.csv")
    cases = [
        {"name": ", ".join(map(str, n.values())), "rows": rows} for n, rows in zip(names, batch.results, strict=True)
    ]
    page = render("scan_explanation.html", card=model.card, cases=cases, backgrounds=len(backgrounds), samples=samples)
    write_text(folder / REPORT_FILE, page)
    batch.close(table)
    return table


@dataclass(frozen=True, eq=False)
class _Explainer:
    model: VolumetricModel
    backgrounds: list[Path]
    samples: int
    seed: int
    folder: Path

    def __call__(self, case: Case) -> list[dict[str, Any]]:
        """Write one case's maps, and return a row for each class."""
        model, (volume, outline) = self.model, case.load()
        prepared = model.preparer.read(case, (volume, outline))
        values = voxel_values(model, prepared, self.backgrounds, self.samples, self.seed)
        probabilities, rows = model.prediction(*model.case_draws([prepared], self.seed)).mean[0], []
        folder = self.folder / f"{case.row}-{_plain(case.image.name.partition('.nii')[0])}"
        for number, name in enumerate(model.card.classes):
            output, sign = (0, 2 * number - 1) if len(values.gap) == 1 else (number, 1)
            stem = _plain(name) if _plain(name) == name else f"{number}-{_plain(name)}"
            mapped = on_scan(sign * values.mean[output], prepared.corners, volume.grid.shape)
            write_nifti(folder / f"shapley-{stem}.nii.gz", mapped, volume.grid, volume.file_affine)
            row = {"class": name, "probability": float(probabilities[number]), "folder": folder.name}
            row |= {"log_odds_gap": sign * float(values.gap[output]), "residual": sign * float(values.residual[output])}
            rows.append(row | {"stem": stem if sign > 0 else ""})
            if sign < 0:  # the first of two classes is the mirror image of the second
                continue
            variance = on_scan(np.sqrt(values.variance[output]), prepared.corners, volume.grid.shape) ** 2
            write_nifti(folder / f"variance-{stem}.nii.gz", variance, volume.grid, volume.file_affine)
            write_bytes(folder / f"overlay-{stem}.png", overlay_png(volume, mapped, prepared.corners))
            view = turning_view(
                volume.grid, values.mean[output], prepared.channels[1] > REGION_SCALE / 2, prepared.corners
            )
            write_text(folder / f"view-{stem}.html", view)
        return rows


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:60]
