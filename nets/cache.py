"""The evaluation cache, for any game: a fixed table in which a new entry replaces the old one in its place.

Threads share it without a lock. An entry is sealed with its key and contents, so a torn one reads as a miss.
"""

import math

import numpy as np

from engine.jit import Array, Record, Records, copy_record, field, kernel, wide
from engine.search.leaf import MAP_SIZE, MAX_MOVES, Leaf, Outcome

PRIOR_STEPS, OWNER_STEPS = 65535, 127


class Entry(Record):
    key: int = field(np.int64)  # it spares a miss from reading the rest
    seal: int = field(np.int64)
    outcome: Outcome = field(Outcome.layout)
    mapped: int = field(np.int16)
    priors: Array = field(np.uint16, MAX_MOVES)  # square roots, in the order of the position's legal moves
    ownership: Array = field(np.int8, MAP_SIZE)


def new_cache(megabytes: int) -> Records[Entry]:
    cache = Entry.array((megabytes << 20) // Entry.dtype.itemsize)
    clear(cache)  # so that the system supplies the memory now, and not on the clock
    return cache


def clear(cache: Records[Entry]) -> None:
    np.asarray(cache)["seal"] = 0


@kernel
def _seal(entry: Entry, key: int, moves: int) -> int:
    outcome = entry.outcome
    total = int((outcome.result + outcome.draw + outcome.score + outcome.spread + outcome.lead) * 2.0**40)
    for index in range(moves):
        total += np.int64(entry.priors[index]) * 257 * (index + 1)  # type: ignore[assignment]
    for index in range(min(entry.mapped, MAP_SIZE)):
        total += np.int64(entry.ownership[index]) * (index + 1)  # type: ignore[assignment]
    return key ^ (total + entry.mapped)


@kernel
def _copy_used(target: Entry, source: Entry, moves: int) -> None:
    """Most of an entry is idle in Xiangqi and on small boards, and memory is slow to fetch."""
    target.key, target.seal, target.mapped = source.key, source.seal, source.mapped
    copy_record(target.outcome, source.outcome)
    for index in range(moves):
        target.priors[index] = source.priors[index]
    for index in range(min(source.mapped, MAP_SIZE)):
        target.ownership[index] = source.ownership[index]


@kernel
def store(cache: Records[Entry], key: int, leaf: Leaf, draft: Entry) -> None:
    copy_record(draft.outcome, leaf.outcome)
    draft.mapped = leaf.mapped
    for index in range(leaf.count):
        draft.priors[index] = math.sqrt(leaf.priors[index]) * PRIOR_STEPS + 0.5
    for index in range(leaf.mapped):
        draft.ownership[index] = np.rint(leaf.ownership[index] * OWNER_STEPS)
    draft.key, draft.seal = key, _seal(draft, key, wide(leaf.count))
    _copy_used(cache[key % len(cache)], draft, wide(leaf.count))


@kernel
def recall(cache: Records[Entry], key: int, leaf: Leaf, draft: Entry) -> bool:
    """Fill in a leaf whose moves are listed, if its position is here."""
    if cache[key % len(cache)].key != key:
        return False
    _copy_used(draft, cache[key % len(cache)], wide(leaf.count))
    if draft.seal != _seal(draft, key, wide(leaf.count)):
        return False
    copy_record(leaf.outcome, draft.outcome)
    leaf.mapped = draft.mapped
    for index in range(leaf.count):
        leaf.priors[index] = (draft.priors[index] / PRIOR_STEPS) ** 2
    for index in range(leaf.mapped):
        leaf.ownership[index] = draft.ownership[index] / OWNER_STEPS
    return True
