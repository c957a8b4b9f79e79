"""Evidence against each suspect: minus the log of the chance that the model would give residuals as extreme.

Each test allows for the model's own error in two ways. Its variance grows by the share that the frames judged are of
the frames that the model was fitted on, and a small departure (1% of an edge, 10% of a power) counts as none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import log_ndtr

from hdem_cli.identification.monitor.residuals import Residuals
from hdem_cli.measurements.types import Array

_EDGE_TOLERANCE = 0.01
_LARGEST_CHANGE = 1.5  # of an edge; without a bound, one could explain the jump of a false reading
_BAND_RATIO = 4
_LEVEL_BINS = 2  # the frequencies over which a change of level spreads


@dataclass(frozen=True)
class Evidence:
    """For each edge, each node's oscillation, each node's disturbance and each sensor, in that order."""

    nats: Array
    size: Array  # an edge's relative change; an oscillation's cycles a step; a power as a multiple of the usual


@dataclass(frozen=True)
class Judge:
    frequencies: Array  # cycles a step
    slowest: float  # anything slower is drift
    sensor_freedom: Array  # (sensors,), channels of each
    fitted_frames: float
    tolerance: float  # the multiple of its usual level that a power may have

    def weigh(self, windows: Sequence[Residuals], frames: int) -> Evidence:
        """The evidence in one or more windows, which hold `frames` in all."""
        allowance = 1 + frames / self.fitted_frames
        score, information, node_power, sensor_power = (
            reduce(np.add, parts) for parts in zip(*map(_parts, windows), strict=True)
        )
        information = np.maximum(information, 1e-300)
        beyond = np.maximum(np.abs(score) - _EDGE_TOLERANCE * information, 0)
        change = np.minimum(beyond / information, _LARGEST_CHANGE)
        sigmas = np.sqrt(change * (2 * beyond - change * information) / allowance)
        edges = -np.log(2) - log_ndtr(-sigmas), score / information

        watched = np.flatnonzero(self.frequencies > max(self.slowest, self.frequencies[_LEVEL_BINS]))[:-1]
        node_power, sensor_power = node_power / len(windows), sensor_power / len(windows)
        peak = watched[node_power[watched].argmax(axis=0)]
        strongest = node_power[peak, np.arange(len(peak))]
        oscillations = (
            gamma_evidence(strongest / self.tolerance, len(windows)) - np.log(len(watched)),
            self.frequencies[peak],
        )

        rates = (len(windows), frames, allowance)
        sensors = np.array(self._bands(sensor_power, self.sensor_freedom, *rates))
        # Once a reading has jumped, its trend takes up the offset. So the jump itself is tested too.
        jump = windows[-1].sensor_jump
        jumps = np.array([gamma_evidence(jump / self.tolerance, 0.5) - np.log(2 * frames), jump])
        sensors = np.where(jumps[0] > sensors[0], jumps, sensors) - [[np.log(2)], [0]]
        tests = edges, oscillations, self._bands(node_power, 1, *rates), sensors
        nats, size = (np.concatenate(parts) for parts in zip(*tests, strict=True))
        return Evidence(np.maximum(nats, 0), size)

    def _bands(
        self, power: Array, channels: Array | int, windows: int, frames: int, allowance: float
    ) -> tuple[Array, Array]:
        """The best of tests on ever wider bands from the slowest frequency up: a step is slow, and noise is not."""
        first = int(np.searchsorted(self.frequencies, self.slowest))
        widths = [len(power) - first]
        while widths[-1] >= 2 * _BAND_RATIO**2:
            widths.append(widths[-1] // _BAND_RATIO)
        means = [power[first : first + width].mean(axis=0) for width in widths]
        freedom = [(width - 1) * self.frequencies[1] * frames for width in widths]
        if first == 0:  # the level is constant, so a bias shows too
            means, freedom = [*means, power[0]], [*freedom, windows / 2]
        ratios = np.array(means)
        nats = gamma_evidence(ratios / self.tolerance, np.array(freedom)[:, None] * channels / allowance)
        best = nats.argmax(axis=0), np.arange(power.shape[1])
        return nats[best] - np.log(len(ratios)), ratios[best]


def _parts(window: Residuals) -> tuple[Array, ...]:
    return window.edge_score, window.edge_information, window.node_power, window.sensor_power


def gamma_evidence(ratio: Array, shape: Array | float) -> Array:
    """Minus the log chance of a gamma variable `ratio` times its mean. The saddlepoint form never underflows."""
    above = np.maximum(ratio - 1, 1e-4)
    root = np.sqrt(2 * shape * (above - np.log1p(above)))
    return -log_ndtr(-root - np.log(above * np.sqrt(shape) / root) / root) * (ratio > 1)
