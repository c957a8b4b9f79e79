"""The figures on the slides' methods. A line is the mean over seeds, and its band their range."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from hdem_cli.experiments import slide_studies as studies
from hdem_cli.report.style import BLACK, COLOURS, GREY, MARKERS, PAGE, figure


def draw_slides(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    _draw_samples_needed(folder / "samples_needed", tables["samples_needed"])
    _draw_steps(folder / "sampling_step", tables["step_fixed_count"], tables["step_fixed_duration"])
    _draw_latent(folder / "latent_f1", tables["latent_f1"])
    _draw_hidden(folder / "hidden_share", tables["hidden_nodes"], tables["hidden_buses"])


def _lines(axes: Axes, table: pd.DataFrame, by: str, x: str, y: str) -> None:
    for index, (label, rows) in enumerate(table.groupby(by, sort=False)):
        values = rows.groupby(x)[y].agg(["mean", "min", "max"])
        axes.plot(values["mean"], marker=MARKERS[index], color=COLOURS[index], label=label)
        axes.fill_between(values.index, values["min"], values["max"], color=COLOURS[index], alpha=0.15, linewidth=0)


def _ticks_at(axes: Axes, values: pd.Series) -> None:
    axes.set_xticks(values.unique(), [f"{value:g}" for value in values.unique()])
    axes.xaxis.set_minor_locator(NullLocator())


def _draw_samples_needed(stem: Path, table: pd.DataFrame) -> None:
    with figure(stem, PAGE, 2.6) as drawn:
        linear, logarithmic = drawn.subplots(1, 2)
        _lines(linear, table, "estimator", "nodes", "frames")
        _lines(logarithmic, table[table["estimator"] != "least_squares"], "estimator", "nodes", "frames")
        label = f"Frames needed for F1 = {studies.WANTED_F1}"
        linear.set(xlabel="Nodes $N$", ylabel=label, title="(a) Against $N$", ylim=(0, None), xlim=(0, None))
        logarithmic.set(xlabel="Nodes $N$", ylabel=label, title=r"(b) Against $\log N$", xscale="log")
        logarithmic.set_ylim(0, 1.2 * logarithmic.get_ylim()[1])
        _ticks_at(logarithmic, table["nodes"])
        linear.legend()


def _draw_steps(stem: Path, fixed_count: pd.DataFrame, fixed_duration: pd.DataFrame) -> None:
    given, chosen = fixed_duration[~fixed_duration["chosen"]], fixed_duration[fixed_duration["chosen"]]
    with figure(stem, PAGE, 2.6) as drawn:
        left, right = drawn.subplots(1, 2, sharey=True)
        titles = f"(a) {studies.STEP_SAMPLES} samples", f"(b) {studies.STEP_SECONDS} s from sensors that filter"
        for axes, table, title in zip(
            (left, right), (fixed_count, given.assign(reading="matrix logarithm")), titles, strict=True
        ):
            _lines(axes, table, "reading", "step", "error")
            best = table[table["reading"] != "Euler"].groupby("step")["error"].mean().idxmin()
            axes.axvline(best, color=GREY, linestyle="--", linewidth=0.7, label=f"best step, {best:.2g} s")
            axes.set(xscale="log", xlabel="Sampling step (s)", title=title, ylim=(0, 100))
        right.plot(chosen["step"], chosen["error"], "*", color=BLACK, markersize=7, label="chosen from the data")
        left.set(ylabel="Error of the continuous $A$ (%)")
        left.legend(loc="upper center")
        right.legend(loc="upper center", bbox_to_anchor=(0.42, 1))


def _draw_latent(stem: Path, table: pd.DataFrame) -> None:
    with figure(stem, PAGE, 2.7) as drawn:
        panels = drawn.subplots(1, 2, sharey=True)
        scores = {"edge_f1": "(a) Edges between the observed nodes", "hub_f1": "(b) Each hidden hub's neighbours"}
        for axes, (score, title) in zip(panels, scores.items(), strict=True):
            _lines(axes, table.dropna(subset=score), "estimator", "frames", score)
            axes.set(xscale="log", xlabel="Frames", title=title, ylim=(0, 1.03))
            _ticks_at(axes, table["frames"])
        panels[0].set(ylabel="F1")
        drawn.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)


def _draw_hidden(stem: Path, nodes: pd.DataFrame, buses: pd.DataFrame) -> None:
    labels = {"em": "em, all nodes", "least_squares": "least_squares, observed nodes only"}
    nodes = nodes.assign(hidden=100 * nodes["hidden"], estimator=nodes["estimator"].map(labels))
    errors = buses.assign(hidden=100 * buses["hidden"]).melt("hidden", [key for key in buses if key.endswith("_error")])
    with figure(stem, PAGE, 2.6) as drawn:
        left, right = drawn.subplots(1, 2)
        _lines(left, nodes, "estimator", "hidden", "transition_error")
        _lines(
            right, errors.assign(variable=errors["variable"].str.removesuffix("_error")), "variable", "hidden", "value"
        )
        left.set(xlabel="Hidden nodes (%)", ylabel="Error of $A$ (%)", title="(a) 40 nodes, known graph")
        title = f"(b) swing on case39, {np.max(buses['seconds']):g} s"
        right.set(xlabel="Hidden buses (%)", ylabel="Error (%)", title=title)
        for axes in (left, right):
            axes.set_ylim(0, 1.4 * axes.get_ylim()[1])
            axes.legend(loc="upper left")
