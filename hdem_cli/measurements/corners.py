"""SCADA that a historian has interpolated onto a fine grid: finding the readings that it was drawn through."""

import numpy as np

from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.streams import Scans, Trace
from hdem_cli.measurements.types import Array

_STAMP_ROUNDING = 1e-3
_SCREENED_READINGS = 300


def keep_corners(scans: Scans, notes: Notes) -> Scans:
    found = {
        place: _corners(scans.trace(place), strict=True) for place in np.flatnonzero(_runs_straight(scans)).tolist()
    }
    changed = {place: trace for place, trace in found.items() if trace}
    if len(changed) > 0.5 * np.sum(scans.counts >= 7):  # then the quiet points, which show no sharp corner, are too
        rest = {
            place: _corners(scans.trace(place), strict=False)
            for place in range(len(scans.counts))
            if place not in changed
        }
        changed |= {place: trace for place, trace in rest.items() if trace}
    names = [scans.channels[place].short_name for place in changed]
    notes.count(
        "interpolated by the historian",
        names,
        [scans.counts[place] - len(trace[0]) for place, trace in changed.items()],
    )
    return scans.take(range(len(scans.counts)), changed)


def _runs_straight(scans: Scans) -> Array:
    """A cheap first test, on readings spread over each channel: does it often move twice at the same slope?"""
    enough = scans.counts >= 7
    spread = (np.arange(_SCREENED_READINGS) * 0.6180339887) % 1  # in step with no scan period
    straight = np.zeros(len(enough), bool)
    if enough.any():
        spread = spread[: scans.counts.max()] if scans.counts.max() > 60 else spread[:60]
        middle = scans.ends[:-1][enough, None] + 1 + (spread * (scans.counts[enough, None] - 2)).astype(np.int64)
        before, after = (
            (scans.values[at] - scans.values[at - 1]) / (scans.time[at] - scans.time[at - 1])
            for at in (middle, middle + 1)
        )
        moving = (before != 0) | (after != 0)
        straight[enough] = (np.abs(after - before) < 0.1 * np.abs(before)).sum(axis=1) > 0.25 * moving.sum(axis=1)
    return straight


def _quantum(values: Array) -> float:
    """The last decimal place in use, or single precision's if that is coarser."""
    sample = values[:: 1 + len(values) // 200]
    floor = 1.2e-7 * np.abs(sample).max()
    units = 10.0 ** -np.arange(10)
    fits = np.abs(sample / units[:, None] - np.rint(sample / units[:, None])).max(axis=1) < 1e-5
    return float(max(floor, units[fits].max(initial=0)))


def _off_chord(time: Array, values: Array, points: Array, left: Array, right: Array, quantum: float) -> Array:
    """How far points lie from the lines between their neighbours, in units of what rounding explains."""
    slope = (values[right] - values[left]) / (time[right] - time[left])
    distance = np.abs(values[points] - values[left] - slope * (time[points] - time[left]))
    return distance / (1.01 * quantum + _STAMP_ROUNDING * np.abs(slope) + 1e-300)


def _corners(trace: Trace, strict: bool) -> Trace | None:
    """The corners of a trace made of straight lines; None for any other, smooth ones included."""
    time, values = trace
    if len(time) < 7:
        return None
    quantum, every = _quantum(values), np.arange(len(time))
    is_corner = np.ones(len(time), bool)
    is_corner[1:-1] = _off_chord(time, values, every[1:-1], every[:-2], every[2:], quantum) > 1
    for _ in range(30):  # split each line at its furthest point, until all fit (Douglas and Peucker)
        corners = np.flatnonzero(is_corner)
        line = np.minimum(np.cumsum(is_corner) - 1, len(corners) - 2)
        off = _off_chord(time, values, every, corners[line], corners[line + 1], quantum)
        furthest = np.flatnonzero((off > 1) & (off == np.maximum.reduceat(off, corners[:-1])[line]))
        if not len(furthest):
            break
        is_corner[furthest[np.diff(line[furthest], prepend=-1) > 0]] = True
    changes, is_long = np.abs(np.diff(values[corners])), np.diff(corners) > 1
    if changes[is_long].sum() <= 0.6 * changes.sum():
        return None
    time, values = _rejoin(time[corners], values[corners], is_long)
    inner = np.arange(1, len(time) - 1)
    sharpness = _off_chord(time, values, inner, inner - 1, inner + 1, quantum)
    # On a smooth curve a point becomes a corner as soon as it is off the line, so none is far off.
    if strict and (len(inner) < 2 or np.median(sharpness) < 8 or is_long.mean() < 0.45):
        return None
    needless = (
        (sharpness <= 1)
        & (sharpness <= np.append(sharpness[1:], np.inf))
        & (sharpness < np.append(np.inf, sharpness[:-1]))
    )
    return np.delete(time, inner[needless]), np.delete(values, inner[needless])


def _rejoin(time: Array, values: Array, is_long: Array) -> Trace:
    """A reading between two grid points leaves a cut corner; put it back where the lines either side meet."""
    cut = np.flatnonzero(is_long[:-2] & ~is_long[1:-1] & is_long[2:]) + 1
    slopes, steps = np.diff(values) / np.diff(time), np.diff(time)
    bend = slopes[cut - 1] - slopes[cut + 1]
    share = (slopes[cut] - slopes[cut + 1]) / np.where(bend, bend, np.nan)
    inside = (share > -0.05) & (share < 1.05)
    cut, after = cut[inside], share[inside].clip(0, 1) * steps[cut[inside]]
    time[cut] += after
    values[cut] += slopes[cut - 1] * after
    return np.delete(time, cut + 1), np.delete(values, cut + 1)
