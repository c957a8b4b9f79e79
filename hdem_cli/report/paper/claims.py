"""claims.md: every comparison behind each of the paper's claims, under a summary."""

import pandas as pd

from hdem_cli.experiments.claims import CLAIMS
from hdem_cli.experiments.comparison import ALL_KINDS
from hdem_cli.report.tables import as_markdown, noise_label

OPENING = """\
# The claims of the paper's Section IV

Each claim names a winner. A difference is the winner's error less the rival's, on the same seeds and events, so the
claim **holds** where its 95% interval lies below zero, **fails** where it lies above, and is otherwise
**inconclusive**. Intervals are percentile bootstraps over events and seeds, not adjusted for the number of
comparisons. The error is the MSE on withheld frames; for classification it is the share of events named wrongly,
averaged over the five classifiers. Every network is the paper's plain one."""


def summary_table(judged: pd.DataFrame) -> pd.DataFrame:
    """A row for each comparison and a column for each system and fit: the overall verdict, and the change in error."""
    overall = judged[judged.kind == ALL_KINDS]
    cells = pd.DataFrame(
        {
            "Claim": overall.claim,
            "Comparison": _comparisons(overall),
            "column": overall.system + ", " + overall.fit.str.replace("_", " "),
            "cell": overall.verdict + (overall.difference / overall.reference).map(" ({:+.1%})".format),
        }
    )
    table = cells.pivot_table("cell", ["Claim", "Comparison"], "column", aggfunc="first", sort=False)
    return table[sorted(table.columns, key=lambda column: ("per event" in column, column))].reset_index()


def claims_page(judged: pd.DataFrame) -> str:
    parts = [OPENING, "## Summary", "Over all events. In brackets, the difference as a share of the rival's error."]
    parts.append(as_markdown(summary_table(judged)))
    for claim in CLAIMS:
        own = judged[judged.claim == claim.name]
        details = pd.DataFrame(
            {
                "Comparison": _comparisons(own),
                "System": own.system,
                "Fit": own.fit.str.replace("_", " "),
                "Seeds": own.seeds,
                "Events": own.kind.str.replace("_", " "),
                "Winner": own.value,
                "Rival": own.reference,
                "Difference": own.difference,
                "95% from": own.low,
                "to": own.high,
                "Verdict": own.verdict,
            }
        )
        parts += [f"## {claim.name} (Section {claim.section})", as_markdown(details)]
    return "\n\n".join(parts) + "\n"


def _comparisons(judged: pd.DataFrame) -> pd.Series:
    return judged.winner + " against " + judged.rival + ", " + judged.snr.map(noise_label)
