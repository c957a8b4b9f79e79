"""Choosing the channels and the part of the grid that a fit can use."""

from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.swing import swing_graph
from hdem_cli.identification.interface import BusChannels, Structure
from hdem_cli.identification.swing.layout import Layout
from hdem_cli.identification.windows import MOST_MISSING, missing_shares
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.types import Series


@dataclass(frozen=True)
class Readings:
    layout: Layout
    series: Series  # the layout's channels, in its order
    notes: tuple[str, ...]

    @property
    def bus_channels(self) -> BusChannels:
        graph = self.layout.graph
        channel = np.full(2 * graph.size, -1)
        channel[self.layout.states] = np.arange(len(self.layout.states))
        return BusChannels(graph.buses, channel[: graph.size], channel[graph.size :])


def choose_readings(series: Series, structure: Structure) -> Readings:
    network, places = structure.network, structure.bus_channels
    if network is None or places is None:
        raise InputError("estimator=swing needs the grid's lines; give a case file with network=")
    missing = missing_shares(series)
    angle, frequency = (
        np.where((channel >= 0) & (missing[channel] <= MOST_MISSING), channel, -1)
        for channel in (places.angle, places.frequency)
    )
    on_island = network.islands == np.bincount(network.islands, angle >= 0).argmax()
    angle, frequency = angle[on_island], np.where(angle >= 0, frequency, -1)[on_island]
    if (angle >= 0).sum() < 2:
        raise InputError("estimator=swing needs the voltage angle at two or more connected buses")
    if (frequency >= 0).sum() < 2:
        frequency[:] = -1

    channel = np.concatenate([angle, frequency])
    # The channel with the fewest gaps leads its kind, as the reference of the others.
    states = np.flatnonzero(channel >= 0)
    states = states[np.lexsort([missing[channel[states]], states >= len(angle)])]
    notes = []
    if unused := [series.channels[index] for index in np.setdiff1d(np.arange(len(missing)), channel)]:
        notes.append(
            f"Left out, as over {MOST_MISSING:.0%} missing, on another island, or a frequency with no angle or no "
            f"second frequency: {first_few(unused)}."
        )
    if not on_island.all():
        notes.append(
            f"The case has several islands; this is the model of the {on_island.sum()} buses on the one with most PMUs."
        )
    layout = Layout(swing_graph(network).among(on_island), states, 1 / series.rate)
    names = tuple(series.channels[index] for index in channel[states])
    chosen = replace(series, values=series.values.take(channel[states], axis=1), channels=names)
    return Readings(layout, chosen, tuple(notes))
