"""Fitting a method to what was not withheld, and scoring it after each iteration."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.experiments.score import Truth
from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.interface import Fitted, Method

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network

FITS = ("pooled", "per_event")


@dataclass(frozen=True)
class Outcome:
    squared_errors: Array  # (events, buses), of the final fit
    mse_by_iteration: list[float]  # ends with the final fit
    fits: list[tuple[Fitted, int]]  # for each event, its final fit and its position there
    fit_seconds: float  # without the scoring


def run_method(
    method: Method,
    truth: Truth,
    fit: str,
    network: "Network | None" = None,
    *,
    score_iterations: bool = True,
    on_progress: Callable[[], object] = lambda: None,
) -> Outcome:
    """`fit` is one model for all events, or one for each."""
    events, frames, _ = truth.event_set.vm.shape
    groups = [range(events)] if fit == "pooled" else [range(event, event + 1) for event in range(events)]
    histories, fits, fit_seconds = [], [], 0.0
    for group in groups:
        measurements = _cut(truth.withheld.measurements, slice(group.start * frames, group.stop * frames))
        scorer = _Scorer(truth, group, score_iterations, on_progress)
        started = time.perf_counter()
        fitted = method.fit(measurements, network, scorer.on_iteration)
        fit_seconds += time.perf_counter() - started - scorer.seconds
        histories.append(scorer.finish(fitted))
        fits += [(fitted, position) for position in range(len(group))]

    # A fit that stopped after fewer iterations than the others keeps its last error.
    by_iteration = [
        np.concatenate([history[min(iteration, len(history) - 1)] for history in histories])
        for iteration in range(max(map(len, histories)))
    ]
    return Outcome(by_iteration[-1], [float(truth.mse(errors).mean()) for errors in by_iteration], fits, fit_seconds)


class _Scorer:
    """Scores the fits that a method hands over. It returns nothing to the method, so the truth cannot steer it."""

    def __init__(self, truth: Truth, events: range, score_iterations: bool, on_progress: Callable[[], object]) -> None:
        self.truth, self.events, self.score_iterations, self.on_progress = truth, events, score_iterations, on_progress
        self.history: list[Array] = []
        self.latest: Fitted | None = None
        self.seconds = 0.0

    def on_iteration(self, fitted: Fitted) -> None:
        if self.score_iterations:
            self._score(fitted)

    def finish(self, fitted: Fitted) -> list[Array]:
        if fitted is not self.latest:
            self._score(fitted)
        return self.history

    def _score(self, fitted: Fitted) -> None:
        started = time.perf_counter()
        recovered = (self.truth.recovered(fitted, position) for position in range(len(self.events)))
        self.history.append(np.array(list(map(self.truth.squared_errors, recovered, self.events))))
        self.latest = fitted
        self.seconds += time.perf_counter() - started
        self.on_progress()


def _cut(measurements: Measurements, frames: slice) -> Measurements:
    pmu, scada = measurements.pmu, measurements.scada
    pmu = replace(pmu, time=pmu.time[frames], values=pmu.values[frames])
    return Measurements(pmu, scada.select((pmu.time[0] <= scada.time) & (scada.time <= pmu.time[-1])))
