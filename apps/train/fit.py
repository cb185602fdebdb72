"""Fitting weights to shards. A step's random numbers depend on its number alone, so a resumed run repeats exactly."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from loguru import logger
from torch import Tensor

from apps.progress import progress
from apps.train import archive
from apps.train.archive import Array
from apps.train.curves import Point, draw_curves
from apps.train.data import Bucket, Data
from apps.train.folder import CHECKPOINT, CURVES
from apps.train.layers import TorchLayers, Weights, byte_tables
from apps.train.optimiser import Optimiser, leak_at, rate_at
from apps.train.recipe import Recipe
from apps.train.task import TrainingTask
from engine.errors import InputError, XianshouError

MOST_POINTS, LEAST_GAP = 30, 100  # on the curves, and the steps between them
CHECKPOINT_SECONDS = 120.0


def _device(recipe: Recipe) -> torch.device:
    gpu = None if recipe.settings.device == "cpu" else torch.accelerator.current_accelerator(check_available=True)
    torch.set_num_threads(recipe.settings.thread_count)
    return gpu or torch.device("cpu")


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Take tiny floats for zero, which is quicker. It must end with the fit, since then 0 passes for "above 0"."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _has_bfloat16(device: torch.device) -> bool:
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _parameter(values: Array, device: torch.device) -> Tensor:
    layout = torch.channels_last if values.ndim == 4 else torch.contiguous_format
    return torch.tensor(values, device=device).contiguous(memory_format=layout).requires_grad_()


class Fit:
    """One run of gradient descent, with its checkpoint and its curves."""

    def __init__(
        self, recipe: Recipe, task: TrainingTask, data: Data, weights: Weights, origin: Mapping[str, Any]
    ) -> None:
        """`origin` says what the fit is made from, and is kept in the checkpoint's header."""
        self._recipe, self._task, self._data, self._origin = recipe, task, data, origin
        self._path, self._device = Path(recipe.out) / CHECKPOINT, _device(recipe)
        self._begin(weights, byte_tables(weights))
        self._lot = math.ceil((recipe.rows or task.usual_rows) / task.parts)
        self._in_bfloat16 = task.convolves and _has_bfloat16(self._device)
        self._step = 0
        self._points: list[Point] = []
        self._recent: Counter[str] = Counter()  # the sums of the losses since the last point, and of `rows`

    def _begin(self, weights: Weights, rounded: list[str]) -> None:
        self._weights = {name: _parameter(values, self._device) for name, values in weights.items()}
        self._layers = TorchLayers(self._weights, rounded)
        self._optimiser = Optimiser(self._weights, self._recipe.decay)

    def _used_weights(self) -> Weights:
        return {name: self._layers.used(name).detach().cpu().contiguous().numpy() for name in self._weights}

    def _state(self) -> dict[str, Tensor]:
        buckets = self._data.window(max(0, self._step - 1)).buckets  # those of the last step that was taken
        surprises = {f"surprise/{bucket.name}": torch.from_numpy(bucket.surprise) for bucket in buckets}
        weights = {f"weights/{name}": weight.detach() for name, weight in self._weights.items()}
        return weights | self._optimiser.state | surprises

    def _save(self) -> None:
        header = {**self._origin, "step": self._step, "points": self._points, "recent": self._recent}
        header["rounded"] = self._layers.rounded
        archive.save(self._path, "checkpoint", header, {name: t.cpu().numpy() for name, t in self._state().items()})
        draw_curves(self._path.with_name(CURVES), self._points)

    def _resume(self) -> None:
        header, arrays = archive.load(self._path, "checkpoint")
        try:
            self._step, self._recent = int(header["step"]), Counter(header["recent"])
            self._points = [Point(*point) for point in header["points"]]
            weights, arrays = self._task.resumed(self._used_weights(), arrays)
            self._begin(weights, list(header.get("rounded", ())))
            for name, tensor in self._state().items():
                tensor.copy_(torch.from_numpy(arrays[name]))
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError):
            raise InputError(f"{self._path} is damaged") from None
        if header["format"] < archive.FORMATS["checkpoint"]:  # even a finished fit gets the digests that it lacked
            self._save()

    def _losses(self, bucket: Bucket, picks: Array, rng: np.random.Generator, sums: Counter[str]) -> dict[str, Tensor]:
        arrays = self._task.batch(bucket.size, bucket.rows(picks), rng)
        batch = {name: torch.from_numpy(array).to(self._device) for name, array in arrays.items()}
        with torch.autocast("cpu", torch.bfloat16, self._in_bfloat16):
            outputs = self._task.net(self._layers, *(batch[name] for name in self._task.inputs))
        losses = self._task.losses([output.float() for output in outputs], batch)
        sums.update({name: loss.sum().item() for name, loss in losses.items()}, rows=len(picks))
        return losses

    def _learn(self) -> None:
        recipe, rng = self._recipe, np.random.default_rng([self._recipe.seed, self._step])
        self._layers.leak = 0 if recipe.start else leak_at(self._step, recipe.steps)
        for _ in range(self._task.parts):
            bucket = self._data.window(self._step).bucket(rng)
            losses = self._losses(bucket, picks := bucket.draw(self._lot, recipe.resample, rng), rng, self._recent)
            torch.autograd.backward(torch.stack(list(losses.values())).mean(1).sum() / self._task.parts)
            bucket.surprise[picks] = losses["policy"].detach().cpu().numpy()
        if not math.isfinite(self._recent.total()):
            raise XianshouError(f"the loss is not a number at step {self._step + 1}; try a lower --rate")
        self._optimiser.step(recipe.rate * rate_at(self._step, recipe.steps))
        self._step += 1

    @torch.no_grad()
    def _measure(self) -> None:
        held: Counter[str] = Counter()
        rng = np.random.default_rng(0)
        for bucket, picks in self._data.held_out(self._lot):
            self._losses(bucket, picks, rng, held)
        means = ({name: sums[name] / sums["rows"] for name in sums if name != "rows"} for sums in (self._recent, held))
        self._points.append(Point(self._step, *means))
        self._recent.clear()

    @_without_denormals()
    def run(self) -> Weights:
        steps, saved = self._recipe.steps, time.monotonic()
        if self._path.exists():
            self._resume()
        else:
            self._measure()
        logger.info("fitting {} positions on {}, with {} held out", self._data.taught, self._device, self._data.held)
        with progress("steps", self._step, steps) as advance:
            while self._step < steps:
                self._learn()
                if self._step % max(math.ceil(steps / MOST_POINTS), LEAST_GAP) == 0 or self._step == steps:
                    self._measure()
                if time.monotonic() - saved > CHECKPOINT_SECONDS or self._step == steps:
                    self._save()
                    saved = time.monotonic()
                advance(str(self._points[-1]))
        logger.info("after {} steps: {}", steps, self._points[-1])
        return self._used_weights()
