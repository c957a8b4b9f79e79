"""The steady-state smoother against one large Gaussian over every frame."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from hdem_cli.identification.common.hidden_nodes import Estimate, HiddenNodes
from hdem_cli.identification.kalman import SteadyFilter, propagate

FRAMES = 41


def stable(random, size):
    transition = random.standard_normal((size, size))
    return 0.7 * transition / np.abs(np.linalg.eigvals(transition)).max()


def response(transition, frames):
    """The matrix that turns every frame's input into every frame's state."""
    return sum(np.kron(np.eye(frames, k=-lag), np.linalg.matrix_power(transition, lag)) for lag in range(frames))


@given(st.integers(1, 50), st.integers(1, 4), st.integers(0, 100))
def test_propagate_is_the_recursion(frames, size, seed):
    random = np.random.default_rng(seed)
    transition, inputs = stable(random, size), random.standard_normal((frames, size))
    expected = response(transition, frames) @ inputs.ravel()
    np.testing.assert_allclose(propagate(transition, inputs).ravel(), expected, atol=1e-9)


@pytest.mark.parametrize("scale", [1.0, 1e-5])
@pytest.mark.parametrize(("states", "channels"), [(3, 2), (2, 4)])
def test_smoother_and_likelihood_match_the_joint_gaussian(states, channels, scale):
    random = np.random.default_rng(states)
    transition, observation = stable(random, states), random.standard_normal((channels, states))
    process_noise, sensor_noise = (scale**2 * np.cov(random.standard_normal((size, 20))) for size in (states, channels))
    observed, inputs = (scale * random.standard_normal((FRAMES, size)) for size in (channels, states))
    steady = SteadyFilter.of(transition, process_noise, observation, sensor_noise)
    smoothed = steady.smooth(observed, inputs)

    spread, read = response(transition, FRAMES), np.kron(np.eye(FRAMES), observation)
    mean = spread @ np.append(np.zeros(states), inputs[:-1])
    prior = spread @ block_diag(steady.predicted_covariance, *[process_noise] * (FRAMES - 1)) @ spread.T
    readings = read @ prior @ read.T + np.kron(np.eye(FRAMES), sensor_noise)
    gain = np.linalg.solve(readings, read @ prior).T
    posterior = (prior - gain @ read @ prior).reshape(FRAMES, states, FRAMES, states)

    np.testing.assert_allclose(smoothed.mean.ravel(), mean + gain @ (observed.ravel() - read @ mean), atol=1e-7 * scale)
    np.testing.assert_allclose(smoothed.covariance, posterior[10, :, 10], atol=1e-7 * scale**2)
    np.testing.assert_allclose(smoothed.lag_covariance, posterior[11, :, 10], atol=1e-7 * scale**2)
    assert smoothed.log_likelihood == pytest.approx(multivariate_normal(read @ mean, readings).logpdf(observed.ravel()))


@pytest.fixture
def hidden_node_problem():
    random = np.random.default_rng(0)
    truth = stable(random, 4)
    values = propagate(truth, random.standard_normal((3000, 4)))[:, :3]
    pairs, zeros = np.hstack([values[:-1], values[1:]]), np.zeros((4, 4))
    problem = HiddenNodes(pairs, pairs.T @ pairs / len(pairs), np.ones((4, 4), bool), zeros, zeros)
    return problem, Estimate(truth + 0.1 * random.standard_normal((4, 4)), np.ones(3))


def test_expected_moments_give_the_gradient_of_the_likelihood(hidden_node_problem):
    """Fisher's identity, against finite differences."""
    problem, start = hidden_node_problem
    moments, likelihood = problem.expect(start)
    gradient = moments.count * (moments.cross - start.transition @ moments.gram)
    for nudge in 1e-6 * np.eye(16).reshape(16, 4, 4):
        slope = (problem.expect(Estimate(start.transition + nudge, start.noise))[1] - likelihood) / 1e-6
        assert slope == pytest.approx(np.sum(gradient * nudge) / 1e-6, abs=3)
    assert np.abs(gradient).max() > 100


def test_each_iteration_raises_the_likelihood(hidden_node_problem):
    problem, estimate = hidden_node_problem
    merits = [(estimate := problem.step(estimate)).merit for _ in range(8)]
    assert np.all(np.diff(merits) > 0)
