"""The time and peak memory of a whole command."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# A child's peak memory starts from its parent's, so a bare interpreter stands between this one and the command.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(bool(status))
"""
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def measure(command: Sequence[str], folder: Path) -> dict[str, float]:
    """Run it in `folder`. Memory is that of its largest process. Raises CalledProcessError if it fails."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *command], cwd=folder, capture_output=True, text=True, check=True
    )
    wall, cpu, peak = map(float, done.stdout.split())
    return {"seconds": wall, "CPU seconds": cpu, "peak MB": round(peak * _MAXRSS_BYTES / 1e6)}
