"""Finding the channels that carry no dynamics of their own."""

from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.common.sample import FEWEST_WINDOWS
from hdem_cli.measurements.types import Array, Series

_COMPARED_FRAMES = 2000
_SPIKE_RATIO = 6  # over the 95th percentile of a channel's changes: 12 standard deviations


@dataclass(frozen=True)
class Screened:
    kept: Array  # indices of channels
    dropped: dict[str, list[str]]  # names, by reason
    originals: dict[str, str]  # for each copy


def screen(series: Series) -> Screened:
    if len(series.time) <= FEWEST_WINDOWS:
        raise InputError(f"the series has {len(series.time)} frames; a model needs more than {FEWEST_WINDOWS}")
    changes = np.diff(series.values, axis=0)
    changes[[record.stop - 1 for record in series.records[:-1]]] = np.nan
    is_known = np.isfinite(changes)
    known = is_known.sum(axis=0)
    changes[~is_known] = 0
    changes -= is_known * (changes.sum(axis=0) / np.maximum(known, 1))
    rounding = 1e-12 * np.fmax.reduce(np.abs(series.values), axis=0)
    reasons = np.full(len(known), "", dtype=object)
    reasons[np.abs(changes).max(axis=0) <= rounding] = "constant or a straight line"
    reasons[known < max(0.5 * np.median(known), 2)] = "mostly missing"

    # Changes are compared, so a copy in another unit or with an offset is found too.
    changes /= np.maximum(np.abs(changes).max(axis=0), 1e-300)
    every = 1 + len(changes) // _COMPARED_FRAMES
    originals: dict[str, str] = {}
    for copy, original in np.argwhere(np.tril(_are_copies(changes[::every], is_known[::every]), -1)):
        pair = [copy, original]
        if not reasons[copy] and not reasons[original] and _are_copies(changes[:, pair], is_known[:, pair])[0, 1]:
            reasons[copy] = "a copy of another channel"
            originals[series.channels[copy]] = series.channels[original]
    dropped: dict[str, list[str]] = {}
    for name, reason in zip(series.channels, reasons, strict=True):
        if reason:
            dropped.setdefault(reason, []).append(name)
    if all(reasons):
        raise InputError(f"every channel is {' or '.join(dropped)}, so there are no dynamics to learn")
    return Screened(np.flatnonzero(reasons == ""), dropped, originals)


def _are_copies(changes: Array, is_known: Array) -> Array:
    """Whether each two columns are proportional, up to an offset, over the rows that both have."""
    known = is_known.astype(float)
    count, sums = np.maximum(known.T @ known, 1), changes.T @ known
    shared, own = changes.T @ changes - sums * sums.T / count, (changes**2).T @ known - sums**2 / count
    return (shared**2 > (1 - 1e-8) * own * own.T) & (count >= FEWEST_WINDOWS)


def without_spikes(series: Series) -> tuple[Series, list[str]]:
    """Blank each lone reading that leaps far from both its neighbours, and name the channels that had one."""
    changes = np.nan_to_num(np.diff(series.values, axis=0), copy=False)
    limit = _SPIKE_RATIO * np.quantile(np.abs(changes[:: 1 + len(changes) // _COMPARED_FRAMES]), 0.95, axis=0)
    rises, falls = changes > limit, changes < -limit
    is_spike = ((rises[:-1] & falls[1:]) | (falls[:-1] & rises[1:])) & (limit > 0)
    if not is_spike.any():
        return series, []
    values = series.values.copy()
    values[1:-1][is_spike] = np.nan
    return replace(series, values=values), [
        series.channels[channel] for channel in np.flatnonzero(is_spike.any(axis=0))
    ]
