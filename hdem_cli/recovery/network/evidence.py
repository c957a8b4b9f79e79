"""From a fault as the sensors saw it to the evidence for locating it, by way of the form that a calibration stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hdem_cli.grid.calibration import SeenFault
from hdem_cli.grid.faults import Places
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.sag import Sighting
from hdem_cli.recovery.interface import KnownFault
from hdem_cli.recovery.network.screen import Evidence
from hdem_cli.recovery.network.trips import Explanations

STAYS_OPEN = 0.9  # that a faulted line is not reclosed at once
UNRELATED_OPENING = 0.01
RELAY_SECONDS = 1.0  # how far a relay's time may be from the PMUs'
RELAY_ODDS = 30.0  # log; a relay's word gives way only to overwhelming evidence


def record_fault(network: Network, sighting: Sighting, bus: Array, time: float, step: Explanations | None) -> SeenFault:
    lines, odds = np.zeros(0, int), np.zeros(0)
    if step:
        opened = step.log_odds[: len(step.branches)]
        unrelated = np.log(UNRELATED_OPENING) + np.logaddexp.reduce(opened) - np.log(len(network.branches.labels))
        lines, odds = step.branches, opened - np.logaddexp(0, unrelated)
    return SeenFault(
        time=time,
        buses=tuple(network.buses.numbers[index] for index in bus[sighting.channel]),
        depth=sighting.depth,
        variance=sighting.variance,
        age=sighting.age,
        opened=tuple(network.branches.labels[index] for index in lines),
        opened_odds=np.logaddexp(np.log(STAYS_OPEN) + odds, np.log(1 - STAYS_OPEN)),
    )


def with_relay_reports(
    faults: Sequence[SeenFault], reports: Sequence[KnownFault], network: Network
) -> tuple[list[SeenFault], list[KnownFault]]:
    """The faults with the places that relays gave, and the reports that match no fault."""
    faults, unmatched = list(faults), []
    for report in reports:
        distance = np.abs(np.array([fault.time for fault in faults]) - report.time)
        if distance.min(initial=np.inf) > RELAY_SECONDS:
            unmatched.append(report)
            continue
        kind, names = ("branch", network.branches.labels) if report.place.is_branch else ("bus", network.buses.numbers)
        nearest = int(distance.argmin())
        faults[nearest] = replace(faults[nearest], known_place=f"{kind} {names[report.place.index]}")
    return faults, unmatched


def as_evidence(fault: SeenFault, network: Network, places: Places) -> Evidence:
    """Buses and branches that the case no longer has are passed over."""
    buses = {number: index for index, number in enumerate(network.buses.numbers)}
    branches = {label: index for index, label in enumerate(network.branches.labels)}
    odds = np.full(len(branches) + 2, np.log(1 - STAYS_OPEN) if fault.opened else 0.0)
    odds[[branches.get(label, -2) for label in fault.opened]] = fault.opened_odds
    odds[-1] = 0  # the entry for faults at buses
    log_prior = np.log(places.prior) + odds[places.branch]
    kind, _, name = fault.known_place.partition(" ")
    if kind == "bus":
        log_prior += RELAY_ODDS * ((places.branch < 0) & (places.source == buses.get(name, -1)))
    elif kind == "branch" and name in branches:
        ends = network.branches.source[branches[name]], network.branches.target[branches[name]]
        on_line = places.branch == branches[name]
        # A transformer has no spots along it, so its two buses stand for it.
        log_prior += RELAY_ODDS * (on_line if on_line.any() else (places.branch < 0) & np.isin(places.source, ends))
    bus = np.array([buses.get(number, -1) for number in fault.buses], int)
    kept = bus >= 0
    log_prior -= np.logaddexp.reduce(log_prior)
    return Evidence(bus[kept], fault.depth[kept], fault.variance[kept], fault.age[kept], log_prior)
