"""A sparse Xiangqi net as the search's evaluator. One kernel walks the tree and runs the net on each leaf.

A leaf takes microseconds, too little for a GPU or the cache to help. docs/developers/inference.md gives the layers.
"""

import numpy as np
import onnx

from engine.evaluator import Worker
from engine.games.xiangqi.game import USUAL_MOVE_LIMIT
from engine.games.xiangqi.position import XiangqiPosition, judge_repeat, replay, set_result, transposition_key
from engine.games.xiangqi.quick import QuickEvaluator, QuickWorker
from engine.games.xiangqi.rules import Line, Referee, XiangqiState
from engine.jit import Record, Records, borrowed, field, kernel, wide
from engine.search.history import add_merits
from engine.search.leaf import NEW_LEAF, PRIORS, VALUE_AND_PRIORS, Leaf, sign, softmax
from engine.search.walk import SharedTree, Walk, begin_slice, is_promising, next_leaf, recall
from nets.xiangqi.network import Network, NetWorkspace, move_logits, position_value


class SparseWorkspace(Record):
    """One worker's space."""

    referee: Referee = field(Referee.layout)
    net: NetWorkspace = field(NetWorkspace.layout)


@kernel
def _clock(workspace: SparseWorkspace, state: XiangqiState) -> int:
    return state.clock + USUAL_MOVE_LIMIT - workspace.referee.move_limit


@kernel
def _set_value(workspace: SparseWorkspace, state: XiangqiState, leaf: Leaf) -> None:
    legal, clock = workspace.referee.legal, _clock(workspace, state)
    result, draw, leaf.error = position_value(workspace.net, state.board, legal, state.checked, clock)
    set_result(leaf.outcome, sign(wide(leaf.player)) * result, draw)


@kernel
def _set_logits(workspace: SparseWorkspace, state: XiangqiState, leaf: Leaf, fresh: bool) -> None:
    legal, clock = workspace.referee.legal, _clock(workspace, state)
    move_logits(workspace.net, state.board, legal, state.checked, clock, fresh, leaf.priors)


@kernel
def _to_priors(leaf: Leaf, temperature: float) -> None:
    for index in range(leaf.count):
        leaf.priors[index] *= np.float32(1 / temperature)
    softmax(leaf.priors, wide(leaf.count))


@kernel
def evaluate_leaf(workspace: SparseWorkspace, line: Line, root: int, leaf: Leaf) -> None:
    if replay(workspace.referee, line, root, leaf):
        _set_value(workspace, line[root + leaf.depth], leaf)
        _set_logits(workspace, line[root + leaf.depth], leaf, leaf.count > 0)
        _to_priors(leaf, 1.0)


@kernel
def visit_by_net(
    workspaces: Records[SparseWorkspace], line: Line, root: int, walks: Records[Walk], tree: SharedTree, wanted: int
) -> None:
    workspace, walk = workspaces[0], walks[0]
    tree, line, leaf, selection = borrowed(tree), borrowed(line), walk.leaf, walk.selection
    begin_slice(walk, tree, wanted)
    while next_leaf(walk, tree):
        if not replay(workspace.referee, line, root, leaf):
            continue
        state, fresh = line[root + leaf.depth], False
        if selection.judges_repeats and judge_repeat(workspace.referee, line, root, leaf):
            continue
        if leaf.request != PRIORS and state.repeats == 0 and recall(walk, tree, transposition_key(state)):
            continue
        if leaf.request != PRIORS:
            _set_value(workspace, state, leaf)
            fresh = True
        if leaf.request == NEW_LEAF and leaf.error > selection.trusted_error:
            leaf.request = PRIORS
        if leaf.request == NEW_LEAF and is_promising(walk, tree):
            leaf.request = VALUE_AND_PRIORS
        if leaf.request in (PRIORS, VALUE_AND_PRIORS):
            _set_logits(workspace, state, leaf, fresh)
            add_merits(tree.history, selection.history_weight, tree.nodes, leaf)
            _to_priors(leaf, np.float64(leaf.temperature))


class SparseNet(QuickEvaluator):
    """The evaluator that runs a sparse net, on the CPU."""

    def __init__(self, model: onnx.ModelProto, batch_size: int | None = None) -> None:
        super().__init__(batch_size)
        self.network = Network(model)

    def worker(self, number: int) -> Worker[XiangqiPosition]:
        workspace = SparseWorkspace.new()
        return QuickWorker(evaluate_leaf, visit_by_net, workspace, kept=self.network.attach(workspace.net))
