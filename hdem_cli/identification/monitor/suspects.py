"""What could go wrong in a model, each as a direction in its states or in its readings."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdem_cli.grid.swing import Swing, SwingGraph
from hdem_cli.identification.interface import BusChannels, Model
from hdem_cli.measurements.types import Array

_MOST_EDGES = 5000  # of a dense model, the strongest are watched


@dataclass(frozen=True)
class Suspects:
    """If an edge grows by a small share, the next state gains that share x `edge_push` x (`edge_signal` state)."""

    edge_kind: str  # "line" or "edge"
    edges: tuple[str, ...]
    edge_push: Array  # (states, edges)
    edge_signal: Array  # (states, edges)
    nodes: tuple[str, ...]
    node_push: Array  # (states, nodes), the direction of an outside force
    sensors: tuple[str, ...]
    sensor_channels: Array  # (2, sensors): a PMU's two channels, or a lone channel twice


def stored_swing(model: Model) -> Swing | None:
    """The physical model inside one that the `swing` estimator fitted."""
    if model.bus_channels is None or "power_noise" not in model.arrays:
        return None
    graph, arrays = _graph(model, model.bus_channels), model.arrays
    return Swing(graph, arrays["inertia"], arrays["damping"], model.edges.weight, arrays["power_noise"])


def find_suspects(model: Model) -> Suspects:
    buses, identity = model.bus_channels, np.eye(len(model.states))
    if buses is None:
        sensors = model.channels, np.tile(np.arange(len(model.channels)), (2, 1))
    else:
        pairs = np.array([buses.angle, buses.frequency])
        read = np.flatnonzero(pairs.max(axis=0) >= 0)
        sensors = tuple(buses.buses[bus] for bus in read), np.where(pairs >= 0, pairs, pairs[::-1])[:, read]

    if swing := stored_swing(model):
        push = swing.injection_response(model.transition, model.step)
        halfway = swing.discretise(model.step / 2).transition[: swing.graph.size]
        return Suspects(*_lines(model, swing.graph, push, halfway), swing.graph.buses, push, *sensors)
    if buses is None or min(buses.angle.min(), buses.frequency.min()) < 0:
        # A state that only copies another, a step late or not, takes no force.
        copies = (np.count_nonzero(model.transition, axis=1) == 1) & np.isclose(model.transition.sum(axis=1), 1)
        nodes = np.flatnonzero(~copies)
        return Suspects(*_edges(model), tuple(model.states[node] for node in nodes), identity[:, nodes], *sensors)
    # A general model of a grid. A force held for a step acts as a kick to the frequency at either end of it.
    average = (identity + model.transition) / 2
    push = average @ model.observation[buses.frequency].T * model.step
    if model.edges.directed or model.parameters is None:
        return Suspects(*_edges(model), buses.buses, push, *sensors)
    push /= model.parameters.value[np.array(model.parameters.kind) == "inertia"]
    lines = _lines(model, _graph(model, buses), push, model.observation[buses.angle] @ average)
    return Suspects(*lines, buses.buses, push, *sensors)


def _graph(model: Model, buses: BusChannels) -> SwingGraph:
    place = {bus: index for index, bus in enumerate(buses.buses)}
    source, target = (np.array([place[bus] for bus in end], int) for end in (model.edges.source, model.edges.target))
    return SwingGraph(buses.buses, np.zeros(len(place), bool), source, target, model.edges.weight)


def _lines(model: Model, graph: SwingGraph, push: Array, angles: Array) -> tuple[str, tuple[str, ...], Array, Array]:
    flows = sparse.diags_array(model.edges.weight) @ graph.incidence
    return "line", graph.lines, -push @ graph.incidence.T, (flows @ angles).T


def _edges(model: Model) -> tuple[str, tuple[str, ...], Array, Array]:
    edges, place = model.edges, {state: index for index, state in enumerate(model.states)}
    pairs = [(place[a], place[b]) for a, b in zip(edges.source, edges.target, strict=True) if {a, b} <= place.keys()]
    source, target = np.array(pairs, int).reshape(-1, 2).T
    weight, spread = model.transition[target, source], np.sqrt(model.process_noise.diagonal())
    strongest = np.argsort(-np.abs(weight) * spread[source] / np.maximum(spread[target], 1e-150))[:_MOST_EDGES]
    kept = np.sort(strongest[weight[strongest] != 0])
    names = tuple(f"{model.states[source[edge]]} -> {model.states[target[edge]]}" for edge in kept)
    identity = np.eye(len(place))
    return "edge", names, identity[:, target[kept]], identity[:, source[kept]] * weight[kept]
