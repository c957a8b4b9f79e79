"""How a command ends when it cannot finish: with one line, and no traceback."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hdem_cli.errors import InputError

EXPECTED = (InputError, OSError, MemoryError)
_REMEDIES = {
    errno.ENOSPC: "free some space, or write elsewhere",
    errno.EDQUOT: "free some space, or write elsewhere",
    errno.EACCES: "check its permissions",
}


class Terminated(KeyboardInterrupt):
    """SIGTERM. As an interrupt, it passes every `except Exception` and runs every clean-up."""


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        text = "out of memory; use a smaller input, or fewer jobs at once"
    elif isinstance(error, OSError) and error.errno:
        place = f"{error.filename}: " if error.filename else ""
        text = "; ".join(filter(None, [place + os.strerror(error.errno), _REMEDIES.get(error.errno)]))
    else:
        text = str(error) if isinstance(error, EXPECTED) else f"{type(error).__name__}: {error}"
    return " ".join(line.strip() for line in text.splitlines())


@contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    """Any other exception is a bug, and keeps its traceback."""
    # Python's helper process would otherwise remark on the locks of workers that were stopped.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # as in `hdem --help | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except EXPECTED as error:
        sys.exit(f"{program}: {describe(error)}")
    except KeyboardInterrupt as stop:
        print(f"{program}: stopped", file=sys.stderr)
        sys.exit(128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, previous)


def terminate(*_: object) -> None:
    raise Terminated
