"""`hdem monitor`, end to end."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hdem_cli
from hdem_cli.commands.cli import main
from hdem_cli.experiments.swing_bed import SwingBed
from hdem_cli.grid.case import read_case

CASE = Path(__file__).parents[1] / "identification/triangle.m"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(series, path, start):
    """As a PMU reports: dates, degrees that wrap, and hertz."""
    angles = np.degrees(series.values[:, :4] + 0.1 * series.time[:, None])
    table = pd.DataFrame(np.hstack([(angles + 180) % 360 - 180, 60 + (series.values[:, 4:] + 0.1) / (2 * np.pi)]))
    table.columns = [f"{name} ({'deg' if 'angle' in name else 'Hz'})" for name in series.channels]
    table.set_axis(pd.Timestamp(start) + pd.to_timedelta(series.time, "s")).rename_axis("time").to_csv(path)


def test_users_files_from_identify_to_alarm(capsys):
    bed = SwingBed(read_case(CASE), drift=0.05, rate=30)
    export(bed.record(300).series, "old.csv", "2026-03-01 08:00")
    export(bed.record(120, 1, bed.anomaly("line", 62, where="1-3", size=0.3)).series, "new.csv", "2026-03-02 09:00")
    main(["identify", "data=old.csv", f"network={CASE}", "out=fitted", "plots=false"])
    command = ["monitor", "model=fitted/model.h5", "data=new.csv", "out=watched", "plots=false"]
    main(command)
    first = pd.read_csv("watched/alarms.csv").iloc[0]
    assert (first["kind"], first["where"], first["start"][:19]) == ("line", "1-3", "2026-03-02 09:01:01")
    assert first["size"] == pytest.approx(-0.3, abs=0.06)
    assert list(pd.read_csv("watched/evidence.csv")["alarm"]) == [False] * 6 + [True] * 6
    assert "1. line 1-3, susceptance -" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="overwrite=true"):
        main(command)
    assert hdem_cli.monitor("fitted/model.h5", pd.read_csv("old.csv")).alarms.empty


def test_test_bed_needs_no_files(capsys):
    main(["monitor", f"network={CASE}", "anomaly=stuck", "where=2", "duration=60", "out=watched"])
    assert "1. stuck sensor at 2" in capsys.readouterr().out
    assert Path("watched/monitor.png").stat().st_size > 20_000


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data=absent.csv", "absent.csv"),
        ("model=absent.h5", "give both model="),
        ("anomaly=lien", "anomaly=lien is not allowed"),
        ("where=1-5", "where=1-5 is not allowed"),
        ("false_alarms=0", "false_alarms=0 is not allowed"),
    ],
)
def test_bad_settings_get_one_line(setting, message):
    with pytest.raises(SystemExit, match=f"^hdem monitor: .*{message}.*$"):
        main(["monitor", setting])
