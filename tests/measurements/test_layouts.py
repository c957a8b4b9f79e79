import h5py
import numpy as np
import pandas as pd
import pytest

from hdem_cli.errors import InputError
from hdem_cli.measurements import limits, sheets
from hdem_cli.measurements.reading import read_measurements


def long(table, tag="tag", value="value"):
    return table.melt("time", var_name=tag, value_name=value).sort_values("time", kind="stable")


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def insert(text, line, row):
    lines = text.splitlines()
    return "\n".join([*lines[:line], row, *lines[line:]])


SPELLINGS = {
    "clean": csv,
    "decimal commas": lambda table: csv(table, sep=";", decimal=","),
    "quoted decimal commas": lambda table: csv(table, decimal=","),
    "tabs": lambda table: csv(table, sep="\t"),
    "spaces": lambda table: csv(table, sep=" ").replace(" ", "   "),
    "space after commas": lambda table: csv(table).replace(",", ", "),
    "all quoted": lambda table: csv(table, quoting=1),
    "byte-order mark and CRLF": lambda table: "\ufeff" + csv(table).replace("\n", "\r\n"),
    "blank rows": lambda table: "\n" + insert(csv(table), 4, "\n,,\n  ") + "\n\n,,\n",
    "trailing separators": lambda table: csv(table).replace("\n", ",\n"),
    "title": lambda table: "Voltage and frequency export\n\n" + csv(table),
    "title with commas": lambda table: "Export,with frequency,and status\nStation,4,rev,1,draft\n" + csv(table),
    "comments": lambda table: "# made by X, version 2, on Monday, 5 March\n" + csv(table),
    "notes": lambda table: "sep=;\nDate;2024-01-31\nRate;30\n" + csv(table, sep=";"),
    "total": lambda table: csv(table) + "Total,,5.5\n",
    "header again": lambda table: insert(csv(table), 5, ",".join(table)),
    "time last": lambda table: csv(table.iloc[:, ::-1]),
    "time in capitals": lambda table: csv(table.rename(columns={"time": "TIME (s) "})),
    "remarks": lambda table: csv(table.assign(Remarks="checked")),
    "row numbers": lambda table: table.to_csv(),
    "repeated rows": lambda table: csv(pd.concat([table, table[2:7], table])),
    "shuffled rows": lambda table: csv(table.sample(frac=1, random_state=0)),
    "newest first": lambda table: csv(table[::-1]),
}


@pytest.mark.parametrize("shape", [pd.DataFrame, long])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it(pmu, scada, saved, assert_clean, shape, spelling):
    assert_clean(read_measurements(*(saved(SPELLINGS[spelling](shape(table))) for table in (pmu, scada))))


@pytest.mark.parametrize(
    "header",
    [
        "time,North,South\ns,pu,pu",
        "Time,North,South\nT,VM,VM\nsec,PU,PU\n12/31/1899,Line 1,Line 2",
        ",Area 1,\ntime,North,South",
        ",North,South\ntime,Voltage,Voltage",
        ",North,South",
        "Aika,North,South",
    ],
)
def test_headers(pmu, scada, saved, assert_clean, header):
    assert_clean(read_measurements(saved(f"{header}\n{csv(pmu, header=False)}"), scada))


def test_merged_cells_name_each_column_below_them(pmu, scada, saved, assert_clean):
    pmu.insert(2, "a", 12.5)
    text = "time,North,,South,\n,VM,VA,VM,VA\n" + csv(pmu.assign(b=-3.5), header=False)
    assert_clean(read_measurements(saved(text), scada))


@pytest.mark.parametrize("shape", [pd.DataFrame, lambda table: long(table, "bus")])
def test_bus_numbers_as_names(pmu, scada, saved, assert_clean, shape):
    tables = pmu.set_axis(["time", 1, 2], axis=1), scada.set_axis(["time", 30.0, "4E+00"], axis=1)
    assert_clean(read_measurements(*(saved(shape(table)) for table in tables)), ("1", "2", "30", "4"))


def test_a_point_that_begins_with_words_is_still_read(pmu, saved):
    text = "time,A,B\n" + "".join(f"{row / 100},1.01,{'Pt Created' if row < 500 else 0.99}\n" for row in range(600))
    assert np.bincount(read_measurements(pmu, saved(text)).measurements.scada.channel).tolist() == [600, 100]


@pytest.mark.parametrize("header", ["time,A,time,B", "A,,B,\nTimestamp,Value,Timestamp,Value", "A time,A,B time,B"])
@pytest.mark.parametrize("day", ["", "2024-03-15 14:00:"])
def test_a_time_column_for_each_point(pmu, saved, dated, header, day):
    text = f"{header}\n{day}00.5,1.01,{day}01.2,0.99\n{day}02.5,Bad,{day}03.2,0.98\n,,{day}05.2,0.97\n"
    inputs = read_measurements(dated(pmu) if day else pmu, saved(text))
    scada = inputs.measurements.scada
    assert (scada.channels, scada.channel.tolist()) == (("A", "B"), [0, 1, 1, 1])
    np.testing.assert_allclose([scada.time, scada.value], [[0.5, 1.2, 3.2, 5.2], [1.01, 0.99, 0.98, 0.97]])


def test_a_time_column_for_each_pmu(pmu, scada, saved, assert_clean):
    table = pd.concat([pmu[["time", "North"]], pmu[["time", "South"]][::-1].reset_index(drop=True)], axis=1)
    assert_clean(read_measurements(saved(table), scada))
    assert_clean(read_measurements(table, scada))


def test_a_second_spelling_of_the_time_is_no_channel(pmu, scada, saved, dated, assert_clean):
    table = dated(pmu)
    table.insert(1, "Local time", table.time + pd.Timedelta(hours=1))
    assert_clean(read_measurements(saved(table.assign(Received=table.time)), dated(scada)))


def test_a_long_table_with_more_columns(pmu, scada, saved, assert_clean):
    scans = long(scada, "Tag Name", "Value").assign(Unit="pu", Quality="Good", Description="bus voltage")
    scans.insert(0, "id", range(20))
    frames = long(pmu, "PMU", "VoltageMag").assign(Frequency=60.01, Status=0)
    assert_clean(read_measurements(saved(frames), saved(scans)))


def test_a_long_table_whose_tag_column_has_an_unknown_title(pmu, scada, saved, assert_clean):
    assert_clean(read_measurements(pmu, saved(long(scada, "Messpunkt", "Wert"))))


@pytest.mark.parametrize(
    "shape",
    [
        pd.DataFrame,
        long,
        lambda table: table.set_index("time"),
        lambda table: table.set_index("time").stack().to_frame("value"),
    ],
)
@pytest.mark.parametrize("with_dates", [False, True])
def test_parquet_and_dataframes(pmu, scada, tmp_path, dated, assert_clean, shape, with_dates):
    tables = [shape(dated(table) if with_dates else table) for table in (pmu, scada)]
    before = tables[0].copy()
    assert_clean(read_measurements(*tables))
    pd.testing.assert_frame_equal(tables[0], before)
    for name, table in zip(("pmu", "scada"), tables, strict=True):
        table.to_parquet(tmp_path / f"{name}.parquet")
    assert_clean(read_measurements(tmp_path / "pmu.parquet", tmp_path / "scada.parquet"))


def test_an_evenly_spaced_index_in_parquet(pmu, scada, tmp_path, assert_clean):
    scada.drop(columns="time").rename_axis("time").to_parquet(tmp_path / "scada.parquet")
    assert_clean(read_measurements(pmu, tmp_path / "scada.parquet"))


def as_matrix(file, table):
    file.update(time=table.time, bus=list(table)[1:], vm=table.iloc[:, 1:], vm_std=0 * table.iloc[:, 1:])


def as_columns(file, table):
    file.update({f"data/{name}": column for name, column in table.items()})


def as_records(file, table):
    file["table"] = np.array(
        list(long(table).itertuples(index=False)), [("time", float), ("tag", "S8"), ("value", float)]
    )


def as_pandas_does(file, table):
    names = np.array(list(table)[1:], "S")
    file.update(
        {"df/axis0": names, "df/axis1": table.time, "df/block0_items": names, "df/block0_values": table.iloc[:, 1:]}
    )


@pytest.mark.parametrize("write", [as_matrix, as_columns, as_records, as_pandas_does])
def test_hdf5(pmu, scada, tmp_path, assert_clean, write):
    for name, table in (("pmu", pmu), ("scada", scada)):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            write(file, table)
    assert_clean(read_measurements(tmp_path / "pmu.h5", tmp_path / "scada.h5"))


def test_pickles_in_hdf5_are_refused(scada, tmp_path):
    with h5py.File(tmp_path / "pmu.h5", "w") as file:
        file.create_dataset("df/block0_values", data=[1]).attrs["PSEUDOATOM"] = "object"
    with pytest.raises(InputError, match="pickled"):
        read_measurements(tmp_path / "pmu.h5", scada)


@pytest.mark.parametrize("pattern", ["files [1]", "files [1]/*.csv"])
def test_a_file_an_event(pmu, scada, saved, tmp_path, assert_clean, pattern):
    saved(pmu[:120], "files [1]/b.csv")
    saved(pmu[100:].iloc[:, ::-1], "files [1]/a.csv")  # the overlap repeats, so it is the same PMU
    saved("Exported for the study", "files [1]/readme.txt")
    assert_clean(read_measurements(tmp_path / pattern, [saved(scada[:4]), saved(scada[4:])]))


def test_files_that_overlap_and_share_headers_are_one_pmu_each(pmu, scada, saved, tmp_path, assert_clean):
    for table, folder, title in ((pmu, "pmu", "VM"), (scada, "scada", "value")):
        for name in table.columns[1:]:
            saved(pd.DataFrame({"time": table.time, title: table[name]}), f"{folder}/{name}.csv")
    assert_clean(read_measurements(tmp_path / "pmu", tmp_path / "scada"), ("North:VM", "South:VM", "East", "West"))
    buses = {"North": 1, "South": 2, "East": 3, "West": 4}
    assert_clean(read_measurements(tmp_path / "pmu", tmp_path / "scada", buses), ("1", "2", "3", "4"))


def test_pmus_at_different_rates_share_the_faster(pmu, scada, saved):
    series = read_measurements(
        [saved(pmu[["time", "North"]][::3]), saved(pmu[["time", "South"]])], scada
    ).measurements.pmu
    assert series.rate == 30
    np.testing.assert_array_equal(series.values[:, 0], pmu.North.where(pmu.index % 3 == 0))


@pytest.mark.parametrize("shape", [pd.DataFrame, long])
def test_reading_in_pieces_changes_nothing(pmu, scada, saved, dated, assert_clean, monkeypatch, shape):
    monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 200)
    files = (saved(csv(shape(dated(table, "%d/%m/%Y %H:%M:%S.%f"))) + ",,\n" * 60) for table in (pmu, scada))
    assert_clean(read_measurements(*files))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('time,A\n0,"132,100.5"\n1,"132,200.5"', [132_100.5, 132_200.5]),
        ("time;A\n0;132.100,5\n1;132\xa0200,5", [132_100.5, 132_200.5]),
        ("time;A\n0;1,021\n1;1,022", [1.021, 1.022]),
        ("time,A\n0,230.1 kV\n1,2.302E+02", [230.1, 230.2]),
    ],
)
def test_numbers_as_typed(pmu, saved, text, expected):
    assert read_measurements(pmu, saved(text)).measurements.scada.value.tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,A\n", "no rows"),
        ("0,1.01\n1,1.02\n", "no header"),
        ("A,B\n1.02,1\n1.01,1\n1.03,1\n", "no time column"),
        ("time\n0\n1\n", "no column of values"),
        ("time,A\n0,1.01\n", "only frame"),
        ("time,A\n0,Bad\n1,Bad\n", "no usable reading"),
        ("time,A\n0,1,01\n1,1,02\n", "decimal mark"),
        ("time,A\n" + "".join(f"{row},1.01\n" for row in range(300)) + "300,1,02\n", "row 302 has more cells"),
        ("time,A\n" + "".join(f"{row},1.01\n" for row in range(300)) + "300,1,0,2\n", "row 302 has more cells"),
        ("time,A\n0..0,1.01\n1,1.01\n2,1.02\n3,1.01\n", "row 2: cannot read the time"),
        ('time,A\n0,"1,021"\n1,"1,022"\n', "decimal or a thousands comma"),
        ("time,A\n0,1.01\n1,1.01\n2..1,1.02\n3,1.01\n4,1.0\n", "row 4: cannot read the time"),
    ],
)
def test_unusable_text_gets_one_line(scada, saved, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read_measurements(saved(text), scada)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.csv", "not UTF-8"), ("a.parquet", "not a Parquet"), ("a.h5", "not an HDF5"), ("a.xlsx", "as CSV")],
)
def test_a_file_that_is_not_what_it_says(scada, tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\xff\xfe\x00binary")
    with pytest.raises(InputError, match=message):
        read_measurements(tmp_path / name, scada)


def test_a_missing_file(scada, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_measurements(tmp_path / "*.csv", scada)


def test_limits_are_above_a_day_at_sixty_frames_and_ten_thousand_buses():
    limits.check_size("day", frames=86_400 * 60 + 1, channels=10_001)


@pytest.mark.parametrize(("limit", "size"), [("MAX_FRAMES", 299), ("MAX_CHANNELS", 1), ("MAX_VALUES", 599)])
@pytest.mark.parametrize("shape", [pd.DataFrame, long])
def test_beyond_a_limit(pmu, scada, saved, monkeypatch, limit, size, shape):
    monkeypatch.setattr(limits, limit, size)
    with pytest.raises(InputError, match=f"above the limit of {size}"):
        read_measurements(saved(shape(pmu)), scada)


def test_too_many_frames_are_refused_before_any_is_parsed(pmu, scada, saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAMES", 200)
    monkeypatch.setattr(pd, "read_csv", None)
    with pytest.raises(InputError, match="300 frames"):
        read_measurements(saved(pmu), scada)
