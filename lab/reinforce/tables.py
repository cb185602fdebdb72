"""Kernels for a sparse net's tables on a GPU: sums of rows, their gradient, and the logits of moves.

A packed table has a byte for each weight, 128 more than the weight in units. A thread takes one word of eight bytes
from each row, and adds them four at a time in 16 bits. Byte `b` of word `w` is channel `b * words + w`.
"""

import numpy as np

from engine.games.xiangqi.moves import MOST_MOVES
from engine.jit import Record, field, kernel, wide
from lab.reinforce.memory import Address, add_to, number_reader
from nets.xiangqi.features import PADDING

ZERO, WORD_BYTES = 128, 8
EVEN_BYTES = 0x00FF00FF00FF00FF
GROUP = 4  # features in a word
MOVES_AT_ONCE = 4
_floats, _shorts, _longs = number_reader(np.float32), number_reader(np.uint16), number_reader(np.int64)


class Bags(Record):
    """Lists of rows of a table, and their sums."""

    table: Address = field(np.int64)  # packed, or for `add_gradient` float32 [row, channel]
    features: Address = field(np.int64)  # uint16 [bag, length]; a list ends early with a whole group of padding
    sums: Address = field(np.int64)  # float32 [bag, channel]
    length: int = field(np.int64)
    channels: int = field(np.int64)
    unit: float = field(np.float32)


class Policy(Record):
    """The order for `add_logits`. The bags are moves, and their sums are the contexts, [position, channel]."""

    bags: Bags = field(Bags.layout)
    move_counts: Address = field(np.int64)
    weights: Address = field(np.int64)  # float32 [channel]
    logits: Address = field(np.int64)  # float32 [position, MOST_MOVES]


@kernel
def _divide(index: int, parts: int) -> tuple[int, int]:
    """`divmod` in 32 bits, which a GPU does far sooner."""
    whole = wide(np.uint32(index) // np.uint32(parts))  # type: ignore[arg-type]
    return whole, index - whole * parts


@kernel
def _sum_words(bags: Bags, bag: int, word: int) -> tuple[int, int, int]:
    """The sums of the even bytes and of the odd ones, and what each sum is where its weights are zero."""
    groups, table = _longs(bags.features + 2 * bag * bags.length), bags.table + word * WORD_BYTES
    even = odd = taken = 0
    while taken < bags.length and groups[taken >> 2] != PADDING:
        group = groups[taken >> 2]
        for place in range(GROUP):
            weights = _longs(table + (group >> 16 * place & 0xFFFF) * bags.channels)[0]
            even, odd = even + (weights & EVEN_BYTES), odd + (weights >> 8 & EVEN_BYTES)
        taken += GROUP
    return even, odd, ZERO * taken


@kernel
def _channel_sum(sums: tuple[int, int, int], byte: int) -> float:
    return np.float32(np.int32(((sums[1] if byte & 1 else sums[0]) >> 16 * (byte >> 1) & 0xFFFF) - sums[2]))  # type: ignore[return-value]


@kernel
def sum_rows(bags: Bags, index: int) -> None:
    """Sum one word of one bag's rows."""
    words = bags.channels >> 3
    bag, word = _divide(index, words)
    sums, target = _sum_words(bags, bag, word), _floats(bags.sums + 4 * (bag * bags.channels + word))
    for byte in range(WORD_BYTES):
        target[byte * words] = _channel_sum(sums, byte) * bags.unit


@kernel
def add_gradient(bags: Bags, index: int) -> None:
    """Add one channel of one bag's sum to each of its rows."""
    bag, channel = _divide(index, bags.channels)
    gradient, features = _floats(bags.sums)[index], _shorts(bags.features + 2 * bag * bags.length)
    place = 0
    while gradient != 0 and place < bags.length and features[place] != PADDING:
        add_to(bags.table, features[place] * bags.channels + channel, gradient)
        place += 1


@kernel
def add_logits(policy: Policy, index: int) -> None:
    """Add one word's part to the logits of every fourth move of one position."""
    bags, words = policy.bags, policy.bags.channels >> 3
    position, thread = _divide(index, MOVES_AT_ONCE * words)
    move, word = _divide(thread, words)
    context, weights = _floats(bags.sums + 4 * position * bags.channels), _floats(policy.weights)
    while move < _longs(policy.move_counts)[position]:
        sums, logit = _sum_words(bags, position * MOST_MOVES + move, word), np.float32(0)
        for byte in range(WORD_BYTES):
            channel = _channel_sum(sums, byte) * bags.unit + context[byte * words + word]
            logit += max(channel, np.float32(0)) * weights[byte * words + word]
        add_to(policy.logits, position * MOST_MOVES + move, float(logit))
        move += MOVES_AT_ONCE
