"""Matrix products, in fp32 or int16: packed rows of activations times a panel of weights that is one span wide.

For int16, each row and each column is scaled to the same length, a little under 2^15. No entry can then leave
16 bits and, by the Cauchy-Schwarz inequality, no sum can leave 32. So it needs no calibration and never clips.
"""

import math

import numpy as np

from engine.jit import Array, Floats, inlined
from nets.native.lanes import (
    CACHE_LINE,
    LANES,
    SPAN,
    WORD,
    Address,
    Lanes,
    add_pair_products,
    from_integers,
    load,
    load_one,
    prefetch,
    spread,
    store,
    store_one,
    store_shorts,
    total,
)
from nets.native.step import Scratch, Step

BLOCK = 4  # rows multiplied at once: their sums fill the registers
LENGTH = 32000.0


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def aligned(values: Array) -> Array:
    """A copy that starts on a cache line."""
    space = np.empty(values.nbytes + CACHE_LINE, np.uint8)
    copy = space[-space.ctypes.data % CACHE_LINE :][: values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def panels(matrices: Floats) -> Floats:
    """From [matrix, in, out] to [span of out, matrix, in, lane], padded with zeros."""
    count, inputs, outputs = matrices.shape
    matrices = np.pad(matrices, ((0, 0), (0, padded(inputs) - inputs), (0, padded(outputs) - outputs)))
    return matrices.reshape(count, padded(inputs), -1, LANES).transpose(2, 0, 1, 3)


def whole_panels(floats: Floats) -> tuple[Array, Floats]:
    """Panels as int16 [span, matrix, pair of in, lane, 2], and their units [span, matrix, lane]."""
    units = np.sqrt(np.einsum("smil,smil->sml", floats, floats)) / np.float32(LENGTH) + np.float32(1e-18)
    whole = np.rint(floats / units[:, :, None]).astype(np.int16)
    return whole.reshape(*whole.shape[:2], -1, 2, LANES).swapaxes(3, 4), units


@inlined
def whole_blocks(rows: int) -> int:
    return (rows + BLOCK - 1) // BLOCK * BLOCK


@inlined
def _row_bytes(step: Step) -> int:
    """The size of a packed row."""
    return step.source.pitch >> (step.units != 0)


@inlined
def measure(step: Step, scratch: Scratch, source: Address, row: int) -> None:
    """Find a row's unit, before it is packed."""
    if step.units:
        squares = spread(1e-20)
        for at in range(source, source + step.source.pitch, SPAN):
            squares = squares + load(at) * load(at)
        store_one(scratch.row_units + row * WORD, math.sqrt(total(squares)) * np.float32(1 / LENGTH))


@inlined
def pack(step: Step, scratch: Scratch, source: Address, row: int) -> None:
    target = scratch.packed + row * _row_bytes(step)
    if step.units:
        scale = spread(np.float32(1) / load_one(scratch.row_units + row * WORD))
        for offset in range(0, step.source.pitch, SPAN):
            store_shorts(target + (offset >> 1), load(source + offset) * scale)
    else:
        for offset in range(0, step.source.pitch, SPAN):
            store(target + offset, load(source + offset))


@inlined
def _accumulate(whole: bool, sums: Lanes, entry: Address, weights: Lanes) -> Lanes:
    entries = spread(load_one(entry))
    return add_pair_products(sums, entries, weights) if whole else sums + entries * weights


@inlined
def _multiply_block(whole: bool, rows: Address, size: int, panel: Address, ahead: Address, pace: int) -> tuple[Lanes, ...]:
    """BLOCK rows of `size` bytes. Meanwhile a share of the next panel is fetched from `ahead`."""
    a = b = c = d = spread(0.0)
    for word in range(size // WORD):
        weights, entry = load(panel + word * SPAN), rows + word * WORD
        prefetch(ahead + word * pace)
        a = _accumulate(whole, a, entry, weights)
        b = _accumulate(whole, b, entry + size, weights)
        c = _accumulate(whole, c, entry + 2 * size, weights)
        d = _accumulate(whole, d, entry + 3 * size, weights)
    return a, b, c, d


@inlined
def multiply(step: Step, scratch: Scratch, first: int, count: int, panel: int) -> None:
    """Multiply `count` packed rows by the step's panel of that number. Each row's span goes to `products`."""
    size = _row_bytes(step)
    weights, pace = step.weights + panel * size * LANES, SPAN * BLOCK // max(whole_blocks(count), BLOCK)
    ahead = weights + size * LANES
    for row in range(first, first + count, BLOCK):
        rows, products, row_units = scratch.packed + row * size, scratch.products + row * SPAN, scratch.row_units + row * WORD
        if step.units:
            units = load(step.units + panel * SPAN)
            for index, sums in enumerate(_multiply_block(True, rows, size, weights, ahead, pace)):
                store(products + index * SPAN, from_integers(sums) * units * load_one(row_units + index * WORD))
        else:
            for index, sums in enumerate(_multiply_block(False, rows, size, weights, ahead, pace)):
                store(products + index * SPAN, sums)
        ahead += size // WORD * pace
