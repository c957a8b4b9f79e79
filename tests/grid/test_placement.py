from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hdem_cli
from hdem_cli.commands.cli import main
from hdem_cli.errors import InputError
from hdem_cli.grid.case import read_case
from hdem_cli.grid.confusion import Confusion
from hdem_cli.grid.placement import NOISE, expected_errors, greedy_sites, rank_sites
from hdem_cli.resources import DATA

SMALL = Path(__file__).parent / "small.raw"
CASE = DATA / "case_ACTIVSg200.m"


def left_unexplained(covariance, sites):
    gain = np.linalg.solve(covariance[np.ix_(sites, sites)] + NOISE * np.eye(len(sites)), covariance[sites])
    return np.trace(covariance - covariance[:, sites] @ gain) / np.trace(covariance)


def test_each_site_is_the_best_by_brute_force():
    patterns = np.random.default_rng(0).standard_normal((15, 20)).cumsum(axis=1)
    covariance, candidates, sites = patterns.T @ patterns, np.arange(2, 20), [7, 0]
    for _ in range(8):
        sites.append(min(set(candidates) - set(sites), key=lambda new: left_unexplained(covariance, [*sites, new])))
    assert rank_sites(patterns, 8, [7, 0], candidates).tolist() == sites[2:]
    expected = [1, *(left_unexplained(covariance, sites[:count]) for count in range(1, 11))]
    np.testing.assert_allclose(expected_errors(patterns, np.array(sites)), expected)


def test_every_island_gets_a_pmu_and_no_star_point_does():
    network = read_case(SMALL)
    assert set(network.islands[greedy_sites(network, 3)]) == {0, 1}
    assert sorted(greedy_sites(network, 8)) == list(range(8))


def test_only_a_pmu_on_a_spur_tells_its_faults_apart():
    network = read_case(CASE)
    # The units at buses 49 to 53 each hang from bus 48 by a transformer of their own.
    hub, *spurs = network.bus_indices(["48", "49", "50", "51", "52", "53"])
    elsewhere = [bus for bus in range(network.size) if bus != hub and bus not in spurs]
    at_hub, *on_spurs = Confusion(network).gains(elsewhere, np.array([hub, *spurs]))
    assert min(on_spurs) > 10 * abs(at_hub)


def test_existing_pmus_continue_the_ranking():
    whole = hdem_cli.place(CASE, 6)
    rest = hdem_cli.place(CASE, 3, existing=list(whole["bus"][1:4]))
    assert list(rest["bus"][1:]) == list(whole["bus"][4:])
    np.testing.assert_allclose(rest["expected_error"], whole["expected_error"][3:], atol=2e-6)
    assert (whole["expected_error"][1:] < whole["random_error"][1:]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"count": 0}, "count=0"), ({"count": 8, "existing": 1}, "at most 7"), ({"existing": [1, 99]}, "names 99")],
)
def test_impossible_requests_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        hdem_cli.place(SMALL, **arguments)


def test_the_command_writes_the_ranking_and_its_plot(tmp_path):
    main(["place", f"network={SMALL}", "count=2", "existing=[1,7]", "candidates=[1,3,11]", f"hydra.run.dir={tmp_path}"])
    assert set(pd.read_csv(tmp_path / "placement.csv")["bus"][1:]) == {3, 11}
    assert (tmp_path / "placement.png").read_bytes().startswith(b"\x89PNG")
