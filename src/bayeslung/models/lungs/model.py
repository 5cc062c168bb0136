"""The lung model: an ensemble of networks, each trained without some patients, and its error on those patients."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from bayeslung.measure.lung_maps import LungMaps, ShareError, Tissue
from bayeslung.measure.lungs import Lungs, averaged
from bayeslung.models.file import file_bytes, read_file, shipped_path
from bayeslung.models.folding import folded
from bayeslung.models.lungs import network
from bayeslung.models.lungs.network import FLUID, PIXEL_MM, LungNetwork
from bayeslung.models.lungs.slices import Answers, answers_of
from bayeslung.models.precision import stored_weights
from bayeslung.models.volumetric.sampling import choose_device
from bayeslung.runtime import defaults
from bayeslung.runtime.files import PathLike, write_bytes
from bayeslung.runtime.memory import reuse_freed_memory
from bayeslung.scans.volume import Volume

NAME = "painted-lungs"

_SLICE_MM, _ROUGH_SLICE_MM, _ROUGH_PIXEL_MM = 5.01, 8.01, 5.0  # slices are averaged to at most this
_STRAY = 0.03  # of the largest piece of lung
_TISSUES = {
    network.CLEAR: Tissue.CLEAR,
    network.GROUND_GLASS: Tissue.GROUND_GLASS,
    network.CONSOLIDATION: Tissue.CONSOLIDATION,
    network.MASS: Tissue.MASS,
}


@dataclass(frozen=True, eq=False)
class LungModel:
    members: Sequence[LungNetwork]
    error: ShareError = field(default_factory=ShareError)
    provenance: dict[str, Any] = field(default_factory=dict)
    device: str = defaults.DEVICE

    def save(self, path: PathLike) -> None:
        arrays = stored_weights(nn.ModuleList(self.members))
        content = {"kind": "lung model", "members": len(self.members), "error": asdict(self.error)}
        write_bytes(path, file_bytes(content | {"provenance": self.provenance}, arrays))

    def without_all_but(self, member: int) -> Self:
        """For the patients that this member never saw."""
        return replace(self, members=[self.members[member]])

    def maps(self, volume: Volume) -> LungMaps:
        lungs, answers = self._read(volume, self._running, _SLICE_MM)
        is_lung = lungs.labels > 0
        tissues = np.array([_TISSUES[content] for content in network.CONTENTS], dtype=np.uint8)[answers.content]
        tissues[~is_lung] = Tissue.NONE
        tissues[answers.place == FLUID] = Tissue.FLUID
        answers.opaque[:, ~is_lung] = 0
        return LungMaps(lungs, tissues, answers.opaque, self.error)

    def rough(self, volume: Volume) -> Lungs:
        """Coarse and quick, from one member."""
        lungs, _ = self._read(volume, self._running[:1], _ROUGH_SLICE_MM)
        return lungs.coarser(np.array([1, *np.maximum(_ROUGH_PIXEL_MM // lungs.spacing_mm[1:], 1)], dtype=int))

    def _read(self, volume: Volume, networks: Sequence[LungNetwork], slice_mm: float) -> tuple[Lungs, Answers]:
        spacing_mm = volume.grid.spacing_mm
        factors = np.array([slice_mm // spacing_mm[0], *np.rint(PIXEL_MM / spacing_mm[1:])])
        factors = factors.clip(1, volume.grid.shape).astype(int)
        hounsfield = averaged(volume.voxels, factors)
        answers = answers_of(networks, hounsfield, (spacing_mm * factors)[1:], self._device)
        is_fluid = answers.place == FLUID
        return Lungs(_without_strays(answers.place) * ~is_fluid, hounsfield, factors, volume, is_fluid), answers

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.device)

    @cached_property
    def _running(self) -> list[LungNetwork]:
        reuse_freed_memory()
        place: dict[str, Any] = {"device": self._device, "memory_format": torch.channels_last}
        return [folded(member).to(**place) for member in self.members]


def _without_strays(place: np.ndarray) -> np.ndarray:
    pieces, _ = ndimage.label(place)
    sizes = np.bincount(pieces[place > 0], minlength=1)
    return place * (sizes > _STRAY * sizes.max())[pieces]


@cache
def shipped(device: str = defaults.DEVICE) -> LungModel:
    content, arrays = read_file(shipped_path(NAME))
    with torch.random.fork_rng([]):
        members = [LungNetwork().eval() for _ in range(content["members"])]
    nn.ModuleList(members).load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return LungModel(members, ShareError(**content["error"]), content["provenance"], device)
