"""A small U-Net that labels one slice, and what it is shown.

LIDC's crops end where their nodules end, so a network that looked past a slice would learn to find the end of the
crop. This one sees a slice and only those between it and the click, which every crop holds.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 8
"""What the side of a picture must be a multiple of."""

_WIDTHS = (16, 32, 64, 64)
_IMAGES, _PLACES = 5, 4
_DROPOUT = 0.1
_NEIGHBOUR_MM = 1.5


def path_from_click(slices: np.ndarray, clicked: int, labelled: int) -> np.ndarray:
    """The slices from the click's to the one to label, in that order and with both."""
    return slices[clicked : labelled + 1] if labelled >= clicked else slices[labelled : clicked + 1][::-1]


def seen_from_click(path: np.ndarray, slice_mm: float) -> np.ndarray:
    """HU of the slices from the click's to the one to label, as images of shape (5, rows, columns).

    They are that slice, its neighbour, the click's slice, and the lowest and the mean value on the way.
    """
    neighbour = max(len(path) - 1 - max(round(_NEIGHBOUR_MM / slice_mm), 1), 0)
    return np.array([path[-1], path[neighbour], path[0], path.min(axis=0), path.mean(axis=0)], dtype=np.float32)


def network_input(images: Tensor, aside_mm: Tensor, above_mm: Tensor, slice_mm: Tensor) -> Tensor:
    """Add where each pixel lies from the click: `aside_mm` (n, rows, columns) in its slice, `above_mm` (n,) across."""
    above, thickness = (values.view(-1, 1, 1).expand_as(aside_mm) for values in (above_mm, slice_mm))
    near = torch.exp(-(aside_mm**2 + above**2) / 32)
    places = torch.stack([near, (aside_mm / 8).log1p(), (above / 4).log1p(), thickness.clamp(max=6).log()], dim=1)
    shown = torch.cat([(images.clamp(-1000, 600) + 500) / 400, places], dim=1)
    return shown.contiguous(memory_format=torch.channels_last)


def _unit(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))


class SliceNetwork(nn.Module):
    """Gives two logits a pixel: that half of the radiologists or more would outline it, and that any one would."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(zip((_IMAGES + _PLACES, *_WIDTHS), _WIDTHS, strict=False))
        self.down = nn.ModuleList(nn.Sequential(_unit(before, after), _unit(after, after)) for before, after in steps)
        self.narrow = nn.ModuleList(nn.Conv2d(after, before, 1) for before, after in steps[:0:-1])
        self.up = nn.ModuleList(_unit(before, before) for before, _ in steps[:0:-1])
        self.output = nn.Conv2d(_WIDTHS[0], 2, 1)

    def forward(self, x: Tensor, draw: torch.Generator | None = None) -> Tensor:
        """With `draw`, one draw of the posterior by Monte Carlo dropout, the same for every slice."""
        skipped = []
        for depth, block in enumerate(self.down):
            x = block(functional.max_pool2d(x, 2) if depth else x)
            skipped.append(x)
        for narrow, block, skip in zip(self.narrow, self.up, skipped[-2::-1], strict=True):
            if self.training or draw is not None:
                kept = torch.rand(len(x) if self.training else 1, x.shape[1], 1, 1, generator=draw) >= _DROPOUT
                x = x * (kept.to(x) / (1 - _DROPOUT))
            x = block(functional.interpolate(narrow(x), scale_factor=2.0) + skip)
        return self.output(x)
