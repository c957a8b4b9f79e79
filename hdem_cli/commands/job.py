"""Running a command in its own folder: once, or as one job of a sweep."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import run_job
from omegaconf import DictConfig

from hdem_cli.commands import exits, ledger
from hdem_cli.commands.config import App, resolved
from hdem_cli.storage import check_folder, write_text

CONFIG_FILE = "config.yaml"
LOG_FILE = "log.txt"


def run_once(app: App, overrides: Sequence[str]) -> None:
    config = app.compose(overrides)
    settings, folder = resolved(config), Path(str(config.hydra.run.dir)).absolute()
    created = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    check_folder(folder, remedy="run from another folder, or set hydra.run.dir=")
    failures: list[Exception] = []

    def task(_: DictConfig) -> None:
        # Hydra would print a line of its own for an exception that reached it.
        try:
            _execute(app, settings, folder)
        except Exception as error:
            failures.append(error)

    try:
        run_job(task, config, "hydra.run.dir", None, app.context(config), configure_logging=False)
        if failures:
            raise failures[0]
    except BaseException:
        _remove_if_bare(created)
        raise


def run_in_sweep(app: App, config: DictConfig) -> None:
    """Hydra's task function. A failure goes in the job's record, and never reaches the launcher."""
    folder = Path(HydraConfig.get().runtime.output_dir)
    ledger.mark(folder, ledger.Status.RUNNING)
    try:
        with _output_to(folder / LOG_FILE):
            try:
                _execute(app, resolved(config), folder)
            except Exception as error:
                is_expected = isinstance(error, exits.EXPECTED)
                print(exits.describe(error) if is_expected else traceback.format_exc(), file=sys.stderr)
                raise
    except Exception as error:
        ledger.mark(folder, ledger.Status.FAILED, exits.describe(error))
    else:
        ledger.mark(folder, ledger.Status.DONE)


def _execute(app: App, settings: dict[str, Any], folder: Path) -> None:
    app.expose_user_code()
    write_text(folder / CONFIG_FILE, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
    import_module(f"hdem_cli.commands.{app.command}").main(settings, folder)


@contextlib.contextmanager
def _output_to(path: Path) -> Iterator[None]:
    with (
        path.open("w", encoding="utf-8", buffering=1) as log,
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        yield


def _remove_if_bare(created: list[Path]) -> None:
    """A run that failed before it wrote any result leaves no folder behind."""
    with contextlib.suppress(OSError):
        if created and {path.name for path in created[0].iterdir()} <= {CONFIG_FILE}:
            (created[0] / CONFIG_FILE).unlink(missing_ok=True)
            for folder in created:
                folder.rmdir()
