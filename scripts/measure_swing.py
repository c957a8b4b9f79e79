"""Remeasure the figures in docs/swing.md and docs/monitor.md."""

import argparse

import pandas as pd

from hdem_cli.commands.exits import one_line_errors
from hdem_cli.experiments import swing_studies as studies
from hdem_cli.experiments.anomaly_trial import AnomalyTrial
from hdem_cli.experiments.swing_bed import CASES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=[*studies.BEDS, "monitor"], help="test beds, or the monitor")
    parser.add_argument("--seeds", type=int, default=10, help="how many, from 200")
    parser.add_argument("--draws", type=int, default=20, help="anomalies of each kind for each seed")
    parser.add_argument("--system", default="case39", choices=CASES, help="of the monitor")
    parser.add_argument("--hidden", type=float, default=0.0, help="of the monitor")
    parser.add_argument("--estimator", default="swing", help="of the monitor's model")
    options = parser.parse_args()
    seeds = range(200, 200 + options.seeds)
    for name in options.what:
        if name == "monitor":
            trials = [AnomalyTrial(CASES[options.system], options.hidden, seed, options.estimator) for seed in seeds]
            hours = pd.DataFrame(row for trial in trials for row in studies.false_alarms(trial))
            _show(hours.groupby("stated").agg({"alarms": "sum", "cpu_seconds": "mean"}))
            found = pd.DataFrame(row for trial in trials for row in studies.location(trial, options.draws))
            _show(found.groupby(["anomaly", "seconds"], sort=False).mean())
        else:
            fits = pd.DataFrame(row for seed in seeds for row in studies.estimation(name, seed))
            _show(fits.drop(columns="bed").astype(float).agg(["mean", "max"]).rename_axis(columns=name))


def _show(table: pd.DataFrame) -> None:
    print(table.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    with one_line_errors("measure_swing"):
        main()
