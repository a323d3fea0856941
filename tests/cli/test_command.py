import subprocess
import sys

import pytest

import landloom
from landloom.cli import COMMANDS
from landloom.compute.networks import runtime
from landloom.compute.workers import run_tasks
from landloom.core.options import Run


def test_help_loads_nothing_heavy():
    code = "import sys; from landloom.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "pydantic"} & set(loaded.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    outcome = cli(command, "--help")
    assert outcome.status == 0
    assert f"landloom {command}" in outcome.out


@pytest.mark.parametrize("name", landloom.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(landloom, name).__doc__


@pytest.mark.parametrize("flags", [[], ["--workers", "0"], ["--method", "magic"], ["--no-such-flag"]])
def test_a_fault_is_one_message_and_status_2(cli, tmp_path, flags):
    outcome = cli("photos", "label", tmp_path / "absent.csv", "-o", tmp_path / "out.csv", *flags)
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("landloom: ") and "Traceback" not in outcome.err


def test_a_gpu_that_is_not_there_is_an_error(cli, tmp_path):
    if "CUDAExecutionProvider" in runtime().get_available_providers():
        pytest.skip("this machine has ONNX Runtime's GPU build")
    (tmp_path / "photos.csv").write_text("file\na.jpg\n")
    outcome = cli("photos", "label", tmp_path / "photos.csv", "-o", tmp_path / "out.csv", "--device", "cuda")
    assert outcome.status == 2 and "onnxruntime-gpu" in outcome.err


def test_threads_keep_the_order_and_do_not_run_far_ahead():
    taken = []
    items = (taken.append(i) or i for i in range(100))
    results = run_tasks(abs, items, Run(workers=3))
    assert next(results) == 0 and len(taken) <= 6
    assert list(results) == list(range(1, 100))
