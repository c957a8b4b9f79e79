"""Time the estimators beside pykalman and abess, and each command and Python call, with accuracy and peak memory.

Times are CPU seconds on one thread. Name cases to run only those.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import hdem_cli
from hdem_cli import resources
from hdem_cli.commands.exits import one_line_errors
from hdem_cli.errors import import_extra
from hdem_cli.experiments.swing_bed import CASES, SwingBed
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.experiments.var_score import f1_score, score_var
from hdem_cli.grid.case import read_case
from hdem_cli.identification.common.hidden_nodes import Estimate
from hdem_cli.identification.em import pose
from hdem_cli.identification.interface import Structure
from hdem_cli.report.tables import as_text
from hdem_cli.settings import require_choice

Rows = Iterator[dict[str, Any]]
FIRST_SEED = 100  # no setting was chosen on these
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
HDEM = [sys.executable, "-c", "from hdem_cli.commands.cli import main; main()"]
METER = [
    sys.executable,
    "-c",
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)",
]
LATENT = ("sparse_low_rank", "rank_l0", "trajectory_glasso")
# Each test bed, with its number of seeds.
BEDS: list[tuple[dict[str, Any], int]] = [
    ({"estimator": "least_squares", "system": "case39", "noise": 0}, 5),
    ({"estimator": "least_squares", "system": "case39"}, 5),
    ({"estimator": "least_squares", "system": "case39", "drift": 0.05}, 5),
    ({"estimator": "least_squares", "system": "200bus"}, 2),
    ({"estimator": "l0", "system": "case39", "duration": 60}, 5),
    ({"estimator": "l1", "system": "var", "nodes": 200, "duration": 2000}, 5),
    ({"estimator": "l0", "system": "var", "nodes": 1000, "duration": 800}, 2),
    *(({"estimator": name, "system": "hubs"}, 10) for name in (*LATENT, "l1", "lyapunov", "static_glasso")),
    *(({"estimator": name, "system": "hubs", "nodes": 200}, 2) for name in LATENT),
    ({"estimator": "em", "system": "var", "hidden": 0.1}, 5),
    ({"estimator": "em", "system": "var", "hidden": 0.3}, 10),
]


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    started = time.process_time()
    return call(), time.process_time() - started


def cost_of(command: list[str]) -> dict[str, float]:
    """Run it from a small go-between: a child's peak memory starts at its parent's."""
    ran = subprocess.run([*METER, *command], stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD, check=True)
    seconds, kilobytes = map(float, ran.stdout.split()[-2:])
    return {"cpu_s": seconds, "peak_mb": round(kilobytes / 1024)}


def accuracy() -> Rows:
    for bed, seeds in BEDS:
        runs = []
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            found, seconds = timed(lambda: hdem_cli.identify(**bed, seed=seed))  # noqa: B023
            runs.append({**found.scores, "cpu_s": seconds})
        table = pd.DataFrame(runs).drop(columns="determined", errors="ignore")
        worst = {key: column.max() if key.endswith(("_error", "_s")) else column.min() for key, column in table.items()}
        scores = ", ".join(f"{key} {table[key].mean():.3g} ({worst[key]:.3g})" for key in table)
        yield {"bed": " ".join(f"{key}={value}" for key, value in bed.items()), "seeds": seeds, "mean (worst)": scores}


def em() -> Rows:
    """One iteration of each from the same start: 40 nodes, 30% hidden, 10,000 frames."""
    pykalman = import_extra("pykalman", extra="bench")
    bed = VarBed(seed=FIRST_SEED, hidden=0.3)
    series = bed.record(10_000)
    order = np.append(bed.observed, np.setdiff1d(np.arange(bed.nodes), bed.observed))
    start, observed = 0.8 * bed.truth[np.ix_(order, order)], len(bed.observed)
    sampled = resources.load("estimator", "em").sampled(series, Structure(bed.graph))
    problem, _ = pose(sampled, start != 0)
    estimate = Estimate(start, np.ones(observed))
    _, ours = timed(lambda: [problem.step(estimate) for _ in range(100)])
    rival = pykalman.KalmanFilter(start, np.eye(observed, bed.nodes), np.eye(bed.nodes), 1e-6 * np.eye(observed))
    _, theirs = timed(lambda: rival.em(series.values, n_iter=1, em_vars=["transition_matrices"]))
    # pykalman knows no graph, so the two are compared on what both compute: the update with every weight free.
    unit = np.append(series.values.std(axis=0) / problem.pairs[:, :observed].std(axis=0), np.ones(bed.nodes - observed))
    moments, _ = problem.expect(Estimate(start * unit / unit[:, None], 1 / unit[:observed] ** 2))
    difference = np.abs(moments.dense * unit[:, None] / unit - rival.transition_matrices).max()
    yield {
        "hdem_ms": 10 * ours,
        "pykalman_ms": 1000 * theirs,
        "ratio": round(100 * theirs / ours),
        "largest difference": difference,
    }


def l0() -> Rows:
    """abess searches up to 10 features a row, under its extended BIC."""
    abess, estimator = import_extra("abess", extra="bench"), resources.load("estimator", "l0")
    for nodes, frames in ((200, 600), (1000, 800)):
        bed = VarBed(nodes, FIRST_SEED)
        series, found = bed.record(frames), set()
        model, ours = timed(lambda: estimator.fit(series, Structure()))  # noqa: B023
        started, now = time.process_time(), np.asfortranarray(series.values[:-1])
        for target in range(nodes):
            rival = abess.LinearRegression(support_size=range(1, 11), ic_type="ebic", always_select=[target])
            weights = rival.fit(now, series.values[1:, target]).coef_
            found |= {(target, source) for source in np.flatnonzero(weights) if source != target}
        theirs = time.process_time() - started
        true = {(target, source) for target, source in np.argwhere(bed.truth) if source != target}
        scores = {"hdem_f1": score_var(bed, model)["edge_f1"], "abess_f1": f1_score(found, true)}
        yield {
            "nodes": nodes,
            "frames": frames,
            "hdem_s": ours,
            "abess_s": theirs,
            "ratio": round(theirs / ours),
        } | scores


def _on_bed(*keys: str) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        cost = cost_of([*HDEM, "identify", *keys, f"seed={FIRST_SEED}", f"hydra.run.dir={folder}"])
        metrics = json.loads((Path(folder) / "metrics.json").read_text())
    yield (
        {"bed": " ".join(keys)}
        | cost
        | {key: metrics[key] for key in metrics if key.endswith("_error") or key == "converged"}
    )


def swing500() -> Rows:
    return _on_bed("system=500bus")


def swing200() -> Rows:
    return _on_bed("system=200bus", "hidden=0.3")


def interfaces() -> Rows:
    """Each command and Python call on a user's files. The command also writes its tables and plots."""
    for system, seconds in (("case39", 120), ("200bus", 600)):
        bed = SwingBed(read_case(CASES[system]), FIRST_SEED)
        with tempfile.TemporaryDirectory() as name:
            folder, weakened = Path(name), bed.anomaly("line", seconds / 2, size=0.2)
            for file, recording in (("ambient", bed.record(seconds)), ("new", bed.record(seconds, 1, weakened))):
                series = recording.series
                table = pd.DataFrame(series.values, pd.Index(series.time, name="time"), list(series.channels))
                table.to_parquet(folder / f"{file}.parquet")
            ambient, new = ({"data": str(folder / f"{file}.parquet")} for file in ("ambient", "new"))
            calls = {
                "identify l0": ambient | {"estimator": "l0"},
                "identify swing": ambient | {"network": str(CASES[system])},
                "monitor": new | {"model": str(folder / "swing/model.h5")},
            }
            for label, keys in calls.items():
                command, out = label.split()[0], folder / label.split()[-1]
                cost = cost_of(
                    [*HDEM, command, *(f"{key}={value}" for key, value in keys.items()), f"hydra.run.dir={out}"]
                )
                call = cost_of([sys.executable, "-c", f"import hdem_cli; hdem_cli.{command}(**{keys!r})"])
                cost |= {f"python_{key}": value for key, value in call.items()}
                result = _first_suspect(weakened.where, out) if command == "monitor" else _susceptance_error(bed, out)
                yield {"input": f"{system}, {seconds} s", "call": label, **cost, "result": result}


def _first_suspect(weakened: str, folder: Path) -> str:
    suspects = pd.read_csv(folder / "alarms.csv", dtype=str)["where"]
    return f"blames {suspects[0] if len(suspects) else 'nothing'} for {weakened}"


def _susceptance_error(bed: SwingBed, folder: Path) -> str:
    edges = pd.read_csv(folder / "edges.csv", dtype={"source": str, "target": str})
    found = pd.Series(edges["weight"].to_numpy(), edges["source"] + "-" + edges["target"])
    true = pd.Series(bed.truth.susceptance / bed.truth.inertia.sum(), list(bed.graph.lines))
    return f"susceptance error {np.linalg.norm(found.sub(true, fill_value=0)) / np.linalg.norm(true):.1%}"


def main() -> None:
    cases = {case.__name__: case for case in (em, l0, accuracy, interfaces, swing500, swing200)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(cases)}")
    chosen = parser.parse_args().cases or list(cases)
    for name in chosen:
        require_choice("case", name, cases)
    for name in chosen:
        with threadpool_limits(1):
            print(f"\n{name}\n{as_text(pd.DataFrame(cases[name]()))}", flush=True)


if __name__ == "__main__":
    with one_line_errors("bench_identification"):
        main()
