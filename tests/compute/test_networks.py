"""No GPU is needed: a stand-in behaves as ONNX Runtime's Python source does."""

from types import SimpleNamespace

import pytest

from landloom.compute import networks


def test_a_gpu_gets_its_libraries_and_never_falls_back_on_the_cpu(tmp_path, monkeypatch):
    loaded = []

    class Session:
        def __init__(self, path, options, providers, **_):
            self.providers, self.fallback = providers if loaded else ["CPUExecutionProvider"], True

        def get_providers(self):
            return self.providers

        def disable_fallback(self):
            self.fallback = False

        def run(self):
            if not self.fallback:
                raise RuntimeError("EPFail")

    runtime = SimpleNamespace(
        SessionOptions=SimpleNamespace,
        InferenceSession=Session,
        get_available_providers=lambda: ["CUDAExecutionProvider"],
        preload_dlls=lambda: loaded.append(True),
    )
    monkeypatch.setattr(networks, "runtime", lambda: runtime)
    (tmp_path / "network.onnx").touch()
    opened = networks.session(tmp_path / "network.onnx", "cuda")
    with pytest.raises(RuntimeError, match="EPFail"):
        opened.run()
