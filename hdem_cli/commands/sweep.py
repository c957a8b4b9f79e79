"""A sweep: find the jobs that are missing, launch them, and outlive any that is killed."""

import contextlib
import fcntl
import json
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tqdm import tqdm

from hdem_cli.commands import ledger
from hdem_cli.commands.arguments import quote
from hdem_cli.commands.config import App, resolved
from hdem_cli.commands.launch import Batch
from hdem_cli.commands.ledger import Status
from hdem_cli.errors import InputError
from hdem_cli.storage import check_folder

RECORDS_READ_A_SECOND = 100  # for the progress bar; a cluster's file system is shared


@dataclass(frozen=True)
class Outcome:
    folder: Path
    done: list[Path]  # the jobs' folders
    failed: list[str]  # each job's overrides and its error
    reused: int  # how many of `done` an earlier run had finished

    def summary(self) -> str:
        earlier = f" ({self.reused} from an earlier run)" if self.reused else ""
        heading = f"{len(self.done)} of {len(self.done) + len(self.failed)} jobs done{earlier}, in {self.folder}"
        return "\n".join([heading, *(f"  failed: {line}" for line in self.failed)])


def default_folder(command: str, overrides: Sequence[str]) -> str:
    """The override that gives the same sweep the same folder, whatever its launcher."""
    return f"hydra.sweep.dir=outputs/{command}/sweep-{ledger.digest(ledger.identifying(overrides))}"


def run_sweep(
    command: str, jobs: Sequence[Sequence[str]], options: Sequence[str] = (), config_dir: Path | None = None
) -> Outcome:
    """Run `command` once for each list of overrides in `jobs`. `options` are overrides of Hydra's own settings."""
    app = App(command, config_dir)
    app.expose_user_code()
    master = app.compose([default_folder(command, [word for job in jobs for word in job]), *options, *jobs[0]])
    folder = Path(str(master.hydra.sweep.dir)).absolute()
    planned = {folder / ledger.folder_name(job): list(job) for job in jobs}
    settings = {
        path: resolved(app.compose([*options, *job]))
        for path, job in tqdm(planned.items(), "planning", unit="job", disable=None, delay=1, leave=False)
    }
    outputs = {path: Path(str(values["out"])) for path, values in settings.items() if values.get("out") is not None}
    for out, count in Counter(outputs.values()).items():
        if count > 1:
            raise InputError(f"{count} jobs would write {out}; leave out= unset, or vary it: 'out=${{KEY}}-{out.name}'")

    check_folder(folder, remedy="run from another folder, or set hydra.sweep.dir=")
    with _sole_use(folder):
        missing = []
        for path, job in planned.items():
            earlier, record = ledger.read(path), ledger.Record(job, ledger.fingerprint(settings[path]))
            is_current = earlier and (earlier.status, earlier.fingerprint) == (Status.DONE, record.fingerprint)
            if not is_current or not outputs.get(path, path).exists():
                ledger.begin(path, record)
                missing.append(path)
        options = [*options, f"hydra.sweep.dir={quote(folder)}"]
        with tqdm(desc="sweep", total=len(missing), unit="job", disable=None if missing else True) as progress:
            _Supervisor(app, options, planned, progress).finish(missing)
        records = {path: ledger.read(path) for path in planned}
    done = [path for path, record in records.items() if record and record.status == Status.DONE]
    failed = [
        f"{' '.join(planned[path])}: {record.error if record else 'its folder was removed'}"
        for path, record in records.items()
        if not record or record.status != Status.DONE
    ]
    return Outcome(folder, done, failed, len(planned) - len(missing))


@dataclass(frozen=True)
class _Supervisor:
    """Hydra's launchers give up when one job's process dies, so they run in a child that can be started again."""

    app: App
    options: list[str]
    planned: dict[Path, list[str]]
    progress: tqdm

    def finish(self, waiting: list[Path]) -> None:
        while waiting:
            self._launch(waiting)
            cut_short = [path for path in waiting if ledger.status(path) == Status.RUNNING]
            left = [path for path in waiting if ledger.status(path) == Status.WAITING]
            if len(cut_short) > 1:
                # One death ends all of joblib's workers; only the culprit dies again on its own.
                for path in cut_short:
                    ledger.mark(path, Status.WAITING)
                    self.finish([path])
            elif cut_short:
                self._fail(cut_short, ledger.KILLED)
            elif left == waiting:
                self._fail(left, "it never started")
                return
            waiting = left

    def _fail(self, paths: list[Path], reason: str) -> None:
        for path in paths:
            ledger.mark(path, Status.FAILED, reason)
        self.progress.update(len(paths))

    def _launch(self, paths: list[Path]) -> None:
        jobs = [[*self.planned[path], f"hydra.sweep.subdir={quote(path.name)}"] for path in paths]
        batch = Batch(self.app.command, str(self.app.config_dir or ""), self.options, jobs, list(map(str, paths)))
        # The child ignores Ctrl-C. It stops its jobs when its input closes, which also covers our being killed.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "hdem_cli.commands.launch"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        )
        assert child.stdin and child.stdout
        try:
            print(json.dumps(asdict(batch)), file=child.stdin, flush=True)
            while child.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(max(1, len(paths) / RECORDS_READ_A_SECOND))
                unfinished = [path for path in paths if not ledger.is_finished(path)]
                self.progress.update(len(paths) - len(unfinished))
                paths = unfinished
        finally:
            child.stdin.close()
            child.wait()
        with child.stdout:
            if child.returncode == Batch.REFUSED:
                raise InputError(child.stdout.readline().strip())


@contextlib.contextmanager
def _sole_use(folder: Path) -> Iterator[None]:
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another sweep is running in {folder}; wait for it, or set hydra.sweep.dir=") from None
        except OSError:
            pass  # some cluster file systems have no locks
        yield
