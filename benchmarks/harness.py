"""Time whole processes, and print the results as Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float
    stdout: str


def measure(*command: object, env: dict[str, str] | None = None) -> Cost:
    """Run a command to its end. Start-up, reading and writing all count."""
    with tempfile.TemporaryFile("w+") as out:
        started = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=out, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
        out.seek(0)
        peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(usage.ru_utime + usage.ru_stime, wall_s, peak_mb, out.read())


def landloom(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """Measure one `landloom` command."""
    return measure(sys.executable, "-m", "landloom", *arguments, env=env)


def python(code: str, env: dict[str, str] | None = None) -> Cost:
    """Measure some Python in a new process."""
    return measure(sys.executable, "-c", code, env=env)


def row(*cells: object) -> None:
    """Print one row of a table."""
    text = (
        f"{c:,.0f}" if isinstance(c, float) and c >= 1000 else f"{c:.3g}" if isinstance(c, float) else str(c)
        for c in cells
    )
    print(f"| {' | '.join(text)} |", flush=True)


def header(*cells: str) -> None:
    """Start a table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))
