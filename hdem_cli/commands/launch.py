"""The child process of a sweep: hand a batch of jobs to Hydra's launcher, and stop them if the parent goes."""

import json
import os
import shutil
import signal
import sys
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.plugins import Plugins
from omegaconf import DictConfig

from hdem_cli.commands import exits
from hdem_cli.commands.config import App
from hdem_cli.commands.job import run_in_sweep
from hdem_cli.errors import InputError

MAX_ARRAY = 1000  # Slurm's default limit on a job array
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


@dataclass(frozen=True)
class Batch:
    REFUSED: ClassVar = 3  # the exit status when nothing can be launched; standard output says why

    command: str
    config_dir: str
    options: list[str]
    jobs: list[list[str]]


def launch(batch: Batch) -> None:
    app = App(batch.command, Path(batch.config_dir) if batch.config_dir else None)
    # The launcher composes each job afresh; its own settings may come from the first one's choices.
    config = app.compose([*batch.options, *batch.jobs[0]])
    kind = config.hydra.launcher._target_.rpartition(".")[2]
    if kind == "SlurmLauncher" and not shutil.which("sbatch"):
        raise InputError("Slurm's sbatch is not on the PATH; run on a login node, or use hydra/launcher=joblib")
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=app.context(config), task_function=partial(run_in_sweep, app), config=config
    )
    if kind in ("SlurmLauncher", "LocalLauncher"):
        _submit(launcher, config, batch.jobs, is_local=kind == "LocalLauncher")
    elif kind == "JoblibLauncher":
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        try:
            launcher.launch(batch.jobs, initial_job_idx=0)  # joblib shares the cores among its workers' threads
        except TerminatedWorkerError:
            return  # the parent finds the job by its record
    else:
        launcher.launch(batch.jobs, initial_job_idx=0)


def _submit(launcher: Any, config: DictConfig, jobs: list[list[str]], is_local: bool) -> None:
    """Submitit's launcher stops waiting at the first job that dies, and on this machine starts all jobs at once."""
    import joblib
    import submitit

    settings = config.hydra.launcher
    threads = settings.cpus_per_task or 1
    at_once = max(1, joblib.cpu_count() // threads) if is_local else MAX_ARRAY
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    job_type = submitit.LocalJob if is_local else submitit.SlurmJob
    for first in range(0, len(jobs), at_once):
        earlier = _submitted(settings.submitit_folder)

        def ours(earlier: set[str] = earlier) -> list[Any]:
            return [job_type(settings.submitit_folder, name) for name in _submitted(settings.submitit_folder) - earlier]

        try:
            try:
                launcher.launch(jobs[first : first + at_once], initial_job_idx=first)
            except RuntimeError as error:
                if not ours():
                    raise InputError(f"Slurm refused the jobs: {str(error).strip()}") from error
                for job in ours():
                    job.wait()
        except KeyboardInterrupt:
            for job in ours():
                job.cancel(check=False)
            raise


def _submitted(pattern: str) -> set[str]:
    """The ids of the jobs that submitit has filed under its folder, whose name may hold %j."""
    suffix = "_submitted.pkl"
    root = next(path for path in (Path(pattern), *Path(pattern).parents) if "%j" not in str(path))
    return {path.name.removesuffix(suffix) for path in root.rglob(f"*{suffix}")}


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
    except exits.EXPECTED as error:
        print(exits.describe(error)[:2000], file=to_parent, flush=True)
        sys.exit(Batch.REFUSED)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    main()
