"""Which channels are voltage magnitudes: by the user's map, else by their headers and how they behave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import folded, tidy
from hdem_cli.measurements.cleaning import live_level
from hdem_cli.measurements.headers import ANGLE, FLOW, FREQUENCY, OTHER, STATUS, UNKNOWN, VOLTAGE, Channel, bus_label
from hdem_cli.measurements.notes import Notes, first_few
from hdem_cli.measurements.phases import phase_of
from hdem_cli.measurements.side_tables import read_side_table
from hdem_cli.measurements.streams import Stream
from hdem_cli.measurements.types import Array

MapSource = str | Path | pd.DataFrame | Mapping[str, object] | None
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
        pairs = [(tidy(channel), tidy(bus)) for channel, bus in source.items()]
    else:
        pairs = list(read_side_table(source, _MAP_COLUMNS, optional=["bus"]).itertuples(index=False, name=None))
    entries: dict[str, tuple[str, str]] = {}
    for channel, bus in pairs:
        bus = bus.removesuffix(".0") if bus.removesuffix(".0").isdigit() else bus or channel
        if channel and folded(entries.setdefault(folded(channel), (channel, bus))[1]) != folded(bus):
            raise InputError(
                f"channels= puts {channel} on two buses, {entries[folded(channel)][1]} and {bus}; keep one"
            )
    if not entries:
        raise InputError("channels= lists no channel; it should have the columns channel, bus")
    return ChannelMap(entries)


def worth_reading(channels: Sequence[Channel], mapping: ChannelMap, key: str, notes: Notes) -> list[int]:
    """The channels that may be voltages, and the angles that three phases need."""

    def is_worth(channel: Channel) -> bool:
        if channel.quantity in (VOLTAGE, UNKNOWN) or not channel.is_certain:
            return channel.quantity != STATUS
        named = folded(channel.name) in mapping.entries and channel.quantity != STATUS
        return named or (channel.quantity == ANGLE and phase_of(channel) is not None)

    places = [place for place, channel in enumerate(channels) if is_worth(channel)]
    if not places:
        raise _no_voltage(key, channels)
    return places


def _no_voltage(key: str, channels: Sequence[Channel]) -> InputError:
    names = first_few([channel.name for channel in channels])
    return InputError(f"{key}= has no voltage magnitude among {names}; name them in channels=map.csv (channel, bus)")


def _behaves_as_voltage(values: Array, quantity: str) -> bool:
    known = values[~np.isnan(values)]
    level = live_level(known)
    if not level:
        return quantity == UNKNOWN and np.abs(known).max() < 0.05
    live = known[np.abs(known) > 0.1 * level]
    is_frequency = np.quantile(np.minimum(np.abs(live - 50), np.abs(live - 60)), 0.75) < (
        0.1 if quantity == UNKNOWN else 1
    )
    is_steady = np.mean(np.abs(live / level - 1) < 0.1) > 0.25 or (
        quantity == UNKNOWN and 0.3 < level < 1.5 and live.max() < 2
    )
    return bool(is_steady and not is_frequency and np.mean(live < 0) < 0.05)


def pick_voltages(
    stream: Stream, everything: Sequence[Channel], mapping: ChannelMap, key: str, notes: Notes
) -> dict[int, str | None]:
    """The voltage magnitudes, each with its bus if the map gives one. `everything` also has the channels not read."""
    channels = stream.channels
    if buses := mapping.buses(channels):
        magnitudes = {bus for place, bus in buses.items() if channels[place].quantity == VOLTAGE}
        return {
            place: bus
            for place, bus in buses.items()
            if channels[place].quantity == VOLTAGE
            or (
                channels[place].quantity == UNKNOWN
                and (bus not in magnitudes or folded(channels[place].name) in mapping.entries)
            )
            or (
                bus not in magnitudes
                and folded(channels[place].name) in mapping.entries
                and not phase_of(channels[place])
            )
        }
    told = any(channel.quantity == VOLTAGE for channel in channels)
    has_flows = any(channel.quantity == FLOW and channel.is_certain for channel in everything)
    labels = [folded(bus_label(channel.name)) for channel in channels]
    low, high = stream.extremes()
    near_nominal = np.minimum(np.abs(low + high - 100), np.abs(low + high - 120)) < 4
    plain = ((low > 0.6 * high) & ~near_nominal) | np.isnan(low) | ((low > -0.1) & (high > 0.6) & (high < 1.6))
    picked: dict[int, str | None] = {}
    doubtful = []
    for place, channel in enumerate(channels):
        if channel.quantity == VOLTAGE:
            picked[place] = None
        elif channel.quantity == UNKNOWN and not (told and has_flows):
            values = stream.trace(place)[1]
            if (told or not plain[place]) and _is_bookkeeping(values, told):
                continue
            if plain[place] or _behaves_as_voltage(values, UNKNOWN):
                picked[place] = None
            elif not told:
                doubtful.append(channel.name)
        elif not channel.is_certain and not told and not np.isnan(low[place]):
            # "Sub F" or "Richmond VA" is a place, unless "Sub" or "Richmond" is here as well.
            stem = folded(channel.name)[:-1].rstrip(".:-") if channel.quantity != ANGLE else labels[place]
            has_sibling = any(label == stem for other, label in enumerate(labels) if other != place) if stem else False
            if not has_sibling and channel.quantity != OTHER and _behaves_as_voltage(stream.trace(place)[1], FREQUENCY):
                picked[place] = None
    if doubtful:
        raise InputError(
            f"{key}=: the header does not say which channels are voltage magnitudes, and {first_few(doubtful)} cannot be;"
            " list those that are in channels=map.csv (channel, bus)"
        )
    if not picked:
        raise _no_voltage(key, everything)
    return picked


def _is_bookkeeping(values: Array, told: bool) -> bool:
    """A counter, or beside named voltages any column of whole numbers."""
    known = values[~np.isnan(values)][:1000]
    return len(known) > 2 and bool((known % 1 == 0).all() and (told or (np.diff(known) == 1).mean() > 0.9))
