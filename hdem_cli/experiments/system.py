"""A choice of `system=`: an event set, and the power-flow case of its grid."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import EventSet, read_event_set
from hdem_cli.measurements.types import Array
from hdem_cli.resources import BUNDLED, locate

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network


@dataclass(frozen=True)
class System:
    events_file: str
    network_file: str | None

    @property
    def name(self) -> str:
        return locate(self.events_file).stem if self.events_file.startswith(BUNDLED) else self.events_file

    @cached_property
    def event_set(self) -> EventSet:
        path = locate(self.events_file)
        return _read_once(path.absolute(), path.stat().st_mtime_ns if path.is_file() else 0)

    @cached_property
    def network(self) -> "Network | None":
        """None where `events` was changed to another grid's and `network` was not."""
        if self.network_file is None:
            return None
        path = locate(self.network_file)
        if self.network_file.startswith(BUNDLED) and path.stem != f"case_{self.event_set.case.removeprefix('case_')}":
            return None
        from hdem_cli.grid.case import read_case

        network = read_case(path)
        network.bus_indices(self.event_set.buses)  # refuses a case that lacks one of them
        return network

    def require_network(self, wanted_by: str) -> "Network":
        if self.network is None:
            raise InputError(f"{wanted_by} needs the power-flow case of {self.name}; give it as system.network=FILE")
        return self.network

    def greedy_sites(self, count: int) -> Array:
        """The indices in the event set of `count` PMU sites, chosen from the case alone."""
        from hdem_cli.grid.placement import greedy_sites

        network = self.require_network("placement=greedy")
        candidates = network.bus_indices(self.event_set.buses)
        return np.flatnonzero(np.isin(candidates, greedy_sites(network, count, candidates=candidates)))


@lru_cache(maxsize=2)
def _read_once(path: Path, modified: int) -> EventSet:
    """The jobs of a sweep share a process, and mostly a set."""
    return read_event_set(path)
