"""From a point to sampled outlines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bayeslung.models.file import file_bytes, read_file, shipped_path
from bayeslung.models.folding import folded
from bayeslung.models.segmenter.network import STRIDE, SliceNetwork, network_input, path_from_click, seen_from_click
from bayeslung.models.segmenter.outlines import Segmentation, piece_at, sampled_outlines
from bayeslung.runtime.files import PathLike, write_bytes
from bayeslung.scans.volume import Box, Volume, start_of

NAME = "lidc-outline"

_OWN_PIXELS_MM = (0.5, 0.95)  # as in training; others are resampled
_USUAL_PIXEL_MM, _USUAL_SLICE_MM, _MOST_SLICES = 0.7, 1.3, 48
_SEARCHES = ((14.0, 1.0), (28.0, 1.0), (48.0, 1.8), (80.0, 3.0))  # how far from the click in mm, and the zoom out
_MARGIN_MM = 5.0
_VIEWS = tuple(product((False, True), ((), (-1,), (-2,), (-1, -2))))  # transposed or not, and the axes flipped


@dataclass(frozen=True, eq=False)
class Segmenter:
    network: SliceNetwork
    provenance: dict[str, Any]

    def save(self, path: PathLike) -> None:
        arrays = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        write_bytes(path, file_bytes({"kind": "segmenter", "provenance": self.provenance}, arrays))

    @classmethod
    @cache
    def shipped(cls) -> Self:
        content, arrays = read_file(shipped_path(NAME))
        with torch.random.fork_rng([]):
            network = SliceNetwork()
        network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return cls(folded(network.eval()).to(memory_format=torch.channels_last), content["provenance"])

    def outline(self, volume: Volume, point_mm: np.ndarray, seed: int = 0) -> Segmentation | None:
        """The nodule at a point of the scan, or None if there is none."""
        spacing, click = volume.grid.spacing_mm, volume.grid.to_index(point_mm)
        for reach_mm, zoom in _SEARCHES:
            box = volume.grid.around(click - reach_mm / spacing, click + reach_mm / spacing)
            found = piece_at(self._logits(volume, click, box, zoom, None)[0] > 0, click - start_of(box), spacing)
            if found is not None and not _is_cut_off(found, box, volume):
                break
            # From inside a mass, a close view shows nothing but tissue.
            close = volume.voxels[volume.grid.around(click - 8 / spacing, click + 8 / spacing)]
            if found is None and np.mean(close > -150) < 0.8:
                return None
        else:
            return None
        # Starting again from the middle of what was found makes the outline the same wherever the click fell.
        inside = np.argwhere(found) + start_of(box)
        middle = inside.mean(axis=0)
        margin = _MARGIN_MM * zoom / spacing * (0.6, 1, 1)
        box = volume.grid.around(inside.min(axis=0) - margin, inside.max(axis=0) + margin)
        return sampled_outlines(self._logits(volume, middle, box, zoom, seed), middle, box, volume, seed)

    @torch.no_grad()
    def _logits(self, volume: Volume, click: np.ndarray, box: Box, zoom: float, seed: int | None) -> np.ndarray:
        """Shape (draws, *box): the mean network's, or with a seed one draw of the weights for each view."""
        slice_mm, pixel_mm = volume.grid.spacing_mm[0] / zoom, volume.grid.spacing_mm[1:] / zoom
        window = _Window.around(box, pixel_mm)
        image = window.of(volume.voxels[box[0]])
        # The many thin slices of a large box are averaged in groups, to about the thickness of most training slices.
        depth = len(image)
        group = max(min(int(_USUAL_SLICE_MM / slice_mm), depth // _MOST_SLICES + 1), 1)
        if group > 1:
            image = np.array([image[at : at + group].mean(axis=0, dtype=np.float32) for at in range(0, depth, group)])
        clicked = int(np.clip((round(click[0]) - box[0].start) // group, 0, len(image) - 1))
        aside_mm = np.hypot((window.rows[:, None] - click[1]) * pixel_mm[0], (window.columns - click[2]) * pixel_mm[1])
        shown = _shown(image, aside_mm, clicked, slice_mm * group, window.size)
        logits = window.back_in_box(self._draws(shown, seed))
        if group > 1:
            logits = functional.interpolate(logits[None], scale_factor=(group, 1, 1), mode="trilinear")[0, :, :depth]
        return logits.numpy()

    def _draws(self, shown: Tensor, seed: int | None) -> Iterator[Tensor]:
        draw = None if seed is None else torch.Generator().manual_seed(seed)
        for transposed, flips in _VIEWS[:1] if draw is None else _VIEWS:
            view = (shown.mT if transposed else shown).flip(flips).contiguous(memory_format=torch.channels_last)
            logits = self.network(view, draw)[:, 0].flip(flips)
            yield logits.mT if transposed else logits


@dataclass(frozen=True, eq=False)
class _Window:
    """A box's rows and columns, widened until they make a picture that the network takes.

    Attributes:
        rows, columns: Indices into the scan, which can lie beyond its edge.
        size: Of the network's picture of them.
    """

    box: Box
    rows: np.ndarray
    columns: np.ndarray
    size: np.ndarray

    @classmethod
    def around(cls, box: Box, pixel_mm: np.ndarray) -> Self:
        is_own = (pixel_mm >= _OWN_PIXELS_MM[0]) & (pixel_mm <= _OWN_PIXELS_MM[1])
        steps = np.where(is_own, 1, _USUAL_PIXEL_MM / pixel_mm)
        wanted = np.array([side.stop - side.start for side in box[1:]])
        size = np.maximum(np.ceil(wanted / steps / STRIDE).astype(int) * STRIDE, 5 * STRIDE)
        counts = np.ceil(size * steps - 1e-6).astype(int)
        firsts = start_of(box)[1:] - (counts - wanted) // 2
        rows, columns = map(np.arange, firsts, firsts + counts, strict=True)
        return cls(box, rows, columns, size)

    def of(self, slices: np.ndarray) -> np.ndarray:
        """The scan's edge is repeated beyond it."""
        rows = self.rows.clip(0, slices.shape[1] - 1)
        columns = self.columns.clip(0, slices.shape[2] - 1)
        return slices[:, rows[:, None], columns]

    def back_in_box(self, draws: Iterable[Tensor]) -> Tensor:
        """From the network's pictures to the box's own pixels."""
        counts = np.array([len(self.rows), len(self.columns)])
        resized = torch.stack([_resized(draw, counts) for draw in draws])
        rows = slice(self.box[1].start - self.rows[0], self.box[1].stop - self.rows[0])
        columns = slice(self.box[2].start - self.columns[0], self.box[2].stop - self.columns[0])
        return resized[..., rows, columns]


def _shown(image: np.ndarray, aside_mm: np.ndarray, clicked: int, slice_mm: float, size: np.ndarray) -> Tensor:
    """The network's input for each slice. `aside_mm` is each pixel's distance from the click within a slice."""
    stack = _resized(torch.from_numpy(np.concatenate([image, aside_mm[None]], dtype=np.float32)), size)
    slices, count = stack[:-1].numpy(), len(image)
    seen = [seen_from_click(path_from_click(slices, clicked, index), slice_mm) for index in range(count)]
    return network_input(
        images=torch.from_numpy(np.array(seen)),
        aside_mm=stack[-1].expand(count, -1, -1),
        above_mm=(torch.arange(count) - clicked).abs().float() * slice_mm,
        slice_mm=torch.full((count,), slice_mm),
    )


def _resized(images: Tensor, size: np.ndarray) -> Tensor:
    if images.shape[1:] == tuple(size):
        return images
    return functional.interpolate(images[None], size.tolist(), mode="bilinear", antialias=True)[0]


def _is_cut_off(mask: np.ndarray, box: Box, volume: Volume) -> bool:
    """Whether a mask comes near a side of its box where the scan goes on."""
    inside, margin = np.argwhere(mask), np.array([1, 4, 4])
    low = (inside.min(axis=0) < margin) & (start_of(box) > 0)
    high = (inside.max(axis=0) >= mask.shape - margin) & (start_of(box) + mask.shape < volume.grid.shape)
    return bool((low | high).any())
