"""Exact sampling of dx = dynamics x dt + white noise, and its derivative.

Taylor's series over a short step, then doubling. The dynamics are sparse, so a term costs far less than the dense
products of a Padé approximant on Van Loan's block matrix.
"""

import math

import numpy as np
from scipy import sparse

from hdem_cli.measurements.types import Array

# Over a step in which the fastest mode turns by this angle, this many terms leave a relative error under 1e-11.
_TURN = 1.5
_TERMS = 22


class Discretisation:
    """x[t + step] = transition x[t] + noise of covariance `covariance`."""

    def __init__(self, dynamics: sparse.csr_array, diffusion: Array, step: float, fastest: float) -> None:
        """`diffusion` is the noise's spectral density at each state; `fastest` bounds the eigenvalues' size."""
        doublings = max(0, math.ceil(math.log2(fastest * step / _TURN)))
        self._step = step / 2**doublings
        self._scaled = dynamics * self._step
        identity = np.eye(len(diffusion))
        diagonal = np.diag_indices(len(diffusion))
        transition, covariance = identity, np.diag(diffusion * self._step)
        self._series: list[tuple[Array, Array]] = []
        for order in range(_TERMS, 0, -1):
            self._series.append((transition.astype(np.float32), covariance.astype(np.float32)))
            transition = (self._scaled / order) @ transition
            transition[diagonal] += 1
            moved = (self._scaled / (order + 1)) @ covariance
            covariance = moved + moved.T
            covariance[diagonal] += diffusion * self._step
        self._halves: list[tuple[Array, Array]] = []
        for _ in range(doublings):
            moved = transition @ covariance
            self._halves.append((transition, moved))
            transition, covariance = transition @ transition, covariance + moved @ transition.T
        self.transition: Array = transition
        self.covariance: Array = (covariance + covariance.T) / 2

    def pull_back(self, by_transition: Array, by_covariance: Array) -> tuple[Array, Array]:
        """From a function's gradients by the two results, those by the dynamics (dense) and by the diffusion."""
        by_covariance = (by_covariance + by_covariance.T) / 2
        for transition, moved in reversed(self._halves):
            by_transition = by_transition @ transition.T + transition.T @ by_transition + 2 * by_covariance @ moved
            by_covariance = by_covariance + transition.T @ by_covariance @ transition
        by_transition, by_covariance = by_transition.astype(np.float32), by_covariance.astype(np.float32)
        transposed = self._scaled.T.tocsr().astype(np.float32)
        by_scaled = np.zeros(by_transition.shape)
        by_diffusion = np.zeros(len(by_transition))
        for order, (transition, covariance) in enumerate(reversed(self._series), start=1):
            by_diffusion += by_covariance.diagonal()
            by_transition, by_covariance = by_transition / order, by_covariance / (order + 1)
            by_scaled += by_transition @ transition.T + 2 * (by_covariance @ covariance)
            by_transition, moved = transposed @ by_transition, transposed @ by_covariance
            by_covariance = moved + moved.T
        return by_scaled * self._step, (by_diffusion + by_covariance.diagonal()) * self._step
