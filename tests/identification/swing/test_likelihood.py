"""The swing likelihood against a brute-force Gaussian, and its gradient and information against differences."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import eigvalsh
from scipy.stats import multivariate_normal

from hdem_cli.experiments.swing_bed import CASES, SwingBed
from hdem_cli.grid.case import read_case
from hdem_cli.identification.swing.instrumental import Instrumental, Moments
from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.swing.likelihood import Likelihood
from hdem_cli.identification.swing.readings import choose_readings
from hdem_cli.identification.windows import cut_windows

NETWORK = read_case(Path(__file__).parents[1] / "triangle.m")


def setting(duration, network=NETWORK, **settings):
    bed = SwingBed(network, **settings)
    readings = choose_readings(bed.record(duration).series, bed.structure)
    truth, sensors = bed.truth, np.where(readings.layout.is_angle, 1e-4, 3e-3) ** 2
    unknowns = np.log(np.concatenate([truth.inertia, truth.damping, truth.susceptance, truth.noise, sensors]))
    return readings.layout, readings.series, unknowns


def brute_force(layout: Layout, unknowns, values):
    """The log density of the channels' differences, from the covariance of the whole trajectory."""
    discrete, frames = layout.swing(unknowns).discretise(layout.step), len(values)
    response = np.zeros((frames, 8, frames, 8))
    for lag in range(frames):
        response[np.arange(lag, frames), :, np.arange(frames - lag)] = np.linalg.matrix_power(discrete.transition, lag)
    differences = np.kron(np.eye(frames), layout.differences.toarray())
    read = differences @ response[:, layout.states].reshape(-1, 8 * frames)
    inputs = np.kron(np.diag([1e3] + [1] * (frames - 1)), discrete.covariance)
    sensors = np.tile(np.exp(unknowns[layout.sensor_noise]), frames)
    covariance = read @ inputs @ read.T + differences * sensors @ differences.T
    spread = np.sqrt(covariance.diagonal())
    law = multivariate_normal(cov=covariance / np.outer(spread, spread))
    return law.logpdf(differences @ values.ravel() / spread) - np.log(spread).sum()


@pytest.mark.parametrize("settings", [{}, {"hidden": 0.25}, {"hidden": 0.25, "frequencies": False}])
def test_cost_is_that_of_a_brute_force_gaussian(settings):
    layout, series, unknowns = setting(2, **settings)
    unknowns += np.random.default_rng(0).normal(0, 0.1, len(unknowns))
    windows = cut_windows(series, layout.differences, 40, 80, 0)
    expected = brute_force(layout, unknowns, series.values) - brute_force(layout, unknowns, series.values[:80])
    constant = 40 * windows.values.shape[2] * np.log(2 * np.pi) / 2
    # With no trend taken, the correction for it is zero.
    assert -Likelihood(layout, windows).evaluate(unknowns)[0] - constant == pytest.approx(expected, abs=0.05)


def check_derivatives(criterion, unknowns, within):
    information = criterion.information(unknowns)
    values, vectors = np.linalg.eigh(information + np.eye(len(unknowns)))
    moves = (vectors / np.sqrt(values)).T[len(values) // 10 :: len(values) // 10]  # one standard error each
    up, down = ([criterion.evaluate(unknowns + sign * move / 2) for move in moves] for sign in (1, -1))
    slopes = [high[0] - low[0] for high, low in zip(up, down, strict=True)]
    assert np.allclose(slopes, moves @ criterion.evaluate(unknowns)[1], atol=0.1)
    curvature = moves @ np.transpose([high[1] - low[1] for high, low in zip(up, down, strict=True)])
    assert np.abs(np.log(eigvalsh(curvature + curvature.T) / 2)).max() < np.log(within)


@pytest.mark.parametrize("settings", [{}, {"hidden": 0.25}])
def test_gradient_and_information_of_the_likelihood(settings):
    layout, series, unknowns = setting(300, read_case(CASES["case39"]), **settings)
    check_derivatives(Likelihood(layout, cut_windows(series, layout.differences, 600, 90, 3)), unknowns, 1.4)


def test_gradient_and_information_of_the_instruments():
    layout, series, unknowns = setting(300, read_case(CASES["case39"]))
    criterion = Instrumental.at(layout, Moments.of(cut_windows(series, layout.differences, 600, 90, 3)), unknowns, 60)
    check_derivatives(criterion, criterion.with_measured_noise(unknowns), 1.6)


def test_common_drift_and_slow_trends_change_nothing():
    layout, series, unknowns = setting(60, hidden=0.25)
    random = np.random.default_rng(0)
    wander = np.outer(random.standard_normal(len(series.time)).cumsum(), layout.is_angle)
    trends = np.vander(series.time / 60, 3) @ random.standard_normal((3, len(layout.states)))
    costs = [
        Likelihood(layout, cut_windows(replace(series, values=values), layout.differences, 600, 90, 3)).evaluate(
            unknowns
        )[0]
        for values in (series.values, series.values + wander + trends)
    ]
    assert costs[0] == pytest.approx(costs[1], abs=0.05)
