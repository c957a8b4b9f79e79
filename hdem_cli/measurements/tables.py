"""A sheet's rows as numbers: a time for each row, and its values by channel."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements import stamps
from hdem_cli.measurements.cells import tidy, to_numbers
from hdem_cli.measurements.headers import STATUS, Channel
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.sheets import Sheet
from hdem_cli.measurements.status import blank_flagged, governed_by, status_words
from hdem_cli.measurements.tags import Tags, value_columns
from hdem_cli.measurements.types import Array

Wanted = Callable[[Sequence[Channel]], list[int]]
UNREADABLE, FLAGGED = "not a number", "flagged invalid"


@dataclass
class Table:
    """Dense, with `values` as rows x channels, or sparse, with a `row` and a `channel` for each of `values`."""

    sheet: Sheet
    style: stamps.Style
    time: Array  # of each row; NaN for a row that has none
    channels: list[Channel]
    values: Array
    row: Array
    channel: Array
    notes: Notes

    def where(self, row: int) -> str:
        return f"{self.sheet.name}, row {row + self.sheet.first_number}"


class _Growing:
    """An array that grows in place, so that a large file is never in memory twice."""

    def __init__(self, dtype: type, *row_shape: int) -> None:
        self.array: Array = np.empty((0, *row_shape), dtype)

    def extend(self, rows: Array) -> None:
        held = len(self.array)
        self.array.resize((held + len(rows), *self.array.shape[1:]), refcheck=False)
        self.array[held:] = rows


class _Values:
    """Turns a piece's wanted columns into numbers, less those that its status columns flag."""

    def __init__(self, sheet: Sheet, wanted: list[int]) -> None:
        described = sheet.layout.channels
        places = wanted + [place for place, channel in enumerate(described) if channel.quantity == STATUS]
        renumbered = {place: number for number, place in enumerate(places)}
        self._governed = {
            renumbered[status]: [renumbered[place] for place in governed if place in renumbered]
            for status, governed in governed_by(described).items()
        }
        self._columns = [sheet.layout.values[place] for place in places]
        self._channels = [described[place] for place in places]
        self._decimal, self._width = sheet.decimal, len(wanted)

    def read(self, piece: pd.DataFrame) -> tuple[Array, dict[str, Array]]:
        """The numbers, and where some were lost, by reason."""
        for place in range(self._width, len(self._columns)):
            piece[self._columns[place]] = status_words(piece[self._columns[place]], self._channels[place])
        numbers, unreadable = to_numbers(piece.iloc[:, self._columns], self._decimal)
        flagged = blank_flagged(numbers, self._channels, self._governed)
        own = np.s_[:, : self._width]
        return numbers[own], {UNREADABLE: unreadable[own], FLAGGED: flagged[own]}


def read_table(sheet: Sheet, wanted: Wanted, sparse: bool, order: stamps.DateOrder) -> Table:
    """Read the columns that are `wanted`. A long table is always sparse, and holds every tag."""
    layout, notes = sheet.layout, Notes()
    places = (value_columns if layout.keys else wanted)(layout.channels) if layout.channels else []
    if not places:
        raise InputError(f"{sheet.name} has no column of values")
    reader, width, sparse = _Values(sheet, places), len(places), sparse or bool(layout.keys)
    values, row, channel = _Growing(float, *[width] * (not sparse)), _Growing(np.int32), _Growing(np.int32)
    tags, splits, holds_values, rows_read = Tags(), [], [], 0
    lost = {UNREADABLE: np.zeros(0, int), FLAGGED: np.zeros(0, int)}
    for piece in sheet.pieces():
        numbers, losses = reader.read(piece)
        splits.append(_split_time(piece, sheet, rows_read))
        holds_values.append(~np.isnan(numbers).all(axis=1))
        counted, owners = ~np.isnan(splits[-1].numbers), np.broadcast_to(np.arange(width), numbers.shape)
        if layout.keys:
            tag = tags.number(piece[layout.keys], counted)
            notes.count("row with no tag", [sheet.label], [int(np.sum(counted & holds_values[-1] & (tag < 0)))])
            counted, owners = tag >= 0, tag[:, None] * width + owners
        for reason, where in losses.items():
            counts = np.bincount(owners[where & counted[:, None]], minlength=len(lost[reason]))
            lost[reason] = counts + np.pad(lost[reason], (0, len(counts) - len(lost[reason])))
        if sparse:
            # A long table's missing readings stay, since in PMU data they still mark frames.
            present = counted[:, None] & (~np.isnan(numbers) | bool(layout.keys))
            numbers = numbers[present]
            row.extend(np.nonzero(present)[0] + rows_read)
            channel.extend(owners[present])
        values.extend(numbers)
        rows_read += len(piece)
        check_size(sheet.name, channels=len(tags.cells) * width, values=values.array.size)

    time, style = stamps.join_stamps(splits, layout.heading(layout.time), order, sheet.name)
    channels = [layout.channels[place] for place in places]
    table = Table(sheet, style, time, channels, values.array, row.array, channel.array, notes)
    _check_times(table, np.concatenate(holds_values))
    if layout.keys:
        if not tags.cells:
            raise InputError(f"{sheet.name} has no row with both a time and a tag")
        table.channels = tags.channels([layout.header[0][key] for key in layout.keys], channels)
    for reason, counts in lost.items():
        notes.count(reason, [own.short_name for own in table.channels[: len(counts)]], counts)
    return table


def _split_time(piece: pd.DataFrame, sheet: Sheet, rows_read: int) -> stamps.Split:
    layout = sheet.layout
    if layout.time is None:
        return stamps.Split(np.where(piece.isna().all(axis=1), np.nan, rows_read + np.arange(len(piece))))
    column = piece[layout.time]
    if layout.date is not None:
        column = piece[layout.date].astype("str").str.removesuffix(" 00:00:00") + " " + column.astype("str")
    split = stamps.split_stamps(column, sheet.decimal, layout.is_dated)
    if layout.fraction is None or (split.numbers % 1 > 0).any():
        return split
    fraction = to_numbers(piece[[layout.fraction]], sheet.decimal)[0][:, 0]
    # C37.118 counts FRACSEC up to a TIME_BASE that exports leave out: usually a million, at most 2 ** 24.
    bases = (1, 1e3, 1e6, 2**24) if "frac" in layout.heading(layout.fraction) else (1e3,)
    time_base = next((base for base in bases if not (fraction >= base).any()), bases[-1])
    return replace(split, numbers=split.numbers + fraction / time_base)


def _check_times(table: Table, holds_values: Array) -> None:
    """A row of values with no time is a total or a note, unless its time was mistyped."""
    table.time[np.isinf(table.time)] = np.nan
    untimed = np.flatnonzero(np.isnan(table.time) & holds_values)
    rows_read = 0
    for piece in table.sheet.pieces() if len(untimed) else ():
        rows = untimed[(untimed >= rows_read) & (untimed < rows_read + len(piece))]
        for row, cell in zip(rows, piece[table.sheet.layout.time].iloc[rows - rows_read], strict=True):
            if re.fullmatch(r"\d\d:\d\d\.\d", tidy(cell)):
                raise InputError(
                    f"{table.where(row)}: a spreadsheet has cut the time to {tidy(cell)} and lost its date and"
                    " milliseconds; export the file again with full stamps"
                )
            if re.search(r"\d", str(cell)):
                raise InputError(
                    f"{table.where(row)}: cannot read the time {tidy(cell)!r}; write it as 2024-01-31 10:00:00.033"
                )
        rows_read += len(piece)
    table.notes.count("row with no time", [table.sheet.label], [len(untimed)])
    if np.isnan(table.time).all():
        raise InputError(f"{table.sheet.name} has no row with a time")
    row = int(np.nanargmin(table.time))
    is_stray = table.time[row] < stamps.YEAR_1980 < np.nanmax(table.time) - stamps.YEAR_1980
    if table.style.kind in ("date", "epoch") and is_stray and np.mean(table.time < stamps.YEAR_1980) < 0.4:
        year = np.datetime64(int(table.time[row]) + stamps.DAY, "s").astype("datetime64[Y]")
        raise InputError(f"{table.where(row)} is dated {year}, decades before the others; correct or delete that row")
