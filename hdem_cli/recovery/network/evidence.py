"""From a fault as the sensors saw it to the evidence for locating it, by way of the form that a calibration stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hdem_cli.grid.calibration import SeenFault
from hdem_cli.grid.faults import Places
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.interface import KnownFault
from hdem_cli.recovery.network.screen import Evidence
from hdem_cli.recovery.network.trips import Explanations

STAYS_OPEN = 0.9  # that a faulted line is not reclosed at once
UNRELATED_OPENING = 0.01
LONE_MACHINE = 1.0
RELAY_SECONDS = 1.0  # how far a relay's time may be from the PMUs'
RELAY_ODDS = 30.0  # log; a relay's word gives way only to overwhelming evidence


def opening_odds(network: Network, step: Explanations | None) -> tuple[tuple[str, ...], Array]:
    """Branches, and the log of the factor by which the step after a fault favours a fault on each over one at a bus."""
    if step is None:
        return (), np.zeros(0)
    labels, opened = network.branches.labels, step.log_odds[: len(step.branches)]
    unrelated = np.log(UNRELATED_OPENING) + np.logaddexp.reduce(opened) - np.log(len(labels))
    at_machines = step.log_odds[len(step.branches) :][np.isin(step.buses, network.machines.bus)]
    if at_machines.size:  # the machine nearest the fault may stay far from where it was
        unrelated = np.logaddexp(unrelated, np.logaddexp.reduce(at_machines) + np.log(LONE_MACHINE / at_machines.size))
    odds = np.logaddexp(np.log(STAYS_OPEN) + opened - np.logaddexp(0, unrelated), np.log(1 - STAYS_OPEN))
    return tuple(labels[index] for index in step.branches), odds


def matching_reports(times: Sequence[float], reports: Sequence[KnownFault]) -> dict[int, KnownFault]:
    """For each fault that has one, by its position in `times`, the relay's report."""
    matched = {}
    for report in reports:
        distance = np.abs(np.array(times) - report.time)
        if distance.min(initial=np.inf) <= RELAY_SECONDS:
            matched[int(distance.argmin())] = report
    return matched


def with_relay_reports(faults: Sequence[SeenFault], reports: Sequence[KnownFault], network: Network) -> list[SeenFault]:
    faults = list(faults)
    for number, report in matching_reports([fault.time for fault in faults], reports).items():
        kind, names = ("branch", network.branches.labels) if report.place.is_branch else ("bus", network.buses.numbers)
        faults[number] = replace(faults[number], known_place=f"{kind} {names[report.place.index]}")
    return faults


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
    log_prior -= np.logaddexp.reduce(log_prior)
    bus, machine = (np.array([buses.get(name, -1) for name in names], int) for names in (fault.buses, fault.machines))
    sensed, known = bus >= 0, machine >= 0
    return Evidence(
        bus=bus[sensed],
        depth=fault.depth[sensed],
        variance=fault.variance[sensed],
        age=fault.age[sensed],
        machine_bus=machine[known],
        swing=fault.swing[known],
        swing_noise=fault.swing_noise[known],
        log_prior=log_prior,
    )
