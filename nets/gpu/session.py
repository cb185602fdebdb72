"""ONNX Runtime sessions on a GPU, each for one fixed shape. Only a device's own process opens them.

With fixed shapes a provider plans once, the nodes that compute shapes fold into constants, and a run can be recorded.
"""

import importlib.util
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from engine.errors import DeviceError
from nets.devices import CPU, WEBGPU, Device

Arrays = Mapping[str, NDArray[np.float32]]
Shapes = Mapping[str, tuple[int, ...]]
ERRORS_ONLY = 3  # ONNX Runtime's log level
SHADER_CACHES = ("MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH")


class Plan(Protocol):
    """A net that is ready for inputs of one shape."""

    @property
    def cpu_nodes(self) -> Mapping[str, int]:
        """How many nodes of each operator the provider has left to the CPU."""

    def run(self, feed: Arrays) -> Arrays: ...


class Program(Protocol):
    """What a device's process is sent: a net, and how to run it."""

    @property
    def device(self) -> Device: ...
    def plan(self, shapes: Shapes) -> Plan: ...


@dataclass(frozen=True)
class OnnxProgram:
    """An ONNX graph for one of ONNX Runtime's providers."""

    device: Device
    graph: bytes
    axes: Mapping[str, Sequence[str]]  # by input: the name of each axis, or "" where its length is fixed
    fp16: bool
    captured: bool  # inputs and outputs are bound on the device, and the first run is recorded and then replayed
    folder: Path  # for what the driver and the provider cache
    name: str  # of this graph, within that folder

    def plan(self, shapes: Shapes) -> Plan:
        for variable in SHADER_CACHES:
            os.environ.setdefault(variable, str(self.folder.parent / "shaders"))
        session = self._open(shapes)
        return _BoundPlan(session, shapes, str(self.device.memory)) if self.captured else _HostPlan(session)

    def _provider_options(self, shapes: Shapes) -> dict[str, str]:
        """TensorRT and Core ML would take one net's cached engine for another of the same layers."""
        given = {**self.device.options, **(self.device.capture if self.captured else {})}
        folder = self.folder / f"{self.name}-{'x'.join(map(str, max(shapes.values(), key=math.prod)))}"
        if any("{cache}" in text for text in given.values()):
            folder.mkdir(parents=True, exist_ok=True)
        return {key: text.format(cache=folder, fp16=int(self.fp16)) for key, text in given.items()}

    def _open(self, shapes: Shapes) -> Any:
        device, options = self.device, onnxruntime.SessionOptions()
        onnxruntime.set_default_logger_severity(ERRORS_ONLY)  # a library that fails to load is only logged
        options.intra_op_num_threads, options.log_severity_level = 1, ERRORS_ONLY
        options.enable_mem_pattern = False  # DirectML and WebGPU's recording forbid it
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        lengths = {axis: side for name in shapes for axis, side in zip(self.axes[name], shapes[name], strict=True)}
        for axis in filter(None, lengths):
            options.add_free_dimension_override_by_name(axis, lengths[axis])
        providers: list[Any] | None = [(device.provider, self._provider_options(shapes))]
        if device.memory == "cuda":
            _load_nvidia_libraries()
        if device == WEBGPU and _webgpu_is_a_plug_in():
            options.add_provider_for_devices([_webgpu_device()], self._provider_options(shapes))
            providers = None
        session = onnxruntime.InferenceSession(self.graph, options, providers=providers, enable_fallback=0)
        if device.provider not in session.get_providers():  # it would have run on the CPU, in silence
            raise DeviceError("its driver or libraries did not load")
        return session


@cache
def _load_nvidia_libraries() -> None:
    """Those that pip installed are not on the system's library path."""
    if importlib.util.find_spec("nvidia"):
        onnxruntime.preload_dlls()


@cache
def _webgpu_is_a_plug_in() -> bool:
    """Asked only once: ONNX Runtime 1.30 lists a plug-in after it is registered, but cannot open it by its name."""
    return WEBGPU.provider not in onnxruntime.get_available_providers()


@cache
def _webgpu_device() -> Any:
    import onnxruntime_ep_webgpu as plug_in

    onnxruntime.register_execution_provider_library("webgpu", plug_in.get_library_path())
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == plug_in.get_ep_name():
            return device
    raise DeviceError("it finds no graphics card")


class _HostPlan:
    """A session that is handed arrays in the host's memory, and copies them itself."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._outputs = [output.name for output in session.get_outputs()]

    @property
    def cpu_nodes(self) -> Mapping[str, int]:
        if not hasattr(self._session, "get_provider_graph_assignment_info"):  # ONNX Runtime 1.23, on older Macs
            return {}
        parts = (part for part in self._session.get_provider_graph_assignment_info() if part.ep_name == CPU.provider)
        return Counter(node.op_type for part in parts for node in part.get_nodes())

    def run(self, feed: Arrays) -> Arrays:
        return dict(zip(self._outputs, self._session.run(None, feed), strict=True))


class _BoundPlan(_HostPlan):
    """A session whose inputs and outputs keep their places on the device, as a recorded run needs."""

    def __init__(self, session: Any, shapes: Shapes, memory: str) -> None:
        super().__init__(session)
        allocate, self._binding = session.create_ortvalue_from_shape_and_type, session.io_binding()
        self._inputs = {name: allocate(shape, np.float32, memory) for name, shape in shapes.items()}
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for output in session.get_outputs():
            self._binding.bind_ortvalue_output(output.name, allocate(output.shape, np.float32, memory))

    def run(self, feed: Arrays) -> Arrays:
        for name, value in self._inputs.items():
            value.update_inplace(feed[name])
        self._binding.synchronize_inputs()
        self._session.run_with_iobinding(self._binding)
        return dict(zip(self._outputs, self._binding.copy_outputs_to_cpu(), strict=True))
