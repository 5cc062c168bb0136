"""Fitting the segmenter to outlined nodules, one slice and one simulated click a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from bayeslung.models.precision import half_precision
from bayeslung.models.segmenter.network import SliceNetwork, network_input, path_from_click, seen_from_click
from bayeslung.runtime.memory import reuse_freed_memory
from bayeslung.runtime.progress import progress
from bayeslung.runtime.randomness import stream

_CLICK_ERROR_MM = 3.0
_CLEAR_MISS_MM = 6.0
_MISSES = 0.12  # the share of clicks that are on no nodule
_THICKENED = 0.12
_BATCHES = ((32, 40), (32, 40), (24, 48), (12, 72))  # samples and their side, in turn


@dataclass(frozen=True, eq=False)
class Example:
    """A crop in HU, with its consensus mask and the share of the radiologists who outlined each voxel."""

    hounsfield: np.ndarray
    mask: np.ndarray
    share: np.ndarray
    spacing_mm: np.ndarray

    @cached_property
    def inside(self) -> np.ndarray:
        return np.argwhere(self.mask)

    @cached_property
    def far(self) -> np.ndarray:
        """Voxels to click by mistake, with vessels and the chest wall made far likelier than clear lung."""
        far = ndimage.distance_transform_edt(~self.mask, self.spacing_mm) > _CLEAR_MISS_MM
        dense = self.hounsfield > -400
        vessels = far & dense & ~ndimage.grey_opening(dense, (1, 13, 13))
        return np.concatenate([np.argwhere(far)[::25], np.argwhere(far & dense)[::25], np.argwhere(vessels)])

    @cached_property
    def slice_odds(self) -> np.ndarray:
        """Half of the crops lack the first empty slice, so those that have it count double."""
        filled = self.mask.any(axis=(1, 2))
        odds = np.where(filled, 1.0, np.where(ndimage.binary_dilation(filled), 1.6, 0.5))
        return odds / odds.sum()

    def thickened(self, random: np.random.Generator) -> Example:
        """As if on slices of up to 6 mm, which LIDC lacks."""
        count = min(int(random.uniform(3, 6) / self.spacing_mm[0]), len(self.mask) // 3)
        if count < 2:
            return self
        start, slices = random.integers(len(self.mask) % count + 1), len(self.mask) // count
        image, mask, share = (
            array[start : start + slices * count].reshape(slices, count, *array.shape[1:]).mean(axis=1)
            for array in (self.hounsfield, self.mask, self.share)
        )
        return Example(image, mask >= 0.5, share, self.spacing_mm * (count, 1, 1)) if mask.max() >= 0.5 else self


def _sample(example: Example, side: int, random: np.random.Generator) -> tuple[Tensor, Tensor, float, float]:
    """Images with the two targets behind them; distances from the click in the slice and across; the slice step."""
    missed = random.random() < _MISSES and len(example.far) > 0
    if not missed and random.random() < _THICKENED:
        example = example.thickened(random)
    spacing, shape = example.spacing_mm, np.array(example.mask.shape)
    anywhere = example.inside[random.integers(len(example.inside))]
    heading = random.standard_normal(3)
    slip_mm = heading / np.linalg.norm(heading) * random.uniform(0, _CLICK_ERROR_MM)
    if missed:
        click = example.far[random.integers(len(example.far))]
    elif random.random() < 0.2:
        click = anywhere
    else:
        click = example.inside.mean(axis=0) + slip_mm / spacing
    start = int(np.clip(round(click[0]), 0, shape[0] - 1))
    index = int(random.choice(shape[0], p=example.slice_odds))
    if missed:
        index = int(np.clip(start + random.integers(-1, 2), 0, shape[0] - 1))
    path = path_from_click(example.hounsfield, start, index)
    if random.random() < 0.25:
        path = path + random.uniform(0, 70) * random.standard_normal(path.shape, dtype=np.float32)
    images = seen_from_click(path, spacing[0]) + random.normal(0, 15)
    targets = np.array([example.mask[index], example.share[index]], dtype=np.float32) * (not missed)

    # Half of the samples keep the scan's own pixels, as prediction does.
    exact = random.random() < 0.5
    angle = random.integers(4) * math.pi / 2 if exact else random.uniform(0, 2 * math.pi)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    turn[:, 0] *= random.choice([-1, 1])
    turn *= 1 if exact else np.exp(random.uniform(-0.3, 0.25) + random.normal(0, 0.07, 2))
    middle = np.rint((click if missed else anywhere)[1:] + random.uniform(-3, 3, 2))
    at = (np.moveaxis(np.indices((side, side)), 0, -1) - side // 2) @ turn.T + middle
    grid = torch.from_numpy((at / (shape[1:] - 1) * 2 - 1)[None, :, :, ::-1].astype(np.float32))
    # Past the crop's edge the image is mirrored and the targets are empty: a twin that was not clicked.
    parts = [
        functional.grid_sample(torch.from_numpy(part[None]).float(), grid, padding_mode=beyond, align_corners=True)[0]
        for part, beyond in ((images, "reflection"), (targets, "zeros"))
    ]
    aside_mm = np.linalg.norm((at - click[1:]) @ np.linalg.inv(turn).T, axis=-1) * spacing[1]
    return torch.cat(parts), torch.from_numpy(aside_mm).float(), abs(index - start) * spacing[0], spacing[0]


def fit_network(examples: Sequence[Example], steps: int, seed: int = 0) -> SliceNetwork:
    reuse_freed_memory()
    random, sizes = stream(seed, "segmenter"), np.array([len(example.inside) for example in examples])
    with torch.random.fork_rng([]), progress("Training the segmenter", steps) as advance:
        torch.manual_seed(seed)
        network = SliceNetwork().to(memory_format=torch.channels_last)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, steps, pct_start=0.1)
        for step in range(steps):
            count, side = _BATCHES[step % len(_BATCHES)]
            odds = sizes ** (0.6 if side > 48 else 0.0)  # large pictures are for large nodules
            chosen = random.choice(len(examples), count, p=odds / odds.sum())
            pictures, aside, above, thickness = zip(
                *(_sample(examples[n], side, random) for n in chosen.tolist()), strict=True
            )
            images, targets = torch.stack(pictures).split(5, dim=1)
            x = network_input(images, torch.stack(aside), torch.tensor(above).float(), torch.tensor(thickness).float())
            with half_precision(x.device):
                logits = network(x)
            # A long outline has more doubtful pixels than a short one, and would drown it out.
            weights = torch.from_numpy((sizes[chosen] / np.median(sizes)) ** -0.25).float().view(-1, 1, 1, 1)
            loss = functional.binary_cross_entropy_with_logits(logits.float(), targets, weights, reduction="sum")
            optimiser.zero_grad()
            (loss / 1000).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
            schedule.step()
            advance()
    return network.eval()
