from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from hdem_cli.commands.arguments import parse
from hdem_cli.commands.config import App
from hdem_cli.errors import InputError

AWKWARD = [
    "a b.csv",
    "north, south.csv",
    "event (1).csv",
    "[draft].csv",
    "run[2]/a.csv",
    "Zürich.csv",
    "snr=25.csv",
    "#3.csv",
    "PROGRA~1/a.csv",
    "it's.csv",
    '"quoted" name.csv',
    "a\\b.csv",
    "{x}&y!.csv",
    "1,5 kV.csv",
    "100%.csv",
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).touch()


def values(*words):
    """What the first key becomes in each job."""
    jobs, _ = App("simulate").expand(parse("simulate", list(words)).overrides)
    parsed = [OverridesParser.create().parse_overrides(job)[0].value() for job in jobs]
    return OmegaConf.to_container(OmegaConf.create(parsed), resolve=True)


@pytest.mark.parametrize("name", AWKWARD)
def test_a_file_name_arrives_as_typed(name):
    assert values(f"out={name}") == values("-m", f"out={name}") == [name]
    touch(name)
    touch("plain.csv")
    assert values(f"case={name},plain.csv", "-m") == [name, "plain.csv"]
    assert values(f"case=[plain.csv,{name}]") == [["plain.csv", name]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.text("aé1 ,=()[]{}#~'\"\\$:+", min_size=1, max_size=8))
def test_any_file_that_exists_arrives_as_typed(stem):
    touch(f"{stem}.csv")
    assert values(f"case={stem}.csv") == [f"{stem}.csv"]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("snr=25,15", [25, 15]),
        ("snr=null,2.5", [None, 2.5]),
        ("snr=25,25", [25]),
        ("seed=range(3)", [0, 1, 2]),
        ("buses=[1,2]", [[1, 2]]),
        ("buses=[1, 2]", [[1, 2]]),
        ("buses=[]", [[]]),
        ("buses=[1,2],[3]", [[1, 2], [3]]),
        ("buses=[Zürich 1,7]", [["Zürich 1", 7]]),
        ("buses=['1,2',7]", [["1,2", 7]]),
        ("outages=[4-7:2,8-9]", [["4-7:2", "8-9"]]),
        ("start=2024-03-04 10:00:00.5+01:00", ["2024-03-04 10:00:00.5+01:00"]),
        ("case=a.raw,b.raw", ["a.raw", "b.raw"]),
        ("case='a.raw,b.raw'", ["a.raw,b.raw"]),
        ("case=results (old)", ["results (old)"]),
        ("case=final(2)", ["final(2)"]),
    ],
)
def test_sweeps_lists_and_quotes_keep_their_meaning(word, expected):
    assert values(word, "seed2=0", "-m", "seed3=0") == expected


def test_home_and_file_patterns_expand(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    touch("events/b, 2.csv")
    touch("events/a.csv")
    assert values("out=~/new.csv") == [str(tmp_path / "new.csv")]
    assert values("-m", "case=glob(events/*.csv)") == ["events/a.csv", "events/b, 2.csv"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["snr=25,15"], "add -m"),
        (["case=my", "file.raw"], '"file.raw" is not key=value'),
        (["buses=[1,", "2]"], "no closing ]"),
        (["--seed", "3"], "key=value"),
        (["-m", "case=glob(none/*.raw)"], "matches no file"),
        (["--config-dir", "absent"], "no such folder"),
    ],
)
def test_mistakes_are_explained(words, message):
    with pytest.raises(InputError, match=message):
        parse("simulate", words)
