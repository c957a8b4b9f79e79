from dataclasses import replace
from pathlib import Path

import andes
import numpy as np
import pytest

from hdem_cli.errors import InputError
from hdem_cli.grid.event import KINDS, Event
from hdem_cli.grid.simulation import transient
from hdem_cli.grid.simulation.draw import Recipe, draw_event
from hdem_cli.grid.simulation.study import open_study
from hdem_cli.grid.simulation.transient import UnsoundRun, resample, run_event, simulate_event

RECIPE = Recipe(KINDS, 1.5, 60, (1.0, 1.03), 0.0, (0.1, 0.2), (0.05, 0.1), (0.07, 0.1))


@pytest.fixture(scope="module")
def study():
    return open_study(*(Path(andes.get_case(f"ieee14/ieee14.{kind}")) for kind in ("raw", "dyr")))


def run(study, event, device):
    return run_event(study, RECIPE, event, device, np.random.default_rng(0))


def test_resampling_keeps_edges_sharp_and_follows_each_piece():
    def curve(time):
        return (np.sin(2 * time) - 0.5 * ((time > 0.505) & (time <= 0.604)))[:, None]

    time = np.unique([*np.arange(31) / 30, 0.505, 0.5051, 0.604, 0.6041])
    frames = np.arange(240) / 240
    np.testing.assert_allclose(resample(time, curve(time), [0.505, 0.604], frames), curve(frames), atol=5e-4)


def test_a_fault_at_the_end_of_a_line_is_a_bus_fault_and_then_a_line_trip(study):
    line = next(line for line in study.lines if (line.bus, line.to_bus) == (9, 10))
    fault = Event("bus_fault", 0.105, end=0.205, bus="9", reactance=0.2, loading=1.0)
    at_bus = run(study, fault, 9)
    on_line = run(study, replace(fault, kind="line_fault", to_bus="10", along=0.001), line.device)
    tripped = run(study, Event("line_trip", 0.205, bus="9", to_bus="10", loading=1.0), line.device)

    assert np.flatnonzero(at_bus[:, 8] < 0.8).tolist() == list(range(7, 13))
    np.testing.assert_allclose(on_line[:13], at_bus[:13], atol=1e-3)
    # Opening the line leaves a step across it, which the bus fault does not.
    across = [vm[-1, 8] - vm[-1, 9] for vm in (on_line, tripped, at_bus)]
    assert across[0] == pytest.approx(across[1], abs=1e-3)
    assert abs(across[0] - across[2]) > 5e-3


def test_losing_a_load_raises_its_voltage_and_the_files_own_switching_is_ignored(study):
    load = study.loads[0]
    vm = run(study, Event("load_trip", 1.3, bus=str(load.bus), loading=1.0), load.device)
    assert np.ptp(vm[:78], axis=0).max() < 1e-5  # the DYR file opens a line at 1 s
    assert vm[80, load.bus - 1] > vm[0, load.bus - 1] + 1e-3


def test_only_the_branch_to_the_radial_bus_splits_the_ieee_14_bus_grid(study):
    assert [sorted(ends) for device, ends in study.branches.items() if study.is_split_by(device)] == [[6, 7]]


def test_a_run_that_drifts_is_unsound(study, monkeypatch):
    load_system = transient.load_system

    def with_an_early_switching(*files):
        system = load_system(*files)
        system.add("Toggle", {"model": "PQ", "dev": study.loads[0].device, "t": 0.05})
        return system

    monkeypatch.setattr(transient, "load_system", with_an_early_switching)
    with pytest.raises(UnsoundRun, match="drifted"):
        run(study, Event("load_trip", 0.5, loading=1.0), study.loads[1].device)


def test_a_loading_with_no_power_flow_is_unsound(study):
    with pytest.raises(UnsoundRun, match="converge"):
        run(study, Event("load_trip", 0.5, loading=30.0), study.loads[0].device)


def test_redraws_are_counted_and_end_in_a_message(study):
    radial = next(device for device in study.branches if study.is_split_by(device))
    spur = replace(study.lines[0], device=radial)
    trips = replace(RECIPE, kinds=("line_trip",))
    simulated = simulate_event(replace(study, lines=(spur,) * 4 + study.lines[-1:]), trips, seed=0, number=1)
    assert simulated.event.to_bus == str(study.lines[-1].to_bus)
    assert list(simulated.redrawn) == ["split the grid"]
    with pytest.raises(InputError, match="25 split the grid"):
        simulate_event(replace(study, lines=(spur,)), trips, seed=0, number=0)


@pytest.mark.parametrize("kind", KINDS)
def test_draws_keep_to_the_recipe(study, kind):
    events = [draw_event(study, RECIPE, kind, np.random.default_rng(seed))[0] for seed in range(50)]
    assert len({event.bus for event in events}) > 1
    for event in events:
        assert 0.1 <= event.start <= 0.2 and 1 <= event.loading <= 1.03
        assert (event.to_bus is not None) == kind.startswith("line")
        if kind.endswith("fault"):
            assert 0.0699 < event.end - event.start < 0.1001 and 0.05 <= event.reactance <= 0.1
        else:
            assert event.end is None
