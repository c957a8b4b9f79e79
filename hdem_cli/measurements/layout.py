"""Where a table's header ends, which columns tell the time, and which name the channel in a long table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import kind_of, parse_numbers
from hdem_cli.measurements.headers import STATUS, describe_channels, words_of

Rows = Sequence[Sequence[str]]

_TIME_WORDS = {"time", "timestamp", "timestamps", "datetime", "date", "stamp", "epoch", "zeit", "datum", "uhrzeit", "t"}
_TIME_WORDS |= {
    "ts",
    "soc",
    "times",
    "seconds",
    "second",
    "secs",
    "sec",
    "utc",
    "zeitstempel",
    "tiempo",
    "temps",
    "fecha",
}
_TIME_TRIMMINGS = {
    "s",
    "ms",
    "us",
    "µs",
    "ns",
    "msec",
    "min",
    "h",
    "milliseconds",
    "microseconds",
    "nanoseconds",
    "minutes",
}
_TIME_TRIMMINGS |= {
    "unix",
    "local",
    "gmt",
    "and",
    "in",
    "of",
    "day",
    "sim",
    "simulation",
    "elapsed",
    "relative",
    "gps",
    "iso",
}
_TIME_TRIMMINGS |= {"sample", "scan", "event", "source", "pmu", "scada", "hours"}
_FRACTION = re.compile(r"(ms|msec|milli(second)?s?)|frac(tion)?(sec(ond)?)?")
_KEY = re.compile(
    r"(tag|bus|channel|point|signal|pmu|station|substation|node|measurement|variable|sensor|device|site|location|term"
    r"|terminal|stream|series|item|element|metric|name|id|key)(name|id|tag|number|no|num|code)?"
)
_QUALIFIER = re.compile(r"(quantity|phase|type|signaltype|kind|attribute|units?|uom|engunits?)")
_MISSING_WORDS = re.compile(r"bad|time.?out|nan|null|none|n/?a|error|fail|no data|invalid|missing|^#|^-+$", re.I)


@dataclass(frozen=True)
class Layout:
    header: Rows  # the likeliest to hold the names first
    first_row: int  # of the data, counting from 0
    time: int | None = None
    date: int | None = None  # the day, where `time` holds only the time of day
    fraction: int | None = None  # parts of a second, to add to `time`
    is_dated: bool = False
    keys: list[int] = field(default_factory=list)  # the columns that name a row's channel
    values: list[int] = field(default_factory=list)

    def heading(self, column: int) -> str:
        return " ".join(row[column] for row in self.header)


def is_time_heading(cell: str) -> bool:
    if cell.isdigit():
        return False
    bare = set(words_of(re.sub(r"[(\[].*[)\]]", "", cell)))
    return bool(bare & _TIME_WORDS) and bare <= _TIME_WORDS | _TIME_TRIMMINGS


def find_layout(rows: Rows, source: str, header_rows: int | None = None) -> Layout:
    """Read the layout off a table's first rows. `header_rows` is known for all but text files."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{source} is empty")
    tail = [rows[number] for number in filled[len(filled) // 2 :] if number >= (header_rows or 0)]
    first_row, time = _find_start(rows, filled, tail, header_rows)
    if first_row is None:
        raise InputError(f"{source} has no rows of measurements below its header")
    header = _header(rows[:first_row], time)
    if not header:
        raise InputError(f"{source} has no header; add a first row that names the time column and each channel")
    body = [row for row in rows[first_row:] if any(row)]
    bare = [
        re.sub(r"[\W_]", "", next((row[column] for row in header if row[column]), "")).lower()
        for column in range(len(header[0]))
    ]
    date = fraction = None
    if time is not None:
        time, date = _date_and_time(
            body, time, [column for column, cell in enumerate(header[0]) if is_time_heading(cell)]
        )
        fraction = next(
            (column for column, word in enumerate(bare) if column != time and _FRACTION.fullmatch(word)), None
        )
    others = [column for column in range(len(bare)) if column not in (time, date, fraction)]
    keys = _find_keys(body, bare, others, time)
    merged = len(header) > 1
    values = [
        column for column in others if column not in keys and (bare[column] or any(row[column] for row in header))
    ]
    if not values or (merged and not all(header[0][column] for column in others)):
        values = [
            column for column in others if column not in keys and (column in values or any(row[column] for row in body))
        ]
    is_dated = time is not None and _usual_kind(body, time) == "date"
    return Layout(header, first_row, time, date, fraction, is_dated, keys, values)


def _usual_kind(rows: Rows, column: int) -> str:
    kinds = Counter(kind_of(row[column]) for row in rows[-30:] if row[column])
    return max(kinds, key=lambda kind: (kinds[kind], kind != "text"), default="blank")


def _find_start(rows: Rows, filled: list[int], tail: Rows, header_rows: int | None) -> tuple[int | None, int | None]:
    """The first row of data, and the time column if there is one."""
    headed: list[int] = []
    for number in filled:
        row = rows[number]
        if number >= (header_rows or 0):
            for column in headed:
                if kind_of(row[column]) == _usual_kind(tail, column) != "text" and row[column]:
                    return header_rows or number, column
        if number < (header_rows or len(rows)) and (
            found := [place for place, cell in enumerate(row) if is_time_heading(cell)]
        ):
            # A full word beats "t" or "sec", which may name a channel.
            headed = sorted(found, key=lambda place: (_usual_kind(tail, place) != "date", len(row[place]) < 4))
    width = len(rows[0])
    kinds = [_usual_kind(tail[-5:], column) for column in range(width)]
    if "number" not in kinds and "date" not in kinds:
        return None, None
    column = kinds.index("date") if "date" in kinds else kinds.index("number")
    usual_cells = np.median([sum(map(bool, row)) for row in tail])
    start = header_rows or next(
        number
        for number in filled
        if kind_of(rows[number][column]) == kinds[column] and sum(map(bool, rows[number])) >= min(2, usual_cells)
    )
    if kinds[column] == "date":
        return start, column
    cells = pd.Series([row[column] for row in rows[start:] if any(row)])
    steps = np.diff(parse_numbers(cells, "," if cells.str.contains(",").any() else ".")[0])
    return start, column if not headed and np.mean(steps >= 0) > 0.95 and (steps > 0).any() else None


def _header(rows: Rows, time: int | None) -> Rows:
    """The rows that head the columns, less any title or notes above them."""
    rows = [row for row in rows if any(row)]
    timed = [number for number, row in enumerate(rows) if time is not None and is_time_heading(row[time])]
    fullest = max((sum(map(bool, row)) for row in rows), default=0)
    full = [number for number in timed if sum(map(bool, rows[number])) >= fullest - 1 and any(rows[number][1:])]
    if not rows:
        return []
    main = next(
        (number for number in full if len(rows[number][time or 0]) > 3 and _names_columns(rows[number], time)), None
    )
    if main is None:
        main = full[0] if full else timed[-1] if timed else len(rows) - 1

    def heads_columns(row: Sequence[str]) -> bool:
        is_note = (
            row[0]
            and not is_time_heading(row[0])
            and not any(row[2:])
            and (len(row) > 2 or row[0].endswith(":") or not row[1])
        )
        return not is_note and not row[0].startswith(("#", "sep=", "```"))

    above = [row for row in rows[:main] if heads_columns(row)]
    return [rows[main], *rows[main + 1 :], *reversed(above)]


def _names_columns(row: Sequence[str], time: int | None) -> bool:
    """Not a note such as "Date, 2024-01-31", nor PSS/E's row of channel numbers above their names."""
    return not any(kind_of(cell) == "date" for cell in row[:3])


def _date_and_time(body: Rows, time: int, headed: list[int]) -> tuple[int, int | None]:
    dated = [
        column for column in {time, *headed, min(time + 1, len(body[0]) - 1)} if _usual_kind(body, column) == "date"
    ]
    samples = {column: next(row[column] for row in body if kind_of(row[column]) == "date") for column in sorted(dated)}
    days = [column for column, cell in samples.items() if ":" not in cell or cell.endswith(" 00:00:00")]
    hours = [column for column, cell in samples.items() if re.match(r"\d\d?:", cell)]
    if days and hours:
        return hours[0], days[0]
    timed = [column for column, cell in samples.items() if ":" in cell]
    return (timed[0] if timed and time not in timed else time), None


def _find_keys(body: Rows, bare: list[str], others: list[int], time: int | None) -> list[int]:
    if len(others) < 2 or time is None:
        return []
    stamps_repeat = len({row[time] for row in body}) < len(body)
    keys = [column for column in others if _KEY.fullmatch(bare[column]) and _holds_names(body, column)]
    if "id" in bare and (column := bare.index("id")) in keys and (len(keys) > 1 or not stamps_repeat):
        if len({row[column] for row in body}) == len(body) and _usual_kind(body, column) == "number":
            keys.remove(column)  # it numbers the rows
    if not keys and len(others) <= 12:
        numeric = [column for column in others if _usual_kind(body, column) == "number"]
        keys = [
            column
            for column in others
            if _usual_kind(body, column) == "text"
            and describe_channels([[bare[column]]])[0].quantity != STATUS
            and np.mean([bool(row[column]) and not _MISSING_WORDS.search(row[column]) for row in body]) > 0.7
            and (len(numeric) == 1 or (stamps_repeat and len({row[column] for row in body}) > 1))
            and not _QUALIFIER.fullmatch(bare[column])
        ][:1]
    # A name says more than an id.
    keys.sort(key=lambda column: (not bare[column].startswith("bus"), bare[column].endswith("id")))
    return keys + [
        column for column in others if _QUALIFIER.fullmatch(bare[column]) and _usual_kind(body, column) == "text"
    ]


def _holds_names(body: Rows, column: int) -> bool:
    """A column headed "Bus" or "PMU" may just as well hold that bus's voltage."""
    cells = [row[column] for row in body if row[column]]
    return bool(cells) and not all(re.fullmatch(r"[-+]?\d+[.,]\d*[1-9]\d*", cell) for cell in cells[:1] + cells[-1:])
