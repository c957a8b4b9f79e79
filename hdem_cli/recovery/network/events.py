"""Naming what happened, and where."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hdem_cli.grid.faults import Places
from hdem_cli.grid.impedance import Elements
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.common.window import Window
from hdem_cli.recovery.interface import Disturbance, Place, SuspectBranch
from hdem_cli.recovery.network.motion import Motion
from hdem_cli.recovery.network.parameters import Corrections
from hdem_cli.recovery.network.trips import Explanations

MOST_PLACES = 10
LEAST_PROBABILITY = 0.005
MOST_SUSPECTS = 10
LEAST_SIGMAS, LEAST_ERROR = 2.0, 0.05


def fault_places(places: Places, probability: Array) -> tuple[tuple[Place, float], ...]:
    """Spots along one line count together."""
    total: dict[Place, float] = defaultdict(float)
    for source, branch, share in zip(places.source.tolist(), places.branch.tolist(), probability.tolist(), strict=True):
        total[Place(True, branch) if branch >= 0 else Place(False, source)] += share
    return _ranked(total)


def lasting_steps(streams: Streams, motion: Motion, elements: Elements) -> list[Disturbance]:
    """Every step in the PMUs, and any milder change that opens a record and has a clear cause."""
    steps, series = set(streams.pmu.edges.steps), streams.pmu.series
    opening = {record.start for record in series.records}
    found = []
    for index in sorted({*streams.sample, *map(streams.window_at, steps)}):
        window = streams.window(index)
        core = window.core
        for change, explanations in zip(window.change_frames, motion.moves(window).explained, strict=True):
            frame = window.frames.start + change
            step = Disturbance(float(series.time[min(frame, core.stop - 1)]), 0.0, "step")
            step = _explained(step, explanations, elements) if explanations else step
            is_mild_onset = core.start in opening and change == window.onset and step.kind != "step"
            if core.start <= frame < core.stop and (frame in steps or (is_mild_onset and _stands_out(window, streams))):
                found.append(step)
    return found


def _stands_out(window: Window, streams: Streams) -> bool:
    """Whether some bus moved more across the onset than in any later change from scan to scan, by far."""
    scans = window.scans
    later = scans.valid & (scans.frame >= window.onset)
    (before, count), (after, _) = scans.mean(~later), scans.mean(later)
    pairs = later[1:] & later[:-1]
    usual = np.sqrt(((np.diff(scans.value, axis=0) * pairs) ** 2).sum(axis=0) / np.maximum(pairs.sum(axis=0), 1))
    usual = np.maximum(usual, np.sqrt(2) * streams.scan_noise.deviation)
    return bool(((np.abs(after - before) > 4 * usual) & (count > 1) & (pairs.sum(axis=0) > 4)).any())


def _explained(step: Disturbance, found: Explanations, elements: Elements) -> Disturbance:
    """The step with its kind and places, if one kind of cause is likelier than not."""
    network = elements.network
    generates = np.abs(elements.generation) > np.abs(network.buses.load)
    branches_at = network.adjacency().sum(axis=1)
    places: dict[Place, float] = defaultdict(float)
    kinds: dict[str, float] = defaultdict(float)
    for candidate in found.likeliest.tolist():
        if candidate >= len(found.branches):
            place = Place(False, int(found.buses[candidate - len(found.branches)]))
        else:
            branch = int(found.branches[candidate])
            ends = (int(network.branches.source[branch]), int(network.branches.target[branch]))
            # To open a unit's only branch is to trip the unit.
            units = (Place(False, end) for end in ends if generates[end] and branches_at[end] == 1)
            place = next(units, Place(True, branch))
        kind = "line trip" if place.is_branch else "generator trip" if generates[place.index] else "load change"
        places[place] += float(found.probability[candidate])
        kinds[kind] += float(found.probability[candidate])
    kind = max(kinds, key=kinds.__getitem__)
    return replace(step, kind=kind if kinds[kind] > 0.5 else step.kind, places=_ranked(places))


def suspect_branches(corrections: Corrections) -> tuple[SuspectBranch, ...]:
    count = corrections.elements.branches
    error = corrections.mean[:count]
    sigmas = np.abs(error) / np.sqrt(corrections.variance[:count])
    suspects = np.flatnonzero((sigmas > LEAST_SIGMAS) & (np.abs(error) > LEAST_ERROR))
    worst = suspects[np.argsort(-np.abs(error[suspects]))][:MOST_SUSPECTS]
    return tuple(SuspectBranch(int(index), float(np.exp(-error[index])), float(sigmas[index])) for index in worst)


def _ranked(probabilities: dict[Place, float]) -> tuple[tuple[Place, float], ...]:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])[:MOST_PLACES]
    return tuple(item for item in ranked if item[1] >= LEAST_PROBABILITY)
