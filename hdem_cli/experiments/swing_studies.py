"""The measurements that the manual gives for the `swing` estimator and the monitor."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from hdem_cli import resources
from hdem_cli.experiments.anomaly_trial import CULPRITS, AnomalyTrial
from hdem_cli.experiments.swing_bed import CASES, SwingBed
from hdem_cli.experiments.swing_score import score_swing
from hdem_cli.grid.case import read_case
from hdem_cli.identification.monitor.alarms import Watcher

Rows = Iterable[dict[str, Any]]

_HARD = {"hidden": 0.5, "drift": 0.05, "uneven": 2.0, "perturbed": 0.3}
# Each bed's case, its settings, and the share of PMU frames that is lost.
BEDS: dict[str, tuple[str, dict[str, Any], float]] = {
    "clean": ("case39", {"pmu_noise": 0.0}, 0),
    "noisy": ("case39", {}, 0),
    "drifting": ("case39", {"drift": 0.05}, 0),
    "hidden": ("case39", {"hidden": 0.5}, 0),
    "hard": ("case39", _HARD, 0),
    "hard_30": ("case39", _HARD | {"rate": 30.0}, 0),
    "hard_angles": ("case39", _HARD | {"frequencies": False}, 0),
    "hard_lossy": ("case39", _HARD, 0.01),
    "200bus": ("200bus", {"drift": 0.05}, 0),
    "500bus": ("500bus", {"drift": 0.05}, 0),
    "200bus_hidden": ("200bus", {"hidden": 0.3, "drift": 0.05, "perturbed": 0.3}, 0),
}
_ONSET = 11.5  # seconds: the start of the second window
# Each anomaly, and the seconds of it that the monitor sees.
_SEEN = (("line", 10), ("line", 60), ("oscillation", 60), ("stuck", 10), ("offset", 10), ("replay", 10))


def estimation(name: str, seed: int) -> Rows:
    system, settings, lost = BEDS[name]
    bed = SwingBed(read_case(CASES[system]), seed, **settings)
    recording = bed.record(600)
    values = recording.series.values
    is_lost = np.random.default_rng(seed).random((len(values), len(bed.observed))) < lost
    series = replace(recording.series, values=np.where(np.tile(is_lost, 1 + bed.frequencies), np.nan, values))
    started = time.process_time()
    model = resources.load("estimator", "swing").fit(series, bed.structure)
    seconds = time.process_time() - started
    yield {"bed": name, **score_swing(bed, recording, model), "converged": model.converged, "cpu_seconds": seconds}


def false_alarms(trial: AnomalyTrial, rates: tuple[float, ...] = (0.1, 10.0)) -> Rows:
    """Alarms in a clean hour. The higher rate shows how loose the bound is."""
    series = trial.record(3600)
    for rate in rates:
        started = time.process_time()
        alarms = Watcher(rate, None).watch(trial.model, series).alarms
        yield {"stated": rate, "alarms": len(alarms), "cpu_seconds": time.process_time() - started}


def location(trial: AnomalyTrial, draws: int) -> Rows:
    """Whether the culprit is first among all suspects at the record's end, and whether an alarm was raised."""
    for kind, seconds in _SEEN:
        for draw in range(draws):
            anomaly = trial.bed.anomaly(kind, _ONSET, draw)
            watch = Watcher(0.1, None).watch(trial.model, trial.record(_ONSET + seconds, draw, anomaly))
            first = watch.scan.nats[int(seconds > watch.scan.window), -1].argmax()
            is_first = (watch.scan.kind[first], watch.scan.where[first]) == (CULPRITS[kind], anomaly.where)
            yield {"anomaly": kind, "seconds": seconds, "first": is_first, "alarmed": bool(watch.alarms)}
