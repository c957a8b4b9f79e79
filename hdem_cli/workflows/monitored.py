"""What `monitor` returns, and the files that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from hdem_cli.experiments.swing_bed import Anomaly
from hdem_cli.identification.interface import Model
from hdem_cli.identification.monitor.alarms import Watch
from hdem_cli.measurements.clock import Clock
from hdem_cli.measurements.side_tables import write_table

FILES = ("alarms.csv", "evidence.csv", "monitor.png")
_TIMES = ("start", "raised", "end")


@dataclass(frozen=True)
class Monitored:
    model: Model = field(repr=False)
    watch: Watch = field(repr=False)
    clock: Clock = field(repr=False)
    notes: tuple[str, ...]
    anomaly: Anomaly | None = None  # a test bed's truth

    @property
    def alarms(self) -> pd.DataFrame:
        """A row for each suspect of each alarm, the likeliest first."""
        scan = self.watch.scan
        rows = [
            (
                number,
                alarm.start,
                alarm.raised,
                alarm.end,
                rank,
                scan.kind[suspect],
                scan.where[suspect],
                round(nats, 1),
                float(f"{size:.4g}"),
                scan.detail(suspect, size),
            )
            for number, alarm in enumerate(self.watch.alarms, start=1)
            for rank, (suspect, nats, size) in enumerate(zip(alarm.suspects, alarm.nats, alarm.size, strict=True), 1)
        ]
        return self._stamped(
            pd.DataFrame(rows, columns=["alarm", *_TIMES, "rank", "kind", "where", "evidence", "size", "detail"])
        )

    @property
    def evidence(self) -> pd.DataFrame:
        """A row for each window: the most evidence against any suspect of each kind."""
        scan = self.watch.scan
        most = {kind: np.round(nats.astype(float), 1) for kind, nats in scan.most_by_kind().items()}
        return self._stamped(pd.DataFrame({"start": scan.start, "end": scan.end, "alarm": self.watch.alarmed} | most))

    def _stamped(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(**{key: self.clock.stamps(table[key].to_numpy()) for key in _TIMES if key in table})

    def save(self, folder: str | Path, plots: bool = True) -> None:
        folder = Path(folder).expanduser()
        write_table(folder / "alarms.csv", self.alarms)
        write_table(folder / "evidence.csv", self.evidence)
        if plots:
            self.draw(folder / "monitor")
        else:
            (folder / "monitor.png").unlink(missing_ok=True)  # so that none is left from other data

    def draw(self, stem: Path, formats: Sequence[str] = ("png",)) -> None:
        from hdem_cli.report.anomaly_figure import draw_watch

        draw_watch(stem, self.model, self.watch, self.clock, self.anomaly, formats)
