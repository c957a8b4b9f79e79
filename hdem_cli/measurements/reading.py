"""From a user's PMU and SCADA files to the measurements that a method sees."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements import cleaning
from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.clock import parse_zones
from hdem_cli.measurements.gathering import date_order
from hdem_cli.measurements.headers import bus_label
from hdem_cli.measurements.inputs import AsRead, Inputs
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.picking import MapSource, read_channel_map
from hdem_cli.measurements.sheets import open_sheets
from hdem_cli.measurements.sources import Source
from hdem_cli.measurements.streams import Frames, Scans, Stream
from hdem_cli.measurements.types import Measurements, Readings, Series
from hdem_cli.measurements.voltages import VoltageReader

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
        if not sheet.layout.time.stamps:
            raise InputError(f"{sheet.name} has no time column; head it `time`")
    order, notes = date_order(pmu_sheets + scada_sheets, dayfirst), Notes()
    pmu_reader = VoltageReader("pmu", mapping, zones[0], order, notes)
    scada_reader = VoltageReader("scada", mapping, zones[1], order, notes)
    frames, clock = pmu_reader.frames(pmu_sheets)
    scans = scada_reader.scans(scada_sheets, frames, clock)
    mapping.note_unused(notes)

    frames, scans = _one_source_a_bus(frames, scans, notes)
    units = _units(frames) | _units(scans)
    empty = tuple(stream.channels[place].name for stream in (frames, scans) for place in _empty(stream))
    span = frames.time[0], frames.time[-1]
    as_read = _de_energised(frames, span) | _de_energised(scans, span)
    frames = _usable_frames(frames, as_read)
    scans = _around(scans.keep(~np.isnan(scans.values)), span, notes)
    scans = scans.take(np.flatnonzero(scans.counts).tolist())
    notes.list_channels("No reading at all, so NaN in the output", empty)
    notes.list_channels("De-energised, so returned as read", list(as_read))

    measurements = Measurements(
        Series(frames.time, np.ascontiguousarray(frames.values), _names(frames), frames.rate),
        Readings(
            scans.time,
            np.repeat(np.arange(len(scans.counts), dtype=np.int32), scans.counts),
            scans.values,
            _names(scans),
        ),
    )
    worst = {
        name: phase for name, phase in (scada_reader.worst_phase | pmu_reader.worst_phase).items() if name in units
    }
    return Inputs(measurements, clock, tuple(units), units, notes, empty, as_read, worst)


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
