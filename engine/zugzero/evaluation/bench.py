"""Search and move-generation speeds, and a signature of what the search does."""

import random
import time
from typing import NamedTuple

from zugzero.player import Player
from zugzero.search.limits import Limits
from zugzero_games.game import Game
from zugzero_games.perft import perft
from zugzero_games.position import Position

BENCH_NODES = 50_000
_POSITION_COUNT = 8


class SearchBenchmarkResult(NamedTuple):
    nodes: int
    seconds: float
    signature: int  # on one thread, the same in every run on one kind of processor


def generate_benchmark_positions(game: Game) -> list[Position]:
    """Return the start position, and the ends of seeded random games of increasing length."""
    rng, positions = random.Random(0), []
    for index in range(_POSITION_COUNT):
        position = Position.start(game)
        for _ in range(index * min(game.max_plies // 4, 28) // (_POSITION_COUNT - 1)):
            next_position = position.play(rng.choice(sorted(position.legal_moves)))
            position = next_position if next_position.outcome is None else position
        positions.append(position)
    return positions


def run_search_benchmark(player: Player, nodes: int) -> SearchBenchmarkResult:
    """Search each position for `nodes`. The signature sums the best moves' visits."""
    results = []
    for position in generate_benchmark_positions(player.game):
        player.new_game()
        results.append(player.search(position, Limits(nodes=nodes)))
    return SearchBenchmarkResult(
        sum(result.nodes for result in results),
        sum(result.seconds for result in results),
        sum(result.moves[0].visits for result in results),
    )


def measure_perft_speed(position: Position, seconds: float) -> float:
    """Return leaves per second, at the first depth that takes a fifth of `seconds`, or the last."""
    perft(position, 2)
    speed = 0.0
    for depth in range(2, min(position.game.max_plies, 20) + 1):
        start_time = time.perf_counter()
        leaf_count = perft(position, depth)
        elapsed = time.perf_counter() - start_time
        speed = leaf_count / elapsed
        if elapsed > seconds / 5:
            break
    return speed
