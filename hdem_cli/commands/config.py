"""Composing a command's config with Hydra, whose complaints become one line each."""

import difflib
import itertools
import re
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hdem_cli.commands.arguments import quote
from hdem_cli.errors import InputError, import_extra
from hdem_cli.resources import CONF, choices

MAX_JOBS = 100_000

# Hydra names a run's folder by the second, which two runs can share.
OmegaConf.register_new_resolver("unique", lambda: uuid.uuid4().hex[:6], use_cache=True, replace=True)


@dataclass(frozen=True)
class App:
    """A command, and the folder of the user's own config files."""

    command: str
    config_dir: Path | None = None

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        if any(re.fullmatch(r"hydra/launcher=(submitit_.*|slurm)", override) for override in overrides):
            import_extra("hydra_plugins.hydra_submitit_launcher", extra="slurm")
        with self._hydra(), self._explaining(overrides):
            return hydra.compose(self.command, [*self._search_path, *overrides], return_hydra_config=True)

    def context(self, config: DictConfig) -> HydraContext:
        """What Hydra's launchers and `run_job` need beside a config."""
        with self._hydra():
            return HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))

    def expand(self, overrides: Sequence[str]) -> tuple[list[list[str]], list[str]]:
        """Return the overrides of each job in a sweep, and those that are Hydra's own."""
        axes, options = {}, []
        with self._hydra(), self._explaining(overrides):
            loader = GlobalHydra.instance().config_loader()
            for override in OverridesParser.create(loader).parse_overrides(list(overrides)):
                key = override.get_key_element()
                if override.is_hydra_override():
                    options.append(str(override.input_line))
                elif override.is_sweep_override():
                    values = itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1)
                    axes[key] = [f"{key}={value}" for value in dict.fromkeys(values)]
                else:
                    axes[key] = [str(override.input_line)]
        jobs = [list(job) for job in itertools.islice(itertools.product(*axes.values()), MAX_JOBS + 1)]
        if not 0 < len(jobs) <= MAX_JOBS:
            raise InputError(f"a sweep has from 1 to {MAX_JOBS:,} jobs; this one has {'more' if jobs else 'none'}")
        return jobs, options

    def show(self, overrides: Sequence[str], part: str, resolve: bool) -> str:
        config = self.compose(overrides)
        job = resolved(config) if resolve else OmegaConf.masked_copy(config, _job_keys(config))
        return OmegaConf.to_yaml({"job": job, "hydra": OmegaConf.masked_copy(config, ["hydra"]), "all": config}[part])

    def expose_user_code(self) -> None:
        """Let a `_target_` name a module in the config folder or the current one, after all that is installed."""
        if self.config_dir:
            sys.path += [str(folder) for folder in (self.config_dir, Path.cwd()) if str(folder) not in sys.path]

    @property
    def _search_path(self) -> list[str]:
        return [f"hydra.searchpath=[{quote(f'file://{self.config_dir}')}]"] if self.config_dir else []

    @contextmanager
    def _hydra(self) -> Iterator[None]:
        GlobalHydra.instance().clear()
        with hydra.initialize_config_dir(str(CONF), job_name=f"hdem-{self.command}", version_base="1.3"):
            yield

    @contextmanager
    def _explaining(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            group, _, choice = str(error.missing_cfg_file).rpartition("/")
            if not error.options:
                raise InputError(str(error).splitlines()[0]) from error
            raise _unknown_choice(group, choice, error.options) from error
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            if "Config group override must be" in str(error):
                for group, _, value in (override.partition("=") for override in overrides):
                    if choices(group) and value not in choices(group):
                        raise _unknown_choice(group, value, choices(group)) from error
            if unknown := re.match(r"Could not override '([^']+)'", str(error)):
                raise InputError(self._unknown_key(unknown[1], overrides)) from error
            cause = f": {str(error.__cause__).splitlines()[0]}" if error.__cause__ else ""
            lines = str(error).splitlines()
            raise InputError(" ".join(lines if isinstance(error, yaml.YAMLError) else lines[:1]) + cause) from error

    def _unknown_key(self, key: str, overrides: Sequence[str]) -> str:
        rest = [override for override in overrides if not override.startswith(f"{key}=")]
        config = self.compose(rest)
        parent, _, name = key.rpartition(".")
        node = OmegaConf.select(config, parent) if parent else None
        if isinstance(node, DictConfig):
            choice = config.hydra.runtime.choices.get(group := parent.replace(".", "/"))
            owner = f"{group}={choice}" if choice else parent
            known = [str(child) for child in node if not str(child).startswith("_")]
        else:
            owner, name, known = f"hdem {self.command}", key, _job_keys(config)
        guess = "".join(f" (did you mean {near}?)" for near in difflib.get_close_matches(name.lower(), known, n=1))
        return f"{key} is not a key{guess}; {owner} takes {', '.join(known) or 'no settings'}"


def resolved(config: DictConfig) -> dict[str, Any]:
    """The command's own settings as plain values."""
    if "hydra" in config:
        HydraConfig.instance().set_config(config)  # for ${hydra:...}
    try:
        values = {key: config[key] for key in _job_keys(config)}
        return {
            key: OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
            if OmegaConf.is_config(value)
            else value
            for key, value in values.items()
        }
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def _unknown_choice(group: str, choice: str, known: Sequence[str]) -> InputError:
    return InputError(f"{group}={choice} is unknown; choose from {', '.join(known)}")


def _job_keys(config: DictConfig) -> list[str]:
    return [str(key) for key in config if key != "hydra"]
