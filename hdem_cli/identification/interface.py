"""What an estimator takes and gives. An estimator is a class whose fields are its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from hdem_cli.measurements.types import Array, Series

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network


@dataclass(frozen=True)
class Graph:
    """Which nodes may drive which. Every channel of the series is a node, and the other nodes are hidden."""

    nodes: tuple[str, ...]
    allowed: Array  # (nodes, nodes) bool, [target, source]; the diagonal is True

    def among(self, names: tuple[str, ...]) -> Array:
        """`allowed` between these nodes, in their order."""
        order = [self.nodes.index(name) for name in names]
        return self.allowed[np.ix_(order, order)]


@dataclass(frozen=True)
class BusChannels:
    """Where a series holds each bus's angle (rad, unwrapped) and frequency (rad/s from nominal)."""

    buses: tuple[str, ...]  # with a network, its bus numbers in its order
    angle: Array  # (buses,), index into the series' channels; -1 where there is none
    frequency: Array  # likewise


@dataclass(frozen=True)
class Structure:
    """What is known beside the series."""

    graph: Graph | None = None
    network: "Network | None" = None
    bus_channels: BusChannels | None = None
    angles: tuple[int, ...] = ()  # the channels that share one wandering phase, so that only their differences count


@dataclass(frozen=True)
class Edges:
    """The couplings that were found, between named nodes. A line of a grid stands once and is not `directed`."""

    source: tuple[str, ...]
    target: tuple[str, ...]
    weight: Array  # (edges,)
    directed: bool = True


@dataclass(frozen=True)
class Parameters:
    """Physical parameters, one a row, each with a 95% interval."""

    kind: tuple[str, ...]  # "inertia", "damping" or "susceptance"
    name: tuple[str, ...]  # the bus or the line
    value: Array
    lower: Array
    upper: Array
    determined: Array  # bool; False where the data cannot fix the value
    are_ratios: bool  # True if all are relative to the total inertia, which was not given


@dataclass(frozen=True)
class Injections:
    """Slowly moving inputs, on the scale of the parameters."""

    time: Array  # (blocks,), the middle of each
    names: tuple[str, ...]
    value: Array  # (blocks, names)
    half_width: Array | None = None  # (blocks, names), of a 95% interval


@dataclass(frozen=True)
class Model:
    """x[t + step] = transition x[t] + process noise, and channels = level + observation x + sensor noise.

    Every array is finite, and in the series' own units. The level may drift, over `drift_period` or more slowly.
    """

    step: float  # seconds, a whole number of frames
    states: tuple[str, ...]
    transition: Array  # (states, states)
    process_noise: Array  # (states, states), covariance over one step
    channels: tuple[str, ...]
    observation: Array  # (channels, states)
    sensor_noise: Array  # (channels,), variance; may be 0
    level: Array  # (channels,), the mean over the series
    edges: Edges
    drift_period: float = 0.0  # seconds; 0 if the level is constant
    hidden_edges: Edges | None = None  # from each inferred hidden driver to the channels that it moves
    parameters: Parameters | None = None
    injections: Injections | None = None
    bus_channels: BusChannels | None = None  # indices into `channels`
    converged: bool = True
    stationary: bool = True
    notes: tuple[str, ...] = ()  # what the user should know, a sentence each
    chosen: Mapping[str, float] = field(default_factory=dict)  # settings chosen from the data: penalty, rank
    arrays: Mapping[str, Array] = field(default_factory=dict)  # an estimator's own numeric results, stored as they are

    @property
    def observed(self) -> Array:
        """For each state, whether some channel reads it."""
        return np.any(self.observation != 0, axis=0)


class Estimator(Protocol):
    def fit(self, series: Series, structure: Structure) -> Model:
        """Learn the model, or raise `InputError` if the series or the structure cannot give one.

        The series may have gaps and several records. No channel is constant or a copy of another.
        """
