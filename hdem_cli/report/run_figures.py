"""The figures of one run."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hdem_cli.experiments.experiment import Outcome
from hdem_cli.experiments.metrics import Metrics
from hdem_cli.experiments.score import Truth
from hdem_cli.measurements.types import Array
from hdem_cli.report import style

MAX_KINDS = 5


def draw_run(metrics: Metrics, truth: Truth, outcome: Outcome, folder: Path) -> None:
    with style.figure(folder / "mse_by_iteration", formats=("png",)) as drawn:
        axes = drawn.subplots()
        axes.plot(metrics.mse_by_iteration, marker="o")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        title = style.literal(f"{metrics.label} on {metrics.conditions['system']}")
        axes.set(xlabel="Iteration", ylabel="MSE on withheld frames", title=title)
        axes.set_ylim(0, 1.15 * max(metrics.mse_by_iteration) or 1)
    _draw_voltages(metrics, truth, outcome, folder / "voltages")


def _draw_voltages(metrics: Metrics, truth: Truth, outcome: Outcome, stem: Path) -> None:
    """For each kind, the event of median error: at the SCADA bus that moved most, and at one that moved typically."""
    event_set, errors = truth.event_set, np.array(metrics.mse_by_event)
    kinds = list(metrics.mse_by_kind)[:MAX_KINDS]
    scada = np.flatnonzero(~truth.withheld.has_pmu)
    with style.figure(stem, style.PAGE, 0.5 + 1.5 * len(kinds), formats=("png",)) as drawn:
        panels = drawn.subplots(len(kinds), 2, sharex=True, squeeze=False)
        for row, kind in zip(panels, kinds, strict=True):
            events = np.flatnonzero(event_set.kinds == kind)
            event = events[np.argsort(errors[events])[len(events) // 2]]
            recovered = truth.recovered(*outcome.fits[event])
            by_movement = scada[np.argsort(np.ptp(event_set.vm[event], axis=0)[scada])]
            for axes, place, which in zip(row, (-1, len(scada) // 2), ("largest", "median"), strict=True):
                bus = by_movement[place]
                _draw_bus(axes, truth, event, bus, recovered[:, bus])
                title = f"Event {event}, {kind.replace('_', ' ')}: bus {event_set.buses[bus]} ({which} change)"
                axes.set_title(style.literal(title))
            row[0].set_ylabel("Voltage (pu)")
        for axes in panels[-1]:
            axes.set_xlabel("Time (s)")
        drawn.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)


def _draw_bus(axes: Axes, truth: Truth, event: int, bus: int, recovered: Array) -> None:
    time, scanned = truth.event_set.time, truth.withheld.scanned
    scada = truth.withheld.measurements.scada
    readings = scada.value[scada.by_channel[scada.channels.index(truth.event_set.buses[bus])]]
    axes.plot(time, recovered, color=style.VERMILION, linewidth=0.8, label="Recovered")
    axes.plot(time, truth.event_set.vm[event, :, bus], color=style.BLACK, linewidth=0.8, label="True")
    seen = readings[np.nonzero(scanned)[0] == event]
    axes.plot(time[scanned[event]], seen, "o", color=style.BLUE, markersize=2.5, label="SCADA scans")
