"""A scan through the networks: cut to the body, brought to their pixels, and their answers brought back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from bayeslung.models.lungs.network import (
    CONSOLIDATION,
    GROUND_GLASS,
    LEFT,
    PIXEL_MM,
    PLACES,
    REACH,
    RIGHT,
    STRIDE,
    LungNetwork,
)
from bayeslung.models.precision import half_precision
from bayeslung.scans.volume import AERATED_HU, AIR_HU, Box, bounding_box

_THICKER_THAN_A_TABLE_MM, _MARGIN_MM = 9, 16
_SLICES_AT_ONCE = 64
_AT_THE_EDGE_MM, _AIR_PIXELS = 8, STRIDE


@dataclass(frozen=True, eq=False)
class Answers:
    """Of each voxel of the image.

    Attributes:
        place, content: The likeliest of the networks' classes. `content` says nothing outside the lungs.
        opaque: Each network's chance that it is ground glass or consolidation, shape (networks, *image).
    """

    place: np.ndarray
    content: np.ndarray
    opaque: np.ndarray


def answers_of(
    networks: Sequence[LungNetwork], hounsfield: np.ndarray, pixel_mm: np.ndarray, device: torch.device
) -> Answers:
    """The networks lose some of a lung that runs into the picture's edge, so that is read again with air around it."""
    found = _of_all_slices(networks, hounsfield, pixel_mm, device, air=0)
    shadow = ((found.place == RIGHT) | (found.place == LEFT)).any(axis=0)
    rows, columns = np.ceil(_AT_THE_EDGE_MM / pixel_mm).astype(int).tolist()
    is_cut = shadow[rows:-rows, columns:-columns].sum() < shadow.sum()
    return _of_all_slices(networks, hounsfield, pixel_mm, device, _AIR_PIXELS) if is_cut else found


def _of_all_slices(
    networks: Sequence[LungNetwork], hounsfield: np.ndarray, pixel_mm: np.ndarray, device: torch.device, air: int
) -> Answers:
    shape = hounsfield.shape
    found = Answers(np.zeros(shape, np.uint8), np.zeros(shape, np.uint8), np.zeros((len(networks), *shape), np.float16))
    body = _body_box(hounsfield, pixel_mm)
    if body is None:
        return found
    for first in range(0, len(hounsfield), _SLICES_AT_ONCE):
        start, stop = max(first - REACH, 0), first + _SLICES_AT_ONCE
        image = torch.from_numpy(hounsfield[start : stop + REACH, *body]).to(device)
        place, content, opaque = _answers(networks, image, pixel_mm, air, slice(first - start, stop - start))
        found.place[first:stop, *body] = place.cpu().numpy()
        found.content[first:stop, *body] = content.cpu().numpy()
        found.opaque[:, first:stop, *body] = opaque.cpu().numpy()
    return found


def _body_box(hounsfield: np.ndarray, pixel_mm: np.ndarray) -> Box | None:
    """Its rows and columns, with a margin."""
    some = hounsfield[:: max(len(hounsfield) // 12, 1)] > AERATED_HU
    solid = ndimage.minimum_filter(some, (1, *np.ceil(_THICKER_THAN_A_TABLE_MM / pixel_mm).astype(int)))
    if not solid.any():
        return None
    sides = zip(bounding_box(solid)[1:], np.ceil(_MARGIN_MM / pixel_mm).astype(int).tolist(), strict=True)
    return tuple(slice(max(side.start - margin, 0), side.stop + margin) for side, margin in sides)


@torch.inference_mode()
def _answers(
    networks: Sequence[LungNetwork], image: Tensor, pixel_mm: np.ndarray, air: int, kept: slice
) -> tuple[Tensor, Tensor, Tensor]:
    size = image.shape[1:]
    rows, columns = np.maximum(np.rint(pixel_mm * tuple(size) / PIXEL_MM), 1).astype(int).tolist()
    shown = functional.interpolate(image[None], (rows, columns), mode="bilinear")[0]
    shown = functional.pad(shown, (air, air + -columns % STRIDE, air, air + -rows % STRIDE), value=AIR_HU)
    linked = shown.new_ones(len(shown) - 1)
    total, opaque = shown.new_zeros(()), []
    for network in networks:
        with half_precision(image.device):
            logits = network(shown, linked)[kept, :, air : air + rows, air : air + columns]
        logits = logits.to(torch.float32, memory_format=torch.contiguous_format)
        chances = logits.unflatten(1, (2, len(PLACES))).softmax(dim=2)
        opaque.append(chances[:, 1, GROUND_GLASS] + chances[:, 1, CONSOLIDATION])
        total = chances.add_(total)
    places, contents = (functional.interpolate(one, size, mode="bilinear") for one in total.unbind(dim=1))
    chances_of_each = functional.interpolate(torch.stack(opaque), size, mode="bilinear")
    return _likeliest(places), _likeliest(contents), chances_of_each.half()


def _likeliest(chances: Tensor) -> Tensor:
    """`max` is many times faster than `argmax` along an outer axis."""
    return chances.max(dim=1).indices.byte()
