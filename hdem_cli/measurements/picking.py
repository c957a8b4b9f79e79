"""Which channels are voltage magnitudes: by the user's map, else by their headers and how they behave."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import as_name, folded, tidy
from hdem_cli.measurements.cleaning import live_level
from hdem_cli.measurements.headers import ANGLE, FLOW, OTHER, STATUS, UNKNOWN, VOLTAGE, Channel, bus_label, words_of
from hdem_cli.measurements.notes import Notes, first_few
from hdem_cli.measurements.phases import phase_of
from hdem_cli.measurements.side_tables import read_side_table
from hdem_cli.measurements.streams import Stream
from hdem_cli.measurements.types import Array

MapSource: TypeAlias = str | Path | pd.DataFrame | Mapping[str, object] | None
_MAP_COLUMNS = {
    "channel": ("name", "column", "signal", "point", "tag", "tag name", "channel name"),
    "bus": ("node", "bus name", "bus id", "bus no", "bus number"),
}


@dataclass
class ChannelMap:
    """The user's (channel, bus) list. A channel may be named by any cell of its header, or without its quantity."""

    entries: dict[str, tuple[str, str]] = field(default_factory=dict)  # by folded name
    used: set[str] = field(default_factory=set)

    def entry(self, channel: Channel) -> str | None:
        if not self.entries:
            return None
        names = [channel.name, channel.short_name, *channel.cells, bus_label(channel.name)]
        if phase := phase_of(channel):
            names += [phase.rest, bus_label(phase.rest)]
        return next((key for key in map(folded, names) if key in self.entries), None)

    def names(self, channel: Channel) -> bool:
        """Whether the channel is listed by its own full name."""
        return folded(channel.name) in self.entries

    def buses(self, channels: Sequence[Channel]) -> dict[int, str]:
        """The bus of each channel that is listed."""
        keys = {place: key for place, channel in enumerate(channels) if (key := self.entry(channel))}
        self.used.update(keys.values())
        return {place: self.entries[key][1] for place, key in keys.items()}

    def note_unused(self, notes: Notes) -> None:
        unused = [channel for key, (channel, _) in self.entries.items() if key not in self.used]
        if unused and not self.used:
            raise InputError(f"channels= lists {first_few(unused)}, and none of them is in the measurements")
        notes.list_channels("In channels= but not in the measurements", unused)


def read_channel_map(source: MapSource) -> ChannelMap:
    if source is None:
        return ChannelMap()
    if isinstance(source, Mapping):
        pairs = [(as_name(tidy(channel)), as_name(tidy(bus))) for channel, bus in source.items()]
    else:
        pairs = list(read_side_table(source, _MAP_COLUMNS, optional=["bus"]).itertuples(index=False, name=None))
    entries: dict[str, tuple[str, str]] = {}
    for channel, bus in pairs:
        bus = re.sub("[,. ]", "", bus) if re.fullmatch(r"[1-9]\d?\d?([,. ]\d{3})+", bus) else bus or channel
        if channel and folded(entries.setdefault(folded(channel), (channel, bus))[1]) != folded(bus):
            raise InputError(
                f"channels= puts {channel} on two buses, {entries[folded(channel)][1]} and {bus}; keep one"
            )
    if not entries:
        raise InputError("channels= lists no channel; it should have the columns channel, bus")
    return ChannelMap(entries)


def worth_reading(channels: Sequence[Channel], mapping: ChannelMap, key: str) -> list[int]:
    """The channels that may be voltages, and the angles that three phases need."""
    angles = {place: phase_of(channel) for place, channel in enumerate(channels) if channel.quantity == ANGLE}
    has_phases = any(phase and phase.letter in "B2S" for phase in angles.values())
    places = [
        place
        for place, channel in enumerate(channels)
        if channel.quantity in (VOLTAGE, UNKNOWN)
        or not channel.is_certain
        or (has_phases and angles.get(place))
        or (mapping.names(channel) and channel.quantity != STATUS)
    ]
    if not places:
        raise _no_voltage(key, channels)
    return places


def _no_voltage(key: str, channels: Sequence[Channel]) -> InputError:
    names = first_few([channel.name for channel in channels])
    return InputError(f"{key}= has no voltage magnitude among {names}; name them in channels=map.csv (channel, bus)")


def pick_voltages(
    stream: Stream, everything: Sequence[Channel], mapping: ChannelMap, key: str
) -> dict[int, str | None]:
    """The voltage magnitudes, each with its bus if the map gives one. `everything` also has the channels not read."""
    picked = _by_map(stream.channels, mapping) or dict.fromkeys(_by_header(stream, everything, key))
    if not picked:
        raise _no_voltage(key, everything)
    return picked


def _by_map(channels: Sequence[Channel], mapping: ChannelMap) -> dict[int, str | None]:
    """An entry such as "Sub 1" covers that PMU's angle and frequency too, and only its voltage is meant."""
    buses = mapping.buses(channels)
    with_voltage = {bus for place, bus in buses.items() if channels[place].quantity == VOLTAGE}

    def is_meant(channel: Channel, bus: str) -> bool:
        if channel.quantity == UNKNOWN:
            return mapping.names(channel) or bus not in with_voltage
        return channel.quantity == VOLTAGE or (mapping.names(channel) and bus not in with_voltage)

    return {place: bus for place, bus in buses.items() if is_meant(channels[place], bus)}


def _by_header(stream: Stream, everything: Sequence[Channel], key: str) -> list[int]:
    channels = stream.channels
    told = any(channel.quantity == VOLTAGE for channel in channels)
    if told and any(channel.quantity == FLOW and channel.is_certain for channel in everything):
        return [place for place, channel in enumerate(channels) if channel.quantity == VOLTAGE]
    low, high = stream.extremes()
    near_nominal = np.minimum(np.abs(low + high - 100), np.abs(low + high - 120)) < 4
    is_per_unit, is_dead = (low > -0.1) & (high > 0.6) & (high < 1.6), np.maximum(-low, high) < 0.04
    is_plain = ((low > 0.6 * high) & ~near_nominal) | np.isnan(low) | is_per_unit | (is_dead & (not told))
    places = Counter(map(_place_name, everything)) if not all(channel.is_certain for channel in channels) else Counter()
    picked, doubtful = [], []
    for place, channel in enumerate(channels):
        values = stream.trace(place)[1]
        if channel.quantity == VOLTAGE:
            picked.append(place)
        elif channel.quantity == OTHER:  # it began with words, and is a channel if numbers follow
            picked += [place] * (not channel.is_certain and _behaves_as_voltage(values, hertz=0.1))
        elif channel.quantity != UNKNOWN:
            # "Sub F" or "Richmond VA" is a place, unless "Sub" or "Richmond" has other channels too.
            is_alone = not channel.is_certain and not told and places[_place_name(channel)] == 1
            if is_alone and _behaves_as_voltage(values, hertz=1):
                picked.append(place)
        elif (told or not is_plain[place]) and _is_bookkeeping(values, told):
            continue
        elif is_plain[place] or _behaves_as_voltage(values, hertz=0.3 if key == "pmu" else 0.1):
            picked.append(place)
        elif not told:
            doubtful.append(channel.name)
    if doubtful:
        raise InputError(
            f"{key}=: the header does not say which channels are voltage magnitudes, and {first_few(doubtful)} cannot"
            " be; list those that are in channels=map.csv (channel, bus)"
        )
    return picked


def _place_name(channel: Channel) -> tuple[str, ...]:
    words = words_of(channel.name)
    return words if channel.is_certain else tuple(word for word in words if word.isdigit() or len(word) > 2)


def _behaves_as_voltage(values: Array, hertz: float) -> bool:
    """Positive and mostly steady, but not always within `hertz` of 50 or 60."""
    if not (level := live_level(values)):
        return False
    live = values[np.abs(values) > 0.1 * level]
    is_frequency = np.quantile(np.minimum(np.abs(live - 50), np.abs(live - 60)), 0.75) < hertz
    is_steady = np.mean(np.abs(live / level - 1) < 0.1) > 0.25
    return bool(is_steady and not is_frequency and np.mean(live < 0) < 0.2)


def _is_bookkeeping(values: Array, told: bool) -> bool:
    """A counter or, beside named voltages, a column of small whole numbers."""
    known = values[~np.isnan(values)][:1000]
    if len(known) < 3 or (known % 1).any():
        return False
    return bool((told and known.max() < 100) or np.mean(np.diff(known) == 1) > 0.9)
