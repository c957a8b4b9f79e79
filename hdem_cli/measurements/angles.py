"""Angles, wrapped or not and in either unit, as unwrapped radians."""

from collections.abc import Mapping

import numpy as np

from hdem_cli.measurements.streams import Frames, Trace
from hdem_cli.measurements.types import Array

TURN = 2 * np.pi
_WRAPPED_RANGE = TURN + 1e-3


def to_unwrapped_radians(frames: Frames, places: list[int], frequencies: Mapping[int, int]) -> None:
    """Convert the channels at `places`. `frequencies` gives the channel, in Hz, that goes with some of them."""
    unsaid = [place for place in places if frames.channels[place].unit not in ("deg", "rad")]
    usual_unit = "deg" if unsaid and _in_degrees(frames, unsaid, frequencies) else "rad"
    reference = None
    for place in places:
        known = np.flatnonzero(~np.isnan(frames.values[:, place]))
        time, angle = frames.time[known], frames.values[known, place]
        if (usual_unit if place in unsaid else frames.channels[place].unit) == "deg":
            angle = np.radians(angle)
        if np.abs(angle).max() <= _WRAPPED_RANGE:
            angle = np.unwrap(angle)
            angle = _beside((time, angle), reference) if reference else angle
        frames.values[known, place] = angle
        reference = reference or (time, angle)


def _beside(trace: Trace, reference: Trace) -> Array:
    """Add whole turns so that the angle keeps with the reference, as buses do even across a gap in the record."""
    time, angle = trace
    nearest = np.searchsorted(reference[0], time).clip(max=len(reference[0]) - 1)
    is_shared = reference[0][nearest] == time
    if not is_shared.any():
        return angle
    apart = (angle - reference[1][nearest])[is_shared]
    turns = np.rint((np.unwrap((apart + np.pi) % TURN - np.pi) - apart) / TURN)
    return angle + TURN * turns[(np.cumsum(is_shared) - 1).clip(0)]


def _in_degrees(frames: Frames, places: list[int], frequencies: Mapping[int, int]) -> bool:
    """For angles whose header gives no unit: by where they wrap, else by their frequency, else by their size."""
    angles = frames.values[:, places]
    steps, is_small = np.abs(np.diff(angles, axis=0)), np.nanmax(np.abs(angles)) <= _WRAPPED_RANGE
    if (np.abs(steps - 360) < 30).any():
        return True
    if is_small and (np.abs(steps - TURN) < 0.5).any():
        return False
    turns = (_turn_by_frequency(frames, place, frequencies[place]) for place in places if place in frequencies)
    turn = next(filter(None, turns), None)
    return bool(turn > np.sqrt(TURN * 360) if turn else not is_small)


def _turn_by_frequency(frames: Frames, angle: int, frequency: int) -> float | None:
    """How far the angle moves in a second for each Hz: 360 or 2 pi. None if the two do not move together."""
    lag = max(1, min(round(frames.rate / 3), len(frames.time) // 10))
    speed = (frames.values[lag:, angle] - frames.values[:-lag, angle]) * frames.rate / lag
    hertz = frames.values[lag // 2 : lag // 2 + len(speed), frequency]
    known = ~np.isnan(speed + hertz) & (frames.time[lag:] - frames.time[:-lag] < (lag + 0.5) / frames.rate)
    if known.sum() < 30:
        return None
    (speed_variance, covariance), (_, hertz_variance) = np.cov(speed[known], hertz[known])
    return covariance / hertz_variance if covariance > 0.5 * np.sqrt(speed_variance * hertz_variance) else None
