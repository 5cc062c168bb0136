import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from making import save_nifti, shape_in_lung

import bayeslung
from bayeslung import InputError, load_model, predict, train
from bayeslung.datasets.phantom import chest_phantom
from bayeslung.evaluation.temperature import fit_temperature
from bayeslung.models.volumetric import training
from bayeslung.models.volumetric.settings import METHODS
from bayeslung.prediction import softmax
from bayeslung.tables.splitting import split_patients

QUICK = {"size": (32, 32, 12), "epochs": 3, "batch": 6, "members": 2}


@pytest.fixture
def table(studies):
    files = sorted(studies.rglob("*.nii.gz"), key=lambda path: path.name)
    split = ["train"] * 20 + ["val"] * 6 + ["test"] * 4
    return pd.DataFrame({"image": files, "label": [path.parent.name for path in files], "split": split})


@pytest.mark.slow
def test_the_whole_path_on_a_mosmed_style_folder(run, tmp_path):
    for number, grade in enumerate([0] * 6 + [1] + [2, 3] * 3):
        volume = chest_phantom((40, 512, 512), opacities=10 * grade, seed=number).volume
        bayeslung.convert(volume, tmp_path / f"studies/CT-{grade}/study_{number:04d}.nii")
    model, classes = tmp_path / "covid.bayeslung", ["--classes", "normal=CT-0", "--classes", "pneumonia=CT-2,CT-3"]
    status, out, notes = run("train", tmp_path / "studies", *classes, "--epochs", 8, "--members", 2, "-o", model)
    assert status == 0
    assert "pneumonia (CT-2, CT-3)" in out
    assert "8 for training, 2 for validation, 2 for test" in notes
    scan = tmp_path / "ill.nii.gz"
    ill = chest_phantom((40, 512, 512), opacities=25, seed=99)
    bayeslung.convert(ill.volume, scan)
    assert run("predict", model, scan, "-o", tmp_path / "out.csv")[0] == 0
    (row,) = pd.read_csv(tmp_path / "out.csv").itertuples()
    assert (row.image, row.prediction) == ("ill.nii.gz", "pneumonia")
    assert row.p_pneumonia_low < row.p_pneumonia < row.p_pneumonia_high
    assert run("assess", scan, "--model", model, "--pneumonia", "-o", tmp_path / "out")[0] == 0
    assessment = json.loads((tmp_path / "out/assessment.json").read_text())
    assert assessment["models"]["covid"]["pneumonia"]["mean"] == pytest.approx(row.p_pneumonia, abs=1e-5)
    drawn = ill.opacities[ill.lungs > 0].mean()
    assert assessment["pneumonia"]["share"] == pytest.approx(drawn, abs=0.05)
    assert assessment["nodules"] == []
    assert "presumes a viral pneumonia" in (tmp_path / "out/report.html").read_text()
    shutil.rmtree(tmp_path / "studies")


def test_a_model_learns_and_reports_on_its_test_cases(scan_model):
    assert scan_model.card.diagnostics["test"]["auc"] == 1
    curve = scan_model.card.diagnostics["history"][0]["curve"]
    assert curve[-1]["training"] < curve[0]["training"] / 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layers", ["head", "all"])
def test_each_method_reloads_to_the_same_draws_alone_and_in_a_batch(table, tmp_path, method, layers):
    model = train(table, tmp_path / "model", **QUICK | {"epochs": 1}, method=method, layers=layers, draws=5)
    draws = predict(model, table[:7]).draws
    assert len(np.unique(draws[:, 0, 1])) == {"deterministic": 1, "ensemble": 2}.get(method, 5)
    np.testing.assert_array_equal(predict(load_model(tmp_path / "model"), table[:7]).draws, draws)
    np.testing.assert_allclose(predict(model, table[:7].sort_values("label")[4:5]).draws[:, 0], draws[:, 1], atol=1e-5)
    np.testing.assert_allclose(predict(model, table.iloc[[0, 3, 6]]).draws, draws[:, ::3], atol=1e-5)


def test_a_killed_run_resumes_to_the_same_model(table, monkeypatch, cache):
    settings = QUICK | {"method": "mnf", "epochs": 4}
    expected, epochs, epoch = train(table, **settings), [], training._epoch

    def dying(run, *rest):
        epochs.append(len(run.curve))
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return epoch(run, *rest)

    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training, "_epoch", dying)
    with pytest.raises(KeyboardInterrupt):
        train(table, **settings)
    resumed = train(table, **settings)
    assert epochs == [0, 1, 2, 2, 3]
    np.testing.assert_array_equal(predict(resumed, table).draws, predict(expected, table).draws)
    assert not list((cache / "checkpoints").iterdir())


def test_training_stops_when_the_validation_cases_clearly_get_worse(table):
    swapped = table.label.map({"normal": "pneumonia", "pneumonia": "normal"})
    misled = table.assign(label=swapped.where(table.split == "val", table.label))
    (run,) = train(misled, **QUICK | {"epochs": 40}, method="deterministic", patience=3).card.diagnostics["history"]
    assert len(run["curve"]) == run["best_epoch"] + 3 < 25


def test_the_test_cases_change_nothing_in_the_model(table):
    other = table.assign(label=table.label.where(table.split != "test", "normal"))
    first, second = (train(rows, **QUICK, method="deterministic") for rows in (table, other))
    assert (first.temperature, first.card.threshold) == (second.temperature, second.card.threshold)
    np.testing.assert_equal(first.members, second.members)


def test_a_users_split_may_not_share_a_patient(table):
    with pytest.raises(InputError, match="Patient 0 is in both training and validation"):
        train(table.assign(patient_id=np.arange(30) % 20), **QUICK)


def test_the_split_is_by_patient_and_by_class():
    patients = np.repeat(np.arange(200), 2)
    labels = (patients % 4 == 0).astype(int)
    part = split_patients(labels, patients, (70, 10, 20), 0)
    assert (part[::2] == part[1::2]).all()
    assert np.bincount(part[labels == 1]).tolist() == [70, 10, 20]


def test_a_scan_unlike_the_training_scans_is_flagged(scan_model, phantom):
    assert "the scan has 70 slices, and the training scans had 10 to 12" in scan_model.predict(phantom.volume).review[0]
    without_wall = phantom.volume.crop((slice(30, 40), slice(40, 90), slice(30, 140)))
    assert "no lungs could be outlined" in scan_model.predict(without_wall).review[0]


def test_a_network_of_nodules_is_applied_to_each_nodule_by_assess(phantom, tmp_path):
    rows = []
    for number, radius in enumerate(np.linspace(2, 9, 30)):
        volume, outline = shape_in_lung(lambda z, y, x, r=radius: x**2 + y**2 + z**2 < r**2, (2, 1, 1), half_mm=14)
        image = save_nifti(tmp_path / f"{number}.nii", volume.voxels, volume.grid)
        mask = save_nifti(tmp_path / f"{number}m.nii", outline.on_scan(), volume.grid)
        rows.append({"image": image, "mask": mask, "label": "small" if radius < 4.5 else "wide"})
    model = train(pd.DataFrame(rows), network="compact", method="mnf", epochs=25, batch=7)
    (nodule,) = bayeslung.assess(phantom.volume, mask=phantom.nodule, model=model).nodules
    assert nodule.models["model"]["wide"].mean > 0.7
    found, *_ = bayeslung.assess(phantom.volume.crop(np.s_[40:56, 45:85, 30:70]), model=model).nodules
    assert (found.origin, found.models["model"]["wide"].mean > 0.7) == ("detected", True)


def test_the_temperature_undoes_overconfidence_and_stays_finite_without_errors():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.5, (1, 4000, 2))
    labels = (random.random(4000) < softmax(logits)[0, :, 1]).astype(int)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.08)
    assert fit_temperature(logits[:, :20], logits[0, :20].argmax(axis=1)) > 0.3


@pytest.mark.slow
def test_tune_resumes_to_the_same_search_without_opening_the_test_scans(table, run, tmp_path):
    table.loc[table.split == "test", "image"] = [tmp_path / f"absent-{n}.nii" for n in range(4)]
    table.to_csv(tmp_path / "table.csv", index=False)
    command = ["tune", tmp_path / "table.csv", "--size", "32x32x8", "--epochs", 3, "--pooling", "max"]
    command += ["--no-pretrained", "--trials"]
    for trials, folder in ((2, "resumed"), (4, "resumed"), (4, "at-once")):
        assert run(*command, trials, "-o", tmp_path / folder)[0] == 0
    resumed, at_once = (pd.read_csv(tmp_path / folder / "trials.csv") for folder in ("resumed", "at-once"))
    pd.testing.assert_frame_equal(resumed, at_once)
    assert resumed.learning_rate.nunique() == 4
    assert "other data or settings" in run(*command, 5, "--seed", 1, "-o", tmp_path / "resumed")[2]

    table[:26].to_csv(tmp_path / "table.csv", index=False)
    best = ["--settings", tmp_path / "resumed/best.toml", "--method", "deterministic"]
    assert run("train", tmp_path / "table.csv", *best, "-o", tmp_path / "model")[0] == 0
    settings = load_model(tmp_path / "model").settings
    assert (settings.pooling, settings.pretrained) == ("max", False)
    assert settings.learning_rate == pytest.approx(resumed.learning_rate[resumed.validation_loss.idxmin()])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_gives_the_same_draws_on_the_cpu(table):
    model = train(table, **QUICK, method="mnf", layers="all", device="cuda")
    np.testing.assert_allclose(predict(model, table).draws, predict(model, table, device="cpu").draws, atol=0.01)
