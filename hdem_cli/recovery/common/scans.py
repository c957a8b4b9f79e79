"""SCADA readings placed on PMU frames, as tables with a column for each bus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdem_cli.measurements.types import Array, Readings, Series
from hdem_cli.recovery.common.pmu import typical

MOST_READINGS = 128  # of one bus in one table; a denser channel is thinned
LONGEST_PERIOD_SECONDS = 15.0


@dataclass(frozen=True)
class ScanTable:
    """Each column holds a bus's readings in order of time. Cells that are not `valid` hold zeros."""

    frame: Array  # (readings, buses), counted from the start of the stretch
    value: Array  # (readings, buses), relative
    valid: Array  # (readings, buses)
    index: Array  # (readings, buses), position among all the readings

    def keeping(self, keep: Array) -> "ScanTable":
        """Only the cells marked in `keep`, moved to the top of their columns."""
        valid = self.valid & keep
        order = np.argsort(~valid, axis=0, kind="stable")[: max(1, valid.sum(axis=0).max(initial=0))]
        return ScanTable(
            *(np.take_along_axis(cells * valid, order, axis=0) for cells in (self.frame, self.value, valid, self.index))
        )

    def holding(self, value: Array) -> "ScanTable":
        table = replace(self, value=value * self.valid)
        vars(table)["clocks"] = self.clocks  # the same instants, so spare the search
        return table

    def mean(self, where: Array) -> tuple[Array, Array]:
        """Each bus's mean over the cells marked in `where` (0 if there are none), and their number."""
        where = where & self.valid
        count = where.sum(axis=0)
        return (self.value * where).sum(axis=0) / np.maximum(count, 1), count

    @cached_property
    def clocks(self) -> list[Array]:
        """The buses, grouped by the frames at which they were read. The group with most readings is first."""
        if not self.frame.shape[1]:
            return []
        mixing = np.random.default_rng(0).integers(2**62, size=len(self.frame))
        fingerprints = mixing @ ((self.frame + 1) * self.valid)  # overflow only mixes further
        _, first, group, sizes = np.unique(fingerprints, return_index=True, return_inverse=True, return_counts=True)
        groups = np.split(np.argsort(group, kind="stable"), sizes.cumsum()[:-1])
        return [groups[each] for each in np.lexsort([first, -sizes * self.valid[:, first].sum(axis=0)])]

    @cached_property
    def rounds(self) -> Array:
        """The frames of the commonest clock, which stand for whole scans."""
        if not self.clocks:
            return np.zeros(0, int)
        bus = self.clocks[0][0]
        return self.frame[self.valid[:, bus], bus]

    def at(self, frames: Array, cuts: Array) -> tuple[Array, Array]:
        """Every bus interpolated to `frames`, never across one of the `cuts`, and where that was possible."""
        if len(self.clocks) == 1 and np.isin(frames, self.rounds).all():
            values = self.value[np.searchsorted(self.rounds, frames)]
            return values, np.ones(values.shape, bool)
        earlier = ((self.frame <= frames[:, None, None]) & self.valid).sum(axis=1)
        segment = np.searchsorted(cuts, frames, side="right")[:, None]
        total, weight = np.zeros(earlier.shape), np.zeros(earlier.shape)
        for row in (earlier - 1, earlier):
            cell = np.clip(row, 0, len(self.frame) - 1), np.arange(earlier.shape[1])
            usable = self.valid[cell] & (row == cell[0])
            usable &= np.searchsorted(cuts, self.frame[cell], side="right") == segment
            closeness = usable / (np.abs(self.frame[cell] - frames[:, None]) + 1e-9)
            total += closeness * self.value[cell]
            weight += closeness
        return total / np.maximum(weight, 1e-300), weight > 0

    def sample(self, features: Array, weights: Array) -> Array:
        """(features @ weights) at each cell, for features (frames, k) and weights (k, buses)."""
        if len(self.clocks) == 1:
            return features[self.frame[:, 0]] @ weights
        return np.stack([np.einsum("bk,kb->b", features[frames], weights) for frames in self.frame])


@dataclass(frozen=True)
class ScanStream:
    readings: Readings
    pmu: Series
    delay: float = 0.0

    @cached_property
    def _nearby(self) -> list[slice]:
        """Each bus's readings during the PMU stream, and the last one before it."""
        spans = []
        for own in self.readings.by_channel:
            first, last = own.start + np.searchsorted(self.readings.time[own], self.pmu.time[[0, -1]])
            spans.append(slice(max(first - 1, own.start), max(last, own.start + 1)))
        return spans

    @cached_property
    def reference(self) -> Array:
        thinned = (self.readings.value[span][:: 1 + (span.stop - span.start) // 500] for span in self._nearby)
        return typical(np.array([np.sort(values)[len(values) // 2] for values in thinned]))

    @cached_property
    def period(self) -> float:
        """Frames between the readings of the more often read buses."""
        steps = (np.diff(self.readings.time[span][:200]) for span in self._nearby[:: 1 + len(self._nearby) // 200])
        periods = [np.sort(step)[(len(step) - 1) // 2] for step in steps if step.size]
        seconds = min(float(np.quantile(periods, 0.25)) if periods else np.inf, LONGEST_PERIOD_SECONDS)
        return max(seconds * self.pmu.rate, 1.0)

    def bounds(self, stretches: Sequence[slice]) -> Array:
        """(stretches, 2, buses): where each bus's readings in each stretch of frames start and stop."""
        half = 0.5 / self.pmu.rate
        limits = [(self.pmu.time[part.start] - half, self.pmu.time[part.stop - 1] + half) for part in stretches]
        stamps = np.reshape(limits, (-1, 2)) + self.delay
        bounds = np.zeros((len(stamps), 2, len(self.readings.channels)), int)
        for bus, own in enumerate(self.readings.by_channel):
            bounds[..., bus] = own.start + np.searchsorted(self.readings.time[own], stamps)
        return bounds

    def table(self, stretch: slice, bounds: Array) -> ScanTable:
        first, stop = bounds
        stride = 1 + (stop - first - 1).clip(0) // MOST_READINGS
        index = first + stride * np.arange(max(1, (-((first - stop) // stride)).max(initial=0)))[:, None]
        valid = index < stop
        index = index * valid
        seconds = self.readings.time[index] - self.delay - self.pmu.time[stretch.start]
        frame = np.rint(seconds * self.pmu.rate).astype(int).clip(0, stretch.stop - stretch.start - 1)
        return ScanTable(frame * valid, (self.readings.value[index] / self.reference - 1) * valid, valid, index)

    @cached_property
    def _starts(self) -> Array:
        return np.array([own.start for own in self.readings.by_channel], int)

    def latest(self, bounds: Array) -> Array:
        """Each bus's last reading before a stretch, or its first of all."""
        return self.readings.value[np.maximum(bounds[0] - 1, self._starts)] / self.reference - 1
