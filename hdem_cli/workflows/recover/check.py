"""The withheld-scan check: how well the method predicts each SCADA reading without it, beside a straight line."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from tqdm import tqdm

from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.interface import Fitted, SelfChecking, predict_blocks

FOLDS = 3
COLUMNS = ("scans", "error_percent", "interpolation_error_percent", "ratio", "largest_error_percent", "time_of_largest")


def check_scans(
    fitted: Fitted, measurements: Measurements, frames: slice, refit: Callable[[Measurements], Fitted]
) -> pd.DataFrame:
    """For each SCADA bus, mean absolute errors over the scans within `frames`, in percent of its level. Worst first."""
    scada, delay = measurements.scada, fitted.learnt.delay
    frame = _frames_to_check(measurements, delay, frames)
    if isinstance(fitted, SelfChecking):
        predicted = fitted.held_out()
    else:
        predicted = _predict_by_folds(measurements, frames, frame, refit)
    rows = []
    for readings in scada.by_channel:
        time, value = scada.time[readings] - delay, scada.value[readings]
        scored = (frame[readings] >= 0) & ~np.isnan(predicted[readings])
        line = _line_between_neighbours(time, value)
        rows.append(_errors(value[scored], predicted[readings][scored], line[scored], time[scored]))
    return _table(rows, scada.channels).sort_values("error_percent", ascending=False, ignore_index=True)


def no_check() -> pd.DataFrame:
    return _table([], ())


def _table(rows: list[tuple[float, ...]], buses: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(rows, pd.Index(buses, name="bus", dtype="str"), list(COLUMNS), dtype=float)
    return table.astype({"scans": int}).reset_index()


def _frames_to_check(measurements: Measurements, delay: float, frames: slice) -> Array:
    """For each reading its nearest frame, or -1 if it is not to be checked. A point at a time, to spare memory."""
    pmu, scada = measurements.pmu, measurements.scada
    middles, chosen = (pmu.time[1:] + pmu.time[:-1]) / 2, np.full(len(scada.time), -1, np.int32)
    for readings in scada.by_channel:
        time = scada.time[readings] - delay
        frame = np.searchsorted(middles, time)
        is_inside = (abs(pmu.time[frame] - time) <= 0.6 / pmu.rate) & (frames.start <= frame) & (frame < frames.stop)
        # A repeat says only that the point stayed within its deadband, so it is no reading to be scored against.
        is_fresh = np.diff(scada.value[readings], prepend=np.nan) != 0
        chosen[readings] = np.where(is_inside & is_fresh & (is_fresh.sum() > 1), frame, -1)
    return chosen


def _errors(value: Array, predicted: Array, line: Array, time: Array) -> tuple[float, ...]:
    if not len(value) or not (level := abs(np.median(value))):
        return (0, *[np.nan] * (len(COLUMNS) - 1))
    errors, baseline = 100 * abs(predicted - value) / level, 100 * abs(line - value).mean() / level
    ratio = errors.mean() / baseline if baseline else np.nan
    return len(value), errors.mean(), baseline, ratio, errors.max(), time[errors.argmax()]


def _line_between_neighbours(time: Array, value: Array) -> Array:
    """What plain interpolation gives for each of a point's readings without it."""
    if len(time) < 2:
        return value
    along = (time[1:-1] - time[:-2]) / np.maximum(time[2:] - time[:-2], 1e-9)
    return np.concatenate([value[1:2], value[:-2] + along * (value[2:] - value[:-2]), value[-2:-1]])


def _predict_by_folds(
    measurements: Measurements, frames: slice, frame: Array, refit: Callable[[Measurements], Fitted]
) -> Array:
    """Fit again without every third reading of each point, in turn."""
    scada = measurements.scada
    rank = np.arange(len(frame)) - np.searchsorted(scada.channel, scada.channel)
    predicted = np.full(len(frame), np.nan)
    for fold in tqdm(range(FOLDS), "Withholding scans", disable=None, leave=False):
        withheld = (rank % FOLDS == fold) & (frame >= 0)
        if not withheld.any():
            continue
        fitted = refit(Measurements(measurements.pmu, scada.select(~withheld)))
        waiting = np.flatnonzero(withheld)
        waiting, first = waiting[np.argsort(frame[waiting])], frames.start
        for block in predict_blocks(fitted, frames):
            now, waiting = np.split(waiting, [np.searchsorted(frame[waiting], first + len(block.time))])
            predicted[now] = block.mean[frame[now] - first, len(measurements.pmu.channels) + scada.channel[now]]
            first += len(block.time)
    return predicted
