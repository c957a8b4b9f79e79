"""The noise floor under each PMU's view of its bus's angle.

A PMU's two channels are one estimate of the angle, and a mismatch, frequency - i w angle, that holds only noise.
The noise is the sensors' own, plus the aliases of the bus's motion above Nyquist's frequency, where it is a free mass.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdem_cli.identification.swing.layout import Layout
from hdem_cli.measurements.types import Array

_ALIASES = np.r_[-8:0, 1:9]
_ABSENT = 1e10  # an absent channel has this many times the noise of the aliases


@dataclass(frozen=True)
class Floor:
    """Arrays end in (frequencies, PMUs). Slopes are by three logs: angle noise, frequency noise and aliases."""

    level: Array  # the spectral density of the best angle estimate's error
    slopes: Array
    mismatch_slopes: Array  # of the log of the mismatch's density
    weight_slopes: Array  # of the mismatch's weight in that estimate, times the mismatch's spread
    chain: sparse.csr_array  # (3 x PMUs, unknowns), the three logs' derivatives

    def local_information(self, precision: Array) -> Array:
        """(3, 3, frequencies, PMUs): what the mismatch tells, given the diagonal of the inverse spectrum."""
        mismatch, weight = self.mismatch_slopes, self.weight_slopes
        return mismatch[:, None] * mismatch + 2 * precision * weight[:, None] * weight


def noise_floor(layout: Layout, unknowns: Array, omega: Array) -> Floor:
    count, step = len(layout.observed), layout.step
    kind, pmu = (~layout.is_angle).astype(int), np.searchsorted(layout.observed, layout.channel_bus)
    inertia, power_noise = (part.start + layout.observed for part in (layout.inertia, layout.power_noise))
    diffusion = np.exp(unknowns[power_noise] - 2 * unknowns[inertia])
    sensors = _ABSENT * np.outer([step**4, step**2], diffusion)
    sensors[kind, pmu] = step * np.exp(unknowns[layout.sensor_noise])

    omega = np.minimum(omega, np.pi / step)[:, None]
    offset = 2 * np.pi / step * _ALIASES
    tails = [np.sum(offset**power / (omega + offset) ** 4, axis=1, keepdims=True) * diffusion for power in range(3)]
    zero = np.zeros_like(tails[0])
    # What each of the three adds to the angle's noise, to the mismatch, and to the part that those two share.
    angle = np.array([sensors[0] + zero, zero, tails[0]])
    shared = np.array([-omega * sensors[0], zero, tails[1]])
    mismatch = np.array([omega**2 * sensors[0], sensors[1] + zero, tails[2]])
    spread = mismatch.sum(axis=0)
    weight = shared.sum(axis=0) / spread
    slopes = angle - 2 * weight * shared + weight**2 * mismatch
    slopes[0] = sensors[0] * (1 + weight * omega) ** 2  # the same, without the cancellation

    aliases = 2 * count + np.arange(count)
    rows = np.concatenate([kind * count + pmu, aliases, aliases])
    columns = np.concatenate([np.arange(layout.size)[layout.sensor_noise], power_noise, inertia])
    factors = np.repeat([1.0, 1.0, -2.0], [len(pmu), count, count])
    chain = sparse.csr_array((factors, (rows, columns)), shape=(3 * count, layout.size))
    return Floor(slopes.sum(axis=0), slopes, mismatch / spread, (shared - weight * mismatch) / np.sqrt(spread), chain)
