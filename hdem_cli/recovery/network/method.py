"""The `network` method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.calibration import Calibration, SeenFault
from hdem_cli.grid.faults import Places
from hdem_cli.grid.impedance import Impedance
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.common.assembly import Assembly, Guesser
from hdem_cli.recovery.common.findings import fault_disturbance, findings
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.sag import Sag, Sighting
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.interface import Disturbance, KnownFault, OnIteration
from hdem_cli.recovery.network.calibrate import calibrate
from hdem_cli.recovery.network.events import fault_places, lasting_steps, suspect_branches
from hdem_cli.recovery.network.evidence import as_evidence, matching_reports, with_relay_reports
from hdem_cli.recovery.network.locate import Location
from hdem_cli.recovery.network.motion import Motion, Physics, machine_patterns
from hdem_cli.recovery.network.sags import predict_sag
from hdem_cli.recovery.network.screen import Evidence
from hdem_cli.recovery.network.survey import Survey
from hdem_cli.recovery.network.trips import TripFinder
from hdem_cli.recovery.network.units import one_per_unit, unmeasured_levels
from hdem_cli.settings import require

PAST_FAULTS_USED = 60


@dataclass(frozen=True)
class Placed:
    """One fault, located."""

    sag: Sag
    depth: Array  # at every bus of the network
    disturbance: Disturbance
    fits: bool


@dataclass(frozen=True)
class NetworkRecovery:
    find_delay: bool
    known_faults: Sequence[KnownFault]
    calibration: Calibration | None

    def __post_init__(self) -> None:
        require("method.find_delay", self.find_delay, isinstance(self.find_delay, bool), "true or false")
        are_reports = isinstance(self.known_faults, Sequence) and all(
            isinstance(fault, KnownFault) for fault in self.known_faults
        )
        require("method.known_faults", self.known_faults, are_reports, "faults=FILE")
        is_calibration = isinstance(self.calibration, Calibration | None)
        require("method.calibration", self.calibration, is_calibration, "calibration=FILE")

    def fit(
        self, measurements: Measurements, network: Network | None = None, on_iteration: OnIteration | None = None
    ) -> Assembly:
        if network is None:
            raise InputError("method=network needs the power-flow case: give network=case.raw")
        measured = network.bus_indices(measurements.buses)
        streams = Streams.of(measurements, self.find_delay)
        survey, places = Survey(streams, network, measured), Places.of(network)
        stored = self.calibration.faults if self.calibration else ()
        past: list[SeenFault] = []
        seen: list[SeenFault] = []

        def gather(impedance: Impedance) -> list[Evidence]:
            past[:], seen[:] = _merged(
                stored, with_relay_reports(survey.seen_faults(impedance), self.known_faults, network)
            )
            evidence = [as_evidence(fault, network, places) for fault in (*seen, *past[-PAST_FAULTS_USED:])]
            return [each for each in evidence if len(each.bus)]

        calibrated = calibrate(Impedance(survey.elements), places, gather)
        impedance = calibrated.impedance
        placed = [_place(survey, places, each, calibrated.locate(n)) for n, each in enumerate(survey.sightings)]
        depths = {each.sag.fault: each.depth for each in placed}
        unmatched = len(self.known_faults) - len(matching_reports([fault.time for fault in seen], self.known_faults))
        machine_buses, machines = machine_patterns(impedance, survey.bus, list(depths.values()))
        finder = TripFinder(impedance, survey.bus, streams.noise, machines)
        physics = Physics(machine_buses, machines, survey.loads, finder, depths, survey.trusted_pmus)

        def learn(windows: Mapping[int, Window]) -> tuple[Guesser, Levels]:
            levels = survey.learn_levels(list(windows.values()))
            return Motion(physics, list(windows.values()), levels), levels

        bases = one_per_unit(network, measured, streams.reference)
        levels = unmeasured_levels(survey.elements, measured, np.abs(streams.reference) / bases, survey.unmeasured)
        names = [network.buses.numbers[bus] for bus in survey.unmeasured]
        motion = Motion(physics, list(streams.sample.values()), survey.levels)
        disturbances = [each.disturbance for each in placed] + lasting_steps(streams, motion, survey.elements)
        learnt = replace(
            findings(streams),
            one_per_unit=dict(zip(streams.buses, bases.tolist(), strict=True)) | dict.fromkeys(names, 1.0),
            disturbances=tuple(sorted(disturbances, key=lambda disturbance: disturbance.start)),
            suspect_branches=suspect_branches(calibrated.corrections),
            calibration=Calibration((*past, *seen)),
            warnings=_warnings([streams.buses[channel] for channel in survey.misplaced], placed, unmatched),
        )
        unmeasured = dict(zip(names, zip(*levels, strict=True), strict=True))
        return Assembly(streams, survey.levels, learn, motion, [each.sag for each in placed], learnt, unmeasured)


def _place(survey: Survey, places: Places, sighting: Sighting, location: Location) -> Placed:
    streams = survey.streams
    sag, depth = predict_sag(location, sighting, survey.bus, streams.pmus, streams.pmu.series.rate)
    likeliest = fault_places(places[location.places], location.probability)
    return Placed(sag, depth, replace(fault_disturbance(streams, sighting.fault), places=likeliest), location.fits)


def _merged(past: Sequence[SeenFault], seen: Sequence[SeenFault]) -> tuple[list[SeenFault], list[SeenFault]]:
    """A fault that is run again counts once, and keeps the place that a relay gave it."""
    others, merged = list(past), []
    for fault in seen:
        twin = next((old for old in others if fault.is_same(old)), None)
        others = [old for old in others if old is not twin]
        merged.append(replace(fault, known_place=fault.known_place or twin.known_place) if twin else fault)
    return others, merged


def _warnings(misplaced: Sequence[str], placed: Sequence[Placed], unmatched: int) -> tuple[str, ...]:
    warnings = []
    if misplaced:
        warnings.append(
            f"{len(misplaced)} channels move like another part of the grid than the case puts them in "
            f"({', '.join(misplaced[:8])}); they were not used to locate faults. Check their names."
        )
    if misfits := sum(not each.fits for each in placed):
        warnings.append(
            f"The data disagrees with the case in {misfits} of {len(placed)} faults, whose error bars are wide for "
            "that reason. Check the case, the outages and the channels' names."
        )
    if unmatched:
        warnings.append(f"{unmatched} of the known faults match no fault that the PMUs saw, and were not used.")
    return tuple(warnings)
