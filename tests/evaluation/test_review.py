import io
import threading

import chess
import chess.pgn
import pytest

from zugzero import Limits, Player, Position, load_game
from zugzero.cli import run
from zugzero.evaluation.accuracy import compute_accuracy, judge_move
from zugzero.evaluation.review import GameReview, PositionAnalysis, Reviewer
from zugzero.formats.games import index_file
from zugzero_games.game_tree import Evaluation

CHESS, TICTACTOE = load_game("chess"), load_game("tictactoe")
WHITE_MATES, BLACK_MATES = Evaluation.from_mate(0, 3), Evaluation.from_mate(1, 3)
ANNOTATED_GAME = """[Event "Club"]
[White "Réti"]
[Result "1-0"]

{ intro } 1. e4 { [%eval 0.31] [%clk 0:05:00] } e5 (1... c5 $5 { sharp }) 2. Qh5 Nc6 3. Bc4 Nf6 $14
{ oops } 4. Qxf7# 1-0

"""


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (0, -54, None),  # win chances 0 and -0.099
        (0, -55, "inaccuracy"),
        (0, -111, "mistake"),
        (0, -169, "blunder"),
        (1500, 900, None),
        (-100, 300, None),
        (WHITE_MATES, 1000, "inaccuracy"),
        (WHITE_MATES, 701, "mistake"),
        (WHITE_MATES, 700, "blunder"),
        (WHITE_MATES, BLACK_MATES, "blunder"),
        (WHITE_MATES, Evaluation.from_mate(0, 9), None),
        (-1000, BLACK_MATES, "inaccuracy"),
        (-701, BLACK_MATES, "mistake"),
        (-700, BLACK_MATES, "blunder"),
        (BLACK_MATES, Evaluation.from_mate(1, 1), None),
        (0, WHITE_MATES, None),
    ],
)
def test_judgments_follow_lichess(before, after, expected):
    scores = [Evaluation(score) if isinstance(score, int) else score for score in (before, after)]
    assert judge_move(*scores, 0) == expected
    mirrored = [Evaluation(-score.centipawns, score.mate and -score.mate) for score in scores]
    assert judge_move(*mirrored, 1) == expected


def test_accuracy():
    def compute_from_percents(percents, movers):
        return compute_accuracy(
            [Evaluation.from_value(percent / 50 - 1) for percent in percents], movers
        )

    # Losing 20 points gives 41.0. The weights are 0.5 and 10; the means are 43.8 and 58.2.
    assert compute_from_percents([50, 50, 50, 30], [0, 1, 0]) == pytest.approx((51.0, 100), abs=0.1)
    assert compute_from_percents([50, 50, 70], [1, 1]) == (None, pytest.approx(51.0, abs=0.1))
    assert compute_from_percents([100, 98], [0]) == (100, None)  # both are over 10 pawns
    assert compute_from_percents([50], []) == (None, None)


def create_reviewer(game, thread_count, limits=None):
    return Reviewer(lambda: Player(game, hash_mb=4), thread_count, limits)


def test_a_stopped_review_resumes_with_the_same_results_on_any_thread_count():
    end = Position.parse(CHESS, "e4 e5 Nf3 Qh4 d3")
    expected, review, stop = GameReview(end), GameReview(end), threading.Event()
    progress = [expected.progress for _ in create_reviewer(CHESS, 1).run(expected)]
    assert progress == sorted(progress)
    assert len(progress) > len(expected.positions)  # some were searched again
    moves = [expected.get_move(ply) for ply in range(5)]
    assert [move.judgment for move in moves] == [None, None, None, "blunder", "blunder"]
    assert moves[4].position.move_name(moves[4].best_line[0]) == "f3h4"

    reviewer = create_reviewer(CHESS, 2)
    for _ in reviewer.run(review, stop):
        stop.set()
    assert (review.is_complete, review.get_move(4)) == (False, None)
    list(reviewer.run(review))
    assert (review.is_complete, review.progress, review.analyses) == (True, 1, expected.analyses)


def test_closing_a_review_stops_unlimited_searches():
    review = GameReview(Position.parse(CHESS, "f3 e5 g4 Qh4"))
    review.analyses[:2] = [review.analyses[-1]] * 2  # leaves a quick mate and an endless search
    plies = create_reviewer(CHESS, 2, Limits()).run(review)
    assert next(plies) == 3
    plies.close()
    assert review.get_evaluation(2) is None


def test_a_mate_that_mcts_overlooks_is_found():
    position, limits = Position.parse(CHESS, "kbK5/pp6/1P6/8/8/8/4PPPP/R7 w - -"), Limits(nodes=30)
    assert not Player(CHESS, hash_mb=4).search(position, limits).moves[0].proven
    move = create_reviewer(CHESS, 1, limits).judge_move(position, position.parse_move("Rb1"))
    assert position.move_name(move.best_line[0]) == "a1a6"
    assert move.judgment


@pytest.mark.parametrize(("centipawns", "expected"), [(-80, (None, 4)), (-200, ("blunder", 0))])
def test_the_best_move_is_judged_only_if_it_is_refuted(centipawns, expected):
    review = GameReview(Position.start(TICTACTOE).play(4))
    runner_up = PositionAnalysis(Evaluation(0), (0,), True)
    review.analyses = [
        PositionAnalysis(Evaluation(90), (4,), True, runner_up),
        PositionAnalysis(Evaluation(centipawns), (0,), True),
    ]
    assert (review.get_move(0).judgment, review.get_move(0).best_line[0]) == expected


def test_judging_one_move_agrees_with_perfect_play():
    reviewer, position = create_reviewer(TICTACTOE, 1), Position.parse(TICTACTOE, "5")
    judgments = {
        position.move_name(move): reviewer.judge_move(position, move).judgment
        for move in position.legal_moves
    }
    assert judgments == dict.fromkeys("1379") | dict.fromkeys("2468", "blunder")


def test_annotate_only_adds_to_a_game(cli, tmp_path):
    paths = [tmp_path / f"{index}.pgn" for index in range(3)]
    paths[0].write_text(ANNOTATED_GAME, "latin-1", newline="\r\n")
    (result,) = cli("annotate", "chess", paths[0], "--out", paths[1], "--nodes", 500)
    assert result["accuracy"][0] > result["accuracy"][1] > 0
    blunder, mate = result["moves"][5:]
    assert (blunder["move"], blunder["judgment"]) == ("g8f6", "blunder")
    assert (blunder["value"], blunder["loss"]) == pytest.approx((-1, 1), abs=0.3)
    assert (mate["best"], mate["loss"], mate["judgment"]) == ("h5f7", 0, None)
    game = chess.pgn.read_game(io.StringIO(paths[1].read_text("utf-8")))
    nodes = list(game.mainline())
    assert (game.headers["White"], game.comments) == ("Réti", ["intro"])
    assert nodes[0].comments == ["[%eval 0.31] [%clk 0:05:00]"]
    assert (nodes[0].variations[1].nags, nodes[0].variations[1].comments) == ({5}, ["sharp"])
    assert all(node.eval() for node in nodes)
    better = nodes[4].variations[1]
    assert better.uci() == blunder["best"]
    assert nodes[5].nags == {chess.pgn.NAG_BLUNDER, 14}
    assert nodes[5].comments == ["oops", "[%eval #1]", f"Blunder. {better.san()} was best."]
    cli("annotate", "chess", paths[1], "--out", paths[2], "--nodes", 500)
    assert paths[2].read_text("utf-8") == paths[1].read_text("utf-8")


def test_annotate_copies_what_it_cannot_read(tmp_path, capsys):
    path, output_path = tmp_path / "games.pgn", tmp_path / "output.pgn"
    unreadable = 'My games\n\n[Event "a"]\n\n1. e9 *\n\n'
    path.write_text(f'{unreadable}[Event "b"]\n% note\n\n1. e4 *\nThe end\n')
    assert run(["annotate", "chess", str(path), "--out", str(output_path), "--nodes", "9"]) == 1
    output, text = capsys.readouterr(), output_path.read_text()
    assert "skipped 1 unreadable game: game 1 at line 3" in output.err
    assert "White  accuracy" in output.out
    assert text.startswith(unreadable)
    assert text.endswith("] } *\n% note\n\nThe end\n")


def test_annotate_never_overwrites(run_failing_command, tmp_path):
    path, empty_path = tmp_path / "games.txt", tmp_path / "empty.txt"
    path.write_text("52\n")
    empty_path.touch()
    command, new_path = ("annotate", "tictactoe"), tmp_path / "new.txt"
    assert "exists already" in run_failing_command(*command, path, "--out", path)
    assert "holds no games" in run_failing_command(*command, empty_path, "--out", new_path)
    assert "missing" in run_failing_command(*command, path, "--out", new_path, "--net", "missing")
    assert (path.read_text(), new_path.exists()) == ("52\n", False)


def test_annotate_a_move_list(cli, tmp_path):
    path, output_path = tmp_path / "games.txt", tmp_path / "output.txt"
    path.write_text("# my games\n# White: A\n52\n\n51\n")
    first, second = cli("annotate", "tictactoe", path, "--out", output_path)
    assert [move["judgment"] for move in first["moves"]] == [None, "blunder"]
    assert second["accuracy"] == pytest.approx([100, 100], abs=10)
    entries = index_file(TICTACTOE, output_path)
    assert [entry.text for entry in entries] == ["52", "51"]
    assert entries[0].read_tree().root.get_end().nags == {chess.pgn.NAG_BLUNDER}
    assert output_path.read_text().startswith("# my games\n# Game: tictactoe\n# White: A\n")
