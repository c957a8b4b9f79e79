"""The spectra that a Kalman filter's adjoint has when the data follows the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft
from scipy.signal import get_window

from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.identification.riccati import accumulated
from hdem_cli.measurements.types import Array

_FAST_LAGS = 40
_DECAYED = 1e-6  # of the filter's memory
_FLOOR = 1e-5  # of a spectrum, relative to its mean: below it single precision cannot be trusted
_TINY = 1e-70  # keeps the spectrum of a channel that is not read invertible


@dataclass(frozen=True)
class Spectra:
    tuned: SteadyFilter
    size: int  # of the Fourier transform

    @cached_property
    def _gramian(self) -> Array:
        """The covariance of the adjoint state."""
        tuned = self.tuned
        return accumulated(tuned.closed_loop.T, tuned.observation.T @ tuned.innovation_precision @ tuned.observation)

    def of_pushes(self, pushes: Array, settling: int, frames: int) -> Array:
        """(frequencies, pushes), along each direction of the state, in windows of `frames`."""
        [covariances] = self._lagged([self._gramian @ pushes], pushes).swapaxes(0, 1)
        spectra = np.abs(2 * self._one_sided(covariances).real + _FLOOR * covariances[0])
        # An adjoint that has not died away by the window's start is faded out there, which spreads its peaks.
        if len(covariances) > settling:
            left = np.linalg.matrix_power(self.tuned.closed_loop, settling) @ pushes
            reach = 4 * np.sin(np.pi * np.maximum(fft.rfftfreq(self.size), 1 / self.size)) ** 2
            spectra += np.outer(1 / (reach * frames), dots(left, self._gramian @ left))
        return spectra

    def of_pairs(self, pairs: list[Array]) -> Array:
        """(frequencies, pairs, 2, 2), for two sets of directions of the readings."""
        tuned = self.tuned
        at_once = tuned.innovation_precision + tuned.gain.T @ self._gramian @ tuned.gain
        onwards = tuned.closed_loop.T @ self._gramian @ tuned.gain - tuned.observation.T @ tuned.innovation_precision
        first = np.array([[dots(one, at_once @ other) for other in pairs] for one in pairs])
        later = self._lagged([np.tile(onwards @ one, 2) for one in pairs], tuned.gain @ np.hstack(pairs))
        one_sided = np.moveaxis(self._one_sided(np.vstack([[first], later.reshape(-1, *first.shape)])), 3, 1)
        return one_sided + one_sided.conj().swapaxes(2, 3) + np.eye(2) * (_FLOOR * np.moveaxis(first, 2, 0) + _TINY)

    def _lagged(self, lefts: list[Array], right: Array) -> Array:
        """(lags, lefts, columns): left' closed_loop^lag right, column by column, until the filter has forgotten."""
        products, closed_loop = [], self.tuned.closed_loop
        for lag in range(self.size):
            if lag == _FAST_LAGS:
                into, out_of = self._slow_modes
                closed_loop, right, lefts = into @ closed_loop @ out_of, into @ right, [out_of.T @ one for one in lefts]
            products.append([dots(left, right) for left in lefts])
            right = closed_loop @ right
            if not right.size:
                break
        return np.array(products)

    @cached_property
    def _slow_modes(self) -> tuple[Array, Array]:
        """Into and out of the few directions that the filter still remembers after its fast modes have gone."""
        spread = np.sqrt(self.tuned.predicted_covariance.diagonal())
        spread = np.where(spread > 0, spread, 1)[:, None]
        vectors, values, _ = np.linalg.svd(
            np.linalg.matrix_power(self.tuned.closed_loop * spread.T / spread, _FAST_LAGS)
        )
        kept = vectors[:, values > _DECAYED]
        return (kept / spread).T, kept * spread

    def _one_sided(self, covariances: Array) -> Array:
        """The transform of the lags from 0, of which that one counts half. Lags that are cut short are tapered."""
        taper = np.ones(len(covariances))
        if len(covariances) >= self.size:
            taper = get_window("parzen", 2 * len(covariances))[len(covariances) :]
        taper[0] /= 2
        return fft.rfft((covariances.T * taper).T, self.size, axis=0)


def dots(left: Array, right: Array) -> Array:
    """The inner product of each column with its like."""
    return np.einsum("ij,ij->j", left, right)
