"""Proven wins and losses, in games that have no score to fight for.

A node's `proof` is 0 if nothing is proven. Otherwise it is PROVEN less the plies to the end, positive if player 0 wins.
So each player wants it as large as can be from their own side: the quickest win, or the slowest loss.
"""

from engine.jit import kernel, wide
from engine.search.leaf import sign
from engine.search.pool import NONE, Node, Nodes

PROVEN = 10_000


@kernel
def plies_left(proof: int) -> int:
    return PROVEN - abs(proof)


@kernel
def proof_from_children(nodes: Nodes, node: Node) -> int:
    view = sign(wide(node.player))
    best = -PROVEN if node.expanded and node.waiting == 0 and node.child != NONE else 0
    child = node.child
    while child != NONE:
        best = max(best, view * nodes[child].proof)
        child = nodes[child].sibling
    return view * (best - (best > 0) + (best < 0))


@kernel
def prove(nodes: Nodes, index: int, result: float) -> None:
    """Mark a finished game that has a winner, and carry the proof toward the root as far as it holds."""
    nodes[index].proof = PROVEN * int(result)
    while nodes[index].parent != NONE:
        index = nodes[index].parent
        proof = proof_from_children(nodes, nodes[index])
        if proof == 0 or proof == nodes[index].proof:
            return
        nodes[index].proof = proof
