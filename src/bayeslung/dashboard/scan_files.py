"""One reading of a case's scan on disk: voxels, lungs, opacities, attributions and registrations. It names nobody."""

import json
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np

from bayeslung.dashboard.voxel_files import VoxelFile
from bayeslung.measure.lattice import Lattice
from bayeslung.measure.lung_maps import LungMaps, ShareError
from bayeslung.measure.lungs import Lungs
from bayeslung.measure.registration import Registration
from bayeslung.runtime.cache import store
from bayeslung.runtime.files import sync_folder, write_json
from bayeslung.scans.acquisition import Acquisition
from bayeslung.scans.image_numbers import ImageNumbers
from bayeslung.scans.volume import Grid, Volume


@dataclass(frozen=True, eq=False)
class Layout:
    """All that is stored of a scan, with its voxels still on disk."""

    grid: Grid
    details: dict[str, str]
    images: ImageNumbers | None
    acquisition: Acquisition
    voxels: VoxelFile

    @property
    def slice_mm(self) -> float:
        return self.acquisition.slice_mm_for(self.grid.spacing_mm)

    def slice_centres_mm(self) -> np.ndarray:
        indices = np.tile((np.array(self.grid.shape) - 1) / 2, (self.grid.shape[0], 1))
        indices[:, 0] = np.arange(len(indices))
        return self.grid.to_patient(indices)


@dataclass(frozen=True)
class ScanFiles:
    folder: Path

    def save(self, volume: Volume, lungs: Lungs | None) -> None:
        """Its patient and date are left out."""
        for stale in self.folder.glob("*.np[yz]"):  # of a reading that was cut short
            stale.unlink()
        if lungs is not None:
            store(self.folder / "lungs.npz", **_arrays_of(lungs))
        self._save_volume(volume)

    def pack(self) -> None:
        """Compress the voxels of a reading from before version 3 of the data folder."""
        if self.exist and (plain := self.layout().voxels.plain).exists():
            self._save_volume(self.volume())
            plain.unlink()

    @property
    def exist(self) -> bool:
        return (self.folder / "scan.json").exists()

    def layout(self) -> Layout:
        described = json.loads((self.folder / "scan.json").read_bytes())
        if "shape" not in described:
            plain = np.load(self.folder / "voxels.npy", mmap_mode="r")
            described |= {"shape": plain.shape, "dtype": plain.dtype.name}
        grid = Grid(tuple(described["shape"]), np.array(described["affine"]))
        return Layout(
            grid=grid,
            details=described["details"],
            images=ImageNumbers(**described["images"]) if described.get("images") else None,
            acquisition=Acquisition(**described.get("acquisition", {})),
            voxels=VoxelFile(self.folder, grid.shape, described["dtype"]),
        )

    def volume(self) -> Volume:
        own = self.layout()
        return Volume(own.voxels.read(), own.grid, own.details, images=own.images, acquisition=own.acquisition)

    @property
    def has_lungs(self) -> bool:
        return (self.folder / "lungs.npz").exists()

    def lungs(self, volume: Volume) -> Lungs | None:
        return Lungs(**self._arrays("lungs"), volume=volume) if self.has_lungs else None

    def save_maps(self, maps: LungMaps) -> None:
        error = np.array(astuple(maps.error))
        store(
            self.folder / "maps.npz", tissues=maps.tissues, chances=maps.chances, error=error, **_arrays_of(maps.lungs)
        )

    @property
    def has_maps(self) -> bool:
        return (self.folder / "maps.npz").exists()

    def maps(self, volume: Volume) -> LungMaps:
        arrays = self._arrays("maps")
        tissues, chances, error = (arrays.pop(name) for name in ("tissues", "chances", "error"))
        return LungMaps(Lungs(**arrays, volume=volume), tissues, chances, ShareError(*error.tolist()))

    @property
    def attribution_file(self) -> Path:
        return self.folder / "attribution.npz"

    def save_attribution(self, values: np.ndarray, corners: np.ndarray, strongest: float) -> None:
        store(self.attribution_file, values=values, corners=corners, strongest=np.array(strongest))

    @property
    def has_attribution(self) -> bool:
        return self.attribution_file.exists()

    def attribution(self) -> dict[str, np.ndarray]:
        return self._arrays("attribution")

    def save_registration(self, signature: str, found: Registration) -> None:
        """`signature` is that of the earlier scan. A deleted case gets no folder again."""
        if self.exist:
            lattice = {"first_mm": found.lattice.first_mm, "step_mm": np.array(found.lattice.step_mm)}
            store(self.folder / f"to-{signature}.npz", shifts_mm=found.shifts_mm, likeness=found.likeness, **lattice)

    def registration(self, signature: str) -> Registration | None:
        if not (self.folder / f"to-{signature}.npz").exists():
            return None
        arrays = self._arrays(f"to-{signature}")
        lattice = Lattice(arrays["first_mm"], float(arrays["step_mm"]), arrays["likeness"].shape)
        return Registration(lattice, arrays["shifts_mm"], arrays["likeness"])

    def _save_volume(self, volume: Volume) -> None:
        voxels = volume.voxels
        VoxelFile(self.folder, voxels.shape, voxels.dtype.name).write(voxels)
        described = {
            "shape": voxels.shape,
            "dtype": voxels.dtype.name,
            "affine": volume.grid.affine.tolist(),
            "details": volume.details,
            "images": volume.images and asdict(volume.images),
            "acquisition": asdict(volume.acquisition),
        }
        write_json(self.folder / "scan.json", described)
        for folder in (self.folder, *self.folder.parents[:2]):
            sync_folder(folder)

    def _arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.folder / f"{name}.npz") as arrays:
            return dict(arrays)


def _arrays_of(lungs: Lungs) -> dict[str, np.ndarray]:
    return {name: value for name, value in vars(lungs).items() if isinstance(value, np.ndarray)}
