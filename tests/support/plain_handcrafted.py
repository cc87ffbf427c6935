"""wLOMO and GOG in plain NumPy, formula by formula, for the fast versions to be compared with."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter


def plain_retinex(image: np.ndarray) -> np.ndarray:
    light = image + 1.0
    surrounds = [gaussian_filter(light, (sigma, sigma, 0), mode="reflect", truncate=4) for sigma in (5, 20)]
    reflectance = np.mean([np.log(light) - np.log(surround) for surround in surrounds], axis=0)
    if reflectance.std() < 1e-6:
        return image
    stretched = np.clip(
        127.5 + 127.5 * (reflectance - reflectance.mean()) / (1.5 * reflectance.std()), 0, 255
    )
    restored = stretched * np.log(1 + 6 * light / light.sum(axis=2, keepdims=True)) / np.log(3)
    return np.round(np.maximum(image, np.minimum(restored, 255))).astype(np.uint8)


def plain_hsv(image: np.ndarray) -> np.ndarray:
    red, green, blue = image.astype(float).transpose(2, 0, 1)
    top = image.max(axis=2).astype(float)
    spread = top - image.min(axis=2)
    divisor = np.maximum(spread, 1)
    sixths = np.select(
        [top == red, top == green],
        [(green - blue) / divisor % 6, (blue - red) / divisor + 2],
        (red - green) / divisor + 4,
    )
    return np.dstack([sixths / 6, spread / np.maximum(top, 1), top / 255])


def plain_siltp(grey: np.ndarray, r: int) -> np.ndarray:
    padded = np.pad(grey, r, mode="edge")
    neighbours = padded[r:-r, 2 * r :], padded[: -2 * r, r:-r], padded[r:-r, : -2 * r], padded[2 * r :, r:-r]
    # In tenths, so that a neighbour exactly 30% away is not left to rounding.
    digits = [(10 * neighbour < 7 * grey) + 2 * (10 * neighbour > 13 * grey) for neighbour in neighbours]
    return sum(digit * 3**k for k, digit in enumerate(digits))


def plain_pool(codes: np.ndarray, bins: int, a: float) -> np.ndarray:
    pooled = []
    for top in range(0, codes.shape[0] - 9, 5):
        windows = [codes[top : top + 10, left : left + 10] for left in range(0, codes.shape[1] - 9, 5)]
        histograms = np.array([np.bincount(window.ravel(), minlength=bins) for window in windows])
        pooled.append((1 - a) * histograms.max(axis=0) + a * histograms.mean(axis=0))
    return np.concatenate(pooled)


def halve(values: np.ndarray) -> np.ndarray:
    return (values[::2, ::2] + values[1::2, ::2] + values[::2, 1::2] + values[1::2, 1::2]) / 4


def plain_wlomo(image: np.ndarray, a: float = 0.15, use_retinex: bool = True) -> np.ndarray:
    bins = np.minimum(np.floor(8 * plain_hsv(plain_retinex(image) if use_retinex else image)), 7)
    grey = np.round(0.2989 * image[..., 0] + 0.5870 * image[..., 1] + 0.1140 * image[..., 2])
    colour, near, far = [], [], []
    for _ in range(3):
        colour.append(plain_pool((bins @ [1, 8, 64]).astype(int), 512, a))
        near.append(plain_pool(plain_siltp(grey, 3), 81, a))
        far.append(plain_pool(plain_siltp(grey, 5), 81, a))
        bins, grey = np.floor(halve(bins)), halve(grey)
    blocks = [np.log(1 + np.concatenate(block)) for block in (colour, near, far)]
    return np.concatenate([block / np.linalg.norm(block) for block in blocks])


def plain_lab(image: np.ndarray) -> np.ndarray:
    rgb = image / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    to_xyz = [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
    xyz = linear @ np.transpose(to_xyz) / [0.950456, 1, 1.088754]
    x, y, z = np.where(xyz > 216 / 24389, np.cbrt(xyz), (24389 / 27 * xyz + 16) / 116).transpose(2, 0, 1)
    return np.dstack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def plain_pixel_features(image: np.ndarray) -> list[np.ndarray]:
    height, width, _ = image.shape
    luma = np.pad((np.round(16 + image @ [65.481, 128.553, 24.966] / 255) - 16) / 235, 1)
    across, upward = luma[1:-1, 2:] - luma[1:-1, :-2], luma[:-2, 1:-1] - luma[2:, 1:-1]
    magnitude = np.hypot(across, upward)
    turns = (np.arctan2(across, upward) + np.pi) / (np.pi / 2)
    lower, share = np.floor(turns), turns % 1
    votes = [magnitude * ((1 - share) * (lower % 4 == k) + share * ((lower + 1) % 4 == k)) for k in range(4)]
    heights = np.tile((np.arange(height)[:, None] + 1) / height, width)
    colours = [
        image / 255,
        (plain_lab(image) + np.array([0, 50, 50])) / 100,
        plain_hsv(image),
        image[..., :2] / np.maximum(image.sum(axis=2, keepdims=True), 1),
    ]
    return [np.dstack([heights, *votes, colour]) for colour in colours]


def plain_flatten(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    count, n = means.shape
    column, row = means[:, :, None], means[:, None, :]
    matrices = np.block([[covariances + column * row, column], [row, np.ones((count, 1, 1))]])
    matrices *= np.exp(-np.linalg.slogdet(covariances)[1] / (n + 1))[:, None, None]
    values, vectors = np.linalg.eigh(matrices)
    logarithms = (vectors * np.log(values)[:, None, :]) @ vectors.mT
    scaled = logarithms * np.where(np.eye(n + 1), 1, np.sqrt(2))
    return scaled[:, *np.triu_indices(n + 1)]


def plain_patch_vectors(features: np.ndarray) -> np.ndarray:
    n = features.shape[2]
    padded = np.pad(features, ((2, 2), (2, 2), (0, 0)), constant_values=np.nan)
    patches = sliding_window_view(padded, (5, 5), axis=(0, 1))[::2, ::2].reshape(-1, n, 25)
    means = np.nanmean(patches, axis=2)
    centred = np.nan_to_num(patches - means[:, :, None])
    covariances = centred @ centred.mT / (np.isfinite(patches[:, 0]).sum(axis=1) - 1)[:, None, None]
    traces = np.trace(covariances, axis1=1, axis2=2)
    return plain_flatten(means, covariances + 0.001 * np.maximum(traces, 0.01)[:, None, None] * np.eye(n))


def plain_gog(image: np.ndarray) -> np.ndarray:
    weights = np.tile(np.exp(-((np.arange(24) - 11) ** 2) / 72), 16)
    regions = []
    for features in plain_pixel_features(image):
        grid = plain_patch_vectors(features).reshape(64, 24, -1)
        for strip in range(7):
            patches = grid[8 * strip : 8 * strip + 16].reshape(384, -1)
            mean = np.average(patches, axis=0, weights=weights)
            covariance = np.cov(patches.T, aweights=weights, ddof=0)
            covariance += 0.001 * np.trace(covariance) * np.eye(len(mean))
            regions.append(plain_flatten(mean[None], covariance[None])[0])
    return np.concatenate(regions)
