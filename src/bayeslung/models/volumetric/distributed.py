"""Training in several processes under `torchrun`. Each takes its part of every batch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed, nn

from bayeslung.runtime.errors import InputError


@contextmanager
def joined() -> Iterator[None]:
    """Join the other processes that `torchrun` started, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "TORCHELASTIC_RUN_ID" not in os.environ:
        yield
        return
    own_gpu = int(os.environ["LOCAL_RANK"])
    if own_gpu < torch.cuda.device_count():  # processes that train on the CPU can outnumber the GPUs
        torch.cuda.set_device(own_gpu)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def place() -> tuple[int, int]:
    """This process's rank, and how many there are."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def averaged(values: Tensor) -> Tensor:
    """Over the processes, so that all of them take the same decisions."""
    if distributed.is_initialized():
        distributed.all_reduce(values := values.clone())
    return values / place()[1]


def in_step(network: nn.Module) -> nn.Module:
    """The network for the training pass. Its gradients are averaged, so a KL term in every loss counts once."""
    if not distributed.is_initialized():
        return network
    processes, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
    if next(network.parameters()).is_cuda and processes > gpus:
        raise InputError(
            f"Each of the {processes} processes needs a GPU of its own, and this machine has {gpus}. "
            "Lower --nproc-per-node, or give --device cpu."
        )
    for module in network.modules():
        if type(module) is nn.BatchNorm3d:
            module.__class__ = _SharedNorm
    return nn.parallel.DistributedDataParallel(network, broadcast_buffers=False)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: object, values: Tensor) -> Tensor:
        distributed.all_reduce(values := values.clone())
        return values

    @staticmethod
    def backward(context: object, gradient: Tensor) -> Tensor:
        return _Sum.forward(context, gradient.contiguous())


class _SharedNorm(nn.BatchNorm3d):
    """Normalises over the whole batch of all processes. PyTorch's `SyncBatchNorm` runs only on GPUs."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and torch.is_grad_enabled()):
            return super().forward(x)
        assert self.running_mean is not None
        assert self.running_var is not None
        x, axes = x.float(), (0, 2, 3, 4)
        counts = torch.full_like(self.running_mean, x[:, 0].numel())
        count, total, squares = _Sum.apply(torch.stack([counts, x.sum(axes), x.square().sum(axes)]))
        mean, variance = total / count, (squares / count - (total / count) ** 2).clamp(min=0)
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum or 0)
            self.running_var.lerp_(variance * count / (count - 1), self.momentum or 0)
        scale = self.weight * torch.rsqrt(variance + self.eps)
        return x * scale.view(-1, 1, 1, 1) + (self.bias - mean * scale).view(-1, 1, 1, 1)
