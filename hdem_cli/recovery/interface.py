"""What a recovery method takes and gives. A method is a class whose fields are its settings."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from hdem_cli.measurements.types import Array, Measurements, Recovery

if TYPE_CHECKING:
    from hdem_cli.grid.calibration import Calibration
    from hdem_cli.grid.network import Network

BLOCK_VALUES = 2_000_000


@dataclass(frozen=True)
class Place:
    """A bus or a branch, by its index in the network."""

    is_branch: bool
    index: int


@dataclass(frozen=True)
class KnownFault:
    """A fault that a relay located."""

    time: float
    place: Place


@dataclass(frozen=True)
class Disturbance:
    start: float
    duration: float  # 0 for a step that lasts
    kind: str  # "fault", "line trip", "generator trip", "load change" or "step"
    places: tuple[tuple[Place, float], ...] = ()  # with their probabilities, likeliest first


@dataclass(frozen=True)
class SuspectBranch:
    """A branch whose impedance in the case disagrees with the data."""

    index: int
    impedance_ratio: float  # fitted over stated
    sigmas: float  # the disagreement, in standard errors


@dataclass(frozen=True)
class Learnt:
    """What a method found out beside the voltages."""

    noise: Mapping[str, float] = field(default_factory=dict)  # standard deviation by bus, in its own unit
    delay: float = 0.0  # seconds taken off every SCADA stamp
    one_per_unit: Mapping[str, float] = field(default_factory=dict)  # by bus, what it reads at 1 pu
    disturbances: tuple[Disturbance, ...] = ()
    suspect_branches: tuple[SuspectBranch, ...] = ()  # worst first
    calibration: "Calibration | None" = None
    warnings: tuple[str, ...] = ()


class Fitted(Protocol):
    @property
    def buses(self) -> tuple[str, ...]:
        """The measurements' buses in their order, then any that only the network knows (in pu)."""

    @property
    def learnt(self) -> Learnt: ...

    def predict(self, frames: slice) -> Recovery:
        """Every bus, PMU buses too, over any run of PMU frames. The result does not depend on where runs are cut."""


@runtime_checkable
class SelfChecking(Protocol):
    """A fit that can predict readings without themselves more cheaply than by fitting again."""

    def held_out(self) -> Array:
        """For each SCADA reading, its prediction with that scan withheld; NaN for those not checked."""


OnIteration = Callable[[Fitted], None]


class Method(Protocol):
    def fit(
        self, measurements: Measurements, network: "Network | None" = None, on_iteration: OnIteration | None = None
    ) -> Fitted:
        """Learn from the measurements. An iterative method hands its current fit to `on_iteration`."""


def predict_blocks(fitted: Fitted, frames: slice) -> Iterator[Recovery]:
    """Predict `frames` in blocks small enough to hold."""
    size = max(1, BLOCK_VALUES // len(fitted.buses))
    for start in range(frames.start, frames.stop, size):
        yield fitted.predict(slice(start, min(start + size, frames.stop)))
