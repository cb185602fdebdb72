"""From a net's graph to a runner: which device, and which precision on it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import llvmlite.binding
import msgspec
import onnxruntime
from loguru import logger

from engine.errors import DeviceError, NetError
from engine.settings import Settings
from nets import quantise
from nets.devices import CPU, DEVICES, GPUS, Device, is_installed, open_session, try_out
from nets.files import NetFile, built_in, check_game, find_net, read_net
from nets.native.runner import NativeRunner
from nets.runner import Runner, SessionRunner
from nets.store import remembered
from nets.trial import Sample, Verdict, affordable, hold_trial, with_progress

PLAYOUTS = "no net, so random playouts run on the CPU; the built-in net is far stronger"
Sampler = Callable[[], Sequence[Sample]]
CPU_WAYS = ("fp32", "fp32 by Winograd", "int16 by Winograd", "int8", "int8 with 7-bit weights")  # precision first
GPU_WAYS = ("fp32", "fp16")
TIMING_ROWS = 4  # unless `batch` is smaller: a graph may take no more


def choose_device(settings: Settings) -> tuple[Device, str]:
    """The device, and the reason."""
    whole_numbers = settings.precision.startswith("int")
    if settings.device != "auto":
        device = DEVICES[settings.device]
        if whole_numbers and device is not CPU:
            raise DeviceError(f"{settings.precision} runs on the CPU only; on {device.name} use fp16 or fp32")
        try:
            try_out(device)
        except DeviceError as error:
            raise DeviceError(f"device {device.name}: {error}. It needs {device.needs}") from None
        return device, "as asked"
    if whole_numbers:
        return CPU, f"as {settings.precision} runs only there"
    failures = []
    for device in (device for device in GPUS if device.automatic and is_installed(device)):
        try:
            try_out(device)
            return device, "the best device that works"
        except DeviceError:
            failures.append(f"{device.name} did not start (it needs {device.needs})")
    return CPU, "as " + (" and ".join(failures) or "no GPU provider is installed")


def _machine() -> str:
    """What a trial's outcome depends on."""
    facts = f"{llvmlite.binding.get_host_cpu_name()} {llvmlite.binding.get_host_cpu_features().flatten()}"
    return hashlib.sha256(f"{facts} {onnxruntime.__version__}".encode()).hexdigest()[:12]


class Loader:
    """The two samplers give different positions: one to calibrate on, and one to check on."""

    def __init__(self, net: NetFile, calibration: Sampler, checking: Sampler) -> None:
        self._net, self._calibration, self._checking = net, calibration, checking

    @cached_property
    def _reference(self) -> Runner:
        return self.start("fp32", CPU)

    @cached_property
    def _ranges(self) -> dict[str, quantise.Range]:
        samples = with_progress("calibrating int8", affordable(self._calibration(), self._reference))
        return quantise.calibrate(self._net.graph, (sample.feed for sample in samples))

    def _graph(self, way: str) -> bytes:
        graph, digest = self._net.graph, self._net.digest
        if way == "fp16":
            return remembered(f"{digest}-fp16", lambda: quantise.to_fp16(graph))
        if way.startswith("int8"):
            bits = 8 if way == "int8" else 7
            return remembered(f"{digest}-int8-{bits}", lambda: quantise.to_int8(graph, self._ranges, bits))
        return graph

    def start(self, way: str, device: Device, batch_size: int | None = None) -> Runner:
        if way.endswith("Winograd"):
            return NativeRunner(self._net.model.graph, way.startswith("int16"), way, batch_size)
        return SessionRunner(open_session(self._graph(way), device), device, way, batch_size)

    def _verdict(self, ways: list[str], device: Device, precision: str, rows: int) -> Verdict:
        def decide() -> bytes:
            if device is not CPU:  # at the batch of one that a trial times, fp16 shows no gain
                half = hold_trial({"fp16": lambda: self.start("fp16", device)}, self._reference, self._checking())
                return msgspec.json.encode(
                    half if half.errors.excess <= 1 else msgspec.structs.replace(half, way="fp32")
                )
            starters = {way: partial(self.start, way, CPU) for way in ways}
            return msgspec.json.encode(hold_trial(starters, self._reference, self._checking(), rows))

        name = f"{self._net.digest}-trial-{device.name}-{precision}-{rows}-{_machine()}"
        return msgspec.json.decode(remembered(name, decide), type=Verdict)

    def best(self, device: Device, settings: Settings) -> tuple[Runner, str]:
        """The runner, and what the trial found if there was a choice."""
        offered = CPU_WAYS if device is CPU else GPU_WAYS
        ways = [way for way in offered if settings.precision in ("auto", way.split()[0])]
        if ways in ([], [settings.precision]):
            return self.start(settings.precision, device, settings.batch), ""
        verdict = self._verdict(ways, device, settings.precision, min(settings.batch or TIMING_ROWS, TIMING_ROWS))
        if device is CPU:
            found = f" ({verdict.speedup:.1f} times the speed of plain fp32, {verdict.errors})"
        else:
            found = f" (at fp16: {verdict.errors})"
        return self.start(verdict.way, device, settings.batch), found

    def open(self, device: Device, reason: str, settings: Settings) -> Runner:
        try:
            runner, found = self.best(device, settings)
        except NetError as error:
            if device is CPU or settings.device != "auto":
                raise
            return self.open(CPU, f"as {device.name} could not run this net ({error})", settings)
        logger.info("{} runs on {}, {}; {}{}", self._net.name, device.name, reason, runner.way, found)
        return runner


def start_runner(
    net: NetFile, settings: Settings, samples: Callable[[int], Sequence[Sample]], checked: Callable[[], None]
) -> Runner:
    """`checked` is called once the device is known to be usable, before the slow steps."""
    device, reason = choose_device(settings)
    checked()
    return Loader(net, partial(samples, 0), partial(samples, 1)).open(device, reason, settings)


def stay_on_cpu(settings: Settings, checked: Callable[[], None], remark: str) -> None:
    """For an evaluator that needs no runner. A device that was asked for must still work."""
    if settings.device != "auto":
        choose_device(settings)
    checked()
    logger.info("{}", remark)


@contextmanager
def chosen_net(settings: Settings, game: str) -> Iterator[NetFile | None]:
    """The net that the settings name, the built-in one if they name none, or None for playouts.

    A `NetError` in the block gets the net's path.
    """
    if not settings.has_net:
        yield None
        return
    path = built_in(game) if settings.net is None else find_net(settings.net)
    try:
        check_game((net := read_net(path)).model, game)
        yield net
    except DeviceError:
        raise
    except NetError as error:
        raise NetError(f"net {path}: {error}") from None
