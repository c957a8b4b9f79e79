"""The error of a fit against the clean truth, over the entries that were withheld."""

from dataclasses import dataclass

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import EventSet
from hdem_cli.experiments.withhold import Withheld
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.interface import Fitted


@dataclass(frozen=True)
class Truth:
    event_set: EventSet
    withheld: Withheld

    def recovered(self, fitted: Fitted, position: int) -> Array:
        """(frames, buses) in the set's order, for the event that is `position`-th in what was fitted."""
        frames = self.event_set.vm.shape[1]
        recovery = fitted.predict(slice(position * frames, (position + 1) * frames))
        columns = {bus: column for column, bus in enumerate(recovery.buses)}
        if absent := [bus for bus in self.event_set.buses if bus not in columns]:
            raise InputError(f"the method's prediction lacks bus {absent[0]}")
        return np.take(recovery.mean, [columns[bus] for bus in self.event_set.buses], axis=1)

    def squared_errors(self, recovered: Array, event: int) -> Array:
        """Each bus's mean over the frames that were not scanned, in pu squared."""
        errors = recovered - self.event_set.vm[event]
        scanned = self.withheld.scanned[event]
        errors[scanned] = 0
        return np.einsum("fb,fb->b", errors, errors) / np.count_nonzero(~scanned)

    def mse(self, squared_errors: Array) -> Array:
        """The mean over the last axis's SCADA buses, each over its variance; one that never moves is left out."""
        scored = ~self.withheld.has_pmu & (self.withheld.scale > 1e-9)
        return (squared_errors[..., scored] / self.withheld.scale[scored] ** 2).mean(axis=-1)

    def rmse_pu(self, squared_errors: Array) -> float:
        return float(np.sqrt(squared_errors[..., ~self.withheld.has_pmu].mean()))
