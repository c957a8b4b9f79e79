"""The paper's figures, tables and claims from finished runs, and their copies in the manual."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from PIL import Image

from hdem_cli.errors import InputError
from hdem_cli.experiments.claims import judge
from hdem_cli.experiments.comparison import CLEAN, tabulate_runs
from hdem_cli.experiments.metrics import Metrics
from hdem_cli.experiments.paper_plan import MERGED_BY, NOISY, SYSTEMS
from hdem_cli.experiments.system import System
from hdem_cli.measurements.side_tables import write_table
from hdem_cli.report.classification import accuracy_table, draw_classification
from hdem_cli.report.paper import names
from hdem_cli.report.paper.claims import claims_page, summary_table
from hdem_cli.report.paper.figures import draw_errors, draw_events
from hdem_cli.report.paper.tables import write_error_table
from hdem_cli.report.sweep import kind_table
from hdem_cli.report.tables import as_text, write_formats
from hdem_cli.resources import BUNDLED
from hdem_cli.storage import atomic, write_text

ERROR_FIGURES = {5: (SYSTEMS[0], CLEAN), 6: (SYSTEMS[1], CLEAN), 7: (SYSTEMS[0], NOISY), 8: (SYSTEMS[1], NOISY)}
MANUAL_PIXELS = 1_100
MANUAL_COLOURS = 256


def write_results(metrics: Sequence[Metrics], classifications: pd.DataFrame, folder: Path) -> str:
    """Return the verdicts as text."""
    runs = tabulate_runs(metrics)
    pooled = runs[runs.fit == "pooled"]
    first = pooled.metrics.iloc[0]
    draw_events(System(f"{BUNDLED}{first.conditions['system']}.h5", None).event_set, first.pmu_buses, folder / "fig4")
    for number, (system, snr) in ERROR_FIGURES.items():
        draw_errors(pooled[(pooled.system == system) & (pooled.snr == snr)], folder / f"fig{number}")
    is_ours = classifications.method != MERGED_BY
    named = classifications.replace({"system": names.SYSTEMS, "method": names.MERGERS})
    for stem, chosen in (("fig9", ~is_ours), ("fig9_ours", is_ours)):
        if chosen.any():
            draw_classification(named[chosen], folder / stem)
    write_formats(folder / "accuracy", accuracy_table(classifications), "Per cent of events named right")
    for number, system in enumerate(SYSTEMS, 1):
        write_error_table(pooled, system, folder / f"table{number}")
    write_formats(folder / "by_kind", kind_table(runs), "MSE overall and by kind of event, mean over seeds")

    judged = judge(runs, classifications[~is_ours])
    write_text(folder / "claims.md", claims_page(judged))
    write_table(folder / "claims.csv", judged)
    verdicts = summary_table(judged)
    caption = "Verdicts over all events. In brackets, the change in error against the rival's."
    write_formats(folder / "verdicts", verdicts, caption)
    return as_text(verdicts)


def copy_to_manual(folder: Path, page: Path) -> None:
    """Put small copies of the figures beside `page`, and each `NAME.md` between its `<!-- NAME -->` markers."""
    if not (folder / "claims.md").is_file():
        raise InputError(f"{folder} holds no results; run `make reproduce-figures` first")
    for path in sorted(folder.glob("fig*.png")):
        with Image.open(path) as image, atomic(page.parent / page.stem / path.name) as partial:
            image.thumbnail((MANUAL_PIXELS, MANUAL_PIXELS), Image.Resampling.LANCZOS)
            image.convert("RGB").quantize(MANUAL_COLOURS, Image.Quantize.MAXCOVERAGE).save(partial, optimize=True)

    def contents(name: str) -> str:
        return (folder / f"{name}.md").read_text(encoding="utf-8")

    write_text(page.parent / page.stem / "claims.md", contents("claims"))
    marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    write_text(page, marked.sub(lambda found: found[1] + contents(found[2]) + found[3], page.read_text("utf-8")))
