"""The runs behind the paper's figures, tables and claims, as overrides of `hdem run` and `hdem classify`."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

SYSTEMS = ("200bus", "500bus")
NOISY = 25
TABLE_SNRS = (NOISY, 15, 10)
PAPER_METHODS = ("double", "em1", "em_lr", "em0", "dnn")
MERGED_BY = "double"  # the method behind the merged data of Fig. 9
# Ours, and given more than the paper's methods use: each bus's own neighbouring scans, and for `network` the case.
INFORMED_METHODS = ("fusion", "network")

# label: overrides
VARIANTS: dict[str, dict[str, Any]] = {
    **{name: {"method": name} for name in (*PAPER_METHODS, "knn", "bagged_lr", "interp", *INFORMED_METHODS)},
    "ridge": {
        "method": "bagged_lr",
        "method.bags": 1,
        "method.components": 1000,
        "method.whitening": 0,
        "method.penalty": 0.01,
    },
    "centred": {"method": "double", "net": "centred"},
}

# Twenty scans are one batch, and need few steps. `scripts/tune.py --fit per_event` chose the rest.
PER_EVENT_STEPS = {"first_steps": 40, "iterations": 4, "steps": 10}
_KEYS = ("components", "whitening", "penalty", "learning_rate", "hidden", "focus", "prediction_weight")
_TUNED: dict[str, tuple[Any, ...]] = {
    "double": (32, 0.0, 0.034, 0.024, [96], 4.9, 1.6),
    "em1": (32, 0.0, 0.031, 0.0082, [96], 2.7, 0.055),
    "em_lr": (32, 0.0, 0.034, 0.024, None, 4.9, 1.6),
    "em0": (32, 0.0, 0.031, 0.0082, [96], None, 0.055),
    "dnn": (32, 0.0, 0.034, 0.024, [96], 4.9, None),
}
PER_EVENT_SETTINGS = {
    name: {key: value for key, value in zip(_KEYS, values, strict=True) if value is not None}
    for name, values in _TUNED.items()
}


@dataclass(frozen=True)
class Plan:
    seeds: int
    per_event_seeds: int
    per_event_systems: tuple[str, ...]
    other_snrs: tuple[int | None, ...]  # for the methods that are not the paper's five
    classify_repeats: int

    def runs(self) -> list[list[str]]:
        """A system at a time, so that each worker reads a set once."""
        jobs = []
        for system in SYSTEMS:
            for (label, variant), seed in product(VARIANTS.items(), range(self.seeds)):
                snrs = (None, *TABLE_SNRS) if label in PAPER_METHODS else self.other_snrs
                named = variant if label == variant["method"] else variant | {"label": label}
                jobs += [named | {"system": system, "snr": snr, "seed": seed} for snr in snrs]
            seeds = range(self.per_event_seeds if system in self.per_event_systems else 0)
            for method, seed, snr in product(PAPER_METHODS, seeds, (None, NOISY)):
                own = {f"method.{key}": value for key, value in (PER_EVENT_STEPS | PER_EVENT_SETTINGS[method]).items()}
                jobs.append({"method": method, "fit": "per_event", "system": system, "snr": snr, "seed": seed} | own)
        return [_overrides(job | {"figures": False}) for job in jobs]

    def classifications(self) -> list[list[str]]:
        common = {"repeats": self.classify_repeats, "figures": False}
        merges = [(MERGED_BY, None), *product((MERGED_BY, *INFORMED_METHODS), [NOISY])]
        return [
            _overrides(common | {"method": method, "system": system, "snr": snr, "seed": seed})
            for system, (method, snr), seed in product(SYSTEMS, merges, range(self.seeds))
        ]


FULL = Plan(5, per_event_seeds=2, per_event_systems=SYSTEMS, other_snrs=(None, *TABLE_SNRS), classify_repeats=5)
QUICK = Plan(1, per_event_seeds=1, per_event_systems=SYSTEMS[:1], other_snrs=(NOISY,), classify_repeats=1)


def _overrides(job: Mapping[str, Any]) -> list[str]:
    return [f"{key}={'null' if value is None else value}".replace(" ", "") for key, value in job.items()]
