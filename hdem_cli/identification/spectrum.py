"""The channels' mean spectrum, against which a reader can judge the modes."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array

_LONGEST_WINDOW = 2048
_MOST_CHANNELS = 100
_PADDING = 4  # so that a peak is drawn where it is


@dataclass(frozen=True)
class Spectrum:
    frequency: Array  # Hz
    density: Array  # share of a channel's variance per Hz


def mean_spectrum(pieces: list[Array], rate: float) -> Spectrum:
    """Welch's method over pieces (frames, channels) that are each about their level."""
    longest, frames = max(map(len, pieces)), sum(map(len, pieces))
    length = max(min(_LONGEST_WINDOW, longest - 1, frames // 6), 4)
    every, taper = 1 + pieces[0].shape[1] // _MOST_CHANNELS, np.hanning(length)[:, None]
    power = np.zeros((_PADDING * length // 2 + 1 - _PADDING, pieces[0][:, ::every].shape[1]))
    for piece in pieces:
        for start in range(0, len(piece) - length + 1, length // 2):
            power += (
                np.abs(
                    np.fft.rfft(piece[start : start + length, ::every] * taper, _PADDING * length, axis=0)[_PADDING:]
                )
                ** 2
            )
    density = np.mean(power / np.maximum(power.sum(axis=0), 1e-300), axis=1) * _PADDING * length / rate
    return Spectrum(np.fft.rfftfreq(_PADDING * length, 1 / rate)[_PADDING:], density)
