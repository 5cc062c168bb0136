"""The folder that `assess` writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bayeslung.assessing.result import Assessment
from bayeslung.hospital.exports import FHIR_FILE, SEG_FILE, SR_FILE
from bayeslung.measure.lung_maps import LungMaps
from bayeslung.runtime.files import write_bytes, write_json, write_text
from bayeslung.runtime.output_folder import REPORT_FILE, OutputFolder
from bayeslung.runtime.phrases import NOTICE
from bayeslung.scans.nifti_files import is_signed_nifti, write_nifti

JSON_FILE = "assessment.json"
MAP_FILES = ("opacities.nii.gz", "opacity_uncertainty.nii.gz")


def assessment_folder(path: Path, inputs: Sequence[object]) -> OutputFolder:
    recognisers = dict.fromkeys((JSON_FILE, REPORT_FILE, FHIR_FILE), _has_notice)
    recognisers |= dict.fromkeys((SEG_FILE, SR_FILE), _is_own_dicom)
    recognisers |= dict.fromkeys(MAP_FILES, is_signed_nifti)
    return OutputFolder(path, recognisers, inputs)


def write_assessment(
    folder: OutputFolder, assessment: Assessment, report: str, exports: Mapping[str, bytes], maps: LungMaps | None
) -> None:
    """Nothing of an earlier run stays, since it may be of another patient. The exports name this one."""
    folder.clear_for([JSON_FILE, REPORT_FILE, *exports, *(MAP_FILES if maps else ())])
    for name, content in exports.items():
        write_bytes(folder.path / name, content, private=True)
    if maps:
        volume, uncertainty = maps.lungs.volume, np.rint(400 * maps.variance()).astype(np.uint8)
        for name, values in zip(MAP_FILES, (maps.tissues, uncertainty), strict=True):
            write_nifti(folder.path / name, maps.lungs.on_scan(values), volume.grid, volume.file_affine, signed=True)
    write_json(folder.path / JSON_FILE, assessment.to_dict())
    write_text(folder.path / REPORT_FILE, report)


def _has_notice(path: Path) -> bool:
    return NOTICE.encode() in path.read_bytes()


def _is_own_dicom(path: Path) -> bool:
    from bayeslung.hospital.dicom_results import Issued

    return Issued.read(path) is not None
