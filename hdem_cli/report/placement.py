"""The expected error against the number of new PMUs."""

from pathlib import Path

import pandas as pd
from matplotlib.ticker import MaxNLocator

from hdem_cli.report.style import BLUE, GREY, figure, literal

_MOST_LABELS = 20


def draw_placement(table: pd.DataFrame, stem: Path) -> None:
    """`table` is what `place` returns."""
    is_labelled = len(table) - 1 <= _MOST_LABELS
    with figure(stem, width=5, height=3) as drawn:
        axes = drawn.subplots()
        axes.plot("new_pmus", "random_error", "--", data=table, color=GREY, label="At random buses")
        label = "At the ranked buses" + (", as numbered" if is_labelled else "")
        axes.plot("new_pmus", "expected_error", "o-" if is_labelled else "-", data=table, color=BLUE, label=label)
        for row in table[1:].itertuples() if is_labelled else ():
            point = (row.new_pmus, row.expected_error)
            axes.annotate(literal(row.bus), point, (-1, -10), textcoords="offset points", ha="center", size=7)
        axes.set(xlabel="New PMUs", ylabel="Expected error (share of variance)", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
