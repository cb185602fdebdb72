"""Running the steps of a planned net."""

import numpy as np

from engine.jit import Array, Records, kernel
from nets.native.lanes import SPAN, WORD, at_least, load, load_one, spread, store_one
from nets.native.multiply import multiply, pack
from nets.native.step import COPY, MEAN, POINTWISE, PRODUCT, SPARSE, WINOGRAD, Scratch, Step, finish
from nets.native.winograd import convolve_3x3


@kernel
def _convolve_1x1(step: Step, scratch: Scratch) -> None:
    points = step.height * step.width
    for point in range(points):
        pack(step, scratch, step.source.address + point * step.source.pitch, point)
    for span in range(step.breadth // SPAN):
        multiply(step, scratch, np.int64(0), points, span)
        bias = load(step.bias + span * SPAN)
        for point in range(points):
            finish(step, point, span * SPAN, load(scratch.products + point * SPAN) + bias)


@kernel
def _list_inputs(step: Step, starts: Array, places: Array, values: Array) -> None:
    """Note the inputs that are not zero. A place counts channels from the start of the input's row of the board."""
    count = 0
    for point in range(step.height * step.width):
        starts[point] = count
        first = point % step.width * step.channels
        for channel in range(step.channels):
            values[count] = load_one(step.source.address + point * step.source.pitch + channel * WORD)
            places[count] = first + channel
            count += values[count] != 0
    starts[step.height * step.width] = count


@kernel
def _convolve_sparse(step: Step, starts: Array, places: Array, values: Array) -> None:
    """Any window, skipping inputs that are zero: quick for a net's input planes, and for vectors."""
    _list_inputs(step, starts, places, values)
    reach, width, line = step.window // 2, step.width, step.window * step.channels
    for span in range(step.breadth // SPAN):
        for y in range(step.height):
            for x in range(width):
                sums = load(step.bias + span * SPAN)
                for near in range(max(0, y - reach), min(step.height, y + reach + 1)):
                    origin = (span * step.window + near - y + reach) * line + (reach - x) * step.channels
                    first, last = near * width + max(0, x - reach), near * width + min(width, x + reach + 1)
                    for index in range(starts[first], starts[last]):
                        sums = sums + load(step.weights + (origin + places[index]) * SPAN) * values[index]
                finish(step, y * width + x, span * SPAN, sums)


@kernel
def _product(step: Step) -> None:
    for point in range(step.height * step.width):
        left, right = step.source.address + point * step.source.pitch, step.factor.address + point * step.factor.pitch
        for offset in range(0, step.breadth, SPAN):
            finish(step, point, offset, load(left + offset) * load(right + offset))


@kernel
def _pool(step: Step) -> None:
    points = step.height * step.width
    for offset in range(0, step.breadth, SPAN):
        sums, most = spread(0.0), load(step.source.address + offset)
        for point in range(points):
            value = load(step.source.address + point * step.source.pitch + offset)
            sums, most = sums + value, at_least(value, most)
        finish(step, np.int64(0), offset, sums / points if step.kind == MEAN else most)


@kernel
def execute(steps: Records[Step], scratch: Scratch, starts: Array, places: Array, values: Array, stop: Array) -> bool:
    """It returns False if another thread has set `stop[0]`."""
    for index in range(len(steps)):
        step = steps[index]
        if stop[0]:
            return False
        if step.kind == WINOGRAD:
            convolve_3x3(step, scratch)
        elif step.kind == POINTWISE:
            _convolve_1x1(step, scratch)
        elif step.kind == SPARSE:
            _convolve_sparse(step, starts, places, values)
        elif step.kind == PRODUCT:
            _product(step)
        elif step.kind == COPY:
            for offset in range(0, step.channels * WORD, WORD):
                store_one(step.target.address + offset, load_one(step.source.address + offset))
        else:
            _pool(step)
    return True
