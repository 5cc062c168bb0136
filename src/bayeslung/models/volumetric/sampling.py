"""Draws of a network's outputs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

import torch
from torch import Tensor, nn

from bayeslung.models.volumetric.batches import to_batch
from bayeslung.models.volumetric.layers.conversion import stochastic_layers, weights_drawn
from bayeslung.models.volumetric.preparation import Prepared
from bayeslung.models.volumetric.settings import VolumetricSettings
from bayeslung.runtime.errors import InputError, require_device
from bayeslung.runtime.randomness import stream

BATCH_VOXELS = 2**19
_BATCHES_A_DRAW = 8


def choose_device(name: str) -> torch.device:
    require_device(name)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {name!r} cannot be used here. Give auto, cpu, or cuda with a GPU.") from error
    return device


def class_logits(outputs: Tensor) -> Tensor:
    """One column a class: of two classes, the first has the logit 0."""
    return torch.cat([torch.zeros_like(outputs), outputs], dim=-1) if outputs.shape[-1] == 1 else outputs


def case_logits(
    networks: Sequence[nn.Sequential], cases: Iterable[Prepared], settings: VolumetricSettings, draws: int, seed: int
) -> Tensor:
    """Each network's `draw_logits` of any number of cases. Only cases of one shape share a batch, so none is padded."""

    def batches() -> Iterator[Tensor]:
        for shape, alike in groupby(cases, key=lambda case: case.channels.shape):
            while some := list(islice(alike, max(BATCH_VOXELS // math.prod(shape[1:]), 1))):
                yield to_batch(some, settings)

    source, parts = batches(), []
    while some_batches := list(islice(source, _BATCHES_A_DRAW)):
        if len(networks) > 1 and networks[0][0] is networks[1][0]:
            parts.append(_logits_of_heads(networks, some_batches))
        else:
            parts.append(torch.cat([draw_logits(network, some_batches, draws, seed) for network in networks]))
    return torch.cat(parts, dim=1)


@torch.no_grad()
def _logits_of_heads(networks: Sequence[nn.Sequential], batches: Sequence[Tensor]) -> Tensor:
    """The members of a distilled ensemble share a trunk, which runs once."""
    trunk = networks[0][0]
    device = next(trunk.parameters()).device
    features = torch.cat([trunk(batch.to(device)) for batch in batches])
    return class_logits(torch.stack([head(features) for _, head in networks])).cpu()


def draw_seeds(network: nn.Module, draws: int, seed: int) -> list[int]:
    return stream(seed, "weights").integers(2**62, size=draws if stochastic_layers(network) else 1).tolist()


@torch.no_grad()
def draw_logits(network: nn.Sequential, batches: Sequence[Tensor], draws: int, seed: int) -> Tensor:
    """Shape (draws, cases, classes), or one draw of a plain network. A plain trunk runs only once."""
    device, (trunk, head) = next(network.parameters()).device, network.eval()
    random: nn.Module = network
    if not stochastic_layers(trunk):
        random, batches = head, [trunk(batch.to(device)) for batch in batches]
    outputs = []
    for draw_seed in draw_seeds(random, draws, seed):
        with weights_drawn(random, draw_seed):
            outputs.append(torch.cat([random(batch.to(device)) for batch in batches]))
    return class_logits(torch.stack(outputs)).cpu()
