"""The data that every command passes around. All times are seconds on one clock."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Series:
    """Frames at one rate, in one or more records. Inside a record a dropped frame is a row of NaN."""

    time: Array  # (frames,), increasing
    values: Array  # (frames, channels), NaN where missing
    channels: tuple[str, ...]
    rate: float  # frames a second

    @cached_property
    def records(self) -> tuple[slice, ...]:
        """The frames of each unbroken record."""
        breaks = np.flatnonzero(np.diff(self.time) > 1.5 / self.rate) + 1
        return tuple(slice(*ends) for ends in pairwise([0, *breaks.tolist(), len(self.time)]))


@dataclass(frozen=True)
class Readings:
    """SCADA readings, each at its own time, sorted by channel and then by time. All are finite.

    A reading may lie between frames or outside every record. A value repeated exactly means "within the deadband".
    """

    time: Array  # (readings,)
    channel: Array  # (readings,), index into `channels`
    value: Array  # (readings,)
    channels: tuple[str, ...]

    @cached_property
    def by_channel(self) -> tuple[slice, ...]:
        """The readings of each channel."""
        ends = np.searchsorted(self.channel, np.arange(len(self.channels) + 1))
        return tuple(slice(*pair) for pair in pairwise(ends.tolist()))

    def select(self, keep: Array) -> "Readings":
        return Readings(self.time[keep], self.channel[keep], self.value[keep], self.channels)


@dataclass(frozen=True)
class Measurements:
    """All that a method sees of the voltages, each channel in its own unit.

    No name is in both streams, and each channel has at least one reading. A channel may be constant or a copy.
    """

    pmu: Series
    scada: Readings

    @property
    def buses(self) -> tuple[str, ...]:
        return self.pmu.channels + self.scada.channels


@dataclass(frozen=True)
class Recovery:
    """Voltages for one block of PMU frames."""

    time: Array  # (frames,)
    buses: tuple[str, ...]
    mean: Array  # (frames, buses)
    std: Array | None = None  # (frames, buses); None from a method with no error bars
