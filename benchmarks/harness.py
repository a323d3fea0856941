"""Time whole processes, and print the results as Markdown tables."""

import compileall
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"

# As pip does for a user, and as Python may have been told not to for a checkout.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float
    stdout: str


# A child's peak memory starts from its parent's, so a small process stands between it and the benchmark.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss, sep="\\0")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(*command: object, env: dict[str, str] | None = None) -> Cost:
    """Run a command to its end. Start-up, reading and writing all count."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {}), check=True)
    stdout, cpu_s, wall_s, peak = done.stdout.rsplit("\0", 3)
    return Cost(
        float(cpu_s), float(wall_s), int(peak) / 2 ** (20 if sys.platform == "darwin" else 10), stdout
    )


def landloom(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """Measure one `landloom` command."""
    return measure(sys.executable, "-m", "landloom", *arguments, env=env)


def python(code: str, env: dict[str, str] | None = None) -> Cost:
    """Measure some Python in a new process."""
    return measure(sys.executable, "-c", code, env=env)


def copies(layer, count: int, step: float):
    """A layer in metres, repeated in rows of four."""
    moved = (layer.translate(i % 4 * step, i // 4 * step) for i in range(count))
    return pd.concat([layer.set_geometry(shapes) for shapes in moved], ignore_index=True)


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
