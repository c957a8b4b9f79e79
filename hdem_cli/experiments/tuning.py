"""Random search with successive halving. Every method gets the same number of fits and the same candidates."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Draw = Callable[[np.random.Generator], Any]


def log_uniform(low: float, high: float) -> Draw:
    return lambda rng: float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")


def one_of(*options: Any) -> Draw:
    return lambda rng: options[rng.integers(len(options))]


def draw_candidates(space: Mapping[str, Draw], count: int) -> list[dict[str, Any]]:
    """Each setting has a random stream of its own, so methods that share a setting try the same values of it."""
    streams = {key: np.random.default_rng(zlib.crc32(key.encode())) for key in space}
    return [{key: draw(streams[key]) for key, draw in space.items()} for _ in range(count)]


def search(
    candidates: Sequence[Mapping[str, Any]],
    errors: Callable[[Mapping[str, Any], int], Sequence[float]],
    rounds: Sequence[tuple[int, int]],
) -> pd.DataFrame:
    """Rank the candidates, best first. `errors(candidate, seed)` gives one MSE for each event set.

    Each round is (how many candidates stay in, how many seeds they have had by its end).
    A candidate's score is the geometric mean over sets of its mean over seeds, so that no set outweighs another.
    """
    results: list[list[Sequence[float]]] = [[] for _ in candidates]

    def score(index: int) -> float:
        return float(np.exp(np.log(np.nan_to_num(np.mean(results[index], axis=0), nan=np.inf)).mean()))

    ranking = list(range(len(candidates)))
    for survivors, seeds in rounds:
        for index in ranking[:survivors]:
            results[index] += [errors(candidates[index], seed) for seed in range(len(results[index]), seeds)]
        ranking[:survivors] = sorted(ranking[:survivors], key=score)
    rows = [
        {**candidates[index], "seeds": len(results[index]), "score": score(index)}
        | {f"mse_{number}": mse for number, mse in enumerate(np.mean(results[index], axis=0), 1)}
        for index in ranking
    ]
    return pd.DataFrame(rows, index=pd.Index(ranking, name="candidate"))
