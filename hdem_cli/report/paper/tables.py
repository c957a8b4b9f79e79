"""Tables I and II, with the paper's figures and ranking beside ours."""

from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.experiments.comparison import CLEAN
from hdem_cli.experiments.paper_plan import PAPER_METHODS, TABLE_SNRS
from hdem_cli.report.paper import names
from hdem_cli.report.tables import MISSING, noise_label, write_formats

# Ma, Li, Weng, Blasch and Zheng, "Hd-Deep-EM", Tables I and II: the MSE at 25, 15 and 10 dB.
PUBLISHED = {
    "200bus": {
        "double": (0.03914, 0.03923, 0.04035),
        "em1": (0.04874, 0.05045, 0.05765),
        "em_lr": (0.08002, 0.08204, 0.08234),
        "em0": (0.05214, 0.05426, 0.05987),
        "dnn": (0.05513, 0.05525, 0.05947),
    },
    "500bus": {
        "double": (0.17596, 0.17601, 0.17616),
        "em1": (0.17723, 0.17983, 0.18177),
        "em_lr": (0.21794, 0.21819, 0.22056),
        "em0": (0.17873, 0.18073, 0.18395),
        "dnn": (0.20601, 0.20730, 0.21049),
    },
}


def error_table(runs: pd.DataFrame, system: str) -> pd.DataFrame:
    """Ranks are among the paper's five methods, at each noise level."""
    means = runs[runs.system == system].pivot_table("mse", "method", "snr").reindex(columns=[CLEAN, *TABLE_SNRS])
    means = means.reindex([name for name in names.METHODS if name in means.index])
    published = pd.DataFrame(PUBLISHED[system], index=TABLE_SNRS).T
    columns = {"Method": means.index.to_series().map(names.METHODS)}
    columns |= {noise_label(snr).capitalize().replace("db", "dB"): means[snr] for snr in means.columns}
    columns["Rank"] = _ranks(means.reindex(index=PAPER_METHODS, columns=TABLE_SNRS))
    columns |= {f"Paper, {snr} dB": published[snr].map("{:.5f}".format) for snr in TABLE_SNRS}
    columns["Paper's rank"] = _ranks(published)
    return pd.DataFrame(columns).reindex(means.index)


def write_error_table(runs: pd.DataFrame, system: str, stem: Path) -> None:
    seeds = runs.seed.nunique()
    caption = (
        f"MSE on the {names.SYSTEMS[system]}, mean of {seeds} seed{'s' * (seeds > 1)}. Ranks are at 25, 15 and 10 dB. "
        "The paper does not state its scale, so compare ranks and not sizes. "
        "Fusion also uses each bus's neighbouring scans, and Network the power-flow case as well."
    )
    write_formats(stem, error_table(runs, system), caption)


def _ranks(errors: pd.DataFrame) -> pd.Series:
    return (
        errors.rank(method="min").map(lambda rank: MISSING if np.isnan(rank) else f"{rank:.0f}").agg(", ".join, axis=1)
    )
