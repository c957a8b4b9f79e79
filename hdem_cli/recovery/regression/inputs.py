"""The inputs of a regression: PMU frames in fewer dimensions, and windows of them."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array
from hdem_cli.settings import require_number, require_whole


@dataclass(frozen=True, kw_only=True)
class Reduction:
    """Settings that every regression has."""

    components: int
    whitening: float

    def __post_init__(self) -> None:
        require_whole("method.components", self.components, 1)
        require_number("method.whitening", self.whitening, 0, 1)

    def reduce(self, values: Array) -> Array:
        """The standardised channels' strongest principal components, found from all frames, scanned or not.

        Each is divided by its standard deviation to the power `whitening`; their total variance stays as it was.
        """
        standard = standardise(values)
        covariance = standard.T @ standard / len(standard)
        variance, directions = (part[..., ::-1][..., : self.components] for part in np.linalg.eigh(covariance))
        # The floor keeps whitening from blowing up rounding error, as along a duplicated channel.
        variance = np.maximum(variance, 1e-5)
        gain = variance ** (-self.whitening / 2)
        gain *= np.sqrt(variance.sum() / (variance @ gain**2))
        return (standard @ (directions * gain)).astype(np.float32)


def standardise(values: Array) -> Array:
    """Each channel less its mean, over its standard deviation; a constant channel becomes zero."""
    mean = values.mean(axis=0, dtype=float)
    standard = values - mean
    spread = np.sqrt(np.einsum("fc,fc->c", standard, standard) / len(values))
    standard /= np.where(np.ptp(values, axis=0) > 0, spread, np.inf)
    return standard


class Windows:
    """Centred windows that never cross from one record into another: edge frames are repeated."""

    def __init__(self, signals: Array, records: tuple[slice, ...], length: int) -> None:
        self.signals = signals
        self.offsets = np.arange(length) - length // 2
        self.starts, self.stops = np.array([(record.start, record.stop) for record in records]).T

    def __call__(self, frames: Array) -> Array:
        """(frames, length, signals), oldest first. The frame itself is at `length // 2`."""
        record = np.searchsorted(self.starts, frames, side="right") - 1
        around = np.clip(frames[:, None] + self.offsets, self.starts[record, None], self.stops[record, None] - 1)
        return np.take(self.signals, around, axis=0)
