"""Each convex solver against cvxpy, and the greedy one against an exhaustive search."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest

from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.identification.common.regression import Regression
from hdem_cli.identification.common.selection import forward_backward
from hdem_cli.identification.common.splitting import graphical_lasso
from hdem_cli.identification.l1 import lasso_path
from hdem_cli.identification.sparse_low_rank import solve

SIZE = 6
OFF_DIAGONAL = 1 - np.eye(SIZE)


@pytest.fixture(scope="module")
def frames():
    values = VarBed(SIZE, seed=1, hubs=1).record(301).values
    return values[:-1], values[1:]


@pytest.fixture(scope="module")
def regression(frames):
    pairs = np.hstack(frames)
    return Regression.of_last(pairs.T @ pairs / len(pairs), SIZE, len(pairs))


def misfit(frames, transition):
    now, following = frames
    return cp.sum_squares(following - now @ transition.T) / (2 * len(now))


def minimise(objective, *constraints):
    cp.Problem(cp.Minimize(objective), constraints).solve(solver=cp.CLARABEL)


def test_least_squares_on_a_graph(frames, regression):
    support = np.eye(SIZE, dtype=bool) | (np.random.default_rng(0).random((SIZE, SIZE)) < 0.4)
    transition = cp.Variable((SIZE, SIZE))
    minimise(misfit(frames, transition), transition[~support] == 0)
    np.testing.assert_allclose(regression.on_support(support), transition.value, atol=1e-6)


@pytest.mark.parametrize("penalty", [0.02, 0.15])
def test_lasso(frames, regression, penalty):
    gram, transition = regression.gram, cp.Variable((SIZE, SIZE))
    spread = np.sqrt(np.maximum(np.diag(gram) - gram**2 / np.diag(gram)[:, None], 0)) * OFF_DIAGONAL
    minimise(misfit(frames, transition) + penalty * cp.sum(cp.multiply(spread, cp.abs(transition))))
    found = np.array([lasso_path(regression.row(target), penalty)[:, -1] for target in range(SIZE)])
    np.testing.assert_allclose(found, transition.value * OFF_DIAGONAL, atol=1e-4)
    assert 0 < np.count_nonzero(found) < OFF_DIAGONAL.sum()


def test_l1_plus_nuclear_norm(frames, regression):
    sparse, low_rank = cp.Variable((SIZE, SIZE)), cp.Variable((SIZE, SIZE))
    penalties = 0.1 * cp.sum(cp.multiply(OFF_DIAGONAL, cp.abs(sparse))) + 0.25 * cp.normNuc(low_rank)
    minimise(misfit(frames, sparse + low_rank) + penalties)
    found = solve(regression.gram, regression.cross, 0.1, 0.25, tolerance=1e-7)
    assert found.converged
    assert 0 < np.linalg.matrix_rank(found.low_rank) < SIZE
    np.testing.assert_allclose(found.sparse, sparse.value, atol=1e-3)
    np.testing.assert_allclose(found.low_rank, low_rank.value, atol=1e-3)


@pytest.mark.parametrize("trace_penalty", [None, 0.2])
def test_graphical_lasso(regression, trace_penalty):
    sparse, hidden = cp.Variable((SIZE, SIZE), symmetric=True), cp.Variable((SIZE, SIZE), PSD=True)
    precision = sparse - hidden
    penalties = 0.1 * cp.sum(cp.multiply(OFF_DIAGONAL, cp.abs(sparse))) + (trace_penalty or 100) * cp.trace(hidden)
    minimise(cp.trace(regression.gram @ precision) - cp.log_det(precision) + penalties)
    found = graphical_lasso(regression.gram, 0.1, trace_penalty, tolerance=1e-7)
    assert found.converged
    assert found.low_rank.any() == (trace_penalty is not None)
    np.testing.assert_allclose(found.sparse, sparse.value, atol=1e-3)
    np.testing.assert_allclose(-found.low_rank, hidden.value, atol=1e-3)


@pytest.mark.parametrize("target", range(SIZE))
def test_forward_backward_finds_the_best_subset(frames, regression, target):
    now, following = frames
    row, others = regression.row(target), [feature for feature in range(SIZE) if feature != target]

    def criterion(support):
        return len(now) * np.log(np.linalg.lstsq(now[:, support], following[:, target])[1][0]) + row.cost * len(support)

    subsets = [[target, *chosen] for count in range(SIZE) for chosen in combinations(others, count)]
    assert set(forward_backward(row)) == set(min(subsets, key=criterion))
