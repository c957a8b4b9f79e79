"""Exact sampling of dx = dynamics x dt + white noise, and its derivative.

Taylor's series over a short step, then doubling. The dynamics are sparse, so a term costs far less than the dense
products of a Padé approximant on Van Loan's block matrix.
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from hdem_cli.measurements.types import Array

# Over a step in which the fastest mode turns by this angle, this many terms leave a relative error under 1e-9.
_TURN = 1.5
_TRANSITION_TERMS = 14
_COVARIANCE_TERMS = 20


class Discretisation:
    """x[t + step] = transition x[t] + noise of covariance `covariance`. Each is computed when first asked for."""

    def __init__(self, dynamics: sparse.csr_array, diffusion: Array, step: float, fastest: float) -> None:
        """`diffusion` is the noise's spectral density at each state; `fastest` bounds the eigenvalues' size."""
        self._doublings = max(0, math.ceil(math.log2(fastest * step / _TURN)))
        self._step = step / 2**self._doublings
        self._scaled = dynamics * self._step
        self._diffusion = diffusion
        # What each stage started from, for the derivative.
        self._transition_terms: list[Array] = []
        self._covariance_terms: list[Array] = []
        self._halves: list[Array] = []
        self._moved: list[Array] = []

    @cached_property
    def transition(self) -> Array:
        transition = np.eye(len(self._diffusion))
        for order in range(_TRANSITION_TERMS, 0, -1):
            self._transition_terms.append(transition.astype(np.float32))
            transition = (self._scaled / order) @ transition
            transition[np.diag_indices_from(transition)] += 1
        for _ in range(self._doublings):
            self._halves.append(transition)
            transition = transition @ transition
        return transition

    @cached_property
    def covariance(self) -> Array:
        covariance = np.diag(self._diffusion * self._step)
        for order in range(_COVARIANCE_TERMS, 1, -1):
            self._covariance_terms.append(covariance.astype(np.float32))
            moved = (self._scaled / order) @ covariance
            covariance = moved + moved.T
            covariance[np.diag_indices_from(self.transition)] += self._diffusion * self._step
        for half in self._halves:
            self._moved.append(half @ covariance)
            covariance = covariance + self._moved[-1] @ half.T
        return (covariance + covariance.T) / 2

    def pull_back(self, by_transition: Array, by_covariance: Array | None = None) -> tuple[Array, Array]:
        """From a function's gradients by the results that it used, those by the dynamics and by the diffusion."""
        for doubling, half in reversed(list(enumerate(self._halves))):
            by_transition = by_transition @ half.T + half.T @ by_transition
            if by_covariance is not None:
                by_transition += 2 * by_covariance @ self._moved[doubling]
                by_covariance = by_covariance + half.T @ by_covariance @ half
        transposed = self._scaled.T.tocsr().astype(np.float32)
        by_scaled, by_diffusion = np.zeros(by_transition.shape, np.float32), np.zeros(len(by_transition))
        by_term = by_transition.astype(np.float32)
        for order, term in enumerate(reversed(self._transition_terms), start=1):
            by_term /= order
            by_scaled += by_term @ term.T
            by_term = transposed @ by_term
        if by_covariance is not None:
            by_term = by_covariance.astype(np.float32)
            for order, term in enumerate(reversed(self._covariance_terms), start=2):
                by_diffusion += by_term.diagonal()
                by_scaled += by_term @ term * (2 / order)
                moved = (transposed / order) @ by_term
                by_term = moved + moved.T
            by_diffusion += by_term.diagonal()
        return by_scaled.astype(float) * self._step, by_diffusion * self._step
