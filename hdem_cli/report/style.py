"""One look for every figure, and saving it whole or not at all.

with figure(folder / "errors", width=COLUMN) as drawn:    # writes errors.png and errors.pdf
    drawn.subplots().plot(...)
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

from hdem_cli.storage import atomic

# Widths in inches of one column and of the whole page of a two-column journal.
COLUMN = 3.5
PAGE = 7.16

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#8C8C8C"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

_SETTINGS: dict[Any, Any] = {
    "font.family": "STIXGeneral",  # ships with matplotlib, so figures are the same everywhere
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#E3E3E3",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


def styled() -> AbstractContextManager[None]:
    """The style alone, for a figure that is not saved to a file of its own."""
    return mpl.rc_context(_SETTINGS)


@contextmanager
def figure(
    stem: Path, width: float = COLUMN, height: float = 2.5, formats: Sequence[str] = ("png", "pdf")
) -> Iterator[Figure]:
    """Yield an empty figure, and save it as `stem` plus each extension once it is drawn."""
    with styled():
        drawn = Figure(figsize=(width, height))
        yield drawn
        for extension in formats:
            with atomic(stem.with_name(f"{stem.name}.{extension}")) as partial:
                drawn.savefig(partial)


def literal(text: str) -> str:
    """A user's text as a label: dollar signs would otherwise open a formula."""
    return text.replace("$", r"\$")
