import json
import os
import socket
import subprocess
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings
from making import installed, lacking, with_ball

import bayeslung
from bayeslung.cli import main
from bayeslung.datasets.phantom import chest_phantom
from bayeslung.models.lungs.model import LungModel

if "PYTEST_XDIST_WORKER" in os.environ:  # test processes would otherwise fight over the cores
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["BAYESLUNG_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    return Path(os.environ["BAYESLUNG_CACHE"])


@pytest.fixture(scope="session", autouse=True)
def rough_lungs_once_a_scan():
    """Hundreds of tests read the same few scans."""
    rough, known = LungModel.rough, {}

    def remembered(model, volume):
        key = (zlib.crc32(volume.voxels.tobytes()), volume.grid.shape, volume.grid.spacing_mm.tobytes())
        if key not in known:
            known[key] = replace(rough(model, volume), volume=None)
        return replace(known[key], volume=volume)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LungModel, "rough", remembered)
        yield


@pytest.fixture(scope="session")
def studies(tmp_path_factory):
    """Small phantoms of uneven depth, in one folder a class."""
    folder = tmp_path_factory.mktemp("studies")
    for number in range(30):
        volume = chest_phantom((10 + number % 3, 48, 64), opacities=8 * (number % 2), seed=number).volume
        bayeslung.convert(volume, folder / ("normal", "pneumonia")[number % 2] / f"{number:02d}.nii.gz")
    return folder


@pytest.fixture(scope="session")
def scan_model(studies):
    return bayeslung.train(studies, size=(32, 32, 12), epochs=30, batch=6, method="flipout")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("BAYESLUNG_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        lacking(f"The real data, {folder},")
    return folder.resolve()


@pytest.fixture(scope="session")
def study(data, tmp_path_factory):
    """LIDC-IDRI-0001 unzipped, and its four radiologists' SEG files."""
    folder = tmp_path_factory.mktemp("study")
    with zipfile.ZipFile(data / "scans/lidc-0001-dicom.zip") as archive:
        archive.extractall(folder)
    return folder / "LIDC-IDRI-0001", sorted(folder.rglob("*Segmentation*/*.dcm"))


@pytest.fixture(scope="session")
def real_scan(study):
    return bayeslung.read_scan(study[0])


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def phantom():
    return chest_phantom((70, 125, 170), nodule_mm=16)


@pytest.fixture(scope="session")
def chest():
    """Fine enough to search. On the coarse `phantom`, the vessels break up into dots."""
    return chest_phantom()


@pytest.fixture(scope="session")
def two_nodules():
    """A quick crop of lung, with the outlines of a large nodule and a small one."""
    phantom = chest_phantom((140, 250, 340), nodule_mm=14)
    crop = phantom.volume.crop(np.s_[80:112, 105:170, 68:128])
    volume, small = with_ball(crop, (-84, 28, 36), 8)
    return volume, bayeslung.read_outline(phantom.nodule, volume), small


@pytest.fixture(scope="session")
def patients():
    """A table whose outcome follows a known rule, with `width` a noisy copy of `size`."""
    random = np.random.default_rng(0)
    size, group = random.normal(10, 3, 300), random.choice(["left", "right", "both"], 300)
    risk = 1 / (1 + np.exp(-(0.7 * (size - 10) + 1.5 * (group == "both") - 0.5)))
    return pd.DataFrame(
        {
            "patient_id": [f"{number:04d}" for number in range(300)],
            "size": size.round(1),
            "width": (size + random.normal(0, 0.5, 300)).round(1),
            "age": random.integers(50, 80, 300),
            "side": group,
            "label": np.where(random.random(300) < risk, "malignant", "benign"),
        }
    )


@pytest.fixture(scope="session")
def small_model(patients):
    return bayeslung.train(patients, hidden=(8,))


@pytest.fixture
def pacs(monkeypatch):
    from desk import Pacs

    monkeypatch.setattr("bayeslung.hospital.network.send", (remembering := Pacs()).send)
    return remembering


@pytest.fixture
def orthanc(free_port, tmp_path):
    """A client of its own API, and its DICOM port. It has DICOMweb too, and answers queries from anyone."""
    ports = {"HttpPort": free_port(), "DicomPort": free_port()}
    folders = dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(tmp_path / "orthanc"))
    allowed = dict.fromkeys(("DicomAlwaysAllowFind", "DicomAlwaysAllowGet"), True)
    settings = {"DicomAet": "PACS", "RemoteAccessAllowed": False, "SyncStorageArea": False}
    plugins = {"Plugins": ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"], "DicomWeb": {"Enable": True}}
    (tmp_path / "orthanc.json").write_text(json.dumps(ports | folders | allowed | settings | plugins))
    with subprocess.Popen([installed("Orthanc"), tmp_path / "orthanc.json"], stderr=subprocess.DEVNULL) as process:
        transport = httpx.HTTPTransport(retries=8)
        with httpx.Client(base_url=f"http://127.0.0.1:{ports['HttpPort']}", transport=transport, timeout=120) as client:
            yield client, ports["DicomPort"]
        process.kill()


@pytest.fixture
def desk(pacs, tmp_path):
    from desk import Desk

    return Desk(tmp_path / "data")


@pytest.fixture
def run(capsys):
    """Run the command line; returns the exit status, stdout and stderr."""

    def run_command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run_command


def pytest_collection_modifyitems(items):
    """The manual's examples take minutes. Started late, they would leave the other process idle at the end."""
    items.sort(key=lambda item: item.name != "test_every_example_and_command_runs")
