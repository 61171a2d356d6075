import random
import threading
from concurrent.futures import ThreadPoolExecutor

import chess
import numba
import pytest

from helpers import reference_implementations as reference
from helpers.networks import compute_torch_outputs, create_sparse_net
from helpers.settings import TEXTBOOK
from zugzero import Level, Limits, Player, Position, Signal, load_game
from zugzero.levels import find_chess_level, get_level_rating
from zugzero.search.simulation import add_virtual_visits
from zugzero.search.stack import create_stack
from zugzero.search.tree import create_tree
from zugzero_games.jit.pointers import as_pointers

CHESS, CONNECT4, TICTACTOE = map(load_game, ("chess", "connect4", "tictactoe"))


@pytest.mark.parametrize(
    ("uct", "score"), [(False, reference.compute_puct_score), (True, reference.compute_uct_score)]
)
def test_visits_match_a_textbook_search(uct, score):
    net = create_sparse_net(CONNECT4, rounded=True)
    root = reference.Node(Position.start(CONNECT4))
    for _ in range(60):
        reference.simulate(root, lambda position: compute_torch_outputs(net, position), score)
    player = Player(CONNECT4, net, config={"search": TEXTBOOK | {"uct": uct}})
    moves = sorted(player.search(root.position, Limits(nodes=60)).moves, key=lambda move: move.code)
    assert [move.visits for move in moves] == [child.visits for child in root.children]
    for move, child in zip(moves, root.children, strict=True):
        assert not child.visits or move.value == pytest.approx(2 * child.q() - 1, abs=2e-3)


def test_a_new_game_clears_the_value_cache(chess_player):
    def search_endgame():
        chess_player.new_game()
        result = chess_player.search("8/5k2/3p4/p2P4/P4P2/8/8/K7 w - -", Limits(nodes=5000))
        return [(move.code, move.visits, move.value) for move in result.moves]

    assert search_endgame() == search_endgame()


def test_lcb_weight_selects_the_best_lower_bound():
    player, override_count = Player(CHESS, config={"search": {"lcb_weight": 0.1}}), 0
    start = Position.start(CHESS)
    for position in map(start.play, start.legal_moves):  # each has several moves of similar value
        for nodes in 100, 300, 1000:
            player.new_game()
            moves = player.search(position, Limits(nodes=nodes)).moves
            max_visits = max(move.visits for move in moves)
            candidates = [move for move in moves if move.visits > max_visits / 10]
            if not any(move.proven for move in moves):
                assert moves[0] is max(
                    candidates, key=lambda move: move.value - 0.2 / move.visits**0.5
                )
                override_count += moves[0].visits < max_visits
    assert override_count


def test_gumbel_halves_the_candidates():
    search = {"gumbel_moves": 4, "gumbel_value_scale": 0}
    result = Player(CONNECT4, create_sparse_net(CONNECT4), config={"search": search}).search(
        "startpos", Limits(nodes=33)
    )
    by_prior = sorted(result.moves, key=lambda move: -move.prior)
    # The root, then 16 over four moves and 16 over the best two.
    assert [move.visits for move in by_prior] == [12, 12, 4, 4, 0, 0, 0]
    assert result.moves[0] is by_prior[0]


def test_transpositions_save_work_on_a_proof():
    def prove_position(transpositions):
        player = Player(CONNECT4, "rollout", config={"search": {"transpositions": transpositions}})
        result = player.search("561737576576622345216762", Limits(nodes=10**6))
        assert result.moves[0].proven
        return result.value, result.nodes

    (tree_value, tree_nodes), (graph_value, graph_nodes) = map(prove_position, (False, True))
    assert tree_value == graph_value
    assert graph_nodes < tree_nodes / 2


@pytest.mark.parametrize("transpositions", [False, True])
def test_proofs_agree_with_a_solver(transpositions):
    player = Player(
        TICTACTOE, "rollout", hash_mb=8, config={"search": {"transpositions": transpositions}}
    )
    for position in random.Random(0).sample(reference.list_ongoing_positions(TICTACTOE), 300):
        player.new_game()
        best = player.search(position, Limits(nodes=10**5)).moves[0]
        value, plies = reference.solve(position)
        assert best.value == value if best.proven else value == 0
        after = reference.solve(position.play(best.code))
        assert after[0] == -value
        if value:  # the shortest win, and the longest defence
            assert after[1] == plies - 1
            assert best.plies_to_end == value * plies


def test_shipped_tictactoe_net_is_perfect_at_100_nodes():
    player = Player(TICTACTOE, hash_mb=1)
    for position in reference.list_ongoing_positions(TICTACTOE):
        player.new_game()
        move = player.search(position, Limits(nodes=100)).moves[0].code
        assert -reference.solve(position.play(move))[0] == reference.solve(position)[0], position


def test_search_is_deterministic_and_counts_only_new_nodes(chess_player):
    results = []
    for _ in range(2):
        chess_player.new_game()
        results.append(chess_player.search("startpos", Limits(nodes=3000)))
    first, second = ([(move.move, move.visits) for move in result.moves] for result in results)
    assert first == second
    assert sum(visits for _, visits in first) == 2999
    reused = chess_player.search(results[1].best, Limits(nodes=100))
    assert reused.nodes == 100
    assert sum(move.visits for move in reused.moves) == results[1].moves[0].visits - 1 + 100


def test_threads_lose_no_visits():
    tree, thread_count, visit_count = (
        create_tree(0, CONNECT4),
        4,
        4_000_000,
    )  # float32 counts up to 2**24
    barrier = threading.Barrier(thread_count)

    @numba.njit(nogil=True)
    def visit_root(tree, stack):
        for _ in range(visit_count):
            add_virtual_visits(as_pointers(tree), as_pointers(stack), 0, tree.root, 1, 0.0)

    def run_thread(thread):
        stack = create_stack(CONNECT4.start, 7, thread_index=thread, thread_count=thread_count)
        barrier.wait()
        visit_root(tree, stack)

    with ThreadPoolExecutor(thread_count) as pool:
        list(pool.map(run_thread, range(thread_count)))
    assert tree.visits[tree.root] == thread_count * visit_count


@pytest.mark.parametrize("threads", [1, 4])
def test_a_tiny_tree_is_recycled(threads):
    result = Player(CHESS, hash_mb=1, threads=threads).search("startpos", Limits(nodes=150_000))
    assert (result.nodes, result.tree_usage) == (150_000, 1)
    assert sum(move.visits for move in result.moves) == pytest.approx(150_000, rel=0.1)
    for move in result.moves:
        board = chess.Board()
        assert all(board.push_uci(name) for name in move.pv)


def test_results_can_be_read_while_other_threads_recycle_the_tree(monkeypatch):
    monkeypatch.setattr("zugzero.search.controller.REPORT_SECONDS", 0)
    reports = []
    player = Player(CHESS, hash_mb=1, threads=3)
    player.search("startpos", Limits(nodes=400_000), on_progress=reports.append)
    assert reports
    assert all(len({move.pv[0] for move in result.moves}) == 20 for result in reports)


def test_repetitions_in_the_game_history_count(chess_player):
    fen = "6k1/8/8/8/8/8/r6q/1N2K3 w - - 0 1"
    moves = "b1c3 g8f8 c3b1 f8g8 b1c3 g8f8 c3b1"
    result = chess_player.search(f"{fen} {moves}", Limits(nodes=500), only=["f8g8"])
    assert (result.best, result.moves[0].value_text, result.pv) == ("f8g8", "draw", ["f8g8"])
    earlier = chess_player.search(f"{fen} b1c3 g8f8 c3b1", Limits(nodes=2), only=["f8g8"])
    assert not earlier.moves[0].proven


def test_a_restricted_search_does_not_affect_the_next(chess_player):
    position = Position.start(CHESS)
    assert chess_player.search(position, Limits(nodes=200), only=["a2a3"]).best == "a2a3"
    assert len(chess_player.search(position, Limits(nodes=200)).moves) == 20


def test_a_stopped_search_still_moves(chess_player):
    signal = Signal()
    signal.stop()
    assert chess_player.search("startpos", Limits(), signal=signal).best


def test_weak_levels_vary_and_the_top_one_is_greedy(chess_player):
    def count_distinct_moves(level):
        best_moves = set()
        for seed in range(12):
            chess_player.new_game()
            limits, rng = Limits(nodes=2000), random.Random(seed)
            best_moves.add(level.play(chess_player, Position.start(CHESS), limits, rng).best)
        return len(best_moves)

    assert count_distinct_moves(Level(10)) == 1
    assert (
        min(count_distinct_moves(Level(1)), count_distinct_moves(Level(10, vary_openings=True))) > 1
    )


def test_a_level_is_found_by_its_rating():
    ratings = [get_level_rating("chess", level) for level in range(1, 11)]
    assert [find_chess_level(rating).number for rating in ratings] == pytest.approx(range(1, 11))
    assert find_chess_level((ratings[2] + ratings[3]) / 2) == Level(3.5)
    assert find_chess_level(0).number == 1 < find_chess_level(9999).number < 10
    assert get_level_rating("tictactoe", 3) is None
