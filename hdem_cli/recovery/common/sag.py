"""What the sensors saw of a fault, and the sag that a method makes of it."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.edges import Fault
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.pmu import typical
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.window import Window

BEFORE_SECONDS = 0.6
LEAST_PRESENT = 0.5  # a scan on the edge of a sag says little about its depth


@dataclass(frozen=True)
class Sighting:
    """Depths are changes as a share of the voltage before the fault, so a sag is negative. PMUs come first."""

    fault: Fault
    channel: Array  # index among the measurements' buses
    depth: Array
    variance: Array
    age: Array  # seconds since the fault began
    trace: Array  # (frames, pmus seen): the change in each of the fault's frames, less its share of what follows

    @property
    def pmus(self) -> int:
        return self.trace.shape[1]


@dataclass(frozen=True)
class Sag:
    """The change at each output in each of a fault's frames, as features @ weights."""

    fault: Fault
    features: Array  # (frames, k)
    weights: Array  # (k, outputs)
    variance: Array  # (outputs,), at full depth

    def between(self, before: Array, after: Array) -> tuple[Array, Array]:
        """Mean and added variance in the fault's frames, from the relative voltages on either side of it."""
        frames = np.arange(self.fault.frames.start, self.fault.frames.stop)
        level = 1 + before
        mean = level * (1 + self.features @ self.weights) + self.fault.cleared(frames)[:, None] * (after - before)
        return np.clip(mean, 0, 1.5 * np.abs(level)) - 1, self.fault.present(frames)[:, None] ** 2 * self.variance


def sight(fault: Fault, streams: Streams, window: Window, levels: Levels) -> Sighting:
    """Gather both streams' evidence on a fault, which lies in `window`."""
    start = fault.frames.start - window.frames.start
    since = int(max([0, *(cut for cut in window.cuts if cut < start - 2)]))
    first = window.frames.start + max(since, start - round(BEFORE_SECONDS * window.rate))
    values = streams.pmu.filled(slice(first, fault.frames.stop + 1))
    lead = fault.frames.start - first
    frames = np.arange(fault.frames.start, fault.frames.stop)
    present = fault.present(frames)
    before = values[:lead].mean(axis=0)
    trace = (values[lead:-1] - before - fault.cleared(frames)[:, None] * (values[-1] - before)) / typical(1 + before)
    read = np.isfinite(streams.pmu.series.values[fault.frames]) * present[:, None]
    weight = present @ read
    alive = (before > -0.5) & (np.ptp(values, axis=0) > 0)
    pmus = np.flatnonzero((weight > 0.3 * present @ present) & alive)
    pmu_depth = (read * trace).sum(axis=0)[pmus] / weight[pmus]
    pmu_variance = streams.pmu.noise[pmus] ** 2 * (1 / weight[pmus] + 1 / lead)

    inside, scans = streams.scans_in_faults[fault], window.scans
    row = (present[inside.frame] * inside.valid).argmax(axis=0), np.arange(inside.frame.shape[1])
    recent = (scans.frame < start) & (scans.frame >= max(since, start - 4 * window.period))
    level, count = scans.mean(recent)
    level = np.where(count > 0, level, levels.expected(window))
    share, frame = present[inside.frame[row]], inside.frame[row]
    seen = np.flatnonzero(inside.valid[row] & (share > LEAST_PRESENT) & (level > -0.5))
    share = share[seen]
    scan_depth = (inside.value[row] - level)[seen] / (1 + level[seen]) / share
    scan_variance = streams.scan_noise.deviation[seen] ** 2 * (1 + 1 / np.maximum(count[seen], 0.2)) / share**2
    return Sighting(
        fault,
        channel=np.concatenate([pmus, streams.pmus + seen]),
        depth=np.concatenate([pmu_depth, scan_depth]),
        variance=np.concatenate([pmu_variance, scan_variance + (0.15 * (1 - share) * scan_depth) ** 2]),
        age=(np.concatenate([np.full(len(pmus), fault.middle), frames[frame[seen]]]) - fault.begins) / window.rate,
        trace=trace[:, pmus],
    )
