"""Every bus over the whole time, as one small PNG."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from hdem_cli.measurements.types import Array
from hdem_cli.report.page.colours import PALETTE, shades

COLUMNS = 900
_ROWS = 500
_BUS_LABELS = 20
_TIME_LABELS = 6


@dataclass(frozen=True)
class HeatMap:
    png: str  # base64
    height: int  # on the page, in pixels
    buses: list[tuple[float, str]]  # labels, each at its percentage of the way down
    times: list[tuple[float, float]]  # seconds, each at its percentage of the way across
    buses_per_row: int
    zoom: int  # how much finer than usual its colour scale is


def heat_map(troughs: Array, peaks: Array, buses: Sequence[str], times: Array, breaks: Array, zoom: int) -> HeatMap:
    """`troughs` and `peaks` are (columns, buses), in percent from each bus's usual level.

    `times` has one entry for each column, and `breaks` are the columns at which a record starts.
    """
    group = -(-len(buses) // _ROWS)
    starts = np.arange(0, len(buses), group)
    low, high = np.fmin.reduceat(troughs, starts, axis=1), np.fmax.reduceat(peaks, starts, axis=1)
    image = Image.fromarray(np.ascontiguousarray(shades(zoom * np.where(high > -low, high, low)).T))
    image.putpalette(PALETTE.tobytes())
    image.save(png := io.BytesIO(), "PNG", compress_level=3)
    labelled = range(0, len(buses), -(-len(buses) // _BUS_LABELS))
    ticks = np.arange(_TIME_LABELS) * len(times) // _TIME_LABELS
    # A label near the start of a record moves to it, where it says more.
    nearest = breaks[abs(breaks - ticks[:, None]).argmin(axis=1)]
    ticks = np.where(abs(nearest - ticks) <= len(times) / _TIME_LABELS / 2, nearest, ticks)
    ticks = ticks[np.diff(ticks, prepend=-len(times)) >= 0.75 * len(times) / _TIME_LABELS]
    return HeatMap(
        png=base64.b64encode(png.getvalue()).decode(),
        height=int(np.clip(20 * len(buses), 40, 400 if len(starts) <= 400 else _ROWS)),
        buses=[(100 * (index + 0.5) / len(buses), buses[index]) for index in labelled],
        times=[(100 * tick / len(times), float(times[tick])) for tick in ticks],
        buses_per_row=group,
        zoom=zoom,
    )
