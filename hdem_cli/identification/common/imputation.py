"""Filling scattered missing values, where leaving out their frames would lose most of the series."""

import numpy as np

from hdem_cli.measurements.types import Array

_SWEEPS = 8


def impute(values: Array, records: tuple[slice, ...]) -> tuple[str, ...]:
    """Fill standardised `values` in place, and return a note if anything was filled.

    Each value is drawn given the other channels and the frames on both sides (stochastic EM). Interpolation would
    make every channel look smoother than it is, and so bias the dynamics.
    """
    missing = np.isnan(values)
    is_present = ~missing.all(axis=1)
    is_partial = missing.any(axis=1) & is_present
    frames, size = values.shape
    if is_partial.sum() <= 0.1 * is_present.sum():
        return ()
    is_inner = np.zeros(frames, dtype=bool)
    for record in records:
        is_inner[record.start + 1 : record.stop - 1] = True
    inner = np.flatnonzero(is_inner & is_present & np.roll(is_present, 1) & np.roll(is_present, -1))
    if len(inner) < 6 * size:
        return ()
    # A long outage of one channel is left out: the draws would take too long to settle inside it.
    fillable = np.zeros_like(missing)
    for channel in np.flatnonzero(missing.any(axis=0)):
        known = np.flatnonzero(~missing[:, channel])
        absent = np.flatnonzero(missing[:, channel] & is_present)
        gap = np.diff(known, prepend=-1, append=frames)[np.searchsorted(known, absent)] - 1
        absent = absent[gap <= 10]
        fillable[absent, channel] = True
        values[absent, channel] = np.interp(absent, known, values[known, channel])
    is_complete = np.all(np.isfinite(values), axis=1)
    inner = inner[is_complete[inner - 1] & is_complete[inner] & is_complete[inner + 1]]
    if len(inner) < 6 * size or not fillable.any():
        values[fillable] = np.nan
        return ()
    generator = np.random.default_rng(0)
    around = np.arange(-1, 2)
    for _ in range(_SWEEPS):
        windows = values[inner[:: 1 + len(inner) // (200 * size + 20_000), None] + around].reshape(-1, 3 * size)
        precision = np.linalg.inv(windows.T @ windows / len(windows) + 1e-10 * np.eye(3 * size))
        for channel in np.flatnonzero(fillable.any(axis=0)):
            weights, absent = precision[size + channel], inner[fillable[inner, channel]]
            variance = 1 / weights[size + channel]
            for rows in (absent[absent % 2 == 0], absent[absent % 2 == 1]):  # neighbours are never drawn together
                surprise = variance * (values[rows[:, None] + around].reshape(-1, 3 * size) @ weights)
                values[rows, channel] += np.sqrt(variance) * generator.standard_normal(len(rows)) - surprise
    return (f"{fillable.sum()} scattered missing values were drawn from their neighbours.",)
