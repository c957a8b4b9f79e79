"""Where a table's header ends, and what each of its columns holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import (
    Rows,
    as_name,
    filled_width,
    has_fraction,
    is_failed_reading,
    kind_of,
    parse_numbers,
    usual_kind,
)
from hdem_cli.measurements.headers import OTHER, UNKNOWN, Channel, describe_channels, names_a_place, words_of
from hdem_cli.measurements.tags import find_keys
from hdem_cli.measurements.time_columns import TimeColumns, find_time_columns, is_time_heading


@dataclass(frozen=True)
class Layout:
    header: Rows  # the row likeliest to hold the names comes first
    first_row: int  # of the data, counting from 0
    time: TimeColumns
    keys: list[int]  # in a long table, the columns that name a row's channel
    values: list[int]
    channels: list[Channel]  # what the header says of each of `values`

    @property
    def is_wide(self) -> bool:
        """Whether each row is one instant of every channel."""
        return not self.keys and len(self.time.stamps) < 2

    def heading(self, column: int) -> str:
        return " ".join(row[column] for row in self.header).lower()

    @property
    def time_heading(self) -> str:
        return "".join(map(self.heading, self.time.stamps[:1]))


def find_layout(rows: Rows, source: str, header_rows: int | None = None) -> Layout:
    """Read the layout off a table's first rows. `header_rows` is known for all but text files."""
    if not any(map(any, rows)):
        raise InputError(f"{source} is empty")
    filled = [row for row in rows[header_rows:] if any(row)]
    tail = filled[len(filled) // 2 :]  # data, whatever stands above it
    start = _below_time_heading(rows, tail, header_rows) or _by_first_column(rows, tail, header_rows)
    if start is None:
        raise InputError(f"{source} has no rows of measurements below its header")
    first_row, time = start
    header = _header([row for row in rows[:first_row] if any(row)], time)
    if not header:
        raise InputError(f"{source} has no header; add a first row that names the time column and each channel")
    body = [row for row in rows[first_row:] if any(row)]
    titles = [re.sub(r"[\W_]", "", next(filter(None, cells), "")).lower() for cells in zip(*header, strict=True)]
    clock = TimeColumns() if time is None else find_time_columns(body, header[0], titles, time)
    others = sorted(set(range(len(titles))) - set(clock.all))
    keys = find_keys(body, titles, others, clock.stamps[0]) if len(clock.stamps) == 1 else []
    values = [column for column in others if column not in keys and any(row[column] for row in header)]
    if unnamed := [at for at in others if at > (time or 0) and not titles[at] and at not in {*keys, *values}]:
        _refuse_unnamed(body, unnamed, source)
    channels = describe_channels([[as_name(row[column]) for column in values] for row in header])
    for place, column in enumerate(values):
        if not channels[place].quantity and _holds_remarks(body, column):
            channels[place] = replace(channels[place], quantity=OTHER, is_certain=False)
    return Layout(header, first_row, clock, keys, values, channels)


def _holds_remarks(body: Rows, column: int) -> bool:
    cells = (row[column] for row in body if row[column])
    first = next(cells, "0")
    return all(kind_of(cell) != "number" and not is_failed_reading(cell) for cell in chain([first], cells))


def _refuse_unnamed(body: Rows, columns: list[int], source: str) -> None:
    for column in columns:
        if usual_kind(body, column) == "number":
            raise InputError(
                f"{source}: column {column + 1} holds numbers but has no name; name it, or if the decimal mark is a"
                " comma, separate the cells with semicolons"
            )


def _below_time_heading(rows: Rows, tail: Rows, header_rows: int | None) -> tuple[int, int] | None:
    """The first row with a stamp below a heading such as "time", and its column."""
    headed: list[int] = []
    for number, row in enumerate(rows):
        if headed and number >= (header_rows or 0):
            stamped = [at for at in headed if kind_of(row[at]) == usual_kind(tail, at) in ("number", "date")]
            # A row of readings is data even if its time is mistyped.
            if stamped or (usual_kind(tail, headed[0]) in ("number", "date") and any(map(has_fraction, row))):
                return header_rows or number, (stamped or headed)[0]
        if number < (header_rows or len(rows)) and not _is_note(row):
            found = [column for column, cell in enumerate(row) if is_time_heading(cell)]
            # A whole word beats "t" or "sec", which may name a channel.
            headed = sorted(found, key=lambda at: (usual_kind(tail, at) != "date", len(row[at]) < 4)) or headed
    return None


def _by_first_column(rows: Rows, tail: Rows, header_rows: int | None) -> tuple[int, int | None] | None:
    """With no such heading, time is the first column of dates, or else the first of numbers if they rise evenly."""
    kinds = [usual_kind(tail, column) for column in range(len(rows[0]))]
    kind = "date" if "date" in kinds else "number"
    if kind not in kinds:
        return None
    column = kinds.index(kind)
    fewest_cells = min(2, max(sum(map(bool, row)) for row in tail))
    start = header_rows or next(
        (at for at, row in enumerate(rows) if kind_of(row[column]) == kind and sum(map(bool, row)) >= fewest_cells), 0
    )
    heading = rows[start - 1][column] if start else ""
    if kind == "date" or "time" in words_of(heading):
        return start, column
    cells = pd.Series([row[column] for row in rows[start:] if any(row)])
    steps = np.diff(parse_numbers(cells, "," if cells.str.contains(",").any() else ".")[0])
    rises = steps[steps > 0]
    is_even = len(rises) and np.mean(steps >= 0) > 0.95 and np.mean(np.abs(rises / np.median(rises) - 1) < 0.15) > 0.5
    is_channel = describe_channels([[heading]])[0].quantity not in (UNKNOWN, OTHER)
    return start, column if is_even and not is_channel else None


def _header(rows: Rows, time: int | None) -> Rows:
    """The rows that head the columns, less any title or notes above them."""
    rows = [row for row in rows if not row[0].startswith(("sep=", "```"))]
    if not rows:
        return []
    timed = [number for number, row in enumerate(rows) if time is not None and is_time_heading(row[time])]
    timed = [number for number in timed if not _is_note(rows[number]) and any(rows[number][1:])]
    if len(timed) > 1 and rows[timed[0]][1:3] == ["1", "2"] and "[" in rows[timed[1]][1]:
        rows, timed = rows[timed[1] :], [0]  # PSS/E numbers its channels above their names
    main = timed[0] if timed else len(rows) - 1
    width = max(map(filled_width, rows[main:]))
    names = [cell for column, cell in enumerate(rows[main][:width]) if column != time]
    names_all = len(set(names)) == len(names) and 2 * sum(map(names_a_place, names)) >= len(names)

    def is_title(row: Sequence[str]) -> bool:
        """It may have commas of its own."""
        is_prose = names_all and bool(row[time or 0]) and any(map(names_a_place, row[1:]))
        return _is_note(row) or row[0].startswith("#") or filled_width(row) > width or is_prose

    above = [_fill_merged(row, rows[main]) for row in rows[:main] if not is_title(row)]
    return [_fill_merged(rows[main], rows[min(main + 1, len(rows) - 1)]), *rows[main + 1 :], *reversed(above)]


def _is_note(row: Sequence[str]) -> bool:
    """A title, or a line such as "Start time, 2024-01-31"."""
    if not row[0] or any(row[2:]):
        return False
    return not any(map(is_time_heading, row[:2])) or any(
        kind_of(cell) == "date" or has_fraction(cell) for cell in row[:2]
    )


def _fill_merged(row: Sequence[str], below: Sequence[str]) -> list[str]:
    """A spreadsheet writes a merged cell's text above its first column only."""
    filled = list(row)
    for column in range(1, len(row)):
        if not row[column] and below[column] and not is_time_heading(filled[column - 1]):
            filled[column] = filled[column - 1]
    return filled
