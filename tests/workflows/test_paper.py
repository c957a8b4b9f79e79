"""The paper's figures, tables and verdicts, from made-up runs whose winners are known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from hdem_cli.commands.config import App, resolved
from hdem_cli.experiments.classify import CLASSIFIERS
from hdem_cli.experiments.metrics import Metrics
from hdem_cli.experiments.paper_plan import FULL, QUICK, SYSTEMS, VARIANTS
from hdem_cli.report import style
from hdem_cli.resources import build
from hdem_cli.settings import method_settings
from hdem_cli.workflows.paper import copy_to_manual, write_results

KINDS = ["bus_fault", "line_trip"] * 10
IS_FAULT = np.array(KINDS) == "bus_fault"
# Factors on the MSE of faults and of trips.
FACTORS = {
    "double": (1, 1),
    "em1": (1.1, 1.1),
    "em_lr": (0.5, 0.5),
    "em0": (0.9, 1.1),
    "dnn": (2, 2),
    "fusion": (0.1, 0.1),
}


def made_up(label, system, snr, seed):
    errors = np.where(IS_FAULT, *FACTORS[label]) * np.linspace(0.9, 1.1, 20)
    conditions = {"system": system, "penetration": 0.05, "placement": "random", "scada_period": 0.5}
    conditions |= {"scan_phase": "random", "fit": "pooled"}
    mse = errors.mean()
    scores = mse, 0.01, {}, [2 * mse, mse], errors.tolist(), KINDS
    return Metrics(label, seed, snr, conditions, {}, *scores, ["1", "2"], [], 1.0, 1.0, {})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    runs = [made_up(*run) for run in product(FACTORS, SYSTEMS, (None, 25, 15, 10), (0, 1))]
    accuracy = {"pmu": 0.9, "scada": 0.4, "merged": 0.7}
    classified = pd.DataFrame(
        {"system": "200bus", "method": "double", "snr": 25.0, "seed": 0, "source": source, "classifier": classifier}
        | {"event": event, "kind": KINDS[event], "correct": accuracy[source]}
        for source, classifier, event in product(accuracy, CLASSIFIERS, range(20))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(style._SETTINGS, "savefig.dpi", 40)
        write_results(runs, classified, folder)
    return folder


def test_verdicts_follow_the_errors_overall_and_by_kind(folder):
    judged = pd.read_csv(folder / "claims.csv").query("system == '200bus'")
    verdicts = judged.groupby(["winner", "rival", "kind"]).verdict.agg(set)
    assert verdicts["em1", "em_lr", "all"] == {"fails"}
    assert verdicts["em1", "dnn", "all"] == verdicts["double", "em1", "all"] == {"holds"}
    assert verdicts["double", "em0"].to_dict() == {
        "all": {"inconclusive"},
        "bus_fault": {"fails"},
        "line_trip": {"holds"},
    }
    assert (verdicts["merged", "pmu", "all"], verdicts["merged", "scada", "all"]) == ({"fails"}, {"holds"})
    assert (
        "| EM helps | em1 against dnn, clean | holds (-45.0%) | holds (-45.0%) |" in (folder / "claims.md").read_text()
    )


def test_tables_put_the_paper_s_figures_and_ranks_beside_ours(folder):
    table = pd.read_csv(folder / "table1.csv", index_col="Method")
    assert table.loc["EM + LR", ["25 dB", "Paper, 25 dB"]].tolist() == pytest.approx([0.5, 0.08002])
    assert table.loc["EM + LR", ["Rank", "Paper's rank"]].tolist() == ["1, 1, 1", "5, 5, 5"]
    assert table.loc["DNN", "Paper's rank"] == "4, 4, 3"
    assert table.loc["Fusion (ours, more information)", "10 dB"] == pytest.approx(0.1)
    assert "0.21794" in (folder / "table2.tex").read_text()


def test_the_manual_gets_every_figure_and_its_marked_tables(folder, tmp_path):
    page = tmp_path / "paper.md"
    page.write_text("Before\n<!-- table2 -->\nstale\n<!-- end -->\nAfter\n")
    copy_to_manual(folder, page)
    assert page.read_text() == f"Before\n<!-- table2 -->\n{(folder / 'table2.md').read_text()}<!-- end -->\nAfter\n"
    names = [f"fig{number}" for number in range(4, 10)]
    assert sorted(path.stem for path in (tmp_path / "paper").glob("*.png")) == names
    assert all((folder / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in names)


def test_the_quick_runs_are_among_the_full_ones_and_their_settings_are_valid():
    assert {*map(tuple, QUICK.runs())} < {*map(tuple, FULL.runs())}
    labels = set()
    for job in QUICK.runs():
        if {"system=200bus", "snr=25"} <= set(job):
            settings = resolved(App("run").compose(job))
            build(method_settings(settings))
            labels.add(settings["label"])
    assert labels == set(VARIANTS)
