"""A net that is ready to run on a device."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import onnxruntime

from engine.errors import DeviceError
from engine.evaluator import Interrupted
from engine.jit import Floats
from nets.devices import CPU, QUIET, Device, Session, brief

Feed = Mapping[str, Floats]
CPU_BATCH = 8  # a larger one is no quicker for each position
CPU_VISITS_PER_LEAF = 64
GPU_BATCH = 64
GPU_WORKERS = 3  # while one batch runs, the others are gathered, encoded and applied


class Stop:
    """Lets another thread end a run between two layers."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.bool_)
        self.options = onnxruntime.RunOptions()
        self.options.log_severity_level = QUIET

    def set(self, stopped: bool) -> None:
        self.flag[0] = self.options.terminate = stopped


class Runner(ABC):
    """On the CPU each worker runs the net on its own core. On a GPU they take turns to keep it busy."""

    def __init__(self, device: Device, way: str, batch_size: int | None) -> None:
        self.device, self.way = device, way
        self.batch_size = batch_size or (CPU_BATCH if device is CPU else GPU_BATCH)
        self.visits_per_leaf = CPU_VISITS_PER_LEAF if device is CPU and not batch_size else 4

    def worker_count(self, threads: int) -> int:
        return threads if self.device is CPU else min(threads + 1, GPU_WORKERS)

    def padded(self, rows: int) -> int:
        """A GPU plans anew for each shape, so it is given few of them."""
        return rows if self.device is CPU else min(1 << (rows - 1).bit_length(), self.batch_size)

    @abstractmethod
    def rehearse(self, shape: Hashable, feed: Callable[[int], Feed]) -> None:
        """Do now what would slow the first runs on a `shape` of board. `feed` gives any number of rows of it."""

    @abstractmethod
    def run(self, outputs: Sequence[str] | None, feed: Feed, stop: Stop | None = None) -> list[Floats]: ...


class SessionRunner(Runner):
    def __init__(
        self, session: Session, device: Device = CPU, way: str = "fp32", batch_size: int | None = None
    ) -> None:
        super().__init__(device, way, batch_size)
        self.session = session
        self._rehearsed: set[Hashable] = set()
        self._turn: AbstractContextManager[object] = nullcontext() if device.concurrent else threading.Lock()

    def rehearse(self, shape: Hashable, feed: Callable[[int], Feed]) -> None:
        if self.device is not CPU and shape not in self._rehearsed:
            self._rehearsed.add(shape)
            for rows in {self.padded(rows + 1) for rows in range(self.batch_size)}:
                self.run(None, feed(rows))

    def run(self, outputs: Sequence[str] | None, feed: Feed, stop: Stop | None = None) -> list[Floats]:
        try:
            with self._turn:
                return list(self.session.run(outputs, feed, stop and stop.options))
        except Exception as error:  # ONNX Runtime's exceptions have no common base
            if stop and stop.options.terminate:
                raise Interrupted from None
            raise DeviceError(f"the net failed on {self.device.name}: {brief(error)}") from None
