"""The studies behind the figures on the slides' methods. Each job returns the rows of a table."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import expm, logm, solve_continuous_lyapunov

from hdem_cli import resources
from hdem_cli.errors import InputError
from hdem_cli.experiments.swing_bed import CASES, SwingBed
from hdem_cli.experiments.swing_score import score_swing
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.experiments.var_score import score_var
from hdem_cli.grid.case import read_case
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.identification.kalman import propagate
from hdem_cli.measurements.types import Array, Series

Rows = list[dict[str, Any]]
WANTED_F1 = 0.95
LATENT = ("sparse_low_rank", "rank_l0", "trajectory_glasso", "l1", "static_glasso", "lyapunov")
STEP_NODES, STEP_SAMPLES = 10, 5000
STEP_RATE, STEP_SECONDS, STEP_SMOOTHING = 32, 5000, 4  # frames a second, duration, and frames that a sensor averages


@dataclass(frozen=True)
class Plan:
    seeds: int
    nodes: tuple[int, ...]
    frames: tuple[int, ...]
    hidden: tuple[float, ...]
    hidden_buses: tuple[float, ...]
    grid_seconds: float

    def jobs(self) -> Iterator[tuple[str, Callable[[], Rows]]]:
        """Each job with the name of its table, the slowest first."""
        seeds = range(self.seeds)
        for share in reversed(self.hidden_buses):
            yield "hidden_buses", partial(hidden_buses, share, self.grid_seconds)
        for nodes in reversed(self.nodes):
            for estimator in ("l1", "l0", "least_squares"):
                # With many nodes, one graph's F1 is already an average over many edges.
                for seed in seeds[: max(400 // nodes, 1)]:
                    yield "samples_needed", partial(samples_needed, estimator, nodes, seed)
        for seed in seeds:
            for share in self.hidden:
                yield "hidden_nodes", partial(hidden_nodes, share, seed, restarts=min(self.seeds, 2))
            for frames in self.frames:
                yield "latent_f1", partial(latent_f1, frames, seed)
            yield "step_fixed_count", partial(step_with_fixed_count, seed)
            yield "step_fixed_duration", partial(step_with_fixed_duration, seed)


FULL = Plan(
    3, (25, 50, 100, 200, 400, 800), (300, 600, 1200, 3000, 10_000), (0, 0.1, 0.2, 0.3, 0.4), (0, 0.25, 0.5), 600
)
QUICK = Plan(1, (25, 50, 100), (300, 1000, 3000), (0, 0.1, 0.3), (0, 0.1), 60)


def _fit(name: str, series: Series, structure: Structure | None = None, **settings: Any) -> Model:
    return resources.load("estimator", name, **settings).fit(series, structure or Structure())


def samples_needed(estimator: str, nodes: int, seed: int) -> Rows:
    """The fewest frames that give `WANTED_F1`, by bisection to within 3%."""
    bed, too_few, enough = VarBed(nodes, seed), 200.0, 3200.0
    while enough > 1.05 * too_few:
        frames = round(math.sqrt(too_few * enough))
        try:
            is_enough = score_var(bed, _fit(estimator, bed.record(frames)))["edge_f1"] >= WANTED_F1
        except InputError:
            is_enough = False
        too_few, enough = (too_few, frames) if is_enough else (frames, enough)
    return [{"estimator": estimator, "nodes": nodes, "seed": seed, "frames": round(math.sqrt(too_few * enough))}]


def latent_f1(frames: int, seed: int) -> Rows:
    bed = VarBed(seed=seed, hubs=2)
    series = bed.record(frames)
    return [{"estimator": name, "frames": frames, "seed": seed} | score_var(bed, _fit(name, series)) for name in LATENT]


def hidden_nodes(share: float, seed: int, restarts: int) -> Rows:
    """EM's error is over every node. That of least squares is over the observed ones, which are all that it has."""
    bed = VarBed(seed=seed, hidden=share)
    series, structure = bed.record(10_000), Structure(bed.graph)
    models = {
        "em": _fit("em", series, structure, restarts=restarts),
        "least_squares": _fit("least_squares", series, structure),
    }
    return [
        {"estimator": name, "hidden": share, "seed": seed} | score_var(bed, model) for name, model in models.items()
    ]


def hidden_buses(share: float, seconds: float) -> Rows:
    bed = SwingBed(read_case(CASES["case39"]), hidden=share)
    recording = bed.record(seconds)
    scores = score_swing(bed, recording, _fit("swing", recording.series, bed.structure))
    return [{"hidden": share, "seconds": seconds} | scores]


def step_with_fixed_count(seed: int) -> Rows:
    """A short step then spans too little time, and over a long one the process forgets."""
    rows: Rows = []
    for step in np.geomspace(0.01, 3, 11):
        generator, states = _continuous_process(seed, step, STEP_SAMPLES)
        transition = _fit(
            "least_squares", _series(states, step), step=step, drift_period=0, sensor_noise=False, order=1
        ).transition
        estimates = {"matrix logarithm": logm(transition).real, "Euler": transition - np.eye(STEP_NODES)}
        for reading, estimate in estimates.items():
            rows.append({"reading": reading, "step": step, "seed": seed, "error": _percent(estimate / step, generator)})
    return rows


def step_with_fixed_duration(seed: int) -> Rows:
    """Sensors that filter what they read make the shortest steps wrong."""
    generator, states = _continuous_process(seed, 1 / STEP_RATE, STEP_RATE * STEP_SECONDS)
    smoothed = np.lib.stride_tricks.sliding_window_view(states, STEP_SMOOTHING, axis=0).mean(axis=2)
    series, rows = _series(smoothed, 1 / STEP_RATE), []
    for step in (None, *(2.0 ** np.arange(7) / STEP_RATE), 3.0):
        model = _fit("least_squares", series, step=step, order=1)
        error = _percent(logm(model.transition).real / model.step, generator)
        rows.append({"chosen": step is None, "step": model.step, "seed": seed, "error": error})
    return rows


def _continuous_process(seed: int, step: float, frames: int) -> tuple[Array, Array]:
    """The VAR bed's graph in continuous time: its generator, and exact samples from its stationary state."""
    generator = VarBed(STEP_NODES, seed).truth - np.eye(STEP_NODES)
    transition, covariance = expm(generator * step), solve_continuous_lyapunov(generator, -np.eye(STEP_NODES))
    noise = np.random.default_rng(seed).standard_normal((frames, STEP_NODES))
    inputs = noise @ np.linalg.cholesky(covariance - transition @ covariance @ transition.T).T
    inputs[0] = np.linalg.cholesky(covariance) @ noise[0]
    return generator, propagate(transition, inputs)


def _series(values: Array, step: float) -> Series:
    return Series(np.arange(len(values)) * step, values, VarBed(STEP_NODES).names, 1 / step)


def _percent(estimate: Array, truth: Array) -> float:
    return float(100 * np.linalg.norm(estimate - truth) / np.linalg.norm(truth))
