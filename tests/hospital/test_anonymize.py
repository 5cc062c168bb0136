import datetime
import hmac
from pathlib import Path

import numpy as np
import pydicom
import pytest
from making import JANE, TOM, ct_slices, save_slices, verify_dicom
from pydicom import Dataset
from pydicom.datadict import DicomDictionary

import bayeslung
from bayeslung.scans.patient import Patient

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
    monkeypatch.setattr("bayeslung.hospital.anonymous_copies._FRAMES_A_BATCH", 8)
    save_slices(ct_slices(phantom.volume), tmp_path / "source")
    one, two = (bayeslung.anonymize("source", f"out{n}", key="key", workers=n) for n in (1, 2))
    assert len(one) == len(phantom.volume.voxels)
    assert [path.read_bytes() for path in one] == [path.read_bytes() for path in two]


def test_each_slice_is_copied_as_it_would_be_alone(small, tmp_path):
    """All three hold the same bytes, which one slice's name and another's character set give another meaning."""
    slices = ct_slices(small, Manufacturer="Müller Röntgen", SpecificCharacterSet="ISO_IR 100")
    slices[1].OperatorsName = "Müller"
    slices[2].SpecificCharacterSet, slices[2].Manufacturer = "ISO_IR 144", "Mќller Rіntgen"
    slices[2].OperatorsName = "Mќller"
    save_slices(slices, tmp_path / "in")
    together = bayeslung.anonymize(tmp_path / "in", tmp_path / "out", key=tmp_path / "key")
    makers = sorted(pydicom.dcmread(copy).Manufacturer for copy in together)
    assert makers == ["ANONYMIZED", "ANONYMIZED", "Müller Röntgen"]
    files = sorted(filter(Path.is_file, (tmp_path / "in").rglob("*")))
    alone = [bayeslung.anonymize(file, tmp_path / "alone", key=tmp_path / "key")[0] for file in files]
    assert [copy.read_bytes() for copy in alone] == [copy.read_bytes() for copy in together]


def test_a_name_among_the_pixels_is_refused_in_its_own_words(small, tmp_path):
    (one,) = ct_slices(small, PatientName=NAME)[:1]
    one.PixelData = NAME.encode() + one.PixelData[len(NAME) :]
    save_slices([one], tmp_path / "in")
    with pytest.raises(bayeslung.InputError, match=r"File \d+: Its pixel data holds the patient's name"):
        bayeslung.anonymize(tmp_path / "in", tmp_path / "out", key=tmp_path / "key")


def anonymous(small, folder, *people):
    """The headers that one run writes for a study of each person."""
    for number, person in enumerate(people):
        save_slices(ct_slices(small, **person, SeriesNumber=number)[:1], folder / "in")
    written = bayeslung.anonymize(folder / "in", folder / "out", key=folder.parent / "key")
    return sorted(map(pydicom.dcmread, written), key=lambda header: header.SeriesNumber)


def test_people_who_share_an_id_are_never_merged(small, tmp_path):
    jane, tom = ({**one, "IssuerOfPatientID": ""} for one in (JANE, TOM))
    (first,), (second,) = anonymous(small, tmp_path / "a", JANE), anonymous(small, tmp_path / "b", TOM)
    assert first.PatientID != second.PatientID
    together = [one.PatientID for one in anonymous(small, tmp_path / "c", jane, tom, jane)]
    assert together[0] == together[2] != together[1]
    (first,), (second,) = anonymous(small, tmp_path / "d", jane), anonymous(small, tmp_path / "e", tom)
    assert Patient.of(first).differences(Patient.of(second))
    nobody = {"PatientID": "ANONYMOUS", "PatientName": ""}
    assert len({one.PatientID for one in anonymous(small, tmp_path / "f", nobody, nobody)}) == 2


def test_an_id_without_an_issuer_keeps_the_pseudonym_of_earlier_releases(small, tmp_path):
    (tmp_path / "key").write_text("k" * 32)
    (copy,) = anonymous(small, tmp_path / "a", {"PatientID": "P1", "PatientBirthDate": "19570101"})
    assert copy.PatientID == hmac.new(b"k" * 32, b"patient\0P1", "sha256").hexdigest()[:16].upper()


def test_a_file_that_lacks_the_issuer_stays_with_its_study(small, tmp_path):
    slices = ct_slices(small, **JANE)
    del slices[1].IssuerOfPatientID
    written = bayeslung.anonymize(save_slices(slices, tmp_path / "in"), tmp_path / "out", key=tmp_path / "key")
    assert len({file.parent for file in written}) == 1


def test_the_standards_own_words_stay_although_a_referrer_is_called_so(small, tmp_path):
    kinds = {"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"], "BodyPartExamined": "CHEST", "PatientPosition": "HFS"}
    slices = ct_slices(small, ReferringPhysicianName="PRIMARY CARE^CHEST^HFS", **kinds)
    (first, *_) = bayeslung.anonymize(save_slices(slices, tmp_path / "in"), tmp_path / "out", key=tmp_path / "key")
    copy = pydicom.dcmread(first)
    assert {keyword: copy.get(keyword) for keyword in kinds} == kinds
    assert not copy.ReferringPhysicianName
