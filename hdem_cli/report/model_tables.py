"""A model and its modes as tables. Where the record is not stationary they hold no damping figure."""

import numpy as np
import pandas as pd

from hdem_cli.identification.interface import Edges, Model
from hdem_cli.identification.modes import Modes

SHAPED_MODES = 20


def edge_table(edges: Edges) -> pd.DataFrame:
    return pd.DataFrame({"source": list(edges.source), "target": list(edges.target), "weight": edges.weight})


def parameter_table(model: Model) -> pd.DataFrame | None:
    if (parameters := model.parameters) is None:
        return None
    table = pd.DataFrame({name: list(column) for name, column in vars(parameters).items() if name != "are_ratios"})
    table["scale"] = "ratio to total inertia" if parameters.are_ratios else "absolute"
    return table if model.stationary else table[table["kind"] != "damping"].reset_index(drop=True)


def injection_table(model: Model) -> pd.DataFrame | None:
    if (injections := model.injections) is None:
        return None
    table = pd.MultiIndex.from_product([injections.time, injections.names], names=["time", "name"]).to_frame(
        index=False
    )
    table["value"] = injections.value.ravel()
    if injections.half_width is not None:
        table["lower"], table["upper"] = (table["value"] + sign * injections.half_width.ravel() for sign in (-1, 1))
    return table


def mode_table(model: Model, modes: Modes) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "mode": np.arange(1, len(modes.frequency) + 1),
            "frequency_hz": modes.frequency,
            "damping_ratio": modes.damping_ratio,
            "variance_share": modes.share,
            "strongest_channel": [model.channels[channel] for channel in modes.shares.argmax(axis=1)],
        }
    )
    return table if model.stationary else table.drop(columns="damping_ratio")


def shape_table(model: Model, modes: Modes) -> pd.DataFrame:
    shape = modes.shape[:SHAPED_MODES]
    return pd.DataFrame(
        {
            "mode": np.repeat(np.arange(1, len(shape) + 1), len(model.channels)),
            "channel": list(model.channels) * len(shape),
            "rms": np.abs(shape).ravel(),
            "phase_deg": np.angle(shape, deg=True).ravel(),
            "variance_share": modes.shares[:SHAPED_MODES].ravel(),
        }
    )
