import numpy as np
import pytest
import torch
from making import shape_in_lung
from scipy import ndimage

import bayeslung
from bayeslung import InputError
from bayeslung.models.detector import search
from bayeslung.models.detector.model import Detector, Member
from bayeslung.models.detector.patches import Patch, turned
from bayeslung.models.detector.scenes import Lesion, Material, Scene, Specimen
from bayeslung.models.detector.training import Trainer
from bayeslung.models.detector.views import View
from bayeslung.models.file import shipped_path
from bayeslung.models.lungs.finding import rough_lungs

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("seed", range(4))
def test_a_view_is_scipys_interpolation(seed):
    random = np.random.default_rng(seed)
    voxels, spacing = random.normal(size=(20, 30, 40)).astype(np.float32), random.uniform(0.9, 2.5, 3)
    view = View(random.uniform(0, 30, 3), turned(0.8, random), (6, 8, 10))
    places = view.to_place(np.moveaxis(np.indices(view.shape), 0, -1)) / spacing
    expected = ndimage.map_coordinates(voxels, np.moveaxis(places, -1, 0), order=1, mode="grid-constant", cval=-3)
    np.testing.assert_allclose(view.of(voxels, spacing, -3), expected, atol=1e-3)


def test_a_coarse_view_keeps_things_in_their_place():
    ramp = np.broadcast_to(np.arange(200, dtype=np.int16), (9, 9, 200))
    seen = View(np.array([4, 4, 50.0]), np.diag([1, 1, 3.0]), (2, 2, 8)).of(ramp, np.array([1, 1, 0.5]))
    np.testing.assert_allclose(seen[0, 0], 100 + 6 * (np.arange(8) - 3.5), atol=1e-3)


def test_a_planted_nodule_keeps_its_size_and_density(phantom):
    specimen = Specimen.cut_out(*shape_in_lung(lambda z, y, x: z**2 + y**2 + x**2 < 36))
    scene = Scene.of(phantom.volume, [])
    place = phantom.volume.grid.to_index(np.array([85, 30, 20])) * scene.spacing_mm
    patch = Patch.of(scene, View(place, np.eye(3), (32, 32, 32)))
    mask = patch.plant(specimen, place, 1.0, 1.0, np.random.default_rng(0))
    assert float(mask.sum()) == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.3)
    assert ndimage.center_of_mass(mask.numpy()) == pytest.approx([15.5] * 3, abs=0.5)
    assert float(patch.hounsfield[14:18, 14:18, 14:18].mean()) == pytest.approx(40, abs=40)


def test_slabs_give_what_the_whole_scan_does(phantom, monkeypatch):
    def peaks():
        networks = [Detector.load().members[0].search]
        found = search.find_peaks(networks, phantom.volume, rough_lungs(phantom.volume), torch.device("cpu"))
        return {tuple(one.place_mm): one.logits[0] for one in found if one.logits[0] > 3}

    whole = peaks()
    monkeypatch.setattr(search, "_SLAB_VOXELS", 1)
    assert whole
    assert peaks() == pytest.approx(whole, abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_training_learns_and_its_file_opens(phantom, tmp_path, device):
    slab = phantom.volume.crop(np.s_[38:58, 0:125, 0:170])
    scene = Scene.of(slab, [Lesion.outlined(bayeslung.read_outline(phantom.nodule, slab))])
    material = Material([scene], [], [Specimen.cut_out(phantom.volume, phantom.nodule)])
    torch.manual_seed(0)
    trainer = Trainer(material, np.random.default_rng(0), torch.device(device))
    member = Member(trainer.search_network(3), trainer.look_network(45))
    trainer.sharpen(member.search, member.look, 6)
    trainer.broaden(member.search, member.look, 2, 6)
    Detector([member], threshold=0.3).save(tmp_path / "own")
    own = Detector.load(tmp_path / "own")
    assert own.threshold == 0.3
    assert own.look_at(phantom.volume, phantom.nodule.centre_mm).diameter_mm == pytest.approx(16, abs=5)


def test_another_kind_of_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="finds no nodules"):
        Detector.load(shipped_path("nlst-risk"))
    with pytest.raises(InputError, match="no detector file"):
        Detector.load(tmp_path / "none")


@pytest.mark.parametrize("device", ["meta", "mps", "gpu", "cuda:99"])
def test_a_device_that_cannot_search_is_refused(phantom, device):
    with pytest.raises(InputError, match=device):
        Detector.load(device=device).look_at(phantom.volume, phantom.nodule.centre_mm)


@NEEDS_GPU
def test_a_gpu_finds_what_the_cpu_does(phantom):
    lungs = rough_lungs(phantom.volume)
    cpu, gpu = (Detector.load(device=name).sightings(phantom.volume, lungs)[0] for name in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.look.middle_mm, cpu.look.middle_mm, atol=1)
