"""From a user's PMU and SCADA files to the measurements that a method sees."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements import cleaning
from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.clock import Clock, parse_zones, shift_between
from hdem_cli.measurements.combining import WorstPhase, combine
from hdem_cli.measurements.corners import keep_corners
from hdem_cli.measurements.gathering import Gatherer, date_order
from hdem_cli.measurements.headers import Channel, bus_label
from hdem_cli.measurements.inputs import AsRead, Inputs
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.phases import find_three_phases
from hdem_cli.measurements.picking import ChannelMap, MapSource, pick_voltages, read_channel_map, worth_reading
from hdem_cli.measurements.sheets import Sheet, open_sheets
from hdem_cli.measurements.sources import Source
from hdem_cli.measurements.stamps import DateOrder
from hdem_cli.measurements.streams import AnyStream, Frames, Scans, Stream
from hdem_cli.measurements.types import Measurements, Readings, Series

_MARGIN = 60.0  # seconds of SCADA kept before and after the PMU frames
_TOLERATED_DEAD_SHARE = 0.1


def read_measurements(
    pmu: Source,
    scada: Source,
    channels: MapSource = None,
    timezone: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
) -> Inputs:
    """Read, align and clean the two sources; docs/inputs.md lists the forms that they may take."""
    mapping, zones = read_channel_map(channels), parse_zones(timezone)
    pmu_sheets, scada_sheets = open_sheets(pmu, "pmu"), open_sheets(scada, "scada")
    for sheet in pmu_sheets + scada_sheets:
        if sheet.layout.time is None:
            raise InputError(f"{sheet.name} has no time column; head it `time`")
    reader = _Reader(mapping, date_order(pmu_sheets + scada_sheets, dayfirst))
    frames, clock = reader.read_pmu(pmu_sheets, zones[0])
    scans = reader.read_scada(scada_sheets, zones[1], frames, clock)
    mapping.note_unused(reader.notes)

    frames, scans = _one_source_a_bus(frames, scans, reader.notes)
    units = _units(frames) | _units(scans)
    empty = tuple(stream.channels[place].name for stream in (frames, scans) for place in _empty(stream))
    span = frames.time[0], frames.time[-1]
    as_read = _de_energised(frames, span) | _de_energised(scans, span)
    frames = _usable_frames(frames, as_read)
    scans = _around(scans.keep(~np.isnan(scans.values)), span, reader.notes)
    scans = scans.take(np.flatnonzero(scans.counts).tolist())
    reader.notes.list_channels("No reading at all, so NaN in the output", empty)
    reader.notes.list_channels("De-energised, so returned as read", list(as_read))

    measurements = Measurements(
        Series(frames.time, np.ascontiguousarray(frames.values), _names(frames), frames.rate),
        Readings(
            scans.time,
            np.repeat(np.arange(len(scans.counts), dtype=np.int32), scans.counts),
            scans.values,
            _names(scans),
        ),
    )
    worst = {name: phase for name, phase in reader.worst.items() if name in units}
    return Inputs(measurements, clock, tuple(units), units, reader.notes, empty, as_read, worst)


def _names(stream: Stream) -> tuple[str, ...]:
    return tuple(channel.name for channel in stream.channels)


def _empty(stream: Stream) -> list[int]:
    return np.flatnonzero(np.isnan(stream.extremes()[0])).tolist()


def _units(stream: Stream) -> dict[str, str]:
    """The header's unit, except that values near 1 are per unit: the kV of "North 230 kV" is part of a name."""
    return {
        channel.name: "pu" if 0.8 < high < 1.6 else channel.unit if channel.unit in ("pu", "kV", "V") else ""
        for channel, high in zip(stream.channels, stream.extremes()[1], strict=True)
    }


@dataclass
class _Reader:
    mapping: ChannelMap
    order: DateOrder
    notes: Notes = field(default_factory=Notes)
    worst: dict[str, WorstPhase] = field(default_factory=dict)
    seen: dict[str, Channel] = field(default_factory=dict)  # every channel of the source being read

    def read_pmu(self, sheets: Sequence[Sheet], zone: tzinfo | None) -> tuple[Frames, Clock]:
        gatherer = self._gatherer("pmu", zone)
        return self._voltages(gatherer.frames(sheets), None, "pmu"), gatherer.clock

    def read_scada(self, sheets: Sequence[Sheet], zone: tzinfo | None, frames: Frames, clock: Clock) -> Scans:
        gatherer = self._gatherer("scada", zone)
        scans = gatherer.scans(sheets)
        if not len(scans.time):
            raise InputError(f"scada= has no reading: every value in {sheets[0].name} is blank or text")
        scans.time += shift_between(clock, frames.time, gatherer.clock, scans.time)
        cleaning.blank_sentinels(scans, self.notes)
        scans = self._voltages(scans, frames, "scada")
        return keep_corners(scans.keep(~np.isnan(scans.values)), self.notes)

    def _gatherer(self, key: str, zone: tzinfo | None) -> Gatherer:
        self.seen = {}

        def wanted(channels: Sequence[Channel]) -> list[int]:
            self.seen.update((channel.name, channel) for channel in channels)
            return worth_reading(channels, self.mapping, key)

        return Gatherer(wanted, zone, self.order, self.notes)

    def _voltages(self, stream: AnyStream, witnesses: Frames | None, key: str) -> AnyStream:
        buses = pick_voltages(stream, list(self.seen.values()), self.mapping, key)
        triples = list(find_three_phases(stream.channels, buses))
        magnitudes = sorted(buses)
        angles = [place for triple in triples for place in triple.angles]
        used = {
            cell
            for place in magnitudes + angles
            for cell in (stream.channels[place].name, *stream.channels[place].cells)
        }
        if left_out := [name for name in self.seen if name not in used]:
            self.notes.list_channels(
                f"Voltage magnitudes in {key}=", [stream.channels[place].name for place in magnitudes]
            )
            self.notes.list_channels(f"Left out of {key}=", left_out)
        if suspects := sorted(buses.keys() & cleaning.suspects(stream)):
            if witnesses is None:
                assert isinstance(stream, Frames)
                witnesses = stream.take(magnitudes)
            for place in suspects:
                cleaning.blank_impossible(stream, place, witnesses, self.notes)
        combined, worst = combine(stream, buses, triples, self.notes)
        self.worst = worst | self.worst
        return combined


def _one_source_a_bus(frames: Frames, scans: Scans, notes: Notes) -> tuple[Frames, Scans]:
    """Where a bus has both, keep its PMU, unless that has no reading or dies while the bus lives."""
    twins = _twins(_names(frames), _names(scans))
    unfit = set(_empty(frames))
    for scanned, place in twins.items() if len(frames.channels) > 1 else ():
        time, values = scans.trace(scanned)
        outage = values[cleaning.during(cleaning.dead_spells(frames, frames.trace(place)), time)]
        if len(outage) and np.median(outage) > 0.5 * cleaning.live_level(values) > 0:
            unfit.add(place)
    doubled = [scanned for scanned, place in twins.items() if place not in unfit]
    replaced = sorted(unfit & set(twins.values()))
    notes.list_channels("In both sources, so taken from the PMU", [scans.channels[at].name for at in doubled])
    notes.list_channels("Empty or dead, so replaced by the bus's SCADA", [frames.channels[at].name for at in replaced])
    return (
        frames.take(np.delete(np.arange(len(frames.channels)), replaced).tolist()),
        scans.take(np.delete(np.arange(len(scans.channels)), doubled).tolist()),
    )


def _twins(pmu: Sequence[str], scada: Sequence[str]) -> dict[int, int]:
    """The PMU channel at the bus of each SCADA channel that has one: by name, or by name less quantity and unit."""
    pmu_labels, scada_labels = ([folded(bus_label(name)) for name in names] for names in (pmu, scada))
    counts = Counter(pmu_labels) | Counter(scada_labels)
    by_name = {folded(name): place for place, name in enumerate(pmu)}
    by_label = {label: place for place, label in enumerate(pmu_labels) if label and counts[label] == 1}
    found = (by_name.get(folded(name), by_label.get(label)) for name, label in zip(scada, scada_labels, strict=True))
    return {scanned: place for scanned, place in enumerate(found) if place is not None}


def _de_energised(stream: Stream, span: tuple[float, float]) -> dict[str, AsRead]:
    """The channels that are dead within the span. Every dead reading is taken out of the stream."""
    found = {}
    for place in cleaning.suspects(stream):
        time, values = stream.trace(place)
        if spells := cleaning.dead_spells(stream, (time, values)):
            if seen := [(start, end) for start, end in spells if start <= span[1] and end > span[0]]:
                known = ~np.isnan(values)
                found[stream.channels[place].name] = AsRead(time[known], values[known], seen)
            values[cleaning.during(spells, time)] = np.nan
    return found


def _usable_frames(frames: Frames, as_read: dict[str, AsRead]) -> Frames:
    """Leave out the PMUs that are dead for long, if others remain to predict from."""
    live = sorted(set(range(len(frames.channels))) - set(_empty(frames)))
    if not live:
        raise InputError("pmu= has no usable reading: every voltage is blank, text, flagged invalid or zero")
    spells = {place: as_read[name].spells for place, name in enumerate(_names(frames)) if name in as_read}
    long_dead = {
        place
        for place, own in spells.items()
        if own[-1][1] == np.inf or cleaning.during(own, frames.time).mean() > _TOLERATED_DEAD_SHARE
    }
    return frames.take([place for place in live if place not in long_dead] or live)


def _around(scans: Scans, span: tuple[float, float], notes: Notes) -> Scans:
    """The readings near the span, and each channel's nearest one on either side."""
    early, late = scans.time < span[0] - _MARGIN, scans.time > span[1] + _MARGIN
    if not early.any() and not late.any():
        return scans
    needless = np.zeros(len(early), bool)
    firsts, lasts = scans.ends[:-1][scans.counts > 0], scans.ends[1:][scans.counts > 0] - 1
    needless[:-1] = early[:-1] & (scans.time[1:] <= span[0])
    needless[lasts] = False
    late[1:] &= scans.time[:-1] >= span[1]
    late[firsts] = False
    needless |= late
    notes.count("outside the PMU data's time", _names(scans), scans.count(needless))
    return scans.keep(~needless)
