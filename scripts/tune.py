"""Tune the paper's methods, each with the same budget, on event sets that no result is reported on.

    python scripts/tune.py tune200.h5 tune500.h5
    python scripts/tune.py tune200.h5 tune500.h5 --fit per_event

Prints each method's best settings, and writes every candidate's score to outputs/tuning/.
"""

import argparse
import filecmp
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from hdem_cli import resources
from hdem_cli.commands.exits import one_line_errors
from hdem_cli.errors import InputError
from hdem_cli.experiments.event_set import read_event_set
from hdem_cli.experiments.experiment import FITS, run_method
from hdem_cli.experiments.paper_plan import PER_EVENT_STEPS
from hdem_cli.experiments.score import Truth
from hdem_cli.experiments.tuning import draw_candidates, log_uniform, one_of, search
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.storage import write_text

REDUCTION = {"components": one_of(12, 18, 32), "whitening": one_of(0.0, 0.25, 0.5, 0.75)}
TRAINING = REDUCTION | {"penalty": log_uniform(3e-4, 0.015), "learning_rate": log_uniform(6e-3, 0.025)}
HIDDEN = {"hidden": one_of([48], [64], [96], [64, 64])}
FOCUS = {"focus": log_uniform(1.5, 8)}
LOOP = {"prediction_weight": log_uniform(0.03, 3)}
CENTRED = {
    "off_centre": log_uniform(0.01, 0.3),
    "centred_penalty": log_uniform(0.02, 0.3),
    "centred_whitening": one_of(0.25, 0.5, 0.75),
    "centred_components": one_of(18, 32),
    "path_penalty": log_uniform(0.008, 0.05),
    "balance": one_of(0.0, 0.2, 0.4, 0.6),
}
# name: the method, its fixed settings, and the settings searched. `centred` keeps the rest of double's.
SEARCHES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "double": ("double", {}, TRAINING | HIDDEN | FOCUS | LOOP | {"noise_components": one_of(1, 2, 3)}),
    "em1": ("em1", {}, TRAINING | HIDDEN | FOCUS | LOOP),
    "em0": ("em0", {}, TRAINING | HIDDEN | LOOP),
    "em_lr": ("em_lr", {}, TRAINING | FOCUS | LOOP | {"penalty": log_uniform(2e-3, 0.1)}),
    "dnn": ("dnn", {}, TRAINING | HIDDEN | FOCUS),
    "knn": ("knn", {}, REDUCTION | {"neighbours": one_of(1, 2, 3, 5, 8, 12)}),
    "bagged_lr": ("bagged_lr", {}, REDUCTION | {"penalty": log_uniform(2e-3, 0.4), "bags": one_of(10, 30)}),
    "centred": ("double", {"net": "centred"}, CENTRED),
}
# Each round: candidates, and seeds for each. A per-event run is 45 fits, so it gets fewer.
ROUNDS = {"pooled": [(16, 2), (5, 6)], "per_event": [(8, 1)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path, help="event sets from `hdem simulate`")
    parser.add_argument("--methods", nargs="+", choices=SEARCHES, default=list(SEARCHES))
    parser.add_argument("--fit", choices=FITS, default="pooled")
    parser.add_argument("--out", type=Path, default=Path("outputs/tuning"))
    options = parser.parse_args()
    event_sets = [read_event_set(path) for path in options.sets]
    if any(filecmp.cmp(path, bundled, False) for path in options.sets for bundled in resources.DATA.glob("*.h5")):
        raise InputError("results are reported on the bundled sets; tune on others, made by `hdem simulate seed=...`")

    @cache
    def truths(seed: int) -> list[Truth]:
        return [Truth(events, withhold(events, Sensors(0.05, 25, 0.5, "random", seed))) for events in event_sets]

    for name in options.methods:
        method, fixed, space = SEARCHES[name]
        if options.fit == "per_event" and "learning_rate" in space:
            fixed = fixed | PER_EVENT_STEPS
            # Twenty scans need a far heavier penalty than nine hundred.
            space = space | {"penalty": log_uniform(0.01, 3), "whitening": one_of(0.0, 0.25, 0.5)}

        def errors(candidate: Mapping[str, Any], seed: int, method: str = method, fixed: Any = fixed) -> list[float]:
            built = resources.load("method", method, **fixed, **candidate)
            runs = (run_method(built, truth, options.fit, score_iterations=False) for truth in truths(seed))
            return [outcome.mse_by_iteration[-1] for outcome in runs]

        rounds = ROUNDS[options.fit]
        table = search(draw_candidates(space, rounds[0][0]), errors, rounds)
        write_text(options.out / f"{name}-{options.fit}.csv", table.to_csv())
        print(f"{name}\n{table.head(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    with one_line_errors("tune"), threadpool_limits(1):
        main()
