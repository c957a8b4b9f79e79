"""The swing model's sampling, against scipy's matrix exponential."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad_vec
from scipy.linalg import expm

from hdem_cli.grid.case import read_case
from hdem_cli.grid.swing import Swing, SwingGraph, swing_graph
from hdem_cli.grid.swing_discrete import Discretisation

GRAPH = SwingGraph(tuple("abcd"), np.arange(4) == 0, np.array([0, 0, 1, 2]), np.array([1, 2, 2, 3]), np.ones(4))
seeds, steps = st.integers(0, 10_000), st.sampled_from([1 / 120, 1 / 60, 1 / 30, 0.2])


def random_swing(seed):
    random = np.random.default_rng(seed)
    return Swing(GRAPH, *(random.uniform(*ends, 4) for ends in [(0.02, 0.5), (0.02, 1), (5, 300), (1e-5, 1e-3)]))


@given(seeds, steps)
def test_sampling_is_exact(seed, step):
    swing = random_swing(seed)
    dynamics, push = swing.dynamics.toarray(), np.vstack([np.zeros((4, 4)), np.diag(1 / swing.inertia)])
    discrete = swing.discretise(step)
    assert np.allclose(discrete.transition, expm(dynamics * step), rtol=1e-7, atol=1e-7)
    van_loan = expm(step * np.block([[-dynamics, push * swing.noise @ push.T], [0 * dynamics, dynamics.T]]))
    expected = van_loan[8:, 8:].T @ van_loan[:8, 8:]
    spread = np.sqrt(expected.diagonal())
    assert np.abs((discrete.covariance - expected) / np.outer(spread, spread)).max() < 1e-6
    held = quad_vec(lambda time: expm(dynamics * time) @ push, 0, step)[0]
    assert np.allclose(swing.injection_response(discrete.transition, step), held, atol=1e-7)


def test_equations_are_those_of_a_mass_on_a_spring():
    pair = SwingGraph(("a", "b"), np.zeros(2, bool), np.array([0]), np.array([1]), np.ones(1))
    swing = Swing(pair, np.array([2.0, 4.0]), np.array([1.0, 3.0]), np.array([8.0]), np.ones(2))
    assert np.allclose(swing.dynamics @ [1, 0, 0, 2], [0, 2, -8 / 2, (8 - 3 * 2) / 4])


@given(seeds, steps)
def test_derivative_matches_differences(seed, step):
    swing, random = random_swing(seed), np.random.default_rng(seed)
    by_transition, by_covariance = random.standard_normal((2, 8, 8))
    by_covariance += by_covariance.T
    diffusion, turn = random.uniform(1, 2, 8), swing.dynamics * random.standard_normal((8, 8))

    def value(amount):
        discrete = Discretisation((swing.dynamics + amount * turn).tocsr(), diffusion * (1 + amount), step, 300)
        return discrete, np.sum(by_transition * discrete.transition) + np.sum(by_covariance * discrete.covariance)

    by_dynamics, by_diffusion = value(0)[0].pull_back(by_transition, by_covariance)
    terms = np.append(by_dynamics * turn.toarray(), by_diffusion * diffusion)
    assert abs(terms.sum() - (value(1e-6)[1] - value(-1e-6)[1]) / 2e-6) < 1e-4 * np.abs(terms).sum()


def test_parallel_branches_are_one_line():
    network = read_case(Path(__file__).parents[1] / "identification/triangle.m")
    doubled = replace(network.branches, source=np.array([0, 1, 1, 2]), target=np.array([1, 2, 0, 3]))
    graph = swing_graph(replace(network, branches=doubled))
    assert graph.lines == ("1-2", "2-3", "3-4")
    assert np.allclose(graph.case_susceptance, [1 / 0.05 + 1 / 0.04, 1 / 0.08, 1 / 0.06])
