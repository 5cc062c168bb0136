import subprocess
import sys

import numpy as np
import pytest
import torch

import bayeslung

SETTINGS = """
size = [32, 32, 8]
epochs = 3
batch = 6
method = "reparameterization"
tempering = 1.0
augment = []
dropout = 0.0
pretrained = false
"""


def torchrun(processes, port):
    options = [f"--nproc-per-node={processes}", "--master-addr=127.0.0.1", f"--master-port={port}"]
    return [sys.executable, "-m", "torch.distributed.run", *options, "-m", "bayeslung"]


def test_two_processes_train_the_model_that_one_does_with_the_kl_counted_once(studies, run, free_port, tmp_path):
    (tmp_path / "settings.toml").write_text(SETTINGS)
    command = ["train", studies, "--settings", tmp_path / "settings.toml", "--device", "cpu", "-o"]
    subprocess.run([*torchrun(2, free_port()), *command, tmp_path / "two"], check=True)
    assert run(*command, tmp_path / "one")[0] == run(*command, tmp_path / "doubled", "--tempering", 2)[0] == 0
    one, two, doubled = (bayeslung.predict(tmp_path / name, studies).draws for name in ("one", "two", "doubled"))
    assert np.abs(two - one).max() < 0.1 * np.abs(doubled - one).max()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_more_processes_than_gpus_are_refused(studies, free_port, tmp_path):
    (tmp_path / "settings.toml").write_text(SETTINGS)
    command = ["train", studies, "--settings", tmp_path / "settings.toml", "-o", tmp_path / "model"]
    launch = torchrun(torch.cuda.device_count() + 1, free_port())
    assert "needs a GPU of its own" in subprocess.run([*launch, *command], capture_output=True, text=True).stderr
