"""Every bus outside faults: a method's guess from the PMUs, corrected by what the scans say it missed.

What it missed is split into spatial patterns, which average the noise of many buses, and a remainder for each bus.
Both are carried from scan to scan by Gaussian processes.
"""

from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.carry import carry
from hdem_cli.recovery.common.kernels import interpolation_weights, kernels_for
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.patterns import principal_axes
from hdem_cli.recovery.common.scans import ScanTable
from hdem_cli.recovery.common.window import LEAST_PRESENT, Window

MOST_MOVING_PATTERNS = 32
MOST_LEVEL_PATTERNS = 50
RELATIVE_ERROR = 0.015  # of a bus's deviation: a large one is not quite linear in what the PMUs show


@dataclass(frozen=True)
class Guess:
    """Deviations from the level, as features @ weights. Outputs are the SCADA buses, then any unmeasured ones."""

    features: Array  # (frames, k)
    weights: Array  # (k, outputs)
    missed: Array  # (outputs, m), a square root of the covariance of its error
    own_variance: Array  # (outputs,), roughly, of error that no other bus shares
    widening: Array | float  # on the variance, because the guess was fitted to the same scans


@dataclass(frozen=True)
class Piece:
    """One window's answer for the outputs, in relative terms."""

    features: Array
    weights: Array
    knots: Array
    at_knots: Array
    variance: Array

    def at(self, frames: Array) -> tuple[Array, Array]:
        """Mean and variance, at increasing frames of the window."""
        near = slice(max(np.searchsorted(self.knots, frames[0]) - 1, 0), np.searchsorted(self.knots, frames[-1]) + 1)
        lines = interpolation_weights(self.knots[near], frames)
        mean = np.hstack([self.features[frames], lines]) @ np.vstack([self.weights, self.at_knots[near]])
        return mean, lines @ self.variance[near]

    def at_readings(self, scans: ScanTable) -> Array:
        buses = scans.value.shape[1]
        return _at_readings(scans, self.features, self.weights[:, :buses], self.knots, self.at_knots[:, :buses])


def solve_window(window: Window, guess: Guess, levels: Levels) -> Piece:
    scans, pmus = window.scans, len(window.pmu_level)
    noise, buses = levels.noise[pmus:], scans.value.shape[1]
    level = levels.expected(window)
    left = scans.holding((scans.value - level - scans.sample(guess.features, guess.weights[:, :buses])) / noise)
    kernels = kernels_for(window, levels.noise[:pmus])

    patterns, expected = _patterns(guess.missed, levels.patterns, noise)
    axes = patterns[:buses] / noise[:, None]
    level_variance = ((levels.patterns.T @ axes) ** 2).sum(axis=0) + levels.own_variance @ axes**2
    shared = carry(_project(left, axes, window.cuts), kernels, kernels.many, level_variance, expected)

    shapes = kernels.shapes.waveforms
    taken = _at_readings(left, shapes, shared.on_shapes @ axes.T, kernels.knots, shared.at_knots @ axes.T)
    left = left.holding(left.value - taken)
    own = carry(left, kernels, kernels.few, levels.own_variance, guess.own_variance[:buses] / noise**2)

    on_shapes, at_knots = shared.on_shapes @ patterns.T, shared.at_knots @ patterns.T
    variance = shared.variance @ (patterns**2).T
    on_shapes[:, :buses] += own.on_shapes * noise
    at_knots[:, :buses] += own.at_knots * noise
    features = np.hstack([guess.features, shapes], dtype=np.float32)
    weights = np.vstack([guess.weights, on_shapes], dtype=np.float32)
    variance[:, :buses] += own.variance * noise**2
    variance[:, buses:] += guess.own_variance[buses:]
    variance += (RELATIVE_ERROR * (features[kernels.knots] @ weights + at_knots)) ** 2
    at_knots[:, :buses] += level
    return Piece(features, weights, kernels.knots, at_knots.astype("f4"), (variance * guess.widening).astype("f4"))


def _patterns(missed: Array, level_patterns: Array, noise: Array) -> tuple[Array, Array]:
    """(outputs, k) patterns, orthonormal on the SCADA buses in units of noise, and how much each should move."""
    buses = len(noise)
    variances, mixtures = principal_axes(missed[:buses] / noise[:, None], MOST_MOVING_PATTERNS, 0.003)
    moving = missed @ mixtures
    axes = moving[:buses] / noise[:, None]
    rest = level_patterns - axes @ (axes.T @ level_patterns)
    standing = rest @ principal_axes(rest, MOST_LEVEL_PATTERNS, 0.01)[1] * noise[:, None]
    patterns = np.hstack([moving, np.pad(standing, ((0, len(missed) - buses), (0, 0)))])
    return patterns, np.pad(variances, (0, standing.shape[1]))


def _project(left: ScanTable, axes: Array, cuts: Array) -> ScanTable:
    """The size of each pattern at each whole scan. Buses on other clocks are interpolated to it."""
    values, present = left.at(left.rounds, cuts)
    whole = present.sum(axis=1) >= LEAST_PRESENT * len(axes)
    if not whole.any():
        nothing = np.zeros((1, axes.shape[1]), int)
        return ScanTable(nothing, nothing * 1.0, nothing > 0, nothing)
    sizes = values[whole] @ axes
    frames = np.broadcast_to(left.rounds[whole, None], sizes.shape)
    return ScanTable(frames, sizes, np.ones(sizes.shape, bool), frames)


def _at_readings(scans: ScanTable, features: Array, weights: Array, knots: Array, at_knots: Array) -> Array:
    """features @ weights, plus straight lines through `at_knots`, at each reading."""
    position = np.interp(scans.frame, knots, np.arange(len(knots)))
    before = position.astype(int)
    ends = [np.take_along_axis(at_knots, row, axis=0) for row in (before, np.minimum(before + 1, len(knots) - 1))]
    return scans.sample(features, weights) + (ends[0] + (position - before) * (ends[1] - ends[0]))
