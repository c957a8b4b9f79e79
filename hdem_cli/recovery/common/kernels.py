"""The ways a voltage can move between scans, as covariance functions over one window's frames."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.window import Window

DECAYS_SECONDS = (1.2, 3.3, 17.0)  # of the swings after a change
SWING_SECONDS = (0.14, 0.5)
DRIFT_PERIODS = (0.8, 3.0, 30.0)
BOOST = -0.33  # the power of its own variance by which each shape is scaled
KNOTS_PER_PERIOD = 4
MOST_SHAPES = 8


@dataclass(frozen=True)
class Linear:
    """Any combination of given waveforms."""

    waveforms: Array  # (frames, k)

    def between(self, left: Array, right: Array) -> Array:
        return self.waveforms[left] @ self.waveforms[right].swapaxes(-1, -2)

    def variance(self, frames: Array) -> Array:
        return (self.waveforms[frames] ** 2).sum(axis=-1)


@dataclass(frozen=True)
class Smooth:
    """A stationary process under an envelope."""

    envelope: Array  # (frames,)
    correlation: Array  # (frames,), by lag

    def between(self, left: Array, right: Array) -> Array:
        lag = np.abs(left[..., :, None] - right[..., None, :])
        return self.correlation[lag] * self.envelope[left][..., :, None] * self.envelope[right][..., None, :]

    def variance(self, frames: Array) -> Array:
        return self.envelope[frames] ** 2


@dataclass(frozen=True)
class Kernels:
    """Parts of unit mean variance, and recipes that mix them. The first part is shaped like the PMUs' motion."""

    shapes: Linear
    others: tuple[Linear | Smooth, ...]
    many: Array  # (recipes, parts), for a few important series
    few: Array  # (recipes, parts), for every bus
    knots: Array  # frames between which all parts but the first are nearly straight

    @property
    def parts(self) -> tuple[Linear | Smooth, ...]:
        return (self.shapes, *self.others)


def kernels_for(window: Window, pmu_noise: Array) -> Kernels:
    frames = np.arange(window.length, dtype=float)
    always = np.ones(window.length)
    steps = Linear(_unit(np.array(window.changes).reshape(-1, window.length).T))
    drifts = [Smooth(always, np.exp(-frames / (periods * window.period))) for periods in DRIFT_PERIODS]
    smooth = [Smooth(always, _matern(frames / (window.period / 3))), *drifts]
    for decay in DECAYS_SECONDS if window.changes else ():
        ages = np.maximum(frames - np.array(window.change_frames)[:, None], 0) / window.rate
        envelope = (np.array(window.changes) * (np.exp(-ages / decay) + 0.03)).sum(axis=0)
        smooth += [Smooth(_unit(envelope), _matern(frames / (length * window.rate))) for length in SWING_SECONDS]
    choose = np.eye(len(smooth))
    step_shares = (0.03, 1) if window.changes else (0,)
    many = [[a, b, *(c * one)] for a, b, c, one in product((0.03, 1), step_shares, (0.02, 0.2, 1), choose)]
    few = [[0.03, 0.03, *one] for one in choose[:8]]
    few += [[0.001, 0, *choose[3]], [1, 0.03, *(0.1 * choose[2])], [1, 0.03, *choose[2]]]
    if window.changes:
        few += [[0.03, 1, *(0.01 * choose[7])], [0.5, 1, *(0.2 * choose[6])]]
    shapes = Linear(_unit(_shapes(window.deviation / pmu_noise)))
    return Kernels(shapes, (steps, *smooth), np.array(many), np.array(few), _knots(window))


def _matern(lag: Array) -> Array:
    return (1 + lag) * np.exp(-np.minimum(lag, 200))


def _unit(waveforms: Array) -> Array:
    return waveforms / np.sqrt((waveforms**2).sum() / len(waveforms) + 1e-300)


def _shapes(whitened: Array) -> Array:
    """The PMUs' main motions, the weak ones boosted."""
    power, axes = np.linalg.eigh(whitened.T @ whitened / len(whitened))
    return whitened @ (axes * (np.maximum(power, 0) + 0.05) ** BOOST)[:, -MOST_SHAPES:]


def _knots(window: Window) -> Array:
    spacing = max(window.period / KNOTS_PER_PERIOD, 1)
    first = window.scans.rounds[0] % spacing if window.scans.rounds.size else 0
    after = 2 ** np.arange(1, 2 + int(np.log2(spacing)))
    near_cuts = window.cuts[:, None] + np.concatenate([[-1, 0], after])
    knots = np.concatenate([np.arange(first, window.length, spacing).round(), near_cuts.ravel(), [0, window.length]])
    return np.unique(knots.clip(0, window.length - 1)).astype(int)


def interpolation_weights(knots: Array, frames: Array) -> Array:
    """(frames, knots): straight lines between knots, as a matrix."""
    position = np.interp(frames, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(position[:, None] - np.arange(len(knots))), 0).astype(np.float32)
