"""The `hdem` command: take the sub-command off the arguments, and run it once or as a sweep."""

import sys
from collections.abc import Sequence
from importlib import import_module

from hdem_cli.commands import helptext
from hdem_cli.commands.exits import one_line_errors
from hdem_cli.errors import InputError


def main(argv: Sequence[str] | None = None) -> None:
    command, *words = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command == "help":
        command, words = (words[0], ["--help"]) if words else ("--help", [])
    with one_line_errors(f"hdem {command}" if command in helptext.COMMANDS else "hdem"):
        if command in ("-h", "--help"):
            print(helptext.overview())
        elif {"-V", "--version"} & {command, *words}:
            from importlib.metadata import version

            print(f"hdem {version('hdem')}")
        elif command not in helptext.COMMANDS:
            raise InputError(f"{command} is not a command; start with one of {', '.join(helptext.COMMANDS)}")
        elif {"-h", "--help"} & set(words):
            print(helptext.for_command(command, words))
        else:
            _run(command, words)


def _run(command: str, words: list[str]) -> None:
    # Hydra is imported only here, so that help is instant.
    from hdem_cli.commands import config, job, sweep
    from hdem_cli.commands.arguments import parse

    typed = parse(command, words)
    app = config.App(command, typed.config_dir)
    if typed.show:
        print(app.show(typed.overrides, typed.show, typed.resolve), end="")
    elif not typed.multirun:
        job.run_once(app, typed.overrides)
    else:
        jobs, options = app.expand(typed.overrides)
        # Named by the words as typed, so that a glob that now matches more files resumes.
        outcome = sweep.run_sweep(command, jobs, [sweep.default_folder(command, typed.words), *options], app.config_dir)
        print(outcome.summary(), file=sys.stderr)
        after_sweep = getattr(import_module(f"hdem_cli.commands.{command}"), "after_sweep", None)
        if outcome.done and after_sweep:
            after_sweep(outcome.folder)
        if outcome.failed:
            raise InputError(f"{len(outcome.failed)} of the jobs failed; the same command runs only those again")
