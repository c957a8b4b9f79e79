import re
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import hdem_cli
from hdem_cli.errors import InputError
from hdem_cli.measurements.types import Recovery
from hdem_cli.recovery.interface import Disturbance, Learnt, Place, SuspectBranch
from hdem_cli.recovery.interp import Interpolation

CASE = Path(__file__).parents[2] / "grid/small.raw"
RATE = 30
TIME = np.arange(20 * RATE) / RATE
FAULTS = ((5.2, 0.5), (14.2, 0.8))  # start and depth; each lasts 0.2 s


def tables(pmu_names=("1",), scada_names=("2", "3"), scada_level=1.0):
    rng = np.random.default_rng(0)
    swing = 1 + 0.01 * np.sin(2 * TIME)
    for start, depth in FAULTS:
        swing[round(start * RATE) : round((start + 0.2) * RATE)] = depth
    pmu, scada = (
        pd.DataFrame({name: level * (swing + rng.normal(0, 1e-4, len(TIME))) for name in names}, TIME)
        for names, level in ((pmu_names, 1), (scada_names, scada_level))
    )
    return pmu.rename_axis("time"), scada.rename_axis("time").iloc[::RATE]


@dataclass(frozen=True)
class Copies:
    """Every bus follows the first PMU, and what it learns is scripted."""

    learnt: Learnt = field(default_factory=Learnt)
    known_faults: tuple = ()
    seen: list = field(default_factory=list)

    def fit(self, measurements, network=None, on_iteration=None):
        self.seen.append((self.known_faults, measurements.buses, network))
        return Copied(measurements, self.learnt)


@dataclass(frozen=True)
class Copied:
    measurements: object
    learnt: Learnt

    @property
    def buses(self):
        return self.measurements.buses

    def predict(self, frames):
        pmu = self.measurements.pmu
        mean = pmu.values[frames, :1] * [self.learnt.one_per_unit.get(bus, 1) for bus in self.buses]
        return Recovery(pmu.time[frames], self.buses, mean, 0.01 * mean)


def test_tables_in_give_tables_out_that_follow_the_fault():
    pmu, scada = tables()
    result = hdem_cli.recover(pmu, scada)
    assert list(result.vm.columns) == ["1", "2", "3"] and result.vm_std.shape == result.vm.shape
    np.testing.assert_allclose(result.vm.index, TIME, atol=1e-6)
    assert abs(result.vm["2"].to_numpy() - pmu["1"].to_numpy())[: 5 * RATE].mean() < 1.5e-3
    assert result.vm["2"].min() < 0.7
    assert (result.check["ratio"] < 0.2).all() and len(result.check) == 2


def test_start_end_and_buses_narrow_the_output_without_changing_it(tmp_path):
    pmu, scada = tables()
    whole = hdem_cli.recover(pmu, scada, method="interp")
    part = hdem_cli.recover(pmu, scada, method="interp", start=2, end="3.033", buses=[3, "1"], out=tmp_path / "o.h5")
    pd.testing.assert_frame_equal(part.vm, whole.vm.iloc[60:92][["3", "1"]])
    assert part.vm_std is None and set(part.sags["bus"]) == {"1", "3"} and list(part.check["bus"]) == ["3"]
    with h5py.File(tmp_path / "o.h5") as file:
        np.testing.assert_array_equal(file["vm"], part.vm)


def test_each_event_has_its_own_sags_in_per_unit():
    disturbances = tuple(Disturbance(start, 0.2, "fault") for start, _ in FAULTS)
    learnt = Learnt(one_per_unit={"2": 230, "3": 230}, disturbances=disturbances)
    result = hdem_cli.recover(*tables(scada_level=230), method=Copies(learnt), check=False)
    sags = result.sags[result.sags["bus"] == "2"]
    assert list(sags["event"]) == [1, 2] and set(sags["quantity"]) == {"positive-sequence"}
    np.testing.assert_allclose(sags["lowest_pu"], [0.5, 0.8], atol=1e-3)
    np.testing.assert_allclose(sags["upper_90_pu"] - sags["lower_90_pu"], 0.0329 * np.array([0.5, 0.8]), atol=1e-4)
    np.testing.assert_allclose(sags["seconds_below_0.9_pu"], 0.2)
    np.testing.assert_allclose(sags["time"], [5.3, 14.3], atol=0.101)
    np.testing.assert_allclose(result.events["lowest_positive_sequence_pu"], [0.5, 0.8], atol=1e-3)


def test_a_sag_long_after_an_event_is_not_put_down_to_it():
    time = np.arange(60 * RATE) / RATE
    pmu = pd.DataFrame({"time": time, "1": np.where(abs(time - 50.5) < 0.1, 0.6, 1 + 0.01 * np.sin(time))})
    method = Copies(Learnt(disturbances=(Disturbance(15, 0, "step"),)))
    sags = hdem_cli.recover(pmu, pmu[::RATE].rename(columns={"1": "2"}), method=method, buses=1, check=False).sags
    assert sags["event"].fillna(0).tolist() == [0, 1, 0]
    np.testing.assert_allclose(sags["lowest_pu"], [0.99, 0.99, 0.6], atol=1e-4)


def test_a_channel_that_is_switched_off_is_not_the_deepest_sag():
    pmu, scada = tables()
    scada.loc[8:, "3"] = 0.0
    result = hdem_cli.recover(pmu, scada, method=Copies(Learnt(disturbances=(Disturbance(5.2, 0.2, "fault"),))))
    assert result.events["lowest_positive_sequence_pu"][0] == pytest.approx(0.5, abs=1e-3)
    assert result.sags.set_index("bus").loc["3", ["measured_by", "lowest_pu"]].tolist() == ["de-energised", 0]


def test_without_a_base_the_usual_reading_stands_for_one_per_unit():
    sags = hdem_cli.recover(*tables(scada_level=132_800), method="interp").sags.set_index("bus")
    assert sags.loc["2", "lowest_pu"] == pytest.approx(0.99, abs=0.003)
    assert sags.loc["1", "one_per_unit"] == 1


def test_dates_stay_dates_in_every_table(tmp_path):
    origin = pd.Timestamp("2025-03-01 12:00", tz="Europe/Madrid")
    pmu, scada = (table.set_axis(origin + pd.to_timedelta(table.index, unit="s")) for table in tables())
    method = Copies(Learnt(disturbances=(Disturbance(5.2, 0.2, "fault"),)))
    result = hdem_cli.recover(pmu, scada, method=method, start="2025-03-01 12:00:05", folder=tmp_path)
    assert result.vm.index[0] == origin + pd.Timedelta(seconds=5)
    assert result.events["time"][0] == origin + pd.Timedelta(seconds=5.2)
    assert "2025-03-01 12:00:05.200+01:00" in (tmp_path / "report.html").read_text()


def test_what_the_engineer_knows_reaches_the_method(tmp_path):
    (tmp_path / "known.csv").write_text("Time;Location\n5,2;Bus 2\n14,2;line 5-3\n")
    (tmp_path / "out.csv").write_text("from,to,ckt\n1,2,B\n5,8,1\n")
    method = Copies()
    hdem_cli.recover(
        *tables(), method=method, network=CASE, outages=tmp_path / "out.csv", faults=tmp_path / "known.csv"
    )
    (at_bus, on_line), _, network = method.seen[0]
    assert "2-1:B" not in network.branches.labels
    assert (at_bus.time, at_bus.place) == (5.2, Place(False, 1))
    assert on_line.place.is_branch and network.branches.labels[on_line.place.index] == "3-5"


@pytest.mark.parametrize(
    ("pmus", "points"), [(("1", "SPARE"), ("2",)), (("1",), ("9", "2")), (("1",), ("Bus 1", "2"))], ids=str
)
def test_a_channel_that_the_case_cannot_place_is_still_recovered(pmus, points):
    method, (pmu, scada) = Copies(), tables(pmus, points)
    result = hdem_cli.recover(pmu, scada, method=method, network=CASE, check=False)
    assert method.seen[0][1] == ("1", "2")
    assert tuple(result.vm.columns) == pmus + points
    assert abs(result.vm.to_numpy() - pmu[["1"]].to_numpy())[: 5 * RATE].mean() < 1.5e-3
    assert "without it" in result.learnt.warnings[0]


def test_the_report_is_self_contained_and_keeps_names_as_text(tmp_path):
    learnt = Learnt(
        disturbances=(Disturbance(5.2, 0.2, "fault", ((Place(True, 2), 0.7), (Place(False, 1), 0.3))),),
        suspect_branches=(SuspectBranch(0, 1.62, 4.2),),
        warnings=("<i>odd</i>",),
    )
    case = tmp_path / "case.raw"
    case.write_text(CASE.read_text().replace("SOUTH", "<b>x</b>").replace("MILL 1", "=A+A"))
    hdem_cli.recover(*tables(scada_names=("<b>x</b>", "=A+A")), method=Copies(learnt), network=case, folder=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<b>x</b>" not in page and "&lt;b&gt;x&lt;/b&gt;" in page and "<i>odd" not in page
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:src|href)="([^"]*)', page))
    for text in ("line 3-5 <b>(70%)</b>", "line 1-2:1", "1.62", "This checks quiet periods", "positive-sequence"):
        assert text in page
    events = pd.read_csv(tmp_path / "events.csv").iloc[0]
    assert (events["place_1"], events["probability_1"], events["place_2"]) == ("line 3-5", 0.7, "bus 2")
    assert "'=A+A" in set(pd.read_csv(tmp_path / "sags.csv")["bus"])


def test_no_file_is_lost(tmp_path):
    pmu, scada, out = (tmp_path / name for name in ("events.csv", "scada.csv", "out.csv"))
    for path, table in zip((pmu, scada), tables(), strict=True):
        table.to_csv(path)
    before, method = pmu.read_bytes(), Copies()
    out.write_text("mine")
    for target, overwrite, message in ((out, False, "overwrite=true"), (pmu, True, "also an input")):
        with pytest.raises(InputError, match=message):
            hdem_cli.recover(pmu, scada, method=method, out=target, overwrite=overwrite)
    assert not method.seen and out.read_text() == "mine"
    result = hdem_cli.recover(pmu, scada, method=method, out=out, overwrite=True, folder=tmp_path)
    assert pmu.read_bytes() == before and tmp_path / "events-2.csv" in result.files
    assert len(pd.read_csv(out)) == len(TIME)


def test_an_interrupted_run_leaves_no_output(tmp_path, monkeypatch):
    predict = Copied.predict

    def interrupted(self, frames):
        if frames.start > 200:
            raise KeyboardInterrupt
        return predict(self, frames)

    monkeypatch.setattr("hdem_cli.recovery.interface.BLOCK_VALUES", 300)
    monkeypatch.setattr(Copied, "predict", interrupted)
    with pytest.raises(KeyboardInterrupt):
        hdem_cli.recover(*tables(), method=Copies(), check=False, out=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": 30}, "start=30 leaves no PMU frame; the frames run from 0 to 19.967"),
        ({"start": 5, "end": 2}, "leaves no PMU frame"),
        ({"buses": ["2", "77"]}, "buses= names 77"),
        ({"out": "o.xlsx"}, "should end in"),
        ({"outages": ["1-2"]}, "add network="),
        ({"method": "network"}, "add network="),
        ({"network": CASE, "outages": "1-9"}, "no branch '1-9'"),
        ({"network": CASE, "method": Interpolation(), "faults": "f.csv"}, "cannot use faults="),
        ({"network": CASE, "faults": pd.DataFrame({"time": [1], "bus": [77]})}, "row 2: .*'77'"),
    ],
)
def test_bad_requests_are_refused_before_the_fit(arguments, message):
    method = Copies()
    with pytest.raises(InputError, match=message):
        hdem_cli.recover(*tables(), **{"method": method} | arguments)
    assert not method.seen
