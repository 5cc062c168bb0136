"""IBSI morphological features (Zwanenburg et al., Radiology 2020), under IBSI's tags."""

from math import pi, sqrt

import numpy as np
from scipy import fft
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from scipy.special import elliprg
from skimage.measure import marching_cubes

from bayeslung.measure.region import Region


def morphology(region: Region) -> dict[str, float]:
    indices, faces, _, _ = marching_cubes(region.shape_mask, level=0.5)
    vertices = indices @ region.axes.T
    a, b, c = (vertices[faces[:, corner]] for corner in range(3))
    normals = np.cross(b - a, c - a)
    volume = abs(np.vdot(a, normals)) / 6
    area = np.sqrt(np.einsum("ij,ij->i", normals, normals)).sum() / 2
    sphericity = (36 * pi * volume**2) ** (1 / 3) / area
    hull = ConvexHull(vertices)
    x, y, z = np.ptp(indices, axis=0) * np.linalg.norm(region.axes, axis=0)

    points = np.argwhere(region.shape_mask) @ region.axes.T
    centred = points - points.mean(axis=0)
    voxel_mm3 = abs(np.linalg.det(region.axes))
    # A region one voxel thick has no spread across it, and is given that of a voxel.
    variances = np.linalg.eigvalsh(centred.T @ centred / max(len(points) - 1, 1))
    least, minor, major = 2 * np.sqrt(np.where(variances > 1e-9, variances, voxel_mm3 ** (2 / 3) / 12))
    ellipsoid_volume = 4 / 3 * pi * least * minor * major
    # The sum of IBSI's Legendre series. Its reference values need this, which is not the exact area.
    ellipsoid_area = 4 * pi * minor * elliprg(least**2, minor**2, major**2)

    values = region.intensities
    moment = values @ centred[region.mask[region.shape_mask]]
    moran, geary = _autocorrelation(region)
    return {
        "morph_volume": volume,
        "morph_vol_approx": len(points) * voxel_mm3,
        "morph_area_mesh": area,
        "morph_av": area / volume,
        "morph_comp_1": volume / sqrt(pi * area**3),
        "morph_comp_2": sphericity**3,
        "morph_sph_dispr": 1 / sphericity,
        "morph_sphericity": sphericity,
        "morph_asphericity": 1 / sphericity - 1,
        "morph_com": sqrt(moment @ moment) / abs(values.sum()) if values.sum() else 0.0,
        "morph_diam": sqrt(pdist(vertices[hull.vertices], "sqeuclidean").max()),
        "morph_pca_maj_axis": 2 * major,
        "morph_pca_min_axis": 2 * minor,
        "morph_pca_least_axis": 2 * least,
        "morph_pca_elongation": minor / major,
        "morph_pca_flatness": least / major,
        "morph_vol_dens_aabb": volume / (x * y * z),
        "morph_area_dens_aabb": area / (2 * (x * y + y * z + z * x)),
        "morph_vol_dens_aee": volume / ellipsoid_volume,
        "morph_area_dens_aee": area / ellipsoid_area,
        "morph_vol_dens_conv_hull": volume / hull.volume,
        "morph_area_dens_conv_hull": area / hull.area,
        "morph_integ_int": volume * values.mean(),
        "morph_moran_i": moran,
        "morph_geary_c": geary,
    }


def _autocorrelation(region: Region) -> tuple[float, float]:
    """Moran's I and Geary's C. Their sums over all pairs of voxels are convolutions with 1 / distance."""
    deviations = region.intensities - region.intensities.mean()
    count, squares = len(deviations), deviations @ deviations
    if squares == 0:
        return 0.0, 1.0
    mask = region.mask[1:-1, 1:-1, 1:-1]
    size = [fft.next_fast_len(2 * side - 1, real=True) for side in mask.shape]
    k, j, i = np.ix_(*(fft.fftfreq(side, 1 / side).astype(np.float32) for side in size))
    g = (region.axes.T @ region.axes).astype(np.float32)
    squared = (
        (g[0, 0] * k + 2 * g[0, 1] * j) * k + g[1, 1] * j * j + (2 * (g[0, 2] * k + g[1, 2] * j) + g[2, 2] * i) * i
    )
    squared[0, 0, 0] = np.inf
    fields = np.zeros((2, *mask.shape), dtype=np.float32)
    fields[0][mask], fields[1][mask] = 1, deviations
    # One axis at a time, so that the padding is not transformed before it holds anything, nor after it is needed.
    spread = fft.fft(fft.fft(fft.rfft(fields, size[2]), size[1], 2), size[0], 1) * fft.rfftn(1 / np.sqrt(squared))
    spread = fft.ifft(fft.ifft(spread, axis=1)[:, : mask.shape[0]], axis=2)[:, :, : mask.shape[1]]
    weights, neighbours = fft.irfft(spread, size[2])[..., : mask.shape[2]][:, mask]
    total, products = weights.sum(dtype=np.float64), deviations @ neighbours
    return count * products / (total * squares), (count - 1) * (deviations**2 @ weights - products) / (total * squares)
