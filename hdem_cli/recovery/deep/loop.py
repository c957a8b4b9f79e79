"""Algorithms 1 and 2 of the paper: predict the withheld frames, retrain on scans and predictions, repeat."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.deep.network import CentredPerceptron, Perceptron
from hdem_cli.recovery.deep.noise import estimate_noise, sensor_variance
from hdem_cli.recovery.deep.training import Examples, Trainer, choose_device, small_matrices
from hdem_cli.recovery.regression.inputs import Windows
from hdem_cli.recovery.regression.scans import Scans

if TYPE_CHECKING:
    from hdem_cli.recovery.deep.method import DeepEm

# An iteration trains on a fresh draw of frames, where a table of all of them would hold more values than this.
TABLE_VALUES = 8_000_000
BLOCK_FRAMES = 1_024


@dataclass(frozen=True)
class Predictor:
    """The network as it stood after one iteration."""

    network: Perceptron
    windows: Windows

    def __call__(self, frames: Array) -> Array:
        device = self.network.frame_scores.device
        blocks = np.split(frames, np.arange(BLOCK_FRAMES, len(frames), BLOCK_FRAMES))
        with torch.no_grad(), small_matrices():
            outputs = [self.network(torch.from_numpy(self.windows(block)).to(device)) for block in blocks]
        return torch.cat(outputs).cpu().numpy()


def iterate(settings: "DeepEm", windows: Windows, scans: Scans) -> Iterator[tuple[Predictor, Array | None]]:
    """After each iteration, the network and each channel's estimated sensor noise, if there is a noise model."""
    # Separate streams give the variants the same initial weights and the same first fit.
    weights_rng, batch_rng, frame_rng, noise_rng = np.random.default_rng(settings.seed).spawn(4)
    network = _build_network(settings, windows.signals.shape[1], len(scans.level), weights_rng)
    network.to(choose_device(settings.device))
    total_steps = settings.first_steps + settings.iterations * settings.steps
    trainer = Trainer(network, settings.learning_rate, total_steps, settings.batch, batch_rng)
    most_rows = max(settings.batch, TABLE_VALUES // max(len(scans.level), windows(scans.frames[:1]).size))
    withheld = _withheld_frames(scans, len(windows.signals))
    scan_weights = _balanced(windows.signals, scans.frames, settings.balance if settings.net == "centred" else 0)

    def retrain(values: Array, predictions: list[Examples], steps: int) -> Predictor:
        rows = np.sort(frame_rng.permutation(len(scans.frames))[:most_rows])
        examples = Examples(windows(scans.frames[rows]), scans.table(rows, values), scan_weights[rows])
        with small_matrices():
            trainer.train([examples, *predictions], steps)
        return Predictor(deepcopy(network), windows)

    # A random network's predictions would swamp the scans, so iteration 0 fits the scans alone.
    predictor = retrain(scans.readings.value, [], settings.first_steps)
    yield predictor, None
    for _ in range(settings.iterations):
        predictions, values, noise = [], scans.readings.value, None
        if settings.prediction_weight and len(withheld):
            count = min(settings.steps * settings.batch, most_rows, len(withheld))
            frames = frame_rng.choice(withheld, count, replace=False)
            predictions = [Examples(windows(frames), predictor(frames), settings.prediction_weight)]
        if settings.noise_components:
            residuals = values - _at_readings(predictor, scans, most_rows)
            sensor = sensor_variance(residuals, scans.counts)
            by_reading = sensor[scans.readings.channel]
            values = values - estimate_noise(residuals, by_reading, settings.noise_components, noise_rng)
            noise = np.sqrt(sensor)
        predictor = retrain(values, predictions, settings.steps)
        yield predictor, noise


def _build_network(settings: "DeepEm", signals: int, buses: int, rng: np.random.Generator) -> Perceptron:
    window, sizes = settings.window, [signals, *settings.hidden, buses]
    if settings.net == "plain":
        return Perceptron(window, sizes, settings.penalty, settings.focus, rng)
    return CentredPerceptron(window, sizes, settings.centred_penalty, settings.off_centre, settings.path_penalty, rng)


def _balanced(signals: Array, frames: Array, power: float) -> Array:
    """Weights that fall with a frame's size, so that a few scans inside faults do not set every slope."""
    energy = np.einsum("fs,fs->f", signals, signals)
    weights = (1 + energy[frames] / (energy.mean() or 1)) ** -power
    return weights / weights.mean()


def _withheld_frames(scans: Scans, frames: int) -> Array:
    """The frames at which some channel was not read."""
    is_withheld = np.ones(frames, bool)
    is_withheld[scans.frames] = np.bincount(scans.row) < np.count_nonzero(scans.counts)
    return np.flatnonzero(is_withheld)


def _at_readings(predictor: Predictor, scans: Scans, most_rows: int) -> Array:
    predicted, (order, row_starts) = np.empty(len(scans.row)), scans.by_row
    for start in range(0, len(scans.frames), most_rows):
        block = predictor(scans.frames[start : start + most_rows])
        inside = order[row_starts[start] : row_starts[start + len(block)]]
        predicted[inside] = block[scans.row[inside] - start, scans.readings.channel[inside]]
    return predicted
