"""What the streams alone say: noise, delay and when something happened."""

from hdem_cli.recovery.common.edges import Fault
from hdem_cli.recovery.common.streams import Streams
from hdem_cli.recovery.interface import Disturbance, Learnt


def fault_disturbance(streams: Streams, fault: Fault) -> Disturbance:
    series, first = streams.pmu.series, fault.frames.start
    start = series.time[first] + (fault.begins - first) / series.rate
    return Disturbance(float(start), (fault.clears - fault.begins) / series.rate, "fault")


def findings(streams: Streams) -> Learnt:
    edges, time = streams.pmu.edges, streams.pmu.series.time
    disturbances = [fault_disturbance(streams, fault) for fault in edges.faults]
    disturbances += [Disturbance(float(time[step]), 0.0, "step") for step in edges.steps]
    return Learnt(
        noise=dict(zip(streams.buses, abs(streams.noise * streams.reference).tolist(), strict=True)),
        delay=streams.scans.delay,
        disturbances=tuple(sorted(disturbances, key=lambda disturbance: disturbance.start)),
    )
