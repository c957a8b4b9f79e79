"""The general estimators recover systems whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hdem_cli import identify, resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.slide_studies import step_with_fixed_duration
from hdem_cli.experiments.swing_bed import CASES, SwingBed
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.experiments.var_score import links, score_var
from hdem_cli.grid.case import read_case
from hdem_cli.identification.interface import Graph, Structure
from hdem_cli.identification.kalman import propagate
from hdem_cli.measurements.types import Series

LATENT = ["sparse_low_rank", "rank_l0", "trajectory_glasso"]


def fit(name, series, graph=None, **settings):
    return resources.load("estimator", name, **settings).fit(series, Structure(graph))


def test_plain_least_squares_is_numpys():
    series = VarBed(6).record(500)
    features = np.column_stack([series.values[:-1], np.ones(499)])
    expected = np.linalg.lstsq(features, series.values[1:])[0][:-1].T
    model = fit("least_squares", series, drift_period=0, sensor_noise=False, order=1)
    np.testing.assert_allclose(model.transition, expected, atol=1e-8)


@pytest.mark.parametrize(("name", "nodes", "frames"), [("l1", 100, 2000), ("l0", 1000, 800)])
def test_sparse_graph_is_found(name, nodes, frames):
    bed = VarBed(nodes, seed=5)
    assert score_var(bed, fit(name, bed.record(frames)))["edge_f1"] > 0.98


@pytest.mark.parametrize("name", LATENT)
def test_hidden_hubs_are_counted_and_named(name):
    scores = (found := identify(system="hubs", estimator=name, seed=2)).scores
    assert found.model.chosen["rank"] == 2
    assert scores["edge_f1"] > 0.97
    assert scores["hub_f1"] > 0.9


@pytest.mark.parametrize("name", LATENT)
def test_noise_common_to_the_channels_is_no_hub(name):
    bed, random = VarBed(20), np.random.default_rng(0)
    values = propagate(bed.truth, random.standard_normal((3000, 20)) + 0.7 * random.standard_normal((3000, 1)))
    assert fit(name, Series(np.arange(3000.0), values, bed.names, 1)).chosen["rank"] == 0


@pytest.mark.parametrize("name", ["l1", "lyapunov", "static_glasso"])
def test_hubs_defeat_the_methods_that_ignore_them(name):
    assert identify(system="hubs", estimator=name).scores["edge_f1"] < 0.6


def test_lyapunov_is_right_for_a_slow_symmetric_system():
    generator = -0.05 * np.array([[2, -1, 0], [-1, 2, 0.8], [0, 0.8, 2]])
    values = propagate(np.eye(3) + generator, np.random.default_rng(0).standard_normal((100_000, 3)))
    model = fit("lyapunov", Series(np.arange(1e5), values, ("a", "b", "c"), 1))
    np.testing.assert_allclose(model.transition, np.eye(3) + generator, atol=0.012)
    assert links(model.edges) >= {("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")}


def test_em_recovers_hidden_nodes():
    bed = VarBed(seed=3, hidden=0.1)
    assert score_var(bed, fit("em", bed.record(10_000), bed.graph, restarts=1))["transition_error"] < 6


def test_em_says_what_it_cannot_know_and_when_it_stopped_early():
    bed = VarBed(6)
    allowed = np.pad(bed.graph.allowed, (0, 1))
    allowed[6, [0, 6]] = True  # driven by a channel, but driving none
    model = fit("em", bed.record(500), Graph((*bed.names, "sink"), allowed), iterations=1)
    assert not model.converged
    assert "does not determine 2 of the weights, among them x0 -> sink" in model.notes[-1]
    with pytest.raises(InputError, match="graph="):
        fit("em", bed.record(500))


@pytest.mark.parametrize("name", ["least_squares", "l1", "l0", *LATENT, "lyapunov", "static_glasso"])
def test_units_and_levels_do_not_matter(name):
    series, units = VarBed(9, hubs=1).record(1000), 10.0 ** np.arange(-8, 10, 2)
    plain, mixed = fit(name, series), fit(name, replace(series, values=(series.values + 50) * units))
    assert links(mixed.edges) == links(plain.edges)
    np.testing.assert_allclose(mixed.transition / units[:, None] * units, plain.transition, atol=1e-6)


def test_sensor_noise_is_measured_and_removed():
    bed = VarBed(noise=0.5)
    series = bed.record(10_000)
    robust, plain = (fit("least_squares", series, bed.graph, sensor_noise=choice) for choice in (True, False))
    assert robust.sensor_noise.mean() == pytest.approx(0.25, abs=0.03)
    assert score_var(bed, robust)["transition_error"] < 6 < 12 < score_var(bed, plain)["transition_error"]
    assert not fit("least_squares", VarBed().record(10_000), bed.graph).sensor_noise.any()


def test_a_drifting_level_is_removed():
    bed = VarBed(10)
    series = bed.record(10_000)
    series = replace(series, values=series.values + 2 * np.sin(series.time[:, None] / 2000 + np.arange(10)))
    robust, plain = (fit("l0", series, drift_period=period) for period in (None, 0))
    assert score_var(bed, robust)["transition_error"] < 6 < 20 < score_var(bed, plain)["transition_error"]


def test_chosen_step_is_near_the_best():
    chosen, shortest, *others = (row["error"] for row in step_with_fixed_duration(0))
    assert chosen < 1.5 * min(others) < shortest / 3


@pytest.mark.parametrize("drift", [0.0, 0.05])
def test_least_squares_reads_a_grid_through_noise_and_drift(drift):
    scores = identify(estimator="least_squares", drift=drift, seed=2).scores
    assert scores["inertia_error"] < 1.5
    assert scores["damping_error"] < 6
    assert scores["susceptance_error"] < 1
    assert scores["coverage"] > 0.85


def test_part_of_a_grid_is_not_taken_for_a_whole_one():
    part = SwingBed(read_case(CASES["case39"]), hidden=0.5).record(120).series
    data = pd.DataFrame(part.values, columns=list(part.channels)).assign(time=part.time)
    assert identify(data).model.chosen["order"] > 1
    assert not identify(data, estimator="l0").parameters["determined"].any()


def test_l0_finds_a_grids_lines_in_a_minute():
    assert identify(estimator="l0", duration=60, known_graph=False).scores["edge_f1"] > 0.98
