"""SCADA readings as training targets: each on its nearest PMU frame, in standard units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements.types import Array, Measurements, Readings


@dataclass(frozen=True)
class Scans:
    """The readings that have a PMU frame, sorted by channel and then by time."""

    readings: Readings  # values in standard units
    frames: Array  # (rows,), the frames that hold any reading, increasing
    row: Array  # (readings,), index into `frames`
    level: Array  # (channels,), in the channel's own unit
    spread: Array  # (channels,); zero for a constant channel
    counts: Array  # (channels,), of readings

    @cached_property
    def clocks(self) -> list[tuple[Array, Array, Array]]:
        """Channels that are read at the same instants: their indices, those frames, and values (frames, channels)."""
        groups: dict[bytes, list[int]] = {}
        by_channel = self.readings.by_channel
        for channel in np.flatnonzero(self.counts).tolist():
            groups.setdefault(self.row[by_channel[channel]].tobytes(), []).append(channel)
        return [
            (
                np.array(channels),
                self.frames[self.row[by_channel[channels[0]]]],
                np.column_stack([self.readings.value[by_channel[channel]] for channel in channels]),
            )
            for channels in groups.values()
        ]

    @cached_property
    def by_row(self) -> tuple[Array, Array]:
        """The readings' indices in order of row, and where each row starts among them."""
        return np.argsort(self.row, kind="stable"), np.cumsum([0, *np.bincount(self.row)])

    def table(self, rows: Array, values: Array) -> Array:
        """`values`, one a reading, laid out as (rows, channels), with NaN where nothing was read."""
        position = np.full(len(self.frames), -1)
        position[rows] = np.arange(len(rows))
        position = position[self.row]
        wanted = position >= 0
        table = np.full((len(rows), len(self.level)), np.nan, np.float32)
        table[position[wanted], self.readings.channel[wanted]] = values[wanted]
        return table


def match_scans(measurements: Measurements) -> Scans:
    """Readings outside every record, or on a frame that all PMUs dropped, have no input and are left out."""
    pmu, scada = measurements.pmu, measurements.scada
    nearest = np.searchsorted((pmu.time[1:] + pmu.time[:-1]) / 2, scada.time)
    was_sent = np.any(~np.isnan(pmu.values), axis=1)
    has_input = (np.abs(pmu.time[nearest] - scada.time) <= 0.75 / pmu.rate) & was_sent[nearest]
    if not has_input.any():
        raise InputError("no SCADA reading falls on a PMU frame, so there is nothing to learn from; check the clocks")
    kept, nearest = scada.select(has_input), nearest[has_input]
    is_scanned = np.bincount(nearest, minlength=len(pmu.time)) > 0

    counts = np.bincount(kept.channel, minlength=len(scada.channels))
    level = np.bincount(kept.channel, kept.value, len(counts)) / np.maximum(counts, 1)
    deviation = kept.value - level[kept.channel]
    spread = np.sqrt(np.bincount(kept.channel, deviation**2, len(counts)) / np.maximum(counts, 1))
    spread[spread <= 1e-12 * np.abs(level)] = 0
    standard = deviation / np.where(spread > 0, spread, np.inf)[kept.channel]
    readings = Readings(kept.time, kept.channel, standard, kept.channels)
    return Scans(readings, np.flatnonzero(is_scanned), (np.cumsum(is_scanned) - 1)[nearest], level, spread, counts)
