"""The `network` method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdem_cli.errors import InputError
from hdem_cli.grid.calibration import Calibration
from hdem_cli.grid.impedance import Impedance
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.common.assembly import Assembly, Guesser
from hdem_cli.recovery.common.findings import fault_disturbance, findings
from hdem_cli.recovery.common.levels import Levels
from hdem_cli.recovery.common.sag import Sag, Sighting
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.threads import by_window
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.interface import Disturbance, KnownFault, OnIteration
from hdem_cli.recovery.network.agreement import check_faults_fit
from hdem_cli.recovery.network.calibrate import calibrate
from hdem_cli.recovery.network.events import fault_places, lasting_steps, suspect_branches
from hdem_cli.recovery.network.evidence import matching_reports, with_relay_reports
from hdem_cli.recovery.network.locate import Location
from hdem_cli.recovery.network.motion import Motion, Physics, machine_patterns
from hdem_cli.recovery.network.sags import predict_sag
from hdem_cli.recovery.network.survey import Survey
from hdem_cli.recovery.network.trips import TripFinder
from hdem_cli.recovery.network.units import one_per_unit, unmeasured_levels
from hdem_cli.settings import require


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

    @by_window()
    def fit(
        self, measurements: Measurements, network: Network | None = None, on_iteration: OnIteration | None = None
    ) -> Assembly:
        if network is None:
            raise InputError("method=network needs the power-flow case: give network=case.raw")
        measured = network.bus_indices(measurements.buses)
        stored = (self.calibration or Calibration(network.branches.labels, ())).for_network(network)
        streams = Streams.of(measurements, self.find_delay)
        survey = Survey(streams, network, measured)

        def gather(impedance: Impedance) -> Calibration:
            return stored.extended(with_relay_reports(survey.seen_faults(impedance), self.known_faults, network))

        current = len(survey.sightings)
        calibrated = calibrate(Impedance(survey.elements), gather, current)
        placed = [
            _place(survey, sighting, calibrated.locate(number - current))
            for number, sighting in enumerate(survey.sightings)
        ]
        check_faults_fit([each.fits for each in placed])

        depths = {each.sag.fault: each.depth for each in placed}
        machine_buses, machines = machine_patterns(calibrated.impedance, survey.bus, list(depths.values()))
        finder = TripFinder(calibrated.impedance, survey.bus, streams.noise, machines)
        physics = Physics(machine_buses, machines, survey.loads, finder, depths, survey.trusted_pmus)
        motion = Motion(physics, list(streams.sample.values()), survey.levels)

        def learn(windows: Sequence[Window]) -> tuple[Guesser, Levels]:
            levels = survey.learn_levels(windows)
            return Motion(physics, windows, levels), levels

        bases = one_per_unit(network, measured, streams.reference)
        voltages = unmeasured_levels(survey.elements, measured, np.abs(streams.reference) / bases, survey.unmeasured)
        names = [network.buses.numbers[bus] for bus in survey.unmeasured]
        disturbances = [each.disturbance for each in placed] + lasting_steps(streams, motion, survey.elements)
        learnt = replace(
            findings(streams),
            one_per_unit=dict(zip(streams.buses, bases.tolist(), strict=True)) | dict.fromkeys(names, 1.0),
            disturbances=tuple(sorted(disturbances, key=lambda disturbance: disturbance.start)),
            suspect_branches=suspect_branches(calibrated.corrections),
            calibration=calibrated.calibration,
            warnings=_warnings(survey, placed, self.known_faults),
        )
        unmeasured = dict(zip(names, zip(*voltages, strict=True), strict=True))
        return Assembly(streams, survey.levels, learn, motion, [each.sag for each in placed], learnt, unmeasured)


def _place(survey: Survey, sighting: Sighting, location: Location) -> Placed:
    streams = survey.streams
    sag, depth = predict_sag(location, sighting, survey.bus, streams.pmus, streams.pmu.series.rate)
    # The best of many places that all fit badly is no place to send a crew.
    places = fault_places(location.model.sensitivity.faults.places, location.probability) if location.fits else ()
    return Placed(sag, depth, replace(fault_disturbance(streams, sighting.fault), places=places), location.fits)


def _warnings(survey: Survey, placed: Sequence[Placed], reports: Sequence[KnownFault]) -> tuple[str, ...]:
    warnings = []
    if misplaced := [survey.streams.buses[channel] for channel in survey.misplaced]:
        warnings.append(
            "These channels move like another part of the grid than the case puts them in, and were not used to "
            f"locate faults: {', '.join(misplaced[:8])}{' and more' * (len(misplaced) > 8)}. Check their names."
        )
    if misfits := sum(not each.fits for each in placed):
        warnings.append(
            f"The data disagrees with the case in {misfits} of {len(placed)} faults, which therefore have no place "
            "and wide error bars. Check the case, the outages and the channels' names."
        )
    if unmatched := len(reports) - len(matching_reports([each.disturbance.start for each in placed], reports)):
        warnings.append(f"Known faults that match none that the PMUs saw were not used: {unmatched} of {len(reports)}.")
    return tuple(warnings)
