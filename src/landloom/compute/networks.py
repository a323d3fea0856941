"""ONNX Runtime sessions, on the CPU or a GPU."""

import os
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from landloom.core.errors import InputError

_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
_OPENING = threading.Lock()


@cache
def runtime() -> Any:
    """The `onnxruntime` module, started with its reporting to Microsoft turned off."""
    ours = _NO_TELEMETRY not in os.environ
    os.environ.setdefault(_NO_TELEMETRY, "1")  # it reads this once, as it starts
    try:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
    finally:
        if ours:
            os.environ.pop(_NO_TELEMETRY, None)
    return onnxruntime


def require_device(device: str) -> None:
    """Refuse a GPU that ONNX Runtime cannot use, rather than fall back on the CPU in silence."""
    if device == "cuda" and "CUDAExecutionProvider" not in runtime().get_available_providers():
        raise InputError(
            "--device cuda needs an NVIDIA GPU, and onnxruntime-gpu[cuda,cudnn] in place of onnxruntime."
        )


def session(path: str | Path, device: str = "cpu") -> Any:
    """The process's session for a network. It runs on its caller's thread, and threads may share it."""
    if not Path(path).is_file():
        raise InputError(f"The network {path} does not exist.")
    with _OPENING:
        return _open(str(path), Path(path).stat().st_mtime_ns, device)


@lru_cache(maxsize=6)
def _open(path: str, _modified: int, device: str) -> Any:
    require_device(device)
    ort = runtime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    provider = "CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"
    if device == "cuda":
        ort.preload_dlls()  # the CUDA and cuDNN that pip installs are not on the system's search path
    try:
        # With fallback, it would move to the CPU after any failure of the GPU, at the start or later.
        opened = ort.InferenceSession(path, options, providers=[provider], enable_fallback=False)
    except Exception as error:  # its exceptions share no base class
        raise InputError(f"ONNX Runtime cannot load {path}: {error}") from None
    opened.disable_fallback()  # older versions ignore the keyword
    if provider not in opened.get_providers():
        raise InputError(
            "--device cuda: ONNX Runtime could not start a GPU. Check the driver, CUDA and cuDNN."
        )
    return opened
