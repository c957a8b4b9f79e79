"""The Gaussian process, against the textbook formulas."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hdem_cli.recovery.common import gp
from hdem_cli.recovery.common.denoise import denoise
from hdem_cli.recovery.common.onset import find_onset


def kernel(left, right, length):
    return np.exp(-np.abs(left[:, None] - right) / length)


@given(st.integers(0, 1000), st.floats(0.01, 100), st.floats(0.01, 100), st.integers(0, 3))
def test_one_kernel_and_amplitude_give_the_textbook_posterior(seed, amplitude, level_variance, padding):
    rng = np.random.default_rng(seed)
    time, wanted = np.sort(rng.uniform(0, 10, 8)), np.linspace(0, 10, 5)
    read = np.arange(8) < 8 - padding
    values = rng.standard_normal((8, 2)) * read[:, None]
    every, gp.AMPLITUDES = gp.AMPLITUDES, np.array([amplitude])
    try:
        each = np.ones((1, 2))
        kernels = kernel(time, time, 2)[None, None]
        posterior = gp.regress(kernels, values[None], read[None], level_variance * each, each, each > 0)
    finally:
        gp.AMPLITUDES = every
    cross = kernel(wanted, time, 2) * read

    prior_cross = (amplitude * cross + level_variance)[:, read]
    covariance = (amplitude * kernels[0, 0] + level_variance + np.eye(8))[np.ix_(read, read)]
    gain = np.linalg.solve(covariance, prior_cross.T).T
    np.testing.assert_allclose(posterior.level + cross @ posterior.dual[0, 0], gain @ values[read], atol=1e-8)
    variance = posterior.variance(cross[None, None], np.ones((1, 5)))[0, :, 0]
    np.testing.assert_allclose(variance, amplitude + level_variance - (gain * prior_cross).sum(axis=1), atol=1e-7)


def test_series_find_their_own_kernel():
    rng, time = np.random.default_rng(0), np.arange(40.0)
    kernels = np.array([kernel(time, time, length) for length in (0.3, 30)])
    draws = [30 * np.linalg.cholesky(each) @ rng.standard_normal((40, 20)) for each in kernels]
    values = np.hstack(draws) + rng.standard_normal((40, 40))
    each = np.ones((1, 40))
    share = gp.regress(kernels[:, None], values[None], np.ones((1, 40), bool), each, each, each > 0).share[:, 0]
    assert share.argmax(axis=0).tolist() == [0] * 20 + [1] * 20


def test_denoising_removes_most_noise_and_keeps_a_step_sharp():
    frames = np.arange(600)
    swing = (frames >= 200) * (20 + 15 * np.exp(-frames / 300) * np.sin(frames / 10))
    clean = swing[:, None] * np.linspace(0.5, 1.5, 10)
    noisy = clean + np.random.default_rng(0).standard_normal(clean.shape)
    error = denoise(noisy, np.array([200]), np.ones(600, bool)) - clean
    assert np.mean(error**2) < 0.04
    assert np.abs(error[195:205]).max() < 2.5


def test_an_onset_that_only_scada_sees_is_placed_between_two_scans():
    rng, rounds = np.random.default_rng(0), np.arange(10, 600, 30)
    pmu, scans = rng.standard_normal((600, 5)), rng.standard_normal((20, 100))
    assert find_onset(pmu, scans, rounds, 600) is None
    scans[rounds > 145, :3] += 12
    begun = find_onset(pmu, scans, rounds, 600)
    assert begun[130] < 0.01
    assert begun[160] > 0.99
