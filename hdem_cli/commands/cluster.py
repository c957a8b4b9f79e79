"""Running a sweep's jobs through Hydra's submitit launcher, on Slurm or on this machine.

The launcher submits; the waiting is done here. Its own stops at the first job that dies, never ends on a cluster
without accounting, and leaves the jobs running when it is interrupted.
"""

import getpass
import io
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any
from unittest.mock import patch

import joblib
import submitit

from hdem_cli.commands import ledger
from hdem_cli.errors import InputError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
MAX_ARRAY = 1000  # Slurm's default limit on a job array
LOCAL_POLL_SECONDS, SLURM_POLL_SECONDS = 0.2, 5


def run_jobs(launcher: Any, jobs: Sequence[Sequence[str]], folders: Sequence[Path], is_local: bool) -> None:
    """Return when every job has ended; one that died has that in its record."""
    if not is_local and not shutil.which("sbatch"):
        raise InputError("Slurm's sbatch is not on the PATH; run on a login node, or use hydra/launcher=joblib")
    threads = launcher.params["cpus_per_task"] or 1
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    # On this machine submitit would start every job at once.
    at_once = max(1, joblib.cpu_count() // threads) if is_local else MAX_ARRAY
    running: dict[Path, Any] = {}
    has_ended = _local_endings(running) if is_local else _slurm_endings(running)
    submitted = 0
    try:
        while submitted < len(jobs) or running:
            if submitted < len(jobs) and (room := at_once - len(running)) and (is_local or not running):
                handles = _submit(launcher, jobs[submitted : submitted + room], submitted)
                running.update(zip(folders[submitted:], handles, strict=False))
                submitted += len(handles)
            for folder in next(has_ended):
                logs = running.pop(folder).paths.folder
                if not ledger.is_finished(folder):
                    ledger.mark(folder, ledger.Status.FAILED, f"{ledger.KILLED}; see the logs in {logs}")
    finally:
        if is_local:
            for job in running.values():
                job.cancel()
        elif running:
            subprocess.run(["scancel", *(job.job_id for job in running.values())], capture_output=True, check=False)


def _submit(launcher: Any, jobs: Sequence[Sequence[str]], first_number: int) -> list[Any]:
    handles: list[Any] = []

    class Recording(submitit.AutoExecutor):
        def map_array(self, *arguments: Any) -> list[Any]:
            handles.extend(super().map_array(*arguments))
            return []  # nothing for the launcher to wait for

    # submitit echoes sbatch's complaint, which its exception holds too.
    with patch.object(submitit, "AutoExecutor", Recording), redirect_stderr(io.StringIO()):
        try:
            launcher.launch(jobs, initial_job_idx=first_number)
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {str(error).strip()}; check hydra.launcher.*") from error
    return handles


def _local_endings(running: dict[Path, Any]) -> Iterator[list[Path]]:
    while True:
        time.sleep(LOCAL_POLL_SECONDS)
        yield [folder for folder, job in running.items() if job.done()]


def _slurm_endings(running: dict[Path, Any]) -> Iterator[list[Path]]:
    """A job that left the queue unfinished gets one more poll, as its record may be slow to cross the network."""
    query = ["squeue", "--noheader", "--array", "--format=%i", f"--user={getpass.getuser()}"]
    gone: set[Path] = set()
    while True:
        time.sleep(SLURM_POLL_SECONDS)
        queue = subprocess.run(query, capture_output=True, text=True, check=False)
        queued, gone_before = set(queue.stdout.split()), gone
        gone = {folder for folder, job in running.items() if queue.returncode == 0 and job.job_id not in queued}
        yield [folder for folder in running if (folder in gone and folder in gone_before) or ledger.is_finished(folder)]
