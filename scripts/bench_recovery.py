"""Time the recovery commands and their Python calls beside other libraries' imputers, with peak memory and accuracy.

Each case is a fresh process, timed whole. Inputs are made once and kept; the ten-hour cases need 30 GB of disk.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from benchmarks import imputers, records
from benchmarks.process import measure

from hdem_cli.commands.exits import one_line_errors
from hdem_cli.errors import InputError
from hdem_cli.measurements.side_tables import write_table
from hdem_cli.report.tables import as_text

HDEM = [sys.executable, "-c", "from hdem_cli.commands.cli import main; main()"]
FILES = ("pmu.csv", "scada.csv", "case.m")


@dataclass(frozen=True)
class Case:
    """It runs in an empty folder that holds links to its record's files."""

    command: list[str]
    record: str | None = None
    accuracy: Callable[[Path], str] | None = None  # from that folder
    needs: str = "hdem_cli"
    before: list[str] | None = None  # a command that is not timed


def hdem(words: str) -> list[str]:
    return [*HDEM, *words.split(), *["hydra.run.dir=run"] * (" -m " not in words)]


def call(expression: str) -> list[str]:
    return [sys.executable, "-c", f"import hdem_cli; hdem_cli.{expression}"]


def voltage_errors(record: Path, folder: Path) -> str:
    whole, in_faults = records.errors(record, folder / "out.h5")
    return f"RMS {whole:.2e} pu, {in_faults:.2e} in faults"


def run_error(folder: Path) -> str:
    return f"MSE {json.loads((folder / 'run/metrics.json').read_text())['mse']:.3g}"


def classified(folder: Path) -> str:
    from hdem_cli.workflows.classify import read_classifications

    shares = read_classifications(folder).groupby("source").correct.mean()
    return "correct: " + ", ".join(f"{source} {share:.2f}" for source, share in shares.items())


def placement_error(folder: Path) -> str:
    last = pd.read_csv(folder / "run/placement.csv").iloc[-1]
    return f"expected error {last.expected_error:.3g}, {last.random_error:.3g} at random"


def recovery_cases(root: Path) -> dict[str, Case]:
    cases = {}
    for record in records.RECORDS:
        scored = partial(Case, record=record, accuracy=partial(voltage_errors, root / record))
        for method, network in (("fusion", None), ("network", "case.m")):
            words = f"recover pmu=pmu.csv scada=scada.csv network={network or 'null'}"
            cases[f"recover/{method}/{record}"] = scored(hdem(f"{words} out=out.h5"))
            if record in ("event500", "hour"):
                arguments = f"'pmu.csv', 'scada.csv', network={network!r}, out='out.h5', keep={record != 'hour'}"
                cases[f"python/recover/{method}/{record}"] = scored(call(f"recover({arguments})"))
            if (record, method) == ("set500", "fusion"):
                for suffix in ("csv", "parquet"):
                    cases[f"recover/{method}/{record}/{suffix}"] = Case(hdem(f"{words} out=out.{suffix}"), record)
        for name, (_, needs) in imputers.IMPUTERS.items():
            if record in ("event500", "set200") or (record, name) == ("set500", "IterativeImputer"):
                command = [sys.executable, imputers.__file__, name, "pmu.csv", "scada.csv", "out.h5"]
                cases[f"other/{name}/{record}"] = scored(command, needs=needs)
    return cases


def other_cases() -> dict[str, Case]:
    cases = {}
    for record, count in (("event500", 10), ("event10k", 100)):
        cases[f"place/{record}"] = Case(hdem(f"place network=case.m count={count}"), record, placement_error)
        cases[f"python/place/{record}"] = Case(call(f"place('case.m', {count})"), record)
    for system in ("200bus", "500bus"):
        for method in ("double", "fusion", "network"):
            cases[f"run/{method}/{system}"] = Case(hdem(f"run method={method} system={system}"), accuracy=run_error)
        cases[f"classify/{system}"] = Case(hdem(f"classify system={system} snr=25 seed=0"), accuracy=classified)
    for seeds in (1, 20):
        sweep = hdem(f"run -m method=interp,knn seed=range({seeds}) figures=false hydra.sweep.dir=runs")
        cases[f"report/{2 * seeds}_runs"] = Case(hdem("report runs=runs"), before=sweep)
    for events in (3, 45):
        cases[f"simulate/{events}_events"] = Case(hdem(f"simulate events={events}"), needs="andes")
    return cases


def run_case(case: Case, root: Path) -> dict[str, object]:
    if not find_spec(case.needs):
        return {"result": f"skipped: {case.needs} is not installed"}
    with tempfile.TemporaryDirectory(dir=root) as name:
        folder = Path(name)
        for file in FILES if case.record else ():
            (folder / file).symlink_to(records.prepare(str(case.record), root) / file)
        if case.record == "ten_hours" and shutil.disk_usage(root).free < 30e9:
            return {"result": "skipped: under 30 GB of disk is free"}
        try:
            if case.before:
                measure(case.before, folder)
            return measure(case.command, folder) | {"result": case.accuracy(folder) if case.accuracy else ""}
        except subprocess.CalledProcessError as error:
            return {"result": f"FAILED: {(error.stderr.strip() or 'killed').splitlines()[-1]}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["*"], help="names or patterns, such as 'recover/*/hour'")
    parser.add_argument("--list", action="store_true", help="name the cases, and run none")
    parser.add_argument("--folder", type=Path, default=Path("outputs/bench"), help="for the inputs and the table")
    options = parser.parse_args()
    root = options.folder.resolve()
    cases = recovery_cases(root) | other_cases()
    if unknown := [pattern for pattern in options.cases if not any(fnmatch(name, pattern) for name in cases)]:
        raise InputError(f"no case matches {unknown[0]}; --list names them")
    chosen = [name for name in cases if any(fnmatch(name, pattern) for pattern in options.cases)]
    if options.list:
        print(*chosen, sep="\n")
        return
    root.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(columns=["case", "seconds", "CPU seconds", "peak MB", "result"])
    rows = []
    for name in chosen:
        rows.append({"case": name} | run_case(cases[name], root))
        table = pd.DataFrame(rows, columns=table.columns).astype({"peak MB": "Int64"})
        print(as_text(table.tail(1)).splitlines()[-1], file=sys.stderr, flush=True)
        write_table(root / "recovery.csv", table)
    print(as_text(table.astype({"peak MB": object})))
    sys.exit(bool(table.result.str.startswith("FAILED").any()))


if __name__ == "__main__":
    with one_line_errors("bench_recovery"):
        main()
