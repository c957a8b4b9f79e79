"""A sparse table's readings, put in order: by channel as scans, or by instant as a dense table."""

from itertools import pairwise

import numpy as np
import pandas as pd

from hdem_cli.measurements.frames import refuse_lost_fractions
from hdem_cli.measurements.headers import STATUS
from hdem_cli.measurements.limits import check_size
from hdem_cli.measurements.status import blank_flagged, governed_by
from hdem_cli.measurements.streams import Scans
from hdem_cli.measurements.tables import FLAGGED, Table, Wanted
from hdem_cli.measurements.types import Array


def by_channel_and_time(channel: Array, time: Array) -> Array:
    """The order of the readings. Those at one instant keep theirs."""
    order = np.argsort(channel.astype(np.uint16), kind="stable")  # a radix sort; the limit on channels allows it
    for start, stop in pairwise([0, *np.cumsum(np.bincount(channel)).tolist()]):
        own = time[order[start:stop]]
        if not (own[1:] >= own[:-1]).all():
            order[start:stop] = order[start:stop][np.argsort(own, kind="stable")]
    return order


def is_superseded(scans: Scans) -> Array:
    """Which readings have a later one of the same channel at the same instant."""
    superseded = np.append(scans.time[1:] == scans.time[:-1], False)[: len(scans.time)]
    superseded[scans.ends[1:][scans.counts > 0] - 1] = False
    return superseded


def _sorted(table: Table) -> tuple[Scans, Array]:
    """The readings, one an instant, and the row of each. The table gives up its arrays, one at a time."""
    time, counts = table.time[table.row], np.bincount(table.channel, minlength=len(table.channels))
    order = by_channel_and_time(table.channel, time)
    table.time = table.channel = np.zeros(0)
    time = time[order]
    rows, table.row = table.row[order], np.zeros(0)
    scans, table.values = Scans(table.channels, time, table.values[order], counts), np.zeros(0)
    del order
    superseded = is_superseded(scans)
    tied = np.flatnonzero(superseded)
    conflicts = tied[np.abs(scans.values[tied] - scans.values[tied + 1]) > 0]
    refuse_lost_fractions(conflicts, len(time) - len(tied), lambda place: table.where(rows[place]))
    names = [channel.short_name for channel in table.channels]
    table.notes.count("repeated row", names, scans.count(superseded))
    kept = ~superseded & ~np.isnan(time)
    return scans.keep(kept), rows if kept.all() else rows[kept]


def to_scans(table: Table, wanted: Wanted) -> Scans:
    scans = _sorted(table)[0]
    if not table.sheet.layout.keys:
        return scans
    places = wanted(scans.channels)
    for status, governed in governed_by(scans.channels).items():
        for place in set(governed) & set(places):
            (time, values), (status_time, words) = scans.trace(place), scans.trace(status)
            _, own, others = np.intersect1d(time, status_time, return_indices=True)
            pair = np.column_stack([values[own], words[others]])
            flagged = blank_flagged(pair, [scans.channels[place], scans.channels[status]], {1: [0]})
            values[own] = pair[:, 0]
            table.notes.count(FLAGGED, [scans.channels[place].short_name], [flagged.sum()])
    return scans.keep(~np.isnan(scans.values)).take(places)


def make_dense(table: Table, wanted: Wanted) -> Array:
    """Give a long table one row an instant, and return a row of the file for each."""
    scans, rows = _sorted(table)
    steps = np.diff(scans.trace(int(np.argmax(scans.counts)))[0])
    instants = np.sort(pd.unique(scans.time))
    # Two PMUs may round the same instant differently.
    instants = instants[np.diff(instants, prepend=-np.inf) > (min(1.5e-3, 0.3 * np.median(steps)) if len(steps) else 0)]
    kept = wanted(table.channels)
    places = kept + [place for place, channel in enumerate(table.channels) if channel.quantity == STATUS]
    check_size(table.sheet.name, frames=len(instants), values=len(instants) * len(places))
    values, file_rows = np.full((len(instants), len(places)), np.nan), np.zeros(len(instants), np.int64)
    for column, place in enumerate(places):
        time, own = scans.trace(place)
        frames = np.searchsorted(instants, time, "right") - 1
        values[frames, column], file_rows[frames] = own, rows[scans.ends[place] : scans.ends[place + 1]]
    channels = [table.channels[place] for place in places]
    flagged = blank_flagged(values, channels, governed_by(channels))
    table.notes.count(FLAGGED, [channel.short_name for channel in channels], flagged.sum(axis=0))
    table.time, table.values, table.channels = instants, values[:, : len(kept)], channels[: len(kept)]
    return file_rows
