"""Evidence that a channel is stuck: a run of one value, far longer than its rounding explains."""

import numpy as np

from hdem_cli.identification.monitor.view import View
from hdem_cli.identification.windows import Windows
from hdem_cli.measurements.types import Array

_CHANCE = (1e-3, 0.5)  # the limits on that of a reading repeating the last
_ORDINARY = 3  # times the length that one run in a hundred reaches
_BRIEF = 5  # frames that a recorder may repeat to cover a dropout


def stuck_evidence(view: View, windows: Windows) -> Array:
    """(2, windows, channels): the nats in the longest run, and its seconds."""
    model, span = view.model, len(windows.frame)
    spreads = np.sqrt(view.step_variance + model.sensor_noise)
    found = np.zeros((2, windows.count, len(spreads)))
    frames = np.arange(len(view.series.time))
    for channel, (column, spread) in enumerate(zip(view.series.values.T, spreads, strict=True)):
        change = np.abs(np.diff(column, prepend=np.nan))
        repeats = change == 0
        if not repeats.any():
            continue
        # Rounded readings repeat by chance, as often as a step's noise is within their resolution.
        resolution = moves.min() if len(moves := change[change > 0]) else 0.0
        chance = np.clip(resolution / max(spread, resolution, 1e-300), *_CHANCE)
        others = np.sort(np.diff(np.flatnonzero(~repeats), append=len(column)) - 1)[:-1]
        ordinary = max(_ORDINARY * np.quantile(others, 0.99) if len(others) else 0, _BRIEF)
        run = frames - np.maximum.accumulate(np.where(repeats, 0, frames))
        longest = (run[windows.frame] * windows.counted).max(axis=0)
        surprise = -np.log(chance) * np.minimum(longest - ordinary, span) - np.log(span)
        found[:, :, channel] = np.maximum(surprise, 0), longest * model.step
    return found
