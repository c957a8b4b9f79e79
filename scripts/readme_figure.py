"""Draw docs/images/missed-fault.png: a fault that fell between two scans, recovered by method=network.

It shows the bundled 200-bus set as `hdem run` withholds it, at the bus of the first fault that no scan saw.
"""

from pathlib import Path

import numpy as np

from hdem_cli import resources
from hdem_cli.experiments.event_set import read_event_set
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.grid.case import read_case
from hdem_cli.report.style import BLACK, BLUE, GREY, VERMILION, figure
from hdem_cli.workflows.recover.extremes import BAND

STEM = Path(__file__).resolve().parents[1] / "docs/images/missed-fault"
SENSORS = Sensors(penetration=0.05, snr=25, scada_period=0.5, scan_phase="random", seed=0)
BEFORE, AFTER = 0.65, 1.05  # seconds shown around the onset


def main() -> None:
    events = read_event_set(resources.DATA / "200bus.h5")
    withheld, time = withhold(events, SENSORS), events.time
    measurements = withheld.measurements
    number, event = next(
        (number, event)
        for number, event in enumerate(events.events)
        if event.kind == "bus_fault"
        and event.bus in measurements.scada.channels
        and not withheld.scanned[number, (event.start <= time) & (time <= event.end)].any()
    )
    shown = np.flatnonzero((event.start - BEFORE <= time) & (time <= event.start + AFTER))
    frames = slice(number * len(time) + shown[0], number * len(time) + shown[-1] + 1)
    network = read_case(resources.DATA / "case_ACTIVSg200.m")
    recovered = resources.load("method", "network").fit(measurements, network).predict(frames)
    column, onset = recovered.buses.index(event.bus), measurements.pmu.time[number * len(time)] + event.start
    seconds, mean, reach = recovered.time - onset, recovered.mean[:, column], BAND * recovered.std[:, column]
    truth = events.vm[number, shown, events.buses.index(event.bus)]
    readings = measurements.scada.by_channel[measurements.scada.channels.index(event.bus)]
    scans = (measurements.scada.time[readings] - onset, measurements.scada.value[readings])

    with figure(STEM, width=6, height=2.7, formats=["png"]) as drawn:
        axes = drawn.subplots()
        (true,) = axes.plot(seconds, truth, color=BLACK, linewidth=0.9, dashes=(3, 2), zorder=4)
        (line,) = axes.plot(*scans, color=GREY, zorder=2)
        (dots,) = axes.plot(*scans, "o", color=VERMILION, markersize=6, markeredgecolor="white", zorder=5)
        band = axes.fill_between(seconds, mean - reach, mean + reach, color=BLUE, alpha=0.25, linewidth=0)
        (ours,) = axes.plot(seconds, mean, color=BLUE, linewidth=1.8, zorder=3)
        labels = (
            "SCADA scans, every 0.5 s",
            f"Interpolated: lowest {np.interp(seconds, *scans).min():.2f} pu",
            f"Recovered, with 90% band: {mean.min():.2f} pu",
            f"True: {truth.min():.2f} pu",
        )
        axes.legend([dots, line, (band, ours), true], labels, loc="lower right", fontsize=9)
        axes.set(xlabel="Seconds from the fault", ylabel="Voltage (pu)", xlim=(seconds[0], seconds[-1]))
        pmus, buses = len(measurements.pmu.channels), len(events.buses)
        title = f"A fault at bus {event.bus} that SCADA missed, recovered from PMUs at {pmus} other buses of {buses}"
        axes.set_title(title, size=10)
        axes.grid(False)


if __name__ == "__main__":
    main()
