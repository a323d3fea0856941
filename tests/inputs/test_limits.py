"""Input past the limits with 512 MB to spare, and a disk that fills half way through an output."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from .capped import TOO_LARGE, WRITERS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("capped")


@pytest.fixture(scope="module")
def ending(folder, town):
    """The kind of error and the message with which a job ended."""
    command = [sys.executable, "-m", "inputs.capped", folder, town.service]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    endings = {name: rest for name, *rest in map(json.loads, done.stdout.splitlines())}
    return lambda name: endings.get(name, ["a crash", done.stderr[-500:]])


@pytest.mark.parametrize("job", TOO_LARGE)
def test_input_past_a_limit_is_refused_with_the_limit(ending, job):
    kind, message = ending(job)
    assert kind == "InputError" and re.search(r"limit\D*\d|250", message), (kind, message)


@pytest.mark.parametrize("output", WRITERS)
def test_a_full_disk_is_reported_and_leaves_the_earlier_output(ending, folder, output):
    kind, message = ending(output)
    assert kind in ("InputError", "LandloomError", "OSError"), (kind, message)
    assert (folder / "out" / output).read_text() == "earlier"
    assert not list((folder / "out").glob(".*"))
