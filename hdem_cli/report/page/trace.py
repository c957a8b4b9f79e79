"""One bus over a few seconds, with its band and scans, as the coordinates of an SVG drawing."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array

# The plotting area inside a drawing of 360 by 200.
LEFT, RIGHT, TOP, BOTTOM = 50, 350, 8, 166


@dataclass(frozen=True)
class Trace:
    bus: str
    caption: str
    start: float  # the time at which the horizontal axis reads 0
    line: str  # points of a polyline
    band: str  # points of a polygon; empty from a method with no error bars
    scans: list[tuple[float, float]]
    across: list[tuple[float, str]]  # ticks: position and label
    down: list[tuple[float, str]]


def trace(bus: str, caption: str, time: Array, mean: Array, reach: Array | None, scans: tuple[Array, Array]) -> Trace:
    """`reach` is half of the band's width; `scans` are their times and values."""
    edges = [] if reach is None else [np.maximum(mean - reach, 0), mean + reach]
    values = np.concatenate([mean, scans[1], *edges])
    margin = max(0.06 * np.ptp(values), 1e-4 * abs(values).max(), 1e-9)
    low, high, span = values.min() - margin, values.max() + margin, max(time[-1] - time[0], 1e-3)

    def x(seconds: Array) -> Array:
        return np.interp(seconds, [time[0], time[0] + span], [LEFT, RIGHT]).round(1)

    def y(value: Array) -> Array:
        return np.interp(value, [low, high], [BOTTOM, TOP]).round(1)

    def points(seconds: Array, value: Array) -> str:
        return " ".join(f"{a},{b}" for a, b in zip(x(seconds).tolist(), y(value).tolist(), strict=True))

    return Trace(
        bus=bus,
        caption=caption,
        start=float(time[0]),
        line=points(time, mean),
        band=points(np.r_[time, time[::-1]], np.r_[edges[0], edges[1][::-1]]) if edges else "",
        scans=list(zip(x(scans[0]).tolist(), y(scans[1]).tolist(), strict=True)),
        across=[(float(x(time[0] + tick)), label) for tick, label in _ticks(0, span)],
        down=[(float(y(tick)), label) for tick, label in _ticks(low, high)],
    )


def _ticks(low: float, high: float) -> list[tuple[Array, str]]:
    """About five round values."""
    power = np.floor(np.log10((high - low) / 6))
    step = next(step for step in np.array([1, 2, 5, 10]) * 10**power if (high - low) / step <= 6)
    decimals = max(0, -int(np.floor(np.log10(step) + 1e-9)))
    ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
    return [(tick, f"{tick:.{decimals}f}") for tick in ticks]
