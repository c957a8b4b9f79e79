"""The measurements as a method sees them, with all that it takes to give the user back her own view."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hdem_cli.measurements.cleaning import Spell, during, live_level
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.combining import WorstPhase
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.types import Array, Measurements, Recovery


@dataclass(frozen=True)
class AsRead:
    """A channel that is de-energised for some or all of the time."""

    time: Array
    values: Array  # all finite
    spells: list[Spell]

    @cached_property
    def _noise(self) -> float:
        return float(np.median(np.abs(np.diff(self.values)))) if len(self.values) > 1 else 0.0

    @cached_property
    def _switchings(self) -> tuple[Array, float]:
        """Whether the channel goes off or comes on after each reading, and by how much."""
        return np.diff(during(self.spells, self.time), append=during(self.spells, self.time[-1:])), live_level(
            self.values
        )

    def at(self, time: Array) -> tuple[Array, Array, Array]:
        """Its readings, with their spread, and whether each time lies between a live reading and a dead one."""
        last = (np.searchsorted(self.time, time + 1e-7, "right") - 1).clip(0)
        switches, level = self._switchings
        is_between = np.abs(time - self.time[last]) > 1e-7
        is_switching = switches[last] & is_between & (time > self.time[0])
        mean = np.where(is_switching, self.values[last], np.interp(time, self.time, self.values))
        return mean, np.where(is_switching, level / 2, self._noise * (1 + is_between)), is_switching


@dataclass(frozen=True)
class Inputs:
    measurements: Measurements
    clock: Clock
    columns: tuple[str, ...]  # of the output: PMU channels, then SCADA's, each in their files' order
    units: Mapping[str, str]
    notes: Notes = field(default_factory=Notes)
    empty: tuple[str, ...] = ()
    as_read: Mapping[str, AsRead] = field(default_factory=dict)
    worst_phase: Mapping[str, WorstPhase] = field(default_factory=dict)

    @property
    def de_energised(self) -> dict[str, float]:
        """When each such channel is first found dead."""
        return {name: float(max(own.spells[0][0], own.time[0])) for name, own in self.as_read.items()}

    def restore(self, block: Recovery) -> Recovery:
        """A method's block with the user's columns, in order, then any buses that only the network knows."""
        own = set(self.columns)
        buses = (*self.columns, *(bus for bus in block.buses if bus not in own))
        if buses == block.buses and not self.empty and not self.as_read:
            return block
        measured = set(self.measurements.buses)
        places = {bus: place for place, bus in enumerate(block.buses) if bus in measured or bus not in own}
        order = np.array([places.get(bus, -1) for bus in buses])
        mean = np.where(order < 0, np.nan, block.mean[:, order])
        std = None if block.std is None else np.where(order < 0, np.nan, block.std[:, order])
        for column, bus in enumerate(self.columns):
            if bus in self.as_read:
                read, spread, is_switching = self.as_read[bus].at(block.time)
                rows = during(self.as_read[bus].spells, block.time) | (bus not in measured)
                mean[rows, column] = read[rows]
                if std is not None:
                    std[rows | is_switching, column] = spread[rows | is_switching]
        return Recovery(block.time, buses, mean, std)
