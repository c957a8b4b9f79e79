"""Tables and figures from a folder of runs."""

from pathlib import Path

import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.experiments.comparison import ALL_KINDS, tabulate_runs
from hdem_cli.experiments.metrics import find_metrics
from hdem_cli.report import sweep
from hdem_cli.report.tables import as_text, write_formats
from hdem_cli.settings import require_choice


def report_runs(folder: Path, baseline: str | None = None, out: Path | None = None) -> str:
    """Write the report on every run under `folder`, and return its main tables as text."""
    runs = tabulate_runs(find_metrics(folder))
    out = out or folder / "report"
    compared = None if baseline is None else _compare(runs, baseline)

    table = sweep.snr_table(runs)
    caption = f"MSE on withheld frames, mean over seeds ({sweep.shared_conditions(runs)})"
    write_formats(out / "mse", table, caption)
    write_formats(out / "by_kind", sweep.kind_table(runs), f"{caption}, overall and by kind of event")
    sweep.draw_sweep(runs, out)
    parts = [caption, as_text(table)]
    if baseline is not None and compared is not None:
        caption = f"MSE less that of {baseline}, paired, with a 95% bootstrap interval over events and seeds"
        write_formats(out / "comparison", compared, caption)
        sweep.draw_baseline(compared, baseline, out / "comparison")
        parts += [caption, as_text(compared[compared.kind == ALL_KINDS].drop(columns="kind"))]
    return "\n\n".join([*parts, f"Tables and figures are in {out}"])


def _compare(runs: pd.DataFrame, baseline: str) -> pd.DataFrame:
    require_choice("baseline", baseline, sorted(runs.method.unique()))
    compared = sweep.baseline_table(runs, baseline)
    if compared.empty:
        raise InputError(f"no other method was run with the same settings and seed as {baseline}; run one, as with -m")
    return compared
