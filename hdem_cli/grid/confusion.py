"""The error that comes of taking a fault for one at another place, because the PMUs see the two alike.

Each rival place is given the fault size that best fits the PMUs, and a weight by how well it then fits. The expected
error of the weighted mean is about half of the weighted squared distance from the true sag to the rivals'.
"""

import numpy as np

from hdem_cli.grid.faults import Faults, Places
from hdem_cli.grid.impedance import Elements, Impedance
from hdem_cli.grid.network import Network
from hdem_cli.measurements.types import Array

_REACTANCE, _REACTANCE_SPREAD = 0.03, 1.2  # a typical fault's, in pu, and the spread of its logarithm
# What the case gets wrong of a sag, as shares of the sag there, of its mean over the grid, and of the bus's usual one.
_MODEL_ERROR = (0.03, 0.004, 0.002)
_RIVALS = 24
_WORST_FAULTS = 150
_CHUNK = 100


class Confusion:
    """Faults at every bus and halfway along every line. Errors are shares of each bus's variance over them."""

    def __init__(self, network: Network) -> None:
        places = Places.of(network)
        places = places[(places.branch < 0) | (places.along == 0.5)]
        faults = Faults(Impedance(Elements(network)), places)
        # Flatter than the prior for locating: PMUs should also serve for the rarer places.
        self.prior = places.prior**0.5 / (places.prior**0.5).sum()
        self._own = abs(faults.own)
        self._depth = depth = faults.depth(np.full(len(self.prior), _REACTANCE))
        usual = np.sqrt(self.prior @ depth**2) + 1e-12
        local, overall, floor = np.square(_MODEL_ERROR)
        self._precision = 1 / (local * depth**2 + overall * (depth**2).mean(axis=1)[:, None] + floor * usual**2)
        scaled = depth * (~network.buses.internal / usual)
        self._gram = scaled @ scaled.T / network.size
        self._rivals, self._rivals_at = np.zeros((len(depth), 0), int), 0

    def gains(self, sites: list[int], candidates: Array) -> Array:
        """By how much a PMU at each candidate, beside those at `sites`, would cut the expected error."""
        if len(sites) >= 1.5 * self._rivals_at:
            self._rivals, self._rivals_at = self._find_rivals(sites), len(sites)
        every = np.arange(len(self.prior))
        seen, precision = self._depth[:, sites], self._precision[:, sites]
        sums = np.zeros((3, *self._rivals.shape))
        for rival, column in enumerate(self._rivals.T):
            sums[:, :, rival] = _products(seen, seen[column], precision).sum(axis=-1)
        errors = self.prior * self._errors(sums, every, self._rivals)
        worst = np.argsort(-errors)[:_WORST_FAULTS]
        rivals, gains = self._rivals[worst], np.zeros(len(candidates))
        for index, bus in enumerate(candidates):
            added = _products(
                self._depth[worst, bus, None], self._depth[rivals, bus], self._precision[worst, bus, None]
            )
            gains[index] = errors[worst].sum() - self.prior[worst] @ self._errors(sums[:, worst] + added, worst, rivals)
        return gains

    def _find_rivals(self, sites: list[int]) -> Array:
        """For each fault, itself and the places likeliest to be taken for it."""
        seen, every, rivals = self._depth[:, sites], np.arange(len(self.prior)), []
        for faults in np.array_split(every, 1 + len(every) // _CHUNK):
            precision = self._precision[faults[:, None], sites]
            weighted = precision * seen[faults]
            sums = ((weighted * seen[faults]).sum(axis=1)[:, None], weighted @ seen.T, precision @ (seen**2).T)
            weights = self._weigh(sums, every)[0]
            weights[np.arange(len(faults)), faults] = np.inf
            rivals.append(np.argpartition(-weights, min(_RIVALS, len(every)) - 1)[:, :_RIVALS])
        return np.vstack(rivals)

    def _weigh(self, sums: Array | tuple[Array, ...], rivals: Array) -> tuple[Array, Array]:
        """Each rival's weight, and the factor on its sag. A sag is nearly proportional to the fault's current."""
        true, cross, rival = sums
        own = self._own[rivals]
        reactance = np.maximum((own + _REACTANCE) * rival / np.maximum(cross, 1e-12) - own, 1e-3)
        size = (own + _REACTANCE) / (own + reactance)
        # The case's errors are in the rival's sag too, which doubles the variance.
        misfit = (true - 2 * size * cross + size**2 * rival) / 4
        surprise = 0.5 * (np.log(reactance / _REACTANCE) / _REACTANCE_SPREAD) ** 2
        return self.prior[rivals] * np.exp(-misfit - surprise) * (1 + own / reactance) + 1e-300, size

    def _errors(self, sums: Array, faults: Array, rivals: Array) -> Array:
        weights, size = self._weigh(sums, rivals)
        gram, squares = self._gram[faults[:, None], rivals], self._gram.diagonal()
        distance = squares[faults, None] - 2 * size * gram + size**2 * squares[rivals]
        return 0.5 * (weights * distance).sum(axis=1) / weights.sum(axis=1)


def _products(true: Array, rival: Array, precision: Array) -> Array:
    return np.array(np.broadcast_arrays(precision * true**2, precision * true * rival, precision * rival**2))
