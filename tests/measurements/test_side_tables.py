import csv

import pandas as pd
import pytest

from hdem_cli.errors import InputError
from hdem_cli.measurements.side_tables import read_side_table, write_table

COLUMNS = {"time": ("when",), "bus": ("node",), "note": ()}


@pytest.mark.parametrize(
    "text",
    [
        "time,bus\n1.5,Oak\n2,007\n",
        "\ufeffFaults by time\r\n\r\nNode;WHEN (s)\r\n Oak ;1.5\r\n;\r\n007;2\r\n",
        '```\n"time"\t"bus"\n"1.5"\t"Oak"\n2\t007\n```',
        "1.5,Oak\n2,007",
        "time,bus\ns,-\n1.5,Oak\n2.0,007\nTotal,7",
    ],
)
def test_a_list_as_people_type_it(saved, text):
    table = read_side_table(saved(text), COLUMNS, optional=["note"])
    assert table.to_numpy().tolist() == [["1.5", "Oak", ""], ["2", "007", ""]]


def test_rows_keep_their_numbers_and_a_single_column_its_spaces(saved):
    assert read_side_table(saved("bus\n\nOak Hill\nElm Park\nAsh Lane\n"), {"bus": ()}).bus.to_dict() == {
        3: "Oak Hill",
        4: "Elm Park",
        5: "Ash Lane",
    }


@pytest.mark.parametrize(
    ("text", "message"), [("", "is empty"), ("time,place\n1,2", "no column bus"), ("a,b\n1,2", "no column time")]
)
def test_a_list_without_its_columns(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_side_table(saved(text), COLUMNS, optional=["note"])


def test_text_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    names = ["=1+1", "+a", "-1+1", "@sum", "<b>", 'a,"b"', "-3.5"]
    write_table(tmp_path / "a.csv", pd.DataFrame({"bus": names, "=value": -1.5}))
    with (tmp_path / "a.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header == ["bus", "'=value"]
    assert rows == [[name, "-1.5"] for name in ["'=1+1", "'+a", "'-1+1", "'@sum", "<b>", 'a,"b"', "-3.5"]]
    assert read_side_table(tmp_path / "a.csv", {"bus": ()}).bus.tolist() == names
