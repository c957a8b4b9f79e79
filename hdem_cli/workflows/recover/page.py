"""Choosing what report.html shows of a recovery."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.sources import list_files
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.interface import Place
from hdem_cli.report.page import render
from hdem_cli.report.page.graph import Graph, sag_graph
from hdem_cli.report.page.heat_map import heat_map
from hdem_cli.report.page.trace import Trace, trace
from hdem_cli.workflows.recover.extremes import BAND, SAG_THRESHOLD
from hdem_cli.workflows.recover.findings import Findings
from hdem_cli.workflows.recover.knowledge import place_name

_SAGS = 3  # drawn in full
_SAG_ROWS = 12
_TRACES = 3
_TRACE_FRAMES = 400  # at most, on each side of the moment shown
_WORTH_DRAWING = 5  # percent below the usual level; the deepest sag is drawn in any case
_LEVEL_COLUMNS = 60


def render_page(findings: Findings) -> str:
    return _Page(findings).render()


@dataclass(frozen=True)
class _Page:
    findings: Findings

    def render(self) -> str:
        findings, job = self.findings, self.findings.job
        inputs, network, extremes = job.inputs, job.network, findings.extremes
        time = inputs.measurements.pmu.time
        troughs, peaks = (self._percent(values)[:, job.shown] for values in (extremes.troughs, extremes.peaks))
        depth = np.nan_to_num(self._percent(extremes.lowest) * ~findings.is_dead)[:, job.shown].min(axis=1)
        names, is_quiet = [job.buses[index] for index in job.shown], depth.min() > -_WORTH_DRAWING
        first, *others = np.argsort(depth, kind="stable")[:_SAGS].tolist()
        breaks = np.flatnonzero(np.isin(extremes.columns, findings.record_starts))
        checked = job.check.dropna(subset="error_percent")
        return render(
            method=job.method,
            label=inputs.clock.label,
            seconds="" if inputs.clock.style.kind != "seconds" or inputs.clock.style.ticks != 1 else " s",
            files={
                "PMU": _names(job.request.pmu),
                "SCADA": _names(job.request.scada),
                "Case": Path(job.request.network).name if network else None,
            },
            inputs=inputs,
            dropped=inputs.notes.table().sort_values("count", ascending=False).to_numpy().tolist(),
            scan_period=self._scan_period,
            network=network,
            learnt=job.learnt,
            span=(time[job.frames.start], time[job.frames.stop - 1]),
            frames=job.frames.stop - job.frames.start,
            bus_count=len(job.shown),
            threshold=SAG_THRESHOLD,
            has_bands=not np.isnan(extremes.lower).all(),
            has_assumed_base=any(
                base != 1 and bus not in job.learnt.one_per_unit
                for bus, base in zip(job.buses, job.one_per_unit, strict=True)
            ),
            events=[self._event(event) for event in range(len(findings.disturbances))],
            sags=[self._sag(window) for window in (first, *(w for w in others if depth[w] < -_WORTH_DRAWING))],
            heat_map=heat_map(troughs, peaks, names, time[extremes.columns], breaks, zoom=10 if is_quiet else 1),
            check=checked,
            worst=[self._largest_miss(row) for row in checked.head(_TRACES).itertuples()],
            suspects=[
                (place_name(Place(True, each.index), network), each) for each in job.learnt.suspect_branches if network
            ],
        )

    @cached_property
    def _level(self) -> Array:
        """Each bus's usual level: a median over the picture's columns."""
        peaks = self.findings.extremes.peaks
        step = 1 + len(peaks) // _LEVEL_COLUMNS
        middles = np.sort((peaks[::step] + self.findings.extremes.troughs[::step]) / 2, axis=0)  # NaN sorts last
        level = middles[(~np.isnan(middles)).sum(axis=0) // 2, np.arange(middles.shape[1])]
        level = np.where(self.findings.is_dead.any(axis=0), np.fmax.reduce(peaks), level)
        return np.where(level > 0, level, np.nan)

    def _percent(self, values: Array) -> Array:
        return 100 * (values / self._level - 1)

    @cached_property
    def _scan_period(self) -> float:
        scada = self.findings.job.inputs.measurements.scada
        sample = scada.by_channel[:: 1 + len(scada.channels) // 50]
        steps = np.concatenate([np.diff(scada.time[readings]) for readings in sample])
        return float(np.median(steps)) if len(steps) else 0.0

    def _event(self, event: int) -> dict[str, Any]:
        findings = self.findings
        window = findings.window_of_event[event]
        bus = findings.ranking[window, 0]
        return {
            "number": event + 1,
            "disturbance": findings.disturbances[event],
            "places": findings.places(event),
            "bus": findings.job.buses[bus],
            "lowest": findings.lowest[window, bus],
        }

    def _sag(self, window: int) -> dict[str, Any]:
        findings, job, extremes = self.findings, self.findings.job, self.findings.extremes
        ranked = findings.ranking[window]
        ranked = ranked[~(np.isnan(findings.lowest[window]) | findings.is_dead[window])[ranked]]
        events = np.flatnonzero(findings.window_of_event == window)
        rows = [
            {
                "bus": job.buses[bus],
                "source": job.sources[bus],
                "lowest": findings.lowest[window, bus],
                "lower": max(extremes.lower[window, bus] / job.one_per_unit[bus], 0),
                "upper": extremes.upper[window, bus] / job.one_per_unit[bus],
                "below": findings.seconds_below[window, bus],
            }
            for bus in ranked[:_SAG_ROWS]
        ]
        # The lowest buses that no PMU watches, and beside them the lowest that one does.
        by_pmu = job.sources[ranked] == "PMU"
        drawn = [*ranked[~by_pmu][: _TRACES - by_pmu.any()], *ranked[by_pmu]][:_TRACES]
        captions = {"PMU": "measured by a PMU", "SCADA": "scanned by SCADA", "none": "not measured"}
        moment = extremes.time[window, ranked[0]] if len(ranked) else np.nan
        reach = max(1, 1.5 * self._scan_period)
        return {
            "event": self._event(events[0]) if len(events) else None,
            "time": moment,
            "rows": rows,
            "below": int((extremes.frames_below[window, ranked] > 0).sum()),
            "traces": self._traces({bus: captions.get(job.sources[bus], "") for bus in drawn}, moment, reach),
            "graph": self._graph(window, events),
        }

    def _largest_miss(self, row: Any) -> Trace:
        caption = f"around its largest miss, {row.largest_error_percent:.2g}%"
        bus = self.findings.job.buses.index(row.bus)
        return self._traces({bus: caption}, row.time_of_largest, max(1, 4 * self._scan_period))[0]

    def _traces(self, captions: dict[int, str], moment: float, reach: float) -> list[Trace]:
        """These buses for `reach` seconds on each side of a moment, inside its record."""
        job = self.findings.job
        pmu, scada = job.inputs.measurements.pmu, job.inputs.measurements.scada
        if not captions:
            return []
        centre = int(np.searchsorted(pmu.time, moment - 0.7 / pmu.rate))
        record = next(record for record in pmu.records if centre < record.stop)
        half, buses = min(round(reach * pmu.rate), _TRACE_FRAMES), list(captions)
        frames = slice(max(centre - half, record.start), min(centre + half + 1, record.stop))
        blocks = [(b.mean[:, buses], None if b.std is None else b.std[:, buses]) for b in job.blocks(frames)]
        time, traces = pmu.time[frames], []
        for column, bus in enumerate(buses):
            name, base = job.buses[bus], job.one_per_unit[bus]
            mean = np.concatenate([mean[:, column] for mean, _ in blocks]) / base
            stds = [std[:, column] for _, std in blocks if std is not None]
            readings = scada.by_channel[scada.channels.index(name)] if name in scada.channels else slice(0)
            scanned = scada.time[readings] - job.learnt.delay
            inside = (time[0] <= scanned) & (scanned <= time[-1])
            scans = (scanned[inside], scada.value[readings][inside] / base)
            if not np.isnan(mean).any():
                traces.append(
                    trace(name, captions[bus], time, mean, BAND * np.concatenate(stds) / base if stds else None, scans)
                )
        return traces

    @cached_property
    def _in_case(self) -> Array:
        job = self.findings.job
        return job.network.find_buses(job.buses) if job.network else np.zeros(0, int)

    def _graph(self, window: int, events: Array) -> Graph | None:
        findings, network = self.findings, self.findings.job.network
        if network is None:
            return None
        # Backwards, so that of two channels at one bus the first has the last word.
        columns = np.flatnonzero((self._in_case >= 0) & ~np.isnan(findings.lowest[window]) & ~findings.is_dead[window])[
            ::-1
        ]
        percent, lowest, has_pmu = np.full((3, network.size), np.nan)
        at = self._in_case[columns]
        percent[at] = self._percent(findings.extremes.lowest[window])[columns]
        lowest[at], has_pmu[at] = findings.lowest[window, columns], findings.job.sources[columns] == "PMU"
        likeliest = [place for event in events[:1] for place, _ in findings.disturbances[event].places[:1]]
        return sag_graph(network, percent, lowest, has_pmu == 1, likeliest)


def _names(source: Any) -> str:
    return first_few([path.name for path in list_files(source)], 3) or "a table"
