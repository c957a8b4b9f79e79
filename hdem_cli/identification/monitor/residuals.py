"""What a Kalman filter cannot explain in each window, as seen from each suspect.

The filter is run forwards, then its adjoint backwards. Along a node's direction the adjoint is the matched filter for
a force there; at a channel, for an error of that sensor. Under the model their spectra are known, so each is whitened.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.identification.monitor.spectra import Spectra, dots
from hdem_cli.identification.monitor.suspects import Suspects
from hdem_cli.identification.windows import Windows, adjoints, innovations
from hdem_cli.measurements.types import Array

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
        is_pair = suspects.sensor_channels[0] != suspects.sensor_channels[1]
        self.sensor_freedom = 1 + is_pair
        spectra, pushes = Spectra(tuned, self.size), np.hstack([suspects.edge_push, suspects.node_push])
        of_pushes = spectra.of_pushes(pushes, windows.settling, len(windows.counted))
        self._edge_spectra, self._node_spectra = np.hsplit(of_pushes, [len(suspects.edges)])
        of_sensors = spectra.of_pairs(self._sensors)
        of_sensors[:, ~is_pair] *= np.eye(2)  # a lone channel stands twice, and each copy is judged by itself
        self._sensor_precision = np.linalg.inv(of_sensors)

    def residuals(self, windows: Windows) -> Iterator[Residuals]:
        suspects = self._suspects
        directions = [suspects.edge_push, suspects.edge_signal, suspects.node_push, *self._sensors]
        edge_push, edge_signal, node_push, *sensors = (part.astype(np.float32) for part in directions)
        precision = self._tuned.innovation_precision.astype(np.float32)
        standard = [part / np.sqrt(np.maximum(dots(part, precision @ part), 1e-30)) for part in sensors]
        fade = np.sin(np.linspace(0, np.pi / 2, windows.settling))[:, None, None] ** 2
        for batch in windows.batches():
            states, errors = innovations(self._tuned, batch.values)
            by_errors = batch.detrend(errors) @ precision
            by_states, by_values = adjoints(self._tuned, by_errors)
            states = batch.detrend(states)
            # The adjoint of a barely visible mode outlasts the window. Cut off sharply, it would leak everywhere.
            by_states[: len(fade)] *= fade
            by_values[: len(fade)] *= fade
            for window, frames in enumerate(batch.counted.sum(axis=0)):
                signal = states[:, window] @ edge_signal
                power = np.abs(fft.rfft(signal, self.size, axis=0)) ** 2
                power[1 : (self.size + 1) // 2] *= 2
                forces = fft.rfft(by_states[:, window] @ node_push, self.size, axis=0)
                faults = np.stack(
                    [fft.rfft(by_values[:, window] @ part, self.size, axis=0) for part in sensors], axis=2
                )
                yield Residuals(
                    edge_score=-dots(by_states[:, window] @ edge_push, signal).astype(float),
                    edge_information=dots(power, self._edge_spectra) / self.size,
                    node_power=np.abs(forces) ** 2 / (frames * self._node_spectra),
                    sensor_power=_dots_under(self._sensor_precision, faults) / (2 * frames),
                    sensor_jump=np.max([(by_errors[:, window] @ part) ** 2 for part in standard], axis=(0, 1)),
                )


def _dots_under(precision: Array, pairs: Array) -> Array:
    own = np.einsum("fsaa,fsa->fs", precision.real, np.abs(pairs) ** 2)
    return own + 2 * (pairs[..., 0].conj() * precision[..., 0, 1] * pairs[..., 1]).real
