"""Tables and figures of many runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hdem_cli.experiments.comparison import ALL_KINDS, CONDITIONS, compare
from hdem_cli.report import style
from hdem_cli.report.tables import noise_label

VERDICTS = {-1: "better", 0: "inconclusive", 1: "worse"}
MAX_PANELS = 24


def shown_conditions(runs: pd.DataFrame) -> list[str]:
    return [key for key in CONDITIONS if key in ("system", "snr") or runs[key].nunique() > 1]


def shared_conditions(runs: pd.DataFrame) -> str:
    """What the tables leave out, as every run has it."""
    return ", ".join(f"{key}={runs[key].iloc[0]}" for key in CONDITIONS if key not in shown_conditions(runs))


def snr_table(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean over seeds: a row for each condition and noise level, a column for each method."""
    rows = []
    for condition, group in _by_condition(runs):
        by_method = group.groupby("method").mse
        seeds = " to ".join(map(str, sorted({by_method.size().min(), by_method.size().max()})))
        rows.append(condition | {"seeds": seeds} | by_method.mean().to_dict())
    return pd.DataFrame(rows)


def kind_table(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each condition and method: the MSE by kind of event, the RMSE in pu and the seconds."""
    rows = []
    for condition, group in _by_condition(runs):
        for method, own in group.groupby("method"):
            by_kind = pd.DataFrame([run.mse_by_kind for run in own.metrics]).mean().to_dict()
            overall = own[["mse", "rmse_pu", "seconds"]].mean().to_dict()
            rows.append(condition | {"method": method, "seeds": len(own)} | overall | by_kind)
    return pd.DataFrame(rows)


def baseline_table(runs: pd.DataFrame, baseline: str) -> pd.DataFrame:
    rows = [
        condition | {"method": method} | asdict(difference) | {"verdict": VERDICTS[difference.sign]}
        for condition, group in _by_condition(runs)
        for method in group.method.unique()
        if method != baseline
        for difference in compare(group, method, baseline)
    ]
    return pd.DataFrame(rows).rename(columns={"value": "mse", "reference": "baseline_mse"})


def draw_sweep(runs: pd.DataFrame, folder: Path) -> None:
    conditions = _by_condition(runs)[:MAX_PANELS]
    looks = method_looks(sorted(runs.method.unique()))
    height = -(-len(conditions) // 3) * 2.1 + 0.5
    with style.figure(folder / "mse_by_iteration", _width(conditions), height) as drawn:
        for axes, (condition, group) in zip(_panels(drawn, len(conditions)), conditions, strict=True):
            draw_curves(axes, group, looks)
            axes.set_title(_title(condition))
            if _spans_decades(group.mse):
                axes.set_yscale("log")
        handles = {line.get_label(): line for axes in drawn.axes for line in axes.lines}
        columns = 2 if len(conditions) == 1 else 4
        drawn.legend(handles.values(), map(str, handles), loc="outside upper center", ncols=columns)
    height = -(-len(conditions) // 3) * (0.8 + 0.2 * len(looks))
    with style.figure(folder / "mse", _width(conditions), height) as drawn:
        panels = _panels(drawn, len(conditions), sharex=True, sharey=True)
        for axes, (condition, group) in zip(panels, conditions, strict=True):
            draw_final_errors(axes, group, looks)
            axes.set_title(_title(condition))


def draw_baseline(table: pd.DataFrame, baseline: str, stem: Path) -> None:
    """Each method's overall difference from the baseline, as a share of the baseline's MSE."""
    overall = table[table.kind == ALL_KINDS].head(5 * MAX_PANELS)
    names = overall[overall.columns[: overall.columns.get_loc("method") + 1]].astype(str).agg(", ".join, axis=1)
    middle, low, high = (100 * overall[key] / overall.baseline_mse for key in ("difference", "low", "high"))
    with style.figure(stem, style.PAGE, 0.8 + 0.2 * len(overall)) as drawn:
        axes, places = drawn.subplots(), np.arange(len(overall))
        axes.axvline(0, color=style.BLACK, linewidth=0.7)
        axes.hlines(places, low, high, color=style.BLUE)
        axes.plot(middle, places, "o", color=style.BLUE)
        axes.set_yticks(places, map(style.literal, names))
        axes.set_ylim(len(overall) - 0.5, -0.5)
        axes.set_xlabel(style.literal(f"MSE against {baseline} (%), with 95% intervals; below zero is better"))


def method_looks(methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    colours, markers = style.COLOURS, style.MARKERS
    return {
        method: {
            "label": style.literal(method),
            "color": colours[number % len(colours)],
            "marker": markers[(number + number // len(colours)) % len(markers)],
        }
        for number, method in enumerate(methods)
    }


def draw_curves(axes: Axes, runs: pd.DataFrame, looks: Mapping[str, Mapping[str, Any]]) -> None:
    """The mean over seeds after each iteration; a dashed level for a method that has no iterations."""
    for method, look in looks.items():
        curves = pd.DataFrame([run.mse_by_iteration for run in runs.metrics[runs.method == method]])
        if curves.shape[1] > 1:
            axes.plot(curves.ffill(axis=1).mean(), **look)
        elif not curves.empty:
            axes.axhline(curves[0].mean(), linestyle="--", color=look["color"], label=look["label"])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Iteration", ylabel="MSE on withheld frames")


def draw_final_errors(axes: Axes, runs: pd.DataFrame, looks: Mapping[str, Mapping[str, Any]]) -> None:
    """A row for each method: a tick for each seed, and a marker at their mean."""
    for place, (method, look) in enumerate(looks.items()):
        errors = runs.mse[runs.method == method]
        axes.plot(errors, np.full(len(errors), place), "|", color=look["color"], alpha=0.6, markersize=6)
        axes.plot(errors.mean(), place, color=look["color"], marker=look["marker"], markersize=4.5)
    axes.set_yticks(range(len(looks)), [look["label"] for look in looks.values()])
    axes.set(ylim=(len(looks) - 0.5, -0.5), xlabel="Final MSE")
    if _spans_decades(runs.mse):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")


def _spans_decades(errors: pd.Series) -> bool:
    return 0 < 20 * errors.min() < errors.max()


def _by_condition(runs: pd.DataFrame) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    keys = shown_conditions(runs)
    return [
        (dict(zip(keys, [*map(str, values[:-1]), noise_label(values[-1])], strict=True)), group)
        for values, group in runs.groupby(keys, sort=False)
    ]


def _title(condition: Mapping[str, Any]) -> str:
    words = [value if key in ("system", "snr") else f"\n{key}={value}" for key, value in condition.items()]
    return style.literal(", ".join(words))


def _width(conditions: Sequence[object]) -> float:
    return style.COLUMN if len(conditions) == 1 else style.PAGE


def _panels(drawn: Figure, count: int, **sharing: Any) -> list[Axes]:
    panels = list(drawn.subplots(-(-count // 3), min(count, 3), squeeze=False, **sharing).flat)
    for unused in panels[count:]:
        unused.remove()
    return panels[:count]
