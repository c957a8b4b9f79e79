"""A power-flow case, reduced to what is in service. Quantities are per unit on the system base."""

from dataclasses import dataclass

from hdem_cli.measurements.types import Array


@dataclass(frozen=True)
class Buses:
    """Energised buses. The star point of a three-winding transformer is one too, marked `internal`."""

    numbers: tuple[str, ...]
    names: tuple[str, ...]
    base_kv: Array
    voltage: Array  # complex, the solved case's
    load: Array  # complex power drawn
    shunt: Array  # complex admittance: fixed, switched and magnetising
    internal: Array  # bool


@dataclass(frozen=True)
class Branches:
    """Lines and transformer windings, in MATPOWER's pi model: the tap is at the `source` end."""

    labels: tuple[str, ...]  # "source-target", with ":circuit" where several join the same buses
    source: Array  # bus index
    target: Array
    impedance: Array  # complex, never zero
    charging: Array  # total susceptance
    tap: Array  # complex
    is_line: Array  # bool


@dataclass(frozen=True)
class Machines:
    bus: Array  # bus index
    power: Array  # complex
    rating: Array  # the machine's own base
    reactance: Array  # subtransient, on its own base; NaN where the case gives none


@dataclass(frozen=True)
class Network:
    buses: Buses
    branches: Branches
    machines: Machines

    @property
    def size(self) -> int:
        return len(self.buses.numbers)
