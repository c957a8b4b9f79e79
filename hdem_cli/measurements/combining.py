"""One channel a bus: from its three phases, and from the several channels that measure it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.measurements import cleaning, phases
from hdem_cli.measurements.cells import folded
from hdem_cli.measurements.notes import Notes
from hdem_cli.measurements.streams import AnyStream, Stream, Trace
from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class WorstPhase:
    """The deepest that any one phase of a bus fell."""

    phase: str
    time: float
    value: float  # in the channel's unit
    share: float  # of that phase's usual level


def _side_by_side(traces: Sequence[Trace], hold: bool) -> tuple[Array, Array]:
    """The traces as columns on all their times; with `hold`, each keeps its value until its next reading."""
    if all(time is traces[0][0] for time, _ in traces):
        return traces[0][0], np.column_stack([values for _, values in traces])
    time = np.unique(np.concatenate([time for time, _ in traces]))
    columns = np.full((len(time), len(traces)), np.nan)
    for column, (own_time, values) in enumerate(traces):
        if hold and len(values):
            columns[:, column] = values[(np.searchsorted(own_time, time, "right") - 1).clip(0)]
        else:
            columns[np.searchsorted(time, own_time), column] = values
    return time, columns


def combine(
    stream: AnyStream, buses: Mapping[int, str | None], triples: Sequence[phases.ThreePhases], notes: Notes
) -> tuple[AnyStream, dict[str, WorstPhase]]:
    """A stream of the picked channels, named for their buses, and the worst phase of each that had three."""
    names = {place: bus or stream.channels[place].short_name for place, bus in buses.items()}
    if len({folded(name) for name in names.values()}) < len(names):
        names = {place: bus or stream.channels[place].name for place, bus in buses.items()}
    changed: dict[int, Trace] = {}
    worst: dict[str, WorstPhase] = {}
    for triple in triples:
        time, columns = _side_by_side([stream.trace(place) for place in triple.magnitudes + triple.angles], hold=True)
        magnitudes, angles = columns[:, :3], phases.to_radians(columns[:, 3:]) if triple.angles else None
        levels = np.array([cleaning.live_level(column) for column in magnitudes.T])
        alike = levels[levels > 0].min(initial=np.inf) > 0.8 * levels.max()
        if not (triple.is_certain and alike if angles is None else phases.are_balanced(angles)):
            continue
        for place in triple.magnitudes:
            names.pop(place, None)
        names[first := min(triple.magnitudes)] = triple.name
        stream.channels[first] = replace(stream.channels[first], unit=stream.channels[triple.magnitudes[1]].unit)
        changed[first] = time, phases.positive_sequence(magnitudes, angles)
        if levels.any():
            shares = magnitudes / np.where(levels > 0, levels, levels.max())
            frame, phase = np.unravel_index(np.nanargmin(shares), shares.shape)
            found = WorstPhase(
                triple.letters[phase], *map(float, (time[frame], magnitudes[frame, phase], shares[frame, phase]))
            )
            worst[triple.name] = min(found, worst.get(triple.name, found), key=lambda one: one.share)
    notes.list_channels("Positive sequence of three phases", [names[place] for place in changed])

    members = defaultdict(list)
    for place in sorted(names):
        members[names[place].casefold()].append(place)
    for first, *others in members.values():
        if others:
            traces = {place: changed.get(place) or stream.trace(place) for place in (first, *others)}
            changed[first] = _one_bus(stream, traces, names[first], notes)
    notes.list_channels("Combined from several channels", [names[own[0]] for own in members.values() if len(own) > 1])
    firsts = [places[0] for places in members.values()]
    for place in firsts:
        if stream.channels[place].name != names[place]:
            stream.channels[place] = replace(stream.channels[place], name=names[place], short_name=names[place])
    return stream.take(firsts, {place: changed[place] for place in firsts if place in changed}), worst


def _one_bus(stream: Stream, traces: dict[int, Trace], bus: str, notes: Notes) -> Trace:
    """The mean of the channels, in the unit of the first, less any that dies while another lives."""
    read = {place: trace for place, trace in traces.items() if not np.isnan(trace[1]).all()} or traces
    dead_share = {
        place: cleaning.during(cleaning.dead_spells(stream, trace), trace[0]).mean() if len(trace[0]) else 1
        for place, trace in read.items()
    }
    live = {place: trace for place, trace in read.items() if dead_share[place] <= 1.05 * min(dead_share.values())}
    for place in read.keys() - live.keys():
        notes.lines.append(
            f"{stream.channels[place].short_name} was dropped from {bus}: it is de-energised while the bus is not"
        )
    time, columns = _side_by_side(list(live.values()), hold=False)
    levels = np.array([cleaning.live_level(column) or 1 for column in columns.T])
    # Each channel has its own gain; without this the mean would step whenever one drops out.
    gains = levels / levels[0]
    for column in range(1, len(live)):
        both = (columns[:, [0, column]] > 0.1 * levels[[0, column]]).all(axis=1)
        if both.any():
            gains[column] = np.median(columns[both, column] / columns[both, 0])
    counts = (~np.isnan(columns)).sum(axis=1)
    mean = np.nansum(columns / gains, axis=1) / np.where(counts, counts, np.nan)
    first = min(traces)
    stream.channels[first] = replace(stream.channels[first], unit=stream.channels[next(iter(live))].unit)
    return time, mean * gains[np.abs(gains - 1) < 0.1].mean()
