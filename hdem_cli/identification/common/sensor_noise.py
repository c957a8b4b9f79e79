"""Sensor noise, from the trace that it leaves two steps apart.

Noise of covariance R shrinks least squares to A (S - R) inv(S). Given x[t], the frames before and after it then keep a
covariance A R K, where K regresses x[t-1] on x[t]. A true first-order process keeps none. So the diagonal of R follows
from N^2 equations. This is x[t-1] used as an instrument, but it stays stable where that instrument is weak.
"""

import numpy as np
from scipy.linalg import eigh

from hdem_cli.measurements.types import Array

_SHARE_SPREAD = 0.25  # the prior spread of the share of an innovation that is sensor noise


def estimate_sensor_noise(covariance: Array, count: float, mixing: Array) -> Array | None:
    """Each channel's noise variance, or None unless noise is clearly what the first-order model misses.

    `covariance` is of three frames in a row, and `mixing` (columns, channels) turns channels into its columns.
    """
    size = len(mixing)
    before, now, after = (slice(lag * size, (lag + 1) * size) for lag in range(3))
    gram = covariance[now, now]
    backward, forward = (np.linalg.solve(gram, covariance[now, side]) for side in (before, after))
    whiten_before = _whitener(covariance[before, before] - covariance[before, now] @ backward)
    whiten_after = _whitener(covariance[after, after] - covariance[after, now] @ forward)
    trace = whiten_after @ (covariance[after, before] - covariance[after, now] @ backward) @ whiten_before.T
    # The unknowns are shares of the most noise that each channel's innovation has room for.
    exposure = np.sum((whiten_after @ mixing) ** 2, axis=0)
    room = 1 / np.where(exposure > 0, exposure, np.inf)  # a lone angle is in no column
    right = whiten_before @ backward.T @ mixing * room
    transition, prior = forward.T, np.eye(len(room)) / (_SHARE_SPREAD**2 * count)
    for _ in range(8):
        left = whiten_after @ transition @ mixing
        normal, evidence = (left.T @ left) * (right.T @ right), np.sum(left * (trace @ right), axis=0)
        common = evidence.sum() / max(normal.sum(), 1e-12)
        share = np.clip(np.linalg.solve(normal + prior, evidence + common * np.diag(prior)), 0, 1)
        noise = (mixing * share * room) @ mixing.T
        shrink = 0.9 / max(eigh(noise, gram, eigvals_only=True)[-1], 0.9)  # some signal is left in every direction
        transition = np.linalg.solve(gram - shrink * noise, covariance[now, after]).T
    # Chi-squared statistics of the trace, before and after the noise accounts for it.
    misfit, left_over = count * np.sum(trace**2), count * np.sum((trace - (left * share) @ right.T) ** 2)
    chance = size**2 * count / (count - size)
    is_significant = misfit - left_over > len(room) + 4 * np.sqrt(2 * len(room)) + 4
    is_the_cause = left_over - chance < max((misfit - chance) / 10, 6 * size)
    return shrink * share * room if is_significant and is_the_cause else None


def _whitener(covariance: Array) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors / np.sqrt(np.maximum(values, 1e-12))).T
