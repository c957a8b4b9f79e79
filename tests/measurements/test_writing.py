from datetime import timedelta, timezone

import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

from hdem_cli.errors import InputError
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.reading import read_measurements
from hdem_cli.measurements.stamps import Style
from hdem_cli.measurements.types import Recovery
from hdem_cli.measurements.writing import write_recovery

BUSES, EPOCH = ("=1+1", 'Oak, "2"', "Empty"), 1_710_511_200
TIME = np.arange(50) / 30
MEAN = np.column_stack([1 + TIME / 70, 132_790 + TIME, np.full(50, np.nan)])


def blocks(with_std=True):
    for rows in (slice(0, 20), slice(20, 21), slice(21, 50)):
        yield Recovery(TIME[rows], BUSES, MEAN[rows], MEAN[rows] / 100 if with_std else None)


@pytest.mark.parametrize("with_std", [True, False])
def test_hdf5(tmp_path, with_std):
    write_recovery(tmp_path / "out.H5", blocks(with_std), Clock(Style("date"), EPOCH), {"=1+1": "pu"})
    with h5py.File(tmp_path / "out.H5") as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("hdem recovery", 1)
        assert (tuple(file["bus"].asstr()), list(file["unit"].asstr())) == (BUSES, ["pu", "", ""])
        np.testing.assert_array_equal(file["time"], EPOCH + TIME)
        np.testing.assert_array_equal(file["vm"], MEAN)
        assert ("vm_std" in file) == with_std
        np.testing.assert_allclose(file.get("vm_std", MEAN / 100), MEAN / 100, rtol=1e-7)


@pytest.mark.parametrize(
    ("suffix", "read", "first"), [("csv", pd.read_csv, "'=1+1"), ("parquet", pd.read_parquet, "=1+1")]
)
def test_tables(tmp_path, suffix, read, first):
    write_recovery(tmp_path / f"out.{suffix}", blocks())
    table, names = read(tmp_path / f"out.{suffix}"), [first, *BUSES[1:]]
    assert list(table) == ["time", *names, *(f"{name}_std" for name in names)]
    np.testing.assert_allclose(table, np.column_stack([TIME, MEAN, MEAN / 100]), rtol=2e-7)


def test_parquet_carries_its_version(tmp_path):
    write_recovery(tmp_path / "out.parquet", blocks())
    assert pyarrow.parquet.read_schema(tmp_path / "out.parquet").metadata[b"format_version"] == b"1"


@pytest.mark.parametrize(
    ("style", "second_stamp"),
    [
        (Style("date"), "2024-03-15 14:00:00.033333"),
        (Style("date", zone=timezone(timedelta(hours=1))), "2024-03-15 15:00:00.033333+0100"),
        (Style("epoch"), "1710511200.033333"),
        (Style("epoch", 1e3), "1710511200033.333"),
        (Style("epoch", 1e9), "1710511200033333333"),
    ],
)
def test_the_output_keeps_the_pmus_clock(tmp_path, style, second_stamp):
    write_recovery(tmp_path / "out.csv", blocks(), Clock(style, EPOCH))
    assert (tmp_path / "out.csv").read_text().splitlines()[2].split(",")[0] == second_stamp


@pytest.mark.parametrize("suffix", ["csv", "parquet", "h5"])
def test_the_output_reads_back(tmp_path, scada, suffix):
    write_recovery(tmp_path / f"out.{suffix}", blocks())
    inputs = read_measurements(tmp_path / f"out.{suffix}", scada)
    assert inputs.columns == (*BUSES, "East", "West")
    np.testing.assert_allclose(inputs.measurements.pmu.values, MEAN[:, :2], rtol=2e-7)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "h5"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, suffix):
    def interrupted():
        yield from blocks()
        raise KeyboardInterrupt

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_recovery(path, interrupted())
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_an_unknown_extension(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.parquet or \.h5"):
        write_recovery(tmp_path / "out.xlsx", blocks())
