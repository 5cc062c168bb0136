"""Sixteen-bit numbers: in arithmetic, where the processor or the GPU is faster at it, and in model files."""

import numpy as np
import torch
from torch import nn

HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
"""Of the CPU."""


def half_precision(device: torch.device) -> torch.autocast:
    """A device that would only emulate bfloat16, such as a GPU from before NVIDIA's Ampere, keeps single precision."""
    is_native = torch.cuda.is_bf16_supported(including_emulation=False) if device.type == "cuda" else HAS_BFLOAT16
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


def stored_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """Its state for a model file. Kernels and matrices, which are nearly all of it, are rounded to 16 bits."""
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return {name: array.astype(np.float16) if array.ndim > 1 else array for name, array in arrays.items()}
