import numpy as np
import pandas as pd
import pytest

from hdem_cli.measurements.series import read_series

TIME = np.arange(900) / 30
ANGLES = np.column_stack([3 + 0.9 * TIME + 0.1 * np.sin(7 * TIME), 3.3 + 0.9 * TIME - 0.1 * np.sin(7 * TIME)])
HERTZ = 60 + np.gradient(ANGLES, TIME, axis=0) / (2 * np.pi)


def grid_table(angles):
    columns = {
        "Bus 1 angle": angles[:, 0],
        "Bus 2 angle": angles[:, 1],
        "bus 1 freq": HERTZ[:, 0],
        "Bus 2 freq": HERTZ[:, 1],
    }
    return pd.DataFrame({"time": TIME} | columns)


@pytest.mark.parametrize(
    "as_stored",
    [
        lambda angles: (np.degrees(angles) + 180) % 360 - 180,
        lambda angles: np.degrees(angles) % 360,
        lambda angles: (angles + np.pi) % (2 * np.pi) - np.pi,
        np.degrees,
        np.array,
    ],
)
def test_angles_are_unwrapped_radians_across_gaps(as_stored):
    dropped = [*range(100, 115), *range(400, 600)]
    read = read_series(grid_table(as_stored(ANGLES)).drop(dropped))
    found = read.series.values[:, :2]
    found = found[~np.isnan(found[:, 0])]
    expected = np.delete(ANGLES, dropped, axis=0)
    np.testing.assert_allclose(found[:385], expected[:385], atol=1e-9)
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-9)
    assert read.quantities == ("angle", "angle", "frequency", "frequency")
    assert read.buses == ("Bus 1", "Bus 2") * 2
    assert read.units == ("rad", "rad", "Hz", "Hz")


def test_wrapped_angles_at_uneven_steps_are_not_averaged_across_the_wrap():
    time = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.05, 500))
    series = read_series(pd.DataFrame({"time": time, "angle (deg)": (100 * time + 180) % 360 - 180})).series
    np.testing.assert_allclose(series.values[:, 0], np.radians(100 * series.time), atol=2e-3)


def test_four_header_rows_of_several_quantities(saved):
    header = "Time,S1,S1,S1,S1,S1\nT,F,VM,VA,IM,IA\nsec,HZ,KV,DEG,AMP,DEG\n12/31/1899,Ln:1,Ln:1,Ln:1,Ln:1,Ln:1\n"
    read = read_series(saved(header + "0,60.1,205,90,91,-19\n0.033,0,NaN,0,NaN,NaN\n0.067,60.2,205,180,92,-19\n"))
    assert read.quantities == ("frequency", "other", "angle", "other", "other")
    assert read.buses[0] == read.buses[2] == "S1"
    np.testing.assert_allclose(read.series.values[:, [0, 2]], [[60.1, np.pi / 2], [np.nan, np.nan], [60.2, np.pi]])


@pytest.mark.parametrize("with_time", [True, False])
def test_any_series_comes_through_as_it_is(saved, with_time):
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((50, 6)).round(3) * 5, columns=list("abcefx"))
    table.loc[3:9, "b"] = 0
    read = read_series(saved(table.assign(time=table.index / 10) if with_time else table))
    np.testing.assert_allclose(read.series.values, table)
    assert (read.series.rate, set(read.quantities)) == (10 if with_time else 1, {"other"})


def test_a_rising_angle_is_not_taken_for_the_time():
    assert read_series(grid_table(ANGLES).drop(columns="time")).series.values.shape == (900, 4)


def test_a_map_picks_channels_and_averages_those_of_one_bus():
    read = read_series(grid_table(ANGLES).assign(Spare=1.0), {"Bus 1": 7, "Bus 2": 7})
    assert (read.series.channels, read.buses) == (("7 angle", "7 frequency"), ("7", "7"))
    np.testing.assert_allclose(read.series.values, np.column_stack([ANGLES.mean(axis=1), HERTZ.mean(axis=1)]))
