"""The Riccati and Lyapunov equations of a Kalman filter, by doubling.

Doubling is a few matrix products, where the QZ method takes seconds at 400 states.
"""

import numpy as np

from hdem_cli.measurements.types import Array

_MOST_DOUBLINGS = 30
_NEGLIGIBLE = 1e-6  # the next term is the square of this


def predicted_covariance(transition: Array, process_noise: Array, sensor_information: Array) -> Array:
    """The steady covariance of a one-step prediction; `sensor_information` is observation' noise^-1 observation."""
    size = len(transition)
    covariance, information = process_noise, sensor_information
    for _ in range(_MOST_DOUBLINGS):
        shrink = np.linalg.inv(np.eye(size) + covariance @ information)
        moved = transition @ shrink
        covariance, information, transition = (
            covariance + moved @ covariance @ transition.T,
            information + transition.T @ (information @ shrink) @ transition,
            moved @ transition,
        )
        if np.abs(transition).max() < _NEGLIGIBLE:
            break
    return (covariance + covariance.T) / 2


def accumulated(transition: Array, source: Array) -> Array:
    """The sum over k of transition^k source transition'^k."""
    for _ in range(_MOST_DOUBLINGS):
        source = source + transition @ source @ transition.T
        transition = transition @ transition
        if np.abs(transition).max() < _NEGLIGIBLE:
            break
    return source
