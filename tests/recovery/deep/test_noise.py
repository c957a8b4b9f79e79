import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from hdem_cli.recovery.deep.noise import ErrorMixture, sensor_variance

MIXTURE = ErrorMixture(np.array([[0.8], [0.2]]), np.array([[0.01], [4.0]]))


@given(st.integers(0, 2**16), st.integers(1, 4), st.floats(1e-3, 10))
def test_theorem_1_em_never_lowers_the_likelihood(seed, components, noise):
    rng = np.random.default_rng(seed)
    sensor = (noise * rng.uniform(0.2, 2, 200)) ** 2
    residuals = rng.standard_t(2, 200) + np.sqrt(sensor) * rng.standard_normal(200)
    mixture, likelihoods = ErrorMixture.spanning(residuals, components), []
    for _ in range(20):
        likelihoods.append(mixture.log_likelihood(residuals, sensor))
        mixture = mixture.improve(residuals, sensor)
    assert np.diff(likelihoods).min() > -1e-9
    assert likelihoods[-1] > likelihoods[0]


def test_em_converges_to_the_mixture_that_made_the_residuals():
    rng = np.random.default_rng(0)
    sensor = rng.uniform(0.005, 0.02, 5_000)
    residuals = rng.standard_normal(5_000) * np.sqrt(sensor + rng.choice([0.01, 4.0], 5_000, p=[0.8, 0.2]))
    mixture = ErrorMixture.spanning(residuals, 2)
    for _ in range(100):
        mixture = mixture.improve(residuals, sensor)
    np.testing.assert_allclose(mixture.weights, MIXTURE.weights, rtol=0.1)
    np.testing.assert_allclose(mixture.model_variance, MIXTURE.model_variance, rtol=0.15)


@pytest.mark.parametrize("residual", [-0.1, 0.6, 5.0])
def test_likelihood_and_expected_noise_agree_with_numerical_integration(residual):
    noise = np.linspace(-3, 3, 6001)
    model_density = 0.8 * stats.norm.pdf(residual - noise, scale=0.1) + 0.2 * stats.norm.pdf(residual - noise, scale=2)
    joint = stats.norm.pdf(noise, scale=0.2) * model_density
    evidence = integrate.trapezoid(joint, noise)
    given_data = np.array([residual]), np.array([0.04])
    assert MIXTURE.log_likelihood(*given_data) == pytest.approx(np.log(evidence))
    assert MIXTURE.expected_noise(*given_data)[0] == pytest.approx(integrate.trapezoid(noise * joint, noise) / evidence)


def test_sensor_noise_is_found_under_slow_error_and_spikes():
    rng, counts, sigmas = np.random.default_rng(0), np.array([3000, 1, 0, 2000]), np.array([0.1, 1, 1, 0.5])
    residuals = np.repeat(sigmas, counts) * rng.standard_normal(5001) + 3 * np.sin(np.arange(5001) / 300)
    residuals[::200] += 50
    np.testing.assert_allclose(np.sqrt(sensor_variance(residuals, counts)), [0.1, 0, 0, 0.5], rtol=0.07, atol=1e-4)
