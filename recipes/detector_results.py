"""The figures of the detector and the outliner, each from the member that never saw the patient.

python -m recipes.detector_results [search] [planted] [clicks]
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.stats import binomtest
from skimage.measure import label, regionprops

import bayeslung
from bayeslung.assessing.outlining import LEAST_VERDICT, dice, outline_of
from bayeslung.assessing.searching import find_candidates
from bayeslung.evaluation.froc import Marks, froc
from bayeslung.measure.diameters import axial_diameters
from bayeslung.models.detector.model import Detector
from bayeslung.models.detector.patches import Patch
from bayeslung.models.detector.scenes import Scene, Specimen
from bayeslung.models.detector.views import View
from bayeslung.models.lungs.finding import rough_lungs
from bayeslung.runtime.randomness import stream
from bayeslung.scans.volume import Volume
from recipes.detector import Trial, cancer_trials, scan_trials
from recipes.detector_data import FOLDS, Sources, click_near, lesions, outlined

_PLANTED_A_SCAN, _APART_MM = 20, 35
_VESSELS_A_SCAN = 20


def share(hits: pd.Series | np.ndarray) -> str:
    count, total = int(np.sum(hits)), len(hits)
    if not total:
        return "none"
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count} of {total}, {count / total:.0%} ({low:.0%} to {high:.0%})"


def search(detector: Detector, sources: Sources) -> None:
    trials = scan_trials(detector, sources)
    scans = [trial.scored() for trial in trials]
    print(f"Threshold {detector.threshold}: {detector.performance}")
    for rate, figure in froc(scans).items():
        print(f"  at {rate} false marks a scan: {figure}")
    scores = np.concatenate([scan.nodules for scan in scans])
    sizes = np.concatenate([trial.marks.diameters_mm[trial.marks.counted] for trial in trials])
    _by("Real LIDC nodules", scores >= detector.threshold, pd.cut(sizes, [0, 6, 10, 100], right=False))
    false = np.concatenate([scan.false for scan in scans])
    chances = np.concatenate([scores[np.isfinite(scores)], false])
    _by(
        "Candidates that are nodules",
        np.arange(len(chances)) < np.isfinite(scores).sum(),
        pd.cut(chances, [0, 0.1, 0.5, 0.9, 1]),
    )
    found = [trial.scored().nodules[0] >= detector.threshold for trial in cancer_trials(detector, sources)]
    _by("Real cancers", np.array(found), pd.cut(sources.cancers.sphere_mm, [0, 30, 100]))


def planted(detector: Detector, sources: Sources) -> None:
    """Nodules of patients that no member saw, at their own size, in the lungs of scans that it never saw."""
    crops, random, rows = sources.crops[sources.crops.held_out], stream(0, "planted"), []
    specimens = [
        (Specimen.cut_out(*pair), axial_diameters(pair[1]).long_mm) for pair in map(outlined, crops.itertuples())
    ]
    order = iter(np.resize(random.permutation(len(crops)), len(sources.scans) * _PLANTED_A_SCAN))
    for row, scene in _scenes(sources):
        volume, places, chosen = replace(scene.volume, voxels=scene.volume.voxels.copy()), [], []
        lungs = rough_lungs(volume)
        for place in random.permutation(scene.lung):
            if len(places) < _PLANTED_A_SCAN and all(np.linalg.norm(place - other) > _APART_MM for other in places):
                number = next(order)
                _plant(volume, scene, specimens[number][0], place, random)
                places.append(place)
                chosen.append(number)
        sizes = np.array([specimens[number][1] for number in chosen])
        marks = Marks(
            volume.grid.to_patient(np.array(places) / scene.spacing_mm), sizes, np.ones(len(sizes), dtype=bool)
        )
        scored = Trial(
            row.patient_id, find_candidates(volume, lungs, detector.without_all_but(row.fold)), marks
        ).scored()
        rows += zip(scored.nodules >= detector.threshold, sizes, crops.texture.to_numpy()[chosen], strict=True)
    found, sizes, textures = map(np.array, zip(*rows, strict=True))
    _by("Planted, by size", found, pd.cut(sizes, [0, 6, 10, 100], right=False))
    _by("Planted, by density", found, pd.cut(textures, [0, 2, 4, 5], labels=["ground-glass", "part-solid", "solid"]))


def clicks(detector: Detector, sources: Sources) -> None:
    """A click falls 2 mm from the listed point. One that is refused has a Dice of 0."""
    members, random = list(map(detector.without_all_but, range(FOLDS))), stream(0, "clicks")
    cancers = sources.cancers
    for title, table in (
        ("LIDC", sources.in_context),
        ("Cancers up to 30 mm", cancers[cancers.sphere_mm <= 30]),
        ("Larger cancers", cancers[cancers.sphere_mm > 30]),
    ):
        scores = []
        for row in table.itertuples():
            volume, truth = outlined(row)
            point = click_near(np.array([row.x, row.y, row.z]), random)
            look = members[row.fold].look_at(volume, point)
            found = look and look.verdict >= LEAST_VERDICT and outline_of(volume, look, 0)
            scores.append(dice(found.outline.central, truth) if found else np.nan)
        print(f"{title}: mean Dice {np.nan_to_num(scores).mean():.3f}, refused {share(np.isnan(scores))}")
    accepted = []
    for row, scene in _scenes(sources):
        for place in end_on_vessels(scene):
            look = members[row.fold].look_at(scene.volume, scene.volume.grid.to_patient(place / scene.spacing_mm))
            accepted.append(look is not None and look.verdict >= LEAST_VERDICT)
    print(f"Clicks on vessels that are accepted: {share(np.array(accepted))}")


def end_on_vessels(scene: Scene) -> list[np.ndarray]:
    """Round dots of 3 to 10 mm in a slice, with lung all around them, that no radiologist marked."""
    spacing, places = scene.spacing_mm, []
    for place in scene.vessels:
        index = (place / spacing).round().astype(int)
        pieces = label(scene.volume.voxels[index[0]] > -450)
        (dot,) = regionprops((pieces == pieces[index[1], index[2]]).astype(np.uint8))
        if 3 <= dot.equivalent_diameter_area * spacing[1] <= 10 and dot.eccentricity < 0.75 and dot.solidity > 0.85:
            places.append(np.array([index[0], *dot.centroid]) * spacing)
        if len(places) == _VESSELS_A_SCAN:
            break
    return places


def _scenes(sources: Sources) -> Iterator[tuple[pd.Series, Scene]]:
    for row in sources.scans.itertuples():
        volume = bayeslung.read_scan(row.image)
        yield row, Scene.of(volume, lesions(volume, sources.marks_of(row.scan)))


def _plant(volume: Volume, scene: Scene, specimen: Specimen, place_mm: np.ndarray, random: np.random.Generator) -> None:
    spacing, reach_mm = scene.spacing_mm, 2 * specimen.radius_mm + 4
    box = volume.grid.around((place_mm - reach_mm) / spacing, (place_mm + reach_mm) / spacing)
    block = torch.from_numpy(volume.voxels[box].astype(np.float32))
    centre_mm = np.array([(side.start + side.stop - 1) / 2 for side in box]) * spacing
    Patch(scene, View(centre_mm, np.diag(spacing), tuple(block.shape)), block).plant(
        specimen, place_mm, 1.0, 1.0, random
    )
    volume.voxels[box] = block.numpy()


def _by(title: str, hits: np.ndarray, groups: pd.Categorical) -> None:
    print(f"{title}: {share(hits)}")
    for group, own in pd.Series(hits).groupby(np.asarray(groups).astype(str)):
        print(f"  {group}: {share(own)}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["search", "planted", "clicks"]:
        {"search": search, "planted": planted, "clicks": clicks}[name](Detector.load(), Sources())
