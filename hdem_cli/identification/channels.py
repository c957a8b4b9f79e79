"""From a series as it was read to what an estimator is given: usable channels, in rad and rad/s, each at its bus."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.interface import BusChannels, Graph, Model, Structure
from hdem_cli.identification.screening import screen, without_spikes
from hdem_cli.identification.units import in_radians, phase_angles
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.types import Array, Series

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network
    from hdem_cli.measurements.series import SeriesInputs


@dataclass(frozen=True)
class Prepared:
    series: Series
    structure: Structure
    notes: tuple[str, ...]


def prepare(
    inputs: "SeriesInputs", network: "Network | None" = None, links: list[tuple[str, str]] | None = None
) -> Prepared:
    """`links` are the (source, target) pairs of a known graph."""
    series, notes = in_radians(inputs), []
    quantities = np.array(inputs.quantities)
    wanted = np.arange(len(quantities))
    if network is not None:
        wanted = np.flatnonzero((quantities != "other") & (network.find_buses(inputs.buses) >= 0))
        if not len(wanted):
            raise InputError(
                f"none of {first_few(series.channels)} is an angle or a frequency at a bus of the case; "
                "name them like '12 angle' and '12 frequency', or map them to buses with channels="
            )
        if others := [name for index, name in enumerate(series.channels) if index not in wanted]:
            notes.append(f"Left out, as no angle or frequency of a bus in the case: {first_few(others)}.")
    # Where angles are given relative to one bus, its own is 0 throughout, and still a reading.
    bus_angles = wanted[quantities[wanted] == "angle"]
    zeros = [channel for channel in bus_angles if not np.nan_to_num(series.values[:, channel]).any()]
    reference = zeros[0] if len(zeros) == 1 < len(bus_angles) and links is None else None
    wanted = wanted[wanted != reference]
    screened = screen(_select(series, wanted))
    notes += [f"Left out, as {reason}: {first_few(names)}." for reason, names in screened.dropped.items()]
    kept = wanted[screened.kept] if reference is None else np.union1d(wanted[screened.kept], reference)
    bus_channels = None
    if network is not None:
        places = network.find_buses([inputs.buses[channel] for channel in kept])
        first = np.sort(np.unique(2 * places + (quantities[kept] == "angle"), return_index=True)[1])
        if repeats := [series.channels[channel] for channel in np.delete(kept, first)]:
            notes.append(f"Left out, as another channel reads the same bus: {first_few(repeats)}.")
        kept = kept[first]
        bus_channels = _bus_channels(network.buses.numbers, places[first], quantities[kept])
    elif "other" not in quantities[kept]:
        buses = tuple(dict.fromkeys(inputs.buses[channel] for channel in kept))
        places = np.array([buses.index(inputs.buses[channel]) for channel in kept])
        bus_channels = _bus_channels(buses, places, quantities[kept])
    chosen, spiked = without_spikes(_select(series, kept))
    if spiked:
        notes.append(f"Lone spikes were taken as missing in: {first_few(spiked)}.")
    graph = None
    if links is not None:
        graph = _graph(links, chosen.channels, set(series.channels), screened.originals)
        if hidden := graph.nodes[len(kept) :]:
            notes.append(f"Hidden, as nodes of the graph with no channel: {first_few(hidden)}.")
    angles = tuple(int(np.searchsorted(kept, channel)) for channel in phase_angles(inputs) if channel in kept)
    is_grid = network is not None or reference is not None or "frequency" in quantities[kept]
    if angles and not is_grid and not _wanders(chosen.values[:, angles[0]]):
        angles = ()
    return Prepared(chosen, Structure(graph, network, bus_channels, angles), tuple(notes))


def as_model_reads(inputs: "SeriesInputs", model: Model) -> Series:
    """New data as exactly the model's channels, in its order and units. A stuck channel stays."""
    series = in_radians(inputs)
    if absent := [name for name in model.channels if name not in series.channels]:
        raise InputError(f"the data lacks channels that the model was fitted on: {first_few(absent)}")
    return _select(series, np.array([series.channels.index(name) for name in model.channels]))


def _wanders(angle: Array) -> bool:
    """Whether an angle is like a random walk. Otherwise it is relative already, or is no phase."""
    angle = angle[np.isfinite(angle)]
    lag = max(len(angle) // 50, 1)
    return bool(np.var(angle[lag:] - angle[:-lag]) < np.var(angle))


def _select(series: Series, channels: Array) -> Series:
    if np.array_equal(channels, np.arange(len(series.channels))):
        return series
    names = tuple(series.channels[channel] for channel in channels)
    return replace(series, values=series.values.take(channels, axis=1), channels=names)


def _bus_channels(buses: tuple[str, ...], places: Array, quantities: Array) -> BusChannels:
    angle, frequency = np.full(len(buses), -1), np.full(len(buses), -1)
    for index, quantity in ((angle, "angle"), (frequency, "frequency")):
        index[places[quantities == quantity]] = np.flatnonzero(quantities == quantity)
    return BusChannels(buses, angle, frequency)


def _graph(links: list[tuple[str, str]], channels: tuple[str, ...], read: set[str], originals: dict[str, str]) -> Graph:
    """A copy's links pass to its original. Those of any other channel that was left out go with it."""
    links = [(originals.get(source, source), originals.get(target, target)) for source, target in links]
    left_out = read - set(channels)
    links = [link for link in links if left_out.isdisjoint(link)]
    if not any(node in channels for link in links for node in link):
        raise InputError(f"no node of the graph is a channel of the data, whose first are {first_few(channels)}")
    nodes = tuple(dict.fromkeys([*channels, *(node for link in links for node in link)]))
    place, allowed = {node: index for index, node in enumerate(nodes)}, np.eye(len(nodes), dtype=bool)
    for source, target in links:
        allowed[place[target], place[source]] = True
    return Graph(nodes, allowed)
