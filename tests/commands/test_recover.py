import subprocess
import sys

import pandas as pd
import pytest

from hdem_cli.commands.cli import main
from hdem_cli.experiments.event_set import read_event_set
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


def test_the_case_locates_the_example_fault_and_its_calibration_is_reused(tmp_path):
    main(["recover", "network=example", "check=false", "buses=[7,8]", "hydra.run.dir=run"])
    first = pd.read_csv(tmp_path / "run/events.csv").iloc[0]
    assert "bus 8" in first[["place_1", "place_2", "place_3"]].tolist() and first["probability_1"] < 0.9
    saved = (tmp_path / "run/calibration.h5").read_bytes()

    (tmp_path / "known.csv").write_text("time,place\n1.9,bus 8\n")
    known = ["faults=known.csv", "calibration=run/calibration.h5", "overwrite=true"]
    main(["recover", "network=example", "check=false", "buses=8", *known, "hydra.run.dir=run"])
    assert pd.read_csv(tmp_path / "run/events.csv").iloc[0][["place_1", "probability_1"]].tolist() == ["bus 8", 1]
    truth = read_event_set(DATA / "200bus.h5").vm[0, :, 7].min()
    assert pd.read_csv(tmp_path / "run/sags.csv")["lowest_pu"][0] == pytest.approx(truth, abs=0.05)
    assert (tmp_path / "run/calibration.h5").read_bytes() == saved and (tmp_path / "run/calibration-2.h5").exists()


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
