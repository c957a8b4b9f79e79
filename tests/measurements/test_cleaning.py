import numpy as np
import pandas as pd
import pytest

from hdem_cli.measurements.reading import read_measurements
from hdem_cli.measurements.types import Recovery


def readings(inputs, name):
    scada = inputs.measurements.scada
    own = scada.by_channel[scada.channels.index(name)]
    return scada.time[own], scada.value[own]


def restored(inputs):
    """The output of a method that says 7 +/- 0.001 everywhere."""
    time, buses = inputs.measurements.pmu.time, inputs.measurements.buses
    block = inputs.restore(Recovery(time, buses, *(np.full((len(time), len(buses)), value) for value in (7.0, 0.001))))
    return pd.DataFrame(block.mean, columns=block.buses), pd.DataFrame(block.std, columns=block.buses)


@pytest.mark.parametrize("cell", ["Bad", "I/O Timeout", "", "NaN", "#N/A", "inf", 99999, -9999, 3.4e38, 0, 50, -1])
def test_what_is_no_reading(pmu, scada, saved, cell):
    frames, scans = pmu.astype(object), scada.astype(object)
    frames.loc[[0, 100, 101], "North"], scans.loc[4, "East"] = cell, cell
    inputs = read_measurements(saved(frames), saved(scans.melt("time")))
    np.testing.assert_array_equal(inputs.measurements.pmu.values[:, 0], pmu.North.mask(pmu.index.isin([0, 100, 101])))
    np.testing.assert_array_equal(readings(inputs, "East")[1], scada.East.drop(4))
    counts = inputs.notes.table().groupby("channel")["count"].sum()
    assert counts.to_dict() == {"North": 3} | ({"East": 1} if cell != "" else {})


def test_a_sentinel_between_a_sag_and_the_usual_level(pmu, scada):
    pmu["North"] *= 132_790
    pmu.loc[50:60, "North"], pmu.loc[9, "North"] = 40_000, 99_999
    assert np.argwhere(np.isnan(read_measurements(pmu, scada).measurements.pmu.values)).tolist() == [[9, 0]]


def test_a_true_reading_of_9999_volts_stays(pmu, scada):
    scada["East"] = 9995 + scada.time % 3 * 4
    np.testing.assert_array_equal(readings(read_measurements(pmu, scada), "East")[1], scada.East)


@pytest.mark.parametrize(("depth", "elsewhere"), [(0.05, 1), (0.002, 1), (0, 0.9)])
def test_a_true_sag_stays(pmu, scada, depth, elsewhere):
    pmu.loc[118:123, "North"], scada.loc[4, "East"] = depth, depth
    pmu.loc[118:123, "South"] *= elsewhere
    inputs = read_measurements(pmu, scada)
    np.testing.assert_array_equal(inputs.measurements.pmu.values[:, 0], pmu.North)
    np.testing.assert_array_equal(readings(inputs, "East")[1], scada.East)
    assert inputs.notes.summary() == []


def test_zeros_on_every_channel_at_once_are_a_dropout(pmu, scada):
    pmu.loc[100:104, ["North", "South"]] = 0
    assert np.isnan(read_measurements(pmu, scada).measurements.pmu.values[100:105]).all()


@pytest.mark.parametrize("residue", [0, 0.002])
def test_a_de_energised_pmu_is_returned_as_read_and_predicts_nothing(pmu, scada, residue):
    pmu.loc[90:, "North"] = residue
    inputs = read_measurements(pmu, scada)
    assert inputs.measurements.pmu.channels == ("South",)
    assert inputs.de_energised == {"North": 3}
    assert "De-energised, so returned as read: North" in inputs.notes.summary()
    mean, _ = restored(inputs)
    assert list(mean) == ["North", "South", "East", "West"]
    np.testing.assert_array_equal(mean.North, pmu.North)


@pytest.mark.parametrize("reported_on_change", [False, True])
def test_a_de_energised_scada_point_is_recovered_until_it_dies(pmu, scada, reported_on_change):
    scada.loc[5:, "East"] = [0, *[np.nan if reported_on_change else 0] * 4]
    inputs = read_measurements(pmu, scada)
    np.testing.assert_array_equal(readings(inputs, "East")[0], range(5))
    mean, std = restored(inputs)
    assert mean.East.tolist() == [7] * 150 + [0] * 150
    assert (std.East[121:150] > 0.4).all()  # it died at some time between two scans
    assert (std.East[:121] == 0.001).all()


def test_a_point_in_kilovolts_that_dies_at_once(pmu, scada):
    scada["East"] = [345.1, 345.2, *0.3 + scada.time[2:] / 100]
    assert read_measurements(pmu, scada).de_energised == {"East": 2}


def test_an_outage_that_ends(pmu, scada):
    scada.loc[3:6, "East"] = 0.004
    assert restored(read_measurements(pmu, scada))[0].East.tolist() == [7] * 90 + [0.004] * 120 + [7] * 90


def test_a_blackout(pmu, scada):
    pmu.loc[200:, ["North", "South"]] = 0.001
    inputs = read_measurements(pmu, scada)
    assert np.isnan(inputs.measurements.pmu.values[200:]).all()
    assert restored(inputs)[0].South.tolist() == [7] * 200 + [0.001] * 100


def test_constant_empty_and_copied_channels_keep_their_name_and_place(pmu, scada, saved):
    for table, prefix in ((pmu, "P"), (scada, "S")):
        for name, column in (("copy", table.iloc[:, 1]), ("empty", np.nan), ("constant", 1.0), ("off", 0.0)):
            table.insert(1, prefix + name, column)
    inputs = read_measurements(saved(pmu), saved(scada))
    mean, std = restored(inputs)
    assert list(mean) == [*pmu.columns[1:], *scada.columns[1:]]
    assert inputs.empty == ("Pempty", "Sempty")
    assert mean[["Pempty", "Sempty"]].isna().all(axis=None) and std[["Pempty", "Sempty"]].isna().all(axis=None)
    assert (mean[["Poff", "Soff"]] == 0).all(axis=None)
    np.testing.assert_array_equal(inputs.measurements.pmu.values, pmu[["Pconstant", "Pcopy", "North", "South"]])


def test_an_empty_channel_is_nan_even_where_the_network_offers_a_guess(pmu, scada):
    inputs = read_measurements(pmu, scada.assign(East=np.nan))
    block = inputs.restore(Recovery(np.zeros(1), ("North", "South", "West", "Far", "East"), np.arange(5.0)[None]))
    assert block.buses == ("North", "South", "East", "West", "Far")
    np.testing.assert_array_equal(block.mean[0], [0, 1, np.nan, 2, 3])


@pytest.mark.parametrize(
    ("good", "trigger", "invalid"),
    [
        (0, 0x0801, 0x8000),
        ("0x0000", "0x0801", "0xC000"),
        ("0000", "080F", "4000"),
        (0, 0x2000, -0x8000),
        ("Good", "OK", "Bad"),
    ],
)
def test_a_status_column(pmu, scada, saved, good, trigger, invalid):
    status = [good] * 100 + [trigger] * 100 + [invalid] * 5 + [good] * 95
    expected = pmu[["North", "South"]].mask(pd.Series(status) == invalid, axis=0)
    inputs = read_measurements(saved(pmu.assign(STAT=status)), scada)
    np.testing.assert_array_equal(inputs.measurements.pmu.values, expected)
    assert inputs.notes.counts == {("North", "flagged invalid"): 5, ("South", "flagged invalid"): 5}


@pytest.mark.parametrize("shape", [pd.DataFrame, lambda table: table.melt("time")])
def test_each_pmu_has_its_own_status(pmu, scada, shape):
    pmu["North:STAT"], pmu["South:STAT"] = 0, np.where(pmu.index == 9, 0x8000, 0)
    scada["East status"] = np.where(scada.index == 2, 0x8000, 0)
    measurements = read_measurements(shape(pmu), shape(scada)).measurements
    assert np.argwhere(np.isnan(measurements.pmu.values)).tolist() == [[9, 1]]
    assert np.bincount(measurements.scada.channel).tolist() == [9, 10]


@pytest.mark.parametrize(("good", "bad"), [("Good", "Questionable"), (192, 0)])
def test_a_historians_quality_column(pmu, scada, saved, good, bad):
    scans = scada.melt("time").assign(quality=[good] * 19 + [bad])
    np.testing.assert_array_equal(readings(read_measurements(pmu, saved(scans)), "West")[0], range(9))


def test_points_on_their_own_clocks_and_repeated_values_stay(pmu, saved):
    inputs = read_measurements(
        pmu, saved("time,tag,value\n0.31,A,1.01\n2.31,A,1.01\n4.31,A,1.01\n7.777,B,1.0\n1.2,B,0.99")
    )
    np.testing.assert_array_equal(readings(inputs, "A"), [[0.31, 2.31, 4.31], [1.01] * 3])
    np.testing.assert_array_equal(readings(inputs, "B"), [[1.2, 7.777], [0.99, 1]])


@pytest.mark.parametrize(
    ("step", "offset", "decimals"), [(1 / 30, 0, 6), (0.1, 0, 5), (1, 0, 6), (0.25, 0.61, 6), (0.5, 0, 15)]
)
def test_only_the_corners_of_interpolated_scada_count(pmu, step, offset, decimals):
    scans, grid = offset + np.arange(-40, 41, 2), np.arange(-36, 36.001, step)
    values = (1 + 0.004 * np.random.default_rng(0).standard_normal(len(scans))).round(decimals)
    table = pd.DataFrame({"time": grid.round(3), "East": np.interp(grid, scans, values).round(decimals)})
    time, found = readings(read_measurements(pmu, table), "East")
    inside = np.abs(scans) < 35.9
    np.testing.assert_allclose(time[1:-1], scans[inside], atol=0.1001)
    np.testing.assert_allclose(found, np.interp(time, scans, values), atol=2e-5)


def test_interpolated_scada_close_to_a_round_number(pmu):
    scans, grid = np.arange(0, 41, 4), np.arange(41)
    values = 1 + 2e-4 * np.random.default_rng(0).standard_normal((3, len(scans))) + [[0], [0.0123], [0.0234]]
    table = pd.DataFrame({name: np.interp(grid, scans, row) for name, row in zip("ABC", values, strict=True)})
    assert readings(read_measurements(pmu, table.assign(time=grid)), "A")[0].tolist() == scans.tolist()


@pytest.mark.parametrize("decimals", [3, 4, 5, 6, 15])
@pytest.mark.parametrize(
    "curve",
    [
        lambda time: 0.02 * np.sin(time / 10),
        lambda time: time / 2000,
        lambda time: 0.03 * (time > 0) * np.exp(-np.abs(time) / 8),
        lambda time: 0.01 * (time // 7 % 3),
    ],
)
def test_smooth_or_stepped_scada_is_not_taken_for_interpolated(pmu, curve, decimals):
    time = np.arange(-50, 50, 0.5)
    table = pd.DataFrame({"time": time, "East": (1 + curve(time)).round(decimals)})
    np.testing.assert_array_equal(readings(read_measurements(pmu, table), "East")[0], time)


def test_scada_that_covers_a_longer_time(pmu):
    rows = [(time, "Often", 1 + time % 7 / 1000) for time in range(-3600, 3600, 10)]
    rows += [(time, "Seldom", 1.01) for time in (-3000, -2000, 1000, 2000)]
    inputs = read_measurements(pmu, pd.DataFrame(rows, columns=["time", "tag", "value"]))
    assert len(inputs.measurements.pmu.time) == 300
    assert readings(inputs, "Often")[0].tolist() == list(range(-60, 61, 10))
    assert readings(inputs, "Seldom")[0].tolist() == [-2000, 1000]
