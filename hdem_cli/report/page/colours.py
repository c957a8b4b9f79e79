"""One scale for a voltage's departure from its usual level, shared by the heat map and the network graph."""

import numpy as np

from hdem_cli.measurements.types import Array

# Percent from the usual level, evenly spaced along the scale so that both a trip's 0.5% and a fault's 50% show.
STOPS = (-100, -50, -20, -10, -5, -2, -0.5, 0, 0.5, 2, 5, 10)
_COLOURS = (
    "#1b0c2e", "#6a0f49", "#c0272d", "#ee6a2c", "#f9a94b", "#fdd98a",
    "#fcf3d4", "#f7f8f8", "#dfecf5", "#9cc6e3", "#4690c6", "#0b4f92",
)  # fmt: skip
_NO_VALUE = (176, 182, 189)
_STEPS = 20  # shades from one stop to the next

_RGB = np.array([list(bytes.fromhex(colour[1:])) for colour in _COLOURS])
_ALONG = np.arange((len(STOPS) - 1) * _STEPS + 1) / _STEPS
_SHADES = np.column_stack([np.interp(_ALONG, np.arange(len(STOPS)), channel) for channel in _RGB.T])
PALETTE = np.vstack([_SHADES, _NO_VALUE]).round().astype(np.uint8)
GRADIENT = ", ".join(_COLOURS)


def shades(percent: Array) -> Array:
    """Rows of `PALETTE`."""
    along = np.interp(percent, STOPS, np.arange(len(STOPS)) * _STEPS)
    return np.where(np.isnan(percent), len(PALETTE) - 1, along).round().astype(np.uint8)


def colour_names(percent: Array) -> list[str]:
    return [f"#{bytes(rgb).hex()}" for rgb in PALETTE[shades(percent)].tolist()]
