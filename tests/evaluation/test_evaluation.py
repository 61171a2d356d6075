import dataclasses
import itertools
import subprocess
import sys
import tomllib
from pathlib import Path

import chess.pgn
import msgspec
import numpy as np
import pytest

from zugzero import Position, load_game
from zugzero.cli import run
from zugzero.config.loader import get_default_config
from zugzero.evaluation.cem import Gaussian, iterate_cem
from zugzero.evaluation.match import PlayedGame, RepeatFilter
from zugzero.evaluation.rating import Sprt, compute_match_statistics
from zugzero.evaluation.tuning import Tuner

BACK_RANK = "6k1/5ppp/8/8/8/8/8/R3K3 w - -"
FAULTY_ENGINE = """#!{python}
import sys, time
for line in sys.stdin:
    if line.startswith("go"):
        {go_handler}
    print({{"uci": "uciok", "isready": "readyok"}}.get(line.strip(), ""), flush=True)
"""


def test_match(cli):
    (statistics,) = cli(
        "match", "connect4", "default,nodes=300", "random", "--games", 10, "--parallel", 2
    )
    assert (statistics["wins"], statistics["draws"], statistics["losses"], statistics["score"]) == (
        10,
        0,
        0,
        1,
    )
    (self_play,) = cli("match", "connect4", "default,nodes=30", "default,nodes=30", "--games", 10)
    assert self_play["score"] == 0.5  # each opening is played from both sides


def read_move_lists(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def test_a_short_book_is_varied_instead_of_repeated(cli, tmp_path):
    book, path = tmp_path / "book.txt", tmp_path / "games.txt"
    book.write_text("1234\n3214\n1234\n")  # one position
    players = "default,nodes=20", "default,nodes=40"
    cli("match", "connect4", *players, "--games", 21, "--openings", book, "--pgn", path)
    games = read_move_lists(path)
    assert len({(index % 2, moves) for index, moves in enumerate(games)}) == len(games) == 21
    assert all(moves.startswith("1234") for moves in games)


def test_a_match_stops_when_distinct_openings_run_out(tmp_path, capsys):
    book = tmp_path / "book.txt"
    book.write_text("1235468")  # two cells are empty
    players = "default,nodes=20", "default,nodes=40"
    assert run(["match", "tictactoe", *players, "--sprt", "0,50", "--openings", str(book)]) == 0
    output = capsys.readouterr()
    assert "Stopped after 2 of 20,000 games: no distinct openings" in output.err
    assert "SPRT: undecided" in output.out


def test_openings_that_lead_into_one_game_count_once():
    def create_pair(moves, opening_ply):
        end = Position.parse(load_game("connect4"), moves)
        return [PlayedGame(end, 0, 1.0, "", opening_ply)]

    repeat_filter = RepeatFilter()
    assert repeat_filter.accept_pair(create_pair("1213141", 3))
    assert not repeat_filter.accept_pair(create_pair("1213141", 2))
    assert not repeat_filter.accept_pair(create_pair("1312141", 4))  # a transposition
    assert repeat_filter.accept_pair(create_pair("1213151", 3))


def test_match_against_a_uci_engine(cli, tmp_path):
    engine = Path(sys.executable).with_name("zugzero-uci")
    players, path = ("random", f"uci:{engine},nodes=300,Hash=8"), tmp_path / "games.pgn"
    (statistics,) = cli("match", "chess", *players, "--games", 2, "--pgn", path)
    assert statistics["losses"] == 2
    with path.open() as file:
        for game in iter(lambda: chess.pgn.read_game(file), None):
            assert game.end().eval().white().mate() == (
                1 if game.headers["Result"] == "1-0" else -1
            )
            assert game.end().parent.eval() is None  # a random move


def test_rating():
    statistics = compute_match_statistics([1.0, 1.0, 1.0, 0.0] * 100)
    assert statistics.elo == pytest.approx(190.8, abs=0.1)
    assert statistics.elo_error == pytest.approx(32.5, abs=1)


def create_faulty_engine(directory, go_handler):
    if sys.platform == "win32":
        pytest.skip("runs a script as a program")
    engine = directory / "engine"
    engine.write_text(FAULTY_ENGINE.format(python=sys.executable, go_handler=go_handler))
    engine.chmod(0o755)
    return engine


@pytest.mark.parametrize("go_handler", ["sys.exit(1)", "time.sleep(99)", "print('bestmove a1a1')"])
def test_a_faulty_engine_forfeits_and_the_match_continues(cli, tmp_path, monkeypatch, go_handler):
    monkeypatch.setattr("zugzero.evaluation.external.GRACE_SECONDS", 0.2)
    engine = create_faulty_engine(tmp_path, go_handler)
    (statistics,) = cli("match", "chess", "random", f"uci:{engine}", "--games", 3, "--parallel", 1)
    assert statistics["wins"] == 3


def test_an_engines_unknown_lines_are_not_shown(tmp_path):
    engine = create_faulty_engine(tmp_path, "print('pondering life'); print('bestmove a1a1')")
    # In a process of its own, since pytest takes over logging.
    command = [sys.executable, "-m", "zugzero", "match", "chess", "random", f"uci:{engine}"]
    process = subprocess.run([*command, "--games", "2"], capture_output=True, text=True, check=True)
    assert "pondering life" not in process.stdout + process.stderr


def test_a_match_from_a_book_is_added_to_a_pgn_file(cli, tmp_path):
    book, path = tmp_path / "book.epd", tmp_path / "games.pgn"
    book.write_text(BACK_RANK)
    players = "default,nodes=200", "default,nodes=300"
    options = "--games", 2, "--clock", "1000+5"
    for _ in range(2):
        cli("match", "chess", *players, *options, "--openings", book, "--pgn", path)
    with path.open() as file:
        games = list(iter(lambda: chess.pgn.read_game(file), None))
    assert [game.headers["White"] for game in games] == [*players, *players]
    for game in games:
        assert (game.headers["Result"], game.end().board().is_checkmate()) == ("1-0", True)
        assert game.end().eval().white().mate() == 1
        assert 0 < game.end().clock() <= 1005


def test_a_clock_that_runs_out_loses(cli, tmp_path):
    path = tmp_path / "games.txt"
    cli("match", "connect4", "default", "default", "--games", 2, "--clock", 1e-9, "--pgn", path)
    assert path.read_text().count("its time ran out") == 2


def test_sprt_stops_a_match(cli):
    (statistics,) = cli("match", "connect4", "default,nodes=100", "random", "--sprt", "0,50")
    assert statistics["sprt"] == "H1"
    assert statistics["wins"] < 100


@pytest.mark.parametrize(("elo", "wrong_hypothesis"), [(0, "H1"), (40, "H0")])
def test_sprt_error_rate_is_about_5_percent(elo, wrong_hypothesis):
    rng, hypotheses = np.random.default_rng(0), []
    for _ in range(400):
        sprt = Sprt(0, 40)
        while not sprt.accepted_hypothesis:
            sprt.add_pair(rng.binomial(2, 1 / (1 + 10 ** (-elo / 400))) / 2)
        hypotheses.append(sprt.accepted_hypothesis)
    assert 0.02 < hypotheses.count(wrong_hypothesis) / len(hypotheses) < 0.08


@pytest.mark.parametrize(
    ("game", "text"),
    [
        ("chess", f'{BACK_RANK} bm Ra8#; id "am Ra8";\n{BACK_RANK} am Ra8;\n'),
        (
            "chess",
            "\ufeffsep=;\r\nPuzzleId;FEN;MOVES\r\n"
            "a;7k/5ppp/8/8/8/8/8/R3K3 b - - 0 1;h8g8 a1a8\r\n;;\r\n"
            "b;7k/5ppp/8/8/8/8/8/R3K3 b - - 0 1;h8g8 a1a2\r\n",
        ),
        ("connect4", "121212 WLLLLLL\n\n121212 ldlllll\n"),
    ],
)
def test_suites(cli, tmp_path, game, text):
    """In each file, the second problem's solution excludes the winning move."""
    path = tmp_path / "suite"
    path.write_bytes(text.encode())
    first, second, statistics = cli("evaluate", game, "--suite", path, "--nodes", 300)
    assert (first["solved"], second["solved"], statistics["error_rate"]) == (True, False, 0.5)


@pytest.mark.parametrize(
    "loss",
    [lambda x: (x**2).sum(-1), lambda x: np.abs(x * [1, 3, 1, 9]).sum(-1)],
    ids=["quadratic", "anisotropic"],
)
@pytest.mark.parametrize("seed", range(3))
def test_cem_finds_the_optimum_of_noisy_functions(loss, seed):
    rng, optimum = np.random.default_rng(seed), np.array([3.0, -2.0, 0.5, 1.0])
    distributions = iterate_cem(
        lambda points: rng.normal(-loss(points - optimum), 0.5),
        Gaussian(np.zeros(4), np.full(4, 3.0)),
        rng,
        samples=100,
    )
    *_, distribution = itertools.islice(distributions, 40)
    assert distribution.mean == pytest.approx(optimum, abs=0.25)
    assert (distribution.deviation >= 0.15).all()


@pytest.mark.parametrize("validation_points", [1.0, 0.0])
def test_tuning_writes_the_settings_that_won(
    cli, run_failing_command, tmp_path, monkeypatch, validation_points
):
    run_tuner, results = Tuner.run, []

    def run_with_validation_result(*arguments):
        results.append(run_tuner(*arguments))
        return dataclasses.replace(
            results[0], validation=compute_match_statistics([validation_points] * 2)
        )

    monkeypatch.setattr(Tuner, "run", run_with_validation_result)
    command = "tune", "tictactoe", "--minutes", 0, "--nodes", 10, "--out", tmp_path / "tuned.toml"
    (output,) = cli(*command)
    assert Path(output["plot"]).read_text("utf-8").startswith("<svg")
    initial = msgspec.structs.asdict(get_default_config("tictactoe").search)
    tuned = initial | results[0].iterations[-1].values
    assert tuned["cpuct"] != initial["cpuct"]
    expected = tuned if validation_points else initial
    assert tomllib.loads(Path(output["file"]).read_text())["search"] == expected
    assert cli("analyse", "tictactoe", "1425", "--config", output["file"])[0]["best"] == "3"
    assert "exists already" in run_failing_command(*command)


@pytest.mark.parametrize("name", ["tictactoe-tuned.toml", "tictactoe-tuned.svg"])
def test_tuning_keeps_a_file_that_is_created_while_it_runs(cli, tmp_path, monkeypatch, name):
    run_tuner = Tuner.run

    def create_file_and_run(*arguments):
        Path(name).write_text("not ours")
        return run_tuner(*arguments)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Tuner, "run", create_file_and_run)
    (output,) = cli("tune", "tictactoe", "--minutes", 0, "--nodes", 10)
    assert Path(name).read_text() == "not ours"
    assert (output["file"], output["plot"]) == ("tictactoe-tuned-2.toml", "tictactoe-tuned-2.svg")
    assert Path(output["file"]).read_text().startswith("[search]")


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege")
def test_tuning_keeps_a_dangling_symbolic_link(run_failing_command, tmp_path):
    link = tmp_path / "tuned.toml"
    link.symlink_to(tmp_path / "missing.toml")
    assert "exists already" in run_failing_command(
        "tune", "tictactoe", "--minutes", 0, "--out", link
    )
    assert list(tmp_path.iterdir()) == [link]
