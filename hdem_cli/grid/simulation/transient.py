"""Running one event in ANDES, and drawing again until the run is sound."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator

from hdem_cli.errors import InputError
from hdem_cli.grid.event import Event
from hdem_cli.grid.simulation.draw import Recipe, draw_event
from hdem_cli.grid.simulation.study import Device, Study, System, andes_messages, load_system
from hdem_cli.measurements.types import Array

MAX_DRAWS = 25
DRIFT_LIMIT = 5e-4  # pu, before the onset
COLLAPSED = 0.1  # pu; zero is a spurious root of the power equations, which Newton's method can land on
# Integration steps in seconds: short while the subtransient response lasts.
SHORT_STEP, LONG_STEP, SHORT_STEPS_FOR = 1 / 120, 1 / 30, 0.25
STEP_ALLOWANCE = 30  # times the usual number of steps; a run that crawls on is as good as stopped


class UnsoundRun(Exception):
    """The message completes "the draws that ..."."""


@dataclass(frozen=True)
class Simulated:
    event: Event
    vm: Array  # (frames, buses)
    redrawn: Counter[str]  # by reason


def simulate_event(study: Study, recipe: Recipe, seed: int, number: int) -> Simulated:
    """Event `number` of the set that `seed` names. It depends on no other event, so workers may take any order."""
    kind = recipe.kinds[number % len(recipe.kinds)]
    redrawn: Counter[str] = Counter()
    for attempt in range(MAX_DRAWS):
        rng = np.random.default_rng([seed, number, attempt])
        event, device = draw_event(study, recipe, kind, rng)
        try:
            return Simulated(event, run_event(study, recipe, event, device, rng), redrawn)
        except UnsoundRun as reason:
            redrawn[str(reason)] += 1
    raise InputError(
        f"ANDES ran no {kind} on {study.case.name} in {MAX_DRAWS} draws ({describe_redraws(redrawn)}); "
        "check the dynamics, lower loading=, or leave this kind out of kinds="
    )


def describe_redraws(redrawn: Counter[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in redrawn.most_common())


def run_event(study: Study, recipe: Recipe, event: Event, device: Device, rng: np.random.Generator) -> Array:
    """Return the voltage magnitudes at the recipe's frames."""
    if event.to_bus is not None and study.is_split_by(device):
        raise UnsoundRun("split the grid")
    with andes_messages():
        system = load_system(study.case, study.dynamics)
        _redispatch(system, event.loading or 1.0, recipe.load_scatter, rng)
        _schedule(system, event, device)
        if not (system.setup() and system.PFlow.run()):
            raise UnsoundRun("did not converge")
        columns = system.Bus.get("v", [bus.device for bus in study.buses], attr="a").astype(int)
        _integrate(system, event, recipe.duration, columns)
    time, vm = system.dae.ts.t, system.dae.ts.y[:, columns]
    switchings = [event.start] if event.end is None else [event.start, event.end]
    if not np.isfinite(vm).all() or vm.min() < 0 or vm[time > switchings[-1]].min() < COLLAPSED:
        raise UnsoundRun("did not converge")
    if _is_out_of_step(system):
        raise UnsoundRun("lost synchronism")
    return resample(time, vm, switchings, np.arange(recipe.frames) / recipe.rate)


def resample(time: Array, values: Array, switchings: list[float], frames: Array) -> Array:
    """Interpolate each smooth piece on its own, so that edges stay sharp. A sample at a switching precedes it."""
    result = np.empty((len(frames), values.shape[1]))
    for opens, closes in pairwise([-np.inf, *switchings, np.inf]):
        known, wanted = (time > opens) & (time <= closes), (frames > opens) & (frames <= closes)
        inside = frames[wanted].clip(time[known][0], time[known][-1])
        result[wanted] = PchipInterpolator(time[known], values[known])(inside)
    return result


def _redispatch(system: System, loading: float, scatter: float, rng: np.random.Generator) -> None:
    """Scale each load by its own factor, and the generators by the change in total load."""
    load = system.PQ
    factors = loading * (1 + scatter * rng.standard_normal(load.n))
    demand = np.multiply(load.p0.v, load.u.v)
    load.p0.v, load.q0.v = list(factors * load.p0.v), list(factors * load.q0.v)
    growth = factors @ demand / demand.sum() if demand.sum() else loading
    # A unit pushed past its limit would start outside its governor's range.
    system.PV.p0.v = list(np.minimum(growth * np.array(system.PV.p0.v), np.maximum(system.PV.pmax.v, system.PV.p0.v)))


def _schedule(system: System, event: Event, device: Device) -> None:
    if event.kind.endswith("_trip"):
        model = {"line_trip": "Line", "generator_trip": "SynGen", "load_trip": "PQ"}[event.kind]
        system.add("Toggle", {"model": model, "dev": device, "t": event.start})
        return
    if event.along is not None:
        device, halves = _tap_line(system, device, event.along)
        for half in halves:
            system.add("Toggle", {"model": "Line", "dev": half, "t": event.end})
    system.add("Fault", {"bus": device, "tf": event.start, "tc": event.end, "xf": event.reactance})


def _tap_line(system: System, device: Device, along: float) -> tuple[Device, list[Device]]:
    """Replace a line by two parts that meet at a new bus."""
    position = system.Line.idx2uid(device)
    line = {name: getattr(system.Line, name).v[position] for name in ("bus1", "bus2", "Sn", "Vn1", "Vn2")}
    near_end = {name: system.Bus.get(name, line["bus1"]) for name in ("Vn", "v0", "a0")}
    tap = system.add("Bus", {"idx": "fault point", **near_end})
    system.Line.u.v[position] = 0
    halves = []
    for share, inner_end in ((along, "bus2"), (1 - along, "bus1")):
        scaled = {name: share * getattr(system.Line, name).v[position] for name in ("r", "x", "g", "b")}
        halves.append(system.add("Line", line | scaled | {inner_end: tap}))
    return tap, halves


def _integrate(system: System, event: Event, duration: float, columns: Array) -> None:
    solver = system.TDS
    solver.config.tf, solver.config.tstep = duration, LONG_STEP
    steady = solver.init()[system.dae.n + columns].copy()

    def before_step(time: float, _: System) -> None:
        if time <= event.start and np.abs(system.dae.y[columns] - steady).max() > DRIFT_LIMIT:
            raise UnsoundRun("drifted before the onset")
        if system.dae.kcount > STEP_ALLOWANCE * (time + 1) / LONG_STEP:
            raise UnsoundRun("did not converge")
        is_fast = event.start - LONG_STEP < time < (event.end or event.start) + SHORT_STEPS_FOR
        solver.config.tstep = SHORT_STEP if is_fast else LONG_STEP

    solver.callpert = before_step
    if not solver.run(no_summary=True):
        raise UnsoundRun("did not converge")


def _is_out_of_step(system: System) -> bool:
    machines = system.SynGen.get_all_idxes()
    running = system.SynGen.get("ue", machines) > 0
    angles = system.dae.ts.x[:, system.SynGen.get("delta", machines, attr="a").astype(int)[running]]
    return bool(running.sum() == 0 or np.ptp(angles - angles[0], axis=1).max() > 2 * np.pi)
