"""The PMU stream in relative terms: its noise, its gaps filled, and its edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_cdt, uniform_filter1d

from hdem_cli.measurements.types import Array, Series
from hdem_cli.recovery.common.edges import Edges, Fault, find_edges
from hdem_cli.recovery.gaps import fill_gaps

LEAST_NOISE = 1e-5
SAMPLE_FRAMES = 8000
SEARCH_FRAMES = 20_000


def typical(values: Array) -> Array:
    """A divisor that makes a channel relative; a channel at zero keeps its own unit."""
    return np.where(np.abs(values) > 1e-12, values, 1.0)


def median_or(values: Array, default: float) -> Array:
    """The median of each column's finite values, else `default`."""
    ordered = np.sort(values, axis=0)
    count = np.isfinite(ordered).sum(axis=0)
    if not len(values):
        return np.full(values.shape[1], default)
    columns = np.arange(values.shape[1])
    middle = (ordered[np.maximum(count - 1, 0) // 2, columns] + ordered[count // 2, columns]) / 2
    return np.where(count > 0, middle, default)


@dataclass(frozen=True)
class PmuStream:
    series: Series

    @cached_property
    def _sample(self) -> Array:
        frames = len(self.series.time)
        return np.unique(np.linspace(0, frames - 1, min(frames, SAMPLE_FRAMES)).astype(int))

    @cached_property
    def reference(self) -> Array:
        middle = median_or(self.series.values[self._sample], np.nan)
        for channel in np.flatnonzero(np.isnan(middle)):
            middle[channel] = np.nanmedian(self.series.values[:, channel])
        return typical(middle)

    def relative(self, frames: slice | Array) -> Array:
        return self.series.values[frames] / self.reference - 1

    @cached_property
    def noise(self) -> Array:
        """Each channel's white noise, from the typical size of its second differences."""
        middle = self._sample[1:-1]
        bend = self.relative(middle - 1) - 2 * self.relative(middle) + self.relative(middle + 1)
        return np.maximum(median_or(np.abs(bend), 0) / 0.6745 / np.sqrt(6), LEAST_NOISE)

    @cached_property
    def _covariance(self) -> Array:
        sample = self.relative(self._sample)
        complete = sample[np.isfinite(sample).all(axis=1)]
        if len(complete) < 2 * sample.shape[1]:
            return np.diag((np.nan_to_num(sample) ** 2).mean(axis=0) + self.noise**2)
        return complete.T @ complete / len(complete) + np.diag(self.noise**2)

    @cached_property
    def _precision(self) -> Array:
        return np.linalg.inv(self._covariance + 1e-3 * np.diag(self._covariance.diagonal()))

    def filled(self, frames: slice) -> Array:
        """Frames of one record with no NaN. A gap follows the other channels, and joins its own at both ends."""
        values = self.relative(frames)
        missing = np.isnan(values)
        if not missing.any():
            return values
        values[:, missing.all(axis=0)] = 0
        values = fill_gaps(Series(self.series.time[frames], values, self.series.channels, self.series.rate))
        precision = self._precision
        for channel in np.tile(np.flatnonzero(missing.any(axis=0)), 2):
            gaps, known = np.flatnonzero(missing[:, channel]), np.flatnonzero(~missing[:, channel])
            own = values @ precision[channel] / precision[channel, channel]
            values[gaps, channel] += (np.interp(gaps, known, own[known]) if known.size else 0) - own[gaps]
        return values

    def gap_variance(self, frames: slice, filled: Array) -> Array | None:
        """For each filled value, how far its channel moves in the time to its nearest reading. None without gaps."""
        missing = np.isnan(self.series.values[frames])
        if not missing.any():
            return None
        variance = np.zeros(missing.shape, np.float32)
        lags = 2 ** np.arange(max(1, int(np.log2(len(filled)))))
        for channel in np.flatnonzero(missing.any(axis=0)):
            if missing[:, channel].all():
                variance[:, channel] = 4 / self._precision[channel, channel]
                continue
            column = filled[:, channel]
            movement = [np.mean((column[lag:] - column[:-lag]) ** 2) / 2 for lag in lags]
            jumps = np.diff(column, prepend=column[0]) ** 2 + 1e-20
            busy = uniform_filter1d(jumps, round(self.series.rate) + 1).clip(0) / jumps.mean()
            expected = np.interp(distance_transform_cdt(missing[:, channel]), lags, np.maximum.accumulate(movement))
            variance[:, channel] = expected * np.maximum(busy, 0.02) * missing[:, channel]
        return variance

    @cached_property
    def edges(self) -> Edges:
        faults: list[Fault] = []
        steps: list[int] = []
        margin = round(3 * self.series.rate)
        for record in self.series.records:
            for start in range(record.start, record.stop, SEARCH_FRAMES):
                part = slice(max(start - margin, record.start), min(start + SEARCH_FRAMES + margin, record.stop))
                whitened = (self.filled(part) / self.noise).astype(np.float32)
                found = find_edges(whitened, self.noise, self.series.rate, part.start)
                faults += [fault for fault in found.faults if start <= fault.begins < start + SEARCH_FRAMES]
                steps += [step for step in found.steps if start <= step < start + SEARCH_FRAMES]
        return Edges(tuple(faults), tuple(steps))
