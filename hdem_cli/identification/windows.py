"""A series cut into windows that a Kalman filter runs through side by side.

Each window has its own slow trend, a polynomial. A linear filter turns a polynomial into one of the same degree, so
taking the trend out of the innovations takes out drifting injections and drifting angles exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse

from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.measurements.types import Array, Series

SETTLING = 1.5  # seconds in which a filter forgets its start
TREND_TERMS = 3
MOST_MISSING = 0.2  # a channel's gap costs every channel those frames, so one with more is best left out
LONGEST_HOLE = 5  # frames; anything longer is a gap
_SHORTEST = 0.3  # a window with a smaller share of frames that count is left out
_BATCH_VALUES = 20_000_000


@dataclass(frozen=True)
class Windows:
    """Arrays are (frames of a window, windows, ...). A window opens with frames in which the filter settles."""

    values: Array  # the channels' differences, less their trend; straight lines stand in for what is missing
    holes: Array  # bool, by channel: short runs of missing values, which `holes.fill_holes` can draw from a model
    counted: Array  # bool, (frames, windows): the frames to judge
    frame: Array  # (frames, windows), index into the series
    differences: sparse.csr_array  # takes the channels to `values`
    settling: int  # frames
    terms: int  # of each trend

    @property
    def count(self) -> int:
        return int(self.counted.shape[1])

    @cached_property
    def _trends(self) -> Array:
        """(windows, frames, terms), orthonormal over the counted frames."""
        basis = self.counted.T[:, :, None] * _polynomials(len(self.counted), self.terms)
        return np.linalg.qr(basis)[0].astype(np.float32)

    def detrend(self, signals: Array) -> Array:
        """What is left of `signals` (frames, windows, any) at the counted frames; zero at the others."""
        fitted = self._trends @ (self._trends.swapaxes(1, 2) @ signals.swapaxes(0, 1))
        return (signals - fitted.swapaxes(0, 1)) * self.counted[:, :, None]

    def select(self, chosen: slice | Array) -> "Windows":
        return replace(self, **{key: getattr(self, key)[:, chosen] for key in ("values", "holes", "counted", "frame")})

    def batches(self) -> Iterator["Windows"]:
        size = max(1, _BATCH_VALUES // self.values[:, 0].size)
        return (self.select(slice(first, first + size)) for first in range(0, self.count, size))


def innovations(tuned: SteadyFilter, values: Array) -> tuple[Array, Array]:
    """Each frame's predicted state, and the error of the predicted reading. Single precision doubles the speed."""
    states = np.zeros((len(values) + 1, values.shape[1], len(tuned.gain)), np.float32)
    errors = np.empty(values.shape, np.float32)
    advance, read, correct = (np.ascontiguousarray(part.T, np.float32) for part in _matrices(tuned))
    for frame in range(len(values)):
        np.subtract(values[frame], states[frame] @ read, out=errors[frame])
        np.add(states[frame] @ advance, errors[frame] @ correct, out=states[frame + 1])
    return states[:-1], errors


def adjoints(tuned: SteadyFilter, by_errors: Array) -> tuple[Array, Array]:
    """From a function's gradient by the errors, those by the state that follows each frame and by each reading."""
    by_states = np.zeros((len(by_errors) + 1, by_errors.shape[1], len(tuned.gain)), np.float32)
    by_values = np.empty(by_errors.shape, np.float32)
    advance, read, correct = (np.ascontiguousarray(part, np.float32) for part in _matrices(tuned))
    for frame in reversed(range(len(by_errors))):
        np.add(by_errors[frame], by_states[frame + 1] @ correct, out=by_values[frame])
        np.subtract(by_states[frame + 1] @ advance, by_values[frame] @ read, out=by_states[frame])
    return by_states[1:], by_values


def missing_shares(series: Series) -> Array:
    """For each channel, the share of the frames that it lacks, among those that any channel has."""
    absent = np.isnan(series.values)
    void = absent.all(axis=1).sum()
    return (absent.sum(axis=0) - void) / max(len(absent) - void, 1)


def cut_windows(series: Series, differences: sparse.csr_array, length: int, settling: int, terms: int) -> Windows:
    """Windows of `length` frames after `settling` more. After a gap, too, the filter is given time to settle."""
    frames, counts = [], []
    offsets = np.arange(-settling, length)
    for record in series.records:
        for first in range(record.start + settling, record.stop, length):
            # A last, short window starts earlier, and counts only the frames that are new.
            start = max(min(first, record.stop - length), record.start + settling)
            frames.append(np.minimum(start + offsets, record.stop - 1))
            counts.append((start + offsets >= first) & (start + offsets < record.stop))
    shape = (len(offsets), len(frames))
    frame, counted = np.array(frames, int).T.reshape(shape), np.array(counts, bool).T.reshape(shape)
    values = np.empty((*shape, differences.shape[0]), np.float32)
    holes = np.zeros((*shape, differences.shape[1]), bool)
    trend = np.linalg.qr(_polynomials(len(offsets), terms))[0]
    is_read = abs(differences).sum(axis=0) > 0
    for window in range(shape[1]):
        piece = series.values[frame[:, window]]
        if (missing := np.isnan(piece) & is_read).any():
            gaps = ndimage.binary_opening(missing, np.ones((LONGEST_HOLE + 1, 1), bool))
            holes[:, window] = missing & ~gaps
            counted[:, window] &= np.convolve(gaps.any(axis=1), np.ones(settling))[: len(piece)] == 0
            _bridge(piece, missing)
        piece = piece @ differences.T
        values[:, window] = piece - trend @ (trend.T @ piece)
    windows = Windows(values, holes, counted, frame, differences, settling, terms)
    kept = counted.sum(axis=0) > max(_SHORTEST * length, 2 * terms)
    return windows if kept.all() else windows.select(kept)


def _matrices(tuned: SteadyFilter) -> tuple[Array, Array, Array]:
    return tuned.closed_loop + tuned.gain @ tuned.observation, tuned.observation, tuned.gain


def _bridge(piece: Array, missing: Array) -> None:
    for channel in np.flatnonzero(missing.any(axis=0)):
        present = np.flatnonzero(~missing[:, channel])
        piece[:, channel] = np.interp(np.arange(len(piece)), present, piece[present, channel]) if len(present) else 0


def _polynomials(frames: int, terms: int) -> Array:
    return np.polynomial.legendre.legvander(np.linspace(-1, 1, frames), terms)[:, :terms]
