"""Any multivariate series, with angles unwrapped and paired with frequencies by bus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.cleaning import blank_sentinels
from hdem_cli.measurements.clock import Clock, parse_zones
from hdem_cli.measurements.gathering import Gatherer, date_order
from hdem_cli.measurements.headers import ANGLE, FREQUENCY, OTHER, STATUS, Channel, bus_label
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.picking import ChannelMap, MapSource, read_channel_map
from hdem_cli.measurements.sheets import open_sheets
from hdem_cli.measurements.sources import Source
from hdem_cli.measurements.streams import Frames
from hdem_cli.measurements.types import Array, Series

_TURN = 2 * np.pi
_NOMINAL = {50.0: "Hz", 60.0: "Hz", 50 * _TURN: "rad/s", 60 * _TURN: "rad/s", 1.0: "pu", 5e4: "mHz", 6e4: "mHz"}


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
    if any(sheet.layout.time is None for sheet in sheets):
        notes.lines.append("There is no time column, so each row counts as one second")
    gatherer = Gatherer(_measured, parse_zones(timezone)[0], date_order(sheets, dayfirst), notes)
    frames = gatherer.frames(sheets)
    blank_sentinels(frames, notes)
    frames, buses = _pick(frames, mapping, notes)
    quantities = _quantities(frames.channels)
    units = [channel.unit for channel in frames.channels]
    for place in np.flatnonzero(quantities == FREQUENCY):
        units[place] = _clean_frequency(
            frames, place, [at for at, bus in enumerate(buses) if bus == buses[place]], notes
        )
    if len(angles := np.flatnonzero(quantities == ANGLE)):
        frequencies = {buses[place]: place for place in np.flatnonzero(quantities == FREQUENCY) if units[place] == "Hz"}
        _to_unwrapped_radians(frames, angles, {at: frequencies[buses[at]] for at in angles if buses[at] in frequencies})
        units = ["rad" if quantity == ANGLE else unit for quantity, unit in zip(quantities, units, strict=True)]
    kept = _average_by_bus(frames, quantities, buses, units) if mapping.entries else list(range(len(buses)))
    frames = frames.take(kept)
    names = _distinct([channel.name for channel in frames.channels])
    return SeriesInputs(
        Series(frames.time, np.ascontiguousarray(frames.values), names, frames.rate),
        *(tuple(str(labels[place]) for place in kept) for labels in (quantities, buses, units)),
        clock=gatherer.clock,
        notes=notes,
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


def _in_degrees(frames: Frames, places: Array, frequencies: dict[int, int]) -> bool:
    """For angles whose header gives no unit: by where they wrap, else by their frequency, else by their size."""
    angles = frames.values[:, places]
    steps = np.abs(np.diff(angles, axis=0))
    if (np.abs(steps - 360) < 30).any():
        return True
    is_small = np.nanmax(np.abs(angles)) <= _TURN + 1e-3
    if is_small and (np.abs(steps - _TURN) < 0.5).any():
        return False
    for place in places:
        if place in frequencies and len(frames.time) > 50:
            lag = max(1, min(round(frames.rate / 3), len(frames.time) // 10))
            turned = frames.values[lag:, place] - frames.values[:-lag, place]
            hertz = frames.values[lag // 2 : lag // 2 + len(turned), frequencies[place]]
            known = ~np.isnan(turned + hertz) & (frames.time[lag:] - frames.time[:-lag] < (lag + 0.5) / frames.rate)
            covariance = (
                np.cov(turned[known] * frames.rate / lag, hertz[known]) if known.sum() > 10 else np.zeros((2, 2))
            )
            if covariance[0, 1] > 0.5 * np.sqrt(covariance[0, 0] * covariance[1, 1]):
                return bool(covariance[0, 1] / covariance[1, 1] > np.sqrt(_TURN * 360))
    return not is_small


def _to_unwrapped_radians(frames: Frames, places: Array, frequencies: dict[int, int]) -> None:
    units = np.array([frames.channels[place].unit for place in places])
    unsaid = ~np.isin(units, ["deg", "rad"])
    in_degrees = (units == "deg") | (unsaid & (unsaid.any() and _in_degrees(frames, places[unsaid], frequencies)))
    reference = None
    for place, scale in zip(places, np.where(in_degrees, np.pi / 180, 1), strict=True):
        known = np.flatnonzero(~np.isnan(frames.values[:, place]))
        angle = frames.values[known, place] * scale
        if np.abs(angle).max() <= _TURN + 1e-3:  # else it is unwrapped already
            if reference is None:
                angle = np.unwrap(angle)
            else:
                # Buses turn together, so the difference is safe to unwrap even across a long gap.
                common = np.interp(frames.time[known], *reference)
                is_shared = np.isin(frames.time[known], reference[0])
                alone = np.unwrap(angle)
                turns = np.zeros(len(angle))
                if is_shared.any():
                    apart = np.unwrap((angle - common + np.pi)[is_shared] % _TURN - np.pi)
                    shared_turns = np.rint((apart + common[is_shared] - alone[is_shared]) / _TURN)
                    turns = shared_turns[(np.cumsum(is_shared) - 1).clip(0)]
                angle = alone + _TURN * turns
        frames.values[known, place] = angle
        if reference is None:
            reference = frames.time[known], angle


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
