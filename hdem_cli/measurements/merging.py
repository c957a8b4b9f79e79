"""Several files' streams as one: a file an event, a file a PMU, or both."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.headers import Channel
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.rates import record_starts
from hdem_cli.measurements.sparse import by_channel_and_time, is_superseded
from hdem_cli.measurements.streams import Frames, Scans, Stream, Trace
from hdem_cli.measurements.tags import VALUE_TITLES
from hdem_cli.measurements.types import Array


def name_by_file(parts: Sequence[Stream], labels: Sequence[str]) -> list[dict[str, str]]:
    """Where files give one name different values over the same time, put the file's name before it.

    Returns each file's changes of short name.
    """
    holders = defaultdict(list)
    starts = [part.time.min(initial=np.inf) for part in parts]
    ends = [part.time.max(initial=-np.inf) for part in parts]
    for number in np.argsort(starts, kind="stable"):
        for name, place in {folded(own.name): place for place, own in enumerate(parts[number].channels)}.items():
            holders[name].append((number, place))
    clashing = set()
    for holding in holders.values():
        if any(
            starts[second] < ends[first] and _disagree(parts[first].trace(one), parts[second].trace(other))
            for (first, one), (second, other) in pairwise(holding)
        ):
            clashing |= {number for number, _ in holding}
    changes: list[dict[str, str]] = [{} for _ in parts]
    for number in clashing:
        for place, channel in enumerate(parts[number].channels):
            if len(holders[folded(channel.name)]) > 1:
                parts[number].channels[place] = renamed = _with_file_name(channel, labels[number])
                changes[number][channel.short_name] = renamed.short_name
    return changes


def _disagree(first: Trace, second: Trace) -> bool:
    """Whether two traces cover the same time without repeating each other."""
    (first_time, first_values), (second_time, second_values) = first, second
    if not len(first_time) or not len(second_time):
        return False
    if min(first_time[-1], second_time[-1]) <= max(first_time[0], second_time[0]):
        return False
    _, in_first, in_second = np.intersect1d(first_time.round(4), second_time.round(4), return_indices=True)
    same = np.isclose(first_values[in_first], second_values[in_second], rtol=1e-7, equal_nan=True)
    return not len(same) or same.mean() < 0.95


def _with_file_name(channel: Channel, label: str) -> Channel:
    def named(name: str) -> str:
        return label if folded(name) in VALUE_TITLES else f"{label}:{name}"

    cells = (*channel.cells, channel.name, label)
    return replace(channel, name=named(channel.name), short_name=named(channel.short_name), cells=cells)


def _all_channels(parts: Sequence[Stream]) -> tuple[list[Channel], list[Array]]:
    """The channels of all the files, and where each file's own are among them."""
    channels: dict[tuple[str, int], tuple[int, Channel]] = {}
    places = []
    for part in parts:
        own, seen = [], Counter[str]()
        for channel in part.channels:
            seen[name := folded(channel.name)] += 1
            own.append(channels.setdefault((name, seen[name]), (len(channels), channel))[0])
        places.append(np.array(own, np.int32))
    check_size("the source", channels=len(channels))
    return [channel for _, channel in channels.values()], places


def merge_frames(parts: list[Frames]) -> Frames:
    """At the highest of their rates. `parts` is emptied as it goes, to free its memory."""
    if len(parts) == 1:
        return parts.pop()
    channels, places = _all_channels(parts)
    rate = max(part.rate for part in parts)
    known = np.unique(np.concatenate([part.time for part in parts]))
    starts = record_starts(known, rate)
    lengths = np.rint((known[[*(starts[1:] - 1), -1]] - known[starts]) * rate).astype(np.int64) + 1
    check_size("the source", frames=int(lengths.sum()), values=int(lengths.sum()) * len(channels))
    time = np.concatenate([known[at] + np.arange(length) / rate for at, length in zip(starts, lengths, strict=True)])
    values = np.full((len(time), len(channels)), np.nan)
    while parts:
        part, own = parts.pop(), places.pop()
        cells = np.ix_(np.searchsorted(time, part.time - 0.5 / rate).clip(max=len(time) - 1), own)
        values[cells] = np.where(np.isnan(values[cells]), part.values, values[cells])
    return Frames(channels, time, values, rate)


def merge_scans(parts: list[Scans]) -> Scans:
    if len(parts) == 1:
        return parts.pop()
    channels, places = _all_channels(parts)
    channel = np.concatenate([np.repeat(own, part.counts) for own, part in zip(places, parts, strict=True)])
    time, values = np.concatenate([part.time for part in parts]), np.concatenate([part.values for part in parts])
    parts.clear()
    order = by_channel_and_time(channel, time)
    time = time[order]
    scans = Scans(channels, time, values[order], np.bincount(channel, minlength=len(channels)))
    return scans.keep(~is_superseded(scans))
