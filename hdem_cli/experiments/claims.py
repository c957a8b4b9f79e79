"""The claims of the paper's Section IV, each judged by a paired difference and its 95% interval."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hdem_cli.experiments.comparison import CLEAN, Difference, compare, differences

VERDICTS = {-1: "holds", 0: "inconclusive", 1: "fails"}


@dataclass(frozen=True)
class Claim:
    """That `winner` errs less than each rival, at the SNR given with it."""

    name: str
    section: str
    winner: str
    rivals: tuple[tuple[str, float], ...]


RECOVERY_CLAIMS = (
    Claim("Deep beats linear", "IV-C", "em1", (("em_lr", CLEAN),)),
    Claim("The window helps", "IV-D", "double", (("em0", CLEAN),)),
    Claim("EM helps", "IV-E", "em1", (("dnn", CLEAN),)),
    Claim(
        "Double resists noise",
        "IV-F, IV-G",
        "double",
        (("em1", 25), ("em1", 15), ("em1", 10), ("em_lr", 25), ("em0", 25), ("dnn", 25)),
    ),
)
CLASSIFICATION_CLAIM = Claim(
    "Merged data classifies best", "IV-H", "merged", (("pmu", CLEAN), ("scada", CLEAN), ("pmu", 25), ("scada", 25))
)
CLAIMS = (*RECOVERY_CLAIMS, CLASSIFICATION_CLAIM)


def judge(runs: pd.DataFrame, classifications: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim, rival, fit, system and kind of event."""
    return pd.DataFrame([*_judge_recovery(runs), *_judge_classification(classifications)])


def _judge_recovery(runs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for claim in RECOVERY_CLAIMS:
        for rival, snr in claim.rivals:
            for (system, fit), group in runs[runs.snr == snr].groupby(["system", "fit"], sort=False):
                for difference in compare(group, claim.winner, rival):
                    yield _row(claim, rival, snr, system, fit, difference)


def _judge_classification(results: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """The error is the share of events named wrongly, averaged over the classifiers."""
    claim = CLASSIFICATION_CLAIM
    for rival, snr in claim.rivals:
        for system, group in results[results.snr.fillna(CLEAN) == snr].groupby("system"):
            own, other = (
                1 - group[group.source == source].pivot_table("correct", "seed", "event").to_numpy()
                for source in (claim.winner, rival)
            )
            for difference in differences(own, other, np.array(group.groupby("event").kind.first())):
                yield _row(claim, rival, snr, system, "pooled", difference)


def _row(claim: Claim, rival: str, snr: float, system: str, fit: str, difference: Difference) -> dict[str, Any]:
    names = {"claim": claim.name, "winner": claim.winner, "rival": rival, "snr": snr, "system": system, "fit": fit}
    return names | asdict(difference) | {"verdict": VERDICTS[difference.sign]}
