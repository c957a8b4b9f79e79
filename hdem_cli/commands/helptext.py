"""Help, taken from the comments in `conf/`, so that it cannot disagree with the defaults."""

import re
from collections.abc import Sequence
from pathlib import Path

from hdem_cli.resources import CONF, choices

COMMANDS = ("run", "report", "classify", "simulate", "recover", "place", "identify", "monitor")

_DEFAULTS_LIST = re.compile(r"^defaults:.*\n(?:[ \t]*[-#].*\n)*", re.MULTILINE)
_GROUP_DEFAULT = re.compile(r"^\s*- (\w+): *([\w-]+)", re.MULTILINE)
_OPTIONS = """\
Options, anywhere on the line:
  key=value          set a key; group.key=value sets one of a choice's own settings
  -m, --multirun     sweep over comma-separated values; run again, it does only what is missing
                     hydra/launcher=joblib uses every core, and hydra/launcher=slurm a cluster
  --config-dir DIR   also look in DIR for choices, such as DIR/method/mine.yaml
  --cfg job          print the settings instead of running (hydra: Hydra's own; --resolve fills in ${...})
  hydra.run.dir=DIR  the run's folder, by default a new one under outputs/ (hydra.sweep.dir with -m)"""


def overview() -> str:
    commands = [f"  {command:<10}{_summary(CONF / f'{command}.yaml')}" for command in COMMANDS]
    closing = "`hdem COMMAND --help` explains a command's keys, with examples. `hdem --version` prints the version."
    return "\n".join(["usage: hdem COMMAND [key=value ...]", "", *commands, "", closing])


def for_command(command: str, words: Sequence[str]) -> str:
    """The command's keys, its groups' choices, and the settings of each choice named in `words`."""
    text = (CONF / f"{command}.yaml").read_text(encoding="utf-8")
    parts = [f"usage: hdem {command} [key=value ...]", _DEFAULTS_LIST.sub("", text).strip()]
    for group, default in _GROUP_DEFAULT.findall("".join(_DEFAULTS_LIST.findall(text))):
        files = {choice: CONF / group / f"{choice}.yaml" for choice in choices(group)}
        width = max(map(len, files)) + 2
        heading = f"{group}= (default {default}; add {group}=NAME to --help for its settings)"
        parts.append("\n".join([heading, *(f"  {name:<{width}}{_summary(path)}" for name, path in files.items())]))
        parts += [
            f"{group}={name}, whose keys are set as {group}.KEY=VALUE:\n{path.read_text(encoding='utf-8').strip()}"
            for name, path in files.items()
            if f"{group}={name}" in words
        ]
    return "\n\n".join([*parts, _OPTIONS])


def _summary(path: Path) -> str:
    """The first sentence of a file's opening comment."""
    opening = re.match(r"(?:# \S.*\n)*", path.read_text(encoding="utf-8"))
    lines = [line[2:] for line in (opening[0] if opening else "").splitlines() if not line.startswith("# @")]
    return re.split(r"(?<=[^.]{4}\.) (?=\D)", " ".join(lines))[0]
