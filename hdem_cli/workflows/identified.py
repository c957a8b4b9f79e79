"""What `identify` returns, and the files that it becomes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from hdem_cli.identification.interface import Model
from hdem_cli.identification.model_file import write_model
from hdem_cli.identification.modes import Modes
from hdem_cli.identification.spectrum import Spectrum
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.side_tables import write_table
from hdem_cli.report import model_tables
from hdem_cli.storage import write_text

METRICS_VERSION = 1
_TABLES = ("edges", "hidden_edges", "parameters", "injections", "modes", "shapes")
_FIGURES = ("modes", "edges", "parameters", "injections")
FILES = ("model.h5", "metrics.json", *(f"{name}.csv" for name in _TABLES), *(f"{name}.png" for name in _FIGURES))


@dataclass(frozen=True)
class Identified:
    estimator: str
    model: Model
    oscillations: Modes = field(repr=False)
    spectrum: Spectrum = field(repr=False)
    clock: Clock = field(repr=False)
    frames: int
    seconds: float  # that the fit took
    scores: Mapping[str, float] = field(default_factory=dict)  # against a test bed's truth; errors are in percent

    @property
    def edges(self) -> pd.DataFrame:
        return model_tables.edge_table(self.model.edges)

    @property
    def hidden_edges(self) -> pd.DataFrame | None:
        return None if self.model.hidden_edges is None else model_tables.edge_table(self.model.hidden_edges)

    @property
    def parameters(self) -> pd.DataFrame | None:
        return model_tables.parameter_table(self.model)

    @property
    def injections(self) -> pd.DataFrame | None:
        table = model_tables.injection_table(self.model)
        return None if table is None else table.assign(time=self.clock.stamps(table["time"].to_numpy()))

    @property
    def modes(self) -> pd.DataFrame:
        return model_tables.mode_table(self.model, self.oscillations)

    @property
    def shapes(self) -> pd.DataFrame:
        return model_tables.shape_table(self.model, self.oscillations)

    def save(self, folder: str | Path, plots: bool = True) -> None:
        """Write the model, the tables, the plots and, last, `metrics.json`. An earlier result there is replaced."""
        folder = Path(folder).expanduser()
        write_model(folder / "model.h5", self.model)
        for name in FILES[1:]:  # so that none is left from another model
            (folder / name).unlink(missing_ok=True)
        for name in _TABLES:
            if (table := getattr(self, name)) is not None:
                write_table(folder / f"{name}.csv", table)
        if plots:
            self._draw(folder)
        model = self.model
        metrics = {"format_version": METRICS_VERSION, "estimator": self.estimator, **self.scores}
        metrics |= {"seconds": self.seconds, "frames": self.frames, "channels": len(model.channels)}
        metrics |= {"converged": bool(model.converged), "stationary": bool(model.stationary), "notes": model.notes}
        metrics["chosen"] = {"step": model.step, "drift_period": model.drift_period, **model.chosen}
        write_text(folder / "metrics.json", json.dumps(metrics, indent=2, default=float) + "\n")

    def _draw(self, folder: Path) -> None:
        from hdem_cli.report import model_figures

        model_figures.draw_modes(folder / "modes", self.model, self.oscillations, self.spectrum)
        if len(self.model.edges.weight):
            model_figures.draw_edges(folder / "edges", self.model)
        if (parameters := self.parameters) is not None:
            model_figures.draw_parameters(folder / "parameters", parameters)
        if (injections := model_tables.injection_table(self.model)) is not None:
            model_figures.draw_injections(folder / "injections", injections)
