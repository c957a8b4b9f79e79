"""`network` on simulated events of the bundled 200-bus set, whose dynamics it knows nothing of."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import read_event_set
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.grid.calibration import read_calibration, write_calibration
from hdem_cli.grid.case import read_case
from hdem_cli.measurements.types import Readings
from hdem_cli.recovery.interface import KnownFault, Place

NETWORK = read_case(resources.DATA / "case_ACTIVSg200.m")
METHOD = resources.load("method", "network")
WHOLE = read_event_set(resources.DATA / "200bus.h5")
FAULTS = np.flatnonzero(np.array(WHOLE.kinds) == "bus_fault")
FRAMES = 300


def sample(events):
    chosen = replace(WHOLE, vm=WHOLE.vm[events, :FRAMES], events=tuple(WHOLE.events[event] for event in events))
    return chosen, withhold(chosen, Sensors(0.05, 25, 0.5, "random", 0)).measurements


def recovered(fitted, event_set):
    recovery = fitted.predict(slice(0, FRAMES * len(event_set.events)))
    order = [recovery.buses.index(bus) for bus in event_set.buses]
    return (values[:, order].reshape(event_set.vm.shape) for values in (recovery.mean, recovery.std))


def squared_error(fitted, event_set):
    return np.mean((next(recovered(fitted, event_set)) - event_set.vm) ** 2)


def bus_of(event):
    return Place(False, int(NETWORK.bus_indices([str(event.bus)])[0]))


@pytest.fixture(scope="module")
def faults():
    return sample(FAULTS[:8])


@pytest.fixture(scope="module")
def fitted(faults):
    return METHOD.fit(faults[1], NETWORK)


def test_it_has_a_tenth_of_fusion_s_error(faults, fitted):
    fusion = resources.load("method", "fusion").fit(faults[1])
    assert squared_error(fitted, faults[0]) < 0.1 * squared_error(fusion, faults[0])


def test_each_fault_is_timed_and_most_are_placed(faults, fitted):
    event_set, measurements = faults
    found = [each for each in fitted.learnt.disturbances if each.kind == "fault"]
    for start, event, each in zip(measurements.pmu.time[::FRAMES], event_set.events, found, strict=True):
        assert each.start - start == pytest.approx(event.start, abs=1 / 60)
        assert each.duration == pytest.approx(event.end - event.start, abs=1 / 60)
    placed = [bus_of(event) in dict(each.places[:3]) for event, each in zip(event_set.events, found, strict=True)]
    assert sum(placed) >= 7
    assert not fitted.learnt.warnings


def test_the_bands_hold_the_truth_in_sags_too(faults, fitted):
    mean, std = recovered(fitted, faults[0])
    truth = faults[0].vm
    inside = np.abs(mean - truth) < 1.645 * std
    assert 0.85 < inside.mean() < 0.97
    assert inside[truth < 0.9].mean() > 0.75


def test_a_tripped_line_is_named():
    event_set, measurements = sample(np.flatnonzero(np.array(WHOLE.kinds) == "line_trip")[:6])
    named = 0
    for each in METHOD.fit(measurements, NETWORK).learnt.disturbances:
        event = event_set.events[np.searchsorted(measurements.pmu.time[::FRAMES], each.start) - 1]
        lines = {Place(True, index) for index in NETWORK.branch_indices(f"{event.bus}-{event.to_bus}")}
        named += each.kind == "line trip" and bool(lines & dict(each.places[:3]).keys())
    assert named >= 4


def test_buses_with_no_channel_sag_too(faults):
    event_set, measurements = faults
    scada = measurements.scada
    kept = scada.channel % 3 > 0
    names = tuple(name for number, name in enumerate(scada.channels) if number % 3)
    fewer = Readings(scada.time[kept], np.unique(scada.channel[kept], return_inverse=True)[1], scada.value[kept], names)
    mean, _ = recovered(METHOD.fit(replace(measurements, scada=fewer), NETWORK), event_set)
    dark = np.isin(event_set.buses, scada.channels[::3])
    assert np.abs(mean.min(axis=1) - event_set.vm.min(axis=1))[:, dark].mean() < 0.01


@pytest.mark.parametrize("stream", ["pmu", "scada"])
def test_shuffled_names_are_refused(faults, stream):
    own = getattr(faults[1], stream)
    shuffled = replace(own, channels=tuple(np.random.default_rng(0).permutation(own.channels).tolist()))
    with pytest.raises(InputError, match="disagrees with the case"):
        METHOD.fit(replace(faults[1], **{stream: shuffled}), NETWORK)


def test_a_record_in_which_the_pmus_were_silent_is_no_disagreement():
    _, measurements = sample(FAULTS[:2])
    measurements.pmu.values[:FRAMES] = np.nan
    recovery = METHOD.fit(measurements, NETWORK).predict(slice(0, 2 * FRAMES))
    assert np.isfinite(recovery.mean).all()
    assert np.median(recovery.std[:FRAMES]) > 2 * np.median(recovery.std[FRAMES:])


def test_another_grid_s_case_is_refused(faults, fitted):
    other = read_case(resources.DATA / "case_ACTIVSg500.m")
    with pytest.raises(InputError, match="disagrees with the case"):
        METHOD.fit(faults[1], other)
    with pytest.raises(InputError, match="another grid"):
        replace(METHOD, calibration=fitted.learnt.calibration).fit(faults[1], other)


def test_a_wrong_branch_is_named_and_a_calibration_carries_it_to_the_next_event(tmp_path):
    event_set, _ = sample(FAULTS)
    # Put one scan inside each fault, and misstate a line at the place of one of them.
    measurements = withhold(event_set, Sensors(0.05, 25, 0.5, "onset", 0)).measurements
    branches = NETWORK.branches
    at = [np.flatnonzero(branches.is_line & (branches.source == bus_of(event).index)) for event in event_set.events]
    event = max(range(len(at)), key=lambda number: len(at[number]))
    line = at[event][0]
    impedance = branches.impedance * np.where(np.arange(len(branches.labels)) == line, 4, 1)
    wrong = replace(NETWORK, branches=replace(branches, impedance=impedance))
    learnt = METHOD.fit(measurements, wrong).learnt
    assert learnt.suspect_branches[0].index == line
    assert learnt.suspect_branches[0].impedance_ratio == pytest.approx(0.25, rel=0.3)

    path = tmp_path / "calibration.h5"
    others = learnt.calibration.faults[:event] + learnt.calibration.faults[event + 1 :]
    write_calibration(replace(learnt.calibration, faults=others), path)
    alone, seen = sample(FAULTS[event : event + 1])
    calibrated = replace(METHOD, calibration=read_calibration(path)).fit(seen, wrong)
    assert squared_error(calibrated, alone) < 0.8 * squared_error(METHOD.fit(seen, wrong), alone)
    assert len(calibrated.learnt.calibration.faults) == len(FAULTS)


def test_a_calibration_survives_its_file_and_counts_a_fault_once(faults, fitted, tmp_path):
    path = tmp_path / "calibration.h5"
    write_calibration(fitted.learnt.calibration, path)
    stored = read_calibration(path)
    assert stored.branches == NETWORK.branches.labels
    for ours, theirs in zip(stored.faults, fitted.learnt.calibration.faults, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))
    assert len(stored.extended(fitted.learnt.calibration.faults).faults) == 8
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(InputError, match="upgrade"):
        read_calibration(path)


def test_a_relay_s_report_settles_the_place(faults, fitted):
    event_set, measurements = faults
    found = [each for each in fitted.learnt.disturbances if each.kind == "fault"]
    doubtful = min(range(8), key=lambda number: dict(found[number].places).get(bus_of(event_set.events[number]), 0))
    place = bus_of(event_set.events[doubtful])
    assert dict(found[doubtful].places).get(place, 0) < 0.9
    reports = [KnownFault(found[doubtful].start + 0.1, place), KnownFault(-100.0, place)]
    learnt = replace(METHOD, known_faults=reports).fit(measurements, NETWORK).learnt
    told = [each for each in learnt.disturbances if each.kind == "fault"][doubtful]
    assert dict(told.places)[place] > 0.999
    assert "1 of 2" in learnt.warnings[0]
