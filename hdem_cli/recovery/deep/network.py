"""The network from a window of PMU frames to the SCADA buses."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdem_cli.measurements.types import Array


class Perceptron(nn.Module):
    """The paper's network: ReLU layers on the flattened window. With no hidden layer it is a linear regression.

    The first layer's weights are stored as a product, one gain for each frame times the rest. That is the same set
    of functions, but under a weight penalty the gains move to the frames that matter, where the penalty alone would
    spread the weights over all of them. They start equal: nothing tells this network where the centre is.
    """

    def __init__(self, window: int, sizes: list[int], penalty: float, focus: float, rng: np.random.Generator) -> None:
        """`sizes` are those of one frame, each hidden layer and the output; `focus` is how fast the gains learn."""
        super().__init__()
        shapes = [(after, before) for before, after in pairwise([window * sizes[0], *sizes[1:]])]
        hidden = [rng.standard_normal(shape) / np.sqrt(shape[1]) for shape in shapes[:-1]]
        # An output layer of zeros starts from each bus's mean, and leaves no random function behind.
        self.weights = nn.ParameterList(_parameter(values) for values in [*hidden, np.zeros(shapes[-1])])
        self.biases = nn.ParameterList(_parameter(np.zeros(shape[0])) for shape in shapes)
        self.frame_scores = _parameter(np.zeros((window, 1)))
        self.penalty, self.focus = penalty, focus
        # Indexing a ParameterList takes longer than a small layer does.
        self.layers = list(zip(self.weights, self.biases, strict=True))

    def frame_gains(self) -> Tensor:
        return torch.softmax(self.focus * self.frame_scores, dim=0)

    def penalties(self) -> list[tuple[Tensor, float]]:
        """Each penalised weight with its factor. The loss is a mean over buses, so the output layer's is too."""
        *hidden, output = self.weights
        return [*((weight, self.penalty) for weight in hidden), (output, self.penalty / len(output))]

    def forward(self, windows: Tensor) -> Tensor:
        """(frames, window, signals) -> (frames, buses)"""
        values = (windows * self.frame_gains()).flatten(1)
        for weight, bias in self.layers[:-1]:
            values = torch.relu(functional.linear(values, weight, bias))
        return functional.linear(values, *self.layers[-1])


class CentredPerceptron(Perceptron):
    """Ours: the off-centre frames are scaled down, and a linear path runs from the centre frame to the output."""

    def __init__(
        self,
        window: int,
        sizes: list[int],
        penalty: float,
        off_centre: float,
        path_penalty: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(window, sizes, penalty, 0.0, rng)
        self.centre = window // 2
        gains = np.where(np.arange(window)[:, None] == self.centre, 1.0, off_centre)
        self.frame_scores = _parameter(gains, is_learnt=False)
        self.path = _parameter(np.zeros((sizes[-1], sizes[0])))
        self.path_penalty = path_penalty

    def frame_gains(self) -> Tensor:
        return self.frame_scores

    def penalties(self) -> list[tuple[Tensor, float]]:
        return [*super().penalties(), (self.path, self.path_penalty / len(self.path))]

    def forward(self, windows: Tensor) -> Tensor:
        return torch.addmm(super().forward(windows), windows[:, self.centre], self.path.T)


def _parameter(values: Array, is_learnt: bool = True) -> nn.Parameter:
    return nn.Parameter(torch.tensor(values, dtype=torch.float32), requires_grad=is_learnt)
