"""Gaussian-process regression of many short series, averaged over kernels and amplitudes by marginal likelihood.

A series is a level, plus sqrt(amplitude) times a process with one of the kernels, plus unit white noise. Series are
grouped by the instants at which they were read, since a group shares each kernel's eigenvectors. All series pool
their evidence on which kernels and amplitudes are usual.
"""

from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array

AMPLITUDE_RATIO = 4.0
AMPLITUDES = AMPLITUDE_RATIO ** np.arange(-5, 13)
SPREAD = 1.2  # prior standard deviation of the amplitude about the expected one, in steps of that ratio


@dataclass(frozen=True)
class Posterior:
    """Shapes use k kernels, g groups, r readings and s series a group."""

    share: Array  # (k, g, s), the probability of each kernel
    level: Array  # (g, s)
    dual: Array  # (k, g, r, s): the mean is level + the sum over kernels of covariance(t, readings) @ dual
    _vectors: Array
    _amplitude: Array
    _explained: Array
    _level_taken: Array
    _level_variance: Array

    def variance(self, cross: Array, prior: Array) -> Array:
        """(g, t, s) at instants with covariance `cross` (k, g, t, r) to the readings and variance `prior` (k, t)."""
        cross = cross @ self._vectors
        variance = np.einsum("kt,kgs->gts", prior, self._amplitude, optimize=True)
        variance = variance - _sum_products(cross**2, self._explained)
        level_left = 1 - _sum_products(cross, self._level_taken)
        return np.maximum(variance, 0) + level_left**2 * self._level_variance[:, None]


def _sum_products(left: Array, right: Array) -> Array:
    """The sum over kernels of left @ right, as one product."""
    return np.concatenate(list(left), axis=-1) @ np.concatenate(list(right), axis=-2)


def regress(
    kernels: Array, values: Array, read: Array, level_variance: Array, expected: Array, counted: Array
) -> Posterior:
    """Fit `values` (g, r, s) with `kernels` (k, g, r, r); `read` (g, r) marks the rows that are not padding.

    Per series (g, s): the prior `level_variance`, the `expected` amplitude, and whether it is `counted` or padding.
    """
    eigenvalues, vectors = np.linalg.eigh(kernels * (read[:, :, None] & read[:, None]))
    rotated = vectors.swapaxes(-1, -2) @ values
    ones = vectors.swapaxes(-1, -2) @ read[..., None]
    amplitudes = AMPLITUDES[: 2 + np.searchsorted(AMPLITUDES, 30 * max((values**2).max(), expected.max(), 1))]
    amplitudes = amplitudes[:, None]
    inverse = 1 / (1 + amplitudes * np.maximum(eigenvalues, 0)[:, :, None])  # (k, g, amplitudes, r)
    information, pull = inverse @ ones**2, inverse @ (ones * rotated)
    inflation = 1 + level_variance[:, None] * information
    uncertainty = level_variance[:, None] / inflation
    level = uncertainty * pull
    cost = inverse @ rotated**2 - level * pull - np.log(inverse).sum(axis=-1, keepdims=True) + np.log(inflation)
    weights = _pool(cost, expected, counted)
    scaled, across = weights * amplitudes, inverse.swapaxes(-1, -2)
    gain = across @ scaled
    return Posterior(
        share=weights.sum(axis=2),
        level=np.einsum("kgas,kgas->gs", weights, level),
        dual=vectors @ (gain * rotated - (across @ (scaled * level)) * ones),
        _vectors=vectors,
        _amplitude=scaled.sum(axis=2),
        _explained=across @ (scaled * amplitudes),
        _level_taken=gain * ones,
        _level_variance=np.einsum("kgas,kgas->gs", weights, uncertainty),
    )


def _pool(cost: Array, expected: Array, counted: Array) -> Array:
    """Posterior weights (k, g, amplitudes, s), under priors that EM fits across the series."""
    likelihood = np.exp(np.maximum(0.5 * (cost.min(axis=(0, 2), keepdims=True) - cost), -60).astype(np.float32))
    kernels, _, count, _ = cost.shape
    centre = np.rint(np.log(np.maximum(expected / AMPLITUDES[0], 1)) / np.log(AMPLITUDE_RATIO)).astype(int)
    offset = np.arange(count)[:, None] - np.minimum(centre, count - 1)[:, None] + count  # (g, amplitudes, s)
    steps = (np.arange(2 * count) - count) / SPREAD
    # Small amplitudes cannot be ruled out by data, nor large ones by the prior: hence a heavy tail.
    usual = np.exp(-0.5 * steps**2) + 0.01 * np.exp(-np.abs(steps))
    usual *= 3 / usual.sum()
    by_offset, by_kernel = usual, np.full(kernels, 1 / kernels, np.float32)
    for _ in range(4):
        prior = by_offset[offset].astype(np.float32)
        joint = np.tensordot(by_kernel, likelihood, 1) * prior
        each = counted[:, None] / joint.sum(axis=1, keepdims=True)
        votes = likelihood.reshape(kernels, -1) @ (prior * each).ravel().astype(np.float32)
        by_kernel = by_kernel * votes + np.float32(1 / kernels)
        by_kernel /= by_kernel.sum()
        by_offset = usual + np.bincount(offset.ravel(), (joint * each).ravel(), 2 * count)
    weights = likelihood * (by_kernel[:, None, None, None] * by_offset[offset])
    return weights / weights.sum(axis=(0, 2), keepdims=True)
