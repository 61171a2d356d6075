"""A copy of a search tree that Python code can traverse."""

from functools import cached_property
from typing import Any

import numpy as np

from zugzero.search.proofs import (
    EXCLUDED,
    UNPROVEN,
    compute_root_proof,
    compute_sort_key,
    get_plies_to_end,
    get_proven_value,
)
from zugzero.search.results import get_reported_value, read_root_value
from zugzero.search.svg import render_tree
from zugzero.search.tree import ROOT_SIGN, Tree, get_child_range
from zugzero_games.position import Position

_EDGE_FIELDS = "move", "prior", "visits", "value", "proof", "children_pointer"


class SearchNode:
    """A move and the position after it. The root has no move.

    `value` and `plies_to_end` are for the player who makes the move; the root's are for its side
    to move. A position that several paths reach may share its children between them.
    """

    def __init__(self, tree: Tree, edge: int, parent: SearchNode | Position) -> None:
        self._tree, self._edge = tree, edge
        self.visits = int(tree.visits[edge])
        self.code: int | None = None
        self.parent = parent if isinstance(parent, SearchNode) else None
        if isinstance(parent, Position):
            proof = int(compute_root_proof(tree))
            plies = get_plies_to_end(proof)  # counts the root edge, which is not a move
            self.position, self.prior = parent, 1.0
            self.plies_to_end = plies and ROOT_SIGN * (plies - (1 if plies > 0 else -1))
            self.value: float | None = (
                read_root_value(tree) if proof == UNPROVEN else 0 - get_proven_value(proof)
            )
        else:
            proof = int(tree.proof[edge])
            self.code, self.prior = int(tree.move[edge]), float(tree.prior[edge])
            self.plies_to_end = get_plies_to_end(proof)
            self.value = get_reported_value(float(tree.value[edge]), proof, self.visits > 0)
        self.proven = proof != UNPROVEN

    def _get_position_before(self) -> Position | None:
        """Return the parent's position if the move is legal there, which MuZero cannot know."""
        position = self.parent.position if self.parent else None
        return position if position and self.code in position.legal_moves else None

    @cached_property
    def position(self) -> Position | None:
        """None after an illegal move."""
        position = self._get_position_before()
        return position.play(self.code) if position and self.code is not None else None

    @property
    def move(self) -> str | None:
        """The move's name. It is None at the root, and "#" and the code for an illegal move."""
        if self.code is None:
            return None
        position = self._get_position_before()
        return position.move_name(self.code) if position else f"#{self.code}"

    @cached_property
    def children(self) -> tuple[SearchNode, ...]:
        """Proven wins, then other moves by visits, then proven losses. Empty if not expanded."""
        tree = self._tree
        first, count = get_child_range(tree, self._edge)
        edges = [edge for edge in range(first, first + count) if tree.proof[edge] != EXCLUDED]
        edges.sort(key=lambda edge: compute_sort_key(tree, edge), reverse=True)
        if edges:
            self.position  # noqa: B018 (cached top-down, so that a deep node needs no recursion)
        return tuple(SearchNode(tree, edge, self) for edge in edges)

    def to_svg(self, max_nodes: int = 40, max_depth: int = 5) -> str:
        """Return an SVG drawing of the `max_nodes` most visited nodes within `max_depth` plies."""
        return render_tree(self, max_nodes, max_depth)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f"<SearchNode {self.move or 'root'} visits={self.visits} value={self.value}>"


def copy_search_tree(tree: Tree, position: Position) -> SearchNode:
    """Copy the allocated edges of `tree`, whose root is `position`. No thread may be searching."""
    edge_count = int(tree.head[0]) - tree.capacity
    copies: dict[str, Any] = {"head": tree.head.copy()}
    for name in _EDGE_FIELDS:
        source = getattr(tree, name)
        copies[name] = target = np.zeros(len(source), source.dtype)  # commits only written pages
        target[:edge_count], target[tree.root] = source[:edge_count], source[tree.root]
    unused = np.zeros(0, np.int64)
    snapshot = tree._replace(
        extra_turns=None, transposition_table=unused, value_cache=unused, **copies
    )
    return SearchNode(snapshot, tree.root, position)
