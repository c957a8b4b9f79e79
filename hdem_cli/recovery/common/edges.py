"""Abrupt changes in the PMU stream: faults, which have two sharp edges, and lasting steps, which have one."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d
from scipy.special import chdtri, ndtr

from hdem_cli.measurements.types import Array

EDGE_SECONDS = 0.085  # a PMU's filter spreads a step over about five cycles
SHORTEST_FAULT_SECONDS, LONGEST_FAULT_SECONDS = 0.025, 1.0
SETTLING_SECONDS = 0.5  # regulators move fast enough after an edge to look like another
AMBIENT_SECONDS = 3.0
BLURS_SECONDS = np.array([1e-4, 0.007, 0.012, 0.016, 0.02, 0.025, 0.032])
SHALLOWEST_FAULT = 1e-3


@dataclass(frozen=True)
class Fault:
    """A sag between two edges, as a PMU's filter shows it. Times are in frames."""

    begins: float
    clears: float
    blur: float  # standard deviation of the filter's impulse response

    @cached_property
    def frames(self) -> slice:
        reach = 2.2 * self.blur
        return slice(ceil(self.begins - reach), floor(self.clears + reach) + 1)

    @property
    def middle(self) -> float:
        return (self.begins + self.clears) / 2

    def cleared(self, frames: Array) -> Array:
        return ndtr((frames - self.clears) / self.blur)

    def present(self, frames: Array) -> Array:
        """The share of the full sag that shows in each frame."""
        return ndtr((frames - self.begins) / self.blur) - self.cleared(frames)


@dataclass(frozen=True)
class Edges:
    faults: tuple[Fault, ...]
    steps: tuple[int, ...]  # the first frame of each new level


def find_edges(whitened: Array, noise: Array, rate: float, first_frame: int) -> Edges:
    """The faults and steps in (frames, channels) of one record, given in units of each channel's `noise`."""
    gap = max(ceil(EDGE_SECONDS * rate), 2)
    faults: list[Fault] = []
    busy = np.zeros(len(whitened), bool)
    settling = round(SETTLING_SECONDS * rate)
    for frame in _abrupt(whitened, gap, 1, rate, false_alarm=1e-3):
        fault = None if busy[frame + gap] else _fault_from(whitened, noise, frame, gap, rate)
        if fault and fault.frames.start > 0 and fault.frames.stop < len(busy) and not busy[fault.frames].any():
            faults.append(fault)
            busy[fault.frames.start - 1 : fault.frames.stop + 1] = True
    for fault in faults:
        busy[max(fault.frames.start - 2 * gap, 0) : fault.frames.stop + settling] = True
    steps = []
    # A trip that the regulators soon undo shows only in single frames, and a faint one only in means.
    jumps = [(frame, width) for width in (1, 2 * gap) for frame in _abrupt(whitened, gap, width, rate, 1e-9)]
    for frame, width in sorted(jumps):
        step = _step_from(whitened, frame, gap, width, rate)
        if step is not None and not busy[step]:
            steps.append(first_frame + step)
            busy[max(step - gap, 0) : step + settling] = True
    shifted = (Fault(first_frame + f.begins, first_frame + f.clears, f.blur) for f in faults)
    return Edges(tuple(shifted), tuple(steps))


def _abrupt(whitened: Array, gap: int, width: int, rate: float, false_alarm: float) -> Array:
    """Frames after which the mean of `width` frames jumps, against both the noise and the last second's motion."""
    if len(whitened) < 2 * (gap + width) + 2:
        return np.zeros(0, int)
    channels, lag = whitened.shape[1], gap + width - 1
    means = uniform_filter1d(whitened, width, axis=0, origin=(width - 1) // 2) if width > 1 else whitened
    change = means[lag:] - means[:-lag]
    excess = np.einsum("ij,ij->i", change, change) * (width / 2) - channels
    second = round(rate) | 1
    usual = np.maximum(median_filter(excess, second, origin=second // 2), 0)
    usual = usual[np.clip(np.arange(len(usual)) - lag, min(second // 2, len(usual) - 1), None)]
    peak = excess == maximum_filter1d(excess, 2 * (gap // 2 + width // 2) + 1)
    found = peak & (excess > chdtri(channels, false_alarm) - channels) & (excess > 12 * usual)
    return np.flatnonzero(found[width:]) + width


def _least_jump(whitened: Array, frame: int, direction: Array, gap: int, rate: float) -> float:
    """How large a jump along `direction` must be to stand out from the noise and from the motion before `frame`."""
    trace = whitened[max(frame - round(AMBIENT_SECONDS * rate), 0) : frame + 1] @ direction / np.linalg.norm(direction)
    moves = np.abs(trace[gap:] - trace[:-gap])
    ambient = np.median(moves) ** 2 / 0.455 - 2 if moves.size else 0  # 0.455 is the median of a squared normal
    # The direction was taken from the data, so noise alone jumps along it, the more so the more channels there are.
    return float(np.sqrt(2 * 4.2**2 + 8**2 * max(ambient, 0) + len(direction)))


def _step_from(whitened: Array, frame: int, gap: int, width: int, rate: float) -> int | None:
    """The frame at which a jump near `frame` lands, unless it is only the steep part of a smooth swing."""
    first = max(frame - 3 * gap, 0)
    part = whitened[first : frame + 4 * gap].astype(float)
    part -= part[0]
    direction = part[frame - first + gap :][:width].mean(axis=0) - part[: frame - first + 1].mean(axis=0)
    trace = part @ direction / np.linalg.norm(direction)
    index = np.arange(len(trace))
    since = (index - index[gap:-gap, None] + 0.5) / len(index)
    after = since > 0
    design = np.stack([np.ones_like(since), since, after * since, after * since**2, after], axis=-1)
    inverse = np.linalg.inv(design.swapaxes(1, 2) @ design + 1e-9 * np.eye(5))
    moment = trace @ design
    fit = (inverse @ moment[..., None])[..., 0]
    misfit = trace @ trace - (fit * moment).sum(axis=1)
    best = int(misfit.argmin())
    jump, error = fit[best, -1], np.sqrt(inverse[best, -1, -1] * max(misfit[best] / len(trace), 1))
    least = max(5 * error, 0.3 * np.ptp(trace), _least_jump(whitened, frame, direction, gap, rate) - 4)
    return first + gap + best if jump > least else None


def _fault_from(whitened: Array, noise: Array, frame: int, gap: int, rate: float) -> Fault | None:
    """The fault whose falling edge follows `frame`, if the voltage also comes back sharply."""
    first = max(frame - 2 * gap, 0)
    part = whitened[first : frame + round(LONGEST_FAULT_SECONDS * rate) + 3 * gap].astype(float)
    start = frame - first
    part = part[: start + 1].mean(axis=0) - part
    fall = part[start + gap]
    if (fall * noise).sum() <= 0 or (fall * noise).max() < SHALLOWEST_FAULT or len(part) < start + 3 * gap + 1:
        return None
    trace = part @ fall / np.linalg.norm(fall)
    least = _least_jump(whitened, frame, fall, gap, rate)
    if trace[start + gap] < least:
        return None
    rise = trace[:-gap] - trace[gap:]
    # Where the trace rises as much just before or after, it is a swing and not a breaker.
    times = np.arange(start + gap, len(rise) - gap)
    sharp = rise[times] - (np.maximum(rise[times - gap], 0) + np.maximum(rise[times + gap], 0)) / 2
    depth = np.maximum.accumulate(trace[start:])[times - start]
    clears = (sharp > 0.3 * depth) & (rise[times] > 0.4 * depth) & (rise[times] > least)
    if not clears.any():
        return None
    earliest = times[clears.argmax()]
    end = earliest + int(rise[earliest : earliest + gap + 1].argmax())
    trace = trace[: end + 2 * gap + 1]
    begins, ends, blur, misfit = _fit_edges(trace, start, end, gap, rate)
    # The rival is a trip that the regulators make good: one edge, then a smooth curve.
    since = np.arange(len(trace)) - begins
    curve = np.linalg.qr(ndtr(since / blur)[:, None] * np.vander(since / len(trace), 4))[0]
    rival = trace @ trace - np.sum((trace @ curve) ** 2)
    if (
        ends - begins < SHORTEST_FAULT_SECONDS * rate
        or rival < misfit + 25
        or rival - len(trace) < 4 * (misfit - len(trace))
    ):
        return None
    return Fault(first + begins, first + ends, blur)


def _fit_edges(trace: Array, start: int, end: int, gap: int, rate: float) -> tuple[float, float, float, float]:
    """Fit a blurred box, with the machines' drift inside and after it. Returns its edges, blur and misfit."""
    frames = np.arange(len(trace))

    def misfits(begins: Array, ends: Array, blur: Array) -> Array:
        begun, cleared = (ndtr((frames - edge[..., None]) / blur[..., None]) for edge in (begins, ends))
        age = np.maximum(frames - begins[..., None], 0) / rate
        since = np.maximum(frames - ends[..., None], 0) / rate
        columns = (begun - cleared, (begun - cleared) * age, cleared, cleared * since)
        design = np.stack(np.broadcast_arrays(*columns), axis=-1)
        moment = trace @ design
        # The sag is free; the machines' part is not, or it could mimic an edge.
        gram = design.swapaxes(-1, -2) @ design + np.diag([1e-9, 1e-4, 0.05, 1e-4])
        return trace @ trace - (moment * np.linalg.solve(gram, moment[..., None])[..., 0]).sum(axis=-1)

    blurs = BLURS_SECONDS[:, None] * rate
    offsets = np.arange(-1, gap + 1, 0.25) + 0.125
    each = np.arange(len(blurs))
    ends = np.full_like(blurs, end + gap / 2 + 0.125)
    for _ in range(2):
        begins = start + offsets[misfits(start + offsets[None], ends, blurs).argmin(axis=1), None]
        scores = misfits(begins, end + offsets[None], blurs)
        ends = end + offsets[scores.argmin(axis=1), None]
    misfit = scores.min(axis=1)
    best = int((np.log(misfit + 10) + 0.5 * (each > 0)).argmin())
    if best == 0:  # an ideal sensor tells only between which frames an edge lies
        return floor(begins[0, 0]) + 0.5, floor(ends[0, 0]) + 0.5, float(blurs[0, 0]), float(misfit[0])
    return float(begins[best, 0]), float(ends[best, 0]), float(blurs[best, 0]), float(misfit[best])
