"""From one source's files to one clean voltage magnitude a bus."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements import cleaning
from hdem_cli.measurements.clock import Clock, shift_between
from hdem_cli.measurements.combining import WorstPhase, combine
from hdem_cli.measurements.corners import keep_corners
from hdem_cli.measurements.gathering import Gatherer
from hdem_cli.measurements.headers import Channel
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.phases import find_three_phases
from hdem_cli.measurements.picking import ChannelMap, pick_voltages, worth_reading
from hdem_cli.measurements.sheets import Sheet
from hdem_cli.measurements.stamps import DateOrder
from hdem_cli.measurements.streams import AnyStream, Frames, Scans, Stream


@dataclass
class VoltageReader:
    key: str  # "pmu" or "scada"
    mapping: ChannelMap
    zone: tzinfo | None
    order: DateOrder
    notes: Notes
    worst_phase: dict[str, WorstPhase] = field(default_factory=dict)
    _seen: dict[str, Channel] = field(default_factory=dict)  # every channel, read or not

    def frames(self, sheets: Sequence[Sheet]) -> tuple[Frames, Clock]:
        gatherer = Gatherer(self._wanted, self.zone, self.order, self.notes)
        frames = gatherer.frames(sheets)
        buses = self._pick(frames)
        cleaning.blank_impossible(frames, buses, frames, list(buses), self.notes)
        return self._combine(frames, buses, sheets), gatherer.clock

    def scans(self, sheets: Sequence[Sheet], pmu: Frames, clock: Clock) -> Scans:
        """On the PMU's clock."""
        gatherer = Gatherer(self._wanted, self.zone, self.order, self.notes)
        scans = gatherer.scans(sheets)
        if not len(scans.time):
            raise InputError(f"scada= has no reading: every value in {sheets[0].name} is blank or text")
        scans.time += shift_between(clock, pmu.time, gatherer.clock, scans.time)
        cleaning.blank_sentinels(scans, self.notes)
        buses = self._pick(scans)
        cleaning.blank_impossible(scans, buses, pmu, list(range(len(pmu.channels))), self.notes)
        # Corners come before combining, since each phase or channel has its own.
        scans = scans.keep(~np.isnan(scans.values))
        scans = self._combine(keep_corners(scans, self.notes), buses, sheets)
        return scans.keep(~np.isnan(scans.values))

    def _wanted(self, channels: Sequence[Channel]) -> list[int]:
        self._seen.update((channel.name, channel) for channel in channels)
        return worth_reading(channels, self.mapping, self.key)

    def _pick(self, stream: Stream) -> dict[int, str | None]:
        buses = pick_voltages(stream, list(self._seen.values()), self.mapping, self.key)
        picked = [stream.channels[place] for place in buses]
        known_as = {name for channel in picked for name in (channel.name, *channel.cells)}
        if others := [name for name in self._seen if name not in known_as]:
            self.notes.list_channels(f"Voltage magnitudes in {self.key}=", [channel.name for channel in picked])
            self.notes.list_channels(f"Other channels in {self.key}=", others)
        return buses

    def _combine(self, stream: AnyStream, buses: dict[int, str | None], sheets: Sequence[Sheet]) -> AnyStream:
        triples = find_three_phases(stream.channels, buses, sheets[0].label if len(sheets) == 1 else self.key)
        combined, self.worst_phase = combine(stream, buses, list(triples), self.notes)
        return combined
