"""Which states the PMUs read, and where each unknown sits in the vector that the search moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from hdem_cli.grid.swing import Swing, SwingGraph
from hdem_cli.grid.swing_discrete import Discretisation
from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class Layout:
    """The unknowns are the logs of inertia, damping, susceptance, power noise, and each channel's noise variance."""

    graph: SwingGraph
    states: Array  # (channels,), the state that each reads; angles first, and each kind opens with its reference
    step: float  # seconds between frames

    @cached_property
    def _parts(self) -> list[slice]:
        buses = self.graph.size
        ends = np.cumsum([0, buses, buses, len(self.graph.lines), buses, len(self.states)]).tolist()
        return [slice(*ends[part : part + 2]) for part in range(5)]

    @property
    def inertia(self) -> slice:
        return self._parts[0]

    @property
    def damping(self) -> slice:
        return self._parts[1]

    @property
    def susceptance(self) -> slice:
        return self._parts[2]

    @property
    def power_noise(self) -> slice:
        return self._parts[3]

    @property
    def sensor_noise(self) -> slice:
        return self._parts[4]

    @property
    def size(self) -> int:
        return int(self.sensor_noise.stop)

    @cached_property
    def is_angle(self) -> Array:
        return self.states < self.graph.size

    @cached_property
    def channel_bus(self) -> Array:
        return self.states % self.graph.size

    @cached_property
    def observed(self) -> Array:
        """The buses with a PMU."""
        return np.unique(self.channel_bus)

    @cached_property
    def is_hidden(self) -> Array:
        return ~np.isin(np.arange(self.graph.size), self.observed)

    @property
    def is_complete(self) -> bool:
        return len(self.states) == 2 * self.graph.size

    @cached_property
    def differences(self) -> sparse.csr_array:
        """Takes channels to their differences from the reference of their kind, which no common drift can move."""
        counts = (self.is_angle.sum(), (~self.is_angle).sum())
        return sparse.csr_array(block_diag(*(contrasts(count) for count in counts if count)))

    @cached_property
    def observation(self) -> Array:
        """Takes the state to those differences."""
        return self.differences @ np.eye(2 * self.graph.size)[self.states]

    def about_means(self, differences: Array) -> Array:
        """The channels less the mean of their kind, from their differences (along the last axis)."""
        parts = np.split(differences, [self.is_angle.sum() - 1], axis=-1)
        padded = [np.insert(part, 0, 0, axis=-1) for part in parts if part.shape[-1]]
        return np.concatenate([part - part.mean(axis=-1, keepdims=True) for part in padded], axis=-1)

    def swing(self, unknowns: Array) -> Swing:
        return Swing(self.graph, *(np.exp(unknowns[part]) for part in self._parts[:4]))

    def gradient(
        self, swing: Swing, discrete: Discretisation, by_transition: Array, by_covariance: Array | None = None
    ) -> Array:
        """By the unknowns but the sensors' noises, from the gradients by the sampled model."""
        buses, source, target = self.graph.size, self.graph.source, self.graph.target
        by_dynamics, by_diffusion = discrete.pull_back(by_transition, by_covariance)
        by_laplacian = -by_dynamics[buses:, :buses] / swing.inertia[:, None]
        by_damping = -by_dynamics.diagonal()[buses:] * swing.damping / swing.inertia
        by_noise = by_diffusion[buses:] * swing.noise / swing.inertia**2
        by_inertia = -swing.laplacian.multiply(by_laplacian).sum(axis=1) - by_damping - 2 * by_noise
        at_ends = by_laplacian[source, source] + by_laplacian[target, target]
        by_susceptance = (at_ends - by_laplacian[source, target] - by_laplacian[target, source]) * swing.susceptance
        return np.concatenate([by_inertia, by_damping, by_susceptance, by_noise])


def contrasts(count: int) -> Array:
    """(count - 1, count): each entry less the first."""
    return np.eye(count)[1:] - np.eye(count)[0]
