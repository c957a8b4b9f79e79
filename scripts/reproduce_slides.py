"""Draw the figures on the methods of Lokhov's slides, each with its data as CSV."""

import argparse
from collections import defaultdict
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from hdem_cli.commands.exits import one_line_errors
from hdem_cli.experiments.slide_studies import FULL, QUICK
from hdem_cli.measurements.side_tables import write_table
from hdem_cli.report.slide_figures import draw_slides
from hdem_cli.workflows.monitor import draw_located_anomaly


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed, and small systems")
    parser.add_argument("--out", type=Path, default=Path("outputs/slides"))
    parser.add_argument("--workers", type=int, default=-1, help="processes; by default one for each core")
    options = parser.parse_args()
    names, jobs = zip(*(QUICK if options.quick else FULL).jobs(), strict=True)
    results = Parallel(options.workers, return_as="generator", batch_size=1)(delayed(job)() for job in jobs)
    rows = defaultdict(list)
    for name, found in zip(names, tqdm(results, "studies", len(jobs), disable=None), strict=True):
        rows[name] += found
    tables = {name: pd.DataFrame(found) for name, found in rows.items()}
    for name, table in tables.items():
        write_table(options.out / f"{name}.csv", table)
    draw_slides(options.out, tables)
    draw_located_anomaly(options.out / "located_anomaly", options.quick)
    print(f"Figures and their data are in {options.out}")


if __name__ == "__main__":
    with one_line_errors("reproduce_slides"):
        main()
