"""A network small enough to train on a CPU, for whole scans, single slices and nodules.

A few hundred scans cannot teach a network where the lungs are, nor that their density depends on the breath. So
it is shown each voxel's contrast with the patient's own lung, and its outputs are pooled over the lungs alone.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bayeslung.models.volumetric.networks.pooling import GlobalPool
from bayeslung.models.volumetric.settings import VolumetricSettings

_BANDS, _SHARES = 8, 3
_TRACE = 0.003  # of the lungs
_KNEE_HU = 45  # contrast is linear below this, where ground glass is, and logarithmic above, where vessels are


def _unit(inputs: int, outputs: int, across: int, stride: tuple[int, int, int] = (1, 1, 1)) -> list[nn.Module]:
    convolution = nn.Conv3d(inputs, outputs, (across, 3, 3), stride, (across // 2, 1, 1), bias=False)
    return [convolution, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)]


class Compact(nn.Module):
    """Each block halves the grid. Chest slices are thick, so the first block works within them."""

    def __init__(self, settings: VolumetricSettings) -> None:
        super().__init__()
        self.crop, self.gain = settings.crop, (settings.window[1] - settings.window[0]) / _KNEE_HU
        inputs, first = settings.channels + (self.crop == "lungs"), settings.filters[0]
        units = _unit(inputs, first, 3, (2, 2, 2)) if self.crop == "nodule" else _unit(inputs, first, 1, (1, 2, 2))
        for widths in pairwise(settings.filters):
            units += [_Halve(), *_unit(*widths, 1 if settings.single_slices else 3)]
        self.features, self.pool = nn.Sequential(*units), GlobalPool(settings.pooling)
        self.amounts = _Amounts() if self.crop == "nodule" else None
        self.shares = _Shares() if settings.pretrained else None
        self.width = self.pool.width(settings.filters[-1]) + _BANDS * bool(self.amounts) + _SHARES * bool(self.shares)

    def forward(self, x: Tensor) -> Tensor:
        if self.amounts:
            features = self.features(x[:, :2].contiguous(memory_format=torch.channels_last_3d))
            return torch.cat([self.pool(features), self.amounts(self.smoothly_read(x)[:, 2:])], dim=1)
        shown = self._with_contrast(x) if self.crop == "lungs" else x
        features = self.features(shown.contiguous(memory_format=torch.channels_last_3d))
        pooled = self.pool(features, functional.adaptive_avg_pool3d(x[:, 1:2].detach(), features.shape[2:]))
        return torch.cat([pooled, self.shares(x)], dim=1) if self.shares else pooled

    def _with_contrast(self, x: Tensor) -> Tensor:
        image, region, *opacities = x.unbind(dim=1)
        region = region.detach()  # the outline of the lungs counts as fixed
        return torch.stack([image, region, _Contrast.apply(image, region, self.gain), *opacities], dim=1)

    def smoothly_read(self, x: Tensor) -> Tensor:
        """The same input, in a form in which the output has no jumps, so that its gradients add up to its change.

        A nodule gains a channel for each density: its mask, where the image is at least that dense.
        """
        if not self.amounts or x.shape[1] > 2:
            return x
        image, mask = x.float().split(1, dim=1)
        bands = torch.arange(_BANDS, device=x.device).view(-1, 1, 1, 1)
        return torch.cat([image, mask, mask * (image * _BANDS >= bands)], dim=1)


class _Contrast(torch.autograd.Function):
    """Each voxel's contrast with the lungs' median.

    Autograd's own backward pass through these steps would cost an explanation as much as all the convolutions.
    """

    @staticmethod
    def forward(context: Any, image: Tensor, region: Tensor, gain: float) -> Tensor:
        some = torch.where(region[..., ::3, ::3] > 0.5, image[..., ::3, ::3], torch.nan)
        usual, places = some.flatten(1).nanmedian(dim=1)
        contrast = image - usual.nan_to_num().view(-1, 1, 1, 1)
        size = contrast.abs().mul_(gain).add_(1)
        if context.needs_input_grad[0]:
            context.slope, context.has_lungs = region.mul(gain / 3).div_(size), ~usual.isnan()
            context.places = torch.unravel_index(places, some.shape[1:])
        return size.log_().copysign_(contrast).mul_(region).div_(3)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (slices, rows, columns), cases = context.places, torch.arange(len(gradient), device=gradient.device)
        through = context.slope * gradient
        # The voxel that is the median moves every contrast.
        through[cases, slices, 3 * rows, 3 * columns] -= through.sum(dim=(1, 2, 3)) * context.has_lungs
        return through, None, None


class _Amounts(nn.Module):
    """The log of how much of a nodule lies above each of some densities, which convolutions learn only slowly."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.BatchNorm3d(_BANDS)

    def forward(self, masks_above: Tensor) -> Tensor:
        return self.norm(masks_above.sum(dim=(2, 3, 4), keepdim=True).log1p()).flatten(1)


class _Shares(nn.Module):
    """The log of the lungs' opacified share by the shipped networks, with doubtful voxels counting more or less."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.BatchNorm3d(_SHARES)

    def forward(self, x: Tensor) -> Tensor:
        _, region, chance = x.float().split(1, dim=1)
        squared = chance.square()
        amounts = [power.sum(dim=(2, 3, 4), keepdim=True) for power in (chance, squared, squared.square())]
        lung = region.detach().sum(dim=(2, 3, 4), keepdim=True).clamp(min=1)
        return self.norm((torch.cat(amounts, dim=1) / lung + _TRACE).log()).flatten(1)


class _Halve(nn.Module):
    """Max-pooling by 2 that keeps an odd last slice, and a lone one."""

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2] == 1:  # the two-dimensional kernel keeps channels last
            return functional.max_pool2d(x.squeeze(2), 2, ceil_mode=True).unsqueeze(2)
        return functional.max_pool3d(x, 2, ceil_mode=True)


def build_trunk(settings: VolumetricSettings) -> tuple[nn.Module, int]:
    trunk = Compact(settings)
    return trunk, trunk.width
