"""Play out random won tablebase positions, with move histories, through the UCI engine.

python benchmarks/tablebase.py DIRECTORY --positions 200 --nodes 2000

The defender takes any draw, prefers a repetition, and otherwise maximizes DTZ. python-chess judges
the games and finds the mates. The exit status is 1 if a win is lost or a short mate is skipped.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path

import chess
import chess.engine
import chess.syzygy

MAX_MATE_MOVES = 3
MAX_WON_DISTANCE = 96  # the halfmove clock plus DTZ


def is_drawn(board):
    return board.is_repetition(3) or board.is_fifty_moves() or board.outcome() is not None


def has_mate_after(board, move, move_count):
    """Return whether `move` mates within `move_count` moves, counting itself."""
    if move_count == 1 and not board.gives_check(move):
        return False
    board.push(move)
    is_mating = board.is_checkmate()
    if not is_mating and move_count > 1 and not is_drawn(board):
        for reply in list(board.legal_moves):
            board.push(reply)
            is_mating = not is_drawn(board) and has_mate(board, move_count - 1)
            board.pop()
            if not is_mating:
                break
    board.pop()
    return is_mating


def has_mate(board, move_count):
    return any(has_mate_after(board, move, move_count) for move in list(board.legal_moves))


def is_mate_skipped(board, move):
    for move_count in range(1, MAX_MATE_MOVES + 1):
        if has_mate_after(board, move, move_count):
            return False
        if has_mate(board, move_count):
            return True
    return False


def generate_position(rng):
    """Return a won position after up to 16 plies, which often undo each other."""
    while True:
        board = chess.Board(None)
        white, black = rng.choice(table_names).split("v")
        symbols = white + black.lower()
        for square, symbol in zip(rng.sample(chess.SQUARES, len(symbols)), symbols, strict=True):
            board.set_piece_at(square, chess.Piece.from_symbol(symbol))
        board.turn, board.halfmove_clock = rng.random() < 0.5, rng.choice([0, rng.randrange(85)])
        if not board.is_valid():
            continue
        for _ in range(rng.randrange(1, 17)):
            moves = list(board.legal_moves)
            if len(board.move_stack) > 1 and rng.random() < 0.7:
                previous = board.move_stack[-2]
                undo = chess.Move(previous.to_square, previous.from_square)
                moves = [undo] if undo in moves else moves
            if not is_drawn(board):
                board.push(rng.choice(moves))
        if not is_drawn(board) and is_won(board):
            return board


def is_won(board):
    """Require a winning move after which no reply draws; the history can rule out every one."""

    def keeps_win(move):
        board.push(move)
        dtz = -tables.probe_dtz(board)
        is_kept = board.is_checkmate() or (
            not is_drawn(board)
            and 0 < dtz <= MAX_WON_DISTANCE - board.halfmove_clock
            and not board.can_claim_threefold_repetition()
        )
        board.pop()
        return is_kept

    return tables.probe_wdl(board) == 2 and any(map(keeps_win, list(board.legal_moves)))


def select_defence(board):
    def rank_move(move):
        board.push(move)
        dtz = tables.probe_dtz(board)
        is_saved = is_drawn(board) or not 0 < dtz <= 100 - board.halfmove_clock
        rank = is_saved, board.is_repetition(2), dtz + board.halfmove_clock
        board.pop()
        return rank

    return max(list(board.legal_moves), key=rank_move)


def play_game(engine, board):
    """Return the game's counts. Mates are checked at the first move and in the last four."""
    counts, winner, game, decisions = Counter(games=1), board.turn, object(), []
    while not is_drawn(board):
        if board.turn == winner:
            move = engine.play(board, chess.engine.Limit(nodes=arguments.nodes), game=game).move
            decisions.append((board.copy(), move))
        else:
            move = select_defence(board)
            counts["pieces_lost"] += board.is_capture(move)
        board.push(move)
    counts["moves"] = len(decisions)
    counts["wins_lost"] = int(not board.is_checkmate() or board.turn == winner)
    checked = decisions[:1] + decisions[1:][-MAX_MATE_MOVES - 1 :]
    counts["mates_skipped"] = sum(is_mate_skipped(*decision) for decision in checked)
    return counts


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("directory")
parser.add_argument("--positions", type=int, default=200)
parser.add_argument("--nodes", type=int, default=2000)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
tables, rng, totals = (
    chess.syzygy.open_tablebase(arguments.directory),
    random.Random(arguments.seed),
    Counter(),
)

table_names = sorted(path.stem for path in Path(arguments.directory).glob("*.rtbz"))

with chess.engine.SimpleEngine.popen_uci("zugzero-uci", timeout=300) as engine:
    engine.configure({"SyzygyPath": arguments.directory, "Hash": 16})
    for _ in range(arguments.positions):
        board = generate_position(rng)
        start_ply, has_repetition = len(board.move_stack), board.is_repetition(2)
        counts = play_game(engine, board)
        totals.update(counts, repeated_starts=int(has_repetition))
        if counts["wins_lost"] or counts["mates_skipped"]:
            print(dict(counts), f"from ply {start_ply}:", board.root().fen(), *board.move_stack)
        if totals["games"] % 20 == 0 or totals["games"] == arguments.positions:
            print(dict(totals), flush=True)
sys.exit(bool(totals["wins_lost"] or totals["mates_skipped"]))
