"""Write the small example that `hdem recover` runs on with no files, from the bundled 200-bus events."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hdem_cli.experiments.event_set import EventSet, read_event_set
from hdem_cli.experiments.withhold import Sensors, Withheld, withhold
from hdem_cli.resources import DATA

EVENTS = 4  # the set's first: a fault, a line trip, a generator trip and another fault
SENSORS = Sensors(penetration=0.05, snr=40, scada_period=0.5, scan_phase="random", seed=0)


def example() -> tuple[EventSet, Withheld]:
    whole = read_event_set(DATA / "200bus.h5")
    events = replace(whole, vm=whole.vm[:EVENTS], events=whole.events[:EVENTS])
    return events, withhold(events, SENSORS)


def main() -> None:
    events, withheld = example()
    pmu, scada = withheld.measurements.pmu, withheld.measurements.scada
    scans = np.unique(scada.time)
    tables = {
        "pmu": pd.DataFrame(pmu.values, pmu.time.round(3), pmu.channels),
        "scada": pd.DataFrame(scada.value.reshape(-1, len(scans)).T, scans.round(3), scada.channels),
    }
    for name, table in tables.items():
        table.round(5).to_csv(DATA / f"example-{name}.csv", index_label="time", lineterminator="\n")
    for event, scanned in zip(events.events, withheld.scanned, strict=True):
        inside = (event.start <= events.time) & (events.time <= (event.end or -1))
        print(event, f"scans inside: {(scanned & inside).sum()}")


if __name__ == "__main__":
    main()
