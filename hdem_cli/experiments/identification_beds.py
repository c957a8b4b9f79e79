"""The simulated systems that `hdem identify` is scored on, behind one shape."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hdem_cli.errors import InputError
from hdem_cli.experiments.swing_bed import CASES, SwingBed
from hdem_cli.experiments.swing_score import score_swing
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.experiments.var_score import f1_score, score_var
from hdem_cli.grid.case import read_case
from hdem_cli.grid.network import Network
from hdem_cli.identification.interface import Model, Structure
from hdem_cli.measurements.types import Series
from hdem_cli.settings import require, require_choice

# The hubs, and the usual number of frames.
_VAR_SYSTEMS = {"var": (0, 10_000), "hubs": (2, 3000)}
_GRID_SECONDS = 600


@dataclass(frozen=True)
class Trial:
    """What an estimator is given, and the score that only the test bed can give."""

    series: Series
    structure: Structure
    score: Callable[[Model], dict[str, float]]


@dataclass(frozen=True)
class Bed:
    """The keys of `conf/identify.yaml` that describe a test bed."""

    system: str
    hidden: float
    duration: float | None
    seed: int
    known_graph: bool
    noise: float | None
    nodes: int
    drift: float
    uneven: float

    def __post_init__(self) -> None:
        require_choice("system", self.system, [*CASES, *_VAR_SYSTEMS])
        require("known_graph", self.known_graph, isinstance(self.known_graph, bool), "true or false")

    def trial(self, network: Network | None = None) -> Trial:
        """A `network` takes the place of the system's own case."""
        if self.system not in _VAR_SYSTEMS:
            return self._grid_trial(network or read_case(CASES[self.system]))
        if network is not None or self.drift or self.uneven != 1:
            raise InputError(f"network=, drift= and uneven= describe a grid, and system={self.system} is none")
        hubs, frames = _VAR_SYSTEMS[self.system]
        bed = VarBed(self.nodes, self.seed, self.hidden, hubs, noise=self.noise or 0.0)
        series = bed.record(frames if self.duration is None else self.duration)  # type: ignore[arg-type]
        return Trial(series, Structure(bed.graph if self.known_graph else None), lambda model: score_var(bed, model))

    def _grid_trial(self, network: Network) -> Trial:
        noise = 1.0 if self.noise is None else self.noise
        bed = SwingBed(network, self.seed, self.hidden, pmu_noise=noise, drift=self.drift, uneven=self.uneven)
        recording = bed.record(_GRID_SECONDS if self.duration is None else self.duration)
        angles = tuple(range(len(bed.observed)))
        structure = replace(bed.structure, angles=angles, network=network if self.known_graph else None)
        buses, graph = bed.graph.buses, bed.graph
        lines = {frozenset((buses[one], buses[other])) for one, other in zip(graph.source, graph.target, strict=True)}

        def score(model: Model) -> dict[str, float]:
            # An estimator that knows nothing of grids names channels, such as "12 angle", in place of buses.
            ends = zip(model.edges.source, model.edges.target, strict=True)
            found = {frozenset(name if name in buses else name.rsplit(" ", 1)[0] for name in pair) for pair in ends}
            found = {pair for pair in found if len(pair) == 2}
            return {"edge_f1": f1_score(found, lines)} | (score_swing(bed, recording, model) if found == lines else {})

        return Trial(recording.series, structure, score)
