"""The default game review against Stockfish's, both under Lichess's thresholds and formulas.

python benchmarks/review.py label STOCKFISH GAMES.pgn DIRECTORY
python benchmarks/review.py compare DIRECTORY/test.pgn

`label` takes the lowest-rated games of 40 to 120 plies in GAMES.pgn, adds as many between
Stockfish's skill levels 1 to 5, and stores Stockfish's evaluation and best move in every position.
Tune on DIRECTORY/calibration.pgn only.
"""

import random
import re
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import chess.engine
import chess.pgn

from zugzero import Player, load_game
from zugzero.evaluation.accuracy import Judgment, compute_accuracy, judge_move
from zugzero.evaluation.review import REVIEW_HASH_MB, GameReview, Reviewer
from zugzero.formats.games import index_file

CALIBRATION_GAMES, TEST_GAMES = 60, 100
LABEL_LIMIT = chess.engine.Limit(nodes=35_000)
SERIOUS_JUDGMENTS = Judgment.MISTAKE, Judgment.BLUNDER


def select_human_games(path, count):
    """Return the final boards of the `count` games whose stronger player has the lowest rating."""
    rated_boards = []
    with Path(path).open(encoding="latin-1") as file:
        while game := chess.pgn.read_game(file):
            ratings = [game.headers.get(tag, "") for tag in ("WhiteElo", "BlackElo")]
            board = game.end().board()
            if all(rating.isdigit() and int(rating) for rating in ratings):
                rated_boards += [(max(map(int, ratings)), board)] * (40 <= board.ply() <= 120)
    return [board for _, board in sorted(rated_boards, key=lambda item: item[0])[:count]]


def play_engine_game(engine, rng):
    """Return a game of up to 100 plies, which ends after 6 plies with a score over 9 pawns."""
    board, levels, decided_plies = chess.Board(), [rng.randint(1, 5) for _ in range(2)], 0
    while board.ply() < 100 and decided_plies < 6:
        if board.is_game_over() or board.is_repetition():
            break
        level = levels[board.turn]
        limit, options = chess.engine.Limit(depth=level + 1), {"Skill Level": level}
        result = engine.play(board, limit, options=options, info=chess.engine.INFO_SCORE)
        is_decided = abs(result.info["score"].white().score(mate_score=9999)) > 900
        decided_plies = decided_plies + 1 if is_decided else 0
        board.push(result.move)
    return board


def label_game(engine, board):
    """Search from the end backward, so that earlier plies reuse the hash table."""
    game = chess.pgn.Game.from_board(board)
    for node in reversed([game, *game.mainline()]):
        info = engine.analyse(node.board(), LABEL_LIMIT, game=game)
        node.set_eval(info["score"])
        node.comments += [f"[%best {move}]" for move in info.get("pv", [])[:1]]
    return game


def write_labels(engine_path, games_path, directory):
    rng = random.Random(0)
    human_boards = select_human_games(games_path, (CALIBRATION_GAMES + TEST_GAMES) // 2)
    rng.shuffle(human_boards)
    with chess.engine.SimpleEngine.popen_uci(engine_path) as engine:
        pairs = [(board, play_engine_game(engine, rng)) for board in human_boards]
        texts = [f"{label_game(engine, board)}\n\n" for pair in pairs for board in pair]
    Path(directory, "calibration.pgn").write_text("".join(texts[:CALIBRATION_GAMES]))
    Path(directory, "test.pgn").write_text("".join(texts[CALIBRATION_GAMES:]))


def judge_labeled_move(node):
    parent = node.parent
    best_name = re.search(r"\[%best (\w+)", " ".join(parent.comments))[1]
    if parent.position.parse_move(best_name) == node.move:
        return None
    return judge_move(parent.evaluation, node.evaluation, parent.position.side_to_move)


def compare_reviews(path):
    reviewer = Reviewer(lambda: Player("chess", hash_mb=REVIEW_HASH_MB))
    judgment_counts, accuracy_errors = Counter(), []  # by (Stockfish's, ours)
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    for entry in index_file(load_game("chess"), Path(path)):
        nodes = entry.read_tree().root.get_mainline()
        review = GameReview(nodes[-1].position)
        list(reviewer.run(review))
        for ply, node in enumerate(nodes[1:]):
            judgment_counts[judge_labeled_move(node), review.get_move(ply).judgment] += 1
        movers = [node.position.side_to_move for node in nodes[:-1]]
        expected = compute_accuracy([node.evaluation for node in nodes], movers)
        accuracy_errors += [
            abs(review.compute_accuracy()[side] - expected[side]) for side in (0, 1)
        ]
    for name, index in ("recall of Stockfish's blunders", 0), ("precision of our blunders", 1):
        others = [
            pair[1 - index] for pair in judgment_counts.elements() if pair[index] == "blunder"
        ]
        count = sum(judgment in SERIOUS_JUDGMENTS for judgment in others)
        print(f"{name}: {count} of {len(others)}, {count / len(others):.1%}")
    print(f"mean absolute difference in accuracy: {statistics.fmean(accuracy_errors):.1f}")
    game_count = judgment_counts.total() / 80
    print(
        f"per 40 moves: {(time.perf_counter() - start_time) / game_count:.1f} s,"
        f" {(time.process_time() - start_cpu_time) / game_count:.1f} s of CPU time"
    )


if __name__ == "__main__":
    {"label": write_labels, "compare": compare_reviews}[sys.argv[1]](*sys.argv[2:])
