"""Accuracy, error bars and fault location of the recovery methods, over many draws of PMU sites.

With no SET it measures the bundled systems. A SET is EVENTS.h5,CASE: an event set and its power-flow case.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from hdem_cli import resources
from hdem_cli.experiments.score import Truth
from hdem_cli.experiments.system import System
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.grid.event import Event
from hdem_cli.grid.faults import TRANSMISSION_KV
from hdem_cli.grid.network import Network
from hdem_cli.recovery.interface import Disturbance, Place

BUNDLED = [f"bundled:{size}bus.h5,bundled:case_ACTIVSg{size}.m" for size in (200, 500)]
FEWEST_PMUS = 2


def first_three(event: Event, start: float, found: tuple[Disturbance, ...], network: Network) -> tuple[bool, float]:
    """Whether a fault's place is among the first three named, and the probability that was stated for those."""
    ends = network.bus_indices([str(bus) for bus in (event.bus, event.to_bus) if bus is not None])
    if len(ends) == 1:
        true = {Place(False, int(ends[0]))}
    else:  # any circuit between the two
        joins = np.isin(network.branches.source, ends) & np.isin(network.branches.target, ends)
        true = {Place(True, index) for index in np.flatnonzero(joins).tolist()}
    named = next((dict(each.places[:3]) for each in found if abs(each.start - start - event.start) < 0.1), {})
    return bool(true & named.keys()), sum(named.values())


def measure(name: str, method: str, sensors: Sensors) -> dict[str, object]:
    system = System(*name.split(","))
    events, network = system.event_set, system.require_network("this script")
    withheld = withhold(events, replace(sensors, penetration=max(sensors.penetration, FEWEST_PMUS / len(events.buses))))
    fitted = resources.load("method", method).fit(withheld.measurements, network)
    truth, frames = Truth(events, withheld), events.vm.shape[1]
    squared = np.array([truth.squared_errors(truth.recovered(fitted, at), at) for at in range(len(events.events))])
    row = {"set": events.case, "method": method, "mse": truth.mse(squared).mean()}
    columns = pd.Index(fitted.buses).get_indexer(events.buses)
    covered, sagging = [], []
    for at, true in enumerate(events.vm):
        recovery = fitted.predict(slice(at * frames, (at + 1) * frames))
        if recovery.std is None:
            return row
        hidden = ~withheld.scanned[at][:, None] & ~withheld.has_pmu
        covered.append((np.abs(recovery.mean[:, columns] - true) <= 1.645 * recovery.std[:, columns])[hidden])
        sagging.append((true < 0.9 * true[0])[hidden])
    inside = np.concatenate(covered)
    row |= {"covered": inside.mean(), "in_sags": inside[np.concatenate(sagging)].mean()}
    if any(each.places for each in fitted.learnt.disturbances):
        starts = zip(events.events, withheld.measurements.pmu.time[::frames], strict=True)
        found = fitted.learnt.disturbances
        faults = [(event, start) for event, start in starts if "fault" in event.kind]
        located = np.array([first_three(event, start, found, network) for event, start in faults])
        kv = network.buses.base_kv[network.bus_indices([str(event.bus) for event, _ in faults])]
        row |= dict(zip(("first_three", "stated"), located.mean(axis=0), strict=True))
        row["first_three_hv"] = located[(kv >= TRANSMISSION_KV) | (kv == 0), 0].mean()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=BUNDLED, metavar="SET")
    parser.add_argument("--methods", nargs="+", default=["fusion", "network"])
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--snr", type=float, default=25)
    parser.add_argument("--scada-period", type=float, default=0.5)
    options = parser.parse_args()
    draws = [Sensors(0.05, options.snr, options.scada_period, "random", seed) for seed in range(options.draws)]
    jobs = (
        delayed(measure)(name, method, draw) for name in options.sets for method in options.methods for draw in draws
    )
    groups = pd.DataFrame(Parallel(n_jobs=-1)(jobs)).groupby(["set", "method"], sort=False)
    table = groups.mean()
    table.insert(1, "worst", groups["mse"].max())
    print(table.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
