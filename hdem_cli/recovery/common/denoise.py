"""Denoising PMU frames: each principal component is smoothed as much as its local risk allows."""

from itertools import pairwise

import numpy as np
from scipy.fft import dct, idct
from scipy.ndimage import uniform_filter1d

from hdem_cli.measurements.types import Array

CUTOFFS = np.array([np.inf, 0.4, 0.18, 0.08, 0.035, 0.014, 0.005, 1e-9])  # as shares of half the frame rate
BLOCK = 8  # frames that share one choice of filter
RISK_BLOCKS = 7


def denoise(whitened: Array, cuts: Array, live: Array) -> Array:
    """Smooth (frames, channels) of unit noise, never across one of the `cuts`. Frames not `live` come back zero."""
    whitened = whitened.astype(np.float32)
    rows = whitened[live]
    axes = np.linalg.eigh((rows.T @ rows).astype(float))[1].astype(np.float32)
    components = axes.T @ whitened.T
    smooth = np.zeros_like(components)
    for start, stop in pairwise([0, *cuts, len(whitened)]):
        if stop > start and live[start]:
            smooth[:, start:stop] = _smooth(components[:, start:stop])
    return smooth.T @ axes.T


def _smooth(rows: Array) -> Array:
    """Blend low-pass filters by Stein's unbiased estimate of their error, a little biased towards smoothness."""
    length = rows.shape[1]
    rows = np.pad(rows, ((0, 0), (0, -length % (8 * BLOCK))), mode="symmetric")  # also a fast length for the DCT
    frequency = np.arange(rows.shape[1]) / rows.shape[1]
    gains = (1 / (1 + (frequency / CUTOFFS[:, None]) ** 4)).astype(np.float32)
    fits = idct(dct(rows) * gains[:, None]).reshape(len(gains), len(rows), -1, BLOCK)
    misses = fits - fits[0]
    risk = np.einsum("...i,...i->...", misses, misses) / BLOCK + 2.6 * gains.mean(axis=1)[:, None, None]
    for _ in range(2):
        risk = uniform_filter1d(risk, RISK_BLOCKS)
    weights = np.exp(-np.minimum(30 * (risk - risk.min(axis=0)), 50))
    return np.einsum("frb,frbi->rbi", weights / weights.sum(axis=0), fits).reshape(len(rows), -1)[:, :length]
