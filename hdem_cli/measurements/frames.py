"""From stamped rows, in any order and at any step, to frames at one rate."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.stamps import DAY
from hdem_cli.measurements.types import Array

LONGEST_GAP = 1.0  # seconds
_USUAL_RATES = np.array([1, 2, 4, 5, 6, 10, 12, 15, 20, 24, 25, 30, 50, 60, 100, 120, 200, 240], float)
_ROWS_AT_ONCE = 20_000

Where = Callable[[int], str]


def lost_fractions(where: str) -> InputError:
    return InputError(
        f"{where} has the same time as the row before it but other values, and so do many more: the stamps have lost"
        " their milliseconds or seconds, as in a spreadsheet; export the file again with full stamps"
    )


def rows_differ(values: Array, first: Array, second: Array) -> Array:
    """Whether pairs of rows give different readings for any channel."""
    starts = range(0, len(first), _ROWS_AT_ONCE)
    pieces = (values[first[at : at + _ROWS_AT_ONCE]] - values[second[at : at + _ROWS_AT_ONCE]] for at in starts)
    return np.concatenate([np.zeros(0, bool), *((np.abs(piece) > 0).any(axis=1) for piece in pieces)])


def to_frames(
    time: Array,
    values: Array,
    is_angle: Array,
    where: Where,
    label: str,
    notes: Notes,
    prepare: Callable[[Array], None],
) -> tuple[Array, Array, float]:
    """The frames' times, their values and their rate. `time` is NaN for rows to leave out.

    `prepare` may blank bad values before uneven rows are interpolated, which would smear them.
    """
    rows = np.flatnonzero(~np.isnan(time))
    if np.mean(np.diff(time[rows]) < 0) > 0.5 if len(rows) > 1 else False:
        rows = rows[::-1]  # newest first
    rows = rows[np.argsort(time[rows], kind="stable")]
    time = time[rows]
    tied = np.flatnonzero(np.diff(time) < 2e-6)
    conflicts = tied[rows_differ(values, rows[tied], rows[tied + 1])]
    if len(conflicts) >= 2 and len(conflicts) > 0.45 * (len(time) - len(tied) + len(conflicts)):
        raise lost_fractions(where(rows[conflicts[0] + 1]))
    notes.count("repeated row", [label], [len(tied)])
    last = np.delete(np.arange(len(time)), tied)
    if len(last) < 2:
        raise InputError(f"{where(rows[0])} is the only frame; at least two are needed")
    _refuse_stray(time[last], lambda place: where(rows[last[place]]))

    step = _usual_step(time[last])
    even = _even_grid(time[last], step)
    if even is None:
        rate = _nearest_rate(step, 0.002) or min(1 / step, _USUAL_RATES[-1])
        notes.lines.append(f"{label} has uneven steps, so it was put on {rate:.6g} frames/s")
        prepare(values)
        frames = _cover(time, rate, values.shape[1], label)
        return frames, _resample(time, rows, values, is_angle, frames, rate), rate
    frames, places, rate = even
    check_size(label, frames=len(frames), values=len(frames) * values.shape[1])
    if len(frames) == len(rows) and (rows == np.arange(len(rows))).all():
        return frames, values[: len(rows)], rate
    placed = np.full((len(frames), values.shape[1]), np.nan)
    for start in range(0, len(last), _ROWS_AT_ONCE):
        placed[places[start : start + _ROWS_AT_ONCE]] = values[rows[last[start : start + _ROWS_AT_ONCE]]]
    # Rows at one instant may each hold some of the channels.
    owners = places[np.searchsorted(last, tied)]
    for number in np.flatnonzero(np.isnan(placed).any(axis=1)[owners])[::-1]:
        np.copyto(placed[owners[number]], values[rows[tied[number]]], where=np.isnan(placed[owners[number]]))
    return frames, placed, rate


def _refuse_stray(time: Array, where: Where) -> None:
    steps = np.diff(time)
    far = np.flatnonzero(steps > max(DAY, 1000 * np.median(steps))) + 1
    for start, stop in pairwise([0, *far, len(time)]) if len(far) else ():
        if stop - start <= 2 and len(time) > 2 * (stop - start):
            days = steps[start - 1 if start else stop - 1] / DAY
            raise InputError(f"{where(start)} is {days:,.0f} days from any other row; correct or delete that row")


def _usual_step(time: Array) -> float:
    """The mean of the steps that are one frame long, which undoes the rounding of the stamps."""
    steps = np.diff(time)
    # A simulator's tiny steps at a switching can outnumber the rest.
    sizeable = steps[steps > 5e-4] if steps[steps <= 5e-4].sum() < 0.5 * steps[steps <= LONGEST_GAP].sum() else steps
    typical = np.quantile(sizeable if len(sizeable) else steps, 0.5, method="lower")
    slack = max(0.45 * typical, 1.01 * _resolution(time) if _resolution(time) <= 0.011 and typical > 0.015 else 0)
    return float(steps[np.abs(steps - typical) <= slack].mean())


def _resolution(time: Array) -> float:
    """The last decimal place that the stamps use."""
    sample = time[:2000]
    return next(
        (unit for unit in (0.01, 1e-3, 1e-4) if np.abs(sample / unit - np.rint(sample / unit)).max() < 2e-6 / unit),
        2e-6,
    )


def _nearest_rate(step: float, within: float) -> float | None:
    rates = _USUAL_RATES if step < 1.01 else np.array([1 / round(step)])
    rate = rates[np.argmin(np.abs(rates * step - 1))]
    return float(rate) if abs(rate * step - 1) <= within else None


def record_starts(time: Array, rate: float) -> Array:
    return (
        np.concatenate([[0], np.flatnonzero(np.diff(time) > LONGEST_GAP + 1 / rate + min(0.5 / rate, 0.5)) + 1])
        if rate >= 1
        else np.concatenate([[0], np.flatnonzero(np.diff(time) > max(1.5 / rate, 0)) + 1])
    )


def _even_grid(time: Array, step: float) -> tuple[Array, Array, float] | None:
    """The frames, the frame of each stamp, and the rate; None if the stamps do not keep to one rate."""
    usual = _nearest_rate(step, 0.07)
    starts = record_starts(time, 1 / step)
    record = np.repeat(np.arange(len(starts)), np.diff([*starts, len(time)]))
    for rate in [usual, None] if usual else [None]:
        counts = np.rint(np.diff(time) * (rate or 1 / step)).astype(np.int64)
        counts[starts[1:] - 1] = 1
        places = np.concatenate([[0], np.cumsum(counts)])
        check_size("the data", frames=places[-1] + 1)
        since = places - places[starts][record]
        if not counts.all() or _step_changes(counts):
            continue
        is_usual = rate is not None
        if rate is None:
            rate = float(f"{since @ since.astype(float) / (since @ (time - time[starts][record])):.9g}")
        offsets = time - since / rate
        low, high = np.minimum.reduceat(offsets, starts), np.maximum.reduceat(offsets, starts)
        # Loggers' stamps jitter, and drift a little; a rate that is nearly right drifts by more.
        if (high - low).max() > (0.7 if is_usual and len(time) > 50 else 0.5) / rate or (
            is_usual and _drifts(offsets, starts, time, rate)
        ):
            continue
        middle = (low + high) / 2
        whole = np.rint(middle * rate) / rate  # PMU frames lie at whole steps from the top of the second
        first = np.where(
            np.abs(middle - whole) <= np.minimum(1.1e-3, 0.2 / rate) + (high - low) / 2, whole, middle.round(6)
        )
        lengths = np.diff([*places[starts], places[-1] + 1])
        frames = np.repeat(first, lengths) + (np.arange(places[-1] + 1) - np.repeat(places[starts], lengths)) / rate
        return frames, places, rate
    return None


def _drifts(offsets: Array, starts: Array, time: Array, rate: float) -> bool:
    """Whether the longest record slides off the rate by more than rounding and jitter explain."""
    ends = [*starts[1:], len(time)]
    longest = int(np.argmax(ends - starts))
    own = offsets[starts[longest] : ends[longest]]
    jitter = np.ptp(np.diff(own)) if len(own) > 2 else np.inf
    return bool(np.ptp(own) > 2 * jitter + max(0.1 / rate * (len(own) > 100), 1.1 * min(_resolution(time), 1e-3)))


def _step_changes(counts: Array) -> bool:
    """Whether the same long step comes many times running, which no dropped frames would do."""
    same = (counts[1:] == counts[:-1]) & (counts[1:] > 1)
    return len(same) >= 8 and bool(np.lib.stride_tricks.sliding_window_view(same, 8).all(axis=1).any())


def _cover(time: Array, rate: float, channels: int, label: str) -> Array:
    starts = (
        record_starts(time, rate) if rate >= 1 else np.concatenate([[0], np.flatnonzero(np.diff(time) > 3 / rate) + 1])
    )
    first = np.ceil(time[starts] * rate - 0.02).astype(np.int64)
    last = np.floor(time[[*(starts[1:] - 1), -1]] * rate + 0.02).astype(np.int64)
    count = int((last - first + 1).sum())
    check_size(label, frames=count, values=count * channels)
    return np.concatenate([np.arange(start, stop + 1) for start, stop in zip(first, last, strict=True)]) / rate


def _resample(time: Array, rows: Array, values: Array, is_angle: Array, frames: Array, rate: float) -> Array:
    """Interpolate between the rows either side of each frame, but never across a jump."""
    before = np.clip(np.searchsorted(time, frames + 0.02 / rate, "right") - 1, 0, len(time) - 1)
    around = np.clip(before[:, None] + np.arange(-1, 3), 0, len(time) - 1)
    spans = np.maximum(np.diff(time[around]), 1e-9)
    weight = np.clip((frames - time[before]) / spans[:, 1], 0, 1)
    resampled = np.empty((len(frames), values.shape[1]))
    for channel in range(values.shape[1]):
        near = values[rows[around], channel]
        changes = np.diff(near)
        if is_angle[channel]:
            turn = 360 if np.nanmax(np.abs(near), initial=0) > 2 * np.pi else 2 * np.pi
            changes = (changes + turn / 2) % turn - turn / 2
        slopes = np.abs(changes) / spans
        is_jump = (slopes[:, 1] > 5 * np.fmax(slopes[:, 0], slopes[:, 2])) & (
            np.abs(changes[:, 1]) > 0.002 * np.abs(near[:, 1])
        )
        share = np.where(is_jump, weight.round(), weight)
        resampled[:, channel] = np.where(share < 1e-6, near[:, 1], near[:, 1] + share * changes[:, 1])
    return resampled
