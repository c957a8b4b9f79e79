"""The measurements laid on the case, and what they show of each fault."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdem_cli.grid.calibration import SeenFault
from hdem_cli.grid.impedance import Elements, Impedance, load_response
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.findings import fault_disturbance
from hdem_cli.recovery.common.levels import Levels, learn_levels
from hdem_cli.recovery.common.patterns import principal_axes
from hdem_cli.recovery.common.sag import Sighting, sight
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.network.aftermath import SwingMeter
from hdem_cli.recovery.network.agreement import misplaced_channels
from hdem_cli.recovery.network.evidence import opening_odds
from hdem_cli.recovery.network.motion import machine_patterns
from hdem_cli.recovery.network.trips import TripFinder, explain_steps

LOAD_PATTERNS = 80  # beyond one for each PMU
LEVEL_PATTERNS = 70
FAINT = 0.004  # of the deepest sag seen


@dataclass(frozen=True)
class Survey:
    """Columns are the PMUs, the SCADA buses, and then the buses with no channel."""

    streams: Streams
    network: Network
    measured: Array  # the bus of each channel

    @cached_property
    def unmeasured(self) -> Array:
        return np.setdiff1d(np.flatnonzero(~self.network.buses.internal), self.measured)

    @cached_property
    def bus(self) -> Array:
        """The bus of each column."""
        return np.concatenate([self.measured, self.unmeasured])

    @cached_property
    def elements(self) -> Elements:
        return Elements(self.network)

    @cached_property
    def misplaced(self) -> Array:
        return misplaced_channels(self.streams, self.network, self.measured)

    @cached_property
    def trusted_pmus(self) -> Array:
        """A PMU that is misnamed, or stuck, would say that its part of the grid stood still."""
        moves = [np.abs(window.deviation).max(axis=0) for window in self.streams.sample.values()]
        return (np.max(moves, axis=0) > 1e-8) & ~np.isin(np.arange(self.streams.pmus), self.misplaced)

    @cached_property
    def loads(self) -> Array:
        return load_response(self.elements, self.measured[: self.streams.pmus], LOAD_PATTERNS)[self.bus]

    @cached_property
    def _load_axes(self) -> Array:
        whitened = self.loads[: len(self.measured)] / self.streams.noise[:, None]
        variances, mixtures = principal_axes(whitened, LEVEL_PATTERNS, 0)
        return whitened @ (mixtures * np.sqrt(variances))

    def learn_levels(self, windows: Sequence[Window]) -> Levels:
        return learn_levels(windows, self.streams.noise, self._load_axes)

    @cached_property
    def levels(self) -> Levels:
        return self.learn_levels(list(self.streams.sample.values()))

    @cached_property
    def sightings(self) -> list[Sighting]:
        sightings = []
        for fault in self.streams.pmu.edges.faults:
            sighting = sight(fault, self.streams, self.streams.window_of(fault), self.levels)
            # A scan that shows no sag is either far off, and tells little, or was not taken when its stamp says.
            keep = np.abs(sighting.depth) > 3 * np.sqrt(sighting.variance) - FAINT * sighting.depth.min(initial=0)
            keep[: sighting.pmus] = True
            keep &= ~np.isin(sighting.channel, self.misplaced)
            kept = {name: getattr(sighting, name)[keep] for name in ("channel", "depth", "variance", "age")}
            if keep.any():
                sightings.append(replace(sighting, trace=sighting.trace[:, keep[: sighting.pmus]], **kept))
        return sightings

    def seen_faults(self, impedance: Impedance) -> list[SeenFault]:
        """Each sighting with what, by this impedance, its lasting step and the machines' swings suggest."""
        if not self.sightings:
            return []
        noise, numbers = self.streams.noise, np.array(self.network.buses.numbers)
        nearby = np.zeros(self.network.size)
        for sighting in self.sightings:
            np.minimum.at(nearby, self.measured[sighting.channel], sighting.depth)
        machine_buses, machines = machine_patterns(impedance, self.bus, [nearby])
        finder, meter = TripFinder(impedance, self.bus, noise, machines), SwingMeter(machines[: len(noise)], noise)
        seen = []
        for sighting in self.sightings:
            window = self.streams.window_of(sighting.fault)
            level, cleared = self.levels.refined(window), sighting.fault.frames.stop - window.frames.start
            steps = dict(zip(window.change_frames, explain_steps(window, self.levels, level, finder), strict=True))
            swings = meter.measure(window, level, cleared)
            seen.append(
                SeenFault(
                    fault_disturbance(self.streams, sighting.fault).start,
                    tuple(numbers[self.measured[sighting.channel]].tolist()),
                    sighting.depth,
                    sighting.variance,
                    sighting.age,
                    *opening_odds(self.network, steps.get(cleared)),
                    tuple(numbers[machine_buses[meter.visible]].tolist()) if swings else (),
                    *(swings or (np.zeros(0), np.zeros(0))),
                )
            )
        return seen
