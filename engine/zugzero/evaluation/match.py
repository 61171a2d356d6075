"""Paired games between two agents: each opening is played once from each side."""

import datetime
import itertools
import random
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from zugzero.evaluation.agent_factory import create_agent
from zugzero.evaluation.agents import Agent, Clocks, ForfeitError
from zugzero.evaluation.pool import ResourcePool
from zugzero.formats.games import ErrorLog, read_positions
from zugzero_games import InputError
from zugzero_games.game import Game
from zugzero_games.game_tree import Evaluation, GameTree
from zugzero_games.position import Position

MAX_GAMES = 1_000_000
_MAX_OPENING_MISSES, _MAX_RANDOM_PLIES = 8, 8


@dataclass(frozen=True)
class PlayedGame:
    end: Position
    first_side: int  # the side that the first agent played
    points: float  # the first agent's: 0, 0.5 or 1
    reason: str
    opening_ply: int  # the `ply` of the first position in which an agent moved
    # For each of the agents' moves: the mover's evaluation, and its remaining seconds.
    annotations: Sequence[tuple[Evaluation | None, float | None]] = ()

    def create_tree(self, agent_names: tuple[str, str], round_number: int) -> GameTree:
        """Return the game with its tags, evaluations and clocks."""
        white, black = agent_names[::-1] if self.first_side else agent_names
        white_points = 1 - self.points if self.first_side else self.points
        tags = {
            "Event": "Zugzero match",
            "Date": f"{datetime.date.today():%Y.%m.%d}",
            "Round": str(round_number),
            "White": white,
            "Black": black,
            "Result": ("0-1", "1/2-1/2", "1-0")[int(2 * white_points)],
            "Reason": self.reason,
        }
        tree = GameTree.from_position(self.end, tags)
        nodes = tree.root.get_mainline()[self.opening_ply + 1 :]
        for node, (evaluation, clock) in zip(nodes, self.annotations, strict=False):
            node.evaluation, node.clock = evaluation, clock
        return tree


class RepeatFilter:
    """Detects pairs with a game that was already played, which add no information.

    Different openings give the same game if the players' moves lead from one into the other.
    """

    def __init__(self) -> None:
        self._game_hashes, self._suffix_hashes = set[int](), set[int]()

    def accept_pair(self, pair: Sequence[PlayedGame]) -> bool:
        """Record `pair` and return True, unless one of its games repeats a recorded one."""
        games = [self._hash_suffixes(played) for played in pair]
        for hashes in games:
            if hashes[0] in self._suffix_hashes or not self._game_hashes.isdisjoint(hashes):
                return False
        for hashes in games:
            self._game_hashes.add(hashes[0])
            self._suffix_hashes.update(hashes)
        return True

    @staticmethod
    def _hash_suffixes(played: PlayedGame) -> list[int]:
        """Return hashes of the game from its opening on, from one ply later, and so on."""
        hashes = [played.first_side]
        for position in reversed(played.end.history()[played.opening_ply :]):
            hashes.append(hash((hashes[-1], position.state)))
        return hashes[:0:-1][: _MAX_RANDOM_PLIES + 1]


def _generate_openings(
    game: Game, book: Sequence[Position], seed: int, max_plies: int
) -> Iterator[Position]:
    """Yield distinct unfinished positions: `book`, then its positions after random moves.

    An empty `book` stands for the start. The number of moves grows from 2 to `max_plies`.
    """
    rng, seen_states, roots = random.Random(seed), set[object](), list[Position]()
    for position in book:
        if position.outcome is None and position.state not in seen_states:
            seen_states.add(position.state)
            roots.append(position)
            yield position
    roots = roots or [Position.start(game)]
    root_cycle = itertools.cycle(roots)
    for plies in range(2, max_plies + 1):
        miss_count = 0
        while miss_count < _MAX_OPENING_MISSES:
            position = next(root_cycle)
            end_ply = position.ply + plies
            while position.ply < end_ply and position.outcome is None:
                position = position.play(rng.choice(position.legal_moves))
            miss_count += 1
            if position.outcome is None and position.state not in seen_states:
                seen_states.add(position.state)
                miss_count = 0
                yield position
    if not seen_states:
        yield roots[0]


def generate_openings(game: Game, count: int, seed: int) -> list[Position]:
    """Return up to `count` distinct positions after random moves, the shortest openings first."""
    max_plies = min(game.max_plies // 4, _MAX_RANDOM_PLIES)
    return list(itertools.islice(_generate_openings(game, (), seed, max_plies), count))


def read_openings(game: Game, path: Path, game_count: int, errors: ErrorLog) -> list[Position]:
    """Return the first distinct positions in `path`, for a match of `game_count` games."""
    positions_by_state: dict[object, Position] = {}
    for position in read_positions(game, path, errors):
        if position.outcome is not None and 2 * len(positions_by_state) < game_count:
            raise InputError(f"{path} holds an opening whose game is over: {position}")
        positions_by_state.setdefault(position.state, position)
        if len(positions_by_state) == game_count:  # twice the need, to replace repeated games
            break
    return list(positions_by_state.values())


def _update_clocks(clocks: Clocks, side: int, elapsed_seconds: float) -> Clocks:
    remaining = list(clocks.remaining)
    if elapsed_seconds > remaining[side]:
        raise ForfeitError("its time ran out")
    remaining[side] += clocks.increment - elapsed_seconds
    return Clocks((remaining[0], remaining[1]), clocks.increment)


def play_game(
    agents: Sequence[Agent],
    position: Position,
    game_index: int,
    seed: int,
    stop: threading.Event | None = None,
    clocks: Clocks | None = None,
) -> PlayedGame:
    """Play from `position`, where `agents[game_index % 2]` moves. `stop` ends it as a draw."""
    first_side, opening_ply = (position.side_to_move + game_index) % 2, position.ply
    for index, agent in enumerate(agents):
        agent.start_game(hash((seed, game_index, index)))
    outcome, reason, annotations = 0, "stopped", []
    while not (stop and stop.is_set()):
        if position.outcome is not None:
            outcome, reason = position.outcome, position.end_reason or ""
            break
        side, start_time = position.side_to_move, time.perf_counter()
        try:
            move = agents[side != first_side].select_move(position, clocks)
            clocks = clocks and _update_clocks(clocks, side, time.perf_counter() - start_time)
        except ForfeitError as error:
            outcome, reason = -1, f"forfeit: {error}"
            break
        position = position.play(move.code)
        annotations.append((move.evaluation, clocks.remaining[side] if clocks else None))
    points = (1 + outcome * (1 if position.side_to_move == first_side else -1)) / 2
    return PlayedGame(position, first_side, points, reason, opening_ply, annotations)


def play_match(
    game: Game,
    specifications: tuple[str, str],
    game_count: int,
    *,
    openings: Sequence[Position] = (),
    clocks: Clocks | None = None,
    parallel: int = 1,
    seed: int = 0,
) -> Generator[PlayedGame]:
    """Yield distinct games in order: fewer than `game_count` if the distinct openings run out.

    `create_agent` reads `specifications`. Once `openings` are used, random moves vary them.
    """
    if not 1 <= game_count <= MAX_GAMES:
        raise InputError(f"games must be from 1 to {MAX_GAMES:,}, got {game_count}")
    max_plies = min(game.max_plies // 2, _MAX_RANDOM_PLIES)
    schedule = enumerate(_generate_openings(game, openings, seed, max_plies))
    parallel, stop = min(parallel, game_count), threading.Event()
    with ExitStack() as stack:
        agent_pairs: list[list[Agent]] = [[] for _ in range(parallel)]
        for thread_index, agents in enumerate(agent_pairs):
            for index, specification in enumerate(specifications):
                agent_seed = hash((seed, thread_index, index)) % 2**32
                agents.append(create_agent(game, specification, agent_seed, has_clock=bool(clocks)))
                stack.callback(agents[-1].close)
        pool = stack.enter_context(ResourcePool(agent_pairs))
        stack.callback(stop.set)
        in_flight: deque[list[Future[PlayedGame]]] = deque()
        repeat_filter, remaining_count = RepeatFilter(), game_count
        while True:
            while len(in_flight) < min(4 * parallel, (remaining_count + 1) // 2):
                if (scheduled := next(schedule, None)) is None:
                    break
                pair_index, opening = scheduled
                in_flight.append(
                    [
                        pool.submit(play_game, opening, game_index, seed, stop, clocks)
                        for game_index in (2 * pair_index, 2 * pair_index + 1)
                    ]
                )
            if not in_flight:
                return
            played_pair = [future.result() for future in in_flight.popleft()[:remaining_count]]
            if repeat_filter.accept_pair(played_pair):
                remaining_count -= len(played_pair)
                yield from played_pair
