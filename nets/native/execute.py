"""Running the steps of a planned net."""

from typing import Literal

from engine.jit import Array, Records, kernel, local_copy, wide
from nets.native.attention import run_transformer_step
from nets.native.lanes import SPAN, WORD, at_least, load, load_one, splat, store_one
from nets.native.multiply import BLOCK, PANEL, find_unit, finish_products, multiply, pack
from nets.native.sparse import Term, convolve_sparse
from nets.native.step import COPY, MEAN, NORMALISE, POINTWISE, PRODUCT, SPARSE, WINOGRAD, Scratch, Step, finish, seek_to
from nets.native.winograd import convolve_3x3

# Whether any step is a transformer's. None has a type of its own, for which Numba leaves those steps uncompiled.
Transformer = Literal[True] | None
STRIP = 8 * BLOCK  # points of a 1x1 convolution


@kernel
def _convolve_1x1(step: Step, scratch: Scratch) -> None:
    """Convolve a strip of points at a time, so that its packed rows and its products stay in the nearest cache."""
    step, scratch = local_copy(step), local_copy(scratch)
    points = step.height * step.width
    for board in range(step.boards):
        seek_to(step, board)
        for first in range(0, points, STRIP):
            top, count = board * points + first, min(STRIP, points - first)
            if step.repacks:
                source = step.source.address + first * step.source.pitch
                for row in range(count):
                    find_unit(step, scratch, source + row * step.source.pitch, top + row)
                for row in range(count):
                    pack(step, scratch, source + row * step.source.pitch, top + row)
            for panel in range(step.breadth // PANEL):
                multiply(step, scratch, top, count, panel)
                finish_products(step, scratch.products + top * PANEL, first, count, panel * PANEL)


@kernel
def _product(step: Step) -> None:
    step = local_copy(step)
    for point in range(step.height * step.width):
        left, right = step.source.address + point * step.source.pitch, step.factor.address + point * step.factor.pitch
        for offset in range(0, step.breadth, SPAN):
            finish(step, point, offset, load(left + offset) * load(right + offset))


@kernel
def _pool(step: Step) -> None:
    points = step.height * step.width
    for offset in range(0, step.breadth, SPAN):
        sums, most = splat(0.0), load(step.source.address + offset)
        for point in range(points):
            value = load(step.source.address + point * step.source.pitch + offset)
            sums, most = sums + value, at_least(value, most)
        finish(step, wide(0), offset, sums / points if step.kind == MEAN else most)


@kernel
def _run_board_by_board(
    step: Step, scratch: Scratch, inputs: Records[Term], window: Records[Term], transformer: Transformer
) -> None:
    """Run a step on one board at a time, since it has few weights for them to share, or none."""
    step = local_copy(step)
    for board in range(step.boards):
        seek_to(step, board)
        if step.kind == SPARSE:
            convolve_sparse(step, inputs, window)
        elif step.kind == PRODUCT:
            _product(step)
        elif step.kind == COPY:
            for offset in range(0, step.channels * WORD, WORD):
                store_one(step.target.address + offset, load_one(step.source.address + offset))
        elif step.kind < NORMALISE:
            _pool(step)
        elif transformer is not None:
            run_transformer_step(step, scratch)


@kernel
def execute(
    steps: Records[Step],
    boards: int,
    scratch: Scratch,
    inputs: Records[Term],
    window: Records[Term],
    transformer: Transformer,
    stop: Array,
) -> bool:
    """Run the steps on `boards` positions. It returns False if another thread has set `stop[0]`."""
    for index in range(len(steps)):
        step = steps[index]
        step.boards = boards
        if stop[0]:
            return False
        if step.kind == WINOGRAD:
            convolve_3x3(step, scratch)
        elif step.kind == POINTWISE:
            _convolve_1x1(step, scratch)
        else:
            _run_board_by_board(step, scratch, inputs, window, transformer)
    return True
