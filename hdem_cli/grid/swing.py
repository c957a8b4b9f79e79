"""The linear swing model of a grid. The state is every bus's angle, then every bus's frequency.

angle' = frequency
inertia frequency' + damping frequency = injection - laplacian angle + white noise
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import sparse

from hdem_cli.grid.network import Network
from hdem_cli.grid.swing_discrete import Discretisation
from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class SwingGraph:
    """What a case says about the model. Parallel branches are one line, since no measurement here can part them."""

    buses: tuple[str, ...]
    is_generator: Array  # (buses,) bool
    source: Array  # (lines,), bus index
    target: Array
    case_susceptance: Array  # (lines,), 1 / |reactance| in pu

    @property
    def size(self) -> int:
        return len(self.buses)

    @cached_property
    def lines(self) -> tuple[str, ...]:
        return tuple(f"{self.buses[a]}-{self.buses[b]}" for a, b in zip(self.source, self.target, strict=True))

    @cached_property
    def incidence(self) -> sparse.csr_array:
        """(lines, buses): takes angles to the difference across each line."""
        identity = sparse.eye_array(self.size, format="csr")
        return identity[self.source] - identity[self.target]

    def among(self, kept: Array) -> "SwingGraph":
        """The buses where `kept` is true, and the lines between them."""
        place, lines = np.cumsum(kept) - 1, kept[self.source] & kept[self.target]
        ends = place[self.source[lines]], place[self.target[lines]]
        return SwingGraph(
            tuple(compress(self.buses, kept)), self.is_generator[kept], *ends, self.case_susceptance[lines]
        )

    def laplacian(self, susceptance: Array) -> sparse.csr_array:
        return (self.incidence.T @ sparse.diags_array(susceptance) @ self.incidence).tocsr()


def swing_graph(network: Network) -> SwingGraph:
    branches = network.branches
    joins_two = branches.source != branches.target
    ends = np.sort(np.column_stack([branches.source, branches.target])[joins_two], axis=1)
    pairs, line = np.unique(ends, axis=0, return_inverse=True)
    impedance = branches.impedance[joins_two]
    reactance = np.where(impedance.imag == 0, np.abs(impedance), np.abs(impedance.imag))
    return SwingGraph(
        buses=network.buses.numbers,
        is_generator=np.isin(np.arange(network.size), network.machines.bus),
        source=pairs[:, 0],
        target=pairs[:, 1],
        case_susceptance=np.bincount(line, 1 / reactance),
    )


@dataclass(frozen=True)
class Swing:
    graph: SwingGraph
    inertia: Array  # (buses,), pu s^2 / rad
    damping: Array  # (buses,), pu s / rad
    susceptance: Array  # (lines,), pu / rad
    noise: Array  # (buses,), the power noise's spectral density, pu^2 s

    @cached_property
    def laplacian(self) -> sparse.csr_array:
        return self.graph.laplacian(self.susceptance)

    @cached_property
    def dynamics(self) -> sparse.csr_array:
        """The matrix of the differential equation."""
        stiffness = sparse.diags_array(1 / self.inertia) @ self.laplacian
        friction = sparse.diags_array(self.damping / self.inertia)
        return sparse.block_array([[None, sparse.eye_array(self.graph.size)], [-stiffness, -friction]], format="csr")

    def discretise(self, step: float) -> Discretisation:
        """The exact transition and process noise over `step` seconds."""
        # Gershgorin's bound on the fastest mode, on the symmetric form of the stiffness.
        root = 1 / np.sqrt(self.inertia)
        fastest = np.sqrt(np.max(root * (abs(self.laplacian) @ root))) + np.max(self.damping / self.inertia)
        diffusion = np.concatenate([np.zeros(self.graph.size), self.noise / self.inertia**2])
        return Discretisation(self.dynamics, diffusion, step, fastest)

    def injection_response(self, transition: Array, step: float) -> Array:
        """(states, buses): the state one step after rest, for a unit injection held at each bus of a connected grid."""
        size = self.graph.size
        # Under a held injection the grid settles to one frequency and fixed angles, and relaxes towards them.
        frequency = np.full((size, size), 1 / self.damping.sum())
        angle = np.linalg.solve(self.laplacian.toarray() + 1, np.eye(size) - self.damping[:, None] * frequency)
        settled = np.vstack([angle, frequency])
        response = settled - transition @ settled
        response[:size] += step * frequency
        return response
