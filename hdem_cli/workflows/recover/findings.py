"""What a recovery shows: its disturbances and each bus's sag, gathered while the blocks stream to the output."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from tqdm import tqdm

from hdem_cli.measurements.types import Array, Recovery, Series
from hdem_cli.report.page.heat_map import COLUMNS
from hdem_cli.workflows.recover.extremes import SAG_THRESHOLD, Extremes
from hdem_cli.workflows.recover.job import Job
from hdem_cli.workflows.recover.knowledge import place_name

PLACES = 3
_LEAD = 0.05  # seconds; a PMU's filter lets a sag begin before the instant found for it
_EVENT_SECONDS = 10
_DEAD = 0.1  # pu
_LISTED = 5


class Findings:
    """The tables are valid once `stream` has been exhausted."""

    def __init__(self, job: Job) -> None:
        self.job, frames = job, job.frames
        pmu = job.inputs.measurements.pmu
        first, last = pmu.time[frames.start], pmu.time[frames.stop - 1]
        within = (each for each in job.learnt.disturbances if first - each.duration <= each.start <= last)
        self.disturbances = sorted(within, key=lambda each: each.start)

        records = np.unique(np.clip([record.start for record in pmu.records], frames.start, None))
        self.record_starts = records = records[records < frames.stop]
        starts = np.array([each.start for each in self.disturbances])
        windows, self.window_of_event = _windows(pmu, records, frames.stop, starts)
        self._record_of_window = np.searchsorted([record.start for record in pmu.records], windows, "right")

        length = frames.stop - frames.start
        columns = frames.start + np.arange(min(length, COLUMNS)) * length // min(length, COLUMNS)
        # The column in which a record begins, begins with it.
        columns[np.searchsorted(columns, records, "right") - 1] = records
        columns[0] = frames.start
        self.extremes = Extremes(columns, windows, job.one_per_unit)

    def stream(self) -> Iterator[Recovery]:
        """The buses and frames that were asked for."""
        job = self.job
        names = tuple(job.buses[index] for index in job.shown)
        total = job.frames.stop - job.frames.start
        with tqdm(desc="Recovering", total=total, unit="frame", disable=None, leave=False, delay=1) as progress:
            for block in job.blocks(job.frames):
                self.extremes.add(block)
                if names == job.buses:
                    yield block
                else:
                    std = None if block.std is None else block.std[:, job.shown]
                    yield Recovery(block.time, names, block.mean[:, job.shown], std)
                progress.update(len(block.time))

    @cached_property
    def lowest(self) -> Array:
        """(windows, buses), in pu; NaN where a bus has no value."""
        return self.extremes.lowest / self.job.one_per_unit

    @cached_property
    def is_dead(self) -> Array:
        """(windows, buses): a channel that was switched off, which is no sag."""
        job = self.job
        return np.isin(job.buses, list(job.inputs.de_energised)) & (
            (self.lowest < _DEAD) | (job.sources == "de-energised")
        )

    @cached_property
    def ranking(self) -> Array:
        """For each window, the indices of the buses shown, lowest first. Dead ones come last."""
        shown = self.job.shown
        lowest = np.where(self.is_dead[:, shown], np.nan, self.lowest[:, shown])
        return shown[np.argsort(lowest, axis=1, kind="stable")]

    @cached_property
    def sags(self) -> pd.DataFrame:
        job, extremes = self.job, self.extremes
        window = np.repeat(np.arange(len(self.ranking)), self.ranking.shape[1])
        bus = self.ranking.ravel()
        known = ~np.isnan(self.lowest[window, bus])
        at, base = (window[known], bus[known]), job.one_per_unit[bus[known]]
        event = pd.Series(np.arange(1, len(self.disturbances) + 1), self.window_of_event, "Int64")
        return pd.DataFrame(
            {
                "event": event[~event.index.duplicated()].reindex(at[0]).array,
                "record": self._record_of_window[at[0]],
                "bus": np.array(job.buses, object)[at[1]],
                "measured_by": np.where(self.is_dead[at], "de-energised", job.sources[at[1]]),
                "quantity": "positive-sequence",
                "lowest_pu": self.lowest[at].round(5),
                "lower_90_pu": (extremes.lower[at] / base).clip(0).round(5),
                "upper_90_pu": (extremes.upper[at] / base).round(5),
                "time": job.inputs.clock.stamps(extremes.time[at].round(6)),
                f"seconds_below_{SAG_THRESHOLD}_pu": self.seconds_below[at].round(4),
                "one_per_unit": base.round(5),
            }
        )

    @property
    def seconds_below(self) -> Array:
        return self.extremes.frames_below / self.job.inputs.measurements.pmu.rate

    @cached_property
    def events(self) -> pd.DataFrame:
        job, windows = self.job, self.window_of_event
        deepest = self.ranking[windows, 0]
        table = {
            "event": np.arange(1, len(windows) + 1),
            "time": job.inputs.clock.stamps(np.array([each.start for each in self.disturbances]).round(6)),
            "duration_s": [round(each.duration, 4) for each in self.disturbances],
            "kind": [each.kind for each in self.disturbances],
            "lowest_bus": [job.buses[index] for index in deepest],
            "lowest_positive_sequence_pu": self.lowest[windows, deepest].round(5),
        }
        places = [[*self.places(event), *[(None, np.nan)] * PLACES] for event in range(len(windows))]
        for rank in range(PLACES):
            table[f"place_{rank + 1}"] = [each[rank][0] for each in places]
            table[f"probability_{rank + 1}"] = [round(each[rank][1], 4) for each in places]
        return pd.DataFrame(table)

    def places(self, event: int) -> list[tuple[str, float]]:
        network, places = self.job.network, self.disturbances[event].places[:PLACES]
        return [(place_name(place, network), probability) for place, probability in places] if network else []

    @cached_property
    def check(self) -> pd.DataFrame:
        table = self.job.check.copy()
        time = table["time_of_largest"].dropna()
        table["time_of_largest"] = pd.Series(self.job.inputs.clock.stamps(time.to_numpy().round(6)), time.index)
        return table.round(dict.fromkeys(table.columns[2:-1], 6))

    def summary(self) -> str:
        job, clock = self.job, self.job.inputs.clock
        pmu, scada = job.inputs.measurements.pmu, job.inputs.measurements.scada
        lines = [
            f"Read {len(pmu.channels):,} PMU channels at {pmu.rate:g} frames/s in {len(pmu.records):,} record(s), "
            f"and {len(scada.time):,} readings of {len(scada.channels):,} SCADA points.",
            *job.inputs.notes.summary(),
            f"Recovered {len(job.shown):,} buses over {job.frames.stop - job.frames.start:,} frames "
            f"with method={job.method}.",
        ]
        if job.learnt.delay:
            lines.append(f"SCADA stamps are {job.learnt.delay:.2f} s late; that delay was taken off.")
        checked = job.check.dropna(subset="error_percent")
        if len(checked):
            error, line = checked["error_percent"], checked["interpolation_error_percent"]
            lines.append(
                f"Withheld scans: mean error {error.mean():.2g}% against {line.mean():.2g}% for interpolation; "
                f"better at {(error < line).sum():,} of {len(checked):,} buses. "
                "This checks quiet periods, not faults between scans."
            )
        deepest = self.events.nsmallest(_LISTED, "lowest_positive_sequence_pu").sort_index()
        if len(deepest):
            lines.append(f"{len(self.events):,} disturbance(s){', the deepest' if len(self.events) > _LISTED else ''}:")
        for event, row in deepest.iterrows():
            where = "".join(f" at {name} ({chance:.0%})" for name, chance in self.places(event)[:1])
            lines.append(
                f"  {clock.label(self.disturbances[event].start)}  {row['kind']}{where}; "
                f"lowest {row['lowest_positive_sequence_pu']:.3f} pu at bus {row['lowest_bus']}"
            )
        return "\n".join(lines)


def _windows(pmu: Series, records: Array, stop: int, starts: Array) -> tuple[Array, Array]:
    """The first frame of each window of the sag table, and the window of each disturbance.

    A disturbance's window runs to the next one's, within its record. A long quiet stretch is a window of its own.
    """
    onsets = np.searchsorted(pmu.time, starts).clip(records[0])
    record = np.searchsorted(records, onsets, "right") - 1
    opens, closes, span = records[record], np.append(records[1:], stop)[record], round(_EVENT_SECONDS * pmu.rate)
    cuts = np.maximum(np.searchsorted(pmu.time, starts - _LEAD), opens)
    cuts = np.where((np.diff(record, prepend=-1) > 0) & (cuts - opens <= span), opens, cuts)
    ends = np.minimum(np.append(cuts[1:], stop), closes)
    windows = np.unique(np.concatenate([records, cuts, (onsets + span)[ends - onsets > 2 * span]]))
    return windows, np.searchsorted(windows, cuts)
