"""A series in the form that the general estimators work on, and its lagged moments."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hdem_cli.errors import InputError
from hdem_cli.identification.common.imputation import impute
from hdem_cli.identification.interface import Structure
from hdem_cli.measurements.types import Array, Series

MOST_CHANNELS = 2000
FEWEST_WINDOWS = 40
_CHUNK_VALUES = 4_000_000

# Two values of `block`, which is otherwise the number of frames that share a level.
ONE_LEVEL = 0
LEVEL_PER_RECORD = 2**62


@dataclass(frozen=True)
class Sample:
    """Centred columns of unit variance. Angles are relative to the first, as absolute ones have no covariance."""

    series: Series
    values: Array  # (frames, columns)
    channel: Array  # (columns,), index into the series' channels
    scale: Array  # (columns,), each one's unit in its channel's
    angles: tuple[int, ...]  # channels; the first is the reference, and has no column
    notes: tuple[str, ...]
    _products: dict[tuple[int, ...], Array] = field(default_factory=dict)

    @classmethod
    def of(cls, series: Series, structure: Structure) -> "Sample":
        if len(series.channels) > MOST_CHANNELS:
            raise InputError(
                f"{len(series.channels)} channels are more than {MOST_CHANNELS}; choose some with channels="
            )
        # A given graph speaks of the channels as they are.
        angles = structure.angles if structure.graph is None and len(series.channels) > 1 else ()
        values, channel = series.values.astype(float), np.arange(len(series.channels))
        if angles:
            values[:, angles[1:]] -= values[:, angles[:1]]
            values, channel = np.delete(values, angles[0], axis=1), np.delete(channel, angles[0])
        values -= np.nanmean(values, axis=0)
        scale = np.nanstd(values, axis=0)
        values /= scale
        return cls(series, values, channel, scale, angles, impute(values, series.records))

    @property
    def size(self) -> int:
        return len(self.channel)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.series.channels[channel] for channel in self.channel)

    @cached_property
    def mixing(self) -> Array:
        """The matrix (columns, channels) that turns channels into columns."""
        mixing = np.eye(len(self.series.channels))
        if self.angles:
            mixing[self.angles[1:], self.angles[0]] = -1
        return mixing[self.channel] / self.scale[:, None]

    @cached_property
    def _record_start(self) -> Array:
        records = self.series.records
        return np.repeat([record.start for record in records], [record.stop - record.start for record in records])

    @cached_property
    def _is_complete(self) -> Array:
        return np.all(np.isfinite(self.values), axis=1)

    def starts(self, lags: tuple[int, ...]) -> Array:
        """The frames t for which each t + lag is complete and in the same record. Lags rise from 0."""
        starts = np.arange(max(len(self.values) - lags[-1], 0))
        is_usable = self._record_start[starts] == self._record_start[starts + lags[-1]]
        for lag in lags:
            is_usable &= self._is_complete[starts + lag]
        return starts[is_usable]

    def levels(self, lags: tuple[int, ...], block: int) -> tuple[Array, Array]:
        """The mean window (blocks, lags * columns) of each block, and how many windows it has."""
        starts = self.starts(lags)
        if len(starts) < FEWEST_WINDOWS:
            raise InputError(
                f"the series has {len(starts)} unbroken runs of {lags[-1] + 1} frames, and at least {FEWEST_WINDOWS} "
                "are needed; give a longer record or a shorter step"
            )
        first = np.zeros(1, dtype=int)
        if block != ONE_LEVEL:
            record_start = self._record_start[starts]
            first = np.unique(record_start + (starts - record_start) // block, return_index=True)[1]
        ends, shape = np.append(first, len(starts)), (len(first), len(self.values))
        sums = [csr_array((np.ones(len(starts)), starts + lag, ends), shape) @ self.values for lag in lags]
        return np.hstack(sums) / np.diff(ends)[:, None], np.diff(ends)

    def about_levels(self, lags: tuple[int, ...], block: int) -> Array:
        """Every window (starts, lags * columns), less its block's level."""
        means, counts = self.levels(lags, block)
        return self._windows(lags, self.starts(lags)) - np.repeat(means, counts, axis=0)

    def _windows(self, lags: tuple[int, ...], starts: Array) -> Array:
        return self.values[starts[:, None] + np.array(lags)].reshape(len(starts), -1)

    def covariance(self, lags: tuple[int, ...], block: int) -> tuple[Array, int]:
        """The covariance of [x[t + lag] for lag in lags] about each block's level, and its degrees of freedom."""
        means, counts = self.levels(lags, block)
        if lags not in self._products:
            starts = self.starts(lags)
            chunks = np.array_split(starts, 1 + len(starts) * means.shape[1] // _CHUNK_VALUES)
            self._products.clear()
            self._products[lags] = np.zeros((means.shape[1], means.shape[1]))
            for chunk in chunks:
                windows = self._windows(lags, chunk)
                self._products[lags] += windows.T @ windows
        freedom = max(int(counts.sum()) - len(counts), 1)
        covariance = (means.T * -counts) @ means
        covariance += self._products[lags]
        covariance /= freedom
        # Keeps the matrix invertible where one channel is a sum of others.
        covariance[np.diag_indices_from(covariance)] += 1e-11
        return covariance, freedom
