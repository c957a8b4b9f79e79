"""Whether a record is ambient data from one unchanging system, which every damping figure assumes.

Each channel's increments are whitened by a short autoregression. In a stationary record what is left has the same
variance and the same correlation throughout. A change must be both significant, against the scatter between short
blocks, and large enough to matter. A level that drifts is no change.
"""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import fdtri

from hdem_cli.identification.modes import Modes
from hdem_cli.measurements.types import Array, Series

_PARTS, _BLOCKS_IN_PART, _SHORTEST_BLOCK = 6, 8, 4
_LAGS = 6
_FALSE_ALARM = 1e-3
_VARIANCE_RATIO = 2.0
_CORRELATION_SHIFT = 0.3
_BURST_RATIO = 10.0
_LINE_RATIO, _LINE_SHARE = 100.0, 0.03
_PAIRED_CHANNELS = 40  # the most whose couplings are compared
_FEWEST_DECAYS = 5.0  # time constants that the record must span


def reasons_not_stationary(series: Series, modes: Modes) -> list[str]:
    """A clause for each sign of change; none if the record looks stationary."""
    reasons = []
    duration = len(series.time) / series.rate
    is_lasting = (modes.decay * duration < _FEWEST_DECAYS) & (modes.damping_ratio < 0.02) & (modes.share > 0.02)
    groups = _groups(len(series.channels), len(series.time))
    lasting = [*modes.frequency[is_lasting], *(line for channels in groups for line in _lines(series, channels))]
    if lasting:
        reasons.append(f"the {lasting[0]:.3g} Hz oscillation is forced, growing, or too slow to die away within it")
    length = len(series.time) // (_PARTS * _BLOCKS_IN_PART)
    if length < _SHORTEST_BLOCK:
        return reasons
    variance, correlation, amplitude = np.concatenate(
        [_by_block(series, channels, length) for channels in groups], axis=2
    )
    typical = np.nanmedian(variance, axis=0)
    # A coarsely rounded channel is flat in some blocks, which is no change in the system.
    level, swing = (np.log(power + 0.05 * np.nanmean(power, axis=0)) for power in (variance, amplitude))
    # A change of damping shows only before whitening, where a slow mode makes neighbouring blocks alike.
    slowest = np.min(modes.decay[modes.shares.max(axis=1) > 0.05], initial=np.inf)
    likeness = 1 + 2 * series.rate / (max(slowest, 1e-9) * length)
    has_burst = np.nanmax(variance, axis=0) > _BURST_RATIO * np.maximum(typical, np.nanquantile(variance, 0.9, axis=0))
    signs = {
        "the variance changes": _shifts(level, np.log(_VARIANCE_RATIO))
        | _shifts(swing, np.log(_VARIANCE_RATIO), likeness),
        "the dynamics change": _shifts(correlation, _CORRELATION_SHIFT),
        "there is a burst or a step": has_burst,
    }
    for sign, shows in signs.items():
        if shows.any():
            others = f" and {shows.sum() - 1} more" if shows.sum() > 1 else ""
            reasons.append(f"{sign} in {series.channels[shows.argmax()]}{others}")
    if _shifts(_couplings(series, length), _CORRELATION_SHIFT, likeness).any():
        reasons.append("the coupling between channels changes")
    return reasons


def _groups(channels: int, frames: int) -> list[slice]:
    width = max(2_000_000 // frames, 1)
    return [slice(first, first + width) for first in range(0, channels, width)]


def _lines(series: Series, channels: slice) -> Array:
    """The frequencies, strongest first, of spectral peaks that are as narrow as the record allows.

    A fitted model takes a steady sinusoid in noise for a lightly damped mode.
    """
    record = max(series.records, key=lambda frames: frames.stop - frames.start)
    changes = np.diff(series.values[record, channels].T, axis=1)
    if (frames := changes.shape[1]) < 100:
        return np.zeros(0)
    power = np.abs(np.fft.rfft(np.nan_to_num(changes) * np.hanning(frames), axis=1)) ** 2
    offsets = np.abs(np.arange(-12, 13))
    background = convolve1d(power, (offsets > 2) / np.sum(offsets > 2), axis=1, mode="mirror")[:, 5:]
    power, frequency = power[:, 5:], np.fft.rfftfreq(frames, 1 / series.rate)[5:]
    of_levels = power / np.sin(np.pi * frequency / series.rate) ** 2
    share = np.maximum(*(part / (part.sum(axis=1, keepdims=True) + 1e-300) for part in (power, of_levels)))
    strength = np.sum(share * (share > _LINE_SHARE) * (power > _LINE_RATIO * background), axis=0)
    return frequency[np.argsort(-strength)[: np.count_nonzero(strength)]]


def _whitened(series: Series, channels: slice, length: int) -> tuple[Array, Array, Array]:
    """The whitened increments, the increments, and where both are known: each (channels, blocks, length)."""
    changes = np.diff(series.values[:, channels].T, axis=1, prepend=np.nan)
    changes[:, [record.start for record in series.records]] = np.nan
    known = np.isfinite(changes)
    changes = np.ascontiguousarray(np.where(known, changes - np.nanmean(changes, axis=1, keepdims=True), 0))
    changes /= np.maximum(np.abs(changes).max(axis=1, keepdims=True), 1e-300)
    frames, lags = changes.shape[1], np.arange(_LAGS + 1)
    products = np.stack([np.vecdot(changes[:, lag:], changes[:, : frames - lag]) for lag in lags], axis=1)
    toeplitz = products[:, np.abs(lags[1:, None] - lags[1:])] + 1e-9 * np.eye(_LAGS)
    weights = np.linalg.solve(toeplitz, products[:, 1:, None])
    white, usable = changes.copy(), known.copy()
    usable[:, :_LAGS] = False
    for lag in lags[1:]:
        white[:, lag:] -= weights[:, lag - 1] * changes[:, :-lag]
        usable[:, lag:] &= known[:, :-lag]
    shape = (len(white), _PARTS * _BLOCKS_IN_PART, length)
    white, changes, usable = (
        (values * usable)[:, : shape[1] * length].reshape(shape) for values in (white, changes, usable)
    )
    for values in (white, changes):  # a block's own slope is drift
        values -= usable * (values.sum(axis=2) / np.maximum(usable.sum(axis=2), 1))[..., None]
    return white, changes, usable


def _couplings(series: Series, length: int) -> Array:
    """The correlation (blocks, pairs) of some channels with each other, in the same frame and a frame apart."""
    every = -(-len(series.channels) // _PAIRED_CHANNELS)
    white = _whitened(series, slice(None, None, every), length)[0].swapaxes(0, 1)
    size = np.linalg.norm(white, axis=2, keepdims=True)
    white = white / np.where(size > 0, size, np.nan)
    pairs = white @ white.swapaxes(1, 2), white[..., 1:] @ white[..., :-1].swapaxes(1, 2)
    return np.hstack(pairs).reshape(len(white), -1)


def _by_block(series: Series, channels: slice, length: int) -> Array:
    """The whitened increments' variance and correlation, and the increments' own variance: (3, blocks, channels)."""
    white, changes, usable = _whitened(series, channels, length)
    power, count = np.vecdot(white, white) + 1e-300, usable.sum(axis=2)
    correlation, amplitude = np.vecdot(white[..., 1:], white[..., :-1]) / power, np.vecdot(changes, changes) + 1e-300
    statistics = np.stack([power / np.maximum(count, 1), correlation, amplitude / np.maximum(count, 1)])
    is_thin = (count < count.max(axis=1, keepdims=True) / 4) & (count.max(axis=1, keepdims=True) > 0)
    return np.where(is_thin, np.nan, statistics).swapaxes(1, 2)


def _shifts(statistic: Array, least: float, likeness: float = 1.0) -> Array:
    """For each channel, whether `statistic` (blocks, channels) differs between the record's parts: an F test."""
    blocks = np.ma.masked_invalid(statistic).reshape(_PARTS, _BLOCKS_IN_PART, -1)
    means, counts = blocks.mean(axis=1), blocks.count(axis=1)
    parts = (counts > 0).sum(axis=0)
    between_freedom, within_freedom = np.maximum(parts - 1, 1), np.maximum(counts.sum(axis=0) - parts, 1)
    between = (counts * (means - blocks.mean(axis=(0, 1))) ** 2).sum(axis=0) / between_freedom
    within = ((blocks - means[:, None]) ** 2).sum(axis=(0, 1)) / within_freedom
    limit = fdtri(between_freedom, within_freedom, 1 - _FALSE_ALARM / statistic.shape[1])
    return np.ma.filled((between > limit * likeness * within) & (means.max(axis=0) - means.min(axis=0) > least), False)
