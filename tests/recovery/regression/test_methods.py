"""The regressions against scikit-learn, and on measurements as untidy as a user's."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.measurements.types import Measurements, Readings, Series

RATE = 30
MIXING = np.array([[1.0, 0.5, -0.3], [0.2, -0.8, 0.6]])
UNITS = np.array([1.0, 345.0, 138e3])


def sources(time):
    return np.column_stack([np.sin(2.1 * time), np.cos(0.77 * time)])


def truth(time):
    return UNITS * (1 + 0.01 * sources(time) @ MIXING)


def readings(by_bus):
    times, values = zip(*by_bus.values(), strict=True)
    channel = np.repeat(np.arange(len(by_bus)), list(map(len, times)))
    return Readings(np.concatenate(times), channel, np.concatenate(values), tuple(by_bus))


def tidy():
    time = np.arange(1200) / RATE
    scans = time[3::11]
    scada = readings({f"bus {bus}": (scans, truth(scans)[:, bus]) for bus in range(3)})
    return Measurements(Series(time, 1 + 0.01 * sources(time), ("p", "q"), RATE), scada)


def untidy():
    """Two records with gaps, a constant and a copied PMU, and each SCADA point on its own clock through the pause."""
    rng = np.random.default_rng(0)
    time = np.concatenate([np.arange(900), np.arange(1500, 2400)]) / RATE
    values = 230 + sources(time)
    values = np.column_stack([values, values[:, 0], np.full(len(time), 0.1)])
    values[rng.random(values.shape) < 0.02] = np.nan
    values[400:404] = np.nan
    clocks = [np.sort(rng.uniform(-5, 90, 300)) for _ in range(3)]
    by_bus = {f"bus {bus}": (clock, truth(clock)[:, bus]) for bus, clock in enumerate(clocks)}
    by_bus["constant"] = clocks[0], np.full(300, 13.8)
    by_bus["once"] = np.array([1.01]), np.array([69.0])
    by_bus["in the pause"] = np.array([35.0, 45.0]), np.array([1.0, 2.0])
    return Measurements(Series(time, values, ("p", "q", "copy", "flat"), RATE), readings(by_bus))


@pytest.mark.parametrize("name", ["double", "em1", "em0", "em_lr", "dnn", "knn", "bagged_lr"])
def test_untidy_measurements_are_recovered(name):
    measurements = untidy()
    fitted = resources.load("method", name).fit(measurements)
    scada = fitted.predict(slice(0, 1800)).mean[:, 4:]
    expected = truth(measurements.pmu.time)
    assert (((scada[:, :3] - expected) / expected.std(axis=0)) ** 2).mean() < 0.03
    np.testing.assert_allclose(scada[:, 3:5], np.tile([13.8, 69.0], (1800, 1)))
    np.testing.assert_array_equal(scada[:, 5], np.repeat([1.0, 2.0], 900))
    assert [warning[:12] for warning in fitted.learnt.warnings] == ["in the pause"]


@pytest.mark.parametrize(
    ("name", "settings", "oracle", "tolerance"),
    [
        ("bagged_lr", {"bags": 1, "penalty": 0.1}, Ridge(alpha=0.1 * 109), 1e-5),
        ("knn", {"neighbours": 4}, KNeighborsRegressor(4, weights="distance"), 1e-4),
        # The loop's fixed point is the fit to the scans alone: its own predictions add nothing to the loss there.
        ("em_lr", {"window": 1, "penalty": 0.1, "first_steps": 300, "batch": 128}, Ridge(alpha=0.1 * 109), 5e-3),
    ],
)
def test_it_agrees_with_scikit_learn(name, settings, oracle, tolerance):
    measurements = tidy()
    fitted = resources.load("method", name, whitening=0, **settings).fit(measurements)
    inputs, targets = scale(measurements.pmu.values), truth(measurements.pmu.time)
    expected = oracle.fit(inputs[3::11], targets[3::11]).predict(inputs)
    assert (np.abs(fitted.predict(slice(0, 1200)).mean[:, 2:] - expected) / targets.std(axis=0)).max() < tolerance


def test_streams_that_never_meet_are_refused():
    measurements = tidy()
    late = replace(measurements.scada, time=measurements.scada.time + 3600)
    with pytest.raises(InputError, match="no SCADA reading falls on a PMU frame"):
        resources.load("method", "knn").fit(replace(measurements, scada=late))


def test_memory_does_not_grow_with_frames_times_buses(monkeypatch):
    monkeypatch.setattr("hdem_cli.recovery.deep.loop.TABLE_VALUES", 100_000)
    rng, frames, buses = np.random.default_rng(0), 20_000, 1_000
    time = np.arange(frames) / RATE
    clocks = {str(bus): np.sort(rng.choice(time, 20)) for bus in range(buses)}
    scada = readings({bus: (clock, truth(clock)[:, 0]) for bus, clock in clocks.items()})
    method = resources.load("method", "double", first_steps=2, iterations=1, steps=2)
    tracemalloc.start()
    method.fit(Measurements(Series(time, sources(time), ("p", "q"), RATE), scada)).predict(slice(500, 600))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frames * buses / 2  # bytes: an eighth of one table in single precision
