"""From evidence to alarms, at a stated rate of false ones."""

from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.interface import Model
from hdem_cli.identification.monitor.scan import SPAN, Scan, scan
from hdem_cli.measurements.types import Array, Series
from hdem_cli.settings import require_number

_RANKED = 5
_ALIKE = 2  # a window continues an alarm if its first suspect is among this many of the alarm's
_HINT = 1.5  # nats, in a window alone, that are more than chance gives and so show an alarm's suspect at work
_HINTS = {"oscillation": 0.3}  # its evidence has already paid for the search over frequencies
_MARGIN = 1.5  # over the most evidence in a reference record
# A model's own record is scanned only where that is quick, and where the estimator has not shown that it fits.
_MOST_STATES, _MOST_VALUES, _GOOD_FIT = 400, 4_000_000, 1.25


@dataclass(frozen=True)
class Alarm:
    start: float  # seconds: the first window that shows it
    raised: float  # the end of the window that crossed the threshold
    end: float
    suspects: Array  # index into the scan's, the likeliest first
    nats: Array  # of each, summed over the alarm's windows
    size: Array


@dataclass(frozen=True)
class Watch:
    scan: Scan
    threshold: Array  # (suspects,), nats
    alarms: tuple[Alarm, ...]

    @property
    def alarmed(self) -> Array:
        """For each window, whether it lies in an alarm."""
        alarmed = np.zeros(len(self.scan.start), bool)
        for alarm in self.alarms:
            alarmed |= (alarm.start <= self.scan.start) & (self.scan.end <= alarm.end)
        return alarmed


@dataclass(frozen=True)
class Watcher:
    false_alarms: float  # an hour
    window: float | None  # seconds

    def __post_init__(self) -> None:
        require_number("false_alarms", self.false_alarms, 0, 1000, strict=True)
        if self.window is not None:
            require_number("window", self.window, 0, strict=True)

    def watch(self, model: Model, series: Series, reference: Series | None = None) -> Watch:
        """Each kind's threshold is above all the evidence in `reference`, or else in the model's own record."""
        found = scan(model, series, self.false_alarms, self.window)
        if reference is not None:
            usual = _most(scan(model, reference, self.false_alarms, found.window))
        elif (stored := model.arrays.get("usual_evidence")) is not None:
            # Evidence of a steady misfit grows with the window.
            usual = stored * max(found.window / model.arrays["usual_window"].item(), 1)
        else:
            usual = np.zeros(len(found.kinds))
        by_kind = dict(zip(found.kinds, np.maximum(_MARGIN * usual, found.threshold), strict=True))
        threshold = np.array([by_kind[kind] for kind in found.kind])
        return Watch(found, threshold, tuple(_alarm(found, *run) for run in _runs(found, threshold)))


def with_usual_evidence(model: Model, series: Series) -> Model:
    """Store how far the model misfits the series that it was fitted on, so that as much again raises no alarm."""
    if len(model.states) > _MOST_STATES or model.chosen.get("misfit", np.inf) < _GOOD_FIT:
        return model
    frames = slice(_MOST_VALUES // len(model.channels))
    values = series.values[frames].take([series.channels.index(name) for name in model.channels], axis=1)
    try:
        found = scan(model, Series(series.time[frames], values, model.channels, series.rate), 1.0, None)
    except InputError:  # too short to judge
        return model
    usual = {"usual_evidence": _most(found), "usual_window": np.array([found.window])}
    return replace(model, arrays={**model.arrays, **usual})


def _most(found: Scan) -> Array:
    return np.array([nats.max() for nats in found.most_by_kind().values()], float)


def _runs(found: Scan, threshold: Array) -> list[tuple[list[tuple[int, int]], Array]]:
    """Each alarm's (span, window) pairs, and the evidence summed over them."""
    runs: list[tuple[list[tuple[int, int]], Array]] = []
    exceeds = found.nats > threshold
    for window in np.flatnonzero(exceeds.any(axis=(0, 2))).tolist():
        span = int(np.where(exceeds[:, window], found.nats[:, window], 0).max(axis=1).argmax())
        nats = np.maximum(found.nats[span, window] + found.threshold - threshold, 0)
        for members, total in reversed(runs):
            is_recent = found.start[window] - found.end[members[-1][1]] < SPAN * found.window
            if is_recent and nats.argmax() in np.argsort(-total)[:_ALIKE]:
                members.append((span, window))
                total += nats
                break
        else:
            runs.append(([(span, window)], nats.astype(float)))
    return runs


def _alarm(found: Scan, members: list[tuple[int, int]], total: Array) -> Alarm:
    suspects = np.argsort(-total, kind="stable")[: min(_RANKED, np.count_nonzero(total))]
    spans, windows = np.array(members).T
    # Judged with its neighbours, an anomaly shows late and lingers. Its own windows say where it starts and ends.
    gains = found.nats[0, :, suspects[0]] - _HINTS.get(found.kind[suspects[0]], _HINT)
    first, last = windows[0], windows[-1]
    if spans[0]:
        first -= np.cumsum(gains[first::-1][:SPAN]).argmax()
    if spans[-1]:
        earliest = max(last - SPAN + 1, first)
        last = earliest + np.cumsum(gains[earliest : last + 1]).argmax()
    # The median, since a first window may hold only the anomaly's start.
    sizes = found.size[spans, windows][:, suspects]
    size = np.where(np.array(found.kind)[suspects] == "stuck sensor", sizes.max(axis=0), np.median(sizes, axis=0))
    return Alarm(found.start[first], found.end[windows[0]], found.end[last], suspects, total[suspects], size)
