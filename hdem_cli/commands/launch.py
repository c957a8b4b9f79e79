"""The child process of a sweep: hand a batch of jobs to Hydra's launcher, and stop them if the parent goes."""

import json
import os
import signal
import sys
import threading
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from hydra.core.plugins import Plugins

from hdem_cli.commands import exits
from hdem_cli.commands.config import App
from hdem_cli.commands.job import run_in_sweep


@dataclass(frozen=True)
class Batch:
    REFUSED: ClassVar = 3  # the exit status when nothing can be launched; standard output says why

    command: str
    config_dir: str
    options: list[str]
    jobs: list[list[str]]
    folders: list[str]  # one for each job


def launch(batch: Batch) -> None:
    app = App(batch.command, Path(batch.config_dir) if batch.config_dir else None)
    # The launcher composes each job afresh; its own settings may come from the first one's choices.
    config = app.compose([*batch.options, *batch.jobs[0]])
    kind = config.hydra.launcher._target_.rpartition(".")[2]
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=app.context(config), task_function=partial(run_in_sweep, app), config=config
    )
    if kind in ("SlurmLauncher", "LocalLauncher"):
        from hdem_cli.commands.cluster import run_jobs

        run_jobs(launcher, batch.jobs, list(map(Path, batch.folders)), is_local=kind == "LocalLauncher")
    elif kind == "JoblibLauncher":
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        # joblib replaces a worker whose memory has grown, as it does on importing torch. No job is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        try:
            launcher.launch(batch.jobs, initial_job_idx=0)  # joblib shares the cores among its workers' threads
        except TerminatedWorkerError:
            return  # the parent finds the job by its record
    else:
        launcher.launch(batch.jobs, initial_job_idx=0)


def _stop_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main() -> None:
    batch = Batch(**json.loads(sys.stdin.readline()))
    # Only a refusal may reach the parent's pipe; anything that libraries print goes to standard error.
    to_parent = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGTERM, exits.terminate)
    try:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        launch(batch)
    except KeyboardInterrupt:
        pass
    except Exception as error:  # the launcher's own: a job's goes in its record
        print(exits.describe(error)[:2000], file=to_parent, flush=True)
        sys.exit(Batch.REFUSED)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    main()
