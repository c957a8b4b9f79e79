"""Locating each fault in the light of the others, and correcting the case from them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.grid.calibration import Calibration
from hdem_cli.grid.faults import Places
from hdem_cli.grid.impedance import Impedance
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.network.evidence import as_evidence
from hdem_cli.recovery.network.locate import Location, locate
from hdem_cli.recovery.network.parameters import Constraint, Corrections
from hdem_cli.recovery.network.screen import Evidence

MOST_PASSES = 6
PAST_FAULTS_USED = 60
SETTLED = 0.25  # a log admittance that moves less than this is within reach of the linearisation
USUAL_SIZES = np.array([0.2, 0.4, 0.28, 0.1, 0.02])


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    faults: Sequence[Evidence]
    impedance: Impedance
    places: Places
    corrections: Corrections
    constraints: dict[int, Constraint]
    size_prior: Array

    def locate(self, number: int) -> Location:
        """Fault `number`, counted back from -1. It is never judged by its own evidence on the case."""
        others = [constraint for other, constraint in self.constraints.items() if other != number]
        return locate(self.impedance, self.places, self.faults[number], self.corrections, others, self.size_prior)


def calibrate(impedance: Impedance, gather: Callable[[Impedance], Calibration], current: int) -> Calibrated:
    """`gather` gives the faults, the `current` ones last.

    What a fault's aftermath suggests depends on the case, so `gather` is asked again when that has changed much.
    """
    elements, places = impedance.elements, Places.of(impedance.elements.network)

    def gathered(impedance: Impedance) -> tuple[Calibration, list[Evidence]]:
        calibration = gather(impedance)
        used = calibration.faults[-current - PAST_FAULTS_USED :]
        return calibration, [as_evidence(fault, elements.network, places) for fault in used]

    state = Calibrated(*gathered(impedance), impedance, places, Corrections.none(elements), {}, USUAL_SIZES)
    # Faults that SCADA caught are placed surely, so they go first.
    order = sorted(range(-len(state.faults), 0), key=lambda number: -len(state.faults[number].bus))
    for _ in range(MOST_PASSES if order else 0):
        sizes = 2 * USUAL_SIZES
        for number in order:
            location = state.locate(number)
            state.constraints[number] = location.constraint(state.corrections.spread)
            sizes = sizes + location.joint.sum(axis=1)
        corrections = state.corrections.refitted(list(state.constraints.values()))
        moved = np.abs(corrections.built_in - state.corrections.built_in)
        impedance = Impedance(elements, corrections.scale)
        state = replace(state, impedance=impedance, corrections=corrections, size_prior=sizes / sizes.sum())
        if moved[: elements.branches].max(initial=0) > SETTLED:
            calibration, faults = gathered(impedance)
            state = replace(state, calibration=calibration, faults=faults)
        if moved.max() < SETTLED:
            break
    return state
