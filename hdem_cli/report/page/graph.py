"""A sag drawn on the network's graph. Cases hold no coordinates, so the layout keeps hop counts as distances."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.interface import Place
from hdem_cli.report.page.colours import colour_names

WIDTH, HEIGHT, _MARGIN = 720, 560, 26
_MOST_BUSES = 220
_LABELS = 14
_ITERATIONS = 80


@dataclass(frozen=True)
class Node:
    x: float
    y: float
    colour: str
    title: str
    has_pmu: bool
    is_suspected: bool
    label: str


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]  # deepest last, so that it is drawn on top
    edges: list[tuple[float, float, float, float, str]]  # both ends, and a CSS class
    radius: float
    is_whole: bool


def sag_graph(network: Network, percent: Array, lowest: Array, has_pmu: Array, suspected: Sequence[Place]) -> Graph:
    """By bus: `percent` is the fall from its usual level and `lowest` is in pu, both NaN where not recovered."""
    adjacency, buses, branches = network.adjacency(), network.buses, network.branches
    shown = _neighbourhood(adjacency, percent)
    spots = layout(adjacency[shown][:, shown])
    at = dict(zip(shown.tolist(), spots.tolist(), strict=True))

    edges = []
    for index in np.flatnonzero(np.isin(branches.source, shown) & np.isin(branches.target, shown)).tolist():
        kind = "suspected" if Place(True, index) in suspected else "line" if branches.is_line[index] else "transformer"
        (x1, y1), (x2, y2) = at[branches.source[index]], at[branches.target[index]]
        edges.append((x1, y1, x2, y2, kind))

    nodes: list[Node] = []
    ranked = [bus for bus in shown[np.argsort(percent[shown])].tolist() if not buses.internal[bus]]
    labelled = _spaced([place.index for place in suspected if not place.is_branch] + ranked[: 3 * _LABELS], at)
    for bus, colour in zip(ranked, colour_names(percent[ranked]), strict=True):
        number, (x, y) = buses.numbers[bus], at[bus]
        title = f"{number} {buses.names[bus]}: " + ("no value" if np.isnan(lowest[bus]) else f"{lowest[bus]:.3f} pu")
        label = number if bus in labelled else ""
        nodes.append(Node(x, y, colour, title, bool(has_pmu[bus]), Place(False, bus) in suspected, label))
    return Graph(nodes[::-1], edges, float(np.clip(75 / len(shown) ** 0.5, 5, 11)), len(shown) == network.size)


def _neighbourhood(adjacency: sparse.csr_array, percent: Array) -> Array:
    """Connected buses, grown from the deepest sag by always taking the deepest next one."""
    depth = np.nan_to_num(percent, nan=0.0)
    first = int(depth.argmin())
    frontier, seen, chosen = [(depth[first], 0, first)], {first}, list[int]()
    while frontier and len(chosen) < _MOST_BUSES:
        own, hops, bus = heapq.heappop(frontier)
        chosen.append(bus)
        for neighbour in set(adjacency.indices[adjacency.indptr[bus] : adjacency.indptr[bus + 1]].tolist()) - seen:
            seen.add(neighbour)
            heapq.heappush(frontier, (own if np.isnan(percent[neighbour]) else depth[neighbour], hops + 1, neighbour))
    return np.array(chosen)


def layout(adjacency: sparse.csr_array) -> Array:
    """Stress majorisation from a classical scaling, stretched over the drawing."""
    size = adjacency.shape[0]
    if size < 3:
        return np.array([[WIDTH / 3, HEIGHT / 2], [2 * WIDTH / 3, HEIGHT / 2]])[:size]
    hops = shortest_path(adjacency, unweighted=True)
    centring = np.eye(size) - 1 / size
    values, vectors = np.linalg.eigh(-0.5 * centring @ hops**2 @ centring)
    # The jitter parts buses that the graph cannot tell apart.
    spots = vectors[:, [-1, -2]] * abs(values[[-1, -2]]) ** 0.5 + np.random.default_rng(0).normal(0, 0.1, (size, 2))
    weights = (1 - np.eye(size)) / np.maximum(hops, 1) ** 2
    inverse, pull = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / size), weights * hops
    for _ in range(_ITERATIONS):
        squares = (spots**2).sum(axis=1)
        force = pull / np.sqrt(np.maximum(squares[:, None] + squares - 2 * spots @ spots.T, 1e-9))
        spots = inverse @ (force.sum(axis=1)[:, None] * spots - force @ spots)
    spots -= (spots.min(axis=0) + spots.max(axis=0)) / 2
    room = np.array([WIDTH, HEIGHT])
    return (room / 2 + spots / np.maximum(np.ptp(spots, axis=0), 1) * (room - 2 * _MARGIN)).round(1)


def _spaced(candidates: Sequence[int], at: dict[int, list[float]]) -> set[int]:
    """The first buses whose labels do not cover one another."""
    chosen: set[int] = set()
    for bus in filter(at.__contains__, candidates):
        is_clear = all(abs(at[bus][0] - at[other][0]) > 40 or abs(at[bus][1] - at[other][1]) > 18 for other in chosen)
        if is_clear and len(chosen) < _LABELS:
            chosen.add(bus)
    return chosen
