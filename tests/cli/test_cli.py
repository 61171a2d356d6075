import inspect
import io
import re
import shlex
import sys
from pathlib import Path

import chess
import msgspec
import pytest

import zugzero
import zugzero_games
from zugzero.cli import run
from zugzero.config.schema import Config
from zugzero.evaluation.bench import run_search_benchmark
from zugzero.search.results import convert_to_centipawns

DOCS = Path(__file__).parents[2] / "docs"
BACK_RANK = "6k1/5ppp/8/8/8/8/8/R3K3 w Q -"


def test_analyse(cli):
    (result,) = cli("analyse", "chess", BACK_RANK, "--nodes", 500)
    assert (result["best"], result["value"], result["pv"]) == ("a1a8", 1, ["a1a8"])
    assert set(result["moves"][0]) == {"move", "visits", "prior", "value"}
    assert len(result["moves"]) == chess.Board(BACK_RANK).legal_moves.count()
    (finished,) = cli("analyse", "connect4", "1212121")
    assert (finished["best"], finished["value"], finished["moves"]) == (None, -1, [])


def test_analyse_shows_san_and_centipawns(cli, capsys):
    command = ["analyse", "chess", "e4 e5 Nf3 Qh4", "--nodes", "500"]
    (result,) = cli(*command)
    assert run(command) == 0
    output = capsys.readouterr().out
    assert f"best Nxh4  score +{convert_to_centipawns(result['value'])} cp" in output
    assert "  3. Nxh4 " in output


def test_a_failed_allocation_gets_one_line(run_failing_command, monkeypatch):
    def fail_allocation(*arguments, **options):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr(zugzero.Player, "__init__", fail_allocation)
    assert run_failing_command("analyse", "tictactoe") == "zugzero: out of memory"


@pytest.mark.parametrize(
    "text",
    [
        f"{BACK_RANK} 0 1\n\n# a comment\nstartpos moves e2e4\n",
        f'\ufeff{BACK_RANK} bm Ra8#; id "caf\udce9";\r\ne4\r\n',
        f"{BACK_RANK} 0 1; D1 16 \0\r\ne2e4",
        f"{BACK_RANK} ; bm Ra8 + ; id one\rE2E4",
        f'\ufeff\n[White "R\udce9ti"]\n[FEN "{BACK_RANK} 0 1"]\n\n1. Ra8# 1-0\n'
        '\n[Event "?"]\n\n1. e4 (1. d4) *\n',
    ],
)
def test_position_files_with_any_encoding_and_line_ending(cli, tmp_path, text):
    path = tmp_path / "positions"
    path.write_bytes(text.encode(errors="surrogateescape"))
    assert [line["nodes"] for line in cli("perft", "chess", "--file", path, "--depth", 1)] == [
        16,
        20,
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("analyse go", "unknown game"),
        ("analyse chess '8/8/8 w - -'", "malformed FEN"),
        ("analyse chess '8/8/8/8/8/8/8/K7 w - -'", "king is missing"),
        ("analyse chess 'k6R/8/8/8/8/8/8/K7 w - -'", "not to move is in check"),
        ("analyse chess 'k7/8/8/8/8/8/8/K7 x - -'", "malformed FEN"),
        ("analyse chess e2e5", "illegal move 'e2e5'"),
        ("analyse connect4 1111111", "illegal move '1'"),
        ("analyse tictactoe 142536", "game is over"),
        ("analyse chess --nodes 0", "--nodes"),
        ("analyse chess --threads 0", "threads"),
        ("analyse chess --file missing.epd", "missing.epd"),
        ("perft chess --depth 1000", "depth"),
        ("match tictactoe random default,nodes=x", "nodes must be a number"),
        ("match tictactoe random default,speed=1", "unknown option"),
        ("match chess random uci:/no/such/engine", "no program"),
        ("train chess --out x --minutes -1", "minutes"),
        ("train gym:Pendulum-v1 --out x", "Box action space"),
        ("train gym:Nothing-v0 --out x", "Nothing"),
        ("train gym:CartPole-v1 --out x --algorithm alphazero", "muzero"),
        ("train gym:CartPole-v1 --out x --network resnet", "needs images"),
        ("train chess --out x --algorithm muzero --network sparse", "dense net"),
        ("train chess --out x --algorithm alphago", "--expert-games"),
        ("train chess --out x --ray nowhere", "HOST:PORT"),
        ("analyse gym:CartPole-v1", "one player"),
        ("evaluate gym:CartPole-v1", "no net is shipped"),
        ("match chess random random --clock soon", "--clock"),
        ("match chess random random --sprt 5,0", "--sprt"),
        ("report .", "no training run"),
        ("check missing.py", "no game file"),
        ("play --level 11", "--level"),
    ],
)
def test_bad_input_gets_one_line(run_failing_command, command, cause):
    assert cause in run_failing_command(*shlex.split(command))


def test_bench_signature_is_pinned(cli, monkeypatch, chess_player):
    """Update the expected values only for an intended change to the search or a shipped net.

    At 300 nodes they are equal with and without FMA and AVX (NUMBA_CPU_NAME=generic). From a few
    thousand nodes on, rounding differences change the visit counts.
    """
    monkeypatch.setattr("zugzero.evaluation.bench.BENCH_NODES", 300)
    assert cli("bench", "connect4", "--seconds", 0.01)[0]["signature"] == 2034
    assert run_search_benchmark(chess_player, 300).signature == 1984


def test_terminal_play(monkeypatch, capsys):
    moves = ["nonsense", "5", "undo", "hint", *"123456789" * 5]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(moves)))
    assert run(["play", "tictactoe", "--terminal", "--level", "10"]) == 0
    output = capsys.readouterr().out
    assert "illegal move 'nonsense'" in output
    assert output.count("1 2 3\n4 5 6\n7 8 9") == 2
    assert output.endswith("The bot wins: three in a row.\n")


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_settings_page_lists_every_setting():
    page = (DOCS / "settings.md").read_text("utf-8")
    for table in msgspec.inspect.type_info(Config).fields:
        for field in table.type.fields:
            if field.name != "search":
                assert f"| `{field.name}` |" in page
                assert field.type.extra_json_schema["description"] in page


def test_public_functions_have_readable_signatures():
    public = [getattr(zugzero, name) for name in zugzero.__all__] + [zugzero_games.load_task]
    for function in filter(inspect.isfunction, public):
        assert inspect.signature(function).parameters
