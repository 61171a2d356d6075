"""One game in the window: its tree, the current node, the clock and the result."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zugzero.gui.model.clock import Clock
from zugzero.gui.model.library import GameHandle
from zugzero.gui.model.preferences import Mode, Setup
from zugzero.gui.model.result import (
    PLAYER_TAGS,
    GameResult,
    get_terminal_result,
    read_result_tags,
    write_result_tags,
)
from zugzero_games.game_tree import Arrow, GameNode, GameTree
from zugzero_games.position import Position


def toggle_arrow(arrows: list[Arrow], arrow: Arrow) -> list[Arrow]:
    """Return `arrows` without `arrow` if it is there, else with it in place of another color."""
    others = [other for other in arrows if (other.tail, other.head) != (arrow.tail, arrow.head)]
    return others if arrow in arrows else [*others, arrow]


class Session:
    """While a game is live, moves extend the main line. Otherwise they may add variations."""

    def __init__(
        self, setup: Setup, tree: GameTree, can_win: Callable[[Position, int], bool]
    ) -> None:
        """`setup.side` is 0 or 1. `can_win` decides whether a timeout is a loss or a draw."""
        self.setup, self.tree, self._can_win = setup, tree, can_win
        self.end = tree.root.get_end()  # of the main line
        self.node = self.end  # the node that is shown
        self.start_ply = self.node.position.ply  # where play began
        self.clock = Clock(setup.time_control) if setup.time_control else None
        self.is_rated = False  # whether the result counts towards the user's rating
        self.has_unsaved_changes = False  # for the library; two bots' moves do not count
        self.revision = 0  # increases with each change of the tree
        self.last_move_time = time.time()
        self.library_handle = GameHandle()
        self._final_result = read_result_tags(tree.tags)  # editing the tree does not change it

    @property
    def result(self) -> GameResult | None:
        terminal, final = get_terminal_result(self.end.position), self._final_result
        return final if final and (not terminal or terminal.winner != final.winner) else terminal

    @property
    def is_live(self) -> bool:
        return self.setup.mode != Mode.ANALYSIS and self.result is None

    @property
    def is_bot_turn(self) -> bool:
        return self.is_live and self.setup.is_bot(self.end.position.side_to_move)

    @property
    def can_move(self) -> bool:
        """Whether the user may move in the current node."""
        if self.is_live:
            return self.node is self.end and not self.is_bot_turn
        return self.node.position.outcome is None

    def get_player_name(self, side: int) -> str:
        """Return the name in the tags, or an empty string if it is unknown."""
        return self.tree.tags.get(PLAYER_TAGS[side], "").strip("? ")

    def get_clock_seconds(self, side: int) -> float | None:
        """Return the time of `side`: on the clock, or as recorded up to the current node."""
        if self.clock and self.node is self.end:
            return self.clock.remaining[side]
        node = self.node
        while node.parent and node.parent.position.side_to_move != side:
            node = node.parent
        if node.parent:
            return node.clock
        return self.setup.time_control[0] if self.setup.time_control else None

    def mark_assisted(self) -> None:
        """Exclude a live game from the rating, because the user had the engine's help."""
        if self.is_rated and self.is_live:
            self.is_rated = False
            self.has_unsaved_changes |= self.end.position.ply > self.start_ply

    def select_node(self, node: GameNode) -> None:
        self.node = node

    def get_adjacent_variation(self, step: int) -> GameNode | None:
        """Return the sibling `step` positions after the current node, if there is one."""
        siblings = self.node.parent.variations if self.node.parent else [self.node]
        index = siblings.index(self.node) + step
        return siblings[index] if 0 <= index < len(siblings) else None

    @contextmanager
    def edit_tree(self, *, by_user: bool = True) -> Iterator[None]:
        """Enclose a change of the tree, so that it is drawn and stored."""
        previous_result = self.result
        yield
        self.end = self.tree.root.get_end()
        if self.result != previous_result:
            write_result_tags(self.tree.tags, self.result)
        self.revision += 1
        self.has_unsaved_changes |= by_user or self.setup.mode == Mode.USER_VS_BOT
        if self.setup.mode == Mode.ANALYSIS:
            self.last_move_time = time.time()

    def play_user_move(self, move: int) -> None:
        was_live = self.is_live
        self.update_clock()
        if not self.can_move or was_live != self.is_live:
            return
        if self.is_live:
            self.append_move(move)
        else:
            self.play_line([move])

    def play_line(self, moves: list[int]) -> None:
        """Follow `moves` from the current node, adding those that are not in the tree."""
        for move in moves:
            if child := self.node.get_variation(move):
                self.node = child
                continue
            with self.edit_tree():
                self.node = self._get_branch_node().add_variation(move)

    def _get_branch_node(self) -> GameNode:
        """Return the current node, or its copy in a variation if it ends a finished game."""
        node, parent = self.node, self.node.parent
        if not (self._final_result and node is self.end and parent):
            return node
        copies = (sibling for sibling in parent.variations[1:] if sibling.move == node.move)
        return next(copies, None) or parent.create_child(node.position)

    def append_move(self, move: int) -> None:
        """Play `move` at the end of a live game."""
        previous = self.end
        mover = previous.position.side_to_move
        with self.edit_tree(by_user=not self.setup.is_bot(mover)):
            node = previous.add_variation(move)
            if self.clock:
                self.clock.finish_move(node.position.side_to_move)
                node.clock = round(self.clock.remaining[mover], 1)
        self.last_move_time = time.time()
        if self.node is previous:
            self.node = node
        if result := get_terminal_result(node.position):
            self.finish_game(result)

    def find_takeback_node(self) -> GameNode | None:
        """Return the node after the user's last move, if the game is live."""
        node = self.end
        while node.parent and self.setup.is_bot(node.parent.position.side_to_move):
            node = node.parent
        return node if self.is_live and node.parent else None

    def take_back_move(self) -> None:
        """Delete the user's last move and any reply, and restore and stop the clock."""
        if not (node := self.find_takeback_node()):
            return
        if self.clock and node.parent:
            self.node = node.parent
            for side, remaining in enumerate(self.clock.remaining):
                self.clock.remaining[side] = self.get_clock_seconds(side) or remaining
            self.clock.running_side = None
        self.mark_assisted()
        self.delete_node(node)

    def delete_node(self, node: GameNode) -> None:
        """Delete `node` and its subtree."""
        with self.edit_tree():
            if node.parent and (self.is_live or node in self.node.get_path()):
                self.node = node.parent
            node.remove()

    def promote_node(self, node: GameNode, *, to_mainline: bool) -> None:
        with self.edit_tree():
            if to_mainline:
                node.promote_to_mainline()
            else:
                node.promote()

    def set_comment(self, node: GameNode, text: str) -> None:
        if text != node.comment:
            with self.edit_tree():
                node.comment = text

    def set_arrows(self, arrows: list[Arrow]) -> None:
        with self.edit_tree():
            self.node.arrows = arrows

    def finish_game(self, result: GameResult) -> None:
        """Record `result`, unless the game already has a final one."""
        with self.edit_tree(by_user=self.setup.mode != Mode.TWO_BOTS):
            self._final_result = self._final_result or result
        if self.clock:
            self.clock.running_side = None

    def resign_game(self) -> None:
        is_against_bot = self.setup.mode == Mode.USER_VS_BOT
        loser = self.setup.side if is_against_bot else self.end.position.side_to_move
        self.finish_game(GameResult(1 - loser, "resignation"))

    def update_clock(self) -> None:
        """Advance the clock, and end the game on a timeout."""
        if not self.clock or (side := self.clock.running_side) is None:
            return
        self.clock.update_remaining()
        if self.clock.remaining[side] > 0:
            return
        if self._can_win(self.end.position, 1 - side):
            self.finish_game(GameResult(1 - side, "timeout"))
        else:
            self.finish_game(GameResult(None, "timeout against insufficient material"))
