"""One table as text, Markdown, CSV and LaTeX."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.measurements.side_tables import write_table
from hdem_cli.storage import write_text

MISSING = "-"


def noise_label(snr: float) -> str:
    return "clean" if np.isinf(snr) else f"{snr:g} dB"


def as_text(table: pd.DataFrame) -> str:
    return _formatted(table).to_string(index=False)


def as_markdown(table: pd.DataFrame) -> str:
    cells = _formatted(table)
    rows = [[_escaped(str(cell)) for cell in row] for row in (cells.columns, *cells.to_numpy())]
    rows.insert(1, ["--:" if is_number else "---" for is_number in _numeric(table)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def write_formats(stem: Path, table: pd.DataFrame, caption: str) -> None:
    """Write `stem` as .md, .csv (with more digits) and .tex (for the booktabs package)."""
    write_text(stem.with_suffix(".md"), f"{_escaped(caption)}\n\n{as_markdown(table)}\n")
    write_table(stem.with_suffix(".csv"), table)
    styler = _formatted(table).style.hide().format(escape="latex").format_index(escape="latex", axis="columns")
    alignment = "".join("r" if is_number else "l" for is_number in _numeric(table))
    body = styler.to_latex(column_format=alignment, hrules=True)
    write_text(stem.with_suffix(".tex"), f"% {' '.join(caption.split())}\n{body}")


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]


def _formatted(table: pd.DataFrame) -> pd.DataFrame:
    def formatted(cell: object) -> str:
        if pd.isna(cell):
            return MISSING
        return f"{cell:#.3g}".rstrip(".") if isinstance(cell, float) else str(cell)

    return table.map(formatted)


def _escaped(text: str) -> str:
    return re.sub(r"([\\|<*`]|\](?=\())", r"\\\1", " ".join(text.split()))
