"""`hdem identify`, end to end."""

import json
from pathlib import Path

import pandas as pd
import pytest

from hdem_cli.commands.cli import main
from hdem_cli.experiments.var_bed import VarBed
from hdem_cli.identification.model_file import read_model

CASE = Path(__file__).parents[1] / "identification/triangle.m"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_grid_is_simulated_fitted_and_scored(capsys):
    main(["identify", f"network={CASE}", "duration=60", "out=found"])
    metrics = json.loads(Path("found/metrics.json").read_text())
    assert metrics["estimator"] == "swing"
    assert metrics["susceptance_error"] < 5
    assert set(pd.read_csv("found/parameters.csv")["scale"]) == {"ratio to total inertia"}
    assert list(pd.read_csv("found/edges.csv")) == ["source", "target", "weight"]
    assert len(pd.read_csv("found/modes.csv")["damping_ratio"]) == 3
    assert {path.stem for path in Path("found").glob("*.png")} == {"modes", "edges", "parameters", "injections"}
    assert "It converged" in capsys.readouterr().out


def test_users_file_is_fitted_and_nothing_is_overwritten():
    names = ["=1+1", "$a", "b", "c"]
    pd.DataFrame(VarBed(4).record(2000).values, columns=names).rename_axis("time").to_csv("series.csv")
    command = ["identify", "data=series.csv", "out=found", "plots=false"]
    main(command)
    assert list(read_model(Path("found/model.h5")).channels) == names
    assert set(pd.read_csv("found/edges.csv")["source"]) == {"'=1+1", "$a", "b", "c"}
    before = Path("found/edges.csv").read_bytes()
    for more, message in (([], "overwrite=true"), (["overwrite=true", "graph=found/edges.csv"], "input")):
        with pytest.raises(SystemExit, match=message):
            main([*command, *more])
    assert Path("found/edges.csv").read_bytes() == before


def test_sweep_ends_with_a_table(capsys):
    main(["identify", "-m", "system=hubs", "estimator=l0,rank_l0", "seed=0,1", "plots=false", "hydra.sweep.dir=sweep"])
    table = pd.read_csv("sweep/sweep.csv")
    scores = table.groupby("estimator")["edge_f1"].mean()
    assert sorted(table["seed"]) == [0, 0, 1, 1]
    assert scores["l0"] < 0.8 < 0.97 < scores["rank_l0"]
    assert "rank_l0" in capsys.readouterr().out
