"""Any multivariate series, with angles unwrapped and paired with frequencies by bus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements.angles import TURN, to_unwrapped_radians
from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.clock import Clock, parse_zones
from hdem_cli.measurements.gathering import Gatherer, date_order
from hdem_cli.measurements.headers import ANGLE, FREQUENCY, OTHER, STATUS, Channel, bus_label
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.picking import ChannelMap, MapSource, read_channel_map
from hdem_cli.measurements.sheets import open_sheets
from hdem_cli.measurements.sources import Source
from hdem_cli.measurements.streams import Frames
from hdem_cli.measurements.types import Array, Series

_NOMINAL = {50.0: "Hz", 60.0: "Hz", 50 * TURN: "rad/s", 60 * TURN: "rad/s", 1.0: "pu", 5e4: "mHz", 6e4: "mHz"}


@dataclass(frozen=True)
class SeriesInputs:
    series: Series
    quantities: tuple[str, ...]  # "angle" (of a voltage), "frequency" or "other"
    buses: tuple[str, ...]
    units: tuple[str, ...]  # "" if unknown; angles are in "rad"
    clock: Clock
    notes: Notes


def read_series(
    source: Source, channels: MapSource = None, timezone: str | None = None, dayfirst: bool | None = None
) -> SeriesInputs:
    """Read every channel that holds measurements, or those that `channels` lists. Gaps are NaN."""
    mapping, notes, sheets = read_channel_map(channels), Notes(), open_sheets(source, "data")
    if not all(sheet.layout.time.stamps for sheet in sheets):
        notes.lines.append("There is no time column, so each row counts as one second")
    gatherer = Gatherer(_measured, parse_zones(timezone)[0], date_order(sheets, dayfirst), notes)
    frames = gatherer.frames(sheets)
    frames, buses = _pick(frames, mapping, notes)
    quantities = _quantities(frames.channels)
    units = [channel.unit for channel in frames.channels]
    angles, frequencies = (np.flatnonzero(quantities == quantity).tolist() for quantity in (ANGLE, FREQUENCY))
    at_bus = defaultdict(list)
    for place, bus in enumerate(buses):
        at_bus[bus].append(place)
    for place in frequencies:
        units[place] = _clean_frequency(frames, place, at_bus[buses[place]], notes)
    hertz = {buses[place]: place for place in frequencies if units[place] == "Hz"}
    to_unwrapped_radians(frames, angles, {place: hertz[buses[place]] for place in angles if buses[place] in hertz})
    for place in angles:
        units[place] = "rad"
    kept = _average_by_bus(frames, quantities, buses, units) if mapping.entries else list(range(len(buses)))
    frames = frames.take(kept)
    names = _distinct([channel.name for channel in frames.channels])
    return SeriesInputs(
        Series(frames.time, np.ascontiguousarray(frames.values), names, frames.rate),
        tuple(quantities[kept].tolist()),
        tuple(buses[place] for place in kept),
        tuple(units[place] for place in kept),
        gatherer.clock,
        notes,
    )


def _measured(channels: Sequence[Channel]) -> list[int]:
    return [place for place, own in enumerate(channels) if own.quantity not in (STATUS, OTHER) or not own.is_certain]


def _pick(frames: Frames, mapping: ChannelMap, notes: Notes) -> tuple[Frames, list[str]]:
    mapped = mapping.buses(frames.channels)
    mapping.note_unused(notes)
    buses = mapped or {place: bus_label(channel.name) for place, channel in enumerate(frames.channels)}
    is_empty = np.isnan(frames.extremes()[0])
    notes.list_channels(
        "No reading at all, so left out", [frames.channels[place].name for place in buses if is_empty[place]]
    )
    places = [place for place in buses if not is_empty[place]]
    if not places:
        raise InputError("data= has no reading: every value is blank or text")
    # "Bus1 angle" and "bus 1 frequency" are one bus.
    spellings: dict[str, str] = {}
    return frames.take(places), [spellings.setdefault(folded(buses[place]), buses[place] or "PMU") for place in places]


def _quantities(channels: Sequence[Channel]) -> Array:
    """A column named "f" is a frequency only among others that name their quantity."""
    of_a_grid = 2 * sum(bool(channel.quantity) for channel in channels) > len(channels)
    is_named = [own.quantity in (ANGLE, FREQUENCY) and (own.is_certain or of_a_grid) for own in channels]
    return np.array([own.quantity if named else OTHER for own, named in zip(channels, is_named, strict=True)])


def _clean_frequency(frames: Frames, place: int, same_bus: list[int], notes: Notes) -> str:
    """Its unit. A PMU that has no reading reports 0 Hz, and zeros beside it."""
    values, unit = frames.values[:, place], frames.channels[place].unit
    usual = np.median(values[~np.isnan(values) & (values != 0)]) if np.nanmax(np.abs(values)) else 0
    nominal = next((nominal for nominal in _NOMINAL if abs(usual / nominal - 1) < 0.03), None)
    if nominal is None:
        return unit
    rows = np.flatnonzero(np.abs(values / nominal - 1) > 0.5)
    for other in same_bus if len(rows) else ():
        lost = rows if other == place else rows[frames.values[rows, other] == 0]
        frames.values[lost, other] = np.nan
        notes.count("brief zero", [frames.channels[other].name], [len(lost)])
    return unit or _NOMINAL[nominal]


def _average_by_bus(frames: Frames, quantities: Array, buses: list[str], units: list[str]) -> list[int]:
    """Average the angles, and the frequencies, that a map puts on one bus; return the channels that remain."""
    members = defaultdict(list)
    for place, channel in enumerate(frames.channels):
        members[buses[place], quantities[place], units[place], channel.quantity].append(place)
    kinds = defaultdict[str, int](int)
    for bus, *_ in members:
        kinds[bus] += 1
    for (bus, *_, quantity), (first, *others) in members.items():
        if others:
            columns = frames.values[:, [first, *others]]
            columns -= (offsets := np.nanmean(columns, axis=0))  # so that the mean does not step when one drops out
            counts = (~np.isnan(columns)).sum(axis=1)
            frames.values[:, first] = np.nansum(columns, axis=1) / np.where(counts, counts, np.nan) + offsets.mean()
        frames.channels[first] = replace(
            frames.channels[first], name=bus if kinds[bus] == 1 else f"{bus} {quantity}".strip()
        )
    return [places[0] for places in members.values()]


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    counts = defaultdict[str, int](int)
    distinct = []
    for name in names:
        counts[name] += 1
        distinct.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return tuple(distinct)
