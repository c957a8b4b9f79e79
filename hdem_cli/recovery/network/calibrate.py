"""Locating each fault in the light of the others, and correcting the case from them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hdem_cli.grid.faults import Places
from hdem_cli.grid.impedance import Impedance
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.network.locate import Location, locate
from hdem_cli.recovery.network.parameters import Constraint, Corrections
from hdem_cli.recovery.network.screen import Evidence

MOST_PASSES = 6
SETTLED = 0.25  # a log admittance that moves less than this is within reach of the linearisation
USUAL_SIZES = np.array([0.2, 0.4, 0.28, 0.1, 0.02])


@dataclass(frozen=True)
class Calibrated:
    impedance: Impedance
    places: Places
    faults: Sequence[Evidence]
    corrections: Corrections
    constraints: dict[int, Constraint]
    size_prior: Array

    def locate(self, number: int) -> Location:
        """A fault is never judged by its own evidence on the case."""
        others = [constraint for other, constraint in self.constraints.items() if other != number]
        return locate(self.impedance, self.places, self.faults[number], self.corrections, others, self.size_prior)


def calibrate(impedance: Impedance, places: Places, gather: Callable[[Impedance], list[Evidence]]) -> Calibrated:
    """`gather` gives every fault's evidence; what a lasting step suggests depends on the case, so it is asked again."""
    elements = impedance.elements
    state = Calibrated(impedance, places, gather(impedance), Corrections.none(elements), {}, USUAL_SIZES)
    # Faults that SCADA caught are placed surely, so they go first.
    order = sorted(range(len(state.faults)), key=lambda number: -len(state.faults[number].bus))
    for _ in range(MOST_PASSES if order else 0):
        sizes = 2 * USUAL_SIZES
        for number in order:
            location = state.locate(number)
            state.constraints[number] = location.constraint(state.corrections.spread)
            sizes = sizes + location.joint.sum(axis=1)
        corrections = state.corrections.refitted(list(state.constraints.values()))
        moved = np.abs(corrections.built_in - state.corrections.built_in)[: elements.branches].max(initial=0)
        impedance = Impedance(elements, corrections.scale)
        faults = state.faults if moved < SETTLED else gather(impedance)
        state = Calibrated(impedance, places, faults, corrections, state.constraints, sizes / sizes.sum())
        if moved < SETTLED:
            break
    return state
