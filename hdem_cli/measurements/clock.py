"""A file's clock: to and from the seconds that the rest of the package counts in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements.cells import kind_of, tidy
from hdem_cli.measurements.stamps import DAY, DateOrder, Style, join_stamps, split_stamps
from hdem_cli.measurements.types import Array

_LATEST_STAMP = 2.0  # seconds by which a SCADA stamp may be late


@dataclass(frozen=True)
class Clock:
    """Internal seconds count from `origin`, which keeps them small enough to be exact to a nanosecond."""

    style: Style = field(default_factory=Style)
    origin: int = 0  # the first frame's whole second, since 1970 or midnight; 0 if the file counts plain seconds
    local_zone: tzinfo | None = None  # from timezone=, for dates that name none

    @property
    def is_dated(self) -> bool:
        return self.style.kind in ("date", "epoch")

    @property
    def zone(self) -> tzinfo | None:
        """The zone of its dates, if known."""
        return UTC if self.style.kind == "epoch" else self.style.zone or self.local_zone

    def seconds(self, time: Array) -> Array:
        """Seconds as the file counts them, or since 1970 if it has dates."""
        return self.origin + np.asarray(time, float)

    @property
    def origin_on_the_wall(self) -> int:
        """Seconds since 1970 or midnight, as a clock in its zone shows them."""
        return round(self.dates(np.zeros(1))[0].tz_localize(None).timestamp())

    def dates(self, time: Array) -> pd.DatetimeIndex:
        microseconds = np.rint(np.asarray(time) * 1e6).astype(np.int64) + self.origin * 10**6
        dates = pd.DatetimeIndex(microseconds.astype("datetime64[us]"), name="time")
        if self.zone is None:
            return dates
        dates = dates.tz_localize(UTC).tz_convert(self.zone)
        return dates.tz_localize(None) if self.style.kind == "date" and not self.style.zone else dates

    def stamps(self, time: Array) -> pd.Index:
        """Times as the file gives them: numbers in its unit, dates, or times of day."""
        time, ticks = np.asarray(time, float), self.style.ticks
        if self.style.kind == "date":
            return self.dates(time)
        if self.style.kind == "time of day":
            return pd.Index(self.dates(time).strftime("%H:%M:%S.%f"), name="time")
        if self.style.kind == "epoch" and ticks > 1e3:
            return pd.Index(np.rint(time * ticks).astype(np.int64) + self.origin * int(ticks), name="time")
        decimals = 9 if not self.is_dated else 6 if ticks == 1 else 3
        return pd.Index((self.origin * ticks + time * ticks).round(decimals), name="time")

    def label(self, time: float) -> str:
        """One time, to the millisecond, for a person to read."""
        rounded = np.array([round(time, 3)])
        if self.is_dated:
            return str(self.dates(rounded)[0].isoformat(" ", "milliseconds"))
        if self.style.kind == "time of day":
            return str(self.stamps(rounded)[0][:-3])
        return f"{rounded[0] * self.style.ticks:.12g}"

    def parse(self, value: object, key: str) -> float:
        """Read a time that the user gave as `key`.

        Unless the clock counts plain seconds, a bare time of day is on the first frame's day, and a small number
        counts seconds from the whole second in which the first frame lies.
        """
        text, source = tidy(value), f"{key}={value}"
        dated = kind_of(text) == "date"
        pieces = [split_stamps(pd.Series([text]), "," if "," in text and "." not in text else ".", dated)]
        order = DateOrder(nearby=[self.origin])
        seconds, style = join_stamps(pieces, "", order, source)
        if np.isnan(seconds[0]) or (style.kind == "date" and not self.is_dated):
            raise InputError(f"{source} is not a time on the data's clock; write it like {self.label(0)}")
        if self.style.kind == "seconds":
            return float(seconds[0] / (1 if style.kind == "time of day" else self.style.ticks))
        if style.kind == "seconds":
            return float(seconds[0])
        if style.kind == "time of day":
            wall = self.origin_on_the_wall
            seconds, style = wall + (seconds - wall + DAY / 4) % DAY - DAY / 4, Style("date")
        if style.kind == "date" and style.zone is None and self.zone:
            seconds = to_utc(seconds, self.zone, source)
        elif style.zone and not self.zone:
            raise InputError(f"{source} names a time zone and the data does not; leave it out, or give timezone=")
        return round(float(seconds[0] - self.origin), 6)


def shift_between(pmu: Clock, pmu_time: Array, scada: Clock, scada_time: Array) -> float:
    """What to add to SCADA times to put them on the PMU's clock; an error if the two cannot be matched."""
    (start, end), (first, last) = pmu_time[[0, -1]], (scada_time.min(), scada_time.max())
    spans = (
        f"the PMU data runs from {pmu.label(start)} to {pmu.label(end)},"
        f" the SCADA from {scada.label(first)} to {scada.label(last)}"
    )
    shift = scada.origin - pmu.origin
    if scada.is_dated and pmu.is_dated and (scada.zone is None) != (pmu.zone is None):
        # Epoch stamps are UTC without saying so. Bare dates are too, if they fit no other zone.
        if scada.style.zone or pmu.style.zone or max(abs(first + shift - start), abs(last + shift - end)) > 900:
            raise InputError(f"only one source has a time zone: {spans}; give the other's, such as timezone=UTC")
    elif "time of day" in (kinds := {scada.style.kind, pmu.style.kind}) and "seconds" not in kinds:
        shift = scada.origin_on_the_wall - pmu.origin_on_the_wall
        shift -= DAY * round((shift + (first + last - start - end) / 2) / DAY)  # the nearest day
    if first + shift > end + _LATEST_STAMP or last + shift < start - _LATEST_STAMP:
        raise InputError(
            f"the sources have no time in common: {spans}; if their zones differ, give the PMU's and the SCADA's,"
            " such as timezone=UTC,America/Chicago"
        )
    return shift


def to_utc(local: Array, zone: tzinfo, source: str) -> Array:
    """Seconds on a zone's wall clock, as seconds since 1970 in UTC."""
    codes, minutes = pd.factorize(local // 60)
    wall = pd.to_datetime(minutes * 60, unit="s")
    summer, winter = (wall.tz_localize(zone, np.full(len(wall), dst), "NaT") for dst in (True, False))
    if summer.hasnans:
        raise InputError(f"{source}: {wall[summer.isna()][0]} does not exist in {zone}; check timezone=")
    first, second = (
        ((wall - dates.tz_convert(None)) / pd.Timedelta(seconds=1)).to_numpy() for dates in (summer, winter)
    )
    offsets = first[codes]
    if len(twice := np.flatnonzero((first != second)[codes])):
        # In the hour that comes twice, the stamps step back once, when the clocks do.
        back = np.flatnonzero(np.diff(local[twice]) < -1800)
        if len(back) != 1:
            raise InputError(
                f"{source}: {wall[codes[twice[0]]]} comes twice in {zone}; give its offset instead, as timezone=-05:00"
            )
        offsets[twice[back[0] + 1 :]] = second[codes[twice[back[0] + 1 :]]]
    return local - offsets


def parse_zones(setting: str | Sequence[str] | None) -> tuple[tzinfo | None, tzinfo | None]:
    """The PMU's and the SCADA's zone, from one name for both or a pair."""
    if setting is None:
        return None, None
    names = [str(name).strip() for name in (setting if isinstance(setting, list | tuple) else str(setting).split(","))]
    if len(names) not in (1, 2):
        raise InputError(f"timezone={setting} should be one zone, or two: the PMU's and the SCADA's")
    return _zone(names[0]), _zone(names[-1])


def _zone(name: str) -> tzinfo:
    parts = re.fullmatch(r"(?:UTC|GMT)?([-+]?)(\d\d?)(?::?([0-5]\d))?", name.upper())
    if parts and int(parts[2]) < 24:
        offset = timedelta(hours=int(parts[2]), minutes=int(parts[3] or 0))
        return timezone(-offset if parts[1] == "-" else offset)
    known = {zone.casefold(): zone for zone in available_timezones()}
    if name.casefold() not in known:
        raise InputError(
            f"timezone={name} is unknown; give a name such as UTC or America/Chicago, or an offset such as -06:00"
        )
    return ZoneInfo(known[name.casefold()])
