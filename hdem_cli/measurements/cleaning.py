"""Readings that are not voltages: sentinels, dropouts, and the time that a channel is de-energised."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np

from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.streams import Frames, Stream, Trace
from hdem_cli.measurements.types import Array

SENTINEL = "sentinel such as 99999"
_SENTINELS = [999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 9999.999, 99999, 99999.9, 99999.99, 999999, 9999999]
_SENTINELS += [99999999, 999999999, 32767, 32768, 65535]
_DEAD_SHARE = 0.04  # of the live level; a sag to 0.05 pu is above it
_LONGEST_FAULT, _LONGEST_DROPOUT = 1.0, 5.0  # seconds
_REFLECTED_DROP = 0.02

Spell = tuple[float, float]  # from its first dead reading until its next live one


def _sample(values: Array) -> Array:
    known = values[~np.isnan(values)]
    return known[:: 1 + len(known) // 50_000]


def live_level(values: Array) -> float:
    """What a channel reads when it is energised; 0 if it never is."""
    known = _sample(values)
    if len(known) >= 7:  # the highest level that three readings in five reach, which no spike does
        top = np.sort(np.lib.stride_tricks.sliding_window_view(known, 5))[:, 2].max()
        top = max(top, known[:2].min(), known[-2:].min())  # it may die at once, or come on at the end
        top = known[0] if top < _DEAD_SHARE else top
    else:
        top = np.quantile(known, 0.75, method="lower") if len(known) > 3 else known.max(initial=0)
    return float(np.median(known[known > 0.1 * top])) if top >= _DEAD_SHARE else 0.0


def suspects(stream: Stream) -> list[int]:
    """The channels whose range is too wide for a healthy voltage. The rest need no closer look."""
    low, high = stream.extremes()
    return np.flatnonzero((low < 0.3 * high) | (high < _DEAD_SHARE)).tolist()


def blank_sentinels(stream: Stream, notes: Notes) -> None:
    """Treat 99999 and its like as missing, unless the channel really reads about that."""
    for place in np.flatnonzero(np.abs(stream.extremes()).max(axis=0) >= min(_SENTINELS)).tolist():
        values = stream.trace(place)[1]
        marked = np.isin(sizes := np.abs(values), _SENTINELS) | (sizes >= 1e20)
        if marked.any() and len(others := _sample(values[~marked])):
            low, middle, high = np.quantile(others, [0.25, 0.5, 0.75])
            marked &= np.abs(values - middle) > max(0.1 * abs(middle), 4 * (high - low))
        values[marked] = np.nan
        notes.count(SENTINEL, [stream.channels[place].short_name], [marked.sum()])


def _runs(marked: Array) -> Iterator[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def blank_impossible(stream: Stream, places: Collection[int], pmu: Frames, witnesses: list[int], notes: Notes) -> None:
    """Treat as missing what no voltage can be, and brief exact zeros during which none of the `witnesses` dips."""
    for place in suspects(stream):
        if place in places:
            _blank_impossible(stream, place, partial(_dips, pmu, witnesses), notes)


def _blank_impossible(stream: Stream, place: int, dips: Callable[[float, float], bool], notes: Notes) -> None:
    time, values = stream.trace(place)
    name, level = stream.channels[place].short_name, live_level(values)
    if not level:
        return
    wild = (values > 3 * level) | (values < -0.5 * level)
    values[wild] = np.nan
    notes.count("impossible value", [name], [wild.sum()])
    if not (values == 0).any():
        return
    known = np.flatnonzero(~np.isnan(values))
    time = time[known]
    for start, stop in _runs(values[known] < _DEAD_SHARE * level):
        run, duration = known[start:stop], time[stop - 1] - time[start]
        zeros = run[values[run] == 0]
        # Zeros among other low readings are part of an outage, unless that is over as soon as a fault.
        is_brief = duration < _LONGEST_FAULT or (
            len(zeros) == len(run) and (duration <= _LONGEST_DROPOUT or len(run) <= 3)
        )
        if len(zeros) and is_brief and not _stays(time, start, stop, stream) and not dips(time[start], time[stop - 1]):
            values[zeros] = np.nan
            notes.count("brief zero", [name], [len(zeros)])


def _dips(pmu: Frames, witnesses: list[int], start: float, end: float) -> bool:
    """Whether any PMU that is not itself at zero falls between the two times."""
    slack = 1.5 / pmu.rate
    earliest, first, last, latest = np.searchsorted(pmu.time, [start - 1, start - slack, end + slack, end + 1])
    around = np.concatenate([pmu.values[earliest:first, witnesses], pmu.values[last:latest, witnesses]])
    inside = pmu.values[first:last, witnesses]
    if len(around) < 2 or not len(inside):
        return False
    lowest = np.fmin.reduce(np.where(inside == 0, np.nan, inside))
    usable = ~np.isnan(lowest) & ~np.isnan(np.diff(around, axis=0)).all(axis=0)
    around, lowest = around[:, usable], lowest[usable]
    if not usable.any():
        return False
    usual, noise = _median(around), _median(np.abs(np.diff(around, axis=0)))
    return bool((usual - lowest > np.maximum(_REFLECTED_DROP * np.abs(usual), 6 * noise)).any())


def _median(columns: Array) -> Array:
    """numpy's nanmedian is slow on many small arrays."""
    return np.sort(columns, axis=0)[(~np.isnan(columns)).sum(axis=0) // 2, np.arange(columns.shape[1])]


def _stays(time: Array, start: int, stop: int, stream: Stream) -> bool:
    """Whether a run of low readings lasts to the end of its record, and longer than a fault would."""
    if isinstance(stream, Frames):
        at_end = stop == len(time) or time[stop] - time[stop - 1] > 1.1 + 1 / stream.rate
        return at_end and time[stop - 1] - time[start] >= _LONGEST_FAULT / 2
    if stop < len(time):
        return False
    # A point that reports on change says 0 once, and then nothing more.
    usual_step = np.median(np.diff(time)) if len(time) > 1 else 0
    return bool(
        time[-1] - time[start] >= _LONGEST_FAULT / 2 or stream.latest - time[-1] > max(_LONGEST_FAULT, 2 * usual_step)
    )


def dead_spells(stream: Stream, trace: Trace) -> list[Spell]:
    """When a channel is at about 0 for longer than any fault lasts."""
    known = ~np.isnan(trace[1])
    time, values = trace[0][known], trace[1][known]
    level = live_level(values)
    if not level:
        return [(-np.inf, np.inf)] if len(values) else []
    return [
        (time[start] if start else -np.inf, time[stop] if stop < len(time) else np.inf)
        for start, stop in _runs(values < _DEAD_SHARE * level)
        if _stays(time, start, stop, stream)
        or (time[stop - 1] - time[start] >= _LONGEST_FAULT and _unbroken(time, start, stop))
    ]


def _unbroken(time: Array, start: int, stop: int) -> bool:
    """Two scans that each met a fault, in records far apart, are no outage."""
    return stop - start > 2 or time[stop - 1] - time[start] <= 3 * np.median(np.diff(time))


def during(spells: list[Spell], time: Array) -> Array:
    return np.searchsorted(np.ravel(spells), time + 1e-7, "right") % 2 == 1
