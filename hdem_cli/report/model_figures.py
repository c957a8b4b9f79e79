"""Pictures of an identified model: its modes, its graph, its parameters and its injections."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hdem_cli.identification.interface import Model
from hdem_cli.identification.modes import Modes
from hdem_cli.identification.spectrum import Spectrum
from hdem_cli.report.style import BLUE, COLUMN, GREY, PAGE, VERMILION, figure, literal

_PNG = ("png",)
_SHAPES_SHOWN = 3
_MOST_LABELS = 45


def draw_modes(stem: Path, model: Model, modes: Modes, spectrum: Spectrum) -> None:
    shown = min(_SHAPES_SHOWN, len(modes.frequency))
    with figure(stem, PAGE, 4.8 if shown else 2.4, _PNG) as drawn:
        rows = drawn.subfigures(2 if shown else 1, squeeze=False)[:, 0]
        panels = rows[0].subplots(1, 2 if shown and model.stationary else 1, squeeze=False)[0]
        panels[0].loglog(spectrum.frequency, spectrum.density, color=BLUE, linewidth=0.8)
        panels[0].set(xlabel="Frequency (Hz)", ylabel="Share of variance per Hz", title="Mean spectrum of the channels")
        if len(panels) > 1:
            size = 4 + 60 * modes.share / modes.share.max()
            panels[1].scatter(modes.frequency, 100 * modes.damping_ratio, size, color=BLUE, alpha=0.6, linewidth=0)
            panels[1].set(xlabel="Frequency (Hz)", ylabel="Damping ratio (%)", title="Modes, sized by variance")
        for mode, frequency in enumerate(modes.frequency[:shown]):
            panels[0].axvline(frequency, color=VERMILION, linewidth=0.5, zorder=1)
            place = panels[0].get_xaxis_transform()
            panels[0].text(frequency, 0.03 + 0.07 * mode, f" {mode + 1}", transform=place, color=VERMILION)
            axes = rows[1].add_subplot(1, shown, mode + 1, projection="polar")
            _draw_shape(axes, model, modes, mode)


def _draw_shape(axes: Axes, model: Model, modes: Modes, mode: int) -> None:
    """Each channel in its own standard deviations, so that all units fit on one dial."""
    phase, size = np.angle(modes.shape[mode]), np.sqrt(modes.shares[mode])
    axes.vlines(phase, 0, size, color=BLUE, linewidth=0.5, alpha=0.6)
    axes.plot(phase, size, ".", color=BLUE)
    axes.plot(phase[size.argmax()], size.max(), "o", color=VERMILION)
    damping = f", damping {modes.damping_ratio[mode]:.1%}" if model.stationary else ""
    strongest = literal(model.channels[size.argmax()][:32])
    axes.set_title(f"Mode {mode + 1}: {modes.frequency[mode]:.3g} Hz{damping}\nstrongest in {strongest}")
    axes.set(xticks=np.arange(4) * np.pi / 2, yticks=[], ylim=(0, 1.1 * size.max()))


def draw_edges(stem: Path, model: Model) -> None:
    edges, ends = model.edges, {*model.edges.source, *model.edges.target}
    buses = model.bus_channels.buses if model.bus_channels else ()
    nodes = [node for node in dict.fromkeys((*buses, *model.states, *edges.source, *edges.target)) if node in ends]
    place = {node: index for index, node in enumerate(nodes)}
    source, target = ([place[node] for node in end] for end in (edges.source, edges.target))
    weight = edges.weight
    if not edges.directed:
        source, target, weight = source + target, target + source, np.tile(weight, 2)
    with figure(stem, 1.5 * COLUMN, 1.3 * COLUMN, _PNG) as drawn:
        axes, limit = drawn.subplots(), np.quantile(np.abs(weight), 0.95)
        size = max((230 / len(nodes)) ** 2, 1.5)
        dots = axes.scatter(
            source, target, size, weight, marker="s", cmap="coolwarm", vmin=-limit, vmax=limit, linewidth=0
        )
        axes.set(xlabel="Source", ylabel="Target", title=f"{len(edges.weight)} edges", aspect="equal")
        axes.set(xlim=(-0.6, len(nodes) - 0.4), ylim=(len(nodes) - 0.4, -0.6))
        axes.grid(visible=False)
        if len(nodes) <= _MOST_LABELS:
            labels = [literal(node[:20]) for node in nodes]
            axes.set_xticks(range(len(nodes)), labels, rotation=90, fontsize=6)
            axes.set_yticks(range(len(nodes)), labels, fontsize=6)
        drawn.colorbar(dots, label="Weight", shrink=0.8, extend="both")


def draw_parameters(stem: Path, table: pd.DataFrame) -> None:
    kinds = list(table.groupby("kind", sort=False))
    with figure(stem, PAGE, 1.6 * len(kinds) + 0.3, _PNG) as drawn:
        drawn.suptitle(f"Parameters ({table['scale'].iloc[0]}) with 95% intervals; grey where not determined")
        for axes, (kind, rows) in zip(drawn.subplots(len(kinds), squeeze=False)[:, 0], kinds, strict=True):
            places, colours = np.arange(len(rows)), [BLUE if known else GREY for known in rows["determined"]]
            axes.vlines(places, rows["lower"], rows["upper"], colors=colours, linewidth=0.8)
            axes.scatter(places, rows["value"], 6, colours, linewidth=0)
            axes.set(ylabel=str(kind).capitalize(), ylim=(min(0, rows["value"].min()), 1.3 * rows["value"].abs().max()))
            if len(rows) <= 2 * _MOST_LABELS:
                axes.set_xticks(places, [literal(name[:12]) for name in rows["name"]], rotation=90, fontsize=6)


def draw_injections(stem: Path, injections: pd.DataFrame) -> None:
    table = injections.pivot_table("value", "time", "name")
    with figure(stem, PAGE, 2.6, _PNG) as drawn:
        axes, time = drawn.subplots(), table.index - table.index[0]
        axes.plot(time, table.to_numpy(), color=GREY, linewidth=0.3, alpha=0.5)
        for name in table.std(ddof=0).nlargest(5).index:
            axes.plot(time, table[name].to_numpy(), marker=".", label=f"Bus {literal(str(name))}")
        axes.set(xlabel="Time (s)", ylabel="Injection", title="Slowly moving injections")
        drawn.legend(loc="outside right center")
