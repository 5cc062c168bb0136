"""The slices of a series differ in a handful of DICOM elements. The others need to be decoded and encoded only once."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from pydicom import DataElement, Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import data_element_generator
from pydicom.filewriter import write_data_element
from pydicom.tag import BaseTag

Element = DataElement | RawDataElement

_LONGEST_KEPT = 2**12  # bytes; pixels never repeat


def stored_forms(dataset: Dataset) -> dict[BaseTag, Hashable | None]:
    """For each element that is still as it was read, all that its value depends on. Call this before any is decoded."""
    stored = dict(dataset.items())
    undecoded = {tag: one for tag, one in stored.items() if isinstance(one, RawDataElement)}
    # A private element's kind follows from its creator.
    creators = tuple((int(tag), repr(one.value)) for tag, one in stored.items() if tag.is_private_creator)
    context = repr((dataset.original_character_set, dataset.original_encoding, creators))
    forms = {
        tag: (context, int(tag), one.VR, one.value) for tag, one in undecoded.items() if one.length < _LONGEST_KEPT
    }
    return {tag: forms.get(tag) for tag in stored}


@dataclass(eq=False)
class Remembered[Result]:
    """A function of an element of a dataset, which is called once for each stored form."""

    function: Callable[[Dataset, DataElement], Result]
    _results: dict[Hashable, Result] = field(default_factory=dict)

    def of_each(self, dataset: Dataset, forms: Mapping[BaseTag, Hashable | None]) -> dict[BaseTag, Result]:
        found = {}
        for tag, form in forms.items():
            found[tag] = self._results[form] if form in self._results else self.function(dataset, dataset[tag])
            if form is not None:
                self._results[form] = found[tag]
        return found


def encoded(dataset: Dataset, element: DataElement) -> Element:
    """In the form that pydicom copies into the dataset's file as it is."""
    is_implicit, is_little = dataset.original_encoding
    if is_implicit is None or is_little is None or element.keyword in ("PixelData", "SpecificCharacterSet"):
        return element
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = is_implicit, is_little
    write_data_element(buffer, element, dataset.get("SpecificCharacterSet"))
    buffer.seek(0)
    return next(data_element_generator(buffer, is_implicit, is_little))  # type: ignore[arg-type]
