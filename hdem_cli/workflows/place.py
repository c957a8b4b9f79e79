"""Ranking the buses at which new PMUs would cut the expected error most."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.errors import InputError
from hdem_cli.grid.network import UNKNOWN, Network
from hdem_cli.grid.placement import confusion_of, disturbance_patterns, expected_errors, rank_sites
from hdem_cli.measurements.notes import first_few
from hdem_cli.measurements.types import Array
from hdem_cli.settings import require, require_whole
from hdem_cli.workflows.recover.knowledge import as_list, read_network

MOST_PMUS = 2000
_RANDOM_DRAWS = 10

Names = str | int | Sequence[str | int]


def place(
    network: str | Path,
    count: int = 10,
    existing: Names | None = None,
    *,
    candidates: Names | None = None,
    outages: str | Path | Sequence[str] | None = None,
) -> pd.DataFrame:
    """A row for each number of new PMUs, from 0: the bus that was added, and the error that is then left.

    `expected_error` is the share of the buses' variance, in faults and swings, that the PMUs leave unexplained.
    `random_error` is its mean with as many new PMUs at random candidates.
    """
    require_whole("count", count, 1, MOST_PMUS)
    grid = read_network(network, outages)
    installed = _buses(grid, "existing", [] if existing is None else existing)
    allowed = np.flatnonzero(~grid.buses.internal) if candidates is None else _buses(grid, "candidates", candidates)
    allowed = np.setdiff1d(allowed, installed)
    require("count", count, count <= len(allowed), f"at most {len(allowed)}, the candidate buses that have no PMU")

    patterns, rng = disturbance_patterns(grid), np.random.default_rng(0)
    sites = rank_sites(patterns, count, installed, allowed, confusion_of(grid))
    draws = [rng.choice(allowed, count, replace=False) for _ in range(_RANDOM_DRAWS)]
    greedy, *random = (expected_errors(patterns, np.r_[installed, new])[len(installed) :] for new in (sites, *draws))
    return pd.DataFrame(
        {
            "new_pmus": range(count + 1),
            "bus": ["", *(grid.buses.numbers[site] for site in sites)],
            "name": ["", *(grid.buses.names[site] for site in sites)],
            "kv": [np.nan, *grid.buses.base_kv[sites]],
            "expected_error": greedy.round(6),
            "random_error": np.mean(random, axis=0).round(6),
        }
    )


def _buses(network: Network, key: str, names: Names) -> Array:
    """A bus that the case has de-energised sees nothing, and is passed over."""
    listed = as_list(names)
    indices = network.find_buses(listed)
    if unknown := [name for name, index in zip(listed, indices, strict=True) if index == UNKNOWN]:
        raise InputError(f"{key}= names {first_few(unknown)}, which the case lacks; use its bus numbers")
    return np.unique(indices[indices >= 0])
