from dataclasses import dataclass, replace

import numpy as np
import pytest

from hdem_cli.measurements.types import Measurements, Readings, Series
from hdem_cli.recovery.interface import Learnt
from hdem_cli.recovery.interp import Interpolation
from hdem_cli.workflows.recover.check import check_scans

EVERY_FRAME = slice(0, 100)


def measure(**points):
    pmu = Series(np.arange(100) / 10, np.ones((100, 1)), ("pmu",), 10)
    time, value = (np.concatenate([point[part] for point in points.values()], dtype=float) for part in (0, 1))
    channel = np.repeat(np.arange(len(points)), [len(point[0]) for point in points.values()])
    return Measurements(pmu, Readings(time, channel, value, tuple(points)))


def check(measurements, fitted=None, frames=EVERY_FRAME):
    refit = Interpolation().fit
    return check_scans(fitted or refit(measurements), measurements, frames, refit).set_index("bus")


@dataclass
class Knows:
    predictions: np.ndarray
    learnt: Learnt

    def held_out(self):
        return self.predictions


def test_refitting_matches_leaving_out_each_scan_by_hand(monkeypatch):
    monkeypatch.setattr("hdem_cli.recovery.interface.BLOCK_VALUES", 50)
    rng = np.random.default_rng(0)
    points = {name: (np.sort(rng.choice(100, 12, replace=False)) / 10, rng.normal(230, 1, 12)) for name in "ab"}
    table = check(measure(**points))
    for name, (time, value) in points.items():
        misses = [abs(np.interp(time[k], np.delete(time, k), np.delete(value, k)) - value[k]) for k in range(12)]
        expected = 100 * np.array(misses) / np.median(value)
        row = table.loc[name]
        assert row["error_percent"] == pytest.approx(expected.mean())
        assert row["interpolation_error_percent"] == pytest.approx(expected.mean())
        assert (row["largest_error_percent"], row["time_of_largest"]) == pytest.approx(
            (expected.max(), time[expected.argmax()])
        )


def test_repeats_lone_readings_and_readings_outside_the_frames_are_not_scored():
    measurements = measure(a=([-5, 1, 2, 3, 4, 8, 50], [1.0, 1.1, 1.1, 1.1, 1.2, 1.0, 1.3]), lone=([3], [1.3]))
    assert check(measurements)["scans"].to_dict() == {"a": 3, "lone": 0}
    assert check(measurements, frames=slice(0, 50))["scans"].to_dict() == {"a": 2, "lone": 0}


def test_a_fit_that_checks_itself_is_scored_at_the_delayed_times():
    measurements = measure(a=([0.5, 2, 4, 10.5], [2.0, 1.0, 1.02, 0.98]))
    fitted = Knows(np.array([9, 1.0, 1.02, 1.01]), Learnt(delay=1.0))
    row = check(measurements, fitted).loc["a"]
    assert (row["scans"], row["error_percent"], row["time_of_largest"]) == pytest.approx((3, 1.0, 9.5))
    assert check(measurements, replace(fitted, predictions=np.full(4, np.nan))).loc["a", "scans"] == 0
