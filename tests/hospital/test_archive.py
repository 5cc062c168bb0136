import datetime
from types import SimpleNamespace

import pytest
from pydicom import Dataset

from bayeslung.hospital.archive import earlier_chest_series
from bayeslung.scans.patient import Patient


def answer(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


@pytest.mark.parametrize("body_part", ["CHEST", "ABDOMEN", ""])
def test_the_lungs_go_before_a_longer_abdomen_whatever_body_part_the_protocol_gave_both(body_part):
    study = answer(PatientID="7", StudyInstanceUID="1.1", StudyDate="20200101", StudyDescription="CT TAP")
    common = {"Modality": "CT", "BodyPartExamined": body_part}
    series = [
        answer(SeriesInstanceUID=f"2.{slices}", SeriesDescription=name, NumberOfSeriesRelatedInstances=slices, **common)
        for name, slices in (("Lung 1mm", 300), ("Abdomen venous", 500))
    ]
    archive = SimpleNamespace(find=lambda level, *_: [study] if level == "STUDY" else series)
    (found,) = earlier_chest_series(archive, Patient("7"), datetime.date(2021, 1, 1))
    assert found.uid == "2.300"
