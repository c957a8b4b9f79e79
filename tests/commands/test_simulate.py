import shutil
import sys

import numpy as np
import pytest

from hdem_cli.commands.cli import main
from hdem_cli.experiments.event_set import read_event_set
from hdem_cli.grid.event import KINDS
from hdem_cli.grid.simulation.study import shipped_example

SHORT = ["duration=0.5", "onset=0.1"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_seed_names_one_set_whatever_the_workers_and_the_files_names(tmp_path, capsys):
    kinds = f"kinds=[{','.join(KINDS)}]"
    main(["simulate", "events=5", "workers=1", kinds, *SHORT])
    assert "Redrew" in capsys.readouterr().out
    alone = read_event_set(next(tmp_path.glob("outputs/simulate/*/events.h5")))
    assert (alone.vm.shape, tuple(alone.kinds), alone.case) == ((5, 30, 140), KINDS, "npcc")

    for source, name in zip(shipped_example(), ("Réseau [1], a.RAW", "Réseau [1], a.DYR"), strict=True):
        (tmp_path / name).write_text(source.read_text() + "\n\n", encoding="utf-8-sig", newline="\r\n")
    files = ["case=Réseau [1], a.RAW", "dynamics=Réseau [1], a.DYR", "out=set #2.h5"]
    main(["simulate", "events=2", "workers=2", kinds, *SHORT, *files])
    together = read_event_set(tmp_path / "set #2.h5")
    assert together.events == alone.events[:2]
    np.testing.assert_array_equal(together.vm, alone.vm[:2])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["case=absent.raw"], "absent.raw: no such file"),
        (["case=junk.raw"], "ANDES cannot read junk.raw"),
        (["case=grid.raw", "dynamics=empty.dyr"], "empty.dyr is empty"),
        (["case=grid.raw"], "give a DYR file"),
        (["dynamics=grid.dyr"], "give case= too"),
        (["kinds=[storm]"], "kinds=storm is not allowed; use one of bus_fault"),
        (["onset=[2,1]"], r"onset=\[2, 1\] is not allowed"),
        (["duration=2"], "duration=2 is not allowed"),
        (["events=0"], "events=0 is not allowed"),
        (["out=taken.h5"], "overwrite=true"),
    ],
)
def test_refusals_name_their_cause_and_leave_nothing(tmp_path, words, message):
    shutil.copy(shipped_example()[0], "grid.raw")
    (tmp_path / "junk.raw").write_text("not a case\n")
    (tmp_path / "empty.dyr").touch()
    (tmp_path / "taken.h5").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        main(["simulate", *words])
    assert not (tmp_path / "outputs").exists()
    assert (tmp_path / "taken.h5").read_text() == "mine"


def test_without_andes_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "andes", None)
    with pytest.raises(SystemExit, match=r'pip install "\.\[simulate\]"'):
        main(["simulate"])
