"""`assess`: one patient's scan to an `Assessment` and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayeslung.assessing.chosen_models import ModelFiles, Models
from bayeslung.assessing.conclusions import Request, conclude
from bayeslung.assessing.follow_up import follow
from bayeslung.assessing.inputs import check_names_and_values, joined_inputs
from bayeslung.assessing.marks import Masks, drawn_marks
from bayeslung.assessing.pipeline import Reading
from bayeslung.assessing.placing import place_marks
from bayeslung.assessing.pneumonia import Pneumonia, gradable_maps
from bayeslung.assessing.points import Point, Points
from bayeslung.assessing.priors import Day, Prior, earlier_scans, read_date
from bayeslung.assessing.result import Assessment
from bayeslung.assessing.searching import Searched
from bayeslung.clinical.advice import read_guidelines, read_setting
from bayeslung.hospital.assessment_folder import JSON_FILE, MAP_FILES, assessment_folder, write_assessment
from bayeslung.hospital.exports import Exports, file_names
from bayeslung.measure.location import lobes_from_mask
from bayeslung.models.base import Model
from bayeslung.models.lungs.finding import rough_lungs
from bayeslung.reports.assessment import Heading, render_assessment
from bayeslung.runtime import defaults
from bayeslung.runtime.files import PathLike
from bayeslung.runtime.output_folder import REPORT_FILE
from bayeslung.runtime.several import several
from bayeslung.scans.reading import mask_file, read_scan
from bayeslung.scans.volume import Volume


def assess(
    scan: PathLike | Volume,
    output: PathLike | None = None,
    *,
    mask: Masks = (),
    at: Point | Sequence[Point] = (),
    insist: bool = False,
    search: bool = False,
    detector: PathLike | None = None,
    age: float | str | None = None,
    sex: str | None = None,
    smoking: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    setting: str | None = None,
    guideline: str | Sequence[str] = (),
    label: str | None = None,
    prior: PathLike | Volume | Sequence[PathLike | Volume] | None = None,
    prior_mask: Masks | Sequence[Masks | None] = (),
    prior_result: PathLike | Sequence[PathLike | None] | None = None,
    date: Day = None,
    prior_date: Day | Sequence[Day] = None,
    lobes: PathLike | None = None,
    risk_model: PathLike | Model | None = None,
    model: ModelFiles = (),
    pneumonia: bool = False,
    export: Sequence[str] = (),
    series: str | None = None,
    prior_series: str | Sequence[str | None] | None = None,
    seed: int = defaults.SEED,
    device: str = defaults.DEVICE,
) -> Assessment:
    """Find or outline the nodules, and give each one's description, risk, reasons and next step.

    Args:
        scan: A DICOM folder, ZIP or file, or a NIfTI, NRRD or MetaImage file.
        output: A folder for `assessment.json` and `report.html`. The results of an earlier run in it are replaced.
        mask: One mask or several. Each label, segment or separate part is a nodule, and several readers'
            outlines of one nodule become their consensus.
        at: One point or several, each in a nodule, as X, Y and Z in DICOM patient coordinates (LPS, mm). Or files
            of points: 3D Slicer's markups, or a table such as LUNA16's.
        insist: Outline each point even if the outliner sees no nodule there. Such a nodule is flagged.
        search: Search for further nodules. With no mask or point, and nothing else asked, it is searched anyway.
        detector: A file of your own training, to search with in place of the one that ships.
        age: In years; by default from the DICOM header.
        sex: F or M; by default from the DICOM header.
        smoking: never, former or current.
        inputs: Further inputs by name, such as `{"margin": "spiculated"}`; `"2:margin"` is the second nodule's.
        setting: screening for Lung-RADS, or incidental for Fleischner; by default both.
        guideline: One or several of lung-rads, fleischner and bts, in place of the setting's usual one.
        label: Whose scan it is, for the top of each page of the report. It is written nowhere else.
        prior: One or several earlier scans of the same patient, for growth. With several, each of the other `prior_`
            options is a list in the same order, with None where a scan has none.
        prior_mask: Outlines on it, in place of the segmenter's.
        prior_result: Its own `assessment.json`, whose nodules are then followed under their IDs.
        date: The day of the scan, in place of its DICOM date.
        prior_date: The same for the earlier scan.
        lobes: A mask of the five lobes, in place of an estimate from position.
        risk_model: A recalibrated model or your own, of two classes, to give the headline risk.
        model: Further models to apply, beside the two that ship. One that reads no nodule needs no mask.
        pneumonia: Also measure the opacified share of the lungs, and grade it as a viral pneumonia. `output` then
            also gets the maps `opacities.nii.gz` and `opacity_uncertainty.nii.gz`.
        export: "dicom" also writes `seg.dcm` and `sr.dcm`, and "fhir" `fhir.json`. These name the patient.
        series: The number or UID of the DICOM series, where there are several.
        prior_series: The same for the earlier scan.
        seed: For every draw.
        device: For the opacities, the search and your 3D networks: auto, cpu or cuda.

    Raises:
        InputError: For any bad input, before anything is written. It is a `NoNoduleError` if no nodule at all
            can be outlined; a single point that cannot is left out, and the assessment is flagged.

    Example:
        >>> assessment = assess("scan/", "out", smoking="former")
        >>> assessment.nodules[0].risk.mean
    """
    masks, asked = several(mask), Points.read(at)
    forms = [form.lower() for form in several(export)]
    priors = Prior.each(prior, prior_mask, prior_date, prior_series, prior_result)
    file_inputs = [scan, *asked.files, lobes, *map(mask_file, masks), *(file for one in priors for file in one.files)]
    folder = None if output is None else assessment_folder(Path(output), file_inputs)
    names = [REPORT_FILE, JSON_FILE, *file_names(forms), *(MAP_FILES if pneumonia else ())]
    if folder is not None:
        folder.check(names)
    day = read_date(date)
    given = joined_inputs({"age": age, "sex": sex, "smoking": smoking}, inputs or {})
    models = Models.load(model, device, risk_model)
    guidelines = read_guidelines(several(guideline))
    request = Request(given=given, models=models, setting=read_setting(setting), guidelines=guidelines, seed=seed)
    needs_nodule = priors or models.of_nodules() or not (models.own or pneumonia)
    finder = None
    if search or detector is not None or (needs_nodule and not (masks or asked)):
        from bayeslung.models.detector.model import Detector

        finder = Detector.load(detector, device)
    check_names_and_values(given, models.with_inputs())

    volume = read_scan(scan, series=series)
    volume = replace(volume, date=day or volume.date)
    points = asked.in_scan(volume, scan)
    exports = Exports.of(forms, scan, series)
    drawn = drawn_marks(masks, volume)
    maps = gradable_maps(volume, device) if pneumonia else None
    reading = Reading(volume, rough_lungs(volume), models, seed)
    earlier = earlier_scans(priors, reading, finder)
    searched = reading.search(finder) if finder else Searched()
    placed = place_marks(reading, drawn, points, searched.marks, given, insist=insist)
    followed = follow(volume, placed.marks, earlier, seed, adds=finder is not None)
    marks = followed.marks
    request = replace(request, given=placed.given, warnings=placed.warnings)

    outlines = [mark.outline for mark in marks]
    lobe_of_each = lobes_from_mask(lobes, outlines) if lobes else [None] * len(marks)
    findings = list(map(reading.examine, marks, lobe_of_each, strict=True))
    findings = [replace(one, growth=growth) for one, growth in zip(findings, followed.growths, strict=True)]
    found = Pneumonia.of(maps, [mark.outline for mark in marks if mark.state == "accepted"]) if maps else None
    whole = replace(reading.whole_scan(searched, found), resolved=followed.resolved, follow_up_review=followed.review)
    assessment = conclude(whole, findings, request)

    if folder is not None:
        heading = Heading(label or "", volume.date, [one.volume.date for one in earlier])
        maps = found.maps if found else None
        report = render_assessment(assessment, volume, outlines, models, heading, maps, [one.volume for one in earlier])
        exported = exports.files(assessment, outlines, maps, volume.date, folder.path)
        write_assessment(folder, assessment, report, exported, maps)
    return assessment
