import h5py
import numpy as np
import pytest

from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import EventSet, read_event_set, write_event_set
from hdem_cli.grid.event import Event
from hdem_cli.resources import DATA

EVENTS = (
    Event("line_fault", 0.1, end=0.2, bus="7", to_bus="9", along=0.25, reactance=0.05, loading=0.9),
    Event("load_trip", 0.15, bus="9"),
)


def small_set(buses=("7", "9", "12")):
    vm = 1 + 0.1 * np.random.default_rng(0).standard_normal((2, 500, 3))
    return EventSet(vm, buses, 30.0, "grid", EVENTS, {"simulator": "none", "seed": 3})


def foreign_file(path, steps):
    with h5py.File(path, "w") as file:
        file["bus"] = np.array([[4.0], [5.0]])
        file["time"] = np.arange(3) / 50
        for number, event_steps in enumerate(steps):
            file[f"events/{number}/vm_steps"] = event_steps
            file[f"events/{number}"].attrs.update(kind=np.bytes_("storm"), bus=np.array([4.0]))
    return path


@pytest.mark.parametrize("buses", [("7", "9", "12"), ("007", "Zürich", "9")])
def test_a_set_comes_back_within_half_a_step_at_every_frame(tmp_path, buses):
    written = small_set(buses)
    write_event_set(tmp_path / "set.h5", written)
    read = read_event_set(tmp_path / "set.h5")
    np.testing.assert_allclose(read.vm, written.vm, rtol=0, atol=5.001e-6)
    assert (read.buses, read.rate, read.case, read.events, read.source) == (buses, 30, "grid", EVENTS, written.source)


def test_another_simulators_set_opens_in_order(tmp_path):
    steps = [[[100_000 + number, 90_000], [0, -10_000], [1, 0]] for number in range(12)]
    read = read_event_set(foreign_file(tmp_path / "theirs.h5", steps))
    np.testing.assert_allclose(read.vm[0], [[1, 0.9], [1, 0.8], [1.00001, 0.8]])
    np.testing.assert_allclose(read.vm[:, 0, 0], 1 + 1e-5 * np.arange(12))
    assert (read.buses, read.rate, read.case) == (("4", "5"), 50, "theirs")
    assert read.events[0] == Event("storm", 0.0, bus="4")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "is not an event set"),
        ([np.ones((3, 2)), np.ones((4, 2))], r"events/1/vm_steps has shape \(4, 2\)"),
        ([np.ones((2, 3))], "by 2 buses"),
        ([np.full((3, 2), np.nan)], "missing or infinite"),
        ([np.full((3, 2), b"x")], "whole steps"),
        ([np.ones((3, 2))], "whole steps"),
    ],
)
def test_a_malformed_set_is_refused(tmp_path, steps, message):
    with pytest.raises(InputError, match=message):
        read_event_set(foreign_file(tmp_path / "theirs.h5", steps))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [({"format_version": 99}, "upgrade hdem"), ({"format": "hdem model"}, "not an hdem event")],
)
def test_another_format_is_refused(tmp_path, attributes, message):
    write_event_set(tmp_path / "set.h5", small_set())
    with h5py.File(tmp_path / "set.h5", "r+") as file:
        file.attrs.update(attributes)
    with pytest.raises(InputError, match=message):
        read_event_set(tmp_path / "set.h5")


def test_a_file_cut_short_is_called_damaged(tmp_path):
    path = tmp_path / "set.h5"
    write_event_set(path, small_set())
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        read_event_set(path)


@pytest.mark.parametrize("buses", [200, 500])
def test_the_bundled_sets_are_as_the_manual_says(buses):
    bundled = read_event_set(DATA / f"{buses}bus.h5")
    assert (bundled.vm.shape, bundled.rate, bundled.case) == ((45, 600, buses), 60, f"ACTIVSg{buses}")
    assert np.unique(bundled.kinds, return_counts=True)[1].tolist() == [15, 15, 15]
    for event, vm in zip(bundled.events, bundled.vm, strict=True):
        assert np.ptp(vm[bundled.time <= event.start], axis=0).max() < 1e-3
        if event.kind == "bus_fault":
            deepest = (vm / vm[0]).min(axis=0)
            assert deepest[bundled.buses.index(event.bus)] < min(0.95, deepest.min() + 0.02)


def test_the_bundled_sets_stay_under_ten_megabytes():
    assert sum(path.stat().st_size for path in DATA.glob("*bus.h5")) < 10e6
