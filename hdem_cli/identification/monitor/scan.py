"""The evidence against every suspect in every window of a series."""

from collections import deque
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from tqdm import tqdm

from hdem_cli.errors import InputError
from hdem_cli.identification.holes import fill_holes
from hdem_cli.identification.interface import Model
from hdem_cli.identification.monitor.evidence import Judge
from hdem_cli.identification.monitor.residuals import Residuals, Whitener
from hdem_cli.identification.monitor.stuck import stuck_evidence
from hdem_cli.identification.monitor.suspects import find_suspects
from hdem_cli.identification.monitor.view import view_of
from hdem_cli.identification.windows import SETTLING, TREND_TERMS, cut_windows
from hdem_cli.measurements.types import Array, Series

SPAN = 6  # windows that are also judged together, for what is too faint to show in one
_SECONDS, _STEPS = 10.0, 200  # a window by default has at least both
_FEWEST_STEPS, _FEWEST_SETTLING = 40, 20
_USUAL_FIT = 20  # windows that a model is taken to have been fitted on, if it does not say
_POWER_TOLERANCE = 1.1
_GLARING = 3  # times the threshold
_MOST_FALSE = 0.01  # the chance of a false alarm in one window, however long
_DETAILS = {
    "line": "susceptance {:+.0%}",
    "edge": "weight {:+.0%}",
    "oscillation": "{:.3g} Hz",
    "stuck sensor": "for {:.4g} s",
}


@dataclass(frozen=True)
class Scan:
    kind: tuple[str, ...]  # of each suspect: "line" or "edge", "oscillation", "disturbance", "sensor", "stuck sensor"
    where: tuple[str, ...]
    start: Array  # (windows,), seconds
    end: Array
    nats: Array  # (2, windows, suspects): in the window alone, and with those before it
    size: Array  # likewise: an edge's relative change, Hz, a multiple of the usual power, or seconds stuck
    threshold: float  # nats
    window: float  # seconds
    judged: float  # seconds, clear of gaps
    notes: tuple[str, ...]

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.kind))

    def most_by_kind(self) -> dict[str, Array]:
        """In each window, the most evidence against any suspect of each kind."""
        kinds = np.array(self.kind)
        return {kind: self.nats[:, :, kinds == kind].max(axis=(0, 2)) for kind in self.kinds}

    def name(self, suspect: int) -> str:
        kind = self.kind[suspect]
        return f"{kind}{'' if kind in ('line', 'edge') else ' at'} {self.where[suspect]}"

    def detail(self, suspect: int, size: float) -> str:
        return _DETAILS.get(self.kind[suspect], "{:,.1f} x usual power").format(size)


def scan(model: Model, series: Series, false_alarms: float, window: float | None) -> Scan:
    """`series` has the model's channels. `false_alarms` an hour set the threshold."""
    view = view_of(model, series)
    model, series = view.model, view.series
    settling = max(round(SETTLING * series.rate), _FEWEST_SETTLING)
    length = max(round(_SECONDS * series.rate), _STEPS) if window is None else round(window * series.rate)
    if length < _FEWEST_STEPS:
        raise InputError(f"window={window} is too short for this model; use {_FEWEST_STEPS * model.step:.3g} s or more")
    length = max(min(length, max(part.stop - part.start for part in series.records) - settling), _FEWEST_STEPS)
    terms = 0
    if model.drift_period:
        terms = min(max(ceil(TREND_TERMS * length * model.step / model.drift_period - 0.01), TREND_TERMS), length // 8)
    windows = cut_windows(
        series if terms else replace(series, values=series.values - model.level),
        view.differences,
        length,
        settling,
        terms,
    )
    if not windows.count:
        needed = (settling + _FEWEST_STEPS) * model.step
        raise InputError(f"the data has no stretch clear of gaps that is long enough to judge ({needed:.3g} s or more)")

    suspects = find_suspects(model)
    kinds = (suspects.edge_kind, "oscillation", "disturbance", "sensor", "stuck sensor")
    places = suspects.edges, suspects.nodes, suspects.nodes, suspects.sensors, suspects.sensors
    kind = tuple(kind for kind, names in zip(kinds, places, strict=True) for _ in names)
    # Bonferroni's bound, over every suspect and both spans.
    threshold = float(np.log(2 * len(kind) / min(false_alarms * length * model.step / 3600, _MOST_FALSE)))
    whitener = Whitener(view.filter, suspects, windows)
    fitted = model.chosen.get("seconds_used", _USUAL_FIT * length * model.step) * series.rate
    tolerance = _POWER_TOLERANCE + 2 * len(model.states) / fitted
    judge = Judge(whitener.frequencies, terms / length, whitener.sensor_freedom, fitted, tolerance)
    counts = windows.counted.sum(axis=0)
    results, recent = [], deque[tuple[Residuals, int]](maxlen=SPAN)
    for index, residuals in enumerate(
        tqdm(whitener.residuals(fill_holes(windows, view.filter)), "monitor", windows.count, False, disable=None)
    ):
        alone = judge.weigh([residuals], counts[index])
        recent.append((residuals, counts[index]))
        together = judge.weigh([earlier for earlier, _ in recent], sum(count for _, count in recent))
        if alone.nats.max() > _GLARING * threshold:
            recent.pop()  # or a short event would ring on for the whole span
        results.append([[alone.nats, together.nats], [alone.size, together.size]])
    nats, size = np.array(results, np.float32).transpose(1, 2, 0, 3)

    # A sensor that is stuck explains all that the model finds wrong with it, or near it.
    stuck = stuck_evidence(view, windows)[:, :, suspects.sensor_channels].max(axis=2)
    stuck_nats = stuck[0] + (stuck[0] > threshold) * nats.max(axis=2, keepdims=True)
    nats, size = np.dstack([nats, stuck_nats]), np.dstack([size, [stuck[1], stuck[1]]])
    size[:, :, np.array(kind) == "oscillation"] *= series.rate
    times = np.where(windows.counted, series.time[windows.frame], np.nan)
    start, end = np.nanmin(times, axis=0), np.nanmax(times, axis=0) + model.step
    seconds = length * model.step, float(counts.sum() * model.step)
    return Scan(kind, sum(places, ()), start, end, nats, size, threshold, *seconds, view.notes)
