"""Algorithm 2's model of the residuals r, which tells sensor noise from what the network has yet to learn.

    r ~ sum over k of weight_k N(0, s^2 + m_k^2)

s^2 is the bus's sensor noise and the m_k^2 are model error. With one component this is the paper's Gaussian.
"""

from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array

# The median of |x - y| for two independent standard normal draws.
MEDIAN_DIFFERENCE = 0.9538725524
# In standard units, where a bus's variance is 1.
LEAST_VARIANCE = 1e-10
# The mixture has a handful of parameters, so a sample of the readings fixes it.
MIXTURE_READINGS = 3_000
MIXTURE_STEPS = 12
PIECE = 16_384  # readings at a time, to stay in the cache


def sensor_variance(residuals: Array, counts: Array) -> Array:
    """Each channel's s^2, from residuals sorted by channel and then by time, `counts` to a channel.

    Model error changes slowly or is rare, so the typical difference of successive residuals is noise.
    """
    starts = np.cumsum(counts) - counts
    medians = np.zeros(len(counts))
    for count in np.unique(counts[counts > 1]):
        alike = counts == count
        medians[alike] = np.median(np.abs(np.diff(residuals[starts[alike, None] + np.arange(count)])), axis=1)
    return np.maximum((medians / MEDIAN_DIFFERENCE) ** 2, LEAST_VARIANCE)


def estimate_noise(residuals: Array, sensor: Array, components: int, rng: np.random.Generator) -> Array:
    """The expected noise in each residual, given the s^2 that goes with it."""
    sample = rng.choice(len(residuals), min(len(residuals), MIXTURE_READINGS), replace=False)
    mixture = ErrorMixture.spanning(residuals, components)
    for _ in range(MIXTURE_STEPS):
        mixture = mixture.improve(residuals[sample], sensor[sample])
    pieces = (slice(start, start + PIECE) for start in range(0, len(residuals), PIECE))
    return np.concatenate([mixture.expected_noise(residuals[piece], sensor[piece]) for piece in pieces])


@dataclass(frozen=True)
class ErrorMixture:
    """Each method takes residuals and the s^2 that goes with each, both (readings,)."""

    weights: Array  # (components, 1)
    model_variance: Array  # (components, 1), the m_k^2

    @classmethod
    def spanning(cls, residuals: Array, components: int) -> "ErrorMixture":
        """A first guess: variances a decade apart, around the residuals' own."""
        decades = np.arange(components)[:, None] - (components - 1) / 2
        variance = max(float(np.mean(residuals**2)), LEAST_VARIANCE) * 10.0**decades
        return cls(np.full((components, 1), 1 / components), variance)

    def log_likelihood(self, residuals: Array, sensor: Array) -> float:
        return float(np.logaddexp.reduce(self._log_joint(residuals, sensor)).sum())

    def improve(self, residuals: Array, sensor: Array) -> "ErrorMixture":
        """One EM step. Both the component and the split of r into noise and model error are hidden."""
        membership = self._membership(residuals, sensor)
        model_share = self.model_variance / (self.model_variance + sensor)
        expected_square = (model_share * residuals) ** 2 + model_share * sensor
        members = membership.sum(axis=1, keepdims=True) + np.finfo(float).tiny
        variance = (membership * expected_square).sum(axis=1, keepdims=True) / members
        return ErrorMixture(members / len(residuals), variance)

    def expected_noise(self, residuals: Array, sensor: Array) -> Array:
        noise_share = sensor / (sensor + self.model_variance)
        return residuals * (self._membership(residuals, sensor) * noise_share).sum(axis=0)

    def _log_joint(self, residuals: Array, sensor: Array) -> Array:
        variance = sensor + self.model_variance
        return np.log(self.weights) - (np.log(2 * np.pi * variance) + residuals**2 / variance) / 2

    def _membership(self, residuals: Array, sensor: Array) -> Array:
        log_joint = self._log_joint(residuals, sensor)
        joint = np.exp(log_joint - log_joint.max(axis=0))
        return joint / joint.sum(axis=0)
