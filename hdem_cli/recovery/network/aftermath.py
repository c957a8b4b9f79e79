"""What the machines' swings after a fault say about its place.

PMUs cannot tell apart the machines of one plant, or any buses that they see through one branch. But a machine's
regulator answers the sag that it felt, and that answer lasts long enough for SCADA to see it.
"""

from itertools import product

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.window import Window

SECONDS = 2.0
USUAL_SWING = 0.03  # of a machine's internal voltage
# A swing is about gain x sag^EXPONENT, plus a floor, give or take SCATTER in its log.
GAINS, FLOORS = np.geomspace(0.01, 0.5, 14), np.geomspace(3e-4, 2e-2, 6)
EXPONENT, SCATTER = 0.9, 0.48
UNREGULATED = (0.01, 0.3)  # shares of machines that do not answer at all


class SwingMeter:
    """`machines` (channels, 2 machines) is the effect of each machine's voltage, then of its angle."""

    def __init__(self, machines: Array, noise: Array) -> None:
        whitened = machines / noise[:, None]
        precision = whitened.T @ whitened + np.eye(whitened.shape[1]) / USUAL_SWING**2
        estimator = np.linalg.solve(precision, whitened.T)[: whitened.shape[1] // 2]
        self._estimator = estimator / noise
        self._noise = np.linalg.norm(estimator, axis=1)
        # A machine that the channels hardly show is estimated near zero, whatever it did.
        self.visible = np.einsum("mc,cm->m", estimator, whitened[:, : len(estimator)]) > 0.4

    def measure(self, window: Window, level: Array, cleared: int) -> tuple[Array, Array] | None:
        """The size and the noise of each visible machine's swing; None if no scan came soon enough."""
        rounds = window.scans.rounds
        _, moves = window.snapshots(rounds[(rounds >= cleared) & (rounds < cleared + SECONDS * window.rate)], level)
        if not len(moves):
            return None
        swing = np.sqrt(((moves @ self._estimator.T) ** 2).mean(axis=0))
        return swing[self.visible], self._noise[self.visible]


def log_likelihood(depth: Array, swing: Array, noise: Array) -> Array:
    """For each place, from its (places, machines) depths at the machines."""
    gain, floor = np.transpose(list(product(GAINS, FLOORS)))[..., None, None]
    observed = swing**2 + 0.3 * noise**2 + 1e-12

    def density(expected: Array) -> Array:  # Student's t
        return (1 + (0.5 * np.log(observed / (expected + noise**2)) / SCATTER) ** 2 / 7) ** -4

    answered, ignored = density(gain**2 * np.abs(depth) ** (2 * EXPONENT) + floor**2), density(floor**2)
    each = [np.log((1 - share) * answered + share * ignored).sum(axis=-1) for share in UNREGULATED]
    return np.logaddexp.reduce(np.vstack(each), axis=0)
