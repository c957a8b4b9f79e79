"""A sheet's rows as numbers: a time for each row, and its values by channel."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements import stamps, status
from hdem_cli.measurements.cells import folded, tidy, to_numbers
from hdem_cli.measurements.headers import STATUS, Channel, bus_label, describe_channels
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.sheets import Sheet
from hdem_cli.measurements.types import Array

Wanted = Callable[[Sequence[Channel]], list[int]]
UNREADABLE, FLAGGED = "not a number", "flagged invalid"


@dataclass
class Table:
    """Dense (`values` is rows x channels) or sparse (each value has a `channel`, and a `row` unless it is its own)."""

    sheet: Sheet
    style: stamps.Style
    time: Array  # of each row; NaN for a row that has none
    channels: list[Channel]
    values: Array
    channel: Array | None = None
    row: Array | None = None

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


class _Tags:
    """Numbers the names in a long table's key columns, in order of appearance."""

    def __init__(self) -> None:
        self.cells: list[tuple[str, ...]] = []
        self._numbers: dict[tuple[str, ...], int] = {}

    def number(self, keys: pd.DataFrame, has_values: Array) -> Array:
        """The number of each row's tag; -1 for a row with none."""
        combined = np.zeros(len(keys), np.int64)
        for _, column in keys.items():
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            combined = pd.factorize(combined * len(distinct) + codes)[0]
        rows = np.flatnonzero(has_values)
        firsts = rows[~pd.Index(combined[rows]).duplicated()]
        numbers = np.full(len(keys), -1, np.int32)
        for code, row in zip(combined[firsts], keys.iloc[firsts].astype(object).fillna("").to_numpy(), strict=True):
            cells = tuple(tidy(int(cell) if isinstance(cell, float) and cell.is_integer() else cell) for cell in row)
            if cells[0]:
                numbers[code] = self._numbers.setdefault(tuple(cell.casefold() for cell in cells), len(self.cells))
                if numbers[code] == len(self.cells):
                    self.cells.append(cells)
        return np.where(has_values, numbers[combined], -1)


def read_table(sheet: Sheet, wanted: Wanted, sparse: bool, order: stamps.DateOrder, notes: Notes) -> Table:
    """Read the columns that are `wanted`. A long table is always sparse, and holds every tag."""
    layout = sheet.layout
    described = describe_channels([[row[column] for column in layout.values] for row in layout.header])
    kept = _value_columns(described) if layout.keys else wanted(described)
    if not kept:
        raise InputError(f"{sheet.name} has no column of values beside its time" + " and tags" * bool(layout.keys))
    places = kept + [
        place for place, channel in enumerate(described) if channel.quantity == STATUS and place not in kept
    ]
    governed = status.governed_by(described)
    renumbered = {place: number for number, place in enumerate(places)}
    governed = {renumbered[key]: [renumbered[at] for at in ats if at in renumbered] for key, ats in governed.items()}
    columns, channels, width = (
        [layout.values[place] for place in places],
        [described[place] for place in places],
        len(kept),
    )

    sparse = sparse or bool(layout.keys)
    values, channel, row = _Growing(float) if sparse else _Growing(float, width), _Growing(np.int32), _Growing(np.int32)
    tags, splits, holds_values, rows_read = _Tags(), [], [], 0
    dropped = {UNREADABLE: np.zeros(0), FLAGGED: np.zeros(0)}
    for piece in sheet.pieces():
        for place in governed:
            piece[columns[place]] = status.status_words(piece[columns[place]], channels[place])
        numbers, unreadable = to_numbers(piece.iloc[:, columns], sheet.decimal)
        splits.append(_split_time(piece, sheet, rows_read))
        timed = ~np.isnan(splits[-1].numbers)
        holds_values.append(~np.isnan(numbers[:, :width]).all(axis=1))
        flagged = status.blank_flagged(numbers, channels, governed)
        numbers, owners = numbers[:, :width], np.broadcast_to(np.arange(width), (len(piece), width))
        if layout.keys:
            tag = tags.number(piece[layout.keys], timed)
            check_size(sheet.name, channels=len(tags.cells) * width)
            notes.count("no tag", [sheet.label], [np.sum(timed & holds_values[-1] & (tag < 0))])
            timed, owners = tag >= 0, tag[:, None] * width + owners
        for reason, where in ((UNREADABLE, unreadable), (FLAGGED, flagged)):
            counts = np.bincount(owners[where[:, :width] & timed[:, None]], minlength=len(dropped[reason]))
            dropped[reason] = counts + np.pad(dropped[reason], (0, len(counts) - len(dropped[reason])))
        if sparse:
            # A long table's missing readings stay: in PMU data they still mark frames.
            present = timed[:, None] & (~np.isnan(numbers) | bool(layout.keys))
            channel.extend(owners[present])
            row.extend(np.nonzero(present)[0] + rows_read)
        values.extend(numbers[present] if sparse else numbers)
        rows_read += len(piece)
        check_size(sheet.name, values=values.array.size)

    channels = _name_tags(tags.cells, channels[:width], sheet) if layout.keys else channels[:width]
    for reason, counts in dropped.items():
        notes.count(reason, [channel.short_name for channel in channels[: len(counts)]], counts)
    time, style = stamps.join_stamps(
        splits, "" if layout.time is None else layout.heading(layout.time), order, sheet.name
    )
    table = Table(sheet, style, time, channels, values.array, *((channel.array, row.array) if sparse else ()))
    _check_times(table, np.concatenate(holds_values), notes)
    return table


def _value_columns(described: Sequence[Channel]) -> list[int]:
    """In a long table: the column named as the value, else all that may hold one."""
    named = [place for place, channel in enumerate(described) if folded(channel.name) in ("value", "val", "reading")]
    return named[:1] or [place for place, channel in enumerate(described) if channel.quantity not in (STATUS, "other")]


def _name_tags(tags: list[tuple[str, ...]], columns: Sequence[Channel], sheet: Sheet) -> list[Channel]:
    if not tags:
        raise InputError(f"{sheet.name} has no row with both a time and a tag")
    if len(tags) == 1 and len(columns) > 1:  # one PMU's export, with its id on every row
        return [replace(column, cells=(*column.cells, *tags[0])) for column in columns]
    rows = [[cell for cell in cells for _ in columns] for cells in zip(*tags, strict=True)]
    for place, key in enumerate(sheet.layout.keys):
        if folded(sheet.layout.header[0][key]) == "phase":
            rows[place] = [f"phase {cell}" if cell else "" for cell in rows[place]]
    channels = describe_channels(
        [*rows, [column.name for _ in tags for column in columns]] if len(columns) > 1 else rows
    )
    if len(columns) > 1 or bus_label(columns[0].name) == columns[0].name:
        return channels
    told = columns[0]  # a heading such as "Voltage (kV)" speaks for the tags that say nothing
    return [
        replace(channel, unit=channel.unit or told.unit)
        if channel.quantity and (channel.is_certain or not told.quantity)
        else replace(channel, quantity=told.quantity, unit=told.unit, is_certain=True)
        for channel in channels
    ]


def _split_time(piece: pd.DataFrame, sheet: Sheet, rows_read: int) -> stamps.Split:
    layout = sheet.layout
    if layout.time is None:
        return stamps.Split(rows_read + np.arange(len(piece), dtype=float))
    column = piece[layout.time]
    if layout.date is not None:
        column = piece[layout.date].astype("str").str.removesuffix(" 00:00:00") + " " + column.astype("str")
    split = stamps.split_stamps(column, sheet.decimal, layout.is_dated)
    if layout.fraction is None:
        return split
    fraction = to_numbers(piece[[layout.fraction]], sheet.decimal)[0][:, 0]
    if np.nanmax(split.numbers % 1, initial=0) > 0:  # the stamps have their own
        return split
    in_milliseconds = "frac" not in layout.heading(layout.fraction).lower()
    time_base = 1000 if in_milliseconds else next((base for base in (1, 1e3, 1e6) if np.nanmax(fraction) < base), 2**24)
    return replace(split, numbers=split.numbers + fraction / time_base)


def _check_times(table: Table, holds_values: Array, notes: Notes) -> None:
    """A row of values with no time is a total or a note, unless its time was mistyped."""
    table.time[np.isinf(table.time)] = np.nan
    untimed = np.flatnonzero(np.isnan(table.time) & holds_values)
    rows_read = 0
    for piece in table.sheet.pieces() if len(untimed) else ():
        rows = untimed[(untimed >= rows_read) & (untimed < rows_read + len(piece))]
        for row, cell in zip(rows, piece[table.sheet.layout.time].iloc[rows - rows_read], strict=True):
            if re.search(r"\d", str(cell)):
                raise InputError(
                    f"{table.where(row)}: cannot read the time {tidy(cell)!r}; write it as 2024-01-31 10:00:00.033"
                )
        rows_read += len(piece)
    notes.count("row with no time", [table.sheet.label], [len(untimed)])
    if np.isnan(table.time).all():
        raise InputError(f"{table.sheet.name} has no row with a time")
    if table.style.kind in ("date", "epoch") and table.time[row := int(np.nanargmin(table.time))] < stamps.YEAR_1980:
        if (
            np.nanmax(table.time) - table.time[row] > 3650 * stamps.DAY
            and np.mean(table.time < stamps.YEAR_1980) <= 0.25
        ):
            year = 1970 + int(table.time[row] // (365.25 * stamps.DAY))
            raise InputError(
                f"{table.where(row)} is dated {year}, decades before the others; correct or delete that row"
            )
