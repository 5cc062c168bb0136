import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import bayeslung
from bayeslung.models.volumetric.layers.base import Stochastic
from bayeslung.models.volumetric.layers.conversion import VARIATIONAL, kl_divergence, weights_drawn
from bayeslung.models.volumetric.networks import build_network, paper
from bayeslung.models.volumetric.networks.compact import _Contrast
from bayeslung.models.volumetric.networks.fused import convolve_and_pool, of_image_quickly
from bayeslung.models.volumetric.settings import BACKBONES, VolumetricSettings


def build(**settings):
    torch.manual_seed(0)
    return build_network(VolumetricSettings.of(**settings), 2)


@pytest.mark.parametrize(("name", "count"), [("baseline", 1_352_897), ("tuned", 5_006_209)])
def test_the_papers_networks_have_the_parameters_that_keras_counts(name, count):
    state = build(network=name, method="deterministic").state_dict()
    assert sum(value.numel() for key, value in state.items() if "num_batches" not in key) == count


@given(st.tuples(*[st.integers(4, 15)] * 3), st.sampled_from([1, 2, 9]))
def test_the_fused_path_matches_pytorch_in_value_and_gradient(shape, channels):
    torch.manual_seed(0)
    sizes = [(2, channels, *shape), (2, 5, channels, 3, 3, 3), (5,)]
    x, weights, bias = inputs = [torch.randn(size, dtype=torch.float64, requires_grad=True) for size in sizes]
    plain = torch.stack([functional.conv3d(case, weight, bias) for case, weight in zip(x, weights, strict=True)])
    plain, fused = functional.max_pool3d(plain.relu(), 2), convolve_and_pool(x, weights.unbind(), bias)
    torch.testing.assert_close(fused, plain)
    direction = torch.randn_like(plain)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, direction) for y in (fused, plain)))


@pytest.mark.parametrize("method", ["deterministic", "reparameterization"])
def test_a_whole_network_is_the_same_fused_and_plain_in_single_precision(method, monkeypatch):
    network = build(network="tuned", filters=(16, 16, 16), dropout=0, method=method, layers="all")
    x, results = torch.rand(2, 1, 46, 47, 50).clamp(0.3, 1), []
    monkeypatch.setattr(paper, "HAS_BFLOAT16", False)
    for fused in (True, False):
        monkeypatch.setattr(paper, "is_worthwhile", lambda x, fused=fused: fused)
        own = copy.deepcopy(network)
        torch.manual_seed(1)
        output = own(x)
        output.square().sum().backward()
        results.append((output, torch.cat([parameter.grad.flatten() for parameter in own.parameters()])))
    torch.testing.assert_close(results[0][0], results[1][0], atol=1e-3, rtol=0)
    assert (results[0][1] - results[1][1]).norm() < 0.01 * results[1][1].norm()


@pytest.mark.parametrize(("name", "method"), list(zip(BACKBONES, [*VARIATIONAL, "flipout", "mc-dropout"], strict=True)))
def test_every_layer_of_a_backbone_becomes_bayesian_and_trains(name, method):
    network = build(network=name, method=method, layers="all", **({"filters": (8,)} if "resnet" in name else {}))
    weighted = [module for module in network.modules() if isinstance(module, nn.Conv3d | nn.Linear)]
    wrapped = [module for module in network.modules() if isinstance(module, Stochastic)]
    if method != "mnf":  # whose flows have dense layers of their own
        assert len(weighted) - len(wrapped) == (method == "mc-dropout")
    x = torch.rand(2, 1, 32, 32, 32)
    (network(x).square().sum() + kl_divergence(network)).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    network.eval()
    with torch.no_grad(), weights_drawn(network, 0):
        torch.testing.assert_close(network(x)[:1], network(x[:1]), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("slices", [1, 2, 5])
def test_compact_takes_any_depth(slices):
    output = build().eval()(torch.rand(3, 3, slices, 32, 32))
    assert output.shape == (3, 1)
    assert output.isfinite().all()


@pytest.mark.skipif(not paper.HAS_BFLOAT16, reason="needs a processor with bfloat16")
def test_reduced_precision_moves_no_mean_probability_by_a_hundredth(studies, monkeypatch):
    settings = {"network": "tuned", "filters": (16, 16, 32), "size": (46, 46, 46), "epochs": 6, "batch": 4}
    model = replace(bayeslung.train(studies, method="deterministic", **settings), temperature=0.15)
    quick = bayeslung.predict(model, studies).mean
    monkeypatch.setattr(paper, "HAS_BFLOAT16", False)
    assert np.ptp(quick[:, 1]) > 0.3
    assert 0 < np.abs(quick - bayeslung.predict(model, studies).mean).max() < 0.01


def test_the_contrast_channel_and_its_gradient_are_those_of_the_formula():
    torch.manual_seed(0)
    x = torch.rand(3, 2, 4, 10, 11, dtype=torch.float64)
    x[2, 1] /= 2  # no voxel is surely lung
    image, region = x.requires_grad_()[:, 0], x[:, 1].detach()
    usual = torch.where(region > 0.5, image, torch.nan)[..., ::3, ::3].flatten(1).nanmedian(dim=1).values
    contrast = 20 * (image - usual.nan_to_num().view(-1, 1, 1, 1))
    signed = torch.where(contrast > 0, contrast.abs().log1p(), -(-contrast.clamp(max=0)).log1p())
    expected, found = signed * region / 3, _Contrast.apply(image, region, 20)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(one, image, weights)[0] for one in (found, expected)))


def test_the_first_block_in_bfloat16_has_nearly_the_values_and_gradients_of_single_precision():
    torch.manual_seed(0)
    x, results = torch.rand(2, 1, 16, 30, 30), []
    weights, bias = inputs = (torch.randn(2, 8, 1, 3, 3, 3, requires_grad=True), torch.randn(8, requires_grad=True))
    for block in (of_image_quickly, convolve_and_pool):
        y = block(x, weights.unbind(), bias)
        results.append((y, *torch.autograd.grad(y.square().mean(), inputs)))
    for quick, exact in zip(*results, strict=True):
        assert (quick - exact).norm() < 0.01 * exact.norm()
