"""Linear regressions held as their moments, so that no solver's cost grows with the length of the series."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class Row:
    """One target on candidate features. Those in `kept` are in every model, and are never penalised."""

    gram: Array  # (features, features)
    cross: Array  # (features,)
    total: float  # the target's variance
    count: float  # independent samples
    kept: tuple[int, ...]

    @property
    def cost(self) -> float:
        """What the extended BIC charges for a feature."""
        return feature_cost(self.count, len(self.cross))

    def fit(self, support: list[int]) -> tuple[Array, Array, float]:
        """The coefficients on `support`, the inverse of its gram, and the residual variance."""
        inverse = np.linalg.inv(self.gram[support].take(support, axis=1))
        cross = self.cross.take(support)
        coefficients = inverse @ cross
        return coefficients, inverse, max(float(self.total - coefficients @ cross), 1e-12 * self.total)


# Chooses a row's features, `kept` first.
Selector = Callable[[Row], list[int]]


def feature_cost(count: float, features: int) -> float:
    return math.log(count) + 2 * math.log(features)


@dataclass(frozen=True)
class Regression:
    """Each column's next value on all the columns. Feature i is target i's own past."""

    gram: Array  # (features, features)
    cross: Array  # (targets, features)
    total: Array  # (targets, targets)
    count: float

    @classmethod
    def of_last(cls, covariance: Array, targets: int, count: float) -> "Regression":
        """From the covariance of a window of frames, oldest first. The latest features come first."""
        if len(covariance) == 2 * targets:  # views, since a copy of a wide matrix costs as much as the search
            return cls(
                covariance[:targets, :targets], covariance[targets:, :targets], covariance[targets:, targets:], count
            )
        past = np.arange(len(covariance) - targets).reshape(-1, targets)[::-1].ravel()
        return cls(covariance[np.ix_(past, past)], covariance[-targets:, past], covariance[-targets:, -targets:], count)

    @cached_property
    def dense(self) -> Array:
        """The least-squares coefficients (targets, features)."""
        return np.linalg.solve(self.gram, self.cross.T).T

    def row(self, target: int) -> Row:
        return Row(self.gram, self.cross[target], self.total[target, target], self.count, (target,))

    def select(self, selector: Selector) -> Array:
        """The support (targets, features) that `selector` chooses."""
        support = np.zeros(self.cross.shape, dtype=bool)
        for target in range(len(support)):
            support[target, selector(self.row(target))] = True
        return support

    def on_support(self, support: Array, ridge: Array | None = None) -> Array:
        """The least-squares coefficients that are zero outside `support`, with a `ridge` for each if one is given."""
        coefficients, sizes = np.zeros(support.shape), support.sum(axis=1)
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            for targets in np.array_split(alike, 1 + len(alike) * size**2 // 4_000_000):
                features = np.nonzero(support[targets])[1].reshape(len(targets), size)
                grams = self.gram[features[:, :, None], features[:, None, :]]
                if ridge is not None:
                    grams += ridge[targets[:, None], features, None] * np.eye(size)
                solved = np.linalg.solve(grams, self.cross[targets[:, None], features][..., None])
                coefficients[targets[:, None], features] = solved[..., 0]
        return coefficients

    def residual(self, coefficients: Array) -> Array:
        """The covariance of what `coefficients` leave unexplained."""
        weights = csr_array(coefficients) if np.count_nonzero(coefficients) < 0.01 * coefficients.size else coefficients
        half = weights @ (self.cross - weights @ self.gram / 2).T
        return self.total - half - half.T

    @cached_property
    def noise(self) -> Array:
        """Each target's residual standard deviation under the dense fit, without its optimism."""
        variance = np.maximum(np.diag(self.residual(self.dense)), 1e-12)
        return np.sqrt(variance * self.count / max(self.count - len(self.gram), 1))
