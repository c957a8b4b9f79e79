"""What a Kalman filter cannot explain in each window, as seen from each suspect.

The filter is run forwards, then its adjoint backwards. Along a node's direction the adjoint is the matched filter for
a force there; at a channel, for an error of that sensor. Under the model their spectra are known, so each is whitened.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import get_window

from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.identification.monitor.suspects import Suspects
from hdem_cli.identification.riccati import accumulated
from hdem_cli.identification.windows import Windows, adjoints, innovations
from hdem_cli.measurements.types import Array

_DECAYED = 1e-5  # of the filter's memory
_FLOOR = 1e-5  # of a spectrum, relative to its mean: below it single precision cannot be trusted
_PADDING = 2  # so that a sinusoid between two frequencies loses little


@dataclass(frozen=True)
class Residuals:
    """One window. Under the model each power has mean 1, and each score has its information as its variance."""

    edge_score: Array  # (edges,)
    edge_information: Array
    node_power: Array  # (frequencies, nodes)
    sensor_power: Array  # (frequencies, sensors), the mean over a sensor's channels
    sensor_jump: Array  # (sensors,), the largest square of a single frame's error, in standard deviations


class Whitener:
    def __init__(self, tuned: SteadyFilter, suspects: Suspects, windows: Windows) -> None:
        self._tuned, self._suspects = tuned, suspects
        self.size = fft.next_fast_len(_PADDING * len(windows.counted), real=True)
        self.frequencies = fft.rfftfreq(self.size)  # in cycles a step
        self._sensors = [windows.differences[:, channels].toarray() for channels in suspects.sensor_channels]
        precision, closed_loop = tuned.innovation_precision, tuned.closed_loop
        gramian = accumulated(closed_loop.T, tuned.observation.T @ precision @ tuned.observation)

        # Lag k of the autocovariance of a state direction d is d' gramian closed_loop^k d, and a sensor's is alike.
        pushes = np.hstack([suspects.edge_push, suspects.node_push])
        gained = [tuned.gain @ sensor for sensor in self._sensors]
        of_sensors = precision + tuned.gain.T @ gramian @ tuned.gain
        onwards = [closed_loop.T @ gramian @ gain - tuned.observation.T @ precision @ sensor
                   for gain, sensor in zip(gained, self._sensors, strict=True)]  # fmt: skip
        left, moved = gramian @ pushes, np.hstack([pushes, *gained])
        of_pushes, crossed = [], [[[_dots(a, of_sensors @ b) for b in self._sensors] for a in self._sensors]]
        settling, unsettled = windows.settling, np.zeros(pushes.shape[1])
        start = np.linalg.norm(moved, axis=0)
        for lag in range(self.size):
            of_pushes.append(_dots(left, moved[:, : pushes.shape[1]]))
            gains = np.hsplit(moved[:, pushes.shape[1] :], 2)
            crossed.append([[_dots(onward, gain) for gain in gains] for onward in onwards])
            if lag == settling:
                unsettled = _dots(moved[:, : len(unsettled)], gramian @ moved[:, : len(unsettled)])
            moved = closed_loop @ moved
            if np.all(np.linalg.norm(moved, axis=0) <= _DECAYED * start):
                break

        spectra = 2 * self._one_sided(np.array(of_pushes)).real + _FLOOR * of_pushes[0]
        # An adjoint that has not died away by the window's start is cut off there, which leaks into every frequency.
        reach = 4 * np.sin(np.pi * np.maximum(self.frequencies, 1 / self.size)) ** 2
        spectra = np.abs(spectra) + np.outer(1 / (reach * len(windows.counted)), unsettled)
        self._edge_spectra, self._node_spectra = np.hsplit(spectra, [len(suspects.edges)])
        one_sided = np.moveaxis(self._one_sided(np.array(crossed)), 3, 1)
        spectra = one_sided + one_sided.conj().swapaxes(2, 3)
        self._is_pair = suspects.sensor_channels[0] != suspects.sensor_channels[1]
        spectra[:, ~self._is_pair] *= np.eye(2)
        spectra += _FLOOR * np.eye(2) * np.array(crossed[0]).transpose(2, 0, 1) + np.finfo(float).tiny ** 0.25 * np.eye(
            2
        )
        self._sensor_precision = np.linalg.inv(spectra)

    @property
    def sensor_freedom(self) -> Array:
        return 1 + self._is_pair

    def _one_sided(self, covariances: Array) -> Array:
        """The transform of the lags from 0, of which that one counts half."""
        covariances = covariances[: self.size]
        taper = (
            get_window("parzen", 2 * self.size)[self.size :]
            if len(covariances) == self.size
            else np.ones(len(covariances))
        )
        taper[0] /= 2
        return fft.rfft((covariances.T * taper).T, self.size, axis=0)

    def residuals(self, windows: Windows) -> Iterator[Residuals]:
        suspects = self._suspects
        directions = [suspects.edge_push, suspects.edge_signal, suspects.node_push, *self._sensors]
        edge_push, edge_signal, node_push, *sensors = (part.astype(np.float32) for part in directions)
        precision = self._tuned.innovation_precision.astype(np.float32)
        standard = [part / np.sqrt(np.maximum(_dots(part, precision @ part), 1e-30)) for part in sensors]
        for batch in windows.batches():
            states, errors = innovations(self._tuned, batch.values)
            by_errors = batch.detrend(errors) @ precision
            by_states, by_values = adjoints(self._tuned, by_errors)
            states = batch.detrend(states)
            for window, frames in enumerate(batch.counted.sum(axis=0)):
                signal = states[:, window] @ edge_signal
                power = np.abs(fft.rfft(signal, self.size, axis=0)) ** 2
                power[1 : (self.size + 1) // 2] *= 2
                forces = fft.rfft(by_states[:, window] @ node_push, self.size, axis=0)
                faults = np.stack(
                    [fft.rfft(by_values[:, window] @ part, self.size, axis=0) for part in sensors], axis=2
                )
                yield Residuals(
                    edge_score=-_dots(by_states[:, window] @ edge_push, signal).astype(float),
                    edge_information=_dots(power, self._edge_spectra) / self.size,
                    node_power=np.abs(forces) ** 2 / (frames * self._node_spectra),
                    sensor_power=_dots_under(self._sensor_precision, faults) / (2 * frames),
                    sensor_jump=np.max([(by_errors[:, window] @ part) ** 2 for part in standard], axis=(0, 1)),
                )


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


def _dots_under(precision: Array, pairs: Array) -> Array:
    own = np.einsum("fsaa,fsa->fs", precision.real, np.abs(pairs) ** 2)
    return own + 2 * (pairs[..., 0].conj() * precision[..., 0, 1] * pairs[..., 1]).real
