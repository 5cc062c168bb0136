"""Fitting the two networks. Places where either was wrong are shown again more often."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bayeslung.models.detector.network import (
    LOOK_SHAPE,
    LOOK_STEP_MM,
    SEARCH_STEPS_MM,
    LookNetwork,
    SearchNetwork,
)
from bayeslung.models.detector.patches import Patch, turned
from bayeslung.models.detector.scenes import Lesion, Material, Scene, Specimen
from bayeslung.models.detector.search import find_peaks
from bayeslung.models.detector.views import View, offsets
from bayeslung.models.precision import half_precision
from bayeslung.runtime.memory import reuse_freed_memory
from bayeslung.runtime.progress import progress

_SEARCH_SHAPE = (32, 48, 48)
_SEARCH_BATCH, _LOOK_BATCH = 8, 16
_SEARCHED_RADII_MM = ((0.0, 18.0), (10.0, 100.0))  # by the search for nodules, and by that for masses
_WIDEST_MASS_MM = 70
_FIRST_DECOYS = {"mistake": 0.45, "vessels": 0.22, "tissue": 0.18, "lung": 0.05, "crop": 0.1}
_LATER_DECOYS = {
    "mistake": 0.33,
    "false mark": 0.2,
    "vessels": 0.1,
    "tissue": 0.1,
    "bone": 0.12,
    "bowel": 0.08,
    "lung": 0.03,
    "crop": 0.04,
}
_LAST_DECOYS = {"mistake": 0.33, "false mark": 0.25, "vessels": 0.15, "organs": 0.14, "bone": 0.05, "bowel": 0.08}
_THICK_SHARE, _THICK_MM = 0.35, (3.5, 6.5)
_THICKEST_DIAMETERS = 0.8  # of a nodule, which a thicker slice would hide


@dataclass(frozen=True)
class _Look:
    patch: Patch
    is_nodule: bool | None  # unknown where the nodule is larger than the view
    mask: Tensor | None
    radius_mm: float = np.inf


@dataclass(eq=False)
class Trainer:
    material: Material
    random: np.random.Generator
    device: torch.device
    mistakes: deque[tuple[Scene, np.ndarray]] = field(default_factory=lambda: deque(maxlen=3000))
    false_marks: list[tuple[Scene, np.ndarray]] = field(default_factory=list)
    thick_share: float = 0.0

    def search_network(self, steps: int) -> SearchNetwork:
        network = SearchNetwork()
        self._fit(network, lambda: self._search_loss(network), steps, "Training the search")
        return network

    def look_network(self, steps: int) -> LookNetwork:
        network = LookNetwork()
        self._fit(network, lambda: self._look_loss(network, _FIRST_DECOYS), steps, "Training the outliner")
        return network

    def sharpen(self, search: SearchNetwork, look: LookNetwork, steps: int) -> None:
        """Train the look further, on the search's false marks in whole scans, and on more bone and bowel."""
        self._gather_false_marks(search)
        self._fit(look, lambda: self._look_loss(look, _LATER_DECOYS), steps, "Sharpening the outliner", rate=2e-3)

    def broaden(self, search: SearchNetwork, look: LookNetwork, search_steps: int, look_steps: int) -> None:
        """Train both further on thick slices too, and the look on the organs beside the lung."""
        self.thick_share = _THICK_SHARE
        self._fit(search, lambda: self._search_loss(search), search_steps, "Broadening the search", rate=1e-3)
        self._gather_false_marks(search)
        self._fit(look, lambda: self._look_loss(look, _LAST_DECOYS), look_steps, "Broadening the outliner", rate=1e-3)

    def _gather_false_marks(self, search: SearchNetwork) -> None:
        self.mistakes.clear()
        search.to(self.device)
        self.false_marks = [
            (scene, peak.place_mm)
            for scene in self._wholes
            for peak in find_peaks([search], scene.volume, None, self.device)
            if scene.is_clear(peak.place_mm)
        ]
        search.cpu()

    def _degrade(self, patch: Patch, thickest_mm: float = np.inf) -> None:
        """Noise comes first, since thick slices average it."""
        patch.degrade(self.random)
        if self.thick_share and self.random.random() < self.thick_share:
            thickness_mm = min(self.random.uniform(*_THICK_MM), thickest_mm)
            if thickness_mm > max(_THICK_MM[0], patch.view.step_mm[0]):
                patch.reslice(thickness_mm, self.random)

    def _fit(self, network: nn.Module, loss: Callable[[], Tensor], steps: int, title: str, rate: float = 4e-3) -> None:
        reuse_freed_memory()
        network.train().to(self.device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
        with progress(title, steps) as advance:
            for _ in range(steps):
                optimiser.zero_grad()
                loss().backward()
                nn.utils.clip_grad_norm_(network.parameters(), 3.0)
                optimiser.step()
                schedule.step()
                advance()
        network.cpu().eval()

    def _any[Item](self, items: Sequence[Item]) -> Item:
        return items[int(self.random.integers(len(items)))]

    @cached_property
    def _wholes(self) -> list[Scene]:
        return [scene for scene in self.material.scenes if scene.is_whole]

    @cached_property
    def _real(self) -> list[tuple[Scene, Lesion]]:
        return [(scene, lesion) for scene in self.material.scenes for lesion in scene.lesions if lesion.counted]

    @cached_property
    def _large(self) -> list[Specimen]:
        return sorted(self.material.specimens, key=lambda one: -one.radius_mm)[: len(self.material.specimens) // 6 + 1]

    def _place(self, kind: str, share_whole: float = 0.7) -> tuple[Scene, np.ndarray]:
        """A place of one of a scene's kinds, or one of the mistakes."""
        if kind == "mistake" and self.mistakes:
            return self._any(self.mistakes)
        if kind == "false mark" and self.false_marks:
            return self._any(self.false_marks)
        while True:
            scene = self._any(self._wholes if self.random.random() < share_whole else self.material.scenes)
            if len(places := getattr(scene, kind, scene.vessels)):
                return scene, self.random.choice(places)
            if not any(len(getattr(one, kind)) for one in self.material.scenes if hasattr(one, kind)):
                kind = "tissue"

    def _specimen(self, large: bool) -> tuple[Specimen, float]:
        """With the factor by which to scale it."""
        specimen = self._any(self._large if large else self.material.specimens)
        scale = self.random.uniform(0.9, 1.8) if large else self.random.uniform(0.6, 1.15)
        return specimen, float(np.clip(scale, 1.8 / specimen.radius_mm, _WIDEST_MASS_MM / 2 / specimen.radius_mm))

    def _density(self) -> float:
        """Some specimens are thinned to ground glass, of which LIDC has little."""
        return self.random.uniform(0.3, 0.7) if self.random.random() < 0.15 else 1.0

    def _plant_about(self, patch: Patch, count: int, large: bool, clear_mm: float = 0.0) -> None:
        """At random in the lung that a patch shows, clear of its centre and of other lesions."""
        if not len(patch.scene.lung):
            return
        places = patch.scene.lung[self.random.integers(len(patch.scene.lung), size=4000)]
        indices = patch.view.to_index(places)
        for place in places[((indices > 3) & (indices < np.subtract(patch.view.shape, 4))).all(axis=1)][:count]:
            specimen, scale = self._specimen(large)
            taken = [(one.centre_mm, one.radius_mm) for one in patch.lesions] + [(patch.view.centre_mm, clear_mm)]
            if all(
                np.linalg.norm(place - centre) > 1.3 * (radius + specimen.radius_mm * scale) for centre, radius in taken
            ):
                patch.plant(specimen, place, scale, self._density(), self.random)

    def _search_patch(self, for_masses: bool) -> Patch:
        random, step = self.random, SEARCH_STEPS_MM[for_masses]
        kind = random.choice(["real", "mistake", "vessels", "lung", "tissue"], p=[0.2, 0.35, 0.15, 0.2, 0.1])
        if kind == "real":
            scene, lesion = self._any(self._real)
            place = lesion.centre_mm
        else:
            scene, place = self._place(kind, 1.0 if for_masses else 0.75)
        axes = turned(step * np.exp(random.normal(0, 0.12)), random)
        patch = Patch.of(scene, View(place + random.uniform(-9, 9, 3) * step, axes, _SEARCH_SHAPE))
        if kind != "real" and for_masses and random.random() < 0.3:
            patch.end_early(random.uniform(28, 60, (3, 2)))
        elif kind != "real":
            self._plant_about(patch, 2 if for_masses else 3, large=for_masses, clear_mm=3)
        self._degrade(patch)
        return patch

    def _search_loss(self, network: SearchNetwork) -> Tensor:
        for_masses = [number < 2 for number in range(_SEARCH_BATCH)]
        patches = list(map(self._search_patch, for_masses))
        with half_precision(self.device):
            maps = network(torch.stack([patch.hounsfield for patch in patches]).to(self.device))
        logits = maps[range(_SEARCH_BATCH), list(map(int, for_masses))]
        targets = zip(*map(_search_targets, patches, for_masses, strict=True), strict=True)
        middles, clear = (torch.stack(target).to(self.device) for target in targets)
        for patch, false in zip(patches, logits.detach().masked_fill(~clear, -9).cpu(), strict=True):
            if false.max() > -1.5:
                cell = np.array(np.unravel_index(int(false.argmax()), false.shape))
                self.mistakes.append((patch.scene, patch.view.to_place(2 * cell + 0.5)))
        missed = functional.softplus(-logits) * middles
        imagined = functional.softplus(logits) * logits.sigmoid() ** 2 * clear
        return (missed.sum() + 0.5 * imagined.sum()) / _SEARCH_BATCH

    def _look_view(self, place_mm: np.ndarray, radius_mm: float) -> View:
        share = self.random.uniform(0.2, 0.7) if self.random.random() < 0.88 else self.random.uniform(0.7, 1.3)
        least = LOOK_STEP_MM[0] + self.random.uniform(0, 0.4)
        step_mm = np.clip(2 * radius_mm / share / LOOK_SHAPE[0], least, LOOK_STEP_MM[1])
        return View(place_mm, turned(step_mm, self.random), LOOK_SHAPE)

    def _slip_mm(self, radius_mm: float) -> np.ndarray:
        """How far a click falls from the middle of a nodule."""
        heading = self.random.standard_normal(3)
        reach_mm = max(0.9 * radius_mm, 3.0) if self.random.random() < 0.5 else 0.3 * radius_mm
        return heading / np.linalg.norm(heading) * self.random.uniform(0, reach_mm)

    def _look_at_nodule(self) -> _Look:
        kind = self.random.choice(["real", "crop", "planted", "planted large"], p=[0.3, 0.2, 0.33, 0.17])
        if kind in ("real", "crop"):
            crop = self._any(self.material.crops) if kind == "crop" and self.material.crops else None
            scene, lesion = (crop, crop.lesions[0]) if crop else self._any(self._real)
            patch = Patch.of(
                scene, self._look_view(lesion.centre_mm + self._slip_mm(lesion.radius_mm), lesion.radius_mm)
            )
            mask = patch.mask_of(lesion)
        else:
            (scene, place), (specimen, scale) = self._place("lung"), self._specimen(kind == "planted large")
            radius_mm = specimen.radius_mm * scale
            patch = Patch.of(scene, self._look_view(place + self._slip_mm(radius_mm), radius_mm))
            mask = patch.plant(specimen, place, scale, self._density(), self.random)
            lesion = patch.lesions[-1]
        fits = 2 * lesion.radius_mm < 0.85 * LOOK_SHAPE[0] * patch.view.step_mm.mean()
        return _Look(patch, True if fits and lesion.counted else None, mask, lesion.radius_mm)

    def _look_at_nothing(self, decoys: Mapping[str, float]) -> _Look:
        kind = self.random.choice(list(decoys), p=list(decoys.values()))
        crop = self._any(self.material.crops) if kind == "crop" and self.material.crops else None
        if crop and len(crop.vessels):
            scene, place = crop, self.random.choice(crop.vessels)
        else:
            scene, place = self._place(kind, 0.5 if kind == "bone" else 0.7)
        specimen, scale = self._specimen(large=kind == "organs" or self.random.random() < 0.35)
        patch = Patch.of(scene, self._look_view(place + self.random.normal(0, 0.7, 3), specimen.radius_mm * scale))
        if scene.is_whole and self.random.random() < 0.25:
            patch.end_early(specimen.radius_mm * scale * self.random.uniform(0.5, 1.5, (3, 2)) + [[1], [12], [12]])
        elif scene.is_whole and self.random.random() < 0.2:
            patch.end_early(self.random.uniform(25, 55, (3, 2)))
        return _Look(patch, False, None)

    def _look_loss(self, network: LookNetwork, decoys: Mapping[str, float]) -> Tensor:
        looks = [
            self._look_at_nodule() if number % 8 < 5 else self._look_at_nothing(decoys) for number in range(_LOOK_BATCH)
        ]
        for look in looks:
            if look.patch.scene.is_whole and self.random.random() < 0.15:
                radius_mm = look.patch.lesions[-1].radius_mm if look.is_nodule is not False else 3
                self._plant_about(look.patch, 1, large=False, clear_mm=radius_mm)
            self._degrade(look.patch, 2 * look.radius_mm * _THICKEST_DIAMETERS)
        images = torch.stack([look.patch.hounsfield for look in looks]).to(self.device)
        steps_mm = images.new_tensor([look.patch.view.step_mm.mean() for look in looks])
        with half_precision(self.device):
            verdicts, logits = network(images, steps_mm)
        for look, verdict in zip(looks, verdicts.tolist(), strict=True):
            if look.is_nodule is False and verdict > -1:
                self.mistakes.append((look.patch.scene, look.patch.view.centre_mm))

        judged = [number for number, look in enumerate(looks) if look.is_nodule is not None]
        truth = images.new_tensor([looks[number].is_nodule for number in judged])
        wrong = functional.binary_cross_entropy_with_logits(verdicts[judged], truth)
        masks = {number: look.mask for number, look in enumerate(looks) if look.mask is not None}
        if not masks:
            return wrong
        return 0.5 * wrong + _outline_loss(logits[list(masks)], torch.stack(list(masks.values())).to(self.device))


def _search_targets(patch: Patch, for_masses: bool) -> tuple[Tensor, Tensor]:
    """Weights on the middle of each nodule that add up to 1, and the cells that lie clear of every lesion."""
    shape = tuple(side // 2 for side in patch.view.shape)
    middles, clear = torch.zeros(shape), torch.ones(shape, dtype=torch.bool)
    step_mm, (least_mm, most_mm) = patch.view.step_mm, _SEARCHED_RADII_MM[for_masses]
    half = np.array(patch.view.shape) / 2
    for lesion in patch.lesions:
        offset = patch.view.to_index(lesion.centre_mm) - half + 0.5
        if (np.abs(offset) > half + (2 * lesion.radius_mm + 4) / step_mm).any():
            continue
        away_mm = ((2 * offsets(shape) - torch.tensor(offset).float()) * torch.tensor(step_mm).float()).norm(dim=-1)
        clear &= away_mm > lesion.doubtful_mm
        if lesion.counted and least_mm <= lesion.radius_mm <= most_mm and (np.abs(offset) < half - 1).all():
            middles += torch.softmax(-0.5 * (away_mm.flatten() / (0.9 + 0.12 * lesion.radius_mm)) ** 2, 0).view(shape)
    return middles, clear


def _outline_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy for each voxel of the nodule, so that small ones count, and one less Dice."""
    sizes, shares, axes = masks.sum(dim=(1, 2, 3)), logits.sigmoid(), (1, 2, 3)
    entropy = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none").sum(dim=axes) / (sizes + 150)
    dice = (2 * (shares * masks).sum(dim=axes) + 1) / ((shares**2 + masks**2).sum(dim=axes) + 1)
    return (entropy.clamp(max=1) + entropy.clamp(min=1).log() + 1 - dice).mean()
