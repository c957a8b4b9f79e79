"""Fit the constants of `fusion`'s sag model (CORRECTIONS and DOUBTS) to event sets that nothing is reported on.

Usage: python scripts/tune_fusion.py SET.h5 [SET.h5 ...]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from hdem_cli.experiments.event_set import read_event_set
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.measurements.types import Array
from hdem_cli.recovery.common.levels import learn_levels
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.fusion.method import Regression
from hdem_cli.recovery.fusion.sags import fault_terms

SCAN_PERIODS = {100: 0.5, 101: 0.5, 102: 2.0, 103: 2.0}  # by seed
DEEP = -0.1
DEEP_WEIGHT = 0.4  # deep sags are few, and are where the bands matter


def examples(path: Path, seed: int) -> Iterator[tuple[Array, ...]]:
    """For each fault: the terms of the mean and the doubt, the error to explain, and which sags are deep."""
    events = read_event_set(path)
    withheld = withhold(events, Sensors(0.05, 25, SCAN_PERIODS[seed], "random", seed))
    truth = events.vm.reshape(-1, len(events.buses))[:, ~withheld.has_pmu]
    scale = withheld.scale[~withheld.has_pmu, None] * np.sqrt(truth.size)
    streams = Streams.of(withheld.measurements, find_delay=False)
    windows = list(streams.sample.values())
    for terms in fault_terms(streams, Regression(windows, streams).rows, learn_levels(windows, streams.noise)):
        frames = terms.sighting.fault.frames
        depth = truth[frames].mean(axis=0) / truth[frames.start - 1] - 1
        yield terms.corrections / scale, terms.doubts / scale, (depth - terms.mean) / scale[:, 0], depth < DEEP


def main() -> None:
    found = [example for name in sys.argv[1:] for seed in SCAN_PERIODS for example in examples(Path(name), seed)]
    corrections, doubts, error, deep = (np.concatenate(parts) for parts in zip(*found, strict=True))
    coefficients = np.linalg.lstsq(corrections, error)[0]
    left = error - corrections @ coefficients
    weight = np.where(deep, DEEP_WEIGHT / deep.sum(), (1 - DEEP_WEIGHT) / (~deep).sum())

    def surprise(logs: Array) -> float:
        variance = doubts**2 @ np.exp(2 * logs) + 1e-18
        # Student's t: a few buses next to the fault would otherwise widen every band.
        return float(weight @ (np.log(variance) + 11 * np.log1p(left**2 / variance / 10)))

    print("CORRECTIONS", coefficients.round(2), f"leave {left @ left / (error @ error):.0%} of the squared error")
    print("DOUBTS", np.exp(minimize(surprise, np.full(doubts.shape[1], -1.0)).x).round(2))


if __name__ == "__main__":
    main()
