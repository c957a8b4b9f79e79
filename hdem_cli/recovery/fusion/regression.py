"""Each SCADA bus as a linear filter of the PMUs, pooled over windows.

A bus is a weighted mean of the PMUs in the same frame, plus lagged copies of their main motions under a prior that
fades with lag. The error has a free level in each window, may be correlated from scan to scan, and may grow with
the motion. Those two matters and the two priors' strengths are averaged by marginal likelihood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import lapack
from scipy.ndimage import uniform_filter1d

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.scans import ScanTable
from hdem_cli.recovery.common.window import Window

LAGS_SECONDS = np.array([0.067, 0.13, 0.2, 0.3, 0.4, 0.53, 0.67, 0.87, 1.1, 1.4, 1.8, 2.3])
FADE_SECONDS = 1.3
LAGGED_COMPONENTS = 3
GROWTH = 0.1  # of the error with the PMUs' motion, in a disturbance
ERRORS = ((0.0, GROWTH), (0.6, GROWTH), (0.0, 0.0), (0.6, 0.0), (0.88, 0.0))  # correlation, growth
# Prior variance of each part of the prediction over that of the error: same frame, lagged.
STRENGTHS = tuple(product((1.0, 30.0, 1000.0), (1e-3, 0.3, 3.0, 30.0)))
BUSES_AT_ONCE = 500
PILOT_CLOCKS, PILOT_BUSES = 5, 200  # try every setting until either is reached
KEPT_SETTINGS = 3


@dataclass(frozen=True)
class Features:
    axes: Array  # (pmus, k), to the components that are lagged
    rate: float

    @classmethod
    def of(cls, windows: Sequence[Window]) -> "Features":
        covariance = np.mean([w.deviation.T.astype(float) @ w.deviation / w.length for w in windows], axis=0)
        scale = np.sqrt(covariance.diagonal()) + 1e-9
        power, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
        strongest = slice(-LAGGED_COMPONENTS, None)
        axes = axes[:, strongest] * (power[strongest].clip(0) + 1e-6) ** -0.125 / scale[:, None]
        # The lagged part is given the same size as one PMU's motion.
        axes *= np.sqrt(covariance.diagonal().mean() / (np.trace(axes.T @ covariance @ axes) + 1e-300))
        return cls(axes.astype(np.float32), windows[0].rate)

    def at(self, window: Window, frames: Array) -> Array:
        """(frames, pmus + lagged)."""
        lags = np.concatenate([LAGS_SECONDS, -LAGS_SECONDS])
        prior = np.exp(-np.abs(lags) / FADE_SECONDS)
        prior = (prior / np.linalg.norm(prior)).astype(np.float32)
        sources = (frames[:, None] + np.rint(lags * self.rate).astype(int)).clip(0, window.length - 1)
        lagged = np.take(window.deviation @ self.axes, sources, axis=0) * prior[:, None]
        return np.hstack([window.deviation[frames], lagged.reshape(len(frames), -1)])


@dataclass(frozen=True)
class Rows:
    """Every sampled reading with its features. Tables are (windows, readings, buses)."""

    features: Array  # (instants, k)
    motion: Array  # (instants,), the PMUs' mean square deviation around each, in units of the noise
    instant: Array
    value: Array
    valid: Array
    clocks: list[Array]
    pmus: int
    noise: float

    def weight(self, growth: float) -> Array:
        """One over the standard deviation of an error that is noise, plus `growth` times the motion."""
        return 1 / (self.noise * np.sqrt(1 + growth**2 * self.motion))

    @classmethod
    def of(cls, windows: Sequence[Window], features: Features, noise: float) -> "Rows":
        shape = (len(windows), max(len(w.own_scans.frame) for w in windows), windows[0].scans.frame.shape[1])
        instant, value, valid = np.zeros(shape, int), np.zeros(shape), np.zeros(shape, bool)
        blocks, motions, total = [], [], 0
        for row, window in enumerate(windows):
            scans = window.own_scans
            used = np.zeros(window.length, bool)
            used[scans.frame] = True
            frames = np.flatnonzero(used)
            cells = (row, slice(len(scans.frame)))
            instant[cells], value[cells], valid[cells] = (
                (total + used.cumsum() - 1)[scans.frame],
                scans.value,
                scans.valid,
            )
            size = uniform_filter1d((window.deviation**2).mean(axis=1), round(window.rate / 2) + 1).clip(0)
            blocks.append(features.at(window, frames))
            motions.append((size[frames] + size.mean()) / noise**2)
            total += len(frames)
        flat = [cells.reshape(shape[0] * shape[1], shape[2]) for cells in (instant, value, valid, instant)]
        clocks = ScanTable(*flat).clocks
        clocks = [part for buses in clocks for part in np.array_split(buses, 1 + len(buses) // BUSES_AT_ONCE)]
        return cls(np.vstack(blocks), np.concatenate(motions), instant, value, valid, clocks, len(features.axes), noise)

    def normal_equations(self, buses: Array, correlation: float, growth: float, columns: int | None = None) -> "Normal":
        """For buses on one clock, less the PMUs' plain mean, which is the prior's centre."""
        instant, valid = self.instant[..., buses[0]], self.valid[..., buses[0]]
        features = self.features[instant, :columns].astype(float)
        targets = self.value[..., buses] - features[..., : self.pmus].mean(axis=-1, keepdims=True)
        data = np.concatenate([np.ones((*valid.shape, 1)), features, targets], axis=-1)
        if correlation:
            data[:, 1:] -= correlation * data[:, :-1]
            data[:, 0] *= np.sqrt(1 - correlation**2)
        weight = self.weight(growth)[instant]
        data *= (weight * valid)[..., None]
        length = np.linalg.norm(data[..., :1], axis=1, keepdims=True)
        level = data[..., :1] / np.maximum(length, 1e-300)
        data = (data - level @ (level.swapaxes(1, 2) @ data)).reshape(-1, data.shape[-1])
        design, targets = data[:, 1 : -len(buses)], data[:, -len(buses) :]
        seen = valid.any(axis=1)
        return Normal(
            gram=design.T @ design,
            moments=design.T @ targets,
            squares=(targets**2).sum(axis=0),
            freedom=int(valid.sum() - seen.sum()),
            log_volume=2 * (np.log(length[seen]).sum() - np.log(weight[valid]).sum())
            - seen.sum() * np.log(1 - correlation**2),
        )


@dataclass(frozen=True)
class Normal:
    gram: Array
    moments: Array
    squares: Array
    freedom: int
    log_volume: float  # what the error's covariance and the free levels add to the log determinant


def fit_weights(rows: Rows) -> tuple[Array, Array]:
    """The weights (features, buses), and the mean leverage of each bus's readings."""
    leverage = np.zeros(rows.value.shape[2])
    weights = np.zeros((rows.features.shape[1], rows.value.shape[2]))
    settings = [(*error, *strengths) for error in ERRORS for strengths in STRENGTHS]
    votes = np.zeros(len(settings))
    piloting = True
    for number, buses in enumerate(rows.clocks):
        if piloting and (number == PILOT_CLOCKS or votes.sum() >= PILOT_BUSES):
            ranked = [settings[index] for index in np.argsort(-votes)]
            settings, piloting = [setting for setting in ranked if setting[:2] == ranked[0][:2]][:KEPT_SETTINGS], False
        fits, evidence, leverages = map(np.array, zip(*_fits(rows, buses, settings), strict=True))
        share = np.exp(evidence - evidence.max(axis=0))
        share /= share.sum(axis=0)
        weights[:, buses], leverage[buses] = np.einsum("sfb,sb->fb", fits, share), leverages @ share
        if piloting:
            votes += share.sum(axis=1)
    weights[: rows.pmus] += 1 / rows.pmus
    return weights, leverage


def _fits(rows: Rows, buses: Array, settings: Sequence[tuple[float, ...]]) -> Iterator[tuple[Array, Array, float]]:
    """For each setting, the posterior mean, the log evidence with the error's variance integrated out, the leverage."""
    normals = {error: rows.normal_equations(buses, error[0], error[1]) for error in {s[:2] for s in settings}}
    motion = (rows.features[:, : rows.pmus] ** 2).mean(axis=1)
    sizes = {growth: np.mean(motion * rows.weight(growth) ** 2) + 0.1 for _, growth in normals}
    is_lagged = np.arange(rows.features.shape[1]) >= rows.pmus
    for correlation, growth, same_frame, lagged in settings:
        normal = normals[correlation, growth]
        prior = np.where(is_lagged, lagged, same_frame / rows.pmus) / sizes[growth]
        root, fit, _ = lapack.dposv(normal.gram + np.diag(1 / prior), normal.moments)
        left = np.maximum(normal.squares - (fit * normal.moments).sum(axis=0), 1e-9 * normal.squares + 1e-30)
        volume = 2 * np.log(root.diagonal()).sum() + np.log(prior).sum() + normal.log_volume
        learnt = len(prior) - np.sum(lapack.dtrtri(np.triu(root))[0] ** 2 / prior[:, None])
        yield fit, -0.5 * (normal.freedom * np.log(left) + volume), learnt / (normal.freedom + 1)
