"""`hdem run` and `hdem report`, end to end."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hdem_cli.commands.cli import main
from hdem_cli.experiments.event_set import write_event_set
from hdem_cli.experiments.system import System

SHORT = ["method.first_steps=10", "method.iterations=2", "method.steps=3"]
OWN_METHOD = """
from dataclasses import dataclass

from hdem_cli import resources
from hdem_cli.measurements.types import Measurements


@dataclass(frozen=True)
class Sparse:
    every: int

    def fit(self, measurements, network=None, on_iteration=None):
        kept = measurements.scada.select(slice(None, None, self.every))
        return resources.load("method", "interp").fit(Measurements(measurements.pmu, kept))
"""


@pytest.fixture(scope="module")
def small_set(tmp_path_factory):
    whole = System("bundled:200bus.h5", None).event_set
    path = tmp_path_factory.mktemp("set") / "small.h5"
    write_event_set(path, replace(whole, vm=whole.vm[:6, :240], events=whole.events[:6]))
    return path


@pytest.fixture
def run(small_set, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(small_set, "small.h5")

    def run(folder, *words):
        main(["run", "system.events=small.h5", "figures=false", f"hydra.run.dir={folder}", *words])
        return json.loads((tmp_path / folder / "metrics.json").read_text())

    return run


def test_a_run_prints_its_result_and_leaves_metrics_and_figures(run, capsys):
    metrics = run("one", "method=double", "window=5", "net=centred", "seed=3", "figures=true", *SHORT)
    assert f"{metrics['mse']:.3g}" in capsys.readouterr().out
    names = {path.name for path in Path("one").iterdir()}
    assert names == {"config.yaml", "metrics.json", "mse_by_iteration.png", "voltages.png"}
    assert [metrics["method"][key] for key in ("window", "net", "seed")] == [5, "centred", 3]
    assert len(metrics["mse_by_iteration"]) == 3
    assert metrics["mse"] == metrics["mse_by_iteration"][-1] == pytest.approx(np.mean(metrics["mse_by_event"]))
    by_kind = pd.Series(metrics["mse_by_event"]).groupby(metrics["event_kinds"]).mean().to_dict()
    assert metrics["mse_by_kind"] == pytest.approx(by_kind)


def test_a_sweep_prints_the_snr_table_with_the_numbers_of_single_runs(run, capsys):
    alone = run("alone", "method=em0", "snr=10", *SHORT)
    sweep = ["snr=null,10", "method=double,em0", "window=7", "hydra.sweep.dir=sweep", *SHORT]
    main(["run", "-m", "system.events=small.h5", "figures=false", *sweep])
    table = pd.read_csv("sweep/report/mse.csv", index_col="snr")
    assert table.index.tolist() == ["clean", "10 dB"]
    assert table.loc["10 dB", "em0"] == pytest.approx(alone["mse"], rel=1e-11)
    assert f"{table.loc['clean', 'double']:.3g}" in capsys.readouterr().out


def test_a_researcher_compares_her_own_method_with_a_baseline(run, capsys):
    Path("mine/method").mkdir(parents=True)
    Path("mine/sparse_scans.py").write_text(OWN_METHOD)
    Path("mine/method/sparse.yaml").write_text("_target_: sparse_scans.Sparse\nevery: 8\n")
    base = [run(f"runs/interp{seed}", "method=interp", f"seed={seed}")["mse"] for seed in (0, 1)]
    own = run("runs/own", "--config-dir", "mine", "method=sparse", "seed=1")["mse"]
    run("runs/same", "--config-dir", "mine", "method=sparse", "method.every=1", "seed=1")
    Path("runs/metrics.json").write_text('{"from": "another program"}')
    main(["report", "runs", "baseline=interp"])
    compared = pd.read_csv("runs/report/comparison.csv").query("kind == 'all'").set_index("method")
    assert compared.difference.to_dict() == pytest.approx({"sparse every=8": own - base[1], "sparse every=1": 0})
    assert compared.verdict["sparse every=1"] == "inconclusive"
    assert "1 to 2" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="baseline=em1 is not allowed; use one of interp, sparse every=1"):
        main(["report", "runs", "baseline=em1"])


def test_greedy_placement_is_the_same_for_every_seed(run):
    sites = [run(f"at{seed}", "method=interp", "placement=greedy", f"seed={seed}")["pmu_buses"] for seed in (0, 1)]
    assert sites[0] == sites[1] != run("drawn", "method=interp")["pmu_buses"]
    assert len(sites[0]) == 10


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("penetration=0", "penetration=0 is not allowed; use a number above 0 and below 1"),
        ("penetration=0.001", "penetration=0.001 is not allowed; use a share from 0.005 to 0.995"),
        ("window=0", "window=0 is not allowed; use a whole number"),
        ("method=interp window=2.5", "window=2.5 is not allowed"),
        ("method=doubel", "method=doubel is unknown; choose from .*double"),
        ("snr=loud", "snr=loud is not allowed"),
        ("scada_period=60", "scada_period=60 is not allowed; use 0.0333 to 4 seconds"),
        ("fit=each", "fit=each is not allowed; use one of pooled, per_event"),
        ("net=centered", "net=centered is not allowed; use one of plain, centred"),
        ("method.hidden=64", r"method.hidden=64 is not allowed; use a list"),
        ("system.events=absent.h5", "absent.h5: no such file"),
        ("system=500bus placement=greedy", "placement=greedy needs the power-flow case of small.h5"),
    ],
)
def test_an_impossible_setting_gets_one_line_and_leaves_no_folder(run, words, message):
    with pytest.raises(SystemExit, match=message) as refusal:
        run("refused", *words.split())
    assert "\n" not in str(refusal.value)
    assert not Path("refused").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "holds no results"), ("{", "is damaged"), ('{"format": "hdem run", "format_version": 99}', "upgrade hdem")],
)
def test_a_folder_that_cannot_be_reported_on_is_named(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    if content:
        Path("runs/metrics.json").write_text(content)
    with pytest.raises(SystemExit, match=message):
        main(["report", "runs"])
