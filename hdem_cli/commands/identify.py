"""`hdem identify`: a dynamic model from ambient data, or from a test bed."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from hdem_cli.commands.results import split_settings
from hdem_cli.measurements.side_tables import write_table
from hdem_cli.workflows.identified import FILES, Identified
from hdem_cli.workflows.identify import identify

_MODES_SHOWN = 5


def main(settings: dict[str, Any], folder: Path) -> None:
    arguments, out = split_settings(settings, folder, ["data"], ["network", "graph", "channels"], FILES)
    found = identify(**arguments)
    found.save(out, settings["plots"])
    print(*_summary(found), f"Wrote {out}", sep="\n")


def _summary(found: Identified) -> list[str]:
    model, outcome = found.model, "converged" if found.model.converged else "did NOT converge"
    lines = [
        f"Fitted {found.estimator} to {found.frames:,} frames of {len(model.channels)} channels "
        f"in {found.seconds:.1f} s, at a step of {model.step:.3g} s. It {outcome}.",
        *model.notes,
        f"{len(model.edges.weight):,} edges" + "".join(f", {key} {value:.5g}" for key, value in model.chosen.items()),
    ]
    if (parameters := found.parameters) is not None:
        known, scale = parameters["determined"].sum(), parameters["scale"].iloc[0]
        lines.append(f"{len(parameters):,} parameters ({scale}), of which the data determines {known:,}")
    if len(modes := found.modes):
        lines += ["", _as_text(modes.head(_MODES_SHOWN)), ""]
    else:
        lines.append("No oscillation modes")
    if found.scores:
        lines += ["Against the truth (errors in percent):", _as_text(pd.DataFrame([found.scores])), ""]
    return lines


def _as_text(table: pd.DataFrame) -> str:
    return table.to_string(index=False, float_format="{:.4g}".format, na_rep="")


def after_sweep(folder: Path) -> None:
    """Write a row for each job, and print the mean over seeds for each setting that the sweep varies."""
    settings, results = [], []
    for path in sorted(folder.glob("*/metrics.json")):
        config = yaml.safe_load((path.parent / "config.yaml").read_text(encoding="utf-8"))
        metrics = json.loads(path.read_text(encoding="utf-8"))
        own = {f"estimator.{key}": value for key, value in config.pop("estimator", {}).items() if key != "_target_"}
        settings.append(
            {"estimator": metrics["estimator"]} | {key: str(value) for key, value in (config | own).items()}
        )
        results.append({key: value for key, value in metrics.items() if isinstance(value, bool | float)})
    if not results:
        return
    given = pd.DataFrame(settings)
    # An estimator's own setting counts only where one estimator ran with several values of it.
    within = given.groupby("estimator").nunique().max()
    varied = ["estimator", *within.index[within > 1]]
    table = pd.concat([given[varied].fillna(""), pd.DataFrame(results).astype(float)], axis=1)
    write_table(folder / "sweep.csv", table)
    means = table.groupby([key for key in varied if key != "seed"]).mean(numeric_only=True).reset_index()
    print(_as_text(means), f"Wrote {folder / 'sweep.csv'}", sep="\n")
