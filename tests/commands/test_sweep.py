"""Sweeps of `hdem run` with a researcher's own method, kept outside the package."""

import json
import os
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pytest

from hdem_cli.commands import ledger
from hdem_cli.commands.cli import main
from hdem_cli.commands.sweep import run_sweep
from hdem_cli.experiments.event_set import EventSet, write_event_set
from hdem_cli.grid.event import Event

OWN_METHOD = """
import os, signal, time
from dataclasses import dataclass
from pathlib import Path

from hdem_cli import resources


@dataclass
class Moody:
    mood: str

    def fit(self, measurements, network=None, on_iteration=None):
        with open("calls.txt", "a") as calls:
            print(self.mood, os.getpid(), os.environ.get("OMP_NUM_THREADS"), file=calls)
        if not Path("cured").exists():
            if self.mood == "dies":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.mood == "raises":
                raise ZeroDivisionError("by design")
            if self.mood == "hangs":
                time.sleep(600)
        return resources.load("method", "interp").fit(measurements)
"""
COMMON = ["method=moody", "system.events=set.h5", "penetration=0.25", "figures=false"]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my lab, é/method").mkdir(parents=True)
    (tmp_path / "my lab, é/method/moody.yaml").write_text("_target_: moody.Moody\nmood: calm\n")
    (tmp_path / "my lab, é/moody.py").write_text(OWN_METHOD)
    write_events(tmp_path, seed=0)


def write_events(folder, seed):
    vm = np.random.default_rng(seed).normal(1, 0.01, (2, 60, 4))
    write_event_set(folder / "set.h5", EventSet(vm, tuple("1234"), 60.0, "toy", (Event("bus_fault", 0.2),) * 2))


def sweep(folder, moods, *options):
    jobs = [[*COMMON, f"method.mood={mood}"] for mood in moods]
    return run_sweep("run", jobs, ["hydra.sweep.dir=sweep", *options], folder / "my lab, é")


def take_calls(folder):
    path = folder / "calls.txt"
    calls = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    path.unlink(missing_ok=True)
    return calls


def test_failures_cost_only_themselves_and_a_second_run_does_only_them(tmp_path, capsys):
    words = ["run", *COMMON, "-m", "method.mood=calm,raises,dies,glad", "--config-dir", "my lab, é"]
    with pytest.raises(SystemExit, match="2 of the jobs failed"):
        main(words)
    printed = capsys.readouterr()
    assert "method.mood=raises: ZeroDivisionError: by design" in printed.err
    assert "method.mood=dies: its process was killed" in printed.err
    assert "MSE" in printed.out
    assert len(list(tmp_path.glob("outputs/run/sweep-*/*/metrics.json"))) == 2
    assert "Traceback" in next(tmp_path.glob("outputs/run/sweep-*/*raises*/log.txt")).read_text()
    assert [call[0] for call in take_calls(tmp_path)] == ["calm", "raises", "dies", "glad"]

    (tmp_path / "cured").touch()
    main(words)
    assert [call[0] for call in take_calls(tmp_path)] == ["raises", "dies"]
    assert "4 of 4 jobs done (2 from an earlier run)" in capsys.readouterr().err


def test_a_changed_input_is_run_again(tmp_path):
    def mse(outcome):
        return json.loads((outcome.done[0] / "metrics.json").read_text())["mse"]

    first = mse(sweep(tmp_path, ["calm"]))
    assert sweep(tmp_path, ["calm"]).reused == 1
    write_events(tmp_path, seed=1)
    assert mse(sweep(tmp_path, ["calm"])) != first


def test_the_fingerprint_follows_settings_folders_and_the_methods_code(tmp_path):
    sys.path.append(str(tmp_path))
    (tmp_path / "own_code.py").touch()
    (tmp_path / "exports").mkdir()
    settings = {
        "method": {"_target_": "own_code.Method"},
        "pmu": ["exports"],
        "scada": "*.csv",
        "out": "exports/out.h5",
    }
    seen = [ledger.fingerprint(settings), ledger.fingerprint(settings | {"seed": 1})]
    for name in ("own_code.py", "exports/new.txt", "scada.csv"):
        (tmp_path / name).write_text("pass")
        seen.append(ledger.fingerprint(settings))
    assert len(set(seen)) == 5
    (tmp_path / "exports/out.h5").touch()
    assert ledger.fingerprint(settings | {"overwrite": True}) == seen[-1]


@pytest.mark.parametrize(
    "options", [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
)
def test_parallel_launchers_outlive_a_killed_job_and_share_the_cores(tmp_path, monkeypatch, options):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    outcome = sweep(tmp_path, ["dies", "calm"], *options)
    assert [(folder / "metrics.json").exists() for folder in outcome.done] == [True]
    assert len(outcome.failed) == 1 and "mood=dies: its process was killed" in outcome.failed[0]
    threads = [int(call[2]) for call in take_calls(tmp_path) if call[0] == "calm"]
    assert threads and max(threads) <= max(1, joblib.cpu_count() // 2)


def test_ctrl_c_stops_the_workers_with_one_line(tmp_path):
    words = ["run", "-m", *COMMON, "method.mood=hangs", "-cd", "my lab, é", "hydra/launcher=joblib"]
    script = "import signal; signal.signal(2, signal.default_int_handler); import hdem_cli.commands.cli as c; c.main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, *words], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        while not (tmp_path / "calls.txt").exists() and process.poll() is None:
            time.sleep(0.05)
        with pytest.raises(ValueError, match="another sweep is running"):
            folder = next(tmp_path.glob("outputs/run/sweep-*"))
            sweep(tmp_path, ["calm"], f"hydra.sweep.dir={folder.relative_to(tmp_path)}")
        os.killpg(process.pid, signal.SIGINT)
        # The pipe closes only when the last worker has gone.
        assert process.communicate(timeout=120)[1] == "hdem run: stopped\n"
    assert process.returncode == 130
