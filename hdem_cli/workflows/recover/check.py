"""The withheld-scan check: how well the method predicts each SCADA reading without it, beside a straight line."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from tqdm import tqdm

from hdem_cli.measurements.types import Array, Measurements, Readings, Series
from hdem_cli.recovery.interface import Fitted, SelfChecking, predict_blocks

FOLDS = 3
COLUMNS = ("scans", "error_percent", "interpolation_error_percent", "ratio", "largest_error_percent", "time_of_largest")


def check_scans(
    fitted: Fitted, measurements: Measurements, frames: slice, refit: Callable[[Measurements], Fitted]
) -> pd.DataFrame:
    """For each SCADA bus, mean absolute errors over the scans within `frames`, in percent of its level. Worst first."""
    scada = measurements.scada
    time = scada.time - fitted.learnt.delay
    frame = nearest_frames(measurements.pmu, time)
    # A repeat says only that the point stayed within its deadband, so it is no reading to be scored against.
    repeats = np.r_[False, (np.diff(scada.value) == 0) & (np.diff(scada.channel) == 0)][: len(time)]
    line = _line_between_neighbours(scada)
    scored = (frames.start <= frame) & (frame < frames.stop) & ~repeats & ~np.isnan(line)
    if isinstance(fitted, SelfChecking):
        predicted = fitted.held_out()
    else:
        predicted = _predict_by_folds(measurements, frames, np.where(scored, frame, -1), refit)
    scored &= ~np.isnan(predicted)

    rows = []
    for readings in scada.by_channel:
        chosen = readings.start + np.flatnonzero(scored[readings])
        rows.append(_errors(scada.value[chosen], predicted[chosen], line[chosen], time[chosen]))
    return _table(rows, scada.channels).sort_values("error_percent", ascending=False, ignore_index=True)


def no_check() -> pd.DataFrame:
    return _table([], ())


def _table(rows: list[tuple[float, ...]], buses: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(rows, pd.Index(buses, name="bus", dtype="str"), list(COLUMNS), dtype=float)
    return table.astype({"scans": int}).reset_index()


def nearest_frames(pmu: Series, time: Array) -> Array:
    """The frame nearest each time; -1 for a time outside every record."""
    frame = np.searchsorted((pmu.time[1:] + pmu.time[:-1]) / 2, time)
    return np.where(abs(pmu.time[frame] - time) <= 0.6 / pmu.rate, frame, -1)


def _errors(value: Array, predicted: Array, line: Array, time: Array) -> tuple[float, ...]:
    if not len(value) or not (level := abs(np.median(value))):
        return (0, *[np.nan] * (len(COLUMNS) - 1))
    errors, baseline = 100 * abs(predicted - value) / level, 100 * abs(line - value).mean() / level
    ratio = errors.mean() / baseline if baseline else np.nan
    return len(value), errors.mean(), baseline, ratio, errors.max(), time[errors.argmax()]


def _line_between_neighbours(scada: Readings) -> Array:
    """What plain interpolation gives for each reading without it; NaN for a point's only reading."""
    line = np.full(len(scada.time), np.nan)
    for readings in scada.by_channel:
        time, value = scada.time[readings], scada.value[readings]
        if len(time) > 1:
            along = (time[1:-1] - time[:-2]) / np.maximum(time[2:] - time[:-2], 1e-9)
            line[readings] = np.concatenate([value[1:2], value[:-2] + along * (value[2:] - value[:-2]), value[-2:-1]])
    return line


def _predict_by_folds(
    measurements: Measurements, frames: slice, frame: Array, refit: Callable[[Measurements], Fitted]
) -> Array:
    """Fit again without every third reading of each point, in turn. `frame` is -1 for readings not to be checked."""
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
