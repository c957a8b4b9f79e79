"""Both streams, aligned and cut into overlapping windows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.common.changes import Changes
from hdem_cli.recovery.common.delay import estimate_delay
from hdem_cli.recovery.common.edges import Fault
from hdem_cli.recovery.common.noise import ScanNoise, estimate_scan_noise
from hdem_cli.recovery.common.pmu import PmuStream
from hdem_cli.recovery.common.scans import ScanStream, ScanTable
from hdem_cli.recovery.common.window import Window, build_window

CORE_SCANS = (34, 80)  # longer windows learn more, and few buses can afford them
FEW_BUSES = 60
OVERLAP_SCANS = 4
# What all windows share is learnt from a sample, so that memory does not grow with the record.
SAMPLED_WINDOWS, SAMPLED_FRAMES = 48, 115_000


@dataclass(frozen=True)
class Streams:
    pmu: PmuStream
    scans: ScanStream
    scan_noise: ScanNoise
    buses: tuple[str, ...]

    @classmethod
    def of(cls, measurements: Measurements, find_delay: bool) -> "Streams":
        pmu = PmuStream(measurements.pmu)
        changes = Changes(pmu, measurements.scada)
        scans = ScanStream(measurements.scada, measurements.pmu, estimate_delay(changes) if find_delay else 0.0)
        return cls(pmu, scans, estimate_scan_noise(changes, scans), measurements.buses)

    @property
    def pmus(self) -> int:
        return len(self.pmu.noise)

    @cached_property
    def noise(self) -> Array:
        return np.concatenate([self.pmu.noise, self.scan_noise.deviation])

    @cached_property
    def reference(self) -> Array:
        return np.concatenate([self.pmu.reference, self.scans.reference])

    @cached_property
    def overlap(self) -> int:
        """Frames by which a window reaches past its core."""
        return round(OVERLAP_SCANS * self.scans.period)

    @cached_property
    def _layout(self) -> list[tuple[slice, slice]]:
        layout, scans = [], CORE_SCANS[len(self.buses) <= FEW_BUSES]
        for record in self.pmu.series.records:
            count = max(1, int(np.ceil((record.stop - record.start) / self.scans.period / scans - 0.3)))
            for start, stop in pairwise(np.linspace(record.start, record.stop, count + 1).astype(int).tolist()):
                reach = slice(max(start - self.overlap, record.start), min(stop + self.overlap, record.stop))
                layout.append((slice(start, stop), reach))
        return layout

    @cached_property
    def cores(self) -> list[slice]:
        """The frames that each window answers for; together they hold every frame once."""
        return [core for core, _ in self._layout]

    @cached_property
    def stretches(self) -> list[slice]:
        return [reach for _, reach in self._layout]

    @cached_property
    def _bounds(self) -> Array:
        return self.scans.bounds(self.stretches)

    @cached_property
    def _core_stops(self) -> Array:
        return np.array([core.stop for core in self.cores])

    def window_at(self, frame: float) -> int:
        return int(np.searchsorted(self._core_stops, frame, side="right"))

    @cached_property
    def sample(self) -> dict[int, Window]:
        """Windows from all through the data, with a share of those that hold an edge."""
        edges = [*(fault.begins for fault in self.pmu.edges.faults), *self.pmu.edges.steps]
        most = min(SAMPLED_WINDOWS, max(SAMPLED_FRAMES * len(self.cores) // len(self.pmu.series.time), 8))
        chosen = _evenly(sorted({self.window_at(frame) for frame in edges}), most // 2)
        chosen += _evenly(sorted(set(range(len(self.cores))) - set(chosen)), most - len(chosen))
        return {index: self._build(index) for index in sorted(chosen)}

    def window(self, index: int) -> Window:
        return self.sample.get(index) or self._build(index)

    def window_of(self, fault: Fault) -> Window:
        return self.window(self.window_at(fault.begins))

    def _build(self, index: int) -> Window:
        frames, bounds = self.stretches[index], self._bounds[index]
        scans = self.scans.table(frames, bounds)
        return build_window(
            self.pmu,
            frames,
            self.cores[index],
            scans,
            self.scan_noise.deviation,
            self.scans.latest(bounds),
            self.scans.period,
        )

    @cached_property
    def scans_in_faults(self) -> dict[Fault, ScanTable]:
        faults = self.pmu.edges.faults
        bounds = self.scans.bounds([fault.frames for fault in faults])
        return {fault: self.scans.table(fault.frames, own) for fault, own in zip(faults, bounds, strict=True)}


def _evenly(items: list[int], most: int) -> list[int]:
    return [items[int(place)] for place in np.linspace(0, len(items) - 1, min(most, len(items)))]
