"""The public data as the detector's training material, in folds by patient."""

import tempfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslung
from bayeslung.evaluation.froc import Marks
from bayeslung.evaluation.marks_table import LEAST_READERS
from bayeslung.models.detector.scenes import Lesion, Material, Scene, Specimen
from bayeslung.scans.volume import Outline, Volume
from recipes import DATA

FOLDS = 2

_RADIUS_OVER_LONG_DIAMETER = 0.42
_CLICK_ERROR_MM = 2


@dataclass(frozen=True)
class Sources:
    """`imported` is a folder that `bayeslung import lidc` wrote, to use in place of the few LIDC scans in the data."""

    imported: Path | None = None

    @cached_property
    def scans(self) -> pd.DataFrame:
        """LIDC's alone, as the licence of any other is not confirmed."""
        table = table_of((self.imported or DATA) / "whole-scans/scans.csv")
        table = table[table.patient_id.str.startswith("LIDC")]
        return table.assign(fold=pd.factorize(table.patient_id, sort=True)[0] % FOLDS)

    @cached_property
    def marks(self) -> pd.DataFrame:
        return pd.read_csv((self.imported or DATA) / "whole-scans/marks.csv")

    @cached_property
    def cancers(self) -> pd.DataFrame:
        """Each fold has all sizes. None, if only an import is at hand."""
        if not (DATA / "cancers").exists() and self.imported:
            return pd.DataFrame({"fold": []})
        table = table_of(DATA / "cancers/cancers.csv").sort_values("sphere_mm", ignore_index=True)
        return table.assign(fold=table.index % FOLDS)

    @cached_property
    def in_context(self) -> pd.DataFrame:
        if self.imported:
            return pd.DataFrame({"fold": []})
        return table_of(DATA / "lidc-context/nodules.csv").merge(self.scans[["patient_id", "fold"]].drop_duplicates())

    @cached_property
    def crops(self) -> pd.DataFrame:
        """Those that are `held_out` are in no fold, and are planted in tests."""
        folder = self.imported or DATA / "lidc"
        table = table_of(folder / "nodules.csv").merge(pd.read_csv(folder / "readers.csv"))
        if not self.imported:  # `in_context` has those patients' nodules with their surroundings
            table = table[~table.patient_id.isin(self.scans.patient_id)]
        folds = table.patient_id.map(dict(zip(self.scans.patient_id, self.scans.fold, strict=True)))
        return table.assign(fold=folds, held_out=table.patient_id.map(is_held_out))

    def marks_of(self, scan: str) -> Marks:
        return _marks(self.marks[self.marks.scan == scan])

    def material(self, fold: int) -> Material:
        """All that holds no patient of one fold."""
        scenes, crops, specimens = [], [], []
        for row in self.scans[self.scans.fold != fold].itertuples():
            volume = _on_disk(bayeslung.read_scan(row.image))
            scenes.append(Scene.of(volume, lesions(volume, self.marks_of(row.scan))))
        for row in self.in_context[self.in_context.fold != fold].itertuples():
            volume, outline = outlined(row)
            others = self.marks[self.marks.scan.str.startswith(row.patient_id)].assign(readers=0)
            others = others[np.linalg.norm(others[["x", "y", "z"]] - outline.centre_mm, axis=1) > row.diameter_mm / 2]
            scenes.append(Scene.of(volume, [*lesions(volume, _marks(others)), Lesion.outlined(outline)]))
        for table, kept in ((self.cancers, scenes), (self.crops[~self.crops.held_out], crops)):
            for row in table[table.fold != fold].itertuples():
                volume, outline = outlined(row)
                kept.append(Scene.of(volume, [Lesion.outlined(outline)]))
                specimens.append(Specimen.cut_out(volume, outline))
        return Material(scenes, crops, specimens)


def is_held_out(patient: str) -> bool:
    """One patient in seven, whose crops neither the detector nor the slice network learns from."""
    return zlib.crc32(patient.encode()) % 7 == 0


def click_near(point_mm: np.ndarray, random: np.random.Generator) -> np.ndarray:
    heading = random.normal(size=3)
    return point_mm + _CLICK_ERROR_MM * heading / np.linalg.norm(heading)


def outlined(row: pd.Series) -> tuple[Volume, Outline]:
    volume = bayeslung.read_scan(row.image)
    return volume, bayeslung.read_outline(row.mask, volume)


def lesions(volume: Volume, marks: Marks) -> list[Lesion]:
    places_mm = volume.grid.to_index(marks.centres_mm) * volume.grid.spacing_mm
    radii_mm = np.maximum(_RADIUS_OVER_LONG_DIAMETER * marks.diameters_mm, 1.5)
    return list(map(Lesion, places_mm, radii_mm.tolist(), marks.counted.tolist(), strict=True))


def _marks(table: pd.DataFrame) -> Marks:
    counted = table.readers >= LEAST_READERS
    return Marks(table[["x", "y", "z"]].to_numpy(), table.diameter_mm.to_numpy(), counted.to_numpy())


def table_of(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    files = table.columns.intersection(["image", "mask"])
    return table.assign(**{column: [path.parent / name for name in table[column]] for column in files})


def _on_disk(volume: Volume) -> Volume:
    """A thousand scans do not fit in memory."""
    with tempfile.TemporaryFile() as file:
        voxels = np.memmap(file, volume.voxels.dtype, shape=volume.voxels.shape)
    voxels[:] = volume.voxels
    return replace(volume, voxels=voxels)
