"""A stretch of one record, short enough for a dense Gaussian process: both streams and where they break."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.denoise import denoise
from hdem_cli.recovery.common.edges import Fault
from hdem_cli.recovery.common.onset import find_onset
from hdem_cli.recovery.common.pmu import PmuStream
from hdem_cli.recovery.common.scans import ScanTable

STILL_SECONDS = 0.35
LEAST_PRESENT = 0.6  # share of buses needed to measure a pattern at one instant


@dataclass(frozen=True)
class Window:
    frames: slice  # among all the PMU frames; every other frame number here counts from its start
    core: slice  # the frames, also among all, that no other window answers for
    rate: float
    period: float  # frames between scans
    faults: tuple[Fault, ...]
    changes: tuple[Array, ...]  # for each lasting change in order of time, the probability that it has come
    onset: int  # the first frame in motion; the window's length if all are quiet
    quiet_until: float  # readings before this frame show the level
    pmu_level: Array  # (pmus,), before the onset
    deviation: Array  # (frames, pmus), from that level and denoised; zero inside faults
    gap_variance: Array | None  # (frames, pmus)
    filled: Array | None  # (frames, pmus), only where there are gaps
    scans: ScanTable  # outside faults
    latest: Array | None  # (buses,), the last reading before the window; None at the start of a record

    @property
    def length(self) -> int:
        return self.frames.stop - self.frames.start

    @cached_property
    def change_frames(self) -> list[int]:
        return [int((change < 0.5).sum()) for change in self.changes]

    @cached_property
    def cuts(self) -> Array:
        starts = [max(fault.frames.start - self.frames.start, 0) for fault in self.faults]
        return np.unique(np.array([*self.change_frames, *starts], int))

    @cached_property
    def own_scans(self) -> ScanTable:
        """The scans in the core, so that pooling windows counts each once."""
        if self.core == self.frames:
            return self.scans
        frame = self.frames.start + self.scans.frame
        return self.scans.keeping((frame >= self.core.start) & (frame < self.core.stop))

    @cached_property
    def beyond_pmus(self) -> ScanTable:
        """The scans less the PMUs' mean motion, which leaves something slow enough to move to other instants."""
        return self.scans.holding(self.scans.value - self.deviation.mean(axis=1)[self.scans.frame])

    def snapshots(self, rounds: Array, level: Array) -> tuple[Array, Array]:
        """The `rounds` at which most buses can be told, and (rounds, channels) the deviations then."""
        values, present = self.beyond_pmus.at(rounds, self.cuts)
        at_pmus = self.deviation[rounds]
        rows = np.hstack([at_pmus, (values - level) * present + at_pmus.mean(axis=1, keepdims=True)])
        whole = present.sum(axis=1) >= LEAST_PRESENT * present.shape[1]
        return rounds[whole], rows[whole]

    def withholding(self, withheld: Array) -> "Window":
        return replace(self, scans=self.scans.keeping(~withheld))


def build_window(
    pmu: PmuStream, frames: slice, core: slice, scans: ScanTable, scan_noise: Array, latest: Array, period: float
) -> Window:
    values = pmu.filled(frames)
    index = np.arange(frames.start, frames.stop)
    faults = tuple(f for f in pmu.edges.faults if f.frames.stop > frames.start and f.frames.start < frames.stop)
    steps = [step for step in pmu.edges.steps if frames.start < step < frames.stop]
    in_fault = np.zeros(len(index), bool)
    for fault in faults:
        in_fault |= (index >= fault.frames.start) & (index < fault.frames.stop)
    scans = scans.keeping(~in_fault[scans.frame])
    sharp = sorted([*steps, *(fault.frames.stop for fault in faults)])
    changes = [(index >= frame).astype(float) for frame in sharp]
    first_edge = max(min([*steps, *(fault.frames.start for fault in faults), frames.stop]) - frames.start, 0)
    opens_record = any(record.start == frames.start for record in pmu.series.records)
    mild = _mild_onset(values / pmu.noise, scans.holding(scans.value / scan_noise), first_edge)
    onset, ambient = first_edge, False
    if mild is not None:
        quiet = max(int((mild < 0.5).sum()), 1)
        # A change that comes at once is only the ambient motion.
        ambient = quiet < (STILL_SECONDS * pmu.series.rate if opens_record else 3 * period)
        if not ambient:
            changes, onset = [mild, *changes], quiet
    level = values[: onset or None].mean(axis=0)
    gap_variance = pmu.gap_variance(frames, values)
    window = Window(
        frames=frames,
        core=core,
        rate=pmu.series.rate,
        period=period,
        faults=faults,
        changes=tuple(changes),
        onset=0 if ambient else onset,
        quiet_until=min(first_edge, max(onset, period)),
        pmu_level=level,
        deviation=values - level,
        gap_variance=gap_variance,
        filled=None if gap_variance is None else values,
        scans=scans,
        latest=None if opens_record else latest,
    )
    live = ~in_fault & (ambient | (index >= frames.start + onset))
    smooth = denoise(window.deviation / pmu.noise, window.cuts, live)
    return replace(window, deviation=smooth * pmu.noise.astype(np.float32))


def _mild_onset(pmu: Array, scans: ScanTable, first_edge: int) -> Array | None:
    """Both streams are in units of their noise. Each bus's nearest reading, not a blend of two, keeps that white."""
    rounds = scans.rounds[scans.rounds < first_edge]
    early = scans.valid & (scans.frame < first_edge)
    nearest = np.where(early, np.abs(scans.frame - rounds[:, None, None]), len(pmu)).argmin(axis=1)
    return find_onset(pmu, np.take_along_axis(scans.value, nearest, axis=0), rounds, first_edge)
