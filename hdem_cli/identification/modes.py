"""A model's oscillation modes, ranked by how far they stand out in the series."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eig

from hdem_cli.identification.interface import Model
from hdem_cli.measurements.types import Array, Series

_MOST_DAMPING = 0.7  # beyond this a mode has no spectral peak
_NO_NOISE = 1e-4  # where noise accounts for less of every mode, the series is a simulated ringdown
_FEWEST_CYCLES = 3  # within one level's span; anything slower cannot be told from drift


@dataclass(frozen=True)
class Modes:
    """The most prominent first: by `share` over `decay`, which is the height of a mode's spectral peak."""

    frequency: Array  # Hz
    decay: Array  # 1/s; negative for a mode that grows
    shape: Array  # (modes, channels), complex root mean square in each channel's unit; the strongest has phase 0
    shares: Array  # (modes, channels), of each channel's variance about its level

    @property
    def damping_ratio(self) -> Array:
        return self.decay / np.hypot(self.decay, 2 * np.pi * self.frequency)

    @property
    def share(self) -> Array:
        return self.shares.mean(axis=1)


def fluctuations(model: Model, series: Series, angles: tuple[int, ...]) -> list[Array]:
    """The series in pieces, each about its own level, with 0 where missing. Angles are relative to their mean."""
    pieces = []
    for record in series.records:
        values = series.values[record]
        count = max(round(len(values) / (model.drift_period * series.rate)), 1) if model.drift_period else 1
        for piece in np.array_split(values, count):
            piece = _about_mean(piece, axis=0)
            if len(angles) > 1:
                piece[:, angles] = _about_mean(piece[:, angles], axis=1)
            pieces.append(np.nan_to_num(piece, copy=False))
    return pieces


def _about_mean(values: Array, axis: int) -> Array:
    known = np.isfinite(values)
    return values - values.sum(axis, where=known, keepdims=True) / np.maximum(known.sum(axis, keepdims=True), 1)


def find_modes(model: Model, pieces: list[Array], rate: float, angles: tuple[int, ...]) -> Modes:
    """`pieces` are the series' `fluctuations`."""
    frames, longest = sum(map(len, pieces)), max(map(len, pieces))
    values, left, right = eig(model.transition, left=True)
    poles = np.log(values + 1e-300) / model.step
    frequency, decay = poles.imag / (2 * np.pi), -poles.real
    # A real, negative eigenvalue alternates at every step: it is noise, with no frequency of its own.
    is_mode = (
        (values.imag > 0) & (decay < _MOST_DAMPING * np.abs(poles)) & (frequency * longest / rate > _FEWEST_CYCLES)
    )
    # Errors in the weights alone give eigenvalues of up to half this size.
    weights_in_row = np.count_nonzero(model.transition) / len(values)
    is_mode &= np.abs(values) > min(2 * np.sqrt(weights_in_row * model.step * rate / frames), 0.8)
    poles, left, right = poles[is_mode], left[:, is_mode].conj(), right[:, is_mode]
    left = left / np.sum(left * right, axis=0)
    # No record can show a decay slower than its own length.
    visible_decay = np.maximum(np.abs(poles.real), rate / frames)
    excitation = np.abs(np.sum(left.conj() * (model.process_noise @ left), axis=0))
    variance = excitation / -np.expm1(-2 * visible_decay * model.step)
    shape = (model.observation @ right * np.sqrt(2 * variance)).T.astype(complex)
    if len(angles) > 1:
        shape[:, angles] -= shape[:, angles].mean(axis=1, keepdims=True)
    total = np.sum([np.einsum("ij,ij->j", piece, piece) for piece in pieces], axis=0) / frames
    shares = np.abs(shape) ** 2 / np.maximum(total, 1e-300)
    if len(shares) and shares.max() < _NO_NOISE:
        shape = _ringing(poles, pieces[0], rate) * np.sqrt(len(pieces[0]) / frames)
        shares = np.abs(shape) ** 2 / np.maximum(total, 1e-300)
    shape *= np.exp(-1j * np.angle(shape[np.arange(len(shape)), shares.argmax(axis=1)]))[:, None]
    # Modes that nearly coincide can cancel, each with more variance than the channels have.
    excess = np.maximum(shares.max(axis=1, keepdims=True), 1)
    shape, shares = shape / np.sqrt(excess), shares / excess
    order = np.argsort(-shares.mean(axis=1) / visible_decay)
    return Modes(frequency[is_mode][order], decay[is_mode][order], shape[order], shares[order])


def _ringing(poles: Array, piece: Array, rate: float) -> Array:
    """The shapes that best fit a series in which each mode rings freely, as in Prony's method."""
    exponents = np.outer(np.arange(len(piece)) / rate, poles)
    waves = np.exp(exponents - exponents.real.max(axis=0))
    waves /= np.sqrt(2 * np.mean(np.abs(waves) ** 2, axis=0))
    return np.linalg.lstsq(np.column_stack([waves, waves.conj(), np.ones(len(piece))]), piece)[0][: len(poles)]
