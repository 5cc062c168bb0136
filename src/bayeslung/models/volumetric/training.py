"""Training one network by minibatch, with early stopping."""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bayeslung.models.precision import half_precision
from bayeslung.models.volumetric.batches import augmented
from bayeslung.models.volumetric.checkpoints import Run
from bayeslung.models.volumetric.dataset import Dataset
from bayeslung.models.volumetric.distributed import averaged, in_step, place
from bayeslung.models.volumetric.layers.conversion import kl_divergence, stochastic_layers, weights_drawn
from bayeslung.models.volumetric.layers.gaussian import Gaussian
from bayeslung.models.volumetric.networks import build_network
from bayeslung.models.volumetric.sampling import case_logits, choose_device, class_logits
from bayeslung.models.volumetric.settings import VolumetricSettings
from bayeslung.prediction import log_losses
from bayeslung.runtime.errors import ConvergenceError
from bayeslung.runtime.progress import log, progress
from bayeslung.runtime.randomness import stream

SECONDS_BETWEEN_CHECKPOINTS = 10.0

_WARM_UP = 0.1  # of the steps
_VALIDATION_DRAWS = 4
_TEMPERING = {"head": 1.0, "all": 0.1}  # times cases over weights
_NORM_BATCHES = 60


def make_optimiser(network: nn.Module, settings: VolumetricSettings) -> torch.optim.Optimizer:
    """Adam, with weight decay on the weights that have no prior."""
    layers = [layer for layer in stochastic_layers(network) if isinstance(layer, Gaussian)]
    with_prior = {id(parameter) for layer in layers for parameter in layer.parameters()}
    groups: dict[float, list[Tensor]] = {}
    for parameter in network.parameters():
        decays = parameter.ndim > 1 and id(parameter) not in with_prior
        groups.setdefault(settings.weight_decay * decays, []).append(parameter)
    described = [{"params": parameters, "weight_decay": decay} for decay, parameters in groups.items()]
    return torch.optim.AdamW(described, settings.learning_rate, fused=True)


def with_tempering(settings: VolumetricSettings, classes: int, cases: int) -> VolumetricSettings:
    """Fill in the default. With far more weights than cases, the exact bound is best met by ignoring the data."""
    if settings.tempering is not None:
        return settings
    with torch.device("meta"):
        layers = stochastic_layers(build_network(settings, classes))
    weights = sum(layer.log_spread.numel() for layer in layers if isinstance(layer, Gaussian))
    return replace(settings, tempering=min(_TEMPERING[settings.layers] * cases / max(weights, 1), 1.0))


def training_loss(network: nn.Module, mean_nll: Tensor, cases: int, tempering: float) -> Tensor:
    """The negative variational bound per training case, whatever the batch size."""
    return mean_nll + tempering * kl_divergence(network) / cases


def training_step(
    run: Run,
    x: Tensor,
    labels: Tensor,
    cases: int,
    settings: VolumetricSettings,
    forward: nn.Module | None = None,
    share: float = 1.0,
) -> float:
    """One update; returns the batch's mean negative log-likelihood. The last two are for one process of several."""
    with half_precision(x.device) if x.is_cuda else nullcontext():
        outputs = (forward or run.network)(x)
    nll = functional.cross_entropy(class_logits(outputs.float()), labels, label_smoothing=settings.label_smoothing)
    run.optimiser.zero_grad()
    training_loss(run.network, share * nll, cases, settings.tempering or 0).backward()
    run.optimiser.step()
    return share * nll.item()


def train_network(
    settings: VolumetricSettings,
    classes: int,
    training: Dataset,
    validation: Dataset,
    checkpoint: Path,
    *,
    member: int = 0,
    until: int | None = None,
) -> Run:
    """Train, or resume from the checkpoint. Each epoch has its own seed, so resuming changes nothing.

    With `until`, it pauses after that epoch, and only the run's curve is of use.
    """
    device, settings = choose_device(settings.device), with_tempering(settings, classes, len(training))

    def reseed(stage: int | str) -> None:
        torch.manual_seed(int(stream(settings.seed, "training", member, stage).integers(2**62)))

    title = f"Network {member + 1} of {settings.members}" if settings.method == "ensemble" else "Training"
    with torch.random.fork_rng([device] if device.type == "cuda" else []), progress(title, settings.epochs) as advance:
        reseed("start")
        network = build_network(settings, classes).to(device)
        run, saved = Run(network, make_optimiser(network, settings)), time.monotonic()
        if checkpoint.exists():
            run.load(checkpoint)
            log.info("%s: resuming after epoch %d.", title, len(run.curve))
        forward, is_first = in_step(network), place()[0] == 0
        while len(run.curve) < min(until or settings.epochs, run.best_epoch + settings.patience):
            reseed(len(run.curve))
            _validate(run, _epoch(run, forward, training, settings, device), validation, settings)
            last = run.curve[-1]
            advance("epoch {epoch}, loss {training:.3f}, validation {validation:.3f}".format(**last))
            if is_first and time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                run.save(checkpoint)
                saved = time.monotonic()
        if is_first:
            run.save(checkpoint)
        if until is not None:
            return run
        network.load_state_dict(run.best)
        reseed("norms")
        _estimate_norms(network, training, settings, device)
    return run


def _epoch(
    run: Run, forward: nn.Module, training: Dataset, settings: VolumetricSettings, device: torch.device
) -> float:
    run.network.train()
    losses = []
    for step, (x, labels, share) in enumerate(training.shuffled(settings, device, *place())):
        done = (len(run.curve) + (step + 0.5) / training.steps(settings)) / settings.epochs
        for group in run.optimiser.param_groups:
            group["lr"] = settings.learning_rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        losses.append(
            training_step(run, augmented(x, labels, settings), labels, len(training), settings, forward, share)
        )
    return averaged(torch.tensor(losses, dtype=torch.float64).mean()).item()


def _validate(run: Run, loss: float, validation: Dataset, settings: VolumetricSettings) -> None:
    """Keep the latest weights that are not clearly worse than the best.

    On a few dozen cases the lowest loss is mostly luck, and often falls in an early, half-trained epoch. So an
    epoch counts as worse only if it is behind by more than the standard error of the paired difference.
    """
    logits = case_logits([run.network], validation, settings, _VALIDATION_DRAWS, settings.seed)
    probabilities = averaged(logits.double().softmax(dim=-1).mean(dim=0)).numpy()
    losses = log_losses(probabilities, validation.labels)
    if not np.isfinite([loss, *losses]).all():
        raise ConvergenceError(f"The loss blew up in epoch {len(run.curve) + 1}. Lower --learning-rate.")
    run.curve.append({"epoch": len(run.curve) + 1, "training": loss, "validation": float(losses.mean())})
    if not run.lowest or losses.mean() < np.mean(run.lowest):
        run.lowest = losses.tolist()
    behind = losses - run.lowest
    if behind.mean() <= behind.std() / math.sqrt(len(behind)):
        run.best = {name: value.detach().to("cpu", copy=True) for name, value in run.network.state_dict().items()}
        run.best_epoch = len(run.curve)


@torch.no_grad()
def _estimate_norms(
    network: nn.Sequential, training: Dataset, settings: VolumetricSettings, device: torch.device
) -> None:
    """Give batch normalisation the statistics that it will meet: of unchanged scans, under drawn weights."""
    network.eval()
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm3d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    passes = 2 if stochastic_layers(network[0]) else 1
    batches = (batch for _ in range(passes) for batch in training.shuffled(settings, device))
    for number, (x, _, _) in enumerate(islice(batches, _NORM_BATCHES)):
        with weights_drawn(network, number):
            network(x)
    network.eval()
