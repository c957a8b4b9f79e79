"""Each bus's extremes over stretches of frames, gathered from blocks as they stream past."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hdem_cli.measurements.types import Array, Recovery

BAND = 1.645  # standard deviations on each side of a 90% interval
SAG_THRESHOLD = 0.9  # pu
_CACHED_VALUES = 60_000  # a piece this small stays in the processor's cache across the passes over it


class Extremes:
    """Running extremes in the columns of a picture, and in the windows of the sag table.

    Each is given by the frame at which it starts. Arrays have one row for each, and one column for each bus.
    """

    def __init__(self, columns: Array, windows: Array, one_per_unit: Array) -> None:
        self.columns, self.windows, self.one_per_unit = columns, windows, one_per_unit
        self._cuts, self._next = np.union1d(columns, windows), int(columns[0])
        self.troughs, self.peaks = np.full((2, len(columns), len(one_per_unit)), np.nan, np.float32)
        self.lowest, self.lower, self.upper, self.time = np.full((4, len(windows), len(one_per_unit)), np.nan)
        self.frames_below = np.zeros(self.lowest.shape, int)

    def add(self, block: Recovery) -> None:
        for rows in self._pieces(len(block.time)):
            mean, frame = block.mean[rows], self._next + rows.start
            column, window = (np.searchsorted(starts, frame, "right") - 1 for starts in (self.columns, self.windows))
            lowest = np.fmin.reduce(mean)
            self.troughs[column] = np.fmin(self.troughs[column], lowest)
            self.peaks[column] = np.fmax(self.peaks[column], np.fmax.reduce(mean))

            deeper = np.flatnonzero(~(lowest >= self.lowest[window]) & ~np.isnan(lowest))
            self.lowest[window, deeper] = lowest[deeper]
            self.time[window, deeper] = block.time[rows][(mean[:, deeper] == lowest[deeper]).argmax(axis=0)]
            limit = SAG_THRESHOLD * self.one_per_unit
            sagging = np.flatnonzero(lowest < limit)
            self.frames_below[window, sagging] += (mean[:, sagging] < limit[sagging]).sum(axis=0)
            if block.std is not None:
                # The band's own minima: where a method is unsure of a sag, the lowest mean may lie elsewhere.
                reach = BAND * block.std[rows]
                self.lower[window] = np.fmin(self.lower[window], np.fmin.reduce(mean - reach))
                self.upper[window] = np.fmin(self.upper[window], np.fmin.reduce(mean + reach))
        self._next += len(block.time)

    def _pieces(self, length: int) -> Iterator[slice]:
        """Runs of the block's rows that each lie in one column and one window."""
        cuts = self._cuts - self._next
        even = np.arange(0, length, max(16, _CACHED_VALUES // len(self.one_per_unit)))
        starts = np.union1d(even, cuts[(cuts > 0) & (cuts < length)]).tolist()
        return (slice(*ends) for ends in pairwise([*starts, length]))
