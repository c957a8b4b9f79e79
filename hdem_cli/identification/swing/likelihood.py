"""Minus the log likelihood of the PMU differences, by a steady-state Kalman filter, and its exact gradient.

    cost = sum of error' precision error / 2 + frames log det(error covariance) / 2 - what the trends took

Taking k trend terms out of n frames biases an autoregression (Nickell, Econometrica 49, 1981). The last term undoes
that: it is the log determinant that the slowest frequencies would have added, read off the filter at z = exp(k / n).
"""

from dataclasses import dataclass

import numpy as np

from hdem_cli.grid.swing_discrete import Discretisation
from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.identification.riccati import accumulated
from hdem_cli.identification.swing.information import spectral_information
from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.windows import Windows, adjoints, innovations
from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class Likelihood:
    layout: Layout
    windows: Windows  # of the differences

    @property
    def frames(self) -> int:
        return int(self.windows.counted.sum())

    def information(self, unknowns: Array) -> Array:
        information = self.frames * spectral_information(self.layout, unknowns)
        information[self.layout.inertia, self.layout.inertia] += 1  # holds the common scale, along which all is flat
        return information

    def misfit(self, unknowns: Array) -> float:
        """How far the whitened errors are from independent: a chi-square over its degrees of freedom."""
        tuned = steady_filter(self.layout, self.layout.swing(unknowns).discretise(self.layout.step), unknowns)
        whiten = np.linalg.cholesky(tuned.innovation_precision).astype(np.float32)
        spread, memory = np.zeros((2, *whiten.shape))
        for batch in self.windows.batches():
            errors = batch.detrend(innovations(tuned, batch.values)[1]) @ whiten
            spread += _rows(errors).T @ _rows(errors)
            memory += _rows(errors[1:]).T @ _rows(errors[:-1])
        # A trend takes the same from the variance and from the next lag. The level of a lone variance is no fault.
        np.fill_diagonal(spread, 0)
        memory[np.diag_indices_from(memory)] += self.windows.terms * self.windows.count
        return float((np.sum(spread**2) / 2 + np.sum(memory**2)) / self.frames / (1.5 * memory.size - len(memory) / 2))

    def evaluate(self, unknowns: Array) -> tuple[float, Array]:
        layout, observation = self.layout, self.layout.observation
        swing = layout.swing(unknowns)
        discrete = swing.discretise(layout.step)
        tuned = steady_filter(self.layout, discrete, unknowns)
        gain, precision, closed_loop = tuned.gain, tuned.innovation_precision, tuned.closed_loop
        transition, predicted = without_common_angle(discrete.transition), tuned.predicted_covariance
        scatter, by_transition, by_gain = self._sums(tuned)

        taken = self.windows.terms * self.windows.count
        shift = np.exp(taken / self.frames) * np.eye(len(transition))
        cost = (np.sum(precision * scatter) - (self.frames - taken) * _log_det(precision)) / 2
        cost += taken * (_log_det(shift - transition) - _log_det(shift - closed_loop))
        by_closed_loop = taken * np.linalg.inv(shift - closed_loop).T
        by_transition += by_closed_loop - taken * np.linalg.inv(shift - transition).T
        by_gain -= by_closed_loop @ observation.T
        by_errors = ((self.frames - taken) * precision - precision @ scatter @ precision) / 2

        # Back through the gain and the Riccati equation.
        by_gain = by_gain @ precision
        by_predicted = (closed_loop.T @ by_gain + observation.T @ by_errors) @ observation
        by_process = accumulated(closed_loop.T, (by_predicted + by_predicted.T) / 2)
        by_transition += (by_gain @ observation + 2 * by_process @ closed_loop) @ predicted
        by_sensors = by_errors + gain.T @ (by_process @ gain - by_gain)
        by_variances = layout.differences.multiply(by_sensors @ layout.differences).sum(axis=0)
        gradient = layout.gradient(swing, discrete, by_transition, by_process)
        return float(cost), np.concatenate([gradient, by_variances * np.exp(unknowns[layout.sensor_noise])])

    def _sums(self, tuned: SteadyFilter) -> tuple[Array, Array, Array]:
        """The errors' scatter matrix, and the gradients of their weighted squares by the transition and the gain."""
        precision = tuned.innovation_precision
        scatter, by_transition, by_gain = (np.zeros_like(like) for like in (precision, tuned.closed_loop, tuned.gain))
        for batch in self.windows.batches():
            states, errors = innovations(tuned, batch.values)
            left = _rows(batch.detrend(errors))
            for piece in np.array_split(left, len(left) // 1000 + 1):  # single precision cannot hold a longer sum
                scatter += piece.T @ piece
            by_errors = (left @ precision.astype(np.float32)).reshape(errors.shape)
            by_states = _rows(adjoints(tuned, by_errors)[0])
            by_transition += by_states.T @ _rows(states)
            by_gain += by_states.T @ _rows(errors)
        return scatter, by_transition, by_gain


def steady_filter(layout: Layout, discrete: Discretisation, unknowns: Array) -> SteadyFilter:
    sensor_noise = (layout.differences * np.exp(unknowns[layout.sensor_noise])) @ layout.differences.T.toarray()
    transition = without_common_angle(discrete.transition)
    return SteadyFilter.of(transition, discrete.covariance, layout.observation, sensor_noise)


def without_common_angle(transition: Array) -> Array:
    """A stable transition that moves angle differences and frequencies as `transition` does."""
    buses = len(transition) // 2
    stable = transition.copy()
    stable[:buses, :buses] -= 1 / buses
    return stable


def _rows(signals: Array) -> Array:
    return signals.reshape(-1, signals.shape[-1])


def _log_det(matrix: Array) -> float:
    return float(np.linalg.slogdet(matrix)[1])
