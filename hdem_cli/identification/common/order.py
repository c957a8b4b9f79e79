"""How many earlier frames the next one depends on. A small part of a large system needs many."""

import math

import numpy as np

from hdem_cli.identification.common.regression import Regression
from hdem_cli.identification.common.sampling import Sampled
from hdem_cli.measurements.types import Array

MOST_ORDER = 64
_MOST_STATES = 800


def has_memory(sampled: Sampled) -> bool:
    """Whether BIC prefers a few more lags to one."""
    if (most := min(_most_order(sampled), 4)) < 2:
        return False
    deviances, count = _deviances(sampled, most)
    return bool(np.argmin(deviances + np.arange(most) * sampled.sample.size**2 * math.log(count)))


def choose_order(sampled: Sampled) -> int:
    """By AIC. BIC stops at too few lags, which merge neighbouring modes and make them look well damped."""
    deviances, _ = _deviances(sampled, most := _most_order(sampled))
    return 1 + int(np.argmin(deviances + 2 * np.arange(most) * sampled.sample.size**2))


def _most_order(sampled: Sampled) -> int:
    size, steps = sampled.sample.size, sampled.steps(2)
    most = min(MOST_ORDER, max(_MOST_STATES // size, 2), int(steps) // (10 * size))
    while most > 1 and sampled.steps(most + 1) < steps / 2:  # gaps break long windows
        most -= 1
    return most


def _deviances(sampled: Sampled, most: int) -> tuple[Array, float]:
    """For each order from 1. The orders are nested, so one factorisation serves all."""
    covariance, count = sampled.covariance(most + 1)
    size = sampled.sample.size
    regression = Regression.of_last(covariance, size, count)
    parts = np.linalg.solve(np.linalg.cholesky(regression.gram), regression.cross.T).reshape(most, size, size)
    residuals = regression.total - np.cumsum(parts.swapaxes(1, 2) @ parts, axis=0)
    return count * np.linalg.slogdet(residuals)[1], count
