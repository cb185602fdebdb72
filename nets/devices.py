"""Devices, and ONNX Runtime sessions on them. ONNX Runtime likes to fall back to the CPU in silence; this does not."""

import importlib.util
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime

from engine.errors import DeviceError, NetError

Session = Any  # onnxruntime.InferenceSession, which has no type stubs
QUIET = 4  # ONNX Runtime's log level for fatal errors alone; the rest reach us as exceptions
_PROBE = """<ir_version: 9, opset_import: ["": 20]> probe (float[1,1,2,2] x) => (float[1,1,1,1] y) {y = Conv(x, x)}"""
onnxruntime.set_default_logger_severity(QUIET)


@dataclass(frozen=True)
class Device:
    name: str
    provider: str
    needs: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    automatic: bool = True  # whether `auto` tries it
    concurrent: bool = True  # whether several threads may run one session at once


CPU = Device("cpu", "CPUExecutionProvider")
GPUS = (
    Device(
        "cuda",
        "CUDAExecutionProvider",
        "an NVIDIA driver and the CUDA libraries: pip install 'xianshou[cuda]'",
        {"cudnn_conv_algo_search": "HEURISTIC"},  # an exhaustive search would stall each new board size
    ),
    Device("tensorrt", "TensorrtExecutionProvider", "TensorRT and pip install 'xianshou[cuda]'", automatic=False),
    Device("migraphx", "MIGraphXExecutionProvider", "ROCm, and onnxruntime-migraphx in place of onnxruntime-gpu"),
    Device("directml", "DmlExecutionProvider", "onnxruntime-directml in place of onnxruntime-gpu", concurrent=False),
    Device("coreml", "CoreMLExecutionProvider", "macOS", {"ModelFormat": "MLProgram"}),
    Device("webgpu", "WebGpuExecutionProvider", "a GPU driver and pip install 'xianshou[webgpu]'", concurrent=False),
)
DEVICES = {device.name: device for device in (CPU, *GPUS)}


def brief(error: Exception) -> str:
    """ONNX Runtime's message on one line, without its codes and source locations."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h|cpp):\d+ [^()]*\([^()]*\)", "", str(error))
    return " ".join(text.split())[:300]


@cache
def _plug_ins() -> dict[str, Any]:
    """The devices that separately installed providers offer, by provider."""
    if not importlib.util.find_spec("onnxruntime_ep_webgpu"):
        return {}
    import onnxruntime_ep_webgpu as plug_in

    onnxruntime.register_execution_provider_library("webgpu", plug_in.get_library_path())
    found = [device for device in onnxruntime.get_ep_devices() if device.ep_name == plug_in.get_ep_name()]
    return {DEVICES["webgpu"].provider: found[0]} if found else {}


def is_installed(device: Device) -> bool:
    return device.provider in onnxruntime.get_available_providers() or device.provider in _plug_ins()


@cache
def _load_nvidia_libraries() -> None:
    """Those that pip installed are not on the system's library path."""
    if importlib.util.find_spec("nvidia"):
        onnxruntime.preload_dlls()


def open_session(graph: bytes, device: Device = CPU, threads: int = 1) -> Session:
    """With one thread, a run uses only its caller's."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, QUIET
    options.enable_mem_pattern = device.concurrent
    providers = [(device.provider, dict(device.options))]
    try:
        if not is_installed(device):
            raise DeviceError("it is not installed")
        if device.name in ("cuda", "tensorrt"):
            _load_nvidia_libraries()
        if device is not CPU and device.provider in _plug_ins():
            options.add_provider_for_devices([_plug_ins()[device.provider]], {})
            providers = []
        session = onnxruntime.InferenceSession(graph, options, providers=providers or None, enable_fallback=0)
    except Exception as error:  # ONNX Runtime's exceptions have no common base
        raise (NetError if device is CPU else DeviceError)(brief(error)) from None
    if device.provider not in session.get_providers():
        raise DeviceError("its driver or libraries did not load")
    return session


def try_out(device: Device) -> None:
    """Raise `DeviceError` unless the device can run a convolution."""
    graph = onnx.parser.parse_model(_PROBE).SerializeToString()
    session = open_session(graph, device)
    try:
        session.run(None, {"x": np.ones((1, 1, 2, 2), np.float32)})
    except Exception as error:
        raise DeviceError(brief(error)) from None
