import pytest
import torch

from bayeslung.models.precision import half_precision


@pytest.mark.parametrize("is_native", [False, True])
def test_a_gpu_that_only_emulates_bfloat16_keeps_single_precision(monkeypatch, is_native):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: is_native or including_emulation
    )
    with half_precision(torch.device("cuda")):
        assert torch.is_autocast_enabled("cuda") == is_native
