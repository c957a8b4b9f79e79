"""Balanced faults at buses and along lines, and the sags that they cause.

A fault of reactance x at a place with impedance column z and own impedance Z changes the voltages by
-z V / (Z + jx), where V is the place's voltage before it.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from hdem_cli.grid.impedance import Impedance
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array

SPOTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
TRANSMISSION_KV = 69.0
LOW_VOLTAGE_WEIGHT = 0.1  # against a transmission bus, as a place for a fault


@dataclass(frozen=True)
class Places:
    source: Array
    target: Array  # the same bus again, for a fault at a bus
    along: Array  # from the source
    branch: Array  # -1 at a bus
    prior: Array

    @classmethod
    def of(cls, network: Network) -> "Places":
        """Every bus, and a few spots on every line. Buses and lines are equally likely in all."""
        buses, branches = np.flatnonzero(~network.buses.internal), network.branches
        kv = network.buses.base_kv
        weight = np.where((kv < TRANSMISSION_KV) & (kv > 0), LOW_VOLTAGE_WEIGHT, 1.0)
        lines = np.repeat(np.flatnonzero(branches.is_line), len(SPOTS))
        prior = np.concatenate([each / each.sum() for each in (weight[buses], weight[branches.source[lines]])])
        return cls(
            source=np.concatenate([buses, branches.source[lines]]),
            target=np.concatenate([buses, branches.target[lines]]),
            along=np.concatenate([np.zeros(len(buses)), np.resize(SPOTS, len(lines))]),
            branch=np.concatenate([np.full(len(buses), -1), lines]),
            prior=prior / prior.sum(),
        )

    def __getitem__(self, chosen: Array | slice) -> "Places":
        return Places(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def blend(self, at_source: Array, at_target: Array) -> Array:
        """A quantity at each place, from its values at the two ends (places first)."""
        along = self.along.reshape(-1, *[1] * (at_source.ndim - 1))
        return at_source + along * (at_target - at_source)


@dataclass(frozen=True)
class Faults:
    """One fault at each of some places."""

    impedance: Impedance
    places: Places

    @cached_property
    def column(self) -> Array:
        """(places, buses)."""
        return self.places.blend(self.impedance.rows(self.places.source), self.impedance.rows(self.places.target))

    @cached_property
    def voltage(self) -> Array:
        return self.places.blend(self.impedance.voltage[self.places.source], self.impedance.voltage[self.places.target])

    @cached_property
    def own(self) -> Array:
        places, each = self.places, np.arange(len(self.places.along))
        through_grid = places.blend(self.column[each, places.source], self.column[each, places.target])
        return through_grid + places.along * (1 - places.along) / self.impedance.admittance[places.branch]

    def change(self, reactance: Array) -> Array:
        """(places, buses): the complex change of voltage."""
        return -self.column * (self.voltage / (self.own + 1j * reactance))[:, None]

    def depth(self, reactance: Array) -> Array:
        """(places, buses): the change of magnitude as a share of the voltage before, so negative."""
        return np.abs(1 + self.impedance.relative(self.change(reactance))) - 1

    def during(self, response: Array, reactance: Array) -> Array:
        """Changes of voltage (places or 1, k, buses) in the healthy grid, as they would be with each fault on."""
        places, each = self.places, np.arange(len(self.places.along))
        response = np.broadcast_to(response, (len(each), *response.shape[1:]))
        at_fault = places.blend(response[each, :, places.source], response[each, :, places.target])
        return response - at_fault[..., None] * (self.column / (self.own + 1j * reactance)[:, None])[:, None]
