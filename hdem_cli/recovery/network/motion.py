"""Every bus between faults, guessed from the PMUs through the patterns that the network allows.

The patterns: each machine's voltage and angle; scatter in the loads; and, after a fault, the machines' swing in
proportion to the sag that each felt. How much each moves in a window is fitted to its scans by automatic relevance
determination.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from hdem_cli.grid.impedance import Impedance
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.edges import Fault
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.time_model import Guess
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.network.trips import Explanations, TripFinder, explain_steps

MOST_MACHINES = 200
SHARES = np.array([1.0, 0.5, 0.2, 3.0])  # of the motion, at first: voltages, angles, loads, swing
PASSES = 5
SHRINKAGE = 0.15  # the weight of its group in a pattern's variance, against one for a pattern fully seen
PMU_LEFT = 0.02  # share of the noise's variance that denoising leaves
PMU_ERROR = 1e-4  # share of a PMU's motion that no pattern explains
OWN_ERROR = 0.001  # share of the PMUs' motion's variance


def machine_patterns(impedance: Impedance, bus: Array, depths: Sequence[Array]) -> tuple[Array, Array]:
    """The buses of the machines that matter most, and (columns, 2 machines): their voltages', then angles' effect."""
    grid = impedance.elements
    felt = np.abs(np.reshape(depths, (-1, grid.network.size))[:, grid.machine_buses]).max(axis=0, initial=0)
    machines = np.argsort(-np.abs(impedance.admittance[grid.branches :]) * (felt + 0.01))[:MOST_MACHINES]
    response = impedance.relative(impedance.machine_response(machines))[:, bus]
    return grid.machine_buses[machines], np.vstack([response.real, response.imag]).T


@dataclass(frozen=True)
class Physics:
    """Columns are the PMUs, then the outputs."""

    machine_buses: Array
    machines: Array  # (columns, 2 machines)
    loads: Array  # (columns, k)
    finder: TripFinder
    depths: Mapping[Fault, Array]  # at every bus of the network
    trusted: Array  # (pmus,)


@dataclass(frozen=True)
class Moves:
    """What a window's scans show."""

    explained: list[Explanations | None]  # for each change
    steps: Array  # (changes, columns), the expected shape of each
    rest: Array  # (scans, channels): whole scans after the onset, less those steps, in units of noise


def _moves(window: Window, physics: Physics, levels: Levels) -> Moves:
    noise, columns, level = levels.noise, len(physics.machines), levels.refined(window)
    explained = explain_steps(window, levels, level, physics.finder)
    steps = np.zeros((len(window.changes), columns))
    for number, found in enumerate(explained):
        if found:
            steps[number] = found.probability[found.likeliest] @ found.shapes
    rounds = window.scans.rounds
    rounds, rest = window.snapshots(rounds[rounds >= min([window.onset, *rounds[-2:]])], level)
    rest -= np.reshape(window.changes, (-1, window.length))[:, rounds].T @ steps[:, : len(noise)]
    rest[:, : len(physics.trusted)] *= physics.trusted
    return Moves(explained, steps, rest / noise)


class Motion:
    def __init__(self, physics: Physics, windows: Sequence[Window], levels: Levels) -> None:
        self._physics, self._levels = physics, levels
        self._sampled = {window.frames.start: _moves(window, physics, levels) for window in windows}
        self._patterns = np.hstack([physics.machines, physics.loads])
        self._whitened = self._patterns[: len(levels.noise)] / levels.noise[:, None]
        self._gram = self._whitened.T @ self._whitened
        machines = len(physics.machine_buses)
        self._group = np.repeat(np.arange(3), [machines, machines, physics.loads.shape[1]])

    def moves(self, window: Window) -> Moves:
        return self._sampled.get(window.frames.start) or _moves(window, self._physics, self._levels)

    def __call__(self, window: Window) -> Guess:
        moves, pmus = self.moves(window), len(window.pmu_level)
        noise = self._levels.noise[:pmus, None]
        factor = self._factor(window, moves)
        seen = factor[:pmus] / noise * self._physics.trusted[:, None]
        covariance = seen @ seen.T
        covariance += np.diag(PMU_LEFT + PMU_ERROR * covariance.diagonal())
        inverse_root = np.linalg.inv(np.linalg.cholesky(covariance))
        seen = inverse_root @ seen
        missed = factor[pmus:]
        told = missed @ seen.T
        gain = (told @ inverse_root).T / noise
        # Times a square root of I - seen.T @ seen, the share of each pattern that the PMUs leave unknown.
        known, axes = np.linalg.eigh(seen @ seen.T)
        missed -= told @ ((axes / (1 + np.sqrt((1 - known).clip(0)))) @ axes.T @ seen)
        features = np.column_stack([window.deviation, *window.changes])
        weights = np.vstack([gain, moves.steps[:, pmus:] - moves.steps[:, :pmus] @ gain])
        own = np.full(len(missed), OWN_ERROR * np.mean(window.deviation**2))
        return Guess(features, weights, missed, own, widening=1 + 1 / len(self._sampled))

    def _factor(self, window: Window, moves: Moves) -> Array:
        """(columns, k): a square root of the covariance of the window's motion."""
        physics, count = self._physics, self._patterns.shape[1]
        felt = [physics.depths[fault][physics.machine_buses] for fault in window.faults if fault in physics.depths]
        machines = len(physics.machine_buses)
        swings = np.zeros((count, 2 * len(felt)))
        for number, depth in enumerate(felt):
            swings[:machines, 2 * number] = swings[machines : 2 * machines, 2 * number + 1] = depth
        across = self._gram @ swings
        gram = np.block([[self._gram, across], [across.T, swings.T @ across]])
        projections = moves.rest @ self._whitened
        group = np.concatenate([self._group, np.full(swings.shape[1], 3)])
        power = np.bincount(group, gram.diagonal(), len(SHARES))[group] + 1e-30
        at_pmus = np.mean((window.deviation / self._levels.noise[: len(window.pmu_level)]) ** 2)
        at_scans = np.sum(moves.rest**2) / max(moves.rest.size, 1) - 1
        excess = max(max(at_scans, at_pmus / 2) * len(self._whitened), 0.5)
        first = SHARES[group] / SHARES.sum() * excess / power
        spread = np.sqrt(_relevance(gram, np.hstack([projections, projections @ swings]), first, group))
        factor = np.hstack([self._patterns, self._patterns @ swings])
        factor *= spread
        return factor


def _relevance(gram: Array, projections: Array, first: Array, group: Array) -> Array:
    """Each pattern's variance by MacKay's updates, shrunk towards its group's. `projections` is (scans, patterns)."""
    if not len(projections):
        return first
    variance, usual = first, first
    for _ in range(PASSES):
        spread = np.sqrt(variance)
        precision = gram * np.outer(spread, spread)
        np.fill_diagonal(precision, 1 + precision.diagonal() * (1 + 1e-9))  # the jitter scales with noise-free data
        lower = lapack.dpotrf(precision, lower=True)[0]
        inverse = lapack.dtrtri(lower, lower=True)[0]
        learnt = (1 - (inverse**2).sum(axis=0)).clip(0)
        fitted = (((projections * spread) @ inverse.T @ inverse) ** 2).mean(axis=0) * variance
        ratio = (np.bincount(group, fitted / (usual + 1e-300)) + 0.3) / (np.bincount(group, learnt) + 0.3)
        usual = usual * ratio.clip(0.05, 5)[group]
        variance = (fitted + SHRINKAGE * usual) / (learnt + SHRINKAGE)
    return variance
