"""Long tables, in which a row names its own channel: finding the columns that do, and numbering the names."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hdem_cli.measurements.cells import Rows, as_name, folded, has_fraction, is_failed_reading, tidy, usual_kind
from hdem_cli.measurements.headers import OTHER, STATUS, Channel, describe_channels
from hdem_cli.measurements.types import Array

VALUE_TITLES = ("value", "val", "reading", "values")
_KEY = re.compile(
    r"(tag|bus|channel|point|signal|pmu|station|substation|node|measurement|variable|sensor|device|site|location|term"
    r"|terminal|stream|series|item|element|metric|name|id|key)(name|id|tag|number|no|num|code)?|level\d"
)
_QUALIFIER = re.compile(r"quantity|phase|type|signaltype|kind|attribute|units?|uom|engunits?")


def find_keys(body: Rows, titles: Sequence[str], columns: list[int], time: int) -> list[int]:
    """Which of `columns` name a row's channel; none in a wide table."""
    if len(columns) < 2:
        return []
    stamps_repeat = len({row[time] for row in body}) < len(body)
    keys = [column for column in columns if _KEY.fullmatch(titles[column]) and _holds_names(body, column)]
    if len(keys) > 1 or len(columns) > 2:
        keys = [column for column in keys if titles[column] != "id" or not _counts_rows(body, column)] or (
            keys if stamps_repeat and len(columns) <= 4 else []
        )
    if not keys and len(columns) <= 12:
        numeric = [column for column in columns if usual_kind(body, column) == "number"]

        def is_key(column: int) -> bool:
            varies = len({row[column] for row in body}) > 1
            return (varies or column < numeric[0]) if len(numeric) == 1 else varies and stamps_repeat

        keys = [column for column in columns if _holds_words(body, column, titles[column]) and is_key(column)][:1]
    # A bus says more than a name, and a name more than an id.
    keys.sort(key=lambda column: (not titles[column].startswith("bus"), titles[column].endswith("id")))
    qualifiers = [at for at in columns if _QUALIFIER.fullmatch(titles[at]) and usual_kind(body, at) == "text"]
    return keys + qualifiers if keys or stamps_repeat else []


def _holds_names(body: Rows, column: int) -> bool:
    """A column headed "Bus" or "PMU" may just as well hold that bus's voltage."""
    cells = [row[column] for row in body if row[column]]
    return 2 * sum(map(has_fraction, cells)) < len(cells)


def _counts_rows(body: Rows, column: int) -> bool:
    return usual_kind(body, column) == "number" and len({row[column] for row in body}) == len(body)


def _holds_words(body: Rows, column: int, title: str) -> bool:
    return (
        usual_kind(body, column) == "text"
        and not _QUALIFIER.fullmatch(title)
        and describe_channels([[title]])[0].quantity not in (STATUS, OTHER)
        and sum(bool(row[column]) and not is_failed_reading(row[column]) for row in body) > 0.7 * len(body)
    )


def value_columns(channels: Sequence[Channel]) -> list[int]:
    """The column named as the value, else all that may hold one."""
    named = [place for place, channel in enumerate(channels) if folded(channel.name) in VALUE_TITLES]
    return named[:1] or [place for place, channel in enumerate(channels) if channel.quantity not in (STATUS, OTHER)]


class Tags:
    """Numbers the names in the key columns, in order of appearance."""

    def __init__(self) -> None:
        self.cells: list[tuple[str, ...]] = []
        self._numbers: dict[tuple[str, ...], int] = {}

    def number(self, keys: pd.DataFrame, counted: Array) -> Array:
        """The number of each row's tag; -1 for a row that has none or is not `counted`."""
        combined = np.zeros(len(keys), np.int64)
        for _, column in keys.items():
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            combined = pd.factorize(combined * len(distinct) + codes)[0]
        rows = np.flatnonzero(counted)
        firsts = rows[~pd.Index(combined[rows]).duplicated()]
        numbers = np.full(len(keys), -1, np.int32)
        for code, row in zip(combined[firsts], keys.iloc[firsts].astype(object).fillna("").to_numpy(), strict=True):
            cells = tuple(as_name(tidy(cell)) for cell in row)
            if cells[0]:
                numbers[code] = self._numbers.setdefault(tuple(cell.casefold() for cell in cells), len(self.cells))
                if numbers[code] == len(self.cells):
                    self.cells.append(cells)
        return np.where(counted, numbers[combined], -1)

    def channels(self, titles: Sequence[str], columns: Sequence[Channel]) -> list[Channel]:
        """A channel for each tag and value column. `titles` are those of the key columns."""
        if len(self.cells) == 1 and len(columns) > 1:  # one PMU's export, with its id on every row
            return [replace(column, cells=(*column.cells, *self.cells[0])) for column in columns]
        rows = [
            [f"phase {cell}" if cell and folded(title) == "phase" else cell for cell in cells for _ in columns]
            for title, cells in zip(titles, zip(*self.cells, strict=True), strict=True)
        ]
        if len(columns) > 1:
            return describe_channels([*rows, [column.name for _ in self.cells for column in columns]])
        told = columns[0]  # a heading such as "Voltage (kV)" speaks for the tags that say nothing
        return [
            replace(channel, unit=channel.unit or told.unit)
            if not told.quantity or (channel.quantity and channel.is_certain)
            else replace(channel, quantity=told.quantity, unit=told.unit, is_certain=told.is_certain)
            for channel in describe_channels(rows)
        ]
