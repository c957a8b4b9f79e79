"""Putting phase angles in unwrapped radians, and grid frequencies in rad/s from nominal."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.measurements.types import Array, Series

if TYPE_CHECKING:
    from hdem_cli.measurements.series import SeriesInputs

_TURN = 2 * np.pi
# Radians a second in each unit that frequency comes in. Per unit is of 60 or of 50 Hz.
_FACTORS = {"rad/s": (1.0,), "Hz": (_TURN,), "mHz": (_TURN / 1000,), "pu": (60 * _TURN, 50 * _TURN)}
_ANY_FACTOR = (1.0, _TURN, 60 * _TURN, 50 * _TURN, _TURN / 1000)


def phase_angles(inputs: "SeriesInputs") -> list[int]:
    """The voltages' angles, then the currents', which turn with them."""
    voltages = [channel for channel, quantity in enumerate(inputs.quantities) if quantity == "angle"]
    others = [
        channel for channel, unit in enumerate(inputs.units) if unit in ("deg", "rad") and channel not in voltages
    ]
    return voltages + others if voltages else []


def in_radians(inputs: "SeriesInputs") -> Series:
    """The reader has unwrapped the voltages' angles. A frequency in no known unit is left as it is."""
    series, phases = inputs.series, phase_angles(inputs)
    if "frequency" not in inputs.quantities and not phases:
        return series
    values = series.values.astype(float)
    for channel in phases[inputs.quantities.count("angle") :]:
        known, has_voltage = np.isfinite(values[:, channel]), np.isfinite(values[:, phases[0]])
        voltage = np.interp(series.time[known], series.time[has_voltage], values[has_voltage, phases[0]])
        angle = values[known, channel] * (_TURN / 360 if inputs.units[channel] == "deg" else 1)
        values[known, channel] = voltage + np.unwrap(angle - voltage)
    angles = {bus: channel for channel, bus in enumerate(inputs.buses) if inputs.quantities[channel] == "angle"}
    measured: dict[int, float] = {}
    factors: dict[int, tuple[float, ...]] = {}
    for channel in np.flatnonzero(np.array(inputs.quantities) == "frequency").tolist():
        unit, typical = inputs.units[channel], np.nanmean(values[:, channel])
        for nominal in (50 * _TURN, 60 * _TURN):
            for factor in _FACTORS.get(unit, ()):
                if abs(typical * factor / nominal - 1) < 0.03:
                    values[:, channel] -= nominal / factor
                    typical = 0
        factors[channel] = _FACTORS.get(unit, _ANY_FACTOR)
        if len(factors[channel]) > 1 and inputs.buses[channel] in angles:
            measured[channel] = _factor(values[:, angles[inputs.buses[channel]]], values[:, channel], series)
    # A frequency is its angle's slope, which settles the unit where the header does not.
    slopes = [slope for slope in measured.values() if slope > 0]
    for channel, options in factors.items():
        slope = measured.get(channel, 0.0) or (np.median(slopes) if slopes else options[0])
        values[:, channel] *= options[np.abs(np.log(np.divide(options, slope))).argmin()]
    return replace(series, values=values)


def _factor(angle: Array, frequency: Array, series: Series) -> float:
    """The angle's slope for each unit of frequency, over spans long enough to average noise; 0 if they disagree."""
    span = max(round(series.rate / 2), 1)
    record = max(series.records, key=lambda frames: frames.stop - frames.start)
    angle, frequency = angle[record], frequency[record]
    end = (len(angle) - 1) // span * span
    slope = np.diff(angle[: end + 1 : span]) * series.rate / span
    mean = ((frequency[:end] + frequency[1 : end + 1]) / 2).reshape(-1, span).mean(axis=1)
    is_known = np.isfinite(slope + mean)
    if is_known.sum() < 5:
        return 0.0
    (slope_variance, shared), (_, variance) = np.cov(slope[is_known], mean[is_known])
    return float(shared / variance) if shared > 0.7 * np.sqrt(slope_variance * variance) > 0 else 0.0
