"""Training `double`: our settings beside a plain eager loop, in CPU seconds on one thread.

The plain loop is Algorithm 2 untuned: two hidden layers of 128 on the raw window, torch's Adam, batches of 128.
It is scored after every iteration and credited with its best, which a real user could not know.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from hdem_cli import resources
from hdem_cli.experiments.experiment import run_method
from hdem_cli.experiments.score import Truth
from hdem_cli.experiments.system import System
from hdem_cli.experiments.withhold import Sensors, withhold
from hdem_cli.measurements.types import Array, Measurements
from hdem_cli.recovery.deep.noise import estimate_noise, sensor_variance
from hdem_cli.recovery.interface import Method, OnIteration
from hdem_cli.recovery.regression.fitted import Regressed
from hdem_cli.recovery.regression.inputs import Windows, standardise
from hdem_cli.recovery.regression.scans import match_scans
from hdem_cli.report.tables import as_text, write_formats

WINDOW, WIDTH, BATCH, FIRST_STEPS, ITERATIONS, STEPS = 20, 128, 128, 300, 10, 150


@dataclass(frozen=True)
class PlainEagerLoop:
    seed: int

    def fit(
        self, measurements: Measurements, network: object = None, on_iteration: OnIteration | None = None
    ) -> Regressed:
        pmu, scans = measurements.pmu, match_scans(measurements)
        windows = Windows(standardise(pmu.values).astype(np.float32), pmu.records, WINDOW)
        inputs = torch.from_numpy(windows(np.arange(len(pmu.time)))).flatten(1)
        torch.manual_seed(self.seed)
        hidden = [nn.Linear(inputs.shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()]
        model = nn.Sequential(*hidden, nn.Linear(WIDTH, len(scans.level)))
        optimiser, rng = torch.optim.Adam(model.parameters()), np.random.default_rng(self.seed)
        scanned, values = torch.from_numpy(scans.frames), scans.readings.value
        labels, cleaned = torch.zeros(len(inputs), len(scans.level)), values
        for iteration in range(ITERATIONS + 1):
            if iteration:
                labels = model(inputs).detach()
                residuals = values - labels[scanned].numpy()[scans.row, scans.readings.channel]
                sensor = sensor_variance(residuals, scans.counts)[scans.readings.channel]
                cleaned = values - estimate_noise(residuals, sensor, 3, rng)
            labels[scanned] = torch.from_numpy(scans.table(np.arange(len(scanned)), cleaned))
            for _ in range(STEPS if iteration else FIRST_STEPS):
                batch = scanned[torch.randint(len(scanned), (BATCH,))]
                if iteration:
                    batch[BATCH // 2 :] = torch.randint(len(inputs), (BATCH // 2,))
                optimiser.zero_grad()
                nn.functional.mse_loss(model(inputs[batch]), labels[batch]).backward()
                optimiser.step()
            fitted = Regressed(measurements, pmu.values, scans, _regression(deepcopy(model), inputs))
            if on_iteration:
                on_iteration(fitted)
        return fitted


def _regression(model: nn.Module, inputs: torch.Tensor) -> Callable[[Array], Array]:
    return lambda frames: model(inputs[frames]).detach().numpy()


@dataclass
class Timed:
    """Notes the CPU seconds that a method has spent by each iteration, without those spent scoring it."""

    method: Method
    seconds: list[float]

    def fit(self, measurements: Measurements, network: None, on_iteration: OnIteration) -> object:
        fits, started = [], time.process_time()
        fitted = self.method.fit(measurements, network, lambda fit: fits.append((fit, time.process_time() - started)))
        for fit, seconds in fits:
            self.seconds.append(seconds)
            on_iteration(fit)
        return fitted


def compare(system: str, seeds: int) -> Iterator[dict[str, object]]:
    event_set = System(f"bundled:{system}.h5", None).event_set
    truths = [Truth(event_set, withhold(event_set, Sensors(0.05, 25, 0.5, "random", seed))) for seed in range(seeds)]
    builders = {"plain eager loop": PlainEagerLoop, "hdem": lambda seed: resources.load("method", "double", seed=seed)}
    target = None
    for name, build in builders.items():
        timed = [Timed(build(seed), []) for seed in range(seeds)]
        runs = (run_method(method, truth, "pooled") for method, truth in zip(timed, truths, strict=True))
        mse = np.mean([run.mse_by_iteration for run in runs], axis=0)
        seconds = np.median([method.seconds for method in timed], axis=0)
        target = target or mse.min()
        reached = min(seconds[mse <= target], default=np.nan)
        figures = {"final MSE": mse[-1], "best MSE": mse.min(), "seconds": seconds[-1]}
        yield {"system": system, "training": name} | figures | {"seconds to the plain loop's best": reached}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("outputs/bench"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        table = pd.DataFrame(row for system in resources.choices("system") for row in compare(system, options.seeds))
    write_formats(options.out / "training", table, f"25 dB, {options.seeds} seeds; CPU seconds on one thread")
    print(as_text(table))


if __name__ == "__main__":
    main()
