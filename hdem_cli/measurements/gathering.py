"""All the files of one source, on one clock, as one stream."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.measurements import merging, sparse, stamps
from hdem_cli.measurements.cleaning import SENTINEL, blank_sentinels
from hdem_cli.measurements.clock import Clock, to_utc
from hdem_cli.measurements.frames import to_frames
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.sheets import Sheet
from hdem_cli.measurements.streams import AnyStream, Frames, Scans
from hdem_cli.measurements.tables import FLAGGED, UNREADABLE, Table, Wanted, read_table


def date_order(sheets: Sequence[Sheet], dayfirst: bool | None) -> stamps.DateOrder:
    """What the files' first stamps say about how to read one another's."""
    if dayfirst not in (None, True, False):
        raise InputError(f"dayfirst={dayfirst} should be true or false")
    firsts = []
    for sheet in sheets:
        time = sheet.layout.time
        for column in time.stamps[:1] if time.date is None else [time.date]:
            firsts.append((sheet, next((row[column] for row in sheet.sample if row[column]), "")))
    nearby, orders = [], set()
    for sheet, cell in firsts if any(stamps.DAY_MONTH.match(cell) for _, cell in firsts) else ():
        orders.add(stamps.own_order(cell) if "." not in cell[:6] else None)
        with suppress(InputError):  # it is in doubt itself
            split = stamps.split_stamps(pd.Series([cell]), sheet.decimal, sheet.layout.time.is_dated)
            nearby.append(stamps.join_stamps([split], "", stamps.DateOrder(), sheet.name)[0][0])
    orders.discard(None)
    return stamps.DateOrder(dayfirst, nearby, orders.pop() if len(orders) == 1 else None)


@dataclass
class Gatherer:
    """Reads the files of one source, whose clock is that of the first."""

    wanted: Wanted
    zone: tzinfo | None
    order: stamps.DateOrder
    notes: Notes
    clock: Clock = field(default_factory=Clock)

    def frames(self, sheets: Sequence[Sheet]) -> Frames:
        frames = merging.merge_frames(self._parts(sheets, self._to_frames, is_sparse=False))
        if self.clock.style.kind != "seconds" and (early := int(np.floor(frames.time[0] + 1e-6))):
            frames.time, self.clock = frames.time - early, replace(self.clock, origin=self.clock.origin + early)
        return frames

    def scans(self, sheets: Sequence[Sheet]) -> Scans:
        return merging.merge_scans(self._parts(sheets, lambda one: sparse.to_scans(one, self.wanted), is_sparse=True))

    def _parts(
        self, sheets: Sequence[Sheet], convert: Callable[[Table], AnyStream], is_sparse: bool
    ) -> list[AnyStream]:
        parts, notes = [], []
        for sheet in sheets:
            table = read_table(sheet, self.wanted, is_sparse, self.order)
            self._put_on_clock(table, sheets[0])
            parts.append(convert(table))
            notes.append(table.notes)
        changes = merging.name_by_file(parts, [sheet.label for sheet in sheets]) if len(parts) > 1 else [{}]
        for own, renamed in zip(notes, changes, strict=True):
            self.notes.include(own, renamed)
        return parts

    def _put_on_clock(self, table: Table, first: Sheet) -> None:
        sheet, zone = table.sheet, self.zone
        if table.style.kind == "date" and not table.style.zone:
            zone = UTC if "utc" in sheet.layout.time_heading else zone
            if zone:
                known = ~np.isnan(table.time)
                table.time[known] = to_utc(table.time[known], zone, sheet.name)
        clock, has_origin = Clock(table.style, 0, zone), table.style.kind != "seconds"
        if sheet is first:
            self.clock = replace(clock, origin=int(np.nanmin(table.time) + 1e-6) if has_origin else 0)
        elif clock.is_dated != self.clock.is_dated:
            raise InputError(f"only one of {first.name} and {sheet.name} has dates; export them on one clock")
        elif clock.is_dated and (clock.zone is None) != (self.clock.zone is None):
            raise InputError(f"only one of {first.name} and {sheet.name} has a time zone; give timezone= for the other")
        table.time -= self.clock.origin
        if has_origin:
            table.time.round(6, out=table.time)

    def _to_frames(self, table: Table) -> Frames:
        rows = np.arange(len(table.time)) if table.sheet.layout.is_wide else sparse.make_dense(table, self.wanted)
        notes, names = table.notes, [channel.short_name for channel in table.channels]
        stamped = Frames(table.channels, table.time, table.values, rate=np.nan)
        table.values = np.zeros(0)
        blank_sentinels(stamped, notes)  # before any interpolation, which would disguise them
        frames = to_frames(stamped, lambda row: table.where(rows[row]), table.sheet.label, notes)
        reasons = (UNREADABLE, FLAGGED, SENTINEL)
        explained = [sum(notes.counts[name, reason] for reason in reasons) for name in names]
        notes.count("blank or dropped frame", names, np.maximum(np.isnan(frames.values).sum(axis=0) - explained, 0))
        return frames
