"""The noise of each SCADA point, from its changes while the PMUs were quiet."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.changes import Changes, unexplained
from hdem_cli.recovery.common.pmu import LEAST_NOISE, median_or
from hdem_cli.recovery.common.scans import ScanStream

FEWEST_PAIRS, ENOUGH_PAIRS = 8, 30
ENOUGH_BUSES = 40
UNKNOWN_NOISE = 1e-3  # for a point with too few readings to tell, when no other has enough either


@dataclass(frozen=True)
class ScanNoise:
    deviation: Array  # (buses,), of everything that differs independently from scan to scan
    unseen: Array  # (buses,), the variance of the part that is true motion, or lost in a deadband


def estimate_scan_noise(changes: Changes, scans: ScanStream) -> ScanNoise:
    change = np.diff(changes.value) / scans.reference[:, None]
    frames, paired = changes.frames(changes.time - scans.delay)
    change = np.where(paired, change, 0)
    by_component = _motion(changes, round(scans.period))
    motion = by_component.mean(axis=1)
    activity = np.where(paired, np.maximum(motion[frames[:, 1:]], motion[frames[:, :-1]]), np.inf)
    rank = np.clip(paired.sum(axis=1) // 12, FEWEST_PAIRS, change.shape[1]) - 1
    threshold = np.sort(activity)[np.arange(len(rank)), rank]
    quiet = paired & (activity <= np.maximum(3 * threshold, 1.5)[:, None])
    if not quiet.any():
        return ScanNoise(np.full(len(change), UNKNOWN_NOISE), np.zeros(len(change)))

    count, fitted = quiet.sum(axis=1), changes.components.shape[1]
    regressed = count > 4 * fitted
    left = unexplained(change, np.diff(changes.components[frames], axis=1), quiet & regressed[:, None])
    left = _winsorised(left, quiet & (change != 0)) * quiet
    count = count - fitted * regressed
    variance = (left**2).sum(axis=1) / 2 / np.maximum(count, 1)
    white = _pooled(variance * _white_share(left, quiet, variance), count)
    if np.median(count) < ENOUGH_PAIRS and len(change) >= ENOUGH_BUSES and np.median(paired.sum(axis=1)) > FEWEST_PAIRS:
        beyond = _pooled(*_beyond_patterns(change, paired, np.sqrt(white)))
        white = beyond if np.median(beyond / white) < 1.5 else white

    repeated = (quiet & (change == 0)).sum(axis=1) / np.maximum(quiet.sum(axis=1), 1)
    hidden = repeated * _deadband(change) ** 2
    # The PMUs' main motion is regressed out, but their lesser ones show how much of the white part is motion too.
    lesser = np.median(by_component[frames[:, 1:][quiet][:5000]].mean(axis=0))
    fast = 2 * max(lesser - 1.5, 0) * np.mean(changes.pmu.noise**2) / len(changes.pmu.noise)
    moving = min(fast / np.median(white), 1)
    return ScanNoise(np.sqrt(white + hidden / 2), moving * white + hidden / 20)


def _motion(changes: Changes, period: int) -> Array:
    """(frames, components): how much the PMUs move from scan to scan around each frame; 1 for noise alone."""
    motion = np.zeros(changes.components.shape, np.float32)
    for record in changes.pmu.series.records:
        part = changes.components[record]
        lag = min(period, len(part) // 2)
        if lag:
            smooth = uniform_filter1d((part[lag:] - part[:-lag]) ** 2 / 2, max(lag // 4, 4), axis=0)
            motion[record] = np.pad(smooth, ((lag, 0), (0, 0)), mode="edge")
    return motion


def _winsorised(left: Array, counted: Array) -> Array:
    """A local step is not noise."""
    usual = median_or(np.where(counted, np.abs(left), np.nan).T, 0)[:, None]
    return np.clip(left, -5 * usual, 5 * usual)


def _beyond_patterns(change: Array, paired: Array, rough: Array) -> tuple[Array, Array]:
    """With few quiet scans, use them all, less the motions that many buses share. Returns variances and counts."""
    columns = np.flatnonzero(paired.mean(axis=0) > 0.3)[: 4 * ENOUGH_PAIRS]
    whitened, paired = change[:, columns] / rough[:, None], paired[:, columns]
    power, motions = np.linalg.eigh(whitened.T @ whitened)
    # Differences of white noise have up to twice their mean power, and a finite sample spreads that further.
    shared = motions[:, power > 8 * np.median(power)]
    left = _winsorised(whitened - whitened @ shared @ shared.T, paired & (whitened != 0)) * paired
    freedom = (paired.sum(axis=1) - shared.shape[1]).clip(1)
    return (left**2).sum(axis=1) / 2 / freedom * rough**2, freedom * paired.any(axis=1)


def _white_share(left: Array, quiet: Array, variance: Array) -> float:
    """White noise gives successive changes a correlation of -1/2, and a slow drift none."""
    both = quiet[:, 1:] & quiet[:, :-1] & (variance > 0)[:, None]
    if both.sum() < 50:
        return 1.0
    products = left[:, 1:] * left[:, :-1] / np.maximum(variance, 1e-300)[:, None]
    return float(np.clip(-1.1 * products[both].mean(), 0.05, 1))


def _pooled(variance: Array, count: Array) -> Array:
    """Shrink each variance towards the typical one, as far as its few readings warrant."""
    sampling = 3 / np.maximum(count, 1e-9)
    # The log of an estimated variance is biased low, and too low a noise is the worse mistake.
    logs = np.log(np.maximum(variance, LEAST_NOISE**2)) + sampling.clip(max=1) * (variance > LEAST_NOISE**2)
    known = count > 0
    centre = np.median(logs[known])
    spread = max(logs[known].var() - sampling[known].mean(), 0.2)
    return np.exp(centre + (logs - centre) * spread / (spread + sampling))


def _deadband(change: Array) -> Array:
    """A point reports no change smaller than its deadband. One that seldom reported is taken to be like the rest."""
    smallest = np.where(change != 0, np.abs(change), np.inf).min(axis=1)
    known = np.isfinite(smallest)
    if not known.any():
        return np.zeros(len(change))
    return np.where((change != 0).sum(axis=1) >= 20, smallest, np.minimum(smallest, np.quantile(smallest[known], 0.3)))
