"""The fit that the latent estimators share: a sparse transition plus one of low rank, from hidden nodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hdem_cli.identification.common.assembly import assemble, edges_of, require_steps
from hdem_cli.identification.common.factors import sparse_basis, variances_along
from hdem_cli.identification.common.regression import Regression, Row, feature_cost
from hdem_cli.identification.common.sampling import Sampled, Sampling
from hdem_cli.identification.common.selection import prune
from hdem_cli.identification.interface import Edges, Model, Structure
from hdem_cli.measurements.types import Array, Series
from hdem_cli.settings import require_number, require_whole

MOST_RANK = 20
_FACTOR_COST = 3.0  # deviance for each parameter of a factor; one fitted to noise gains 2
_NAMING_SCORE = 3.3  # standard errors at which a channel counts as a hidden node's neighbour

# Chooses the features of a target's row, in which the factors are kept.
RowSelector = Callable[[int, Row], list[int]]


@dataclass(frozen=True)
class Ranked(Sampling):
    rank: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rank is not None:
            require_whole("estimator.rank", self.rank, 0, MOST_RANK)

    def regression(self, series: Series, structure: Structure) -> tuple[Sampled, Regression]:
        sampled = self.sampled(series, structure)
        require_steps(sampled, 2 * sampled.sample.size + 10)
        return sampled, sampled.regression()


@dataclass(frozen=True)
class Penalised(Ranked):
    """Both penalties are multiples of the level that noise alone reaches."""

    penalty: float
    rank_penalty: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("estimator.penalty", self.penalty, 0, strict=True)
        require_number("estimator.rank_penalty", self.rank_penalty, 0, strict=True)


@dataclass(frozen=True)
class Latent:
    sparse: Array  # (columns, columns)
    loadings: Array  # (columns, rank)
    loading_errors: Array  # (columns, rank, rank), covariances
    factors: Array  # (rank, columns); the factors are uncorrelated, with unit variance
    criteria: Array  # with independent noise, and with noise of any covariance
    converged: bool

    @property
    def transition(self) -> Array:
        return self.sparse + self.loadings @ self.factors


def within(support: Array) -> RowSelector:
    """Keep those of a convex solution's edges that are worth their cost once the shrinkage is undone."""
    return lambda target, row: prune(row, [*row.kept, *np.setdiff1d(np.flatnonzero(support[target]), target).tolist()])


def fit_latent(regression: Regression, selector: RowSelector, rank: int | None) -> Latent:
    """The fit at `rank`, or if that is None at the first rank that the next does not improve on."""
    size, own = len(regression.gram), np.diag(np.diag(regression.dense))
    first = min(rank or 0, size - 1)
    best = _alternate(regression, selector, first, own)
    for lower in range(first, min(MOST_RANK, size // 3) if rank is None else min(first + 1, size - 1)):
        higher = _alternate(regression, selector, lower + 1, own)
        # A spare factor gets out of local optima, so the lower rank is given the same edges to start from.
        best = min(best, _alternate(regression, selector, lower, higher.sparse), key=lambda fit: fit.criteria[0])
        if rank is not None or np.any(higher.criteria >= best.criteria):
            break
        best = higher
    return best


def _alternate(regression: Regression, selector: RowSelector, rank: int, sparse: Array) -> Latent:
    """In turn: the factors by reduced-rank regression, then each row's edges and loadings together."""
    size, root = len(regression.gram), np.linalg.cholesky(regression.gram)
    misfit, converged = math.inf, False
    for _ in range(30):
        whitened = (regression.dense - sparse) @ root / regression.noise[:, None]
        factors = np.linalg.solve(root.T, np.linalg.svd(whitened)[2][:rank].T).T
        features = np.vstack([np.eye(size), factors])
        gram, cross = features @ regression.gram @ features.T, regression.cross @ features.T
        gram[np.diag_indices_from(gram)] *= 1 + 1e-9  # a factor may be a single column
        coefficients, errors, variances = np.zeros(cross.shape), np.zeros((size, rank, rank)), np.zeros(size)
        for target in range(size):
            kept = (*range(size, size + rank), target)
            row = Row(gram, cross[target], regression.total[target, target], regression.count, kept)
            support = selector(target, row)
            coefficients[target, support], inverse, variances[target] = row.fit(support)
            errors[target] = variances[target] / row.count * inverse[:rank, :rank]
        sparse = coefficients[:, :size]
        edge_cost = feature_cost(regression.count, size) * np.count_nonzero(sparse)
        previous, misfit = misfit, regression.count * np.log(variances).sum() + edge_cost
        if converged := bool(rank == 0 or previous - misfit < 0.02 * size):
            break
    # The full determinant too, so that noise common to several channels is not taken for a hidden node.
    deviance = regression.count * np.linalg.slogdet(regression.residual(coefficients @ features))[1]
    criteria = np.array([misfit, deviance + edge_cost]) + _FACTOR_COST * rank * (2 * size - rank)
    return Latent(sparse, coefficients[:, size:], errors, factors, criteria, converged)


def latent_model(
    sampled: Sampled, regression: Regression, fit: Latent, converged: bool = True, **chosen: float
) -> Model:
    sample, rank = sampled.sample, len(fit.factors)
    noise = regression.noise[:, None]
    basis = sparse_basis(fit.loadings / noise, fit.loading_errors / noise[..., None] ** 2)
    loadings = (fit.loadings @ basis).T
    hidden, target = np.nonzero(loadings**2 > _NAMING_SCORE**2 * variances_along(basis.T, fit.loading_errors))
    hidden_edges = Edges(
        tuple(f"hidden {node + 1}" for node in hidden),
        tuple(sample.names[node] for node in target),
        loadings[hidden, target] * sample.scale[target],
    )
    return assemble(
        sampled,
        fit.transition,
        regression.residual(fit.transition),
        edges=edges_of(fit.sparse, sample.names, sample.scale),
        hidden_edges=hidden_edges,
        converged=converged and fit.converged,
        chosen={"rank": rank, **chosen},
        arrays={"low_rank": fit.loadings @ fit.factors * sample.scale[:, None] / sample.scale},
        notes=("A hidden node's sign and scale are arbitrary.",) if rank else (),
    )
