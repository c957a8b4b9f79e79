"""The columns that tell the time: one, one in several parts, or one for each channel."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from hdem_cli.measurements.cells import Rows, kind_of, usual_kind
from hdem_cli.measurements.headers import words_of

_TIME_WORDS = re.compile(
    "times?|timestamps?|datetime|date|stamp|epoch|t|ts|soc|sec(ond)?s?|utc|(uhr)?zeit(stempel)?|datum|tiempo|fecha|temps"
)
_TIME_TRIMMINGS = re.compile(
    "[muµn]?s|msec|min|h|(milli|micro|nano)seconds|minutes|hours|unix|local|gmt|gps|iso|and|in|of|day"
    "|sim|simulation|elapsed|relative|sample|scan|event|source|pmu|scada"
)
_FRACTION = re.compile(r"ms|msec|milli(second)?s?|frac(tion)?(sec(ond)?)?")


@dataclass(frozen=True)
class TimeColumns:
    stamps: tuple[int, ...] = ()  # usually one; of several, each serves the columns up to the next
    date: int | None = None  # the day, where the stamps hold only the time of day
    fraction: int | None = None  # parts of a second, to add to the stamps
    is_dated: bool = False  # the stamps are dates or times of day, not numbers

    @property
    def all(self) -> list[int]:
        return [column for column in (*self.stamps, self.date, self.fraction) if column is not None]


def is_time_heading(cell: str) -> bool:
    if not _TIME_WORDS.search(cell.lower()):
        return False
    words = [word for word in words_of(re.sub(r"[(\[].*[)\]]", "", cell)) if not _TIME_TRIMMINGS.fullmatch(word)]
    return bool(words) and all(map(_TIME_WORDS.fullmatch, words))


def find_time_columns(body: Rows, names: Sequence[str], titles: Sequence[str], time: int) -> TimeColumns:
    """`time` is one of them. `titles` are the `names` without case or punctuation."""
    time, date = _time_and_date(body, time, names)
    is_dated = usual_kind(body, time) == "date"
    if is_dated:
        stamps = [column for column, cell in enumerate(body[0]) if ":" in cell and kind_of(cell) == "date"]
    else:
        stamps = [at for at, title in enumerate(titles) if re.search(r"^time(stamp)?\d*s?$|.time(stamp)?s?$", title)]
    # Each of several has values after it, unlike "UTC, local time" or a last column of "updated at".
    alternate = all(after - before > 1 for before, after in pairwise([*stamps, len(names)]))
    if len(stamps) > 1 and alternate and stamps[0] == 0 and date is None:
        return TimeColumns(tuple(stamps), is_dated=is_dated)
    fraction = next((at for at, title in enumerate(titles) if at != time and _FRACTION.fullmatch(title)), None)
    return TimeColumns((time,), date, fraction, is_dated)


def _time_and_date(body: Rows, time: int, names: Sequence[str]) -> tuple[int, int | None]:
    """The column of times, and that of days if they are apart."""
    columns = {time, min(time + 1, len(names) - 1), *(at for at, name in enumerate(names) if is_time_heading(name))}
    samples = {
        column: Counter(row[column] for row in body if kind_of(row[column]) == "date").most_common(1)[0][0]
        for column in sorted(columns)
        if usual_kind(body, column) == "date"
    }
    days = [column for column, cell in samples.items() if ":" not in cell or cell.endswith(" 00:00:00")]
    hours = [column for column, cell in samples.items() if re.match(r"\d\d?:", cell)]
    if days and hours:
        return hours[0], days[0]
    timed = [column for column, cell in samples.items() if ":" in cell]
    return timed[0] if timed and time not in timed else time, None
