"""The figures of follow-up: `python -m recipes.follow_up_results [warps] [pair] [rescans] [clicks]`."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd

import bayeslung
from bayeslung.assessing.earlier import Earlier
from bayeslung.assessing.follow_up import follow
from bayeslung.assessing.marks import clicked_mark
from bayeslung.measure.growth import Growth, Size
from bayeslung.measure.registration import register_lungs
from bayeslung.models.lungs.finding import rough_lungs
from bayeslung.scans.volume import Outline, Volume
from recipes import DATA, run_parts
from recipes.detector_data import Sources, outlined
from recipes.rescans import breathed, rescanned

_WARPED = ("0001", "0012", "0028", "0295", "0314")
_SLICES_MM = (1, 1.25, 2, 2.5)


def whole_scan(name: str) -> Volume:
    return bayeslung.read_scan(DATA / f"whole-scans/LIDC-IDRI-{name}.nii.gz")


def landmarks_mm(volume: Volume, random: np.random.Generator) -> np.ndarray:
    """A thousand places anywhere in the lungs, up to the pleura."""
    lungs = rough_lungs(volume)
    return lungs.grid.to_patient(random.choice(np.argwhere(lungs.labels), 1000))


def warps() -> None:
    """Real scans after a known breath: whole, and with only a part of the earlier scan. Then two people's."""
    rows, random = [], np.random.default_rng(0)
    for name in _WARPED:
        prior = whole_scan(name)
        volume, warp = breathed(prior, random, random.choice([1.5, 2.5, 5]))
        points_mm, (slices, *plane) = landmarks_mm(volume, random), prior.grid.shape
        parts = {"whole": (0, slices), "upper half": (slices // 2, slices), "lower half": (0, slices // 2)}
        for part, ends in parts.items():
            shown = prior.crop((slice(*ends), *(slice(0, side) for side in plane)))
            found = bayeslung.register(volume, shown)
            is_shown = np.array([shown.grid.holds(point) for point in warp(points_mm)])
            errors_mm = np.linalg.norm(found(points_mm) - warp(points_mm), axis=1)
            is_trusted = found.is_trusted(points_mm)
            worst_mm = errors_mm[is_trusted].max(initial=0)
            rows.append((part, name, errors_mm[is_shown].mean(), is_trusted[is_shown].mean(), worst_mm))
    print(
        pd.DataFrame(rows, columns=["earlier", "scan", "error", "trusted", "worst trusted"])
        .round(2)
        .sort_values("earlier")
    )
    scans = [(volume, rough_lungs(volume)) for volume in map(whole_scan, _WARPED)]
    found = [
        register_lungs(now[0], then[0], now[1], then[1]) for now, then in zip(scans, scans[1:] + scans[:1], strict=True)
    ]
    print("Likeness of two people:", [round(one.overall_likeness, 2) for one in found])


def pair() -> None:
    """The one real pair, both ways round. Each radiologist's mark is clicked in one scan, and followed in the other."""
    marks, scans = Sources().marks, {name: whole_scan(name) for name in ("0132-a", "0132-b")}
    for (name, volume), (_, prior) in permutations(scans.items()):
        there, back = bayeslung.register(volume, prior), bayeslung.register(prior, volume)
        points_mm = landmarks_mm(volume, np.random.default_rng(0))
        print(f"{name}: there and back {np.linalg.norm(back(there(points_mm)) - points_mm, axis=1).mean():.2f} mm")
        own = marks[(marks.scan == f"LIDC-IDRI-{name}") & (marks.kind == "nodule")][["x", "y", "z"]].to_numpy()
        dates = {"date": "2024-01-01", "prior_date": "2023-01-01"}
        for nodule in bayeslung.assess(volume, at=own.tolist(), insist=True, prior=prior, **dates).nodules:
            growth, diameter_mm = nodule.growth, nodule.measurements["mean_diameter_mm"]
            ratio = f"{growth.volume_ratio} ({growth.volume_ratio_low} to {growth.volume_ratio_high})"
            print(f"  {nodule.centre_mm}, {diameter_mm:.1f} mm: {growth.change}, {ratio}; {growth.why}")


def _held_out() -> Iterator[tuple[Volume, Outline]]:
    """The errors of `difference.py` were set on the other half of the cancers, and on doubtful LIDC nodules."""
    sources = Sources()
    cancers = sources.cancers[sources.cancers.sphere_mm <= 30][1::2]
    return map(outlined, [*cancers.itertuples(), *sources.in_context.itertuples()])


def _followed(volume: Volume, earlier: Earlier, point_mm: np.ndarray) -> Growth:
    return follow(volume, [clicked_mark(volume, point_mm, 0, insist=True)], [earlier], 0, adds=False).growths[0]


def _a_year_before(prior: Volume, volume: Volume) -> Earlier:
    return Earlier(prior, 365, register_lungs(volume, prior, None, None), has_lungs=False, may_be_a_stranger=False)


def rescans() -> None:
    rows = []
    for number, (source, nodule) in enumerate(_held_out()):
        random = np.random.default_rng([1, number])
        own_mm = random.choice(_SLICES_MM)
        other_mm = random.choice([mm for mm in (*_SLICES_MM, 3) if abs(mm - own_mm) > 0.6])
        prior, diameter_mm = rescanned(source, nodule, own_mm, 1, random), Size.of(source, nodule).diameter_mm
        for slice_mm, gain in ((own_mm, 1), (other_mm, 1), (own_mm, 1.4), (other_mm, 1.4)):
            volume = rescanned(source, nodule, slice_mm, gain, random)
            growth = _followed(volume, _a_year_before(prior, volume), np.zeros(3))
            ratio, low, high = (
                one or np.nan for one in (growth.volume_ratio, growth.volume_ratio_low, growth.volume_ratio_high)
            )
            verdicts = [growth.change == name for name in ("growing", "stable", "cannot-tell")]
            rows.append(
                (gain, slice_mm == own_mm, diameter_mm >= 8, np.log(ratio / gain), low <= gain <= high, *verdicts)
            )
    table = pd.DataFrame(
        rows, columns=["gain", "same slices", "from 8 mm", "error", "held", "growing", "stable", "unsure"]
    )
    groups = table.groupby(["gain", "from 8 mm", "same slices"])
    print(groups.mean().assign(limit=np.expm1(1.96 * groups.error.std()), pairs=groups.size()).round(3))
    print(f"The interval holds the truth in {table.held.mean():.1%} of {len(table)} pairs.")


def clicks() -> None:
    """Five clicks anywhere in each of the LIDC nodules, which has gained 40%."""
    spans, verdicts = [], []
    for number, (source, nodule) in enumerate(map(outlined, Sources().in_context.itertuples())):
        random = np.random.default_rng([2, number])
        prior, volume = (rescanned(source, nodule, 1.25, gain, random) for gain in (1, 1.4))
        inside_mm = nodule.grid.crop(nodule.box).to_patient(np.argwhere(nodule.mask)) - nodule.centre_mm
        earlier = _a_year_before(prior, volume)
        growths = [_followed(volume, earlier, point_mm) for point_mm in random.choice(inside_mm, 5)]
        spans.append(np.ptp(np.log([one.volume_ratio or np.nan for one in growths])))
        verdicts.append(len({one.change for one in growths}) == 1)
    print(f"One verdict for all clicks in {sum(verdicts)} of {len(verdicts)} nodules.")
    print(f"The volume ratio spans {np.median(spans):.1%} in the median, and {np.max(spans):.1%} at most.")


if __name__ == "__main__":
    run_parts(warps, pair, rescans, clicks)
