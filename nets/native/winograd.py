"""3x3 convolution by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016): 36 products for a tile, in place of 144.

A 6x6 tile of inputs and the kernel are each evaluated as polynomials at six points along both axes. The products of
the values, summed over channels, are interpolated into 4x4 outputs. The points are 0, ±2/3, ±3/2 and infinity,
which round far better than the usual ±1 and ±2.
"""

import numpy as np

from engine.jit import Floats, kernel
from nets.native.lanes import SPAN, Address, Lanes, load, store
from nets.native.multiply import BLOCK, multiply, pack
from nets.native.step import Scratch, Step, finish

TILE, SIDE = 4, 6
PLACES = SIDE * SIDE
A, B = 2 / 3, 3 / 2
Six = tuple[Address, Address, Address, Address, Address, Address]


def transform_weights(weights: Floats) -> Floats:
    """From [out, in, 3, 3] to [place, in, out]."""
    points = np.array([0, A, -A, B, -B])
    divisors = (points[:, None] - points + np.eye(len(points))).prod(axis=1)
    line = np.vstack([np.vander(points, 3, increasing=True) / divisors[:, None], [0, 0, 1]])
    outputs, inputs = weights.shape[:2]
    flat = np.kron(line, line).astype(np.float32) @ weights.transpose(2, 3, 1, 0).reshape(9, -1)
    return flat.reshape(PLACES, inputs, outputs)


@kernel
def tiles_along(points: int) -> int:
    return (points + TILE - 1) // TILE


@kernel
def _evaluate(sources: Six, target: Address, pitch: int, size: int) -> None:
    """The input transform along one axis, for `size` bytes of channels."""
    for offset in range(0, size, SPAN):
        d1, d2, d3, d4 = load(sources[1] + offset), load(sources[2] + offset), load(sources[3] + offset), load(sources[4] + offset)
        at = target + offset
        store(at, load(sources[0] + offset) + d4 - d2 * (A * A + B * B))
        store(at + 5 * pitch, load(sources[5] + offset) + d1 - d3 * (A * A + B * B))
        even, odd = d4 - d2 * (B * B), d3 - d1 * (B * B)
        store(at + pitch, even + odd * A)
        store(at + 2 * pitch, even - odd * A)
        even, odd = d4 - d2 * (A * A), d3 - d1 * (A * A)
        store(at + 3 * pitch, even + odd * B)
        store(at + 4 * pitch, even - odd * B)


@kernel
def _interpolate(source: Address, pitch: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The output transform along one axis."""
    m1, m2, m3, m4 = load(source + pitch), load(source + 2 * pitch), load(source + 3 * pitch), load(source + 4 * pitch)
    even_a, odd_a, even_b, odd_b = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return (
        load(source) + even_a + even_b,
        odd_a * A + odd_b * B,
        even_a * (A * A) + even_b * (B * B),
        load(source + 5 * pitch) + odd_a * (A * A * A) + odd_b * (B * B * B),
    )


@kernel
def _point(step: Step, scratch: Scratch, y: int, x: int) -> Address:
    on_board = 0 <= y < step.height and 0 <= x < step.width
    return step.source.address + (y * step.width + x) * step.source.pitch if on_board else scratch.zeros


@kernel
def _pack_tile(step: Step, scratch: Scratch, top: int, left: int, tile: int, rows: int) -> None:
    size = step.source.pitch
    for column in range(SIDE):
        x = left + column - 1
        upper = _point(step, scratch, top - 1, x), _point(step, scratch, top, x), _point(step, scratch, top + 1, x)
        lower = _point(step, scratch, top + 2, x), _point(step, scratch, top + 3, x), _point(step, scratch, top + 4, x)
        _evaluate(upper + lower, scratch.tile + column * size, SIDE * size, size)
    for row in range(SIDE):
        at = scratch.tile + row * SIDE * size
        _evaluate((at, at + size, at + 2 * size, at + 3 * size, at + 4 * size, at + 5 * size), at, size, size)
        for column in range(SIDE):
            pack(step, scratch, at + column * size, (row * SIDE + column) * rows + tile)


@kernel
def _finish_tile(step: Step, scratch: Scratch, top: int, left: int, tile: int, rows: int, offset: int) -> None:
    for column in range(SIDE):
        values = _interpolate(scratch.products + (column * rows + tile) * SPAN, SIDE * rows * SPAN)
        for row in range(TILE):
            store(scratch.tile + (row * SIDE + column) * SPAN, values[row])
    bias = load(step.bias + offset)
    for row in range(min(TILE, step.height - top)):
        values = _interpolate(scratch.tile + row * SIDE * SPAN, SPAN)
        for column in range(TILE):
            if left + column < step.width:
                finish(step, (top + row) * step.width + left + column, offset, values[column] + bias)


@kernel
def convolve_3x3(step: Step, scratch: Scratch) -> None:
    """The outputs are made one span of channels at a time, so that their products stay in the nearest caches."""
    down, across = tiles_along(step.height), tiles_along(step.width)
    tiles = down * across
    rows = (tiles + BLOCK - 1) // BLOCK * BLOCK  # for each place
    for tile in range(tiles):
        _pack_tile(step, scratch, tile // across * TILE, tile % across * TILE, tile, rows)
    for span in range(step.breadth // SPAN):
        for place in range(PLACES):
            multiply(step, scratch, place * rows, tiles, span * PLACES + place)
        for tile in range(tiles):
            _finish_tile(step, scratch, tile // across * TILE, tile % across * TILE, tile, rows, span * SPAN)
