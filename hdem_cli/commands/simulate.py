"""`hdem simulate`: a new event set from a case and its dynamics."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import write_event_set
from hdem_cli.grid.simulation.draw import Recipe
from hdem_cli.grid.simulation.study import shipped_example
from hdem_cli.grid.simulation.transient import describe_redraws
from hdem_cli.storage import check_output
from hdem_cli.workflows.simulate import simulate

RANGES = ("loading", "onset", "fault_reactance", "fault_duration")


def main(settings: dict[str, Any], folder: Path) -> None:
    case, dynamics, out = (
        None if settings[key] is None else Path(str(settings[key])) for key in ("case", "dynamics", "out")
    )
    if case is None:
        if dynamics:
            raise InputError("dynamics= needs its power-flow case; give case= too")
        case, dynamics = shipped_example()
    out = out or folder / "events.h5"
    if out.suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(f"out={out}: an event set is an HDF5 file, so end its name with .h5")
    check_output(out, settings["overwrite"], inputs=[case, dynamics])

    made = simulate(case, dynamics, _recipe(settings), settings["events"], settings["seed"], settings["workers"])
    write_event_set(out, made.event_set)
    if made.ignored_models:
        print(f"warning: ANDES does not know, and left out: {', '.join(made.ignored_models)}", file=sys.stderr)
    events, frames, buses = made.event_set.vm.shape
    print(f"Simulated {events} events on {case.stem}: {buses} buses, {frames} frames each.")
    print(f"Redrew {made.redrawn.total()}" + (f": {describe_redraws(made.redrawn)}." if made.redrawn else "."))
    print(f"Wrote {out}")


def _recipe(settings: dict[str, Any]) -> Recipe:
    """One value may stand for a list of kinds or for both ends of a range."""
    values = {item.name: settings[item.name] for item in fields(Recipe)}
    for key in ("kinds", *RANGES):
        given = values[key]
        values[key] = tuple(given) if isinstance(given, list) else (given,) * (2 if key in RANGES else 1)
    return Recipe(**values)
