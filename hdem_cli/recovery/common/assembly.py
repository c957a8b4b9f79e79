"""A fit that solves windows as they are asked for, blends their overlaps and sets the sags in."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from hdem_cli.measurements.types import Array, Recovery
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.sag import Sag
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.threads import by_window, in_parallel
from hdem_cli.recovery.common.time_model import Guess, Piece, solve_window
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.interface import Learnt

Guesser = Callable[[Window], Guess]

BATCH = 4  # windows solved together
FOLDS = 6
CHECKED_WINDOWS = 18  # over all folds
CHECKED_VALUES = 6000  # windows times buses, likewise


class Assembly:
    """`learn` makes a guesser from sample windows, and is called again on fewer scans to check the fit.

    `unmeasured` gives the voltage and its variance at buses that have no channel.
    """

    def __init__(
        self,
        streams: Streams,
        levels: Levels,
        learn: Callable[[Sequence[Window]], tuple[Guesser, Levels]],
        guesser: Guesser,
        sags: Sequence[Sag],
        learnt: Learnt,
        unmeasured: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        unmeasured = unmeasured or {}
        self.buses = streams.buses + tuple(unmeasured)
        self.learnt = learnt
        self._streams, self._learn, self._sags = streams, learn, sags
        voltage, variance = np.reshape(list(unmeasured.values()), (-1, 2)).T
        self._reference = np.concatenate([streams.scans.reference, voltage])
        self._least_variance = np.concatenate([streams.scan_noise.unseen, variance]).astype(np.float32)
        pieces = in_parallel(lambda window: solve_window(window, guesser(window), levels), streams.sample.values())
        self._solved = dict(zip(streams.sample, pieces, strict=True))
        self._offset = self._mean_residual()

        def solve(index: int) -> tuple[Window, Piece]:
            window = streams.window(index)
            return window, self._solved.get(index) or solve_window(window, guesser(window), levels)

        @lru_cache(maxsize=3)
        @by_window()
        def solve_batch(batch: int) -> list[tuple[Window, Piece]]:
            return in_parallel(solve, range(len(streams.cores))[batch * BATCH : (batch + 1) * BATCH])

        self._solve = lambda index: solve_batch(index // BATCH)[index % BATCH]

    def _mean_residual(self) -> Array:
        """Levels are learnt from early scans alone; all the scans together fix what error that leaves."""
        total, count = np.zeros((2, len(self._streams.scans.reference)))
        for index, piece in self._solved.items():
            scans = self._streams.sample[index].scans
            total += scans.holding(scans.value - piece.at_readings(scans)).value.sum(axis=0)
            count += scans.valid.sum(axis=0)
        return np.pad(total / np.maximum(count, 1), (0, len(self._reference) - len(total))).astype(np.float32)

    def predict(self, frames: slice) -> Recovery:
        streams, series = self._streams, self._streams.pmu.series
        frames = slice(*frames.indices(len(series.time))[:2])
        relative, variance = self._outside_faults(frames)
        for sag in self._sags:
            own = sag.fault.frames
            if own.start < frames.stop and own.stop > frames.start:
                around, _ = self._outside_faults(slice(own.start - 1, own.stop + 1))
                inside, added = sag.between(around[0], around[-1])
                target, source = _common(frames, own)
                relative[target] = inside[source]
                variance[target] += added[source]
        pmus = streams.pmus
        mean, std = np.empty((2, len(relative), len(self.buses)))
        np.multiply(relative, self._reference, out=mean[:, pmus:])
        mean[:, pmus:] += self._reference
        mean[:, :pmus], std[:, :pmus] = series.values[frames], streams.pmu.noise
        if np.isnan(mean[:, :pmus]).any():
            self._fill_gaps(frames, mean[:, :pmus], std[:, :pmus], variance)
        std[:, :pmus] *= np.abs(streams.pmu.reference)
        variance += self._least_variance
        np.multiply(np.sqrt(variance, out=variance), np.abs(self._reference), out=std[:, pmus:])
        return Recovery(series.time[frames], self.buses, mean, std)

    def _fill_gaps(self, frames: slice, mean: Array, std: Array, variance: Array) -> None:
        streams = self._streams
        for index in range(streams.window_at(frames.start), streams.window_at(frames.stop - 1) + 1):
            window, core = self._solve(index)[0], streams.cores[index]
            if window.filled is None or window.gap_variance is None:
                continue
            shared = slice(max(frames.start, core.start), min(frames.stop, core.stop))
            target, source = _common(frames, shared)[0], _common(window.frames, shared)[0]
            filled = (1 + window.filled[source]) * streams.pmu.reference
            mean[target] = np.where(np.isnan(mean[target]), filled, mean[target])
            std[target] = np.sqrt(std[target] ** 2 + window.gap_variance[source])
            variance[target] += window.gap_variance[source].mean(axis=1, keepdims=True)

    def _outside_faults(self, frames: slice) -> tuple[Array, Array]:
        streams = self._streams
        mean, variance = np.zeros((2, frames.stop - frames.start, len(self._reference)), np.float32)
        first, last = streams.window_at(frames.start), streams.window_at(frames.stop - 1)
        for index in range(max(first - 1, 0), min(last + 2, len(streams.cores))):
            stretch, core = streams.stretches[index], streams.cores[index]
            target, source = _common(frames, stretch)
            if source.stop <= source.start:
                continue
            local = np.arange(source.start, source.stop)
            piece_mean, piece_variance = self._solve(index)[1].at(local)
            share = np.ones(len(local), np.float32)
            # Each fade is centred on the core's edge, and ends while a window still has scans on both sides.
            if stretch.start < core.start:
                share *= np.clip(0.5 + (stretch.start + local + 0.5 - core.start) / streams.overlap, 0, 1)
            if stretch.stop > core.stop:
                share *= np.clip(0.5 + (core.stop - stretch.start - local - 0.5) / streams.overlap, 0, 1)
            if (share < 1).any():
                piece_mean *= share[:, None]
                piece_variance *= share[:, None]
            mean[target] += piece_mean
            variance[target] += piece_variance
        mean += self._offset
        return mean, variance

    @by_window()
    def held_out(self) -> Array:
        """Withhold every sixth scan in turn and learn again, for as many windows as is quick."""
        streams = self._streams
        predicted = np.full(len(streams.scans.readings.value), np.nan)
        indices = list(streams.sample)
        budget = int(np.clip(CHECKED_VALUES // len(self.buses), 1, CHECKED_WINDOWS))
        folds = int(np.clip(budget // len(indices), 1, FOLDS))
        for fold in range(folds):
            self._predict_fold(fold, indices[:: -(-len(indices) // budget)], predicted)
        return predicted

    def _predict_fold(self, fold: int, checked: Sequence[int], predicted: Array) -> None:
        sample = self._streams.sample
        withheld = {index: (w.scans.frame // w.period + index + fold) % FOLDS == 0 for index, w in sample.items()}
        windows = {index: window.withholding(withheld[index]) for index, window in sample.items()}
        guesser, levels = self._learn(list(windows.values()))
        pieces = in_parallel(lambda index: solve_window(windows[index], guesser(windows[index]), levels), checked)
        for index, piece in zip(checked, pieces, strict=True):
            scans = sample[index].scans.keeping(withheld[index])
            voltage = (1 + piece.at_readings(scans)) * self._streams.scans.reference
            predicted[scans.index[scans.valid]] = voltage[scans.valid]


def _common(first: slice, second: slice) -> tuple[slice, slice]:
    """The frames that two runs share, counted from the start of each."""
    start, stop = max(first.start, second.start), min(first.stop, second.stop)
    return slice(start - first.start, stop - first.start), slice(start - second.start, stop - second.start)
