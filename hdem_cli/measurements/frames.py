"""From stamped rows, in any order and at any step, to frames at one rate."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements import rates
from hdem_cli.measurements.headers import ANGLE
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.stamps import DAY
from hdem_cli.measurements.streams import Frames
from hdem_cli.measurements.types import Array

_ROWS_AT_ONCE = 20_000
_SAME_INSTANT = 0.02  # of a frame

Where = Callable[[int], str]  # names a row for a message


def to_frames(stamped: Frames, where: Where, label: str, notes: Notes) -> Frames:
    """`stamped` holds a file's rows, with a time of NaN for those to leave out."""
    rows, values = np.flatnonzero(~np.isnan(stamped.time)), stamped.values
    steps = np.diff(stamped.time[rows])
    if (steps < 0).sum() > 3 * (steps > 0).sum():  # newest first
        rows = rows[::-1]
    rows = rows[np.argsort(stamped.time[rows], kind="stable")]
    time = stamped.time[rows]
    tied = np.flatnonzero(np.diff(time) < rates.FINEST_STAMP)
    conflicts = tied[_rows_differ(values, rows[tied], rows[tied + 1])]
    refuse_lost_fractions(conflicts, len(time) - len(tied), lambda place: where(rows[place]))
    notes.count("repeated row", [label], [len(tied)])
    last = np.delete(np.arange(len(time)), tied)
    if len(last) < 2:
        raise InputError(f"{where(rows[0])} is the only frame; at least two are needed")
    _refuse_stray(time[last], lambda place: where(rows[last[place]]))

    if even := rates.even_grid(time[last], label):
        frames, places, rate = even
        check_size(label, values=len(frames) * values.shape[1])
        return Frames(stamped.channels, frames, _place(values, rows, last, places), rate)
    rate = rates.rate_for_uneven(time[last])
    notes.lines.append(f"{label} has uneven steps, so it was put on {rate:.6g} frames/s")
    frames = _cover(time, rate, values.shape[1], label)
    return Frames(stamped.channels, frames, _resample(stamped, rows, frames, rate), rate)


def _rows_differ(values: Array, first: Array, second: Array) -> Array:
    """Whether pairs of rows give different readings for any channel."""
    differ = np.zeros(len(first), bool)
    for start in range(0, len(first), _ROWS_AT_ONCE):
        own = slice(start, start + _ROWS_AT_ONCE)
        differ[own] = (np.abs(values[first[own]] - values[second[own]]) > 0).any(axis=1)
    return differ


def refuse_lost_fractions(conflicts: Array, instants: int, where: Where) -> None:
    """`conflicts` are the places, in time order, of rows whose next has the same time and other values.

    A simulator writes a few at each switching; a spreadsheet leaves them everywhere, or in long runs.
    """
    runs = conflicts[:-7][conflicts[7:] - conflicts[:-7] == 7]
    if len(runs) or (len(conflicts) > 1 and len(conflicts) > 0.8 * instants):
        raise InputError(
            f"{where((runs if len(runs) else conflicts)[0] + 1)} repeats an earlier row's time with other values, as"
            " many rows do: the stamps have lost their milliseconds or seconds, as happens in a spreadsheet;"
            " export the file again with full stamps"
        )


def _refuse_stray(time: Array, where: Where) -> None:
    steps = np.diff(time)
    far = np.flatnonzero(steps > max(DAY, 1000 * np.quantile(steps, 0.5, method="lower"))) + 1
    for start, stop in pairwise([0, *far, len(time)]):
        if stop - start <= 2 and len(time) > 2 * (stop - start):
            days = steps[start - 1 if start else stop - 1] / DAY
            raise InputError(f"{where(start)} is {days:,.0f} days from any other row; correct or delete that row")


def _place(values: Array, rows: Array, last: Array, places: Array) -> Array:
    """The frames' values. `rows` are in time order, and `rows[last]` are the latest at each of `places`."""
    if len(rows) == len(last) == places[-1] + 1 and (rows == np.arange(len(rows))).all():
        return values[: len(rows)]
    placed = np.full((places[-1] + 1, values.shape[1]), np.nan)
    for start in range(0, len(last), _ROWS_AT_ONCE):
        own = slice(start, start + _ROWS_AT_ONCE)
        placed[places[own]] = values[rows[last[own]]]
    # Rows at one instant may each hold some of the channels.
    earlier = np.delete(np.arange(len(rows)), last)
    frames = places[np.searchsorted(last, earlier)]
    for number in np.flatnonzero(np.isnan(placed).sum(axis=1)[frames])[::-1] if len(earlier) else ():
        np.copyto(placed[frames[number]], values[rows[earlier[number]]], where=np.isnan(placed[frames[number]]))
    return placed


def _cover(time: Array, rate: float, channels: int, label: str) -> Array:
    """Frames over each record."""
    starts = rates.record_starts(time, rate if rate >= 1 else rate / 2)
    first = np.ceil(time[starts] * rate - _SAME_INSTANT).astype(np.int64)
    last = np.floor(time[[*(starts[1:] - 1), -1]] * rate + _SAME_INSTANT).astype(np.int64)
    count = int((last - first + 1).sum())
    check_size(label, frames=count, values=count * channels)
    if count < 2:
        raise InputError(f"{label} keeps to no frame rate; is it SCADA rather than PMU data?")
    return np.concatenate([np.arange(start, stop + 1) for start, stop in zip(first, last, strict=True)]) / rate


def _resample(stamped: Frames, rows: Array, frames: Array, rate: float) -> Array:
    """Interpolate between the rows either side of each frame, but never across a jump."""
    time = stamped.time[rows]
    before = np.clip(np.searchsorted(time, frames + _SAME_INSTANT / rate, "right") - 1, 0, len(time) - 1)
    around = np.clip(before[:, None] + np.arange(-1, 3), 0, len(time) - 1)
    spans = np.maximum(np.diff(time[around]), 1e-9)
    weight = np.clip((frames - time[before]) / spans[:, 1], 0, 1)
    resampled = np.empty((len(frames), len(stamped.channels)))
    for place, channel in enumerate(stamped.channels):
        near = stamped.values[rows[around], place]
        changes = np.diff(near)
        if channel.quantity == ANGLE:
            in_degrees = channel.unit == "deg" or (channel.unit != "rad" and (np.abs(near) > 2 * np.pi).any())
            half_turn = 180 if in_degrees else np.pi
            changes = (changes + half_turn) % (2 * half_turn) - half_turn
        slopes = np.abs(changes) / spans
        is_steep = slopes[:, 1] > 5 * np.fmax(slopes[:, 0], slopes[:, 2])
        share = np.where(is_steep & (np.abs(changes[:, 1]) > 0.002 * np.abs(near[:, 1])), weight.round(), weight)
        resampled[:, place] = np.where(share < 1e-6, near[:, 1], near[:, 1] + share * changes[:, 1])
    return resampled
