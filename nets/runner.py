"""A net that is ready to run on a device."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

import onnxruntime

from engine.errors import DeviceError
from engine.evaluator import Interrupted
from engine.jit import Floats
from nets.devices import CPU, QUIET, Device, Session, brief

Feed = Mapping[str, Floats]
GPU_BATCH = 64
GPU_WORKERS = 3  # while one batch runs, the others are gathered, encoded and applied


class Runner:
    """On the CPU each worker runs the net on its own core. On a GPU they take turns to keep it busy."""

    def __init__(self, session: Session, device: Device, way: str, batch_size: int | None = None) -> None:
        self.session, self.device, self.way = session, device, way
        self.batch_size = batch_size or (1 if device is CPU else GPU_BATCH)
        self._rehearsed: set[Hashable] = set()
        self._turn: AbstractContextManager[object] = nullcontext() if device.concurrent else threading.Lock()

    def worker_count(self, threads: int) -> int:
        return threads if self.device is CPU else min(threads + 1, GPU_WORKERS)

    def padded(self, rows: int) -> int:
        """A GPU plans anew for each shape, so it is given few of them."""
        return rows if self.device is CPU else min(1 << (rows - 1).bit_length(), self.batch_size)

    def rehearse(self, shape: Hashable, feed: Callable[[int], Feed]) -> None:
        """Let a GPU plan for each batch size, once for each `shape` of input."""
        if self.device is not CPU and shape not in self._rehearsed:
            self._rehearsed.add(shape)
            for rows in {self.padded(rows + 1) for rows in range(self.batch_size)}:
                self.run(None, feed(rows))

    def run(self, outputs: Sequence[str] | None, feed: Feed, stop: "Stop | None" = None) -> list[Floats]:
        try:
            with self._turn:
                return list(self.session.run(outputs, feed, stop and stop.options))
        except Exception as error:  # ONNX Runtime's exceptions have no common base
            if stop and stop.options.terminate:
                raise Interrupted from None
            raise DeviceError(f"the net failed on {self.device.name}: {brief(error)}") from None


class Stop:
    """Lets another thread end a run between two layers."""

    def __init__(self) -> None:
        self.options = onnxruntime.RunOptions()
        self.options.log_severity_level = QUIET

    def set(self, stopped: bool) -> None:
        self.options.terminate = stopped
