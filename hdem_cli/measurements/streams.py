"""The channels of one source, as frames or as readings, behind one face so that each rule is written once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from hdem_cli.measurements.headers import Channel
from hdem_cli.measurements.types import Array

Trace = tuple[Array, Array]  # one channel's times and values


@dataclass
class Frames:
    channels: list[Channel]
    time: Array
    values: Array  # (frames, channels)
    rate: float

    def trace(self, place: int) -> Trace:
        """Writing to its values changes the stream."""
        return self.time, self.values[:, place]

    def extremes(self) -> tuple[Array, Array]:
        """Each channel's lowest and highest value; NaN if it has none."""
        return np.fmin.reduce(self.values), np.fmax.reduce(self.values)

    def take(self, places: Sequence[int], changed: Mapping[int, Trace] | None = None) -> "Frames":
        """Keep the channels at `places`, some with new values. This stream is not to be used again."""
        for place, (_, values) in (changed or {}).items():
            self.values[:, place] = values
        whole = list(places) == list(range(len(self.channels)))
        values = self.values if whole else self.values.take(places, axis=1)
        return replace(self, channels=[self.channels[place] for place in places], values=values)


@dataclass
class Scans:
    """Sorted by channel, then by time."""

    channels: list[Channel]
    time: Array
    values: Array
    counts: Array  # of each channel's readings

    @cached_property
    def ends(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.counts)]).astype(np.int64)

    @cached_property
    def latest(self) -> float:
        return self.time.max()

    def trace(self, place: int) -> Trace:
        own = slice(self.ends[place], self.ends[place + 1])
        return self.time[own], self.values[own]

    def extremes(self) -> tuple[Array, Array]:
        extremes = np.full((2, len(self.counts)), np.nan)
        starts = self.ends[:-1][self.counts > 0]
        extremes[:, self.counts > 0] = np.fmin.reduceat(self.values, starts), np.fmax.reduceat(self.values, starts)
        return extremes[0], extremes[1]

    def count(self, readings: Array) -> Array:
        """How many of each channel's readings are marked."""
        return np.diff(np.searchsorted(np.flatnonzero(readings), self.ends))

    def keep(self, readings: Array) -> "Scans":
        if readings.all():
            return self
        return Scans(self.channels, self.time[readings], self.values[readings], self.counts - self.count(~readings))

    def take(self, places: Sequence[int], changed: Mapping[int, Trace] | None = None) -> "Scans":
        if not changed and list(places) == list(range(len(self.channels))):
            return self
        traces = [(changed or {}).get(place) or self.trace(place) for place in places]
        time, values = (np.concatenate([np.zeros(0), *(trace[part] for trace in traces)]) for part in (0, 1))
        counts = np.array([len(trace[0]) for trace in traces], np.int64)
        return Scans([self.channels[place] for place in places], time, values, counts)


Stream = Frames | Scans
AnyStream = TypeVar("AnyStream", Frames, Scans)
