"""Matrix products, in fp32 or int16: packed rows of activations times a panel of weights that is one span wide.

For int16, each row and each column is scaled to the same length, a little under 2^15. No entry can then leave
16 bits and, by the Cauchy-Schwarz inequality, no sum can leave 32. So it needs no calibration and never clips.
"""

import math

import numpy as np

from engine.jit import Array, Floats, kernel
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

BLOCK = 5  # rows multiplied at once: their sums fill the registers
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


@kernel
def row_bytes(step: Step) -> int:
    """The size of a packed row."""
    return (step.channels + LANES - 1) // LANES * (SPAN // 2 if step.units else SPAN)


@kernel
def pack(step: Step, scratch: Scratch, source: Address, row: int) -> None:
    size, target = step.channels * WORD, scratch.packed + row * row_bytes(step)
    if not step.units:
        for offset in range(0, size, SPAN):
            store(target + offset, load(source + offset))
        return
    squares = spread(1e-20)
    for offset in range(0, size, SPAN):
        squares = squares + load(source + offset) * load(source + offset)
    unit = math.sqrt(total(squares)) * np.float32(1 / LENGTH)
    store_one(scratch.row_units + row * WORD, unit)
    scale = spread(np.float32(1) / unit)
    for offset in range(0, size, SPAN):
        store_shorts(target + (offset >> 1), load(source + offset) * scale)


@kernel
def _accumulate(whole: bool, sums: Lanes, entry: Address, weights: Lanes) -> Lanes:
    entries = spread(load_one(entry))
    return add_pair_products(sums, entries, weights) if whole else sums + entries * weights


@kernel
def _multiply_block(whole: bool, rows: Address, size: int, panel: Address, ahead: Address, products: Address) -> None:
    """BLOCK rows of `size` bytes. Meanwhile a quarter of a panel is fetched from `ahead`, to be ready in time."""
    a = b = c = d = e = spread(0.0)
    for word in range(size // WORD):
        weights, entry = load(panel + word * SPAN), rows + word * WORD
        prefetch(ahead + word * (SPAN // 4))
        a = _accumulate(whole, a, entry, weights)
        b = _accumulate(whole, b, entry + size, weights)
        c = _accumulate(whole, c, entry + 2 * size, weights)
        d = _accumulate(whole, d, entry + 3 * size, weights)
        e = _accumulate(whole, e, entry + 4 * size, weights)
    for row, sums in enumerate((a, b, c, d, e)):
        store(products + row * SPAN, sums)


@kernel
def multiply(step: Step, scratch: Scratch, first: int, count: int, panel: int) -> None:
    """Multiply `count` packed rows by the step's panel of that number. Each row's span goes to `products`."""
    size = row_bytes(step)
    weights = step.weights + panel * size * LANES
    for row in range(first, first + count, BLOCK):
        rows, products = scratch.packed + row * size, scratch.products + row * SPAN
        ahead = weights + size * LANES + min((row - first) // BLOCK, 3) * size * (LANES // 4)
        if step.units:
            _multiply_block(True, rows, size, weights, ahead, products)
        else:
            _multiply_block(False, rows, size, weights, ahead, products)
    if step.units:
        units = load(step.units + panel * SPAN)
        for row in range(first, first + count):
            product = scratch.products + row * SPAN
            store(product, from_integers(load(product)) * units * load_one(scratch.row_units + row * WORD))
