"""From the words as typed to Hydra overrides. Hydra's grammar refuses or misreads many ordinary file names."""

import argparse
import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from hdem_cli.errors import InputError
from hdem_cli.resources import CONF

_OVERRIDE = re.compile(r"(\+{0,2}[A-Za-z_][\w./@-]*)=(.*)", re.DOTALL | re.ASCII)
_EXTENSION = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,7}$")
_PLAIN = re.compile(r"[\w.+\-/:*]+", re.ASCII)
_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")


@dataclass(frozen=True)
class Arguments:
    words: list[str]  # the overrides as typed
    overrides: list[str]
    multirun: bool
    config_dir: Path | None
    show: str | None
    resolve: bool


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; settings are typed as key=value, and --help lists them")


def parse(command: str, words: list[str]) -> Arguments:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("words", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir", type=lambda text: Path(text).expanduser().absolute())
    parser.add_argument("-c", "--cfg", choices=("job", "hydra", "all"))
    parser.add_argument("--resolve", action="store_true")
    typed = parser.parse_intermixed_args(words)
    if typed.config_dir and not typed.config_dir.is_dir():
        raise InputError(f"--config-dir {typed.config_dir}: no such folder")
    overrides = [_as_override(command, word, typed.multirun) for word in typed.words]
    if command == "report" and len({override.partition("=")[0] for override in overrides}) < len(overrides):
        raise InputError("give one folder, in quotes if it has spaces; the runs under it are found at any depth")
    return Arguments(typed.words, overrides, typed.multirun, typed.config_dir, typed.cfg, typed.resolve)


def quote(text: str | Path) -> str:
    """Text that Hydra will take as it stands."""
    return QuotedString(str(text).replace("${", r"\${"), Quote.single).with_quotes()


def _as_override(command: str, word: str, multirun: bool) -> str:
    matched = _OVERRIDE.fullmatch(word)
    if command == "report" and (not matched or _exists(word)):
        first_key = next(key for key in OmegaConf.load(CONF / "report.yaml") if key != "defaults")
        return f"{first_key!s}={_literal(word)}"
    if not matched:
        raise InputError(f'"{word}" is not key=value; put a value that has spaces in quotes, with no space beside =')
    key, value = matched.groups()
    override = f"{key}={_literal(value) if key in _FOLDER_KEYS else _value(key, value, multirun)}"
    parsed = _parsed(override)
    if parsed is None:
        raise InputError(f"{word} cannot be read; check its quotes and brackets")
    if parsed.is_sweep_override() and not multirun:
        raise InputError(f"{word} has several values; add -m to sweep over them, or type a list as {key}=[{value}]")
    return override


def _value(key: str, value: str, multirun: bool) -> str:
    """Quote what Hydra would not take as it was meant; leave numbers, lists, sweeps and quoted text alone."""
    if not value or _PLAIN.fullmatch(value):
        return value
    if _exists(value):
        return _literal(value)
    if (pattern := re.fullmatch(r"glob\((.*[/.].*)\)", value)) and multirun:
        return _matching_files(key, pattern[1].strip("'\""))
    is_list = value.startswith("[") and value.endswith("]")
    items = _split(value[1:-1] if is_list else value)
    is_nested = any(item.startswith(("[", "{", "'", '"')) for item in items) or re.fullmatch(r"\w+\(.*\)", value)
    if is_nested and _parsed(f"{key}={value}"):
        return value
    if is_list:
        return f"[{','.join(map(_item, items))}]"
    if value.startswith("[") and "]" not in value:
        raise InputError(f'{key}={value} has no closing ]; type a list without spaces, or in quotes: "{key}=[1, 2]"')
    if multirun or not (_EXTENSION.search(value) or "/" in value):
        return ",".join(map(_item, items))
    if len(items) > 1 and all(map(_exists, items)):
        return ",".join(map(_item, items))  # refused by the caller, which names both ways to give several files
    return _literal(value)


def _split(text: str) -> list[str]:
    """Split at commas, except those inside a file name."""
    pieces, items = text.split(","), []
    while pieces:
        heads = [",".join(pieces[:count]).strip() for count in range(1, len(pieces) + 1)]
        existing = [count for count, head in enumerate(heads, 1) if _exists(head)]
        complete = [count for count, head in enumerate(heads, 1) if _EXTENSION.search(head)]
        count = max(existing) if existing else min(complete, default=1)
        items.append(heads[count - 1])
        del pieces[:count]
    return items


def _item(text: str) -> str:
    return text if not text or _PLAIN.fullmatch(text) else _literal(text)


def _literal(text: str) -> str:
    """Quote a path or name. `${key}` still interpolates, unless a file has that very name."""
    if text[:1] in ("'", '"') and (parsed := _parsed(f"key={text}")) and not parsed.is_sweep_override():
        return text
    path = text if os.path.lexists(text) else os.path.expanduser(text)  # noqa: PTH111 (Path would drop "./")
    return quote(path) if _exists(path) else QuotedString(path, Quote.single).with_quotes()


def _matching_files(key: str, pattern: str) -> str:
    found = sorted(glob.glob(os.path.expanduser(pattern)))  # noqa: PTH111, PTH207 (Path.glob needs a root)
    if not found:
        raise InputError(f"{key}=glob({pattern}) matches no file")
    return ",".join(map(quote, found))


def _exists(text: str) -> bool:
    return os.path.lexists(text) or os.path.lexists(os.path.expanduser(text))  # noqa: PTH111


def _parsed(override: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException:
        return None
