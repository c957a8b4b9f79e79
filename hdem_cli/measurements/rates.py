"""The frame rate behind stamps that were rounded or cut, and the exact time of each frame."""

import numpy as np

from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.types import Array

LONGEST_GAP = 1.0  # seconds of dropped frames inside a record
FINEST_STAMP = 2e-6  # seconds
_USUAL_RATES = np.array([1, 2, 4, 5, 6, 10, 12, 15, 20, 24, 25, 30, 50, 60, 100, 120, 200, 240], float)
_TINY_STEP = 5e-4
_CHANGED_STEP_RUN = 20


def record_starts(time: Array, rate: float) -> Array:
    return np.flatnonzero(np.diff(time, prepend=-np.inf) > (round(LONGEST_GAP * rate - 0.01) + 1.5) / rate)


def _resolution(time: Array) -> float:
    """The last decimal place that the stamps use."""
    sample = time[:2000]
    fitting = (unit for unit in (0.01, 1e-3, 1e-4) if np.abs(sample - unit * np.rint(sample / unit)).max() < 2e-6)
    return next(fitting, FINEST_STAMP)


def _usual_step(time: Array) -> float:
    """The mean of the steps that are one frame long, which undoes the rounding of the stamps."""
    steps = np.diff(time)
    # A simulator's tiny steps at a switching can outnumber the rest.
    is_tiny = steps <= _TINY_STEP
    sizeable = steps[~is_tiny] if steps[is_tiny].sum() < steps[~is_tiny & (steps <= LONGEST_GAP)].sum() else steps
    typical, resolution = np.quantile(sizeable, 0.5, method="lower"), _resolution(time)
    slack = max(0.45 * typical, 1.01 * resolution * (typical > 1.5 * resolution))
    return float(steps[np.abs(steps - typical) <= slack].mean())


def _nearest_usual(step: float) -> float:
    return float(_USUAL_RATES[np.argmin(np.abs(np.log(_USUAL_RATES * step)))]) if step < 1.5 else 1 / round(step)


def rate_for_uneven(time: Array) -> float:
    """The rate of most of the steps if they share one, so that those rows stay as they are; else the nearest usual."""
    steps = np.diff(time)
    shared, usual = np.quantile(steps, 0.5, method="lower"), _nearest_usual(_usual_step(time))
    is_shared = np.mean(np.abs(steps / shared - 1) < 1e-3) > 0.5 and _resolution(time) < 0.2 * shared
    return float(f"{1 / shared:.6g}") if is_shared and shared > 1e-3 and abs(usual * shared - 1) > 0.07 else usual


def even_grid(time: Array, label: str) -> tuple[Array, Array, float] | None:
    """The frames, the frame of each stamp, and the rate; None if the stamps do not keep to one rate."""
    step = _usual_step(time)
    usual = _nearest_usual(step)
    is_near_usual = abs(usual * step - 1) < 0.07
    starts = record_starts(time, 1 / step)
    record = np.repeat(np.arange(len(starts)), np.diff([*starts, len(time)]))
    counts = np.rint(np.diff(time) * (usual if is_near_usual else 1 / step)).astype(np.int64)
    counts[starts[1:] - 1] = 1
    if not counts.all() or _step_changes(counts):
        return None
    places = np.concatenate([[0], np.cumsum(counts)])
    check_size(label, frames=int(places[-1]) + 1)
    since, elapsed = (places - places[starts][record]).astype(float), time - time[starts][record]
    rounding = 1.1 * _resolution(time) * (_resolution(time) < 0.75 * step)
    measured = float(f"{since @ since / (since @ elapsed):.9g}")
    for rate in [usual] * is_near_usual + [measured]:
        offsets = time - since / rate
        low, high = np.minimum.reduceat(offsets, starts), np.maximum.reduceat(offsets, starts)
        # A logger's stamps jitter about a usual rate, but do not wander from it.
        jitter = 2 * np.quantile(np.abs(np.diff(offsets)), 0.8) if rate == usual and len(time) > 20 else 0
        if (high - low).max() <= min(max(rounding, jitter) + 0.1 * step * (len(time) > 100) + 1e-5, 0.8 * step):
            middle = (low + high) / 2
            whole = np.rint(middle * rate) / rate  # PMU frames lie at whole steps from the top of the second
            is_whole = np.abs(middle - whole) <= min(1.1e-3, 0.2 * step) + (high - low) / 2
            lengths = np.diff([*places[starts], places[-1] + 1])
            within = np.arange(places[-1] + 1) - np.repeat(places[starts], lengths)
            return np.repeat(np.where(is_whole, whole, middle.round(6)), lengths) + within / rate, places, rate
    return None


def _step_changes(counts: Array) -> bool:
    """Whether the same long step comes many times running, as dropped frames would not."""
    breaks = np.flatnonzero((counts[1:] != counts[:-1]) | (counts[1:] == 1))
    return bool(np.diff(breaks, prepend=-1, append=len(counts) - 1).max() >= _CHANGED_STEP_RUN)
