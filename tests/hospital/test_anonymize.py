import datetime

import numpy as np
import pydicom
import pytest
from making import ct_slices, save_slices, verify_dicom
from pydicom import Dataset
from pydicom.datadict import DicomDictionary

import bayeslung

NAME = "Quixote"


def plant(dataset, depth=0):
    """The name in every attribute of the standard that can hold text, in private ones, and in nested sequences."""
    for tag, (vr, _, _, _, keyword) in DicomDictionary.items():
        if (
            vr in ("LO", "LT", "PN", "SH", "ST", "UC", "UT", "AE", "UR")
            and 2 < tag >> 16 < 0x5000
            and keyword != "PatientID"
        ):
            dataset.add_new(tag, vr, f"Dr{NAME}" if tag % 2 else NAME)
    dataset.private_block(0x0029, NAME, create=True).add_new(1, "OB", NAME.encode() + b" ")
    dataset.add_new(0x60004000, "LT", NAME)
    dataset.BodyPartExamined, dataset.EncapsulatedDocument = NAME.upper(), NAME.encode() + b" "
    if depth < 2:
        dataset.ReferencedImageSequence, dataset.AnatomicRegionSequence = (
            [plant(Dataset(), depth + 1)],
            [plant(Dataset(), 2)],
        )
    return dataset


@pytest.fixture
def small(phantom):
    return phantom.volume.crop(np.s_[30:33, 0:125, 0:170])


def test_a_name_planted_anywhere_is_in_no_byte_or_path(small, run, tmp_path):
    slices = ct_slices(small)
    for one in slices:
        plant(one).PatientID, one.preamble = f"{NAME}-7", NAME.encode().ljust(128)
        one.file_meta.SourceApplicationEntityTitle = NAME
    save_slices(slices, tmp_path / "in" / NAME)
    (tmp_path / "in" / f"{NAME}.txt").write_text(NAME)
    status, out, error = run("anonymize", tmp_path / "in", "-o", tmp_path / "out", "--key", tmp_path / "key")
    files = list((tmp_path / "out").rglob("*.dcm"))
    assert (status, len(files), (tmp_path / "key").stat().st_mode & 0o077) == (0, 3, 0)
    everything = b"".join(str(file).encode() + file.read_bytes() for file in files) + (out + error).encode()
    for secret in (NAME.lower(), slices[0].SOPInstanceUID, slices[0].StudyInstanceUID, slices[0].FrameOfReferenceUID):
        assert secret.encode() not in everything.lower()
    np.testing.assert_array_equal(bayeslung.read_scan(tmp_path / "out").voxels, small.voxels)


def test_a_key_gives_the_same_pseudonyms_on_every_run_and_keeps_the_days_between_scans(small, tmp_path):
    def copies(date, key, patient="P1"):
        slices = ct_slices(small)
        for one in slices:
            one.StudyDate, one.PatientID, one.PatientAge, one.PatientSex = date, patient, "093Y", "F"
        source = save_slices(slices, tmp_path / f"in-{date}-{key}-{patient}")
        runs = [bayeslung.anonymize(source, tmp_path / name, key=tmp_path / key, keep_age_sex=True) for name in "ab"]
        assert runs[0][0].read_bytes() == runs[1][0].read_bytes()
        return pydicom.dcmread(runs[0][0])

    first, second, other_key, other = (
        copies("20200229", "k"),
        copies("20210301", "k"),
        copies("20200229", "l"),
        copies("20200229", "k", "P2"),
    )
    assert first.PatientID == second.PatientID not in (other_key.PatientID, other.PatientID, "P1")
    assert first.StudyDate != "20200229"
    assert (datetime.date.fromisoformat(second.StudyDate) - datetime.date.fromisoformat(first.StudyDate)).days == 366
    assert (first.PatientIdentityRemoved, first.PatientAge, first.PatientSex) == ("YES", "090Y", "F")
    assert [item.CodeValue for item in first.DeidentificationMethodCodeSequence] == ["113100", "113107", "113108"]


def test_burned_in_text_is_refused_before_anything_is_written(small, run, tmp_path):
    slices = ct_slices(small)
    slices[2].BurnedInAnnotation = "YES"
    status, _, error = run(
        "anonymize", save_slices(slices, tmp_path / "in"), "-o", tmp_path / "out", "--key", tmp_path / "key"
    )
    assert (status, "burned" in error, (tmp_path / "out").exists()) == (2, True, False)


def test_a_real_study_stays_valid_and_its_seg_still_fits(study, real_scan, tmp_path):
    files = bayeslung.anonymize(study[0], tmp_path / "out", key=tmp_path / "key")
    masks = [file for file in files if pydicom.dcmread(file, stop_before_pixels=True).Modality == "SEG"]
    assert (len(files), len(masks)) == (137, 4)
    copy = bayeslung.read_scan(tmp_path / "out")
    sizes = [
        sorted(bayeslung.read_outline(m, scan).mask.sum() for m in own)
        for scan, own in ((copy, masks), (real_scan, study[1]))
    ]
    assert sizes[0] == sizes[1]
    assert not any(b"LIDC-IDRI-0001" in file.read_bytes() for file in files)
    assert verify_dicom(masks[0]) == []
    assert set(verify_dicom(files[0])) <= set(verify_dicom(min(study[0].rglob("3000566*/*.dcm"))))


def test_several_processes_write_the_files_that_one_does(phantom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bayeslung.runtime.parallel._WORTH_WORKERS_ITEMS", 2)
    save_slices(ct_slices(phantom.volume), tmp_path / "source")
    one, two = (bayeslung.anonymize("source", f"out{n}", key="key", workers=n) for n in (1, 2))
    assert len(one) == len(phantom.volume.voxels)
    assert [path.read_bytes() for path in one] == [path.read_bytes() for path in two]
