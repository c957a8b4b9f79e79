from itertools import count

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def pmu():
    """Ten seconds at 30 frames/s from two PMUs."""
    time = np.arange(300) / 30
    wave = 0.004 * np.sin(3 * time) + 2e-4 * np.random.default_rng(0).standard_normal((2, 300))
    return pd.DataFrame({"time": time.round(3), "North": 1.02 + wave[0], "South": 0.98 + wave[1]}).round(6)


@pytest.fixture
def scada():
    """Two other buses, scanned every second."""
    noise = 0.003 * np.random.default_rng(1).standard_normal((2, 10))
    return pd.DataFrame({"time": np.arange(10.0), "East": 1.01 + noise[0], "West": 0.99 + noise[1]}).round(6)


@pytest.fixture
def saved(tmp_path):
    """Save a DataFrame or text as a CSV file."""
    numbers = count()

    def save(content, name=None, **options):
        path = tmp_path / (name or f"{next(numbers)}.csv")
        path.parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else content.to_csv(index=False, lineterminator="\n", **options)
        path.write_bytes(text.encode())
        return path

    return save


@pytest.fixture
def dated():
    """The same table with dates for its seconds."""

    def with_dates(table, spelling=None, start="2024-03-15 14:00:00"):
        dates = pd.Timestamp(start) + pd.to_timedelta((table.time * 1000).round(), "ms")
        return table.assign(time=dates.dt.strftime(spelling) if spelling else dates)

    return with_dates


@pytest.fixture
def assert_clean(pmu, scada):
    """Assert that a reading gave exactly the two clean tables."""
    frames, scans = pmu[["North", "South"]].to_numpy(copy=True), scada[["East", "West"]].to_numpy(copy=True)

    def check(inputs, names=("North", "South", "East", "West")):
        series, readings = inputs.measurements.pmu, inputs.measurements.scada
        assert sorted(inputs.columns) == sorted(names)
        assert series.rate == 30
        np.testing.assert_allclose(series.time, np.arange(300) / 30, atol=1e-9)
        np.testing.assert_allclose(series.values[:, [series.channels.index(name) for name in names[:2]]], frames)
        for name, expected in zip(names[2:], scans.T, strict=True):
            own = readings.by_channel[readings.channels.index(name)]
            np.testing.assert_allclose(readings.time[own], np.arange(10), atol=1e-6)
            np.testing.assert_allclose(readings.value[own], expected)

    return check
