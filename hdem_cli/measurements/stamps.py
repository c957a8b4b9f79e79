"""From a time column, however it is spelt, to seconds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import parse_numbers
from hdem_cli.measurements.types import Array

DAY = 86_400
YEAR_1980, YEAR_2100 = 315_532_800, 4_102_444_800
_SPREADSHEET_1970 = 25_569  # spreadsheets count days from 1899-12-30
_PARTS = (
    r"^(?P<day>.*?)[ T_,]*(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,:]\d+)?))?"
    r" *(?P<half>[AaPp][Mm])? *(?P<zone>[A-Za-z]{0,4}(?: ?[-+]\d\d?(?::?\d\d)?)?)$"
)
DAY_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{4})")
_ZONE_HOURS = {"": 0, "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6}
_ZONE_HOURS |= {"CST": -6, "CDT": -5, "PST": -8, "PDT": -7}
_TICKS_BY_UNIT = {"ms|msec|millisec(ond)?s?": 1e3, "us|µs|microsec(ond)?s?": 1e6, "ns|nanosec(ond)?s?": 1e9}
_TICKS_BY_UNIT |= {"min|minutes?": 1 / 60, "h|hours?": 1 / 3600}


@dataclass(frozen=True)
class Style:
    """How a file tells the time."""

    kind: str = "seconds"  # "seconds" from a start of its own, "time of day", "epoch" or "date"
    ticks: float = 1.0  # what a numeric stamp counts in one second
    zone: tzinfo | None = None  # the zone that its dates name


@dataclass(frozen=True)
class DateOrder:
    """What can settle whether 03/04/2024 is in March or April."""

    dayfirst: bool | None = None
    nearby: Sequence[float] = ()  # times in the other files
    usual_dayfirst: bool | None = None  # the order that the other files use


@dataclass(frozen=True)
class Split:
    """Stamps whose days are still text, since it takes the whole file to tell how to read them."""

    numbers: Array  # the stamp itself, or seconds into its day; NaN if unreadable
    days: pd.Categorical | None = None  # "day|zone"
    style: Style | None = None  # set if the column held real dates


def split_stamps(column: pd.Series, decimal: str, dated: bool) -> Split:
    if column.dtype.kind == "M":
        zone = column.dt.tz
        seconds = (column - pd.Timestamp(0, tz=zone and UTC)) / pd.Timedelta(seconds=1)
        return Split(seconds.to_numpy(float, na_value=np.nan), style=Style("date", zone=zone))
    if column.dtype.kind == "m":
        return Split(column.dt.total_seconds().to_numpy(float, na_value=np.nan))
    if column.dtype.kind in "fiu":
        return Split(column.to_numpy(float, na_value=np.nan))
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text = pd.Series(distinct).astype("str").fillna("").str.strip()
    if not dated:
        return Split(parse_numbers(text, decimal)[0][codes])
    days, seconds = _split_dates(text)
    return Split(seconds[codes], days[codes])


def _split_dates(text: pd.Series) -> tuple[pd.Categorical, Array]:
    if not (timed := text.str.contains(":", regex=False)).all():
        compact = text.str.replace(r"^(\d{8}T\d\d)(\d\d)(\d\d)", r"\1:\2:\3", regex=True)
        # A spreadsheet leaves out the time at midnight.
        text = text.where(timed, compact.where(compact != text, text + " 00:00").where(text != ""))
    parts = pc.extract_regex(pa.array(text, pa.string()), _PARTS)
    day, hour, minute, second, half, zone = (pc.struct_field(parts, place) for place in range(6))
    second = pc.replace_substring(pc.replace_substring(second, ",", "."), ":", ".")
    hours, minutes, seconds = (
        part.cast(pa.float64()).to_numpy(zero_copy_only=False) for part in (hour, minute, pc.utf8_lpad(second, 1, "0"))
    )
    halves = pc.utf8_upper(half).to_pandas()
    hours = np.where(halves.isin(["AM", "PM"]), hours % 12 + 12 * (halves == "PM"), hours)
    days = pc.binary_join_element_wise(day, zone, "|").fill_null("|").dictionary_encode()
    seconds = np.where((minutes < 60) & (seconds < 61), 3600 * hours + 60 * minutes + seconds, np.nan)
    return pd.Categorical.from_codes(days.indices.to_numpy(), pd.Index(days.dictionary.to_pylist(), "str")), seconds


def join_stamps(pieces: Sequence[Split], heading: str, order: DateOrder, source: str) -> tuple[Array, Style]:
    """Seconds (since 1970 if the file has dates; NaN if unreadable) and the file's style."""
    numbers = np.concatenate([piece.numbers for piece in pieces])
    if pieces[0].style:
        return numbers, pieces[0].style
    if pieces[0].days is None:
        return _scale_numbers(numbers, heading, source)
    days = pd.api.types.union_categoricals([piece.days for piece in pieces])
    names, zones = zip(*(text.rsplit("|", 1) for text in days.categories), strict=True)
    starts = _day_starts(names, order, source)
    if np.isnan(starts).all():
        numbers += np.array([np.nan if name else 0 for name in names])[days.codes]
        return _pass_midnight(numbers), Style("time of day")
    offsets = np.array([_zone_offset(zone) for zone in zones])
    numbers += (starts - offsets)[days.codes]
    named = [bool(zone) for zone, start in zip(zones, starts + offsets, strict=True) if np.isfinite(start)]
    if not any(named):
        return numbers, Style("date")
    if not all(named):
        raise InputError(f"{source}: some stamps name a time zone and some do not; export them one way")
    return numbers, Style("date", zone=timezone(timedelta(seconds=offsets[days.codes[np.nanargmin(numbers)]])))


def _scale_numbers(numbers: Array, heading: str, source: str) -> tuple[Array, Style]:
    sample = numbers[:: max(1, len(numbers) // 1000)]
    sample = sample[np.isfinite(sample)]
    typical = np.median(sample) if len(sample) else 0
    for ticks in (1, 1e3, 1e6, 1e9):
        if YEAR_1980 < typical / ticks < YEAR_2100:
            return numbers / ticks, Style("epoch", ticks)
    for unit, ticks in _TICKS_BY_UNIT.items():
        if re.search(rf"(?<![a-z])({unit})(?![a-z])", heading):
            return numbers / ticks, Style("seconds", ticks)
    if typical > YEAR_2100:
        raise InputError(
            f"{source}: {typical:.0f} is not a time in seconds or since 1970; write dates as 2024-01-31 10:00:00"
        )
    steps = np.diff(np.unique(numbers[:5000]))
    if 30_000 < typical < 70_000 and len(steps) and np.nanmedian(steps) < 8e-4:  # too fine for seconds, so days
        return ((numbers - _SPREADSHEET_1970) * DAY).round(3), Style("date")
    return numbers, Style()


def _pass_midnight(seconds: Array) -> Array:
    """Times of day just before and just after midnight belong to one night."""
    known = np.unique(seconds[np.isfinite(seconds)])
    if len(known) > 1 and known[-1] < DAY and np.diff(known).max() > 0.75 * DAY:
        return np.where(seconds < DAY / 2, seconds + DAY, seconds)
    rows = np.flatnonzero(np.isfinite(seconds))
    seconds[rows[1:]] += DAY * np.cumsum(np.diff(seconds[rows]) < -0.99 * DAY)
    return seconds


def _zone_offset(zone: str) -> float:
    parts = re.fullmatch(r"([A-Z]*) ?(?:([-+])(\d\d?):?(\d\d)?)?", zone.upper())
    if not parts or parts[1] not in _ZONE_HOURS:
        return np.nan
    hours = int(parts[3] or 0) + int(parts[4] or 0) / 60
    return 3600 * (_ZONE_HOURS[parts[1]] + (-hours if parts[2] == "-" else hours))


def _day_start(name: str, dayfirst: bool) -> float:
    try:
        if parts := DAY_MONTH.fullmatch(name):
            first, second, year = int(parts[1]), int(parts[3]), int(parts[4])
            year += 0 if year > 99 else 1900 if year > 68 else 2000
            day = date(year, second, first) if dayfirst else date(year, first, second)
        elif re.search(r"\d{4}\D+\d+\D+\d|\d{8}", name) or (
            re.search("[A-Za-z]{3}", name) and re.search(r"\d\D+\d\d", name)
        ):
            day = pd.Timestamp(name).date()
        else:
            return np.nan
    except (ValueError, OverflowError):
        return np.nan
    return (day - date(1970, 1, 1)).days * DAY


def own_order(name: str) -> bool | None:
    """Whether a date such as 31/01/2024 shows by itself that its day comes first."""
    parts = DAY_MONTH.match(name)
    if not parts:
        return None
    if int(parts[3]) > 12:
        return False
    return True if int(parts[1]) > 12 or parts[2] == "." else None


def _day_starts(names: Sequence[str], order: DateOrder, source: str) -> Array:
    starts = {first: np.array([_day_start(name, first) for name in names], float) for first in (False, True)}
    differing = np.flatnonzero(np.nan_to_num(starts[True]) != np.nan_to_num(starts[False]))
    if not len(differing):
        return starts[True]

    def only(fits: dict[bool, bool]) -> bool | None:
        return None if fits[True] == fits[False] else fits[True]

    nearby = np.array(order.nearby)[:, None]
    verdicts = (
        *map(own_order, names),
        order.dayfirst,
        only({first: bool((np.abs(days - nearby) < 2 * DAY).any()) for first, days in starts.items()}),
        only({first: bool((np.diff(np.unique(days)) == DAY).any()) for first, days in starts.items()}),
        order.usual_dayfirst,
    )
    for verdict in verdicts:
        if verdict is not None:
            return starts[verdict]
    raise InputError(
        f"{source}: {names[differing[0]]} could be day/month or month/day; say dayfirst=true or dayfirst=false"
    )
