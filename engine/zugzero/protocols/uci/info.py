"""Formats a search result as `info` lines."""

from collections.abc import Iterator, Mapping
from typing import Any

from zugzero.search.results import Candidate, Result, convert_to_centipawns
from zugzero_games.chess.notation import to_move

_TABLEBASE_WIN_CENTIPAWNS = 10_000


def iterate_move_names(candidate: Candidate, chess960: bool) -> Iterator[str]:
    """Yield the moves of the candidate's line in UCI notation."""
    for position, code in candidate.iterate_line():
        yield to_move(position.state, code, chess960=chess960).uci()


def _format_score(
    result: Result, move: Candidate, outcome: int | None, options: Mapping[str, Any]
) -> str:
    """`outcome` is a tablebase's. An unsearched `move` without one gives the position's score."""
    if plies := move.plies_to_end:
        score, outcome = f"mate {(plies + 1) // 2}", None
    elif outcome is not None:
        score = f"cp {outcome * _TABLEBASE_WIN_CENTIPAWNS}"
    else:
        value = result.value if move.value is None else move.value
        score = f"cp {convert_to_centipawns(value)}"
    if not options["UCI_ShowWDL"]:
        return f"score {score}"
    wdl = result.compute_wdl(move) if outcome is None else (outcome > 0, outcome == 0, outcome < 0)
    win, loss = int(1000 * wdl[0]), int(1000 * wdl[2])
    return f"score {score} wdl {win} {1000 - win - loss} {loss}"


def format_info_lines(
    result: Result, options: Mapping[str, Any], outcomes: Mapping[int, int]
) -> Iterator[str]:
    """Yield a line for each variation. `outcomes` holds any tablebase results, by move code."""
    depth = f"info depth {result.depth} seldepth {max(result.max_depth, 1)}"
    statistics = (
        f"nodes {result.nodes} nps {round(result.nodes / max(result.seconds, 1e-6))}"
        f" hashfull {int(1000 * result.tree_usage)} time {int(1000 * result.seconds)}"
    )
    multipv, chess960 = options["MultiPV"], options["UCI_Chess960"]
    moves = list(result.moves[:multipv])
    if not outcomes:
        if multipv > 1:  # a level's choice comes first, and may be unsearched
            moves = list(result.moves)
        moves = [move for move in moves if move.value is not None][:multipv]
        moves.sort(key=lambda move: move.score, reverse=True)
    if not moves:  # the score is the position's, so it is not sent with the move
        yield f"{depth} {_format_score(result, result.moves[0], None, options)} {statistics}"
        best_move = next(iterate_move_names(result.moves[0], chess960))
        yield f"{depth} multipv 1 {statistics} pv {best_move}"
    for rank, move in enumerate(moves, 1):
        score = _format_score(result, move, outcomes.get(move.code), options)
        pv = " ".join(iterate_move_names(move, chess960))
        yield f"{depth} multipv {rank} {score} {statistics} pv {pv}"


def format_move_statistics(result: Result, chess960: bool) -> Iterator[str]:
    """Yield each root move's visits, prior and value, for `VerboseMoveStats`."""
    for move in result.moves:
        name = next(iterate_move_names(move, chess960))
        value = "-" if move.value is None else f"{move.value:+.4f}"
        yield f"info string {name:<5} N {move.visits} P {move.prior:.4f} Q {value}"
