"""Windows, the values drawn for their holes, and the doubling solvers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov
from scipy.signal import lfilter

from hdem_cli.identification.holes import fill_holes
from hdem_cli.identification.kalman import SteadyFilter
from hdem_cli.identification.riccati import accumulated, predicted_covariance
from hdem_cli.identification.windows import cut_windows
from hdem_cli.measurements.types import Series

ITSELF = sparse.eye_array(1, format="csr")


@given(st.integers(0, 1000), st.floats(0.1, 0.999))
def test_doubling_agrees_with_scipy(seed, radius):
    transition, root, observation = np.random.default_rng(seed).standard_normal((3, 5, 5))
    transition *= radius / np.abs(np.linalg.eigvals(transition)).max()
    noise, observation = root @ root.T, observation[:2]
    expected = solve_discrete_are(transition.T, observation.T, noise, np.eye(2))
    assert np.allclose(predicted_covariance(transition, noise, observation.T @ observation), expected, rtol=1e-6)
    assert np.allclose(accumulated(transition, noise), solve_discrete_lyapunov(transition, noise), rtol=1e-6)


@given(st.integers(150, 500), st.integers(150, 500))
def test_each_frame_counts_once_and_none_follows_a_gap(first, second):
    time = np.concatenate([np.arange(first), 1000 + np.arange(second)])
    values = np.ones((len(time), 1))
    values[60:70] = np.nan
    windows = cut_windows(Series(time, values, ("x",), 1), ITSELF, 100, 10, 3)
    counted = windows.frame[windows.counted]
    assert len(set(counted)) == len(counted) >= len(time) - 20 - 19 - 2 * 30
    assert set(counted).isdisjoint([*range(10), *range(60, 79), *range(first, first + 10)])
    assert np.isfinite(windows.values).all()


def test_holes_are_drawn_from_the_conditional_law():
    weight, frames = -0.8, 60_010
    truth = lfilter([1], [1, -weight], np.random.default_rng(5).standard_normal(frames))
    values = truth.copy()
    values[15::10] = np.nan
    windows = cut_windows(Series(np.arange(frames), values[:, None], ("x",), 1), ITSELF, 200, 10, 0)
    filled = fill_holes(windows, SteadyFilter.of(*(np.array([[entry]]) for entry in (weight, 1, 1, 1e-6))))
    drawn = windows.holes[..., 0] & windows.counted
    at = windows.frame[drawn]
    surprise = filled.values[drawn, 0] - weight * (truth[at - 1] + truth[at + 1]) / (1 + weight**2)
    assert abs(surprise.var() * (1 + weight**2) - 1) < 0.06
    assert abs(np.corrcoef(surprise, truth[at + 1])[0, 1]) < 0.04
    assert np.array_equal(filled.values[~windows.holes], windows.values[~windows.holes])
