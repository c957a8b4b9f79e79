"""Spatial patterns that recur across windows and stand clear of the noise."""

from collections.abc import Sequence

import numpy as np

from hdem_cli.measurements.types import Array

MOST_PATTERNS = 24


def clear_patterns(windows: Sequence[Array]) -> tuple[Array, Array, Array]:
    """From each window's (scans, buses) in units of noise, with large windows turned down so that none rules.

    Returns a square root (buses, k) of the clear part of the covariance, each bus's remaining variance above the
    noise, and each window's share in them.
    """
    weights = np.array([1 / max(np.sum(rows**2) / max(rows.size, 1), 2) for rows in windows])
    rows = np.vstack([each * np.sqrt(weight) for each, weight in zip(windows, weights, strict=True)])
    counts = weights * [len(each) for each in windows]
    total = counts.sum() + 1e-300
    axes = rows.T @ np.random.default_rng(0).standard_normal((len(rows), min(MOST_PATTERNS, *rows.shape)))
    for _ in range(3):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    strengths, mixtures = np.linalg.eigh((rows @ axes).T @ (rows @ axes))
    clear = strengths > weights.max() * np.sqrt(rows.shape).sum() ** 2
    patterns = axes @ mixtures[:, clear] * np.sqrt(strengths[clear] / total - 1)
    rest = (rows**2).sum(axis=0) / total - 1 - (patterns**2).sum(axis=1)
    return patterns, rest.clip(0), counts / total


def principal_axes(factor: Array, most: int, least: float) -> tuple[Array, Array]:
    """The largest eigenvalues above `least` of factor @ factor.T, and the mixtures of columns that are their axes."""
    variances, mixtures = np.linalg.eigh(factor.T @ factor)
    count = min(int((variances > max(least, 1e-9 * variances.max(initial=0))).sum()), most)
    strongest = slice(len(variances) - count, None)
    return variances[strongest], mixtures[:, strongest] / np.sqrt(variances[strongest])
