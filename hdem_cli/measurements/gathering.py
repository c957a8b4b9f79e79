"""All the files of one source, on one clock, as one stream."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from itertools import pairwise

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements import frames, stamps, status
from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.cleaning import blank_sentinels
from hdem_cli.measurements.clock import Clock, to_utc
from hdem_cli.measurements.headers import ANGLE, STATUS, Channel
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.sheets import Sheet
from hdem_cli.measurements.streams import Frames, Scans, Stream
from hdem_cli.measurements.tables import FLAGGED, Table, Wanted, read_table
from hdem_cli.measurements.types import Array


def date_order(sheets: Sequence[Sheet], dayfirst: bool | None) -> stamps.DateOrder:
    """What the files' first stamps say about how to read one another's."""
    if dayfirst not in (None, True, False):
        raise InputError(f"dayfirst={dayfirst} should be true or false")
    nearby, orders = [], set()
    for sheet in sheets if dayfirst is None else ():
        column = sheet.layout.time if sheet.layout.date is None else sheet.layout.date
        if column is None:
            continue
        cell = next((row[column] for row in sheet.sample if row[column]), "")
        orders.add(stamps.own_order(cell) if sheet.layout.is_dated and "." not in cell[:6] else None)
        try:
            split = stamps.split_stamps(pd.Series([cell]), sheet.decimal, sheet.layout.is_dated)
            nearby.append(stamps.join_stamps([split], "", stamps.DateOrder(), sheet.name)[0][0])
        except InputError:  # itself in doubt
            continue
    orders.discard(None)
    return stamps.DateOrder(dayfirst, nearby, orders.pop() if len(orders) == 1 else None)


class Gatherer:
    """Reads the files of one source. Its clock is that of the first."""

    def __init__(self, wanted: Wanted, zone: tzinfo | None, order: stamps.DateOrder, notes: Notes) -> None:
        self._wanted, self._zone, self._order, self._notes = wanted, zone, order, notes
        self.clock = Clock()

    def frames(self, sheets: Sequence[Sheet]) -> Frames:
        parts = [self._to_frames(table) for table in self._tables(sheets, sparse=False)]
        return parts[0] if len(parts) == 1 else _merge_frames(parts, sheets)

    def scans(self, sheets: Sequence[Sheet]) -> Scans:
        parts = [self._to_scans(table) for table in self._tables(sheets, sparse=True)]
        if len(parts) == 1:
            return parts[0]
        channels, places = _merge_channels(parts, sheets)
        channel = np.concatenate([np.repeat(own, part.counts) for own, part in zip(places, parts, strict=True)])
        time, values = np.concatenate([part.time for part in parts]), np.concatenate([part.values for part in parts])
        parts.clear()
        order = _by_channel_and_time(channel, time)
        scans = Scans(channels, time[order], values[order], np.bincount(channel, minlength=len(channels)))
        return scans.keep(~_is_superseded(scans))

    def _tables(self, sheets: Sequence[Sheet], sparse: bool) -> Iterator[Table]:
        for number, sheet in enumerate(sheets):
            table = read_table(sheet, self._wanted, sparse, self._order, self._notes)
            zone = self._zone
            if table.style.kind == "date" and not table.style.zone and sheet.layout.time is not None:
                zone = UTC if "utc" in sheet.layout.heading(sheet.layout.time).lower() else zone
                if zone:
                    known = ~np.isnan(table.time)
                    table.time[known] = to_utc(table.time[known], zone, sheet.name)
            clock = Clock(table.style, 0, zone)
            if not number:
                self.clock = replace(clock, origin=int(np.nanmin(table.time) + 1e-6) if clock.is_dated else 0)
            elif clock.is_dated != self.clock.is_dated:
                raise InputError(f"only one of {sheets[0].name} and {sheet.name} has dates; export them on one clock")
            elif clock.is_dated and (clock.zone is None) != (self.clock.zone is None):
                raise InputError(
                    f"only one of {sheets[0].name} and {sheet.name} has a time zone; give the other's as timezone="
                )
            if clock.is_dated:
                table.time -= self.clock.origin
                table.time.round(6, out=table.time)
            yield table

    def _to_frames(self, table: Table) -> Frames:
        rows = np.arange(len(table.time)) if table.row is None else self._pivot(table)
        names = [channel.short_name for channel in table.channels]

        def prepare(values: Array) -> None:
            blank_sentinels(Frames(table.channels, table.time, values, 1), self._notes)

        is_angle = np.array([channel.quantity == ANGLE for channel in table.channels])
        values, table.values = table.values, np.zeros(0)
        time, values, rate = frames.to_frames(
            table.time, values, is_angle, lambda row: table.where(rows[row]), table.sheet.label, self._notes, prepare
        )
        counted = [self._notes.counts[name, "not a number"] + self._notes.counts[name, FLAGGED] for name in names]
        self._notes.count("blank or dropped frame", names, np.maximum(np.isnan(values).sum(axis=0) - counted, 0))
        return Frames(table.channels, time, values, rate)

    def _pivot(self, table: Table) -> Array:
        """Make a long table dense, and return a row of the file for each new row."""
        rows, channel = table.row, table.channel
        assert rows is not None and channel is not None
        scans = self._sorted(table)
        self._check_repeats(scans, table)
        same_channel = np.diff(np.repeat(np.arange(len(scans.counts), dtype=np.int32), scans.counts)) == 0
        steps = np.diff(scans.time)[same_channel][:100_000]
        instants = np.sort(pd.unique(scans.time))
        # Two PMUs may round the same instant differently.
        slack = min(1.5e-3, 0.3 * np.median(steps[steps > 0])) if (steps > 0).any() else 0
        instants = instants[np.diff(instants, prepend=-np.inf) > slack]
        places = self._wanted(table.channels)
        places += [place for place, own in enumerate(table.channels) if own.quantity == STATUS and place not in places]
        check_size(table.sheet.name, frames=len(instants), values=len(instants) * len(places))
        values = np.full((len(instants), len(places)), np.nan)
        for column, place in enumerate(places):
            time, own = scans.trace(place)
            values[np.searchsorted(instants, time, "right") - 1, column] = own
        first_rows = np.zeros(len(instants), np.int64)
        first_rows[np.searchsorted(instants, table.time[rows], "right") - 1] = rows
        channels = [table.channels[place] for place in places]
        flagged = status.blank_flagged(values, channels, status.governed_by(channels))
        self._notes.count(FLAGGED, [own.short_name for own in channels], flagged.sum(axis=0))
        width = len(self._wanted(channels))
        table.time, table.values, table.channels = instants, values[:, :width], channels[:width]
        return first_rows

    def _sorted(self, table: Table) -> Scans:
        """A sparse table's readings, whose arrays it gives up."""
        rows, channel = table.row, table.channel
        assert rows is not None and channel is not None
        time = table.time[rows]
        order = _by_channel_and_time(channel, time)
        table.row, table.channel = rows[order], None
        counts = np.bincount(channel, minlength=len(table.channels))
        del rows, channel
        time = time[order]
        table.values = table.values[order]
        return Scans(table.channels, time, table.values, counts)

    def _check_repeats(self, scans: Scans, table: Table) -> Array:
        """Which readings a later one at the same instant replaces."""
        superseded = _is_superseded(scans)
        tied = np.flatnonzero(superseded)
        conflicts = tied[np.abs(scans.values[tied] - scans.values[tied + 1]) > 0]
        if len(conflicts) >= 2 and len(conflicts) > 0.45 * (len(scans.time) - len(tied) + len(conflicts)):
            assert table.row is not None
            raise frames.lost_fractions(table.where(int(table.row[conflicts + 1].min())))
        self._notes.count(
            "repeated row",
            [own.short_name for own in scans.channels],
            scans.per_channel(np.add, superseded, 0, np.int32),
        )
        return superseded

    def _to_scans(self, table: Table) -> Scans:
        scans = self._sorted(table)
        table.time = np.zeros(0)
        superseded = self._check_repeats(scans, table)
        table.row, table.values = None, np.zeros(0)
        scans = scans.keep(~superseded & ~np.isnan(scans.values) & ~np.isnan(scans.time))
        return scans.take(self._wanted(scans.channels)) if table.sheet.layout.keys else scans


def _by_channel_and_time(channel: Array, time: Array) -> Array:
    order = np.argsort(channel.astype(np.uint16), kind="stable")  # a radix sort; the limit on channels keeps them small
    ends = np.concatenate([[0], np.cumsum(np.bincount(channel))])
    for start, stop in pairwise(ends.tolist()):
        own = time[order[start:stop]]
        if not (own[1:] >= own[:-1]).all():
            order[start:stop] = order[start:stop][np.argsort(own, kind="stable")]
    return order


def _is_superseded(scans: Scans) -> Array:
    superseded = np.zeros(len(scans.time), bool)
    superseded[:-1] = scans.time[1:] == scans.time[:-1]
    superseded[scans.ends[1:][scans.counts > 0] - 1] = False
    return superseded


def _merge_channels(parts: Sequence[Stream], sheets: Sequence[Sheet]) -> tuple[list[Channel], list[Array]]:
    """The channels of all the files, and where each file's own are among them.

    A name is one channel throughout, unless files give it different values over the same time.
    """
    holders = defaultdict(list)
    for number, part in enumerate(parts):
        for place, channel in enumerate(part.channels):
            holders[folded(channel.name)].append((number, place))
    spans = [(part.time.min(initial=np.inf), part.time.max(initial=-np.inf)) for part in parts]
    clashing = set()
    for holding in holders.values():
        holding.sort(key=lambda holder: spans[holder[0]][0])
        for earlier, later in pairwise(holding):
            if earlier[0] != later[0] and spans[later[0]][0] <= spans[earlier[0]][1]:
                if _disagree(parts[earlier[0]].trace(earlier[1]), parts[later[0]].trace(later[1])):
                    clashing |= {number for number, _ in holding}
    channels: dict[tuple[str, int], tuple[int, Channel]] = {}
    places = []
    for number, (part, sheet) in enumerate(zip(parts, sheets, strict=True)):
        own, seen = [], defaultdict[str, int](int)
        for channel in part.channels:
            if number in clashing and len(holders[folded(channel.name)]) > 1:
                channel = _with_file_name(channel, sheet.label)
            seen[name := folded(channel.name)] += 1
            own.append(channels.setdefault((name, seen[name]), (len(channels), channel))[0])
        places.append(np.array(own, np.int32))
    check_size("the source", channels=len(channels))
    return [channel for _, channel in channels.values()], places


def _disagree(first: tuple[Array, Array], second: tuple[Array, Array]) -> bool:
    """Whether two traces cover the same time without repeating each other."""
    (first_time, first_values), (second_time, second_values) = first, second
    if not len(first_time) or not len(second_time):
        return False
    _, in_first, in_second = np.intersect1d(first_time.round(4), second_time.round(4), return_indices=True)
    shared = min(first_time[-1], second_time[-1]) - max(first_time[0], second_time[0])
    if shared <= 0 and len(first_time) + len(second_time) > 2:
        return False
    difference = np.abs(first_values[in_first] - second_values[in_second])
    return not len(difference) or bool(np.mean(difference > 1e-7 * np.abs(first_values[in_first])) > 0.05)


def _with_file_name(channel: Channel, label: str) -> Channel:
    def named(name: str) -> str:
        return label if folded(name) in ("value", "val", "reading") else f"{label}:{name}"

    cells = (*channel.cells, channel.name, label)
    return replace(channel, name=named(channel.name), short_name=named(channel.short_name), cells=cells)


def _merge_frames(parts: list[Frames], sheets: Sequence[Sheet]) -> Frames:
    channels, places = _merge_channels(parts, sheets)
    rate = max(part.rate for part in parts)
    known = np.unique(np.concatenate([part.time for part in parts]))
    starts = frames.record_starts(known, rate)
    lengths = np.rint((known[[*(starts[1:] - 1), -1]] - known[starts]) * rate).astype(np.int64) + 1
    check_size("the source", frames=int(lengths.sum()), values=int(lengths.sum()) * len(channels))
    time = np.concatenate(
        [known[start] + np.arange(length) / rate for start, length in zip(starts, lengths, strict=True)]
    )
    values = np.full((len(time), len(channels)), np.nan)
    while parts:
        part, own = parts.pop(), places.pop()
        cells = np.ix_(np.searchsorted(time, part.time - 0.5 / rate).clip(max=len(time) - 1), own)
        values[cells] = np.where(np.isnan(values[cells]), part.values, values[cells])
    return Frames(channels, time, values, rate)
