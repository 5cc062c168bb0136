"""The detector: pairs of networks, each trained without some patients, and a calibration on those patients."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from bayeslung.measure.lungs import Lungs
from bayeslung.models.detector.looking import Look, Looker, view_at
from bayeslung.models.detector.network import LookNetwork, SearchNetwork
from bayeslung.models.detector.search import Peak, find_peaks
from bayeslung.models.file import file_bytes, read_file, shipped_path
from bayeslung.models.folding import folded
from bayeslung.models.precision import stored_weights
from bayeslung.models.segmenter.outlines import NEAR_CLICK_MM
from bayeslung.models.volumetric.sampling import choose_device
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike, write_bytes
from bayeslung.scans.volume import Volume

NAME = "lidc-detector"

_FIRST_STEPS_MM = (0.9, 1.7, 3.0)  # for a nodule, a large one and a mass
_HOPELESS = 0.005  # the chance at first glance that is not worth a second look
_TELLING_SIZES_MM = (3, 30)


@dataclass(frozen=True, eq=False)
class Member:
    search: SearchNetwork
    look: LookNetwork

    def both(self) -> nn.ModuleDict:
        return nn.ModuleDict({"search": self.search, "look": self.look})


@dataclass(frozen=True, eq=False)
class Sighting:
    """Something that the first pass marked. `evidence` is both passes' logits and its log size, shape (members, 3)."""

    look: Look
    evidence: np.ndarray


@dataclass(frozen=True)
class Performance:
    """At the threshold, on patients that were held out: how many nodules were `found`, and the false marks a scan."""

    found: int = 0
    nodules: int = 0
    false_marks: float = 0.0


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds nodules, and judges and outlines the thing at a point.

    Attributes:
        calibration: Draws of the intercept and the slopes from evidence to log-odds, shape (draws, 4).
        threshold: The probability from which a candidate is assessed.
    """

    members: Sequence[Member]
    calibration: np.ndarray = field(default_factory=lambda: np.array([[0.0, 0.5, 0.5, 0.0]]))
    threshold: float = 0.5
    performance: Performance = field(default_factory=Performance)
    provenance: dict[str, Any] = field(default_factory=dict)
    device: str = defaults.DEVICE

    def save(self, path: PathLike) -> None:
        arrays = stored_weights(nn.ModuleList(member.both() for member in self.members))
        content = {
            "kind": "detector",
            "members": len(self.members),
            "threshold": self.threshold,
            "performance": vars(self.performance),
            "provenance": self.provenance,
        }
        write_bytes(path, file_bytes(content, arrays | {"calibration": self.calibration}))

    @classmethod
    def load(cls, path: PathLike | None = None, device: str = defaults.DEVICE) -> Detector:
        """By default the one that ships."""
        if path in (None, NAME):
            return _shipped(device)
        if not Path(str(path)).is_file():
            raise InputError(f"There is no detector file {path}. Give one, or leave it out for the one that ships.")
        return cls._read(Path(str(path)), device)

    @classmethod
    def _read(cls, path: Path, device: str) -> Self:
        content, arrays = read_file(path)
        if content["kind"] != "detector":
            raise InputError(f"{path} holds a {content['kind']} model, which finds no nodules. Give a detector.")
        with torch.random.fork_rng([]):
            members = [Member(SearchNetwork().eval(), LookNetwork().eval()) for _ in range(content["members"])]
        calibration = arrays.pop("calibration")
        weights = {name: torch.tensor(array) for name, array in arrays.items()}
        nn.ModuleList(member.both() for member in members).load_state_dict(weights)
        performance = Performance(**content["performance"])
        return cls(members, calibration, content["threshold"], performance, content["provenance"], device)

    def without_all_but(self, member: int) -> Self:
        """For the patients that this member never saw."""
        return replace(self, members=[self.members[member]])

    def sightings(self, volume: Volume, lungs: Lungs | None) -> list[Sighting]:
        """One nodule can be sighted more than once."""
        peaks = find_peaks([member.search for member in self._running], volume, lungs, self._device)
        looker = self._looker(volume)
        glances = looker.focus([view_at(peak.place_mm, peak.scale.look_step_mm) for peak in peaks])
        first = {peak: Sighting(one, _evidence(peak, one)) for peak, one in zip(peaks, glances, strict=True)}
        hopeful = {peak: one.look for peak, one in first.items() if self.chances(one)[0] > _HOPELESS}
        looks = zip(hopeful, looker.study(list(hopeful.values())), strict=True)
        return [
            Sighting(look, _evidence(peak, look))
            for peak, look in looks
            if look.distance_mm(peak.place_mm) <= NEAR_CLICK_MM
        ]

    def chances(self, sighting: Sighting) -> tuple[float, np.ndarray]:
        """The probability that it is a nodule, from the members' mean evidence; and its draws, member by member."""
        logits = self.calibration[:, :1] + self.calibration[:, 1:] @ sighting.evidence.T
        return float(expit(logits.mean(axis=1)).mean()), expit(logits).ravel()

    def look_at(self, volume: Volume, point_mm: np.ndarray) -> Look | None:
        """The likeliest nodule that a point lies in or beside, however unlikely. None if nothing can be outlined."""
        place_mm = volume.grid.to_index(point_mm) * volume.grid.spacing_mm
        looker = self._looker(volume)
        looks = looker.study(looker.focus([view_at(place_mm, step_mm) for step_mm in _FIRST_STEPS_MM]))
        near = [look for look in looks if look.distance_mm(place_mm) <= NEAR_CLICK_MM]
        return max(near, key=lambda look: look.verdict, default=None)

    def _looker(self, volume: Volume) -> Looker:
        return Looker([member.look for member in self._running], volume, self._device)

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.device)

    @cached_property
    def _running(self) -> list[Member]:
        place: dict[str, Any] = {"device": self._device, "memory_format": torch.channels_last_3d}
        return [Member(folded(one.search).to(**place), folded(one.look).to(**place)) for one in self.members]


def _evidence(peak: Peak, look: Look) -> np.ndarray:
    """Most false marks are small, so size counts too, up to that of a mass."""
    size = np.log(np.clip(look.diameter_mm, *_TELLING_SIZES_MM) / 10)
    return np.column_stack([peak.logits, look.verdicts.mean(axis=1), np.full(len(peak.logits), size)])


@cache
def _shipped(device: str) -> Detector:
    return Detector._read(shipped_path(NAME), device)
