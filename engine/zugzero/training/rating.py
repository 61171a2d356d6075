"""Matches of the latest net against fixed opponents, which also supply the sample games."""

import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from zugzero.evaluation.agents import Agent, RandomAgent, SearchAgent
from zugzero.evaluation.match import PlayedGame, RepeatFilter, generate_openings, play_game
from zugzero.evaluation.rating import compute_match_statistics
from zugzero.networks.network import SHIPPED, Net
from zugzero.player import ROLLOUT, Player
from zugzero.search.limits import Limits
from zugzero.training.history import BASELINE_NODES, Rating, SampleGame
from zugzero.training.throttle import Throttle
from zugzero_games import GAME_NAMES

# These games hold the GIL, so they get little of the run's core time, and of any one core.
_CORE_FRACTION, _MAX_DUTY_CYCLE = 0.005, 0.02
_START_DELAY_SECONDS = 1.0
# A round lasts at least this fraction of the elapsed time, so that the errors shrink.
_FIRST_ROUND_SECONDS, _ROUND_FRACTION = 5.0, 0.25
_MAX_PAIRS = 100
_MAX_SAMPLE_PLIES = 300
_EARLIER = "earlier"


class RatingResult(NamedTuple):
    steps: int  # of the net that was rated, as its provenance counts them
    ratings: dict[str, Rating]  # by opponent
    sample: SampleGame


def create_sample_game(played: PlayedGame, steps: int, opponent_steps: int) -> SampleGame:
    """Return `played`, whose first agent was the net after `steps`, as text."""
    positions = played.end.history()[: _MAX_SAMPLE_PLIES + 1]
    outcome = ("loses to", "draws with", "beats")[int(2 * played.points)]
    side = played.end.game.sides[played.first_side]
    moves = zip(positions[:-1], played.end.moves_played(), strict=False)
    return SampleGame(
        f"Step {steps:,}, as {side}, {outcome} step {opponent_steps:,}: {played.reason}",
        [position.move_name(move) for position, move in moves],
        [position.diagram() for position in positions],
    )


def _compute_rating(games: list[PlayedGame]) -> Rating:
    statistics = compute_match_statistics([game.points for game in games])
    return Rating(statistics.elo, statistics.elo_error, len(games), statistics.score)


class RatingWorker:
    """Puts a `RatingResult` on `results` after each round of matches."""

    def __init__(self, first_net: Net) -> None:
        """Compile everything that `run` needs."""
        self._game = first_net.rules
        self._baselines: dict[str, Agent] = {
            "random": RandomAgent(),
            "rollout": self._create_agent(ROLLOUT),
        }
        if self._game.name in GAME_NAMES:
            self._baselines["shipped"] = self._create_agent(SHIPPED)
        # The earlier net is the first one, or has a quarter to a half of the latest one's steps.
        self._first_steps = first_net.provenance.steps
        self._earlier = self._next_earlier = self._first_steps, self._create_agent(first_net)
        self.results: queue.SimpleQueue[RatingResult] = queue.SimpleQueue()

    def _create_agent(self, net: Net | str) -> SearchAgent:
        return SearchAgent(Player(self._game, net, hash_mb=1), Limits(nodes=BASELINE_NODES))

    def _play_round(
        self, net: Net, end_time: float, throttle: Throttle, stop: threading.Event
    ) -> None:
        """Play pairs against every opponent until `end_time`. A stopped round is discarded."""
        steps, agent = net.provenance.steps, self._create_agent(net)
        opponents = self._baselines | {_EARLIER: self._earlier[1]}
        games: dict[str, list[PlayedGame]] = {name: [] for name in opponents}
        filters = {name: RepeatFilter() for name in opponents}
        for pair_index, opening in enumerate(generate_openings(self._game, _MAX_PAIRS, steps)):
            for name, opponent in opponents.items():
                pair = []
                for game_index in 2 * pair_index, 2 * pair_index + 1:
                    pair.append(play_game((agent, opponent), opening, game_index, steps, stop))
                    if throttle.pause():
                        return
                if filters[name].accept_pair(pair):
                    games[name] += pair
            if time.monotonic() > end_time:
                break
        ratings = {name: _compute_rating(played) for name, played in games.items()}
        sample = create_sample_game(games[_EARLIER][0], steps, self._earlier[0])
        self.results.put(RatingResult(steps, ratings, sample))
        if steps - self._first_steps >= 2 * (self._next_earlier[0] - self._first_steps):
            self._earlier, self._next_earlier = self._next_earlier, (steps, agent)

    def run(self, get_latest_net: Callable[[], Net], stop: threading.Event) -> None:
        """Play rounds until `stop` is set."""
        throttle, start_time = Throttle(stop, _CORE_FRACTION, _MAX_DUTY_CYCLE), time.monotonic()
        end_time = start_time + _START_DELAY_SECONDS
        while not throttle.pause(end_time - time.monotonic()):
            now = time.monotonic()
            end_time = now + max(_FIRST_ROUND_SECONDS, _ROUND_FRACTION * (now - start_time))
            self._play_round(get_latest_net(), end_time, throttle, stop)
