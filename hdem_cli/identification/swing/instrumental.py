"""A cheaper criterion for a large grid in which every bus has both channels.

    residual[t] = reading[t+1] - transition reading[t]

is uncorrelated with reading[t-1], whatever the sensor noise. The cost is the weighted square of that correlation.
It needs three moment matrices, taken once, where the likelihood needs a pass through the record at every step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, inv, lu_factor, lu_solve, solve_triangular

from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.windows import Windows
from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class Moments:
    """Of reading[t] and of reading[t+1] with the whitened reading[t-1], as differences."""

    present: Array
    following: Array
    windows: Windows

    @classmethod
    def of(cls, windows: Windows) -> "Moments":
        size = windows.values.shape[-1]
        sums = np.zeros((3, size, size))
        for earlier, present, following in _triples(windows, windows.count):
            for total, signal in zip(sums, (earlier, present, following), strict=True):
                total += signal.T @ earlier
        root = cholesky(sums[0], lower=True)
        present, following = (solve_triangular(root, total.T, lower=True).T for total in sums[1:])
        return cls(present, following, windows)


@dataclass(frozen=True)
class Instrumental:
    layout: Layout
    moments: Moments
    weights: Array  # the inverse covariance of the residuals' differences
    diffusion: Array  # the log of power noise / inertia^2 at each bus
    diffusion_precision: Array
    sensor_noise: Array  # variances, which are no part of this criterion's unknowns

    @classmethod
    def at(cls, layout: Layout, moments: Moments, unknowns: Array, most_windows: int) -> "Instrumental":
        """With the noises that the residuals of the model `unknowns` show, in up to `most_windows`."""
        swing, buses = layout.swing(unknowns), layout.graph.size
        discrete = swing.discretise(layout.step)
        transition = discrete.transition
        squares, sensors, frames = _residual_noise(layout, moments.windows, transition, most_windows)
        by_state = sensors[np.argsort(layout.states)]
        process = squares[buses:] - (by_state + transition**2 @ by_state)[buses:]
        process = np.maximum(process, 0.05 * squares[buses:])
        growth = process / discrete.covariance.diagonal()[buses:]
        scale = np.sqrt(np.tile(growth, 2))
        # Sensor noise enters twice, a frame apart, and the two cancel as far as each state stays where it is.
        coupling = transition - np.diag(transition.diagonal())
        covariance = discrete.covariance * np.outer(scale, scale) + (coupling * by_state) @ coupling.T
        covariance[np.diag_indices(2 * buses)] += by_state * np.maximum(1 - transition.diagonal() ** 2, 0)
        observation = sparse.csr_array(layout.observation)
        weights = inv(observation @ (observation @ covariance).T, assume_a="pos")
        precision = frames / 4 * (process / squares[buses:]) ** 2
        return cls(layout, moments, weights, np.log(growth * swing.noise / swing.inertia**2), precision, sensors)

    @cached_property
    def _regressors(self) -> Array:
        return self.layout.about_means(self.moments.present.T).T[np.argsort(self.layout.states)]

    @cached_property
    def _rows(self) -> sparse.csr_array:
        return sparse.eye_array(self.layout.power_noise.stop, format="csr")

    @cached_property
    def _to_diffusion(self) -> sparse.csr_array:
        return self._rows[self.layout.power_noise] - 2 * self._rows[self.layout.inertia]

    def with_measured_noise(self, unknowns: Array) -> Array:
        return np.concatenate(
            [unknowns[: self.layout.susceptance.stop], self.diffusion + 2 * unknowns[self.layout.inertia]]
        )

    def evaluate(self, unknowns: Array) -> tuple[float, Array]:
        layout, windows = self.layout, self.moments.windows
        swing = layout.swing(unknowns)
        discrete = swing.discretise(layout.step)
        transition, observation = discrete.transition, sparse.csr_array(layout.observation)
        correlation = self.moments.following - observation @ transition @ self._regressors
        weighted = self.weights @ correlation
        # The same correction for the trends as in the likelihood, less its first lag.
        taken = windows.terms * windows.count
        identity = np.eye(len(transition))
        factors = lu_factor(np.exp(taken / windows.counted.sum()) * identity - transition)
        cost = np.sum(correlation * weighted) / 2
        cost += taken * (np.log(np.abs(factors[0].diagonal())).sum() + transition.trace())
        by_transition = (
            taken * (identity - lu_solve(factors, identity).T) - observation.T @ weighted @ self._regressors.T
        )
        off = self._to_diffusion @ unknowns - self.diffusion
        pull = self.diffusion_precision * off
        return float(cost + off @ pull / 2), layout.gradient(swing, discrete, by_transition) + pull @ self._to_diffusion

    def information(self, unknowns: Array) -> Array:
        """As in a regression of each bus's acceleration on its frequency and the angles across its lines."""
        layout, graph = self.layout, self.layout.graph
        swing, index = layout.swing(unknowns), np.arange(layout.size)
        response = swing.injection_response(swing.discretise(layout.step).transition, layout.step)
        response = sparse.csr_array(layout.observation) @ response
        flows = swing.susceptance[:, None] * (graph.incidence @ self._regressors[: graph.size])
        # Each force on a bus: its bus, its value, and the unknown that it grows with. Each shrinks as inertia grows.
        bus = np.concatenate([np.arange(graph.size), graph.source, graph.target])
        forces = np.vstack([swing.damping[:, None] * self._regressors[graph.size :], flows, -flows])
        own = np.concatenate([index[layout.damping], index[layout.susceptance], index[layout.susceptance]])
        slopes = self._rows[own] - self._rows[bus]
        shared = (response.T @ self.weights @ response)[np.ix_(bus, bus)] * (forces @ forces.T)
        of_diffusion = self._to_diffusion.T @ sparse.diags_array(self.diffusion_precision) @ self._to_diffusion
        return slopes.T @ (slopes.T @ shared).T + of_diffusion.toarray()

    def misfit(self, unknowns: Array) -> float:
        transition = self.layout.swing(unknowns).discretise(self.layout.step).transition
        correlation = self.moments.following - self.layout.observation @ transition @ self._regressors
        return float(np.mean(correlation * (self.weights @ correlation)))


def _triples(windows: Windows, most: int) -> Iterator[tuple[Array, Array, Array]]:
    """For each of up to `most` windows, the readings before, at and after each frame."""
    for index in range(0, windows.count, -(-windows.count // most)):
        values, counted = windows.values[:, index], windows.counted[:, index]
        frames = np.flatnonzero(counted[:-2] & counted[1:-1] & counted[2:])
        yield values[frames], values[frames + 1], values[frames + 2]


def _residual_noise(layout: Layout, windows: Windows, transition: Array, most: int) -> tuple[Array, Array, int]:
    """Each state's mean square residual, each channel's noise variance, and the frames that gave them.

    A frame's sensor noise is all that the residuals forwards to it and backwards to it share.
    """
    forwards, backwards = (matrix.T.astype(np.float32) for matrix in (transition, inv(transition)))
    sums, frames = np.zeros((3, len(transition))), 0
    order = np.argsort(layout.states)
    for triple in _triples(windows, most):
        earlier, present, following = (layout.about_means(part)[:, order] for part in triple)
        ahead, behind = present - earlier @ forwards, present - following @ backwards
        sums += [np.einsum("ts,ts->s", *pair) for pair in ((ahead, ahead), (ahead, behind), (behind, behind))]
        frames += len(present)
    squares, shared, _ = sums / frames
    sensors, doubt = shared[layout.states], (sums[0] * sums[2] / frames**3)[layout.states]
    # One level for each kind of channel, but for those that clearly differ from it.
    for side in (layout.is_angle, ~layout.is_angle):
        level = max(np.average(sensors[side], weights=1 / doubt[side]), 0.1 * np.sqrt(doubt[side].min()))
        sensors[side] = np.where(sensors[side] - level > 4 * np.sqrt(doubt[side]), sensors[side], level)
    return squares, sensors, frames
