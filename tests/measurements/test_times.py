import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdem_cli.errors import InputError
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.reading import read_measurements
from hdem_cli.measurements.series import read_series

START, EPOCH = pd.Timestamp("2024-03-15 14:00:00"), 1_710_511_200


def series_at(time, values=None):
    return read_series(pd.DataFrame({"time": time, "x": np.arange(len(time)) if values is None else values})).series


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y/%m/%d %H:%M:%S,%f",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%m/%d/%y %H:%M:%S.%f",
        "%d.%m.%Y %H:%M:%S.%f",
        "%d-%b-%Y %H:%M:%S.%f",
        "%d-%b-%y %H:%M:%S:%f",
        "%B %d, %Y %H:%M:%S.%f",
        "%Y%m%dT%H%M%S.%f",
    ],
)
def test_dates_in_the_usual_spellings(pmu, scada, saved, dated, assert_clean, spelling):
    inputs = read_measurements(saved(dated(pmu, spelling)), dated(scada))
    assert_clean(inputs)
    assert inputs.clock.stamps(np.array([0.5]))[0] == START + pd.Timedelta(seconds=0.5)


@pytest.mark.parametrize("ticks", [1, 10**3, 10**6, 10**9])
def test_epochs(pmu, scada, saved, dated, assert_clean, ticks):
    stamps = (
        EPOCH + pmu.time if ticks == 1 else (1000 * EPOCH + (1000 * pmu.time).round().astype(int)) * (ticks // 1000)
    )
    inputs = read_measurements(saved(pmu.assign(time=stamps)), dated(scada, "%Y-%m-%dT%H:%M:%SZ"))
    assert_clean(inputs)
    assert inputs.clock.stamps(np.array([2.0]))[0] == (EPOCH + 2) * ticks


def test_time_in_several_columns_or_other_units(pmu, scada, saved, dated, assert_clean):
    apart = dated(pmu, "%H:%M:%S.%f").assign(Date="15/03/2024")
    counted = pmu.drop(columns="time").assign(SOC=EPOCH + pmu.time // 1, FRACSEC=(pmu.time % 1 * 1e6).round())
    milliseconds = dated(pmu, "%Y-%m-%d %H:%M:%S").assign(ms=(pmu.time % 1 * 1e3).round())
    serial = pmu.assign(time=45_366 + (14 * 3600 + pmu.time) / 86_400)
    for table in (apart, counted, milliseconds, serial):
        assert_clean(read_measurements(saved(table), dated(scada)))
    assert_clean(read_measurements(pmu.assign(time=1000 * pmu.time).rename(columns={"time": "Time (ms)"}), scada))


def test_times_of_day_pass_midnight(pmu, scada, saved, dated):
    inputs = read_measurements(*(saved(dated(table, "%H:%M:%S.%f", "2024-03-15 23:59:55")) for table in (pmu, scada)))
    np.testing.assert_allclose(inputs.clock.seconds(inputs.measurements.pmu.time), 86_395 + np.arange(300) / 30)
    assert inputs.clock.label(6) == "00:00:01.000"
    assert inputs.clock.parse("00:00:01", "end") == 6


def test_times_of_day_beside_dates(pmu, scada, saved, dated, assert_clean):
    assert_clean(read_measurements(dated(pmu), saved(dated(scada, "%H:%M:%S"))))


def test_a_date_that_reads_both_ways(pmu, scada, saved, dated):
    frames, scans = (dated(table, "%d/%m/%Y %H:%M:%S.%f", "2024-04-03 14:00") for table in (pmu, scada))
    with pytest.raises(InputError, match=r"03/04/2024.*dayfirst="):
        read_measurements(frames, scans)
    assert read_measurements(frames, scans, dayfirst=True).clock.label(0).startswith("2024-04-03")
    assert read_measurements(frames, scans, dayfirst=False).clock.label(0).startswith("2024-03-04")
    assert read_measurements(frames, dated(scada, start="2024-04-03 14:00")).clock.label(0).startswith("2024-04-03")


def test_one_file_with_a_zone_and_one_without(pmu, scada, dated, assert_clean):
    frames, scans = dated(pmu, "%Y-%m-%d %H:%M:%S.%f+01:00"), dated(scada, start="2024-03-15 09:00")
    with pytest.raises(InputError, match=r"14:00:00.000\+01:00.*14:00:09.967.*09:00:00.*09:00:09.*timezone="):
        read_measurements(frames, scans)
    for zone in ("America/New_York", "america/new_york", "-04:00"):
        inputs = read_measurements(frames, scans, timezone=zone)
        assert_clean(inputs)
        assert inputs.clock.label(0) == "2024-03-15 14:00:00.000+01:00"
    with pytest.raises(InputError, match="timezone=Mars is unknown"):
        read_measurements(frames, scans, timezone="Mars")


def test_no_common_time(pmu, scada, dated, assert_clean):
    frames, scans = dated(pmu), dated(scada, start="2024-03-15 15:00")
    with pytest.raises(InputError, match=r"14:00:00.*14:00:09.*15:00:00.*15:00:09.*timezone="):
        read_measurements(frames, scans)
    inputs = read_measurements(frames, scans, timezone="UTC,Europe/Madrid")
    assert_clean(inputs)
    assert inputs.clock.label(0) == "2024-03-15 14:00:00.000"
    with pytest.raises(InputError, match="no time in common"):
        read_measurements(pmu, scans)


def test_a_long_local_log_is_not_taken_for_utc(pmu, scada, dated):
    with pytest.raises(InputError, match="timezone="):
        read_measurements(pmu.assign(time=EPOCH + pmu.time), dated(scada.assign(time=3600 * (scada.time - 5))))


def test_the_hour_that_comes_twice():
    instants = pd.date_range("2024-11-03 04:00", periods=24, freq="10min", tz="UTC")
    table = pd.DataFrame({"time": instants.tz_convert("America/New_York").tz_localize(None), "x": range(24)})
    np.testing.assert_allclose(read_series(table, timezone="America/New_York").series.time, 600 * np.arange(24))


@given(
    rate=st.sampled_from([10, 25, 30, 50, 60, 120]),
    rounding=st.sampled_from([np.round, np.floor]),
    first=st.integers(0, 10**6),
    frames=st.integers(12, 400),
    dropped=st.sets(st.integers(2, 400), max_size=4),
)
def test_millisecond_stamps_give_the_exact_rate(rate, rounding, first, frames, dropped):
    exact = (first + np.arange(frames)) / rate
    kept = np.array([frame for frame in range(frames) if frame not in dropped or frame == frames - 1])
    series = series_at(rounding(exact[kept] * 1000 + 1e-6) / 1000, kept)
    assert series.rate == rate
    np.testing.assert_allclose(series.time, exact, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(np.flatnonzero(~np.isnan(series.values[:, 0])), kept)


@pytest.mark.parametrize("rate", [29.97, 7, 1000, 0.1])
def test_an_unusual_rate_is_kept(rate):
    series = series_at((np.arange(3000) / rate).round(3))
    assert series.rate == pytest.approx(rate, rel=1e-5)
    np.testing.assert_array_equal(series.values[:, 0], np.arange(3000))


@pytest.mark.parametrize("stamp", [lambda exact: exact.round(2), lambda exact: exact + 0.002 * np.sin(exact**2 * 999)])
def test_coarse_or_jittery_stamps(stamp):
    series = series_at(stamp(np.arange(600) / 60))
    assert series.rate == 60
    np.testing.assert_array_equal(series.values[:, 0], np.arange(600))


def test_of_two_rows_at_a_switching_the_later_counts():
    series = series_at([0, 0.01, 0.02, 0.02, 0.03, 0.04], [1, 1, 1, 0.5, 0.5, 0.5])
    assert series.values[:, 0].tolist() == [1, 1, 0.5, 0.5, 0.5]


@pytest.mark.parametrize("rows_at_switching", [[0, 0], [-1e-4, 0, 1e-4]])
def test_uneven_steps_are_put_on_one_rate_without_smoothing(rows_at_switching):
    before = np.append(np.arange(0, 1.004, 1 / 120), 1.004 + np.array(rows_at_switching[:-1]))
    after = 1.004 + rows_at_switching[-1] + np.cumsum([0, *np.random.default_rng(0).uniform(0.002, 0.02, 50)])
    series = series_at(np.concatenate([before, after]), np.concatenate([1 + before / 100, 0.5 + after / 100]))
    assert series.rate == 120
    np.testing.assert_allclose(np.diff(series.time), 1 / 120)
    np.testing.assert_allclose(
        series.values[:, 0], np.where(series.time < 1.004, 1, 0.5) + series.time / 100, atol=2e-6
    )


def test_a_jump_between_two_uneven_rows_is_not_smoothed():
    time = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.03, 200))
    assert set(series_at(time, np.where(time % 1 < 0.5, 1, 0.5)).values[:, 0]) == {1, 0.5}


def test_a_simulator_that_lengthens_its_step_has_dropped_no_frames():
    time = np.concatenate([np.arange(240) / 120, 2 + np.arange(60) / 30])
    series = series_at(time, time)
    np.testing.assert_allclose(series.values[:, 0], np.arange(477) / 120)


def test_a_short_gap_is_left_to_fill_and_a_long_one_starts_a_record(pmu, scada):
    inputs = read_measurements(pmu.drop([*range(30, 60), *range(150, 181)]), scada)
    series = inputs.measurements.pmu
    assert series.records == (slice(0, 150), slice(150, 269))
    assert np.isnan(series.values[30:60]).all()
    assert (series.time[60], series.values[60, 0]) == (2, pmu.North[60])
    assert series.time[150] == pytest.approx(181 / 30)
    assert inputs.notes.counts["North", "blank or dropped frame"] == 30


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%m/%d/%Y %H:%M"])
def test_milliseconds_lost_in_a_spreadsheet(pmu, scada, saved, dated, spelling):
    for table, row in ((dated(pmu, spelling), 3), (dated(pmu, spelling).melt("time"), 3)):
        with pytest.raises(InputError, match=f"row {row} .*milliseconds"):
            read_measurements(saved(table), dated(scada))


def test_stamps_that_a_spreadsheet_shows_as_minutes(pmu, scada, saved):
    with pytest.raises(InputError, match=r"row \d+.*milliseconds"):
        read_measurements(saved(pmu.assign(time=[f"25:{second:04.1f}" for second in pmu.time])), scada)


def test_a_stray_row_from_1970(pmu, scada, saved, dated):
    dates, epochs, scans = dated(pmu), pmu.assign(time=EPOCH + pmu.time), dated(scada)
    dates.loc[7, "time"], epochs.loc[7, "time"], scans.loc[7, "time"] = pd.Timestamp(0), 0, pd.Timestamp(0)
    for sources in ((dates, dated(scada)), (epochs, dated(scada)), (dated(pmu), scans)):
        with pytest.raises(InputError, match="row 9 is dated 1970"):
            read_measurements(*map(saved, sources))


def test_any_other_stray_row(pmu, scada, saved):
    pmu.loc[7, "time"] = 9e7
    with pytest.raises(InputError, match="row 9 is 1,042 days from any other"):
        read_measurements(saved(pmu), scada)


@pytest.mark.parametrize("typed", ["2024-03-15 14:00:02.5", "15/03/2024 14:00:02.5", "14:00:02.5", 2.5, EPOCH + 2.5])
def test_times_that_the_user_types(pmu, scada, dated, typed):
    assert read_measurements(dated(pmu), dated(scada), timezone="UTC").clock.parse(typed, "start") == 2.5


@pytest.mark.parametrize("typed", ["soon", "2024-03-15 14:00:02"])
def test_a_typed_time_that_does_not_fit(typed):
    with pytest.raises(InputError, match=f"start={typed} is not a time"):
        Clock().parse(typed, "start")
