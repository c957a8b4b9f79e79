"""ADMM for loss(S + L) + sum(penalty |S|) + a penalty on the spectrum of L."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hdem_cli.measurements.types import Array

# prox(point, step) minimises f(x) + |x - point|^2 / (2 step).
Prox = Callable[[Array, float], Array]
_RELAXATION = 1.7


@dataclass(frozen=True)
class Split:
    sparse: Array
    low_rank: Array
    converged: bool


def split(start: Array, loss: Prox, penalty: Array, low_rank: Prox | None, tolerance: float, most: int = 1000) -> Split:
    """Solve from S = `start` and L = 0. With no `low_rank`, L stays 0."""

    def soft_threshold(point: Array, step: float) -> Array:
        return point - np.clip(point, -step * penalty, step * penalty)

    proxes = [soft_threshold] if low_rank is None else [soft_threshold, low_rank]
    parts = np.stack([start, np.zeros_like(start)][: len(proxes)])
    duals, step, converged = np.zeros_like(parts), 2.0, False
    for iteration in range(most):
        points = parts - duals
        whole = points.sum(axis=0)
        free = points + (loss(whole, len(proxes) * step) - whole) / len(proxes)
        duals += _RELAXATION * free + (1 - _RELAXATION) * parts
        previous, parts = parts, np.stack([prox(point, step) for prox, point in zip(proxes, duals, strict=True)])
        duals -= parts
        primal = np.linalg.norm(free - parts) / (np.linalg.norm(parts) + 1e-12)
        dual = np.linalg.norm(parts - previous) / (np.linalg.norm(duals) + 1e-12)
        if converged := bool(primal < tolerance and dual < 10 * tolerance):
            break
        if iteration % 5 == 4 and not 0.1 < (balance := 10 * primal / (dual + 1e-300)) < 10:
            change = 0.5 if balance > 1 else 2.0
            step, duals = step * change, duals * change
    return Split(parts[0], parts[1:].sum(axis=0), converged)


def graphical_lasso(covariance: Array, penalty: float, trace_penalty: float | None, tolerance: float = 1e-3) -> Split:
    """Minimise tr(covariance P) - log det P + penalty |S off the diagonal| - trace_penalty tr(L).

    The precision is P = S + L, with L negative semidefinite.
    """

    def loss(point: Array, step: float) -> Array:
        values, vectors = np.linalg.eigh(point - step * covariance)
        return (vectors * (values + np.sqrt(values**2 + 4 * step)) / 2) @ vectors.T

    def negative_part(point: Array, step: float) -> Array:
        values, vectors = np.linalg.eigh(point)
        values = values + step * (trace_penalty or 0)
        return (vectors[:, values < 0] * values[values < 0]) @ vectors[:, values < 0].T

    identity = np.eye(len(covariance))
    return split(identity, loss, penalty * (1 - identity), None if trace_penalty is None else negative_part, tolerance)
