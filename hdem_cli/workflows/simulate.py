"""Make an event set from a case and its dynamics."""

import signal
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
from hdem_cli.settings import require_whole


@dataclass(frozen=True)
class Simulation:
    event_set: EventSet
    redrawn: Counter[str]  # by reason
    ignored_models: tuple[str, ...]  # in the DYR file, but unknown to ANDES


def simulate(
    case: Path, dynamics: Path | None, recipe: Recipe, events: int, seed: int, workers: int | None = None
) -> Simulation:
    """The set depends on `seed`, and not on `workers`, which defaults to every core."""
    require_whole("events", events, 1)
    require_whole("seed", seed, 0, 2**63 - 1)
    if workers is not None:
        require_whole("workers", workers, 1)
    study = open_study(case.resolve(), dynamics and dynamics.resolve())
    for kind in recipe.kinds:
        targets(study, kind)
    shape = (events, recipe.frames, len(study.buses))
    if (values := events * recipe.frames * len(study.buses)) > MAX_VALUES:
        raise InputError(f"events={events} would hold {values:,} voltages; the limit of one set is {MAX_VALUES:,}")

    in_parallel = joblib.Parallel(
        n_jobs=min(events, workers or joblib.cpu_count()),
        return_as="generator",
        # Ctrl-C is for the parent, which then stops the workers.
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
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
