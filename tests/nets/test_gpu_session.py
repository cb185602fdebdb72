"""How a session on a GPU is asked for, with ONNX Runtime's calls recorded."""

from unittest.mock import MagicMock

import pytest

from nets.devices import CPU, WEBGPU
from nets.gpu import session


@pytest.mark.parametrize("is_built_in", [False, True])
def test_every_webgpu_session_is_opened_as_the_first_was(monkeypatch, tmp_path, is_built_in):
    """ONNX Runtime 1.30 lists a plug-in once it is registered, and runs on the CPU if it is then asked for by name."""
    listed, runtime = [CPU.provider, *[WEBGPU.provider] * is_built_in], MagicMock()
    runtime.get_available_providers.return_value = listed
    runtime.InferenceSession.return_value.get_providers.return_value = [WEBGPU.provider]
    monkeypatch.setattr(session, "onnxruntime", runtime)
    monkeypatch.setattr(session, "SHADER_CACHES", ())
    monkeypatch.setattr(session, "_webgpu_device", lambda: listed.append(WEBGPU.provider))
    session._webgpu_is_a_plug_in.cache_clear()
    program = session.OnnxProgram(WEBGPU, b"", {"x": ["N"]}, False, False, tmp_path, "net")
    for size in (1, 4):
        program.plan({"x": (size,)})
    session._webgpu_is_a_plug_in.cache_clear()
    by_name = [call.kwargs["providers"] for call in runtime.InferenceSession.call_args_list]
    assert by_name == [[(WEBGPU.provider, {})] if is_built_in else None] * 2
