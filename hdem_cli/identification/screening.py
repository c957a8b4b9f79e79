"""Finding the channels that carry no dynamics of their own."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.common.sample import FEWEST_WINDOWS
from hdem_cli.measurements.types import Array, Series

_COMPARED_FRAMES = 2000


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
