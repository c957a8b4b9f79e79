"""Gradient steps on scans and predictions: the M step. The loss is

mean squared error on the scans + prediction_weight x that on the predictions + the network's weight penalties
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from hdem_cli.measurements.types import Array
from hdem_cli.recovery.deep.network import Perceptron
from hdem_cli.settings import require


@dataclass(frozen=True)
class Examples:
    windows: Array  # (rows, window, signals)
    targets: Array  # (rows, buses); NaN where a bus was not read
    weight: float | Array  # in the loss, of all rows or of each


class Trainer:
    """Adam, at a rate that holds for half of `total_steps` and then falls to zero.

    It calls torch's function for one step, as `torch.optim.Adam` takes longer to import than training does.
    """

    def __init__(self, network: Perceptron, rate: float, total_steps: int, batch: int, rng: np.random.Generator):
        self.network, self.rate, self.total_steps, self.batch, self.rng = network, rate, total_steps, batch, rng
        self.steps_taken = 0
        self.parameters: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        factors = dict(network.penalties())
        self.penalties = [factors.get(weight, 0.0) for weight in self.parameters]
        self.device = self.parameters[0].device
        self.means = [torch.zeros_like(weight) for weight in self.parameters]
        self.squares = [torch.zeros_like(weight) for weight in self.parameters]
        self.counts = [torch.zeros((), device=self.device) for _ in self.parameters]

    def train(self, groups: list[Examples], steps: int) -> None:
        """Each step takes one batch from every group."""
        batches, weights, first_row = [], [], 0
        for group in groups:
            rows, draws_per_step = self._draw_batches(group.windows, steps)
            batches.append(first_row + rows)
            known = ~np.isnan(group.targets)
            by_row = group.weight / (2 * known.sum() * draws_per_step)
            weights.append(known * by_row[:, None].astype(np.float32))
            first_row += len(group.windows)
        windows = self._tensor([group.windows for group in groups])
        targets = self._tensor([group.targets for group in groups]).nan_to_num_()
        weight = self._tensor(weights)
        for batch in torch.from_numpy(np.hstack(batches)).to(self.device):
            errors = self.network(windows.index_select(0, batch)) - targets.index_select(0, batch)
            self._step((errors * errors * weight.index_select(0, batch)).sum())

    def _draw_batches(self, windows: Array, steps: int) -> tuple[Array, Array]:
        """Each step's rows, and how often each row is expected in a step.

        A few rows in or near a fault carry most of the gradient. Drawn evenly they arrive as rare shocks, so they are
        drawn more often and weighted down to match: the same loss, in far fewer steps.
        """
        rows = len(windows)
        if rows <= self.batch:
            return np.tile(np.arange(rows), (steps, 1)), np.ones(rows)
        energy = np.square(windows).mean(axis=(1, 2), dtype=float) + np.finfo(np.float32).tiny
        expected = np.minimum(1, self.batch * (1 / rows + energy / energy.sum()) / 2)
        order = self.rng.permutation(rows)
        cumulative = np.cumsum(expected[order])
        spacing = cumulative[-1] / self.batch
        positions = (self.rng.random((steps, 1)) + np.arange(self.batch)) * spacing
        return order[np.searchsorted(cumulative[:-1], positions)], expected / spacing

    def _step(self, loss: Tensor) -> None:
        gradients = list(torch.autograd.grad(loss, self.parameters))
        rate = self.rate * min(1, 2 * (1 - self.steps_taken / self.total_steps))
        with torch.no_grad():
            for gradient, weight, penalty in zip(gradients, self.parameters, self.penalties, strict=True):
                if penalty:
                    gradient.add_(weight, alpha=penalty)
            adam(
                self.parameters,
                # The fused kernel reads each gradient in its weight's own memory order.
                [gradient.contiguous() for gradient in gradients],
                self.means,
                self.squares,
                [],
                self.counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
        self.steps_taken += 1

    def _tensor(self, parts: list[Array]) -> Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(self.device)


def choose_device(name: str) -> torch.device:
    has_gpu = name != "cpu" and torch.cuda.is_available()
    require("device", name, has_gpu or name != "cuda", "auto or cpu, as torch finds no GPU here")
    return torch.device("cuda" if has_gpu else "cpu")


@contextmanager
def small_matrices() -> Iterator[None]:
    """One thread: these products gain nothing from more, and the result then does not depend on the core count.

    Penalised weights of dead units decay into subnormal numbers, which are many times slower, so those are flushed.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
