"""Each bus's change from one reading to the next, against what the PMUs did in the same time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdem_cli.measurements.types import Array, Readings
from hdem_cli.recovery.common.pmu import PmuStream

MOST_READINGS = 900
MOST_FRAMES = 150_000
MOST_COMPONENTS = 5
LONGEST_DELAY_SECONDS = 2.0


@dataclass(frozen=True)
class Changes:
    """A sample from the start of the data. Tables are (buses, readings), padded with NaN."""

    pmu: PmuStream
    readings: Readings

    @cached_property
    def _clock(self) -> Array:
        return self.pmu.series.time[:MOST_FRAMES]

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        span = [self._clock[0] - 0.5 / self.pmu.series.rate, self._clock[-1] + LONGEST_DELAY_SECONDS]
        time, value = np.full((2, len(self.readings.channels), MOST_READINGS), np.nan)
        longest = 2
        for bus, own in enumerate(self.readings.by_channel):
            first, stop = own.start + np.searchsorted(self.readings.time[own], span)
            count = min(stop - first, MOST_READINGS)
            time[bus, :count] = self.readings.time[first : first + count]
            value[bus, :count] = self.readings.value[first : first + count]
            longest = max(longest, count)
        return time[:, :longest], value[:, :longest]

    @property
    def time(self) -> Array:
        return self._tables[0]

    @property
    def value(self) -> Array:
        return self._tables[1]

    @cached_property
    def components(self) -> Array:
        """(frames, k): the PMUs' main motions, in units of their noise."""
        records = [slice(r.start, min(r.stop, MOST_FRAMES)) for r in self.pmu.series.records if r.start < MOST_FRAMES]
        whitened = np.concatenate([(self.pmu.filled(record) / self.pmu.noise).astype("f4") for record in records])
        lag = min(max(1, round(self.pmu.series.rate / 2)), len(whitened) - 1)
        moves = (whitened[lag:] - whitened[: len(whitened) - lag])[:: 1 + len(whitened) // 5000].astype(float)
        # Capping each row keeps a few faults from choosing all the components.
        size = np.linalg.norm(moves, axis=1, keepdims=True)
        moves /= np.maximum(size, np.quantile(size, 0.9) + 1e-9)
        count = int(np.clip(self.time.shape[1] // 12, 1, MOST_COMPONENTS))
        return whitened @ np.linalg.eigh(moves.T @ moves)[1][:, -count:].astype("f4")

    def frames(self, time: Array) -> tuple[Array, Array]:
        """The frame at each time, and for each successive pair whether both lie in one record."""
        half = 0.5 / self.pmu.series.rate
        frame = np.searchsorted(self._clock, time - half).clip(0, len(self._clock) - 1)
        inside = np.abs(self._clock[frame] - time) <= 1.01 * half
        starts = [record.start for record in self.pmu.series.records]
        record = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(self.pmu.series.time)))[frame]
        return frame, inside[..., 1:] & inside[..., :-1] & (np.diff(record) == 0)


def unexplained(change: Array, predictors: Array, used: Array) -> Array:
    """What least squares on `predictors` (..., pairs, k), over the pairs `used`, leaves of `change` (..., pairs)."""
    predictors = (predictors * used[..., None]).astype(float)
    gram = predictors.swapaxes(-1, -2) @ predictors
    gram += (1e-9 * np.trace(gram, axis1=-1, axis2=-2) + 1e-9)[..., None, None] * np.eye(gram.shape[-1])
    weights = np.linalg.solve(gram, predictors.swapaxes(-1, -2) @ change[..., None])
    return change - (predictors @ weights)[..., 0]
