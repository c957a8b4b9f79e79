"""The Kalman filter and smoother at their steady-state gain.

The system is x[t+1] = transition x[t] + inputs[t] + process noise, y[t] = observation x[t] + sensor noise.
With x[0] drawn from the steady prediction covariance, the means and the likelihood are exact, and the smoother's
covariances are exact away from the last frames.
"""

import math
from dataclasses import dataclass

import numpy as np

from hdem_cli.identification.riccati import accumulated, predicted_covariance
from hdem_cli.measurements.types import Array


def propagate(transition: Array, inputs: Array) -> Array:
    """States (frames, states) of x[t] = transition x[t-1] + inputs[t], from rest.

    All chunks of the record advance together, so the work is in matrix products and not in a loop over frames.
    """
    frames, size = inputs.shape
    length = math.isqrt(frames) + 1
    padded = np.zeros((length * length, size))
    padded[:frames] = inputs
    states = np.ascontiguousarray(padded.reshape(length, length, size).swapaxes(0, 1))  # (offset, chunk, states)
    forward = np.ascontiguousarray(transition.T)
    for offset in range(1, length):
        states[offset] += states[offset - 1] @ forward
    across = np.linalg.matrix_power(forward, length)
    carried = np.zeros((length, size))
    for chunk in range(1, length):
        carried[chunk] = carried[chunk - 1] @ across + states[-1, chunk - 1]
    for offset in range(length):
        carried = carried @ forward
        states[offset] += carried
    return states.swapaxes(0, 1).reshape(-1, size)[:frames]


@dataclass(frozen=True)
class Smoothed:
    mean: Array  # (frames, states), given every frame
    covariance: Array  # of x[t]
    lag_covariance: Array  # of x[t+1] with x[t]
    log_likelihood: float


@dataclass(frozen=True)
class SteadyFilter:
    observation: Array  # (channels, states)
    predicted_covariance: Array  # of x[t], given the frames before t
    innovation_precision: Array  # (channels, channels)
    gain: Array  # (states, channels), from an innovation to the next prediction
    closed_loop: Array  # transition - gain observation

    @classmethod
    def of(cls, transition: Array, process_noise: Array, observation: Array, sensor_noise: Array) -> "SteadyFilter":
        """Both noises are covariance matrices, and the sensors' is invertible."""
        predicted = predicted_covariance(
            transition, process_noise, observation.T @ np.linalg.solve(sensor_noise, observation)
        )
        precision = np.linalg.inv(observation @ predicted @ observation.T + sensor_noise)
        gain = transition @ predicted @ observation.T @ precision
        return cls(observation, predicted, precision, gain, transition - gain @ observation)

    def predict(self, observed: Array, inputs: Array | None = None) -> Array:
        """The state at each frame of `observed` (frames, channels), given the frames before it."""
        driving = np.zeros((len(observed), len(self.gain)))
        driving[1:] = observed[:-1] @ self.gain.T
        if inputs is not None:
            driving[1:] += inputs[:-1]
        return propagate(self.closed_loop, driving)

    def smooth(self, observed: Array, inputs: Array | None = None) -> Smoothed:
        """The Bryson-Frazier form, which inverts no state covariance."""
        predicted, covariance = self.predict(observed, inputs), self.predicted_covariance
        innovations = observed - predicted @ self.observation.T
        weights = self.innovation_precision @ self.observation
        adjoint = propagate(self.closed_loop.T, (innovations @ weights)[::-1])[::-1]
        information = accumulated(self.closed_loop.T, self.observation.T @ weights)
        unexplained = np.eye(len(covariance)) - covariance @ information
        log_density = np.linalg.slogdet(self.innovation_precision / (2 * np.pi))[1]
        misfit = np.sum(self.innovation_precision * (innovations.T @ innovations))
        return Smoothed(
            mean=predicted + adjoint @ covariance,
            covariance=unexplained @ covariance,
            lag_covariance=unexplained @ self.closed_loop @ covariance,
            log_likelihood=float(len(observed) * log_density - misfit) / 2,
        )
