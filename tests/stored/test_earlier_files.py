"""Files as each format version wrote them. They are never rewritten: every later release must open them whole."""

from pathlib import Path

import pytest

from hdem_cli.experiments.event_set import read_event_set
from hdem_cli.experiments.metrics import find_metrics
from hdem_cli.grid.calibration import read_calibration
from hdem_cli.identification.model_file import read_model

HERE = Path(__file__).parent


def test_an_event_set_of_version_1():
    events = read_event_set(HERE / "event-set-1.h5")
    assert (events.vm.shape, events.buses, events.rate) == ((2, 180, 4), ("5", "6", "7", "8"), 60)
    assert events.vm.min() == pytest.approx(0.43419)
    fault, trip = events.events
    assert (fault.kind, fault.start, fault.end, fault.bus) == ("bus_fault", 1.8614, 1.9456, "8")
    assert (trip.kind, trip.bus, trip.to_bus) == ("line_trip", "109", "17")


def test_a_calibration_of_version_1():
    calibration = read_calibration(HERE / "calibration-1.h5")
    fault, _ = calibration.faults
    assert (len(calibration.branches), len(fault.opened), len(fault.machines)) == (245, 245, 38)
    assert (fault.buses[:3], fault.known_place) == (("4", "9", "15"), "bus 8")
    assert (fault.time, fault.depth.min()) == pytest.approx((1.858333, -0.3238125))


def test_a_model_of_version_1():
    model = read_model(HERE / "model-1.h5")
    assert (model.channels, len(model.edges.source)) == (("x0", "x1", "x2", "x3"), 8)
    assert model.transition.trace() == pytest.approx(1.1607673)


def test_a_run_of_version_1():
    (metrics,) = find_metrics(HERE / "run-1")
    assert (metrics.label, metrics.conditions["system"], len(metrics.mse_by_event)) == ("interp", "200bus", 45)
    assert metrics.mse == pytest.approx(1.053638)
