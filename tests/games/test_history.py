"""A game whose legal moves depend on the history, with its own feature set and planes."""

import itertools
import random
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from helpers.reference_implementations import play_random_game, search_minimax
from zugzero import Limits, Player, Position, encode_positions, load_game, perft
from zugzero.config.schema import Architecture, SelfPlaySettings
from zugzero.networks.family import get_family
from zugzero.networks.initialization import create_random_network
from zugzero.selfplay.worker import create_worker
from zugzero_games.conformance import read_inputs

PASS = 6
NEIGHBORS = [{1, 3}, {0, 2, 4}, {1, 5}, {0, 4}, {1, 3, 5}, {2, 4}]


@pytest.fixture(scope="module")
def game():
    return load_game(str(Path(__file__).with_name("small_go.py")))


@pytest.fixture(scope="module")
def games(game):
    """Random games that rarely pass, and so repeat positions."""
    rng = random.Random(0)
    return [play_random_game(game, rng, lambda move: 1 if move == PASS else 20) for _ in range(60)]


def has_liberty(board, cell, visited=frozenset()):
    return any(
        not board[other]
        or (board[other] == board[cell] and has_liberty(board, other, visited | {cell}))
        for other in NEIGHBORS[cell] - visited
    )


def place_stone(board, color, cell):
    """Return the next board, or None if the cell is occupied or the move is a suicide."""
    placed = (*board[:cell], color, *board[cell + 1 :])
    captured = tuple(
        0 if stone == -color and not has_liberty(placed, index) else stone
        for index, stone in enumerate(placed)
    )
    return captured if not board[cell] and has_liberty(captured, cell) else None


def is_restricted(position):
    return position.legal_moves != Position.start(position.game, position.state).legal_moves


def test_superko_agrees_with_a_list_of_boards(games):
    superko_count = 0
    for positions in games:
        boards = [(0,) * 6]
        for position, next_position in itertools.pairwise(positions):
            results = {
                cell: place_stone(boards[-1], (-1) ** position.ply, cell) for cell in range(6)
            }
            expected = {cell for cell, board in results.items() if board and board not in boards}
            assert set(position.legal_moves) == expected | {PASS}
            assert tuple(position.state.board.flat) == boards[-1]
            superko_count += any(board in boards[:-2] for board in results.values())
            boards.append(results.get(next_position.last_move, boards[-1]))
        assert positions[-1].end_reason == "the game is over"
    assert superko_count > 20


def test_perft_reads_the_history(games):
    position = next(p for line in games for p in line if p.previous and is_restricted(p)).previous
    replies = [position.play(move).legal_moves for move in position.legal_moves]
    assert perft(position, 2) == sum(map(len, replies))


def test_a_search_expands_exactly_the_legal_moves(game, games):
    player = Player(game, hash_mb=8)
    player.search(
        next(p for line in games for p in line if is_restricted(p)).previous, Limits(nodes=3000)
    )
    nodes, restricted_count = [player.tree], 0
    while nodes:
        node = nodes.pop()
        if node.children:
            assert {child.code for child in node.children} == set(node.position.legal_moves)
            restricted_count += is_restricted(node.position)
            nodes += node.children
    assert restricted_count > 0


def test_proofs_agree_with_minimax(game, games):
    player, positions = Player(game, hash_mb=8), [line[33] for line in games if len(line) > 34]
    assert len(positions) > 5
    for position in positions:
        best = player.search(position, Limits(nodes=100_000)).moves[0]
        assert (best.proven, best.value) == (True, search_minimax(position))


@pytest.mark.slow
def test_self_play_makes_only_legal_moves(game):
    net = create_random_network(game, Architecture(), 0)
    assert "empty" in net.architecture.inputs
    network = get_family(net.architecture).create_inference_network(net)
    worker = create_worker(net, network, SelfPlaySettings(simulations=8), np.random.SeedSequence(0))
    restricted_count = 0
    while restricted_count < 30:
        if trajectories := worker.play(network, []).trajectories:
            for moves in np.split(trajectories.moves, trajectories.lengths.cumsum()[:-1]):
                position = Position.start(game)
                for move in moves:
                    restricted_count += is_restricted(position)
                    position = position.play(move)  # raises if it is illegal


def test_an_extra_feature_set_is_an_input_and_planes(game, games):
    positions = games[0][:-1]
    (observations,) = encode_positions(game, positions).values()
    for position, observation in zip(positions, observations, strict=True):
        expected = np.zeros((2, 2, 3))
        expected[position.side_to_move] = position.state.board == 0
        assert read_inputs(position, 2)[1].tolist() == np.flatnonzero(expected).tolist()
        assert np.array_equal(observation[4:6], expected)


def test_a_position_displays_as_svg_with_its_text_escaped(game):
    def parse_svg(position):
        return list(ElementTree.fromstring(position._repr_svg_()))

    *elements, caption = parse_svg(Position.parse(game, "a1 c2"))
    assert caption.text == "<b>Black</b> to move"
    discs = [element.attrib for element in elements if element.tag.endswith("circle")]
    assert [(disc["cx"], disc["cy"]) for disc in discs] == [("0.5", "0.5"), ("2.5", "1.5")]
    assert discs[0]["fill"] < discs[1]["fill"]  # Black's is darker
    assert parse_svg(Position.parse(game, "pass pass"))[-1].text == "White & co wins"
    chess_elements = parse_svg(Position.parse(load_game("chess"), "e4 d5 exd5"))
    assert sum(element.tag.endswith("use") for element in chess_elements) == 31
