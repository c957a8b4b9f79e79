"""`double`, `em1`, `em0`, `em_lr` and `dnn`: one network and one loop, differing by these settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tqdm import tqdm

from hdem_cli.measurements.types import Measurements
from hdem_cli.recovery.gaps import fill_gaps
from hdem_cli.recovery.interface import OnIteration
from hdem_cli.recovery.regression.fitted import Regressed
from hdem_cli.recovery.regression.inputs import Reduction, Windows
from hdem_cli.recovery.regression.scans import match_scans
from hdem_cli.settings import DEVICES, NETS, require, require_choice, require_number, require_whole

if TYPE_CHECKING:
    from hdem_cli.grid.network import Network

MAX_WINDOW = 1_000


@dataclass(frozen=True, kw_only=True)
class DeepEm(Reduction):
    """conf/method/double.yaml explains each setting."""

    window: int
    net: str
    hidden: Sequence[int]
    penalty: float
    focus: float
    off_centre: float
    path_penalty: float
    centred_penalty: float
    centred_whitening: float
    centred_components: int
    balance: float
    first_steps: int
    iterations: int
    steps: int
    batch: int
    learning_rate: float
    prediction_weight: float
    noise_components: int
    seed: int
    device: str

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("window", self.window, 1, MAX_WINDOW)
        require_choice("net", self.net, NETS)
        require_choice("device", self.device, DEVICES)
        require_whole("seed", self.seed, 0)
        require("method.hidden", self.hidden, isinstance(self.hidden, list | tuple), "a list of widths, as in [64,64]")
        for width in self.hidden:
            require_whole("method.hidden", width, 1, 4_096)
        for name in ("first_steps", "steps", "batch", "centred_components"):
            require_whole(f"method.{name}", getattr(self, name), 1)
        require_whole("method.iterations", self.iterations, 0)
        require_whole("method.noise_components", self.noise_components, 0, 10)
        for name in ("penalty", "focus", "off_centre", "path_penalty", "centred_penalty", "prediction_weight"):
            require_number(f"method.{name}", getattr(self, name), 0, 1e6)
        for name in ("centred_whitening", "balance"):
            require_number(f"method.{name}", getattr(self, name), 0, 1)
        require_number("method.learning_rate", self.learning_rate, 0, 1, strict=True)

    def fit(
        self, measurements: Measurements, network: "Network | None" = None, on_iteration: OnIteration | None = None
    ) -> Regressed:
        from hdem_cli.recovery.deep.loop import iterate

        pmu_values, scans = fill_gaps(measurements.pmu), match_scans(measurements)
        centred = Reduction(components=self.centred_components, whitening=self.centred_whitening)
        signals = (centred if self.net == "centred" else self).reduce(pmu_values)
        windows = Windows(signals, measurements.pmu.records, self.window)
        # A caller that listens to the iterations shows its own progress.
        hidden_bar = True if on_iteration else None
        iterations = iterate(self, windows, scans)
        for predictor, noise in tqdm(iterations, "training", self.iterations + 1, leave=False, disable=hidden_bar):
            fitted = Regressed(measurements, pmu_values, scans, predictor, noise)
            if on_iteration:
                on_iteration(fitted)
        return fitted


@dataclass(frozen=True, kw_only=True)
class OneFrameEm(DeepEm):
    """`em0`. It has no `window` setting, so a sweep over that key leaves it at one frame."""

    window: int = field(default=1, init=False)
    focus: float = field(default=0.0, init=False)
    off_centre: float = field(default=0.0, init=False)
