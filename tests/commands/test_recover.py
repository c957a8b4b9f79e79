import subprocess
import sys

import pandas as pd
import pytest

from hdem_cli.commands.cli import main
from hdem_cli.resources import DATA


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_example_runs_without_the_slow_libraries(tmp_path):
    code = "import sys; from hdem_cli.commands.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, "recover", "hydra.run.dir=run"], capture_output=True, text=True)
    assert "method=fusion" in done.stdout, done.stderr
    assert not {"torch", "sklearn", "matplotlib"} & set(done.stdout.split())
    assert pd.read_csv(tmp_path / "run/recovered.csv").shape == (2400, 1 + 2 * 200)
    assert pd.read_csv(tmp_path / "run/events.csv")["time"][0] == pytest.approx(1.86, abs=0.02)


def test_the_jobs_of_a_sweep_keep_their_outputs_apart(tmp_path):
    pmu = pd.read_csv(DATA / "example-pmu.csv")
    pmu[:600].to_csv("first.csv", index=False)
    pmu[1800:].to_csv("last.csv", index=False)
    words = ["pmu=first.csv,last.csv", f"scada={DATA / 'example-scada.csv'}", "out=all/${pmu}.parquet", "buses=8"]
    main(["recover", "-m", *words, "hydra.sweep.dir=sweep"])
    outputs = sorted((tmp_path / "all").iterdir())
    assert [pd.read_parquet(path)["time"][0] for path in outputs] == [0, 180]
    events = pd.read_csv(tmp_path / "sweep/events.csv")
    assert events[events["kind"] == "fault"]["time"].round(1).tolist() == [1.9, 182.4]


def test_one_file_alone_is_refused(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["recover", "pmu=pmu.csv"])
    assert "both pmu= and scada=" in f"{stop.value}{capsys.readouterr().err}"
