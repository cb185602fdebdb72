"""One search tree, for any game. A caller gathers leaves, has them evaluated, and applies them."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from engine.backup_rules import BackupRule
from engine.evaluator import Position
from engine.jit import Records, boxed
from engine.search import backup, bias, pool, proof, select, transpositions, update
from engine.search.constants import backup_rule, with_constants
from engine.search.expand import Expansion
from engine.search.history import new_history
from engine.search.leaf import MAX_MOVES, Leaf, sign
from engine.search.node import NONE, Chunk, Node, Nodes
from engine.search.parameters import SearchParameters
from engine.search.ranking import choose_child, rank_children
from engine.search.report import Candidate, Report, read_report, sharpened
from engine.search.walk import SharedTree
from engine.settings import Settings

MOVE_CODES = 1 << 15
BYTES_PER_VISIT = 2048
CACHE_LINE = 64
NO_MOVE = -1
CENTRE_DRIFT = 1.0  # in score scales; past this the narrow score curve is too flat to steer by


@dataclass(frozen=True)
class Restriction:
    """A limit on the first `depth` plies: `player` may play only these moves, or if not `allow`, none of them."""

    player: int
    moves: frozenset[int]
    allow: bool
    depth: int = 1


def leave_a_move(restrictions: Sequence[Restriction], player: int, moves: Sequence[int]) -> bool:
    """Whether the restrictions allow `player` any of these moves at the root."""
    ours = [restriction for restriction in restrictions if restriction.player == player]
    return any(all((move in only.moves) == only.allow for only in ours) for move in moves)


def megabytes_for(visits: int) -> int:
    """The memory in which a tree of so many visits is never pruned."""
    return 1 + (visits * BYTES_PER_VISIT >> 20)


def _closed_until(restrictions: Sequence[Restriction]) -> np.ndarray:
    table = np.zeros((2, MOVE_CODES if restrictions else 0), np.int32)
    for restriction in restrictions:
        closed = np.full(MOVE_CODES, restriction.allow)
        closed[list(restriction.moves)] = not restriction.allow
        row = table[restriction.player]
        row[closed] = np.maximum(row[closed], min(restriction.depth, MOVE_CODES))
    return table


def _aligned_nodes(count: int) -> Nodes:
    size = count * Node.dtype.itemsize
    space = np.zeros(size + CACHE_LINE, np.uint8)
    return cast(Nodes, space[-space.ctypes.data % CACHE_LINE :][:size].view(Node.dtype))


class Tree:
    """A search tree in fixed memory. One thread at a time may call its methods, while any number walk `shared`.

    While leaves are out or a walk is under way, its root must not be set, nor the tree cleared.
    """

    def __init__(self, megabytes: int, guided: bool, width: int) -> None:
        capacity = (megabytes << 20) // pool.NODE_BYTES
        self._pool, self._stock = pool.Pool.new(), pool.Stock.new()
        self._nodes = _aligned_nodes(capacity)
        columns = np.asarray(self._nodes)  # Python reads a column many times faster than a record's field
        self._visits = columns["estimate"]["visits"]
        self._pending, self._terminal = columns["pending"], columns["terminal"]
        self._chunks = Chunk.array(capacity * pool.CHUNKS_PER_NODE)
        self._transpositions = transpositions.new_table(capacity)
        self._history = new_history()
        self._maps = update.OwnershipMap.array(1 + MAX_MOVES)
        self._selection = select.Selection.new()
        self._learning = update.Learning.new()
        self._expansion = Expansion.new()
        self._selection.guided = self._expansion.sorts = guided
        self._expansion.width = width
        self._learning.expand_after = 0 if guided else 1
        self._closed_until = _closed_until(())
        self._confidence = 0.0
        self._reuse_key: Hashable = None  # what must stay the same for the tree to be reused
        self.parameters = SearchParameters()
        self._rule: BackupRule | None = None
        self._priors: dict[int, float] = {}  # the root's, before they were heated
        self._proven_lines: dict[int, tuple[list[int], int]] = {}  # what `prove` was told, by first move
        self._moves: tuple[int, ...] = ()
        self.root_ready = False  # the root has been evaluated since `set_root`
        self.clear()

    def clear(self) -> None:
        pool.empty_pool(self._pool, self._stock, self._nodes)
        self._keep_map(None)
        self._learning.biases.turn += bias.FORGOTTEN
        if self.parameters.history_weight:
            self._history.fill(0)

    def set_root(
        self,
        position: Position,
        settings: Settings,
        restrictions: Sequence[Restriction] = (),
        parameters: SearchParameters | None = None,
    ) -> None:
        """Make `position` the root, keeping what is known about it. Any `parameters` replace the game's."""
        reuse_key = (
            position.origin,
            settings.backup,
            settings.constants,
            settings.score_weight,
            settings.bias,
            tuple(restrictions),
            position.moves if restrictions else None,
        )
        self._learning.centred = False
        if reuse_key != self._reuse_key or not self._advance(position.moves) or self._nodes[self._pool.root].terminal:
            self.clear()
        elif position.moves != self._moves:
            self._recentre()
        if reuse_key != self._reuse_key or position.moves != self._moves or not self._nodes[self._pool.root].child:
            self._proven_lines = {}
        self._reuse_key, self._moves = reuse_key, position.moves
        self._priors, self._learning.table_hits = {}, 0
        self._closed_until = _closed_until(restrictions)
        parameters = with_constants(parameters or position.parameters, settings.constants)
        self._take_parameters(parameters, backup_rule(parameters.rule_name(settings.backup), settings.constants))
        self._learning.score_scale = position.score_scale
        self._learning.score_weight, self._learning.bias_share = settings.score_weight, settings.bias
        self._learning.biases.turn += 1
        self._selection.exploration = settings.exploration
        self._selection.volatility = settings.volatility * parameters.volatility_scale
        self._confidence = float(settings.confidence * parameters.confidence_scale)
        self._selection.root_flattening = 1 / (1 + 4 * settings.wide_root)
        self._top = int(self._pool.root)
        self._root = self._nodes[self._top]
        self._root.player = position.player
        self._root.proof = proof.proof_from_children(self._nodes, self._root)  # pruning may have taken its evidence
        self._selection.shortens = settings.lines == 1
        records = boxed(self._selection), boxed(self._expansion), boxed(self._learning), boxed(self._pool)
        tables = self._closed_until, self._transpositions, self._history
        self.shared = SharedTree(*records, self._nodes, self._chunks, *tables)
        self.root_ready = False

    def _take_parameters(self, parameters: SearchParameters, rule: BackupRule) -> None:
        if (parameters, rule) == (self.parameters, self._rule):
            return  # a puzzle sets a root for each quick move
        self.parameters, self._rule = parameters, rule
        self._learning.has_score = parameters.has_score
        self._learning.rule = backup.as_record(rule)
        for record, kind in ((self._selection, select.Selection), (self._expansion, Expansion)):
            for name in set(parameters._fields).intersection(kind.layout.names or ()):
                setattr(record, name, getattr(parameters, name))
        select.fill_tables(self._selection, parameters)

    def _advance(self, moves: tuple[int, ...]) -> bool:
        if moves[: len(self._moves)] != self._moves:
            return False
        for move in moves[len(self._moves) :]:
            if not pool.promote(self._pool, self._nodes, move):
                return False
            self._keep_map(self._nodes[self._pool.root].map or None)
        return True

    def _keep_map(self, index: int | None) -> None:
        """Make one map the root's, and free the others."""
        kept, root = update.OwnershipMap.new() if index is None else self._maps[index], self._maps[update.ROOT_MAP]
        root.leaves, root.points, root.ownership, root.squares = kept.leaves, kept.points, kept.ownership, kept.squares
        self._learning.maps_used = 0

    def _recentre(self) -> None:
        """Clear the tree and centre it on the searched score, if that has drifted far from the old centre."""
        learning, root = self._learning, self._nodes[self._pool.root]
        drift = abs(root.outcome.score - learning.score_centre)
        if root.estimate.visits and drift > CENTRE_DRIFT * learning.score_scale:
            learning.score_centre, learning.centred = root.outcome.score, True
            self.clear()

    @property
    def visits(self) -> int:
        return int(self._visits.item(self._top))

    @property
    def pending(self) -> int:
        return int(self._pending.item(self._top))

    @property
    def value(self) -> float:
        """The root's utility, for the player to move."""
        return sign(int(self._root.player)) * float(self._root.estimate.value)

    @property
    def rate(self) -> float:
        """The root's alpha, at its last visit."""
        return float(self._root.estimate.rate)

    @property
    def is_over(self) -> bool:
        """Whether there is nothing to search."""
        return self.root_ready and bool(self._terminal.item(self._top))

    @property
    def is_proven(self) -> bool:
        return bool(self._root.proof)

    @property
    def bytes_per_node(self) -> float:
        used = self._pool
        size = int(used.nodes_used) * Node.dtype.itemsize + int(used.chunks_used) * Chunk.dtype.itemsize
        return size / int(used.nodes_used)

    def gather(self, leaves: Records[Leaf], wanted: int) -> int:
        """Choose up to `wanted` leaves, at most half of `leaves`. It finds none while others block the way."""
        if self.root_ready:
            return select.gather(self._selection, self._pool, self._stock, self._nodes, self._chunks, leaves, wanted)
        if self._root.pending:
            return 0
        self._root.pending = 1
        leaves[0].node, leaves[0].depth = self._pool.root, 0
        return 1

    def apply(self, leaves: Records[Leaf], count: int) -> None:
        if not self.root_ready and self.parameters.root_temperature != 1:
            leaf = leaves[0]
            self._priors = dict(zip(leaf.moves[: leaf.count].tolist(), leaf.priors.tolist(), strict=False))
        memory = self._pool, self._stock, self._nodes, self._chunks, self._maps
        update.apply(self._learning, self._expansion, *memory, self._closed_until, leaves, count)
        self.root_ready = True

    def abandon(self, leaves: Records[Leaf], count: int) -> None:
        for index in range(count):
            select.release(self._nodes, int(leaves[index].node))

    def warm_up(self) -> None:
        """Call the kernels that a short search may not reach. The tree is of no use afterwards."""
        proof.prove_move(self._nodes, self._top, NO_MOVE, 0)
        pool.promote(self._pool, self._nodes, self.best_move() or 0)
        select.release(self._nodes, NONE)

    def prove(self, line: Sequence[int], plies: int) -> None:
        """Take a proof from elsewhere, once the root is evaluated: with `line[0]` the game ends in `plies` at most.

        They are counted from the root, and are negative if its player loses. Reports show `line` for that move.
        """
        move, winner = line[0], sign(int(self._root.player)) * (1 if plies > 0 else -1)
        pool.widen_root(self._pool, self._stock, self._nodes, self._chunks, 0, move)
        proof.prove_move(self._nodes, self._top, move, winner * (proof.PROVEN - abs(plies) + 1))
        if move not in self._proven_lines or abs(plies) <= abs(self._proven_lines[move][1]):
            self._proven_lines[move] = list(line), plies

    def best_move(self) -> int | None:
        """The move to play, or the best prior before any is visited. None if the root has no moves yet."""
        if not self._root.child:
            pool.widen_root(self._pool, self._stock, self._nodes, self._chunks, 1, NO_MOVE)
        child = choose_child(self._nodes, int(self._pool.root), self._confidence)
        return int(self._nodes[child].move) if child else None

    def rivalry(self) -> float:
        """The visits of the best other move over those of the move to play, or 1 if that has none."""
        ranking = np.empty(MAX_MOVES, np.int64)
        chosen = choose_child(self._nodes, self._top, self._confidence)
        rivals = [child for child in ranking[: rank_children(self._nodes, self._top, ranking)][:2] if child != chosen]
        if not (visits := self._visits.item(chosen)):
            return 1.0
        return float(self._visits.item(rivals[0]) / visits) if rivals else 0.0

    def falling_signal(self) -> float:
        """The root of the share of signal in the residuals of the move to play, if they run against it, or else 0."""
        estimate = self._nodes[choose_child(self._nodes, self._top, self._confidence)].estimate
        drift, power = sign(int(self._root.player)) * float(estimate.drift), float(estimate.power)
        return min(-drift / math.sqrt(power), 1.0) if drift < 0 < power else 0.0

    def report(self, most: int = MAX_MOVES, least: int = 1) -> Report:
        """Once the root has been evaluated it has `least` candidates, if there are as many moves."""
        pool.widen_root(self._pool, self._stock, self._nodes, self._chunks, least, NO_MOVE)
        report = read_report(self._nodes, self._maps, int(self._pool.root), most, self._confidence)
        sharpness = self.parameters.sharpness
        candidates = [sharpened(self._completed(found), sharpness) for found in report.candidates]
        return Report(sharpened(report.root, sharpness), candidates, table_hits=int(self._learning.table_hits))

    def _completed(self, found: Candidate) -> Candidate:
        """A candidate with the evaluator's own prior, and with the line of a proof that came from elsewhere."""
        line, plies = self._proven_lines.get(found.move, ([], 0))
        if line and plies == found.mate:
            found = replace(found, line=line, line_visits=[found.visits] + [0] * (len(line) - 1))
        return replace(found, prior=self._priors[found.move]) if found.move in self._priors else found
