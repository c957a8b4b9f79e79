"""The common delay of the SCADA stamps: the shift at which the PMUs best explain the scans."""

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.changes import LONGEST_DELAY_SECONDS, Changes, unexplained

BUSES_ASKED = 12
PHASE_SECONDS = 0.09  # without a sharp edge, a shorter delay looks just like the phase of a swing
LEAST_GAIN = 0.12  # in the mean log of the unexplained variance
LEAST_EVIDENCE = 30.0  # gain times pairs of readings; buses move together, so they count as one


def estimate_delay(changes: Changes) -> float:
    """Seconds by which the stamps are late; 0 unless the data clearly says otherwise."""
    rate = changes.pmu.series.rate
    change = np.diff(changes.value)
    moving = np.flatnonzero((np.abs(change) > 0).sum(axis=1) >= 4)
    if not moving.size:
        return 0.0
    buses = moving[np.unique(np.linspace(0, len(moving) - 1, BUSES_ASKED).astype(int))]
    time = changes.time[buses]
    # Pairs that span two records say nothing at any delay.
    paired = np.diff(time) < 1.5 * np.nanmedian(np.diff(time), axis=1, keepdims=True) + LONGEST_DELAY_SECONDS
    change = np.where(paired, change[buses], 0)
    floor = 1e-6 * (change**2).sum(axis=1) + 1e-300

    def misfit(shift: int) -> Array:
        frames, together = changes.frames(time - shift / rate)
        left = unexplained(change, np.diff(changes.components[frames], axis=1), together & paired)
        return np.log((left**2).sum(axis=1) + floor)

    stride = max(1, round(rate / 20))
    misfits = {shift: misfit(shift) for shift in range(0, round(LONGEST_DELAY_SECONDS * rate) + 1, stride)}
    coarse = min(misfits, key=lambda shift: misfits[shift].mean())
    nearby = range(max(coarse - 2 * stride, 0), coarse + 2 * stride + 1)
    misfits |= {shift: misfit(shift) for shift in nearby if shift not in misfits}
    best = min(misfits, key=lambda shift: misfits[shift].mean())
    if best < PHASE_SECONDS * rate and not changes.pmu.edges.faults:
        return 0.0
    gain = misfits[0] - misfits[best]
    # Buses lead or lag their PMUs a little in a swing, so they must nearly all agree.
    agreed = np.median(gain) > LEAST_GAIN and (gain > 0).mean() >= 0.75
    return best / rate if agreed and np.median(gain) * paired.sum(axis=1).mean() > LEAST_EVIDENCE else 0.0
