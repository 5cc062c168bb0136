"""The second pass: whether there is a nodule at a place, and what its outline is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
import torch
from scipy import ndimage

from bayeslung.models.detector.network import LOOK_SHAPE, LOOK_STEP_MM, LookNetwork
from bayeslung.models.detector.views import BEYOND_HU, View, axis_weights, offsets
from bayeslung.models.precision import half_precision
from bayeslung.models.segmenter.outlines import Segmentation, sampled_outlines
from bayeslung.scans.volume import Box, Outline, Volume, start_of

_ROUNDS = 3
_FILLED_SHARE = 0.55  # of a view's side, by the nodule's longest
_LEAST_STEP_MM = 0.85
_SETTLED = 0.25  # the relative change of step, and the move in views' half sides, under which a look stays
_MIRRORS = ((), (1, 2), (1, 3), (2, 3))
_BATCH = 16
_FAINTEST = 0.05
_SUREST_LOGIT = 12.0
_GENEROSITY = 1.0  # added to each voxel's logit; without it, held-out outlines have three quarters of their volume


@dataclass(frozen=True, eq=False)
class Look:
    """What the networks make of one view.

    Attributes:
        verdicts: The logit that its centre lies in a nodule, shape (networks, mirrorings).
        logits: Of each voxel that it is part of that nodule, shape (networks × mirrorings, *view).
    """

    view: View
    verdicts: np.ndarray
    logits: np.ndarray

    @property
    def verdict(self) -> float:
        return float(self.verdicts.mean())

    @cached_property
    def inside(self) -> np.ndarray:
        """The indices of the piece at the centre. Of a faint one, those above half of its highest chance."""
        chances = torch.from_numpy(self.logits).sigmoid().mean(dim=0)
        nearness = torch.exp(-((offsets(LOOK_SHAPE).norm(dim=-1) / 6) ** 2))
        best = np.unravel_index(int((chances * nearness).argmax()), LOOK_SHAPE)
        if chances[best] < _FAINTEST:
            return np.empty((0, 3), dtype=int)
        pieces, _ = ndimage.label(chances >= 0.5 * chances[best])
        return np.argwhere(pieces == pieces[best])

    @property
    def middle_mm(self) -> np.ndarray:
        return self.view.to_place(self.inside.mean(axis=0)) if len(self.inside) else self.view.centre_mm

    @property
    def diameter_mm(self) -> float:
        """Of a ball of the same volume."""
        return float(np.cbrt(len(self.inside) * self.view.step_mm.prod() * 6 / np.pi))

    def distance_mm(self, place_mm: np.ndarray) -> float:
        """From the outline, and 0 inside it or in its cavity."""
        if not len(self.inside):
            return np.inf
        apart = self.view.to_place(self.inside) - place_mm
        is_enclosed = len(np.unique(apart > 0, axis=0)) == 8
        return 0.0 if is_enclosed else max(float(np.linalg.norm(apart, axis=1).min() - self.view.step_mm[0] / 2), 0.0)

    def refocused(self) -> View:
        """Centred on the nodule, and as wide as suits it."""
        if not len(self.inside):
            return self.view
        is_cut_off = self.inside.min() <= 1 or self.inside.max() >= LOOK_SHAPE[0] - 2
        extent = (np.ptp(self.inside, axis=0).max() + 1) * (1.15 if is_cut_off else 1)
        return view_at(self.middle_mm, self.view.step_mm[0] * extent / LOOK_SHAPE[0] / _FILLED_SHARE)

    def outline_on(self, volume: Volume) -> Outline | None:
        """The one outline of all the draws together."""
        piece = np.zeros((1, *LOOK_SHAPE), dtype=np.float32)
        piece[0, *self.inside.T] = 1
        (shares,), box = self._on_scan(piece, volume, beyond=0)
        if not shares.any():
            return None
        return Outline.from_mask(shares >= shares.max() / 2, volume.grid, tuple(start_of(box).tolist()))

    def draws_on(self, volume: Volume, seed: int) -> Segmentation | None:
        """A faint nodule's logits are raised until it has an outline."""
        faintest = float(self.logits.mean(axis=0)[tuple(self.inside.T)].min())
        raised = self.logits - faintest if faintest < -1 else self.logits
        logits, box = self._on_scan(raised, volume, beyond=-_SUREST_LOGIT)
        return sampled_outlines(logits, self.middle_mm / volume.grid.spacing_mm, box, volume, seed)

    def _on_scan(self, cubes: np.ndarray, volume: Volume, beyond: float) -> tuple[np.ndarray, Box]:
        """Arrays like the view, on a box of the scan around the outline. The two have the same axes."""
        spacing, step_mm = volume.grid.spacing_mm, self.view.step_mm
        low, high = self.view.to_place(np.array([self.inside.min(axis=0) - 3, self.inside.max(axis=0) + 3]))
        box = volume.grid.around(low / spacing, high / spacing)
        shape, first = [side.stop - side.start for side in box], self.view.to_index(start_of(box) * spacing)
        up, back, across = map(axis_weights, LOOK_SHAPE, shape, spacing / step_mm, first, strict=True)
        slices = torch.einsum("zk,nkyx->nzyx", up, torch.from_numpy(cubes) - beyond)
        return (back @ slices @ across.T).add_(beyond).numpy(), box


def view_at(place_mm: np.ndarray, step_mm: float) -> View:
    return View(place_mm, np.eye(3) * np.clip(step_mm, _LEAST_STEP_MM, LOOK_STEP_MM[1]), LOOK_SHAPE)


@dataclass(frozen=True, eq=False)
class Looker:
    networks: Sequence[LookNetwork]
    volume: Volume
    device: torch.device

    def focus(self, views: Sequence[View]) -> list[Look]:
        """Move and zoom each view until its nodule lies in the middle, and fills about half of it."""
        looks = self.glance(views)
        for _ in range(_ROUNDS - 1):
            wanted = [look.refocused() for look in looks]
            moving = [number for number, look in enumerate(looks) if not _is_settled(look.view, wanted[number])]
            for number, look in zip(moving, self.glance([wanted[number] for number in moving]), strict=True):
                looks[number] = look
        return looks

    def study(self, looks: Sequence[Look]) -> list[Look]:
        """Once more from the middle of each, and in several mirrors."""
        return self.glance([look.refocused() for look in looks], _MIRRORS)

    @torch.no_grad()
    def glance(self, views: Sequence[View], mirrors: Sequence[tuple[int, ...]] = ((),)) -> list[Look]:
        looks: list[Look] = []
        for some in batched(views, _BATCH // len(mirrors), strict=False):
            images = torch.stack([view.of(self.volume.voxels, self.volume.grid.spacing_mm, BEYOND_HU) for view in some])
            shown = torch.cat([images.flip(axes) for axes in mirrors]).to(self.device)
            steps_mm = shown.new_tensor([view.step_mm[0] for view in some] * len(mirrors))
            with half_precision(self.device):
                outputs = [network(shown, steps_mm) for network in self.networks]
            verdicts = torch.stack([own.view(len(mirrors), -1) for own, _ in outputs]).permute(2, 0, 1)
            restored = [
                one.flip(axes) for _, own in outputs for one, axes in zip(own.split(len(some)), mirrors, strict=True)
            ]
            logits = torch.stack(restored, dim=1).add_(_GENEROSITY).clamp(-_SUREST_LOGIT, _SUREST_LOGIT)
            looks += map(Look, some, verdicts.cpu().numpy(), logits.cpu().numpy(), strict=True)
        return looks


def _is_settled(old: View, new: View) -> bool:
    moved = np.linalg.norm(new.centre_mm - old.centre_mm) / old.step_mm[0] / (LOOK_SHAPE[0] / 2)
    return bool(moved < _SETTLED and abs(np.log(new.step_mm[0] / old.step_mm[0])) < _SETTLED)
