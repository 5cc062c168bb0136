"""Which of a study's CT series to read: the one that a radiologist would."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from bayeslung.runtime.errors import InputError, listing
from bayeslung.scans.acquisition import plane_across
from bayeslung.scans.dicom_files import Instance
from bayeslung.scans.patient import Patient, distinct_patients
from bayeslung.scans.stacking import Stack, layout_of, stack_of, whole_number
from bayeslung.scans.volume import THIN_MM

_PROJECTION_TYPE = re.compile(r"MIN?I?P|M(AX|IN)_?IP|MAXIMUM|MINIMUM|PROJECTION|VRT|VOLUME_RENDER")
_PROJECTION_WORD = re.compile(r"(?i:(?<![a-z])(mip|minip|maxip)s?(?![a-z]))|(?<=[a-z])MIP")
_LUNG_KERNEL = re.compile(r"(?i)lung|bone|sharp|\b[BI][rl]?[5-8]\d|\bFC[358]\d|\bY[A-C]\b")
_SAMPLED_SLICES, _SAMPLED_PIXEL_MM = 20, 4.0
_WHOLE_SHARE = 0.8  # of the most lung that any series shows

_REASONS = (
    "it is no projection",
    "it shows the most of the lungs",
    "it is axial",
    "it is not derived from another",
    "its slices are the thinnest",
    "it has a lung kernel",
    "it comes first of those that are alike",
)


@dataclass(frozen=True, eq=False)
class _Series:
    uid: str
    instances: list[Instance]

    @property
    def number(self) -> int | None:
        return whole_number(self.instances[0].header, "SeriesNumber")

    @cached_property
    def stack(self) -> Stack:
        return stack_of(self.instances)

    @cached_property
    def lung_mm3(self) -> float | None:
        """None if it cannot be read."""
        with suppress(InputError):
            layout_of(self.stack)
            return _lung_mm3(self.stack)
        return None

    def faults(self, most_lung_mm3: float) -> tuple[float, ...]:
        """One for each of `_REASONS`; the less the better."""
        stack = self.stack
        return (
            is_projection(stack),
            (self.lung_mm3 or 0) < _WHOLE_SHARE * most_lung_mm3,
            plane_across(stack.normal) != "axial",
            stack.instances[0].is_derived,
            round(max(stack.thicknesses_mm.max(), stack.usual_gap_mm), 1),
            not _LUNG_KERNEL.search(str(stack.header.get("ConvolutionKernel"))),
            self.number or 0,
        )

    def __str__(self) -> str:
        description = self.instances[0].header.get("SeriesDescription", "")
        return f"{self.number}: {description} ({sum(one.frames for one in self.instances)} slices, UID {self.uid})"


def choose_series(instances: list[Instance], series: str | None) -> Stack:
    """The series with the number or UID `series`, or else the best one of a study."""
    every = _all_series(instances)
    wanted = [one for one in every if series in (None, one.uid, str(one.number))]
    if len(wanted) == 1:
        return wanted[0].stack
    studies = {str(one.instances[0].header.get("StudyInstanceUID")) for one in wanted}
    if series is None and len(studies) == 1:
        return _best(wanted)
    problem = f"match {series!r}" if series else f"of {len(studies)} studies were found"
    lines = "".join(f"\n  {one}" for one in every)
    raise InputError(f"{len(wanted)} CT series {problem}. Choose one with --series, by number or UID:{lines}")


def patient_of(instances: list[Instance]) -> Patient:
    """Raises `InputError` if they are not all of one person."""
    people = distinct_patients(instance.patient for instance in instances)
    if len(people) > 1:
        differences = listing(people[0].differences(people[1]))
        raise InputError(
            f"It holds slices of {len(people)} patients, who differ in: {differences}. Give those of one patient."
        )
    return people[0]


def is_projection(stack: Stack) -> bool:
    """A description can be that of a whole protocol, so it counts only for derived or thick images."""
    first = stack.instances[0]
    technique = first.get(0, "CTImageFrameTypeSequence", "VolumeBasedCalculationTechnique")
    if _PROJECTION_TYPE.search(f"{first.header.get('ImageType')} {technique}".upper()):
        return True
    is_named = _PROJECTION_WORD.search(
        f"{first.header.get('SeriesDescription')} {first.header.get('DerivationDescription')}"
    )
    return bool(is_named and (first.is_derived or stack.thicknesses_mm.max() > THIN_MM))


def _all_series(instances: list[Instance]) -> list[_Series]:
    if not instances:
        raise InputError("No DICOM was found. Give a DICOM folder, ZIP or file, or NIfTI, NRRD or MetaImage.")
    by_uid: dict[str, list[Instance]] = defaultdict(list)
    for instance in instances:
        if instance.is_ct and not (instance.header.get("Rows") and instance.header.get("Columns")):
            raise InputError(f"{instance.name} is cut short. Copy or export it again.")
        if instance.is_slice:
            by_uid[str(instance.header.get("SeriesInstanceUID"))].append(instance)
    if not by_uid:
        found = listing(sorted({str(instance.header.get("Modality", "unknown")) for instance in instances}))
        raise InputError(f"No CT slices were found, only scouts or other objects ({found}). Give a chest CT.")
    patient_of([instance for own in by_uid.values() for instance in own])
    return [_Series(uid, own) for uid, own in sorted(by_uid.items())]


def _best(every: list[_Series]) -> Stack:
    """Notes name a series by its number alone, since a description can hold a name."""
    readable = [one for one in every if one.lung_mm3 is not None]
    if not readable:
        return max(every, key=lambda one: len(one.instances)).stack  # reading it says what is wrong
    most_lung_mm3 = max((one.lung_mm3 or 0 for one in readable if not is_projection(one.stack)), default=0)
    best, *others = sorted(readable, key=lambda one: one.faults(most_lung_mm3))
    own = best.faults(most_lung_mm3)
    reasons = {}
    for other in others:
        differs = np.not_equal(own, other.faults(most_lung_mm3))
        rule = int(differs.argmax()) if differs.any() else len(_REASONS) - 1
        reasons[rule] = _REASONS[rule]
    why = [reasons[rule] for rule in sorted(reasons)]
    why += [f"series {one.number} is incomplete or damaged" for one in every if one not in readable]
    note = f"Series {best.number} was chosen among {len(every)} CT series: {'; '.join(why)}."
    return replace(best.stack, notes=[note, *best.stack.notes])


def _lung_mm3(stack: Stack) -> float:
    """Roughly, from a few slices: what has the density of lung, and is enclosed by tissue."""
    chosen = stack.slices[np.unique(np.linspace(0, len(stack.slices) - 1, _SAMPLED_SLICES).round().astype(int))]
    pixel_mm = np.linalg.norm(stack.planes[0, :, :2], axis=0)
    factors = np.maximum(_SAMPLED_PIXEL_MM // pixel_mm, 1).astype(int)
    areas = []
    for instance, frame in (stack.frames[index] for index in chosen):
        values = instance.hounsfield(frame, instance.pixels(frame)[0])
        image = ndimage.uniform_filter(values, factors)[:: factors[0], :: factors[1]]
        enclosed = ndimage.binary_fill_holes(image > -400)
        areas.append(np.count_nonzero(enclosed & (image > -960) & (image < -400)) * (pixel_mm * factors).prod())
    return float(np.trapezoid(areas, stack.heights_mm[chosen]))
