"""Intervals that resample events as well as seeds: a few faults can carry half of a mean."""

import numpy as np

from hdem_cli.measurements.types import Array

RESAMPLES = 4_000


def mean_interval(values: Array) -> tuple[float, float, float]:
    """The mean of (seeds, events), and the ends of its 95% percentile bootstrap interval."""
    rng = np.random.default_rng(0)
    seeds, events = (rng.multinomial(size, np.full(size, 1 / size), RESAMPLES) / size for size in values.shape)
    low, high = np.quantile(((seeds @ values) * events).sum(axis=1), [0.025, 0.975])
    return float(values.mean()), float(low), float(high)
