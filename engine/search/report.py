"""Reading the tree: what a search has found, for the player to move."""

import math
from dataclasses import dataclass, replace

import numpy as np

from engine.jit import Array, Floats, Records, kernel
from engine.search.leaf import MAX_DEPTH, sign
from engine.search.pool import NONE, Node, Nodes
from engine.search.proof import PROVEN
from engine.search.update import ROOT_MAP, Map

SHOWN_CONFIDENCE = 2.0  # standard errors below the win rate, in analysis
CONTENDER_SHARE = 0.15  # of the leader's visits
WORST_VARIANCE = 2.0  # of a utility; it is assumed of a move with a visit or two


@dataclass(frozen=True)
class Appraisal:
    visits: int
    utility: float
    winrate: float  # a draw counts half
    lcb: float  # a lower confidence bound on it
    draw: float
    score: float
    spread: float
    lead: float
    mate: int  # the plies to a proven end, negative if it is a loss; 0 if none is proven
    ownership: Floats  # empty if the evaluator gives none


@dataclass(frozen=True)
class Candidate(Appraisal):
    move: int
    prior: float
    line: list[int]  # the principal variation, beginning with `move`
    line_visits: list[int]


@dataclass(frozen=True)
class Report:
    root: Appraisal
    candidates: list[Candidate]  # best first
    playouts: int = 0  # the visits that this search has added


@kernel
def _outranks(node: Node, other: Node, view: int) -> bool:
    if node.proof != other.proof:
        return view * node.proof > view * other.proof
    if node.estimate.visits != other.estimate.visits:
        return node.estimate.visits > other.estimate.visits
    if node.estimate.value != other.estimate.value:
        return view * node.estimate.value > view * other.estimate.value
    return node.prior > other.prior


@kernel
def best_child(nodes: Nodes, parent: int) -> int:
    best = child = nodes[parent].child
    while child != NONE:
        if _outranks(nodes[child], nodes[best], sign(nodes[parent].player)):
            best = child
        child = nodes[child].sibling
    return best


@kernel
def standard_error(node: Node) -> float:
    """Of the node's value."""
    variance = max(node.variance, 0) + WORST_VARIANCE / float(max(node.estimate.visits, 1)) ** 3
    return math.sqrt(variance * node.unsettled)


@kernel
def _lower_bound(node: Node, view: int, confidence: float) -> float:
    return view * node.estimate.value - confidence * standard_error(node)


@kernel
def choose_child(nodes: Nodes, parent: int, confidence: float) -> int:
    """The move to play: of the well-visited ones, that whose value less `confidence` standard errors is highest."""
    leader = best = best_child(nodes, parent)
    if confidence == 0 or nodes[leader].proof != 0 or nodes[leader].estimate.visits == 0:
        return leader
    view, child = sign(nodes[parent].player), nodes[parent].child
    while child != NONE:
        node = nodes[child]
        contends = node.proof == 0 and node.estimate.visits >= CONTENDER_SHARE * nodes[leader].estimate.visits
        if contends and _lower_bound(node, view, confidence) > _lower_bound(nodes[best], view, confidence):
            best = child
        child = node.sibling
    return best


@kernel
def rank_children(nodes: Nodes, parent: int, ranking: Array) -> int:
    count = 0
    child = nodes[parent].child
    while child != NONE:
        place = count
        while place > 0 and _outranks(nodes[child], nodes[ranking[place - 1]], sign(nodes[parent].player)):
            ranking[place] = ranking[place - 1]
            place -= 1
        ranking[place] = child
        count += 1
        child = nodes[child].sibling
    return count


@kernel
def trace_line(nodes: Nodes, index: int, line: Array) -> int:
    """Write the moves (row 0) and visits (row 1) of the best line from a node, and return its length."""
    length = 0
    while index != NONE and length < line.shape[1] and (length == 0 or nodes[index].estimate.visits > 0):
        line[0, length], line[1, length] = nodes[index].move, nodes[index].estimate.visits
        length += 1
        index = best_child(nodes, index)
    return length


def _appraise(node: Node, mean: Map, view: int, depth: int) -> Appraisal:
    proof = view * int(node.proof)
    estimate, outcome = node.estimate, node.outcome
    visits = int(estimate.visits)
    winrate = float(proof > 0) if proof else (1 + view * float(outcome.result)) / 2
    return Appraisal(
        visits=visits,
        utility=view * float(estimate.value),
        winrate=winrate,
        lcb=max(0.0, winrate - SHOWN_CONFIDENCE * standard_error(node) / 2 * (not proof)),
        draw=0.0 if proof else float(outcome.draw),
        mate=int(math.copysign(PROVEN - abs(proof) + depth, proof)) if proof else 0,
        score=view * float(outcome.score),
        spread=float(outcome.spread),
        lead=view * float(outcome.lead),
        ownership=view * mean.ownership[: mean.points],
    )


def read_report(nodes: Nodes, maps: Records[Map], root: int, most: int, confidence: float) -> Report:
    """The root and its `most` best children. A child with no visit yet is given the root's values."""
    view = sign(int(nodes[root].player))
    ranking = np.empty(len(maps), np.int64)
    line = np.empty((2, MAX_DEPTH), np.int64)
    whole, candidates = _appraise(nodes[root], maps[ROOT_MAP], view, 0), []
    chosen, count = choose_child(nodes, root, confidence), rank_children(nodes, root, ranking)
    for index in sorted(ranking[:count].tolist(), key=chosen.__ne__)[:most]:
        child = nodes[index]
        visits = int(child.estimate.visits)
        values = vars(_appraise(child, maps[child.map], view, 1) if visits else replace(whole, visits=0, mate=0))
        moves, line_visits = line[:, : trace_line(nodes, index, line)].tolist()
        candidates.append(
            Candidate(**values, move=moves[0], prior=float(child.prior), line=moves, line_visits=line_visits)
        )
    return Report(whole, candidates)
