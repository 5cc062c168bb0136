"""Looking at each nodule's place in an earlier scan, whatever was marked or found there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from bayeslung.assessing.earlier import OTHER_LUNGS, Earlier
from bayeslung.assessing.marks import Mark, Pairing, is_same_nodule
from bayeslung.assessing.matching import is_placed, partners, reach_mm
from bayeslung.assessing.outlining import LEAST_VERDICT, look_at, outlines_alike
from bayeslung.clinical.bts import GROWTH_RATIO
from bayeslung.measure.appearance import appearance
from bayeslung.measure.difference import Pair
from bayeslung.measure.growth import Difference, Sighting, Size
from bayeslung.scans.volume import BY_THE_SEGMENTER, Outline, Volume, start_of

_LEAST_SHARE_OUTLINED = 0.25
_NO_TRACE = 0.25  # of the nodule's contrast with the lung
_FROM_NOTHING = 10  # a ratio of masses
_NOT_AS_EDITED = "its change is measured on automatic outlines of both scans, and yours differs from this scan's"
_BY_OUTLINES_ALONE = "it is paired with your earlier outline, although the vessels around the two do not match"


@dataclass(frozen=True, eq=False)
class Seen:
    """`outline` is the nodule's in the earlier scan, if it has one, and `partner` the mark that it has there."""

    sighting: Sighting
    outline: Outline | None = None
    partner: Mark | None = None


@dataclass(frozen=True, eq=False)
class OutlinedAlike:
    then: Outline
    now: Outline
    difference: Difference


def sight(volume: Volume, marks: Sequence[Mark], earlier: Earlier, seed: int) -> list[Seen]:
    """What was one nodule then is not given to two now: a partner goes first, and else the nearer."""
    looks = [_Looking(volume, mark.outline.central, mark.place_to_look_mm, earlier, seed) for mark in marks]
    seen = []
    for mark, look, partner in zip(marks, looks, partners(marks, earlier), strict=True):
        key = (look.now, partner and partner.outline.central, mark.pairing, earlier.days)
        if key not in earlier.remembered.seen:
            earlier.remembered.seen[key] = (
                look.as_paired(mark.pairing, partner) if mark.pairing else look.beside(partner)
            )
        seen.append(replace(earlier.remembered.seen[key], partner=partner))

    def claim(number: int) -> tuple[bool, float]:
        then = seen[number].outline
        return not seen[number].partner, float(np.linalg.norm(then.centre_mm - looks[number].place_mm)) if then else 0

    taken: list[Outline] = []
    for number in sorted(range(len(marks)), key=claim):
        then = seen[number].outline
        if then and not seen[number].partner and any(is_same_nodule(then, other) for other in taken):
            seen[number] = looks[number].without_outline()
        elif then:
            taken.append(then)
    return seen


def shows_plain_lung(volume: Volume, place_mm: np.ndarray, source: Volume, nodule: Outline) -> bool:
    """Whether nothing is left there of a nodule of the `source`. The slices must be thin enough to have shown it."""
    there = moved(nodule, volume, place_mm)
    if there is None or volume.slice_mm > nodule.extent_mm / 2:
        return False
    return _contrast_hu(volume, there) < _NO_TRACE * _contrast_hu(source, nodule)


def moved(outline: Outline, volume: Volume, centre_mm: np.ndarray) -> Outline | None:
    """The same shape at a place in another scan. None unless that scan holds all of it."""
    own = outline.grid.crop(outline.box)
    shift_mm = centre_mm - outline.centre_mm
    indices = volume.grid.to_index(own.to_patient(np.argwhere(outline.mask)) + shift_mm)
    if ((indices < -1) | (indices > volume.grid.shape)).any():
        return None
    box = volume.grid.around(indices.min(axis=0) - 1, indices.max(axis=0) + 1)
    grid = volume.grid.crop(box)
    places = own.to_index(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) - shift_mm)
    mask = ndimage.map_coordinates(outline.mask, np.moveaxis(places, -1, 0), order=0, mode="grid-constant")
    return Outline.from_mask(mask, volume.grid, tuple(start_of(box).tolist())) if mask.any() else None


def _contrast_hu(volume: Volume, outline: Outline) -> float:
    """Against the lung around it in the same scan, which another breath changes."""
    look = appearance(volume, outline)
    return look["mean_hu"] - look["lung_hu"]


@dataclass(frozen=True, eq=False)
class _Looking:
    volume: Volume
    now: Outline
    look_mm: np.ndarray
    earlier: Earlier
    seed: int

    @property
    def place_mm(self) -> np.ndarray:
        return self.earlier.registration(self.now.centre_mm)

    def beside(self, partner: Mark | None) -> Seen:
        if partner and partner.origin not in BY_THE_SEGMENTER:
            return self._beside_users(partner.outline.central)
        if self.earlier.may_be_a_stranger:
            return self._unknown(OTHER_LUNGS)
        if not is_placed(self.now, self.earlier):
            return self._unknown("its place could not be found in the earlier scan")
        if max(self.earlier.volume.slice_mm, self.volume.slice_mm) > self.now.extent_mm:
            return self._unknown("the slices are too thick to measure it in both scans")
        if pair := self._outlined_alike(partner):
            seen = self._measured(pair.then, pair.difference)
            ratio = self.now.mask.sum() / pair.now.mask.sum()
            is_overruled = self.now.origin == "edited" and max(ratio, 1 / ratio) > GROWTH_RATIO
            return replace(seen, sighting=replace(seen.sighting, why=_NOT_AS_EDITED)) if is_overruled else seen
        return self.without_outline(may_be_new=partner is None)

    def as_paired(self, pairing: Pairing, partner: Mark | None) -> Seen:
        """A reader overrules the registration, which is then no guide to the tissue in its place."""
        if pairing.earlier_id is None:
            return Seen(
                Sighting(days=self.earlier.days, shows="lung", centre_mm=self.place_mm.round(1).tolist(), is_given=True)
            )
        if partner is None:
            return self._unknown("the nodule that a reader paired it with is not marked there")
        then = partner.outline.central
        if np.linalg.norm(then.centre_mm - self.place_mm) <= reach_mm(self.now, then):
            seen = self.beside(partner)
            if seen.outline:
                return seen
        return self._measured(then, Pair(self.earlier.volume, then, self.volume, self.now, None).by_reader())

    def without_outline(self, *, may_be_new: bool = True) -> Seen:
        """By the tissue in its place alone."""
        prior, place_mm = self.earlier.volume, self.place_mm
        there = moved(self.now, prior, place_mm)
        if there is None:
            return self._unknown("its place lies partly outside the earlier scan")
        may_be_new = may_be_new and self.earlier.days != 0 and prior.slice_mm <= self.now.extent_mm / 2
        difference = Pair(prior, there, self.volume, self.now, place_mm).by_tissue()
        is_from_nothing = difference.volume_ratio.value > _FROM_NOTHING
        if may_be_new and (is_from_nothing or shows_plain_lung(prior, place_mm, self.volume, self.now)):
            return Seen(Sighting(days=self.earlier.days, shows="lung", centre_mm=place_mm.round(1).tolist()))
        why = "it could not be outlined in the earlier scan, and is compared by the tissue in its place"
        return Seen(replace(self._measured(there, difference).sighting, why=why))

    def _beside_users(self, then: Outline) -> Seen:
        place_mm = self.place_mm if is_placed(self.now, self.earlier) else None
        seen = self._measured(then, Pair(self.earlier.volume, then, self.volume, self.now, place_mm).by_reader())
        why = _BY_OUTLINES_ALONE if place_mm is None else ""
        return Seen(replace(seen.sighting, why=why, may_be_a_stranger=self.earlier.may_be_a_stranger), then)

    def _outlined_alike(self, partner: Mark | None) -> OutlinedAlike | None:
        """Then and now by one hand, or a reader's habits would pass for growth."""
        outlined, key = self.earlier.remembered.outlined, (*self.look_mm, partner and partner.outline.central)
        if key not in outlined:
            outlined[key] = self._outline_both(partner)
        pair = outlined[key]
        if pair is None or np.linalg.norm(pair.then.centre_mm - self.place_mm) > reach_mm(self.now, pair.then):
            return None
        # The network can take the solid core of a part-solid nodule for the whole.
        return pair if pair.now.mask.sum() >= _LEAST_SHARE_OUTLINED * self.now.mask.sum() else None

    def _outline_both(self, partner: Mark | None) -> OutlinedAlike | None:
        prior, registration = self.earlier.volume, self.earlier.registration
        then = look_at(prior, partner.outline.centre_mm if partner else registration(self.look_mm))
        if then is None or (then.verdict < LEAST_VERDICT and partner is None):
            return None
        now = look_at(self.volume, self.look_mm)
        outlines = now and outlines_alike([prior, self.volume], [then, now], self.seed)
        if not outlines:
            return None
        pair = Pair(prior, outlines[0], self.volume, outlines[1], registration(outlines[1].centre_mm))
        return OutlinedAlike(pair.then, pair.now, pair.by_network())

    def _measured(self, then: Outline, difference: Difference) -> Seen:
        size = Size.of(self.volume, self.now)
        sighting = Sighting(
            days=self.earlier.days,
            shows="nodule",
            centre_mm=then.centre_mm.round(1).tolist(),
            diameter_mm=round(max(size.diameter_mm - difference.diameter_mm.value, 0), 1),
            volume_mm3=round(size.volume_mm3 / difference.volume_ratio.value, 1),
            difference=difference,
        )
        return Seen(sighting, then)

    def _unknown(self, why: str) -> Seen:
        return Seen(Sighting(days=self.earlier.days, shows="unknown", why=why))
