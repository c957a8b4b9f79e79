"""From a series as it was read to what an estimator is given: usable channels, in rad and rad/s, each at its bus."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.identification.interface import BusChannels, Graph, Model, Structure
from hdem_cli.identification.screening import screen
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.types import Array, Series

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network
    from hdem_cli.measurements.series import SeriesInputs

_TURN = 2 * np.pi
# Radians a second in each unit that frequency comes in. Per unit is of 60 or of 50 Hz.
_FACTORS = {"rad/s": (1.0,), "Hz": (_TURN,), "pu": (60 * _TURN, 50 * _TURN)}
_ANY_FACTOR = (1.0, _TURN, 60 * _TURN, 50 * _TURN, _TURN / 1000)


@dataclass(frozen=True)
class Prepared:
    series: Series
    structure: Structure
    notes: tuple[str, ...]


def prepare(
    inputs: "SeriesInputs", network: "Network | None" = None, links: list[tuple[str, str]] | None = None
) -> Prepared:
    """`links` are the (source, target) pairs of a known graph."""
    series, notes = _in_radians(inputs), []
    quantities = np.array(inputs.quantities)
    wanted = np.arange(len(quantities))
    if network is not None:
        wanted = np.flatnonzero((quantities != "other") & (network.find_buses(inputs.buses) >= 0))
        if not len(wanted):
            raise InputError(
                f"no channel is an angle or a frequency at a bus of the case (the first are {first_few(series.channels)}); "
                "name them like '12 angle' and '12 frequency', or map them to buses with channels="
            )
        if others := [name for index, name in enumerate(series.channels) if index not in wanted]:
            notes.append(f"Left out, as no angle or frequency of a bus in the case: {first_few(others)}.")
    screened = screen(_select(series, wanted))
    notes += [f"Left out, as {reason}: {first_few(names)}." for reason, names in screened.dropped.items()]
    kept = wanted[screened.kept]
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
    chosen, graph = _select(series, kept), None
    if links is not None:
        graph = _graph(links, chosen.channels, set(series.channels), screened.originals)
        if hidden := graph.nodes[len(kept) :]:
            notes.append(f"Hidden, as nodes of the graph with no channel: {first_few(hidden)}.")
    angles = tuple(np.flatnonzero(quantities[kept] == "angle").tolist())
    return Prepared(chosen, Structure(graph, network, bus_channels, angles), tuple(notes))


def as_model_reads(inputs: "SeriesInputs", model: Model) -> Series:
    """New data as exactly the model's channels, in its order and units. A stuck channel stays."""
    series = _in_radians(inputs)
    if absent := [name for name in model.channels if name not in series.channels]:
        raise InputError(f"the data lacks channels that the model was fitted on: {first_few(absent)}")
    return _select(series, np.array([series.channels.index(name) for name in model.channels]))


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


def _in_radians(inputs: "SeriesInputs") -> Series:
    """The series with each grid frequency as rad/s from nominal. One in no known unit is left as it is."""
    series = inputs.series
    if "frequency" not in inputs.quantities:
        return series
    values = series.values.astype(float)
    angles = {bus: channel for channel, bus in enumerate(inputs.buses) if inputs.quantities[channel] == "angle"}
    measured: dict[int, float] = {}
    factors: dict[int, tuple[float, ...]] = {}
    for channel in np.flatnonzero(np.array(inputs.quantities) == "frequency").tolist():
        unit, typical = inputs.units[channel], np.nanmean(values[:, channel])
        for nominal, its_unit in ((50, "Hz"), (60, "Hz"), (50 * _TURN, "rad/s"), (60 * _TURN, "rad/s"), (1, "pu")):
            is_near = abs(typical / nominal - 1) < 0.03 and np.nanstd(values[:, channel]) < 0.02 * nominal
            if is_near and unit in ("", its_unit):
                values[:, channel] -= nominal
                unit = its_unit
        factors[channel] = _FACTORS.get(unit, _ANY_FACTOR)
        if len(factors[channel]) > 1 and inputs.buses[channel] in angles:
            measured[channel] = _factor(values[:, angles[inputs.buses[channel]]], values[:, channel], series)
    # A frequency is its angle's slope, which settles the unit where the header does not.
    slopes = [slope for slope in measured.values() if slope > 0]
    for channel, options in factors.items():
        slope = measured.get(channel, 0.0) or (np.median(slopes) if slopes else options[0])
        values[:, channel] *= options[np.abs(np.log(np.divide(options, slope))).argmin()]
    return replace(series, values=values)


def _factor(angle: Array, frequency: Array, series: Series) -> float:
    """The angle's slope for each unit of frequency, over spans long enough to average noise; 0 if they disagree."""
    span = max(round(series.rate / 2), 1)
    record = max(series.records, key=lambda frames: frames.stop - frames.start)
    angle, frequency = angle[record], frequency[record]
    end = (len(angle) - 1) // span * span
    slope = np.diff(angle[: end + 1 : span]) * series.rate / span
    mean = ((frequency[:end] + frequency[1 : end + 1]) / 2).reshape(-1, span).mean(axis=1)
    is_known = np.isfinite(slope + mean)
    if is_known.sum() < 5:
        return 0.0
    (slope_variance, shared), (_, variance) = np.cov(slope[is_known], mean[is_known])
    return float(shared / variance) if shared > 0.7 * np.sqrt(slope_variance * variance) > 0 else 0.0
