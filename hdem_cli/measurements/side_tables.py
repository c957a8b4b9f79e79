"""Small tables: reading the lists that users type, and writing CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from hdem_cli import storage
from hdem_cli.errors import InputError
from hdem_cli.measurements import delimited
from hdem_cli.measurements.cells import FORMULA_START, as_name, filled_width, kind_of, tidy

MAX_CHARACTERS = 50_000_000
_NO_ENTRY = re.compile(r"(total|sum):?( +[-\d.,]+)+|([(\[]?(-|s|sec|pu)[)\]]? *)+", re.I)  # totals, or units


def read_side_table(
    source: str | Path | pd.DataFrame, columns: Mapping[str, Sequence[str]], optional: Collection[str] = ()
) -> pd.DataFrame:
    """Read `columns`, each named by its key or another spelling, as text indexed by row number.

    A table with no header is taken in the order of `columns`. A missing optional column is blank.
    """
    name, rows = _read_rows(source, len(columns))
    spellings = {_bare(word): column for column, others in columns.items() for word in (*others, column)}
    required = [column for column in columns if column not in optional]
    headers = {number: _find_columns(row, spellings) for number, row in rows.items() if number < 100}
    top = max(headers, key=lambda number: len(headers[number]), default=0)
    if not headers.get(top):
        top, places = 0, _places_without_header(name, rows, list(columns), len(required))
    else:
        places = headers[top]
    if lacking := [column for column in required if column not in places]:
        raise InputError(f"{name} has no column {lacking[0]}; its header should be {', '.join(columns)}")
    body = {
        number: [as_name(row[places[column]]) if column in places else "" for column in columns]
        for number, row in rows.items()
        if number > top and row != rows.get(top) and not _NO_ENTRY.fullmatch(" ".join(row).strip())
    }
    table = pd.DataFrame(list(body.values()), pd.Index(list(body), dtype=int, name="row"), list(columns), dtype="str")
    return table[(table != "").any(axis=1)]


def _read_rows(source: str | Path | pd.DataFrame, most_columns: int) -> tuple[str, dict[int, list[str]]]:
    if isinstance(source, pd.DataFrame):
        cells = source.convert_dtypes().astype(object).fillna("").to_numpy().tolist()
        name, rows = "the table", [[tidy(cell) for cell in row] for row in [list(source.columns), *cells]]
    else:
        path = Path(source).expanduser()
        lines = delimited.read_lines(path, MAX_CHARACTERS, MAX_CHARACTERS)
        if sum(map(len, lines)) > MAX_CHARACTERS:
            raise InputError(
                f"{path} is above the limit of {MAX_CHARACTERS:,} characters for a list; is it the right file?"
            )
        with delimited.explained(path):
            separator = delimited.find_separator(lines[:200])
            if separator == " " and (most_columns == 1 or any(len(line.split()) == 1 for line in lines[:200])):
                separator = ","  # the spaces are inside names
            name, rows = str(path), delimited.split_rows(lines, separator)
    filled = {number: row for number, row in enumerate(rows, 1) if any(row)}
    return name, {number: row for number, row in filled.items() if not re.match(r"```|sep=|# ", row[0])}


def _bare(word: str) -> str:
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", word).casefold()


def _find_columns(row: list[str], spellings: Mapping[str, str]) -> dict[str, int]:
    words = [_bare(cell) for cell in row]
    return {column: words.index(word) for word, column in spellings.items() if word in words}


def _places_without_header(name: str, rows: dict[int, list[str]], columns: list[str], required: int) -> dict[str, int]:
    if not rows:
        raise InputError(f"{name} is empty; it should have the columns {', '.join(columns)}")
    first, *others = ([kind_of(cell) for cell in row] for row in rows.values())
    width = max(map(filled_width, rows.values()))
    # Words above a column of numbers are a header, though not ours.
    headed = bool(others) and set(first[:width]) == {"text"} and bool({"number", "date"} & set(others[-1]))
    if headed or not required <= width <= len(columns):
        return {}
    return {column: place for place, column in enumerate(columns[:width])}


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple(FORMULA_START)) and kind_of(cell) != "number"
    return f"'{cell}" if risky else cell


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a table without its index as CSV, in which text stays text."""
    safe = table.apply(lambda column: column if column.dtype.kind in "fiubM" else column.map(as_text))
    storage.write_text(
        path, safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n", float_format="%.12g")
    )
