from dataclasses import asdict, replace

import highdicom
import numpy as np
import pydicom
import pytest
from desk import LARGE, Desk
from fhir.resources.R4B.bundle import Bundle
from making import ct_slices, dice, save_slices, verify_dicom
from scipy import ndimage

from bayeslung import InputError, assess, read_scan
from bayeslung.datasets.phantom import chest_phantom
from bayeslung.measure.effusion import has_effusion
from bayeslung.measure.lung_maps import Tissue
from bayeslung.measure.lungs import LEFT, RIGHT
from bayeslung.models.lungs.finding import lung_maps, rough_lungs
from bayeslung.scans.reading import read_labels


@pytest.fixture(scope="module")
def ill():
    return chest_phantom((35, 125, 170), nodule_mm=18, opacities=12)


@pytest.fixture(scope="module")
def written(ill, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pneumonia")
    scan = save_slices(ct_slices(ill.volume), folder / "ct")
    return folder, assess(scan, folder, mask=ill.nodule, pneumonia=True, export=["dicom", "fhir"])


def test_the_share_and_its_maps_are_those_that_were_drawn(ill, written):
    folder, assessment = written
    found, truth = assessment.pneumonia, ill.opacities.sum() / np.count_nonzero(ill.lungs)
    assert found.share_low < truth < found.share_high
    assert found.share == pytest.approx(truth, abs=0.03)
    assert found.ground_glass_share > 10 * found.consolidation_share
    tissues, uncertainty = (read_labels(folder / f"{name}.nii.gz")[0] for name in ("opacities", "opacity_uncertainty"))
    assert dice(tissues == Tissue.GROUND_GLASS, ill.opacities) > 0.85
    assert not np.isin(tissues[ill.nodule.on_scan()], (Tissue.GROUND_GLASS, Tissue.CONSOLIDATION)).any()
    is_wrong = np.isin(tissues, (Tissue.GROUND_GLASS, Tissue.CONSOLIDATION)) != ill.opacities
    assert uncertainty[is_wrong].mean() > 3 * uncertainty[~is_wrong & (ill.lungs > 0)].mean()
    assert f"severity score {found.severity_score} of 25" in assessment.text.impression
    assert "Right lower lobe" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_seg_the_structured_report_and_fhir_carry_it(ill, written):
    folder, assessment = written
    found, volume = assessment.pneumonia, read_scan(folder / "ct")
    assert verify_dicom(folder / "seg.dcm") == verify_dicom(folder / "sr.dcm") == []
    segmentation = highdicom.seg.segread(folder / "seg.dcm")
    assert segmentation.get_segment_description(2).segmented_property_type.meaning == "Ground glass opacity"
    images = [pydicom.dcmread(path) for path in (folder / "ct").iterdir()]
    uids = [one.SOPInstanceUID for one in sorted(images, key=lambda one: one.InstanceNumber)]
    glass = segmentation.get_pixels_by_source_instance(uids, [2], assert_missing_frames_are_empty=True)[..., 0] > 0
    assert dice(glass, read_labels(folder / "opacities.nii.gz")[0] == Tissue.GROUND_GLASS) == 1
    assert len(assess(volume, mask=folder / "seg.dcm").nodules) == 1  # its opacities are no nodules

    wanted = {
        "Opacified share of the lungs": 100 * found.share,
        "Opacified share, high end of 95% interval": 100 * found.share_high,
        "Opacified share of the left lower lobe": 100 * found.lobes["LLL"],
        "Chance of grade CT-1": 100 * found.grade_chances["CT-1"],
        "CT severity score, of 25": found.severity_score,
    }
    (group,) = highdicom.sr.srread(folder / "sr.dcm").content.get_image_measurement_groups()
    in_report = {one.name.meaning: one.value for one in group.get_measurements()}
    observation = Bundle.model_validate_json((folder / "fhir.json").read_bytes()).entry[-2].resource
    parts = [one for one in (observation, *observation.component) if one.valueQuantity]
    in_bundle = {one.code.text: float(one.valueQuantity.value) for one in parts}
    assert in_report == pytest.approx(in_bundle)
    assert {name: in_report[name] for name in wanted} == pytest.approx(wanted, abs=0.01)
    assert group.get_qualitative_evaluations()[0].value.meaning == found.grade


def test_maps_of_an_earlier_run_do_not_stay_beside_another_patients_report(ill, phantom, tmp_path):
    assess(ill.volume.crop(np.s_[15:20, 0:125, 0:170]), tmp_path, pneumonia=True)
    assert len(list(tmp_path.glob("opacit*.nii.gz"))) == 2
    assess(phantom.volume, tmp_path, mask=phantom.nodule)
    assert not list(tmp_path.glob("*.nii.gz"))


def test_the_dashboard_gives_the_same_result_and_follows_the_accepted_nodules(ill, desk):
    case = desk.upload(ct_slices(ill.volume))
    assert desk.get(case)["assessment"]["pneumonia"] is None
    alone = desk.patch(case, pneumonia=True)["assessment"]["pneumonia"]
    assert alone == asdict(assess(ill.volume, pneumonia=True).pneumonia)
    assert [one.SegmentLabel for one in desk.dicom(case, "seg.dcm").SegmentSequence][:1] == ["Ground glass"]
    assert {one["kind"] for one in desk.get(f"{case}/slices/coronal/70/marks")["overlays"]} == {
        "opacities",
        "uncertainty",
    }
    assert b"Severity score" in desk.get(f"{case}/report")

    in_a_patch = ill.volume.grid.to_patient(np.argwhere(ndimage.binary_erosion(ill.opacities))[0]).tolist()
    marked = desk.ask("POST", f"{case}/nodules", 201, json={"at": in_a_patch, "insist": True})["assessment"]
    assert marked["pneumonia"]["share"] < alone["share"]
    assert desk.ask("DELETE", f"{case}/nodules/1")["assessment"]["pneumonia"] == alone
    assert desk.patch(case, pneumonia=False)["assessment"]["pneumonia"] is None


def test_a_site_can_grade_every_scan_and_still_reads_one_that_it_cannot(ill, two_nodules, pacs, tmp_path):
    desk = Desk(tmp_path, grades=True)
    whole, crop = desk.receive(ct_slices(ill.volume)), desk.upload(ct_slices(two_nodules[0]))
    assert desk.get(whole)["next_step"] == "Opacities: CT-1"
    assert (len(pacs.of("SEG")), len(pacs.of("SR"))) == (1, 1)
    assert "opacities were not measured" in desk.review(crop)
    assert desk.click(crop, LARGE)
    assert "whole chest" in desk.patch(crop, 422, pneumonia=True)["detail"]
    assert desk.get(desk.upload(ct_slices(ill.volume), pneumonia="No"))["assessment"]["pneumonia"] is None


@pytest.mark.parametrize(("name", "least_dice"), [("covid-1", 0.7), ("covid-2", 0.7)])
def test_real_lesions_are_found(data, name, least_dice):
    maps = lung_maps(read_scan(data / f"scans/{name}.nii.gz"))
    truth = read_labels(data / f"scans/{name}-labels.nii.gz")[0]
    assert dice(maps.lungs.on_scan(maps.lungs.labels > 0), truth > 0) > 0.95
    assert dice(maps.lungs.on_scan(maps.is_opaque), truth == 2) > least_dice


def test_a_real_cancer_is_no_pneumonia(real_scan):
    found = assess(real_scan, pneumonia=True)
    assert (found.pneumonia.grade, found.pneumonia.fluid_ml < 20) == ("CT-0", True)
    assert found.pneumonia.mass_ml > 2.5  # about 3, and a little more or less with bfloat16


def test_a_real_effusion_is_found_on_its_own_side(data):
    lungs = rough_lungs(read_scan(data / "scans/nsclc-002.nii.gz"))
    assert [has_effusion(lungs, side) for side in (RIGHT, LEFT)] == [True, False]


def test_gas_in_the_bowel_is_no_lung(data):
    chest = read_scan(data / "scans/normal.nii.gz")
    lowest = chest.voxels[0]
    y, x = (np.indices(lowest.shape).T - np.argwhere(lowest > -300).mean(axis=0)).T * chest.grid.spacing_mm[1]
    abdomen = np.where(ndimage.binary_fill_holes(lowest > -500), lowest.clip(-100), lowest)[None].repeat(30, 0)
    abdomen[4:24, np.hypot(y + 10, abs(x) - 95) < 22] = -980
    abdomen[18:24, (abs(y + 45) < 22) & (abs(x) < 105)] = -980

    def graded(voxels):
        return assess(replace(chest, voxels=voxels, grid=replace(chest.grid, shape=voxels.shape)), pneumonia=True)

    alone, above = graded(chest.voxels).pneumonia, graded(np.concatenate([abdomen, chest.voxels])).pneumonia
    assert (alone.grade, above.grade, alone.severity_score) == ("CT-0", "CT-0", 0)
    assert above.lung_ml == pytest.approx(alone.lung_ml, rel=0.01)
    with pytest.raises(InputError, match="Give a"):
        graded(abdomen)


def test_the_bases_alone_are_refused(data, run, tmp_path):
    status, _, error = run("assess", data / "whole-scans/abdomen.nii.gz", "--pneumonia", "-o", tmp_path / "out")
    assert (status, "too little to grade" in " ".join(error.split()), (tmp_path / "out").exists()) == (2, True, False)


def test_a_field_of_view_that_cuts_the_lungs_keeps_the_rest_and_is_flagged(data):
    volume = read_scan(data / "scans/community-pneumonia.nii.gz")
    centre = np.argwhere(ndimage.binary_erosion(volume.voxels > -500)).mean(axis=0)[1:]
    is_seen = np.linalg.norm(np.indices(volume.grid.shape[1:]).T - centre, axis=-1).T * volume.grid.spacing_mm[1] < 110
    lungs = lung_maps(volume).lungs
    seen_ml = np.count_nonzero(lungs.on_scan(lungs.labels) * is_seen) * volume.grid.voxel_mm3 / 1000
    found = assess(replace(volume, voxels=np.where(is_seen, volume.voxels, -1024)), pneumonia=True)
    assert found.pneumonia.share == pytest.approx(
        lung_maps(volume).is_opaque.sum() / (lungs.labels > 0).sum(), abs=0.01
    )
    assert 0.8 * seen_ml < found.pneumonia.lung_ml < seen_ml  # cystic lung that is cut open is in part taken for air
    assert any("field of view" in reason for reason in found.review)
