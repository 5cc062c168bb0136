"""Train a detector: `python -m recipes.detector -o FILE [--lidc IMPORTED] [--longer FACTOR]`."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import bayeslung
from bayeslung.assessing.searching import Candidate, find_candidates
from bayeslung.evaluation.froc import Marks, ScoredScan
from bayeslung.models.detector.model import Detector, Member, Performance
from bayeslung.models.detector.training import Trainer
from bayeslung.models.lungs.finding import rough_lungs
from bayeslung.models.volumetric.sampling import choose_device
from bayeslung.runtime.parallel import cores, parallel_fits
from bayeslung.runtime.randomness import stream
from recipes import LIDC_CREDIT, show_progress
from recipes.detector_data import FOLDS, Sources, outlined

_SEARCH_STEPS, _LOOK_STEPS, _SHARPENING_STEPS = 3000, 6000, 2500
_BROADENING_STEPS = (600, 2200)  # of the search, and of the look
_CALIBRATION_DRAWS = 200
_THRESHOLD = 0.2  # as if a missed nodule cost four false marks
_CREDIT = f"{LIDC_CREDIT} Also on NSCLC-Radiogenomics (Bakr et al., CC BY 3.0)."


@dataclass(frozen=True, eq=False)
class Trial:
    """The search of one scan, or of a cancer's cube, by the member that never saw its patient."""

    patient: str
    candidates: list[Candidate]
    marks: Marks

    @property
    def points_mm(self) -> np.ndarray:
        return np.array([one.outline.centre_mm for one in self.candidates])

    def scored(self) -> ScoredScan:
        scores = np.array([one.detection.mean for one in self.candidates])
        return ScoredScan.of(self.patient, self.points_mm, scores, self.marks)


def scan_trials(detector: Detector, sources: Sources) -> list[Trial]:
    members, trials = list(map(detector.without_all_but, range(FOLDS))), []
    for row in sources.scans.itertuples():
        volume = bayeslung.read_scan(row.image)
        candidates = find_candidates(volume, rough_lungs(volume), members[row.fold])
        trials.append(Trial(row.patient_id, candidates, sources.marks_of(row.scan)))
    return trials


def cancer_trials(detector: Detector, sources: Sources) -> list[Trial]:
    members, trials = list(map(detector.without_all_but, range(FOLDS))), []
    for row in sources.cancers.itertuples():
        volume, outline = outlined(row)
        marks = Marks(outline.centre_mm[None], np.array([row.sphere_mm]), np.array([True]))
        trials.append(Trial(row.patient_id, find_candidates(volume, None, members[row.fold]), marks))
    return trials


def calibration(scans: Sequence[Trial], cancers: Sequence[Trial]) -> np.ndarray:
    """Logistic fits under a Bayesian bootstrap of patients.

    Other things in a cancer's cube are unmarked, so it gives no false examples. The cancers therefore share the weight
    of the scans' nodules, and do not add to it.
    """
    rows = []
    for trial in [*scans, *cancers]:
        hits = trial.marks.hit_by(trial.points_mm)
        for nodule in np.flatnonzero(trial.marks.counted & hits.any(axis=0)):
            rows.append((trial.patient, trial.candidates[hits[:, nodule].argmax()].evidence[0], True, trial in cancers))
        if trial in scans:
            rows += [
                (trial.patient, trial.candidates[n].evidence[0], False, False)
                for n in np.flatnonzero(~hits.any(axis=1))
            ]
    patients, evidence, truth, is_cancer = map(np.array, zip(*rows, strict=True))
    weights = np.ones(len(rows))
    if is_cancer.any():
        weights[truth] = 0.5
        weights[is_cancer] = 0.5 * np.sum(truth & ~is_cancer) / is_cancer.sum()
    names, patient = np.unique(patients, return_inverse=True)
    draws = []
    for shares in stream(0, "calibration").exponential(size=(_CALIBRATION_DRAWS, len(names))):
        fit = LogisticRegression(C=1.0).fit(evidence, truth, weights * shares[patient])
        draws.append([*fit.intercept_, *fit.coef_[0]])
    return np.array(draws)


def calibrated(members: Sequence[Member], sources: Sources) -> Detector:
    detector = Detector(members)
    draws = calibration(scan_trials(detector, sources), cancer_trials(detector, sources))
    scans = [trial.scored() for trial in scan_trials(replace(detector, calibration=draws), sources)]
    nodules, false = np.concatenate([scan.nodules for scan in scans]), np.concatenate([scan.false for scan in scans])
    false_marks = round(float(np.sum(false >= _THRESHOLD) / len(scans)), 2)
    performance = Performance(int(np.sum(nodules >= _THRESHOLD)), len(nodules), false_marks)
    provenance = {"scans": len(scans), "cancers": len(sources.cancers), "credit": _CREDIT}
    return Detector(members, draws, _THRESHOLD, performance, provenance)


def train_member(sources: Sources, longer: float, fold: int) -> Member:
    torch.manual_seed(fold)
    trainer = Trainer(sources.material(fold), stream(fold, "detector"), choose_device("auto"))
    search = trainer.search_network(round(longer * _SEARCH_STEPS))
    look = trainer.look_network(round(longer * _LOOK_STEPS))
    trainer.sharpen(search, look, round(longer * _SHARPENING_STEPS))
    trainer.broaden(search, look, *(round(longer * steps) for steps in _BROADENING_STEPS))
    return Member(search, look)


def train_detector(imported: Path | None = None, longer: float = 1.0) -> Detector:
    sources = Sources(imported)
    train = partial(train_member, sources, longer)
    members = list(parallel_fits(train, range(FOLDS), threads=max(cores() // FOLDS, 1), gigabytes=3))
    return calibrated(members, sources)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="The detector file to write.")
    parser.add_argument("--lidc", type=Path, help="A folder that `bayeslung import lidc` wrote.")
    parser.add_argument("--longer", type=float, default=1.0, help="How many times as many steps to take.")
    arguments = parser.parse_args()
    show_progress()
    train_detector(arguments.lidc, arguments.longer).save(arguments.output)
