"""Make an event set from a case and its dynamics."""

from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
from tqdm import tqdm

from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import MAX_VALUES, EventSet
from hdem_cli.grid.simulation.draw import Recipe, targets
from hdem_cli.grid.simulation.study import open_study
from hdem_cli.grid.simulation.transient import simulate_event


@dataclass(frozen=True)
class Simulation:
    event_set: EventSet
    redrawn: Counter[str]  # by reason
    ignored_models: tuple[str, ...]  # in the DYR file, but unknown to ANDES


def simulate(
    case: Path, dynamics: Path | None, recipe: Recipe, events: int, seed: int, workers: int | None = None
) -> Simulation:
    """The set depends on `seed`, and not on `workers`, which defaults to every core."""
    for key, value, least in (
        ("events", events, 1),
        ("seed", seed, 0),
        ("workers", 1 if workers is None else workers, 1),
    ):
        if type(value) is not int or value < least:
            raise InputError(f"{key}={value}: give a whole number, {least} or more")
    study = open_study(case.resolve(), dynamics and dynamics.resolve())
    for kind in recipe.kinds:
        targets(study, kind)
    shape = (events, recipe.frames, len(study.buses))
    if (values := events * recipe.frames * len(study.buses)) > MAX_VALUES:
        raise InputError(f"events={events} would hold {values:,} voltages; the limit of one set is {MAX_VALUES:,}")

    in_parallel = joblib.Parallel(min(events, workers or joblib.cpu_count()), return_as="generator")
    runs = in_parallel(joblib.delayed(simulate_event)(study, recipe, seed, number) for number in range(events))
    vm, drawn = np.empty(shape), []
    redrawn: Counter[str] = Counter()
    for number, run in enumerate(tqdm(runs, "simulating", total=events, unit="event", disable=None)):
        vm[number] = run.vm
        drawn.append(run.event)
        redrawn += run.redrawn
    event_set = EventSet(
        vm=vm,
        buses=tuple(str(bus.bus) for bus in study.buses),
        rate=recipe.rate,
        case=case.stem,
        events=tuple(drawn),
        source={"simulator": f"ANDES {version('andes')}", "seed": seed},
    )
    return Simulation(event_set, redrawn, study.ignored_models)
