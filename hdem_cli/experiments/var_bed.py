"""A sparse first-order process with a known transition matrix, and the series that it gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdem_cli.identification.interface import Graph
from hdem_cli.identification.kalman import propagate
from hdem_cli.measurements.types import Array, Series
from hdem_cli.settings import require_number, require_whole

_SETTLING = 200  # frames simulated before the record starts
_MOST_VALUES = 200_000_000


@dataclass(frozen=True)
class VarBed:
    """A ring plus a random matching, with unit process noise and one frame a second."""

    nodes: int = 40
    seed: int = 0
    hidden: float = 0.0  # the share of those nodes that is not observed
    hubs: int = 0  # further nodes, never observed, which remember their past and drive many others
    reach: float = 0.75  # the share of the nodes that each hub drives
    noise: float = 0.0  # the sensors' standard deviation

    def __post_init__(self) -> None:
        require_whole("nodes", self.nodes, 4, 2000)
        require_whole("seed", self.seed, 0)
        require_whole("hubs", self.hubs, 0, 20)
        require_number("hidden", self.hidden, 0, 0.9)
        require_number("noise", self.noise, 0)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*(f"x{node}" for node in range(self.nodes)), *(f"hub{hub}" for hub in range(self.hubs)))

    @cached_property
    def truth(self) -> Array:
        """The transition matrix [target, source]. Each link has its own weight in each direction."""
        random, nodes = np.random.default_rng([self.seed, 0]), self.nodes

        def signed(least: float, most: float, count: int) -> Array:
            return random.choice([-1, 1], count) * random.uniform(least, most, count)

        links = np.roll(np.eye(nodes, dtype=bool), 1, axis=0)
        links[tuple(random.permutation(nodes)[: nodes // 2 * 2].reshape(2, -1))] = True
        links |= links.T
        among = np.diag(random.uniform(0.2, 0.4, nodes))
        among[links] = signed(0.2, 0.3, links.sum())
        transition = 0.9 * np.eye(len(self.names))
        transition[:nodes, :nodes] = among * min(1, 0.95 / np.abs(np.linalg.eigvals(among)).max())
        driven = round(self.reach * nodes)
        for hub in range(nodes, nodes + self.hubs):
            transition[random.permutation(nodes)[:driven], hub] = signed(0.3, 0.5, driven)
        return transition

    @cached_property
    def observed(self) -> Array:
        order = np.random.default_rng([self.seed, 1]).permutation(self.nodes)
        return np.sort(order[min(round(self.hidden * self.nodes), self.nodes - 2) :])

    @property
    def graph(self) -> Graph:
        return Graph(self.names, self.truth != 0)

    def record(self, frames: int) -> Series:
        require_whole("duration", frames, 1, _MOST_VALUES // len(self.names))
        random = np.random.default_rng([self.seed, 2])
        states = propagate(self.truth, random.standard_normal((_SETTLING + frames, len(self.names))))
        values = states[_SETTLING:].take(self.observed, axis=1)
        values += self.noise * random.standard_normal(values.shape)
        return Series(np.arange(frames, dtype=float), values, tuple(self.names[node] for node in self.observed), 1.0)
