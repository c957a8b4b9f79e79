import errno
import re
import signal
import subprocess
import sys

import pytest
import yaml

from hdem_cli.commands import simulate
from hdem_cli.commands.cli import main
from hdem_cli.commands.helptext import COMMANDS
from hdem_cli.resources import CONF, choices
from hdem_cli.storage import atomic


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_gives_an_example_and_every_key(command, capsys):
    main([command, "seed=1", "--help"])
    text = capsys.readouterr().out
    assert re.search(rf"#\s+hdem {command}\b", text)
    assert "_self_" not in text
    for key in yaml.safe_load((CONF / f"{command}.yaml").read_text()).keys() - {"defaults"}:
        assert f"\n{key}:" in text


def test_help_lists_the_choices_and_the_settings_of_the_one_named(capsys):
    main(["run", "-h", "method=double"])
    text = capsys.readouterr().out
    assert all(f"\n  {method} " in text for method in choices("method"))
    assert "learning_rate:" in text


def test_help_imports_nothing_slow():
    script = "import sys; from hdem_cli.commands.cli import main; main([]); main(['run', '-h']); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "hdem_cli.commands.helptext" in imported.split()
    assert not {"hydra", "numpy", "omegaconf"} & set(imported.splitlines()[-1].split())


def test_version(capsys):
    main(["--version"])
    assert re.fullmatch(r"hdem \d+\.\d+\.\d+\n", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rnu"], "rnu is not a command; start with one of run, "),
        (["run", "method=doubel"], "method=doubel is unknown; choose from .*double"),
        (["run", "-m", "method=em1,doubel"], "method=doubel is unknown"),
        (["run", "penetraton=0.1"], r"penetraton is not a key \(did you mean penetration\?\)"),
        (["run", "system=500"], "system=500 is unknown; choose from 200bus, 500bus"),
        (["report", "one", "two"], "give one folder"),
        (["run", "a=1", "b=2"], "is not a key; hdem run takes .*snr"),
        (["run", "method.stepz=1"], "method=double takes .*steps"),
        (["run", "method=interp", "+method.extra=1"], "unexpected keyword argument 'extra'"),
        (["run", "snr=${nothing}"], "snr: .*nothing"),
        (["run", "-m", "hydra/launcher=joblb"], "hydra/launcher=joblb is unknown; choose from .*joblib"),
        (["run", "hydra.run.dir=file/below"], "cannot write in .*file/below"),
        (["simulate", "-m", "seed=0,1", "out=same.h5"], "2 jobs would write same.h5"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, words, message):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match=message) as stopped:
        main(words)
    assert "\n" not in stopped.value.code
    assert not (tmp_path / "outputs").exists()


def test_slurm_without_its_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "hydra_plugins.hydra_submitit_launcher", None)
    with pytest.raises(SystemExit, match=r'pip install "\.\[slurm\]"'):
        main(["run", "-m", "hydra/launcher=slurm"])


def test_the_slurm_config_selects_submitit(capsys):
    main(["run", "hydra/launcher=slurm", "hydra.launcher.partition=short", "--cfg", "hydra"])
    launcher = yaml.safe_load(capsys.readouterr().out)["hydra"]["launcher"]
    assert launcher["_target_"].endswith("SlurmLauncher")
    assert (launcher["partition"], launcher["cpus_per_task"]) == ("short", 2)


def test_runs_in_the_same_second_get_their_own_folders_and_configs(tmp_path, monkeypatch):
    monkeypatch.setattr(
        simulate, "main", lambda settings, folder: (folder / "result").write_text(str(settings["seed"]))
    )
    for seed in range(3):
        main(["simulate", f"seed={seed}"])
    folders = list(tmp_path.glob("outputs/simulate/*"))
    assert sorted((folder / "result").read_text() for folder in folders) == ["0", "1", "2"]
    assert sorted(yaml.safe_load((folder / "config.yaml").read_text())["seed"] for folder in folders) == [0, 1, 2]


def send_sigterm():
    signal.raise_signal(signal.SIGTERM)


def fail_with(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    ("accident", "status", "message"),
    [
        (fail_with(KeyboardInterrupt()), 130, "hdem simulate: stopped\n"),
        (send_sigterm, 143, "hdem simulate: stopped\n"),
        (fail_with(MemoryError()), "hdem simulate: out of memory; use a smaller input, or fewer jobs at once", ""),
        (
            fail_with(OSError(errno.ENOSPC, "a library's\nlong story")),
            "hdem simulate: No space left on device; free some space, or write elsewhere",
            "",
        ),
    ],
)
def test_an_accident_while_writing_keeps_the_old_file(tmp_path, monkeypatch, capsys, accident, status, message):
    def write_half(settings, folder):
        with atomic(tmp_path / "result.txt") as partial:
            partial.write_text("half")
            accident()

    monkeypatch.setattr(simulate, "main", write_half)
    (tmp_path / "result.txt").write_text("old")
    with pytest.raises(SystemExit) as stopped:
        main(["simulate"])
    assert (stopped.value.code, capsys.readouterr().err) == (status, message)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result.txt": "old"}
