"""Figs. 4 to 8."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.experiments.event_set import EventSet
from hdem_cli.experiments.paper_plan import INFORMED_METHODS, PAPER_METHODS
from hdem_cli.report import style
from hdem_cli.report.paper import names
from hdem_cli.report.sweep import draw_curves, draw_final_errors, method_looks
from hdem_cli.report.tables import noise_label

LINE_STYLES = ("-", "--", "-", "-.", ":")


def draw_events(event_set: EventSet, pmu_buses: list[str], stem: Path) -> None:
    """Fig. 4: the PMUs in one event of each kind, the one of median depth."""
    vm = event_set.vm[..., [event_set.buses.index(bus) for bus in pmu_buses]]
    depths, kinds = np.ptp(vm, axis=1).max(axis=1), np.unique(event_set.kinds)
    with style.figure(stem, style.PAGE, 2.5) as drawn:
        panels = drawn.subplots(1, len(kinds), squeeze=False)[0]
        for axes, letter, kind in zip(panels, "abcdefgh", kinds, strict=False):
            events = np.flatnonzero(event_set.kinds == kind)
            event = events[np.argsort(depths[events])[len(events) // 2]]
            for number, bus in enumerate(pmu_buses):
                dashes = LINE_STYLES[number // len(style.COLOURS) % len(LINE_STYLES)]
                axes.plot(event_set.time, vm[event, :, number], linewidth=0.9, linestyle=dashes, label=bus)
            axes.set(xlabel="Time (s)", title=f"({letter}) {kind.replace('_', ' ').capitalize()}")
            axes.margins(x=0)
        panels[0].set_ylabel("Voltage magnitude (pu)")
        handles, labels = panels[0].get_legend_handles_labels()
        drawn.legend(handles, labels, title="PMU bus", loc="outside right center", labelspacing=0.35)


def draw_errors(runs: pd.DataFrame, stem: Path) -> None:
    """Figs. 5 to 8, from the runs on one system at one noise level."""
    looks = {name: look | {"label": names.METHODS[name]} for name, look in method_looks(PAPER_METHODS).items()}
    curves = {
        name: look | {"linestyle": dashes} for (name, look), dashes in zip(looks.items(), LINE_STYLES, strict=True)
    }
    every = {name: looks.get(name) or _other_look(name) for name in names.METHODS if name in set(runs.method)}
    seeds = runs.seed.nunique()
    with style.figure(stem, style.PAGE, 3.2) as drawn:
        left, right = drawn.subplots(1, 2, width_ratios=(1.15, 1))
        draw_curves(left, runs, curves)
        left.set_ylim(0, 1.08 * left.dataLim.ymax)
        drawn.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=5, handlelength=3)
        left.set_title("(a) The paper's methods")
        draw_final_errors(right, runs, every)
        right.set_title("(b) All methods; a tick for each seed")
        setting = f"{names.SYSTEMS[runs.system.iloc[0]]}, {noise_label(runs.snr.iloc[0])}"
        drawn.suptitle(f"{setting}: mean of {seeds} seed{'s' * (seeds > 1)}", fontsize="medium")


def _other_look(name: str) -> Mapping[str, str]:
    is_ours = name in (*INFORMED_METHODS, "centred")
    return {"label": names.METHODS[name], "color": style.BLACK if is_ours else style.GREY, "marker": "o"}
