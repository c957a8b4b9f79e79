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
from hdem_cli.measurements.time_columns import TimeColumns
from hdem_cli.measurements.types import Array

Wanted = Callable[[Sequence[Channel]], list[int]]
UNREADABLE, FLAGGED = "not a number", "flagged invalid"
_FURTHEST_TIME = 1e11  # seconds


@dataclass
class Table:
    """Dense, with `values` as rows x channels, or sparse, with a `row` and a `channel` for each of `values`."""

    sheet: Sheet
    style: stamps.Style
    time: Array  # of each row, NaN if it has none; a row with several time columns counts once for each
    channels: list[Channel]
    values: Array
    row: Array
    channel: Array
    notes: Notes

    def where(self, row: int) -> str:
        return f"{self.sheet.name}, row {row // max(1, len(self.sheet.layout.time.stamps)) + self.sheet.first_number}"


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
    """Read the columns that are `wanted`. Only a wide table can be dense. A long one holds every tag."""
    layout, notes = sheet.layout, Notes()
    places = (value_columns if layout.keys else wanted)(layout.channels) if layout.channels else []
    if not places:
        raise InputError(f"{sheet.name} has no column of values")
    reader, width, sparse = _Values(sheet, places), len(places), sparse or not layout.is_wide
    clocks = max(1, len(layout.time.stamps))
    clock = (np.searchsorted(layout.time.stamps, np.array(layout.values)[places]) - 1).clip(0)  # of each column
    values, row, channel = _Growing(float, *[width] * (not sparse)), _Growing(np.int32), _Growing(np.int32)
    tags, splits, holds_values, rows_read = Tags(), [], [], 0
    lost = {UNREADABLE: np.zeros(0, int), FLAGGED: np.zeros(0, int)}
    for piece in sheet.pieces():
        numbers, losses = reader.read(piece)
        splits.append(_split_time(piece, sheet, rows_read))
        is_number = ~np.isnan(numbers)
        holds_values.append(np.column_stack([is_number[:, clock == own].any(axis=1) for own in range(clocks)]).ravel())
        timed = ~np.isnan(splits[-1].numbers)
        counted, owners = timed.reshape(-1, clocks)[:, clock], np.broadcast_to(np.arange(width), numbers.shape)
        if layout.keys:
            tag = tags.number(piece[layout.keys], timed)
            notes.count("row with no tag", [sheet.label], [int(np.sum(timed & holds_values[-1] & (tag < 0)))])
            counted, owners = counted & (tag >= 0)[:, None], tag[:, None] * width + owners
        for reason, where in losses.items():
            counts = np.bincount(owners[where & counted], minlength=len(lost[reason]))
            lost[reason] = counts + np.pad(lost[reason], (0, len(counts) - len(lost[reason])))
        if sparse:
            # A long table's missing readings stay, since in PMU data they still mark frames.
            rows, columns = present = np.nonzero(counted & (is_number | bool(layout.keys)))
            numbers = numbers[present]
            row.extend(rows_read + clocks * rows + clock[columns])
            channel.extend(owners[present])
        values.extend(numbers)
        rows_read += len(timed)
        check_size(sheet.name, channels=len(tags.cells) * width, values=values.array.size)

    time, style = stamps.join_stamps(splits, layout.time_heading, order, sheet.name)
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


def _stamps(piece: pd.DataFrame, time: TimeColumns) -> pd.Series:
    """The time column, or several in the order that one reads their cells."""
    if len(time.stamps) > 1:
        return pd.Series(piece[list(time.stamps)].to_numpy().ravel())
    if time.date is None:
        return piece[time.stamps[0]]
    return piece[time.date].astype("str").str.removesuffix(" 00:00:00") + " " + piece[time.stamps[0]].astype("str")


def _split_time(piece: pd.DataFrame, sheet: Sheet, rows_read: int) -> stamps.Split:
    time = sheet.layout.time
    if not time.stamps:
        return stamps.Split(np.where(piece.isna().all(axis=1), np.nan, rows_read + np.arange(len(piece))))
    split = stamps.split_stamps(_stamps(piece, time), sheet.decimal, time.is_dated)
    if time.fraction is None or (np.modf(split.numbers)[0] > 0).any():
        return split
    fraction = to_numbers(piece[[time.fraction]], sheet.decimal)[0][:, 0]
    # C37.118 counts FRACSEC up to a TIME_BASE that exports leave out: usually a million, at most 2 ** 24.
    bases = (1, 1e3, 1e6, 2**24) if "frac" in sheet.layout.heading(time.fraction) else (1e3,)
    time_base = next((base for base in bases if not (fraction >= base).any()), bases[-1])
    return replace(split, numbers=split.numbers + fraction / time_base)


def _check_times(table: Table, holds_values: Array) -> None:
    """A row of values with no time is a total or a note, unless its time was mistyped."""
    table.time[np.abs(table.time) > _FURTHEST_TIME] = np.nan
    untimed = np.flatnonzero(np.isnan(table.time) & holds_values)
    rows_read = 0
    for piece in table.sheet.pieces() if len(untimed) else ():
        cells = _stamps(piece, table.sheet.layout.time)
        rows = untimed[(untimed >= rows_read) & (untimed < rows_read + len(cells))]
        for row, cell in zip(rows, cells.iloc[rows - rows_read], strict=True):
            if re.fullmatch(r"\d\d:\d\d\.\d", tidy(cell)):
                raise InputError(
                    f"{table.where(row)}: a spreadsheet has cut the time to {tidy(cell)} and lost its date and"
                    " milliseconds; export the file again with full stamps"
                )
            if re.search(r"\d", str(cell)):
                raise InputError(
                    f"{table.where(row)}: cannot read the time {tidy(cell)!r}; write it as 2024-01-31 10:00:00.033"
                )
        rows_read += len(cells)
    table.notes.count("row with no time", [table.sheet.label], [len(untimed)])
    if np.isnan(table.time).all():
        raise InputError(f"{table.sheet.name} has no row with a time")
    row = int(np.nanargmin(table.time))
    is_stray = table.time[row] < stamps.YEAR_1980 < np.nanmax(table.time) - stamps.YEAR_1980
    if table.style.kind in ("date", "epoch") and is_stray and np.mean(table.time < stamps.YEAR_1980) < 0.4:
        year = np.datetime64(int(table.time[row]) + stamps.DAY, "s").astype("datetime64[Y]")
        raise InputError(f"{table.where(row)} is dated {year}, decades before the others; correct or delete that row")
