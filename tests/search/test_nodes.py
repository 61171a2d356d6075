"""The search tree as Python objects, and its drawing."""

from xml.etree import ElementTree

import pytest

from helpers.networks import create_dense_net
from helpers.reference_implementations import solve
from zugzero import InputError, Limits, Player, load_game

SVG = "{http://www.w3.org/2000/svg}"


def list_nodes(node):
    return [node, *(descendant for child in node.children for descendant in list_nodes(child))]


def describe_node(node):
    return node.move, node.visits, node.prior, node.value, node.proven, node.plies_to_end


@pytest.fixture(scope="module")
def player():
    return Player("tictactoe", hash_mb=1, config={"search": {"transpositions": False}})


def test_the_tree_matches_the_result_and_survives_later_searches(player):
    result = player.search("1", Limits(nodes=300))
    root = player.tree
    assert (root.move, root.visits, str(root.position)) == (None, 300, "1")
    assert set(map(describe_node, root.children)) == set(map(describe_node, result.moves))
    expected = [describe_node(node) for node in list_nodes(root)]
    player.new_game()
    player.search("1", Limits(nodes=300))
    unread_root = player.tree
    player.search("52", Limits(nodes=5000))
    assert [describe_node(node) for node in list_nodes(unread_root)] == expected
    assert str(player.tree.position) == "52"
    for node in list_nodes(root):
        if node.children:
            assert sum(child.visits for child in node.children) <= node.visits
            assert sum(child.prior for child in node.children) == pytest.approx(1, abs=1e-3)
            assert sorted(child.code for child in node.children) == list(node.position.legal_moves)


@pytest.mark.parametrize("text", ["1425", "1592", "521", "52197"])
def test_proven_nodes_agree_with_a_solver(player, text):
    player.new_game()
    result = player.search(text, Limits())
    root, *descendants = list_nodes(player.tree)
    assert (root.proven, root.value) == (True, solve(root.position)[0])
    assert root.plies_to_end == result.moves[0].plies_to_end
    assert all(node.value == -solve(node.position)[0] for node in descendants if node.proven)


def test_the_tree_needs_a_search_and_omits_excluded_moves(player):
    player.new_game()
    with pytest.raises(InputError, match="no search"):
        _ = player.tree
    player.search("startpos", Limits(nodes=20), only=["1", "2"])
    assert {child.move for child in player.tree.children} == {"1", "2"}


def test_a_recycled_tree_has_legal_lines():
    player = Player("chess", hash_mb=1)
    assert player.search("startpos", Limits(nodes=30_000)).tree_usage == 1
    nodes, depth = [player.tree], 0
    while nodes := [child for node in nodes[:50] for child in node.children if child.visits]:
        assert all(node.position for node in nodes)
        depth += 1
    assert depth > 6


def test_illegal_moves_of_a_learned_model_have_no_position():
    game = load_game("connect4")
    player = Player(game, create_dense_net(game, kind="mlp", dynamics=True), hash_mb=1)
    player.search("111111", Limits(nodes=60))
    illegal_nodes = [node for node in list_nodes(player.tree) if node.position is None]
    assert "#0" in {node.move for node in illegal_nodes}


def test_the_drawing_has_the_most_visited_nodes(player):
    player.new_game()
    player.search("startpos", Limits(nodes=500))
    svg = ElementTree.fromstring(player.tree.to_svg(12))
    groups = svg.findall(f"{SVG}g")
    visits = [int(group.findall(f"{SVG}text")[1].text.removeprefix("N ")) for group in groups]
    assert sorted(visits) == sorted(node.visits for node in list_nodes(player.tree))[-12:]
    assert (len({group.get("transform") for group in groups}), len(svg.findall(f"{SVG}path"))) == (
        12,
        11,
    )
    assert player.tree.to_svg(max_depth=1).count("<g ") == 1 + 9
    with pytest.raises(InputError, match="max_nodes"):
        player.tree.to_svg(0)
