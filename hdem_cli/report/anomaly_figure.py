"""The monitor's figure: evidence over time and, for the strongest alarm, its suspects and their place in the grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hdem_cli.experiments.swing_bed import Anomaly
from hdem_cli.grid.swing import SwingGraph
from hdem_cli.identification.interface import Model
from hdem_cli.identification.monitor.alarms import Alarm, Watch
from hdem_cli.identification.monitor.scan import Scan
from hdem_cli.identification.monitor.suspects import stored_swing
from hdem_cli.measurements.clock import Clock
from hdem_cli.report.page.graph import layout
from hdem_cli.report.style import BLACK, BLUE, GREEN, GREY, ORANGE, PAGE, PURPLE, VERMILION, figure, literal

_COLOURS = {"line": VERMILION, "edge": VERMILION, "oscillation": BLUE, "disturbance": GREEN, "sensor": ORANGE}
_COLOURS["stuck sensor"] = PURPLE
_MOST_BUSES = 600  # that are drawn
_MOST_LABELS = 60


def draw_watch(
    stem: Path, model: Model, watch: Watch, clock: Clock, truth: Anomaly | None, formats: Sequence[str]
) -> None:
    alarm, swing = max(watch.alarms, key=lambda alarm: alarm.nats[0], default=None), stored_swing(model)
    graph = swing.graph if swing and swing.graph.size <= _MOST_BUSES else None
    rows = [["time", "time"], ["ranks", "grid" if graph else "ranks"]][: 2 if alarm else 1]
    with figure(stem, PAGE, 2.4 * len(rows), formats) as drawn:
        axes = drawn.subplot_mosaic(rows)  # type: ignore[arg-type]
        _draw_evidence(axes["time"], watch, clock, truth)
        if alarm:
            _draw_ranks(axes["ranks"], watch.scan, alarm)
            axes["ranks"].set_title(f"Suspects in the alarm from {clock.label(alarm.start)}")
            if graph:
                _draw_grid(axes["grid"], graph, model.observed[: graph.size], watch.scan, alarm.suspects[0])


def _draw_evidence(axes: Axes, watch: Watch, clock: Clock, truth: Anomaly | None) -> None:
    scan = watch.scan
    origin = scan.start[0] if clock.is_dated or clock.style.kind == "time of day" or clock.style.ticks != 1 else 0
    for kind, nats in scan.most_by_kind().items():
        shown = {"marker": "o", "markersize": 2} if len(nats) < 100 else {"linewidth": 0.7}
        axes.plot(scan.end - origin, np.maximum(nats, 1), color=_COLOURS[kind], label=kind.capitalize(), **shown)
    for index, kind in enumerate(scan.kinds):
        threshold = watch.threshold[scan.kind.index(kind)]
        colour = BLACK if threshold == scan.threshold else _COLOURS[kind]
        axes.axhline(threshold, color=colour, linewidth=0.7, linestyle="--", label=None if index else "Threshold")
    for index, alarm in enumerate(watch.alarms):
        axes.axvspan(
            alarm.start - origin, alarm.end - origin, color="#F0E8DC", zorder=0, label=None if index else "Alarm"
        )
    if truth:
        axes.axvline(
            truth.start, color=BLACK, linewidth=0.8, linestyle=":", label=f"True onset, at {literal(truth.where)}"
        )
    axes.set(
        yscale="log", ylabel="Evidence (nats)", xlabel=f"Seconds after {clock.label(origin)}" if origin else "Time (s)"
    )
    axes.set_xlim(scan.start[0] - origin, scan.end[-1] - origin)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_ranks(axes: Axes, scan: Scan, alarm: Alarm) -> None:
    names = [literal(scan.name(suspect)[:40]) for suspect in alarm.suspects]
    bars = axes.barh(
        range(len(names)), alarm.nats, 0.6, color=[_COLOURS[scan.kind[suspect]] for suspect in alarm.suspects]
    )
    details = [scan.detail(suspect, size) for suspect, size in zip(alarm.suspects, alarm.size, strict=True)]
    axes.bar_label(bars, details, padding=3, fontsize=7)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Evidence over the alarm (nats)", xlim=(0, 1.6 * alarm.nats[0]))
    axes.invert_yaxis()
    axes.locator_params("x", nbins=4)
    axes.grid(visible=False, axis="y")


def _draw_grid(axes: Axes, graph: SwingGraph, has_pmu: np.ndarray, scan: Scan, suspect: int) -> None:
    spots = layout(abs(graph.laplacian(np.ones(len(graph.lines)))))
    ends, kind = np.stack([spots[graph.source], spots[graph.target]], axis=1), scan.kind[suspect]
    axes.add_collection(LineCollection(list(ends), colors=GREY, linewidths=0.6, zorder=1))
    is_small = graph.size <= _MOST_LABELS
    for chosen, fill, label in ((has_pmu, "#C9D6E2", "PMU"), (~has_pmu, "white", "Hidden")):
        if chosen.any():
            axes.scatter(
                spots[chosen, 0],
                spots[chosen, 1],
                s=75 if is_small else 6,
                c=fill,
                edgecolors=GREY,
                linewidths=0.5,
                label=label,
            )
    if is_small:
        for bus, (x, y) in zip(graph.buses, spots, strict=True):
            axes.text(x, y, literal(bus), fontsize=5.5, ha="center", va="center_baseline")
    if kind == "line":
        axes.plot(*ends[graph.lines.index(scan.where[suspect])].T, color=_COLOURS[kind], linewidth=4, zorder=0.9)
    else:
        x, y = spots[graph.buses.index(scan.where[suspect])]
        axes.scatter(x, y, s=260, c=_COLOURS[kind], zorder=0.9)
    axes.set_title(f"Located: {literal(scan.name(suspect))}")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, handletextpad=0.1)
    axes.set_axis_off()
