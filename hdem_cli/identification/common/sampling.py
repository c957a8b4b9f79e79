"""The settings that every general estimator has, and their choice from the data: the drift and the sampling step."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.identification.common.regression import Regression
from hdem_cli.identification.common.sample import FEWEST_WINDOWS, LEVEL_PER_RECORD, ONE_LEVEL, Sample
from hdem_cli.identification.interface import Structure
from hdem_cli.measurements.types import Array, Series
from hdem_cli.settings import require_number

_SHORTEST_BLOCK = 200  # steps; a level for each block biases a coefficient by about one over this
_LEVEL_COST = 3.0  # a level that is not needed gains 1 in deviance, or up to 2.5 on a random walk
_DOUBLINGS = 6  # of the stride
_LOOKED_AT = 5000  # frames


@dataclass(frozen=True)
class Sampled:
    sample: Sample
    stride: int  # frames in a step
    block: int  # frames that share a level

    def covariance(self, frames: int) -> tuple[Array, float]:
        """The covariance of that many frames a step apart, and the number of independent steps behind it."""
        covariance, freedom = self.sample.covariance(self.lags(frames), self.block)
        return covariance, max(freedom / self.stride, 2.0)

    def lags(self, frames: int) -> tuple[int, ...]:
        return tuple(range(0, frames * self.stride, self.stride))

    def steps(self, frames: int) -> float:
        return len(self.sample.starts(self.lags(frames))) / self.stride

    def regression(self, order: int = 1) -> Regression:
        covariance, count = self.covariance(order + 1)
        return Regression.of_last(covariance, self.sample.size, count)

    @property
    def step(self) -> float:
        return self.stride / self.sample.series.rate


@dataclass(frozen=True)
class Sampling:
    step: float | None  # seconds
    drift_period: float | None  # seconds

    def __post_init__(self) -> None:
        if self.step is not None:
            require_number("estimator.step", self.step, 0, 1e9, strict=True)
        if self.drift_period is not None:
            require_number("estimator.drift_period", self.drift_period, 0, 1e9)

    def sampled(self, series: Series, structure: Structure) -> Sampled:
        sample = Sample.of(series, structure)
        if self.drift_period is None:
            block = _choose_block(sample)
        else:
            block = max(round(self.drift_period * series.rate), FEWEST_WINDOWS) if self.drift_period else ONE_LEVEL
        stride = _held_frames(sample) if self.step is None else max(round(self.step * series.rate), 1)
        if self.step is None and stride == 1:
            stride = _choose_stride(sample, block)
            if stride > 1 and self.needs_every_frame(Sampled(sample, 1, block), structure):
                stride = 1
        if self.drift_period is None and block != ONE_LEVEL:
            block = max(block, _SHORTEST_BLOCK * stride)
        return Sampled(sample, stride, block)

    def needs_every_frame(self, sampled: Sampled, structure: Structure) -> bool:
        """Whether a longer step must not be chosen."""
        return False


def _choose_block(sample: Sample) -> int:
    """The block length whose levels earn their cost in the one-step likelihood."""
    blocks = [ONE_LEVEL, LEVEL_PER_RECORD] if len(sample.series.records) > 1 else [ONE_LEVEL]
    longest, pairs = max(record.stop - record.start for record in sample.series.records), len(sample.starts((0, 1)))
    blocks += [-(-longest // 2**power) for power in range(1, 20) if longest >= _SHORTEST_BLOCK * 2**power]

    def criterion(block: int) -> float:
        if pairs >= 5 * sample.size:
            fit = Sampled(sample, 1, block).regression()
            freedom, squares = fit.count, fit.count * (np.diag(fit.total) - np.sum(fit.dense * fit.cross, axis=1))
        else:
            freedom, squares = _on_own_past(sample, block)
        return pairs * np.mean(np.log(np.maximum(squares, 1e-300))) + _LEVEL_COST * (pairs - freedom)

    return min(blocks, key=criterion) if len(blocks) > 1 else ONE_LEVEL


def _on_own_past(sample: Sample, block: int) -> tuple[float, Array]:
    """The degrees of freedom and each column's residual sum of squares, where frames are too few for all the others."""
    centred = sample.about_levels((0, 1), block)
    now, following = np.hsplit(centred, 2)
    explained = np.sum(now * following, axis=0) ** 2 / (np.sum(now**2, axis=0) + 1e-300)
    return len(centred) - len(sample.levels((0,), block)[1]), np.sum(following**2, axis=0) - explained


def _held_frames(sample: Sample) -> int:
    """For how many frames each reading is repeated."""
    changes = np.diff(sample.values[:_LOOKED_AT], axis=0)
    spans = np.diff(np.flatnonzero(np.any(changes != 0, axis=1)[np.isfinite(changes).all(axis=1)]))
    return int(spans.min()) if len(spans) > FEWEST_WINDOWS else 1


def _choose_stride(sample: Sample, block: int) -> int:
    """The shortest stride whose model, iterated, predicts a longer stride as well as that stride's own model.

    An oversampled series from sensors that filter fails this at one frame. A stride is tried only while most columns
    stay correlated over it, and no oscillation is aliased.
    """
    fits: dict[int, Regression] = {}
    values: Array = np.zeros(1)  # the eigenvalues at one frame
    for stride in (2**power for power in range(_DOUBLINGS + 1)):
        candidate = Sampled(sample, stride, block)
        is_aliased = np.any((np.abs(values) ** stride > 0.5) & (np.angle(values) * stride > 0.8 * np.pi))
        if is_aliased or candidate.steps(2) < 20 * sample.size + 100:
            break
        fit = candidate.regression()
        if np.quantile(np.diag(fit.cross) / np.diag(fit.gram), 0.25) < (0.4 if fits else 0.9):
            break
        values = values if fits else np.linalg.eigvals(fit.dense)
        fits[stride] = fit
    longest = max(fits, default=1)
    for stride in list(fits)[:-1]:
        judge = fits[longest]
        iterated = judge.residual(np.linalg.matrix_power(fits[stride].dense, longest // stride))
        excess = np.mean(np.diag(iterated) / np.maximum(np.diag(judge.residual(judge.dense)), 1e-12)) - 1
        if excess < (sample.size + 3) / judge.count:  # a little over what the judge gains by fitting its own noise
            return stride
    return longest
