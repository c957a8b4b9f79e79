"""Locating each fault in the light of the others, and correcting the case from them all."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from hdem_cli.grid.faults import Places
from hdem_cli.grid.impedance import Impedance
from hdem_cli.recovery.network.locate import ERROR_SIZES, Location, locate
from hdem_cli.recovery.network.parameters import Constraint, Corrections
from hdem_cli.recovery.network.screen import Evidence

PASSES = 3
USUAL_SIZES = np.array([0.2, 0.4, 0.28, 0.1, 0.02])

Result = TypeVar("Result")


def calibrate(
    impedance: Impedance,
    places: Places,
    current: Sequence[Evidence],
    earlier: Sequence[Evidence],
    use: Callable[[int, Location], Result],
) -> tuple[Corrections, Impedance, list[Result]]:
    """Returns the corrected case and what `use` made of each current fault's location, which is too large to keep."""
    faults = [*current, *(fault for fault in earlier if len(fault.bus))]
    corrections = Corrections.none(impedance.elements)
    constraints: dict[int, Constraint] = {}
    results: dict[int, Result] = {}
    size_prior = USUAL_SIZES
    # Faults that SCADA caught are placed surely, so they go first.
    order = sorted(range(len(faults)), key=lambda number: -len(faults[number].bus))
    for remaining in reversed(range(min(PASSES, len(faults)))):
        sizes = np.zeros(len(ERROR_SIZES))
        for number in order:
            others = [constraint for other, constraint in constraints.items() if other != number]
            location = locate(impedance, places, faults[number], corrections, others, size_prior)
            constraints[number] = location.constraint(corrections.spread)
            sizes += location.joint.sum(axis=1)
            if not remaining and number < len(current):
                results[number] = use(number, location)
        size_prior = (sizes + 2 * USUAL_SIZES) / (len(faults) + 2)
        corrections = corrections.refitted(list(constraints.values()))
        if remaining:
            impedance = Impedance(impedance.elements, corrections.scale)
    return corrections, impedance, [results[number] for number in range(len(current))]
