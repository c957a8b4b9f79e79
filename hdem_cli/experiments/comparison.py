"""Many runs as one table, and paired differences between two methods in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.experiments.bootstrap import mean_interval
from hdem_cli.experiments.metrics import Metrics
from hdem_cli.measurements.types import Array

# Runs that agree on these and on the seed were given the same measurements.
CONDITIONS = ("system", "penetration", "placement", "scada_period", "scan_phase", "fit", "snr")
ALL_KINDS = "all"
CLEAN = np.inf  # the SNR of clean data, which sorts and groups as None would not


def tabulate_runs(runs: Sequence[Metrics]) -> pd.DataFrame:
    """A row for each run. Of runs that repeat one another, the last stays."""
    rows = [
        run.conditions
        | {"snr": CLEAN if run.snr is None else float(run.snr), "method": name, "label": run.label, "seed": run.seed}
        | {"mse": run.mse, "rmse_pu": run.rmse_pu, "seconds": run.seconds, "metrics": run}
        for run, name in zip(runs, _variant_names(runs), strict=True)
    ]
    table = pd.DataFrame(rows).drop_duplicates([*CONDITIONS, "method", "seed"], keep="last")
    order = [*CONDITIONS, "method", "seed"]
    return table.sort_values(order, ascending=[key != "snr" for key in order], ignore_index=True)


def _variant_names(runs: Sequence[Metrics]) -> list[str]:
    """Each run's label, with those of its settings that differ among runs of that label, so that no mean mixes them."""
    alike = defaultdict(list)
    for run in runs:
        alike[run.label, run.conditions["fit"]].append(run.method)
    varied = {
        group: [
            key
            for key in dict.fromkeys(key for method in methods for key in method)
            if key not in ("seed", "device") and len({repr(method.get(key)) for method in methods}) > 1
        ]
        for group, methods in alike.items()
    }
    return [
        " ".join([run.label, *(f"{key}={run.method.get(key)}" for key in varied[run.label, run.conditions["fit"]])])
        for run in runs
    ]


@dataclass(frozen=True)
class Difference:
    """The mean of one method's figure less a reference's, on the same seeds and events, with its 95% interval."""

    kind: str
    seeds: int
    value: float
    reference: float
    difference: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 where the interval holds zero."""
        return (self.low > 0) - (self.high < 0)


def differences(values: Array, reference: Array, kinds: Array) -> Iterator[Difference]:
    """Overall, then for each kind of event. Both arrays are (seeds, events)."""
    for kind in (ALL_KINDS, *np.unique(kinds).tolist()):
        events = np.full(len(kinds), True) if kind == ALL_KINDS else kinds == kind
        own, other = values[:, events], reference[:, events]
        yield Difference(kind, len(own), float(own.mean()), float(other.mean()), *mean_interval(own - other))


def compare(runs: pd.DataFrame, method: str, reference: str) -> list[Difference]:
    """Differences in MSE among `runs`, which share their conditions; none if the two share no seed."""
    own, other = (runs[runs.method == name].set_index("seed").metrics for name in (method, reference))
    if (seeds := own.index.intersection(other.index)).empty:
        return []
    kinds = {tuple(run.event_kinds) for run in (*own[seeds], *other[seeds])}
    if len(kinds) > 1:
        raise InputError(f"the runs on {runs.system.iloc[0]} saw different events; report on each set's runs apart")
    values, reference_values = (np.array([run.mse_by_event for run in side[seeds]]) for side in (own, other))
    return list(differences(values, reference_values, np.array(kinds.pop())))
