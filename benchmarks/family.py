"""UCT, AlphaGo, AlphaZero and MuZero on connect-four, after equal training time.

python benchmarks/family.py DIRECTORY [MINUTES] [GAMES]

Prints a table, and writes DIRECTORY/family.svg. A run that DIRECTORY holds is not trained again.
"""

import sys
import time
from contextlib import closing
from pathlib import Path

from zugzero import load_game, train
from zugzero.evaluation.match import MAX_GAMES, play_match
from zugzero.evaluation.plots import Chart, Series, render_charts
from zugzero.evaluation.rating import compute_match_statistics
from zugzero.search.searcher import resolve_thread_count

GAME, CORE_COUNT = load_game("connect4"), resolve_thread_count(None)
NODE_COUNTS, MOVETIME_MS, EXPERT_TIME_FRACTION = (10, 30, 100, 300, 1000), 3, 0.25
directory = Path(sys.argv[1])
minutes, game_count = map(float, [*sys.argv[2:], *("2", "200")[len(sys.argv) - 2 :]])


def generate_expert_games():
    """AlphaGo's experts are UCT, and their games count towards its training time."""
    path = directory / "experts.txt"
    deadline = time.monotonic() + 60 * EXPERT_TIME_FRACTION * minutes
    games = play_match(GAME, ("rollout,nodes=3000",) * 2, MAX_GAMES, parallel=CORE_COUNT, seed=1)
    with path.open("w") as file, closing(games):
        while time.monotonic() < deadline:
            print(next(games).end, file=file)
    return path


def train_algorithm(name):
    run_directory, options = directory / name.lower(), {"minutes": minutes}
    if not run_directory.exists():
        if name == "AlphaGo":
            options["expert_games"] = generate_expert_games()
            options["minutes"] *= 1 - EXPERT_TIME_FRACTION
        train(GAME.name, run_directory, algorithm=name.lower(), **options)
    return run_directory


def rate_players(*players):
    games = play_match(GAME, players, int(game_count), parallel=CORE_COUNT)
    return compute_match_statistics([game.points for game in games])


directory.mkdir(parents=True, exist_ok=True)
nets = {"UCT": "rollout"}
nets |= {name: train_algorithm(name) for name in ("AlphaGo", "AlphaZero", "MuZero")}
print(f"| | Both at {NODE_COUNTS[-1]:,} nodes | Both at {MOVETIME_MS} ms |\n|---|---|---|")
curves, baseline = {}, f"rollout,nodes={NODE_COUNTS[-1]}"
for name, net in nets.items():
    results = [rate_players(f"{net},nodes={count}", baseline) for count in NODE_COUNTS]
    elos, errors = zip(*((result.elo, result.elo_error) for result in results), strict=True)
    curves[name] = Series(NODE_COUNTS, elos, errors)
    timed = rate_players(f"{net},movetime={MOVETIME_MS}", f"rollout,movetime={MOVETIME_MS}")
    cells = (
        f"{result.score:.0%}, {result.elo:+.0f} ± {result.elo_error:.0f}"
        for result in (results[-1], timed)
    )
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
chart = Chart(f"Elo over UCT at {NODE_COUNTS[-1]:,} nodes", "nodes per move", curves, "log")
(directory / "family.svg").write_text(render_charts([chart]), "utf-8")
