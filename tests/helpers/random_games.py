"""Random annotated games, built with python-chess."""

import chess.pgn

ROOK_ENDING = "4k3/8/8/8/8/8/7R/4K3 w - -"
COMMENTS = ["a (b", "1-0 * ; c)", 'see\n\n[Event "other"]\n1. a4 a5', "[%clk 0:01:00]", "é\n% ½"]


def add_random_moves(node, rng, ply_count):
    board = node.board()
    for _ in range(ply_count):
        if not (moves := list(board.legal_moves)):
            break
        move = next(filter(board.is_castling, moves), rng.choice(moves))
        parent, node = node, node.add_variation(move)
        if rng.random() < 0.1:
            node.comments = rng.sample(COMMENTS, rng.randint(1, 2))
        if node.starts_variation() and rng.random() < 0.3:
            node.starting_comments = [rng.choice(COMMENTS)]
        if rng.random() < 0.1:
            node.nags.add(rng.randint(1, 20))
        if rng.random() < 0.1:
            add_random_moves(parent, rng, ply_count // 4)
        board.push(move)


def create_random_game(rng):
    game = chess.pgn.Game()
    game.headers["White"] = rng.choice(["Sämisch", "A {b} [c] 1-0", "d; (e"])
    game.headers["Result"] = rng.choice(["1-0", "0-1", "1/2-1/2", "*"])
    if rng.random() < 0.3:
        game.setup(rng.choice([ROOK_ENDING, "r3k2r/1P6/8/8/8/8/6p1/R3K2R b KQkq - 0 1"]))
    add_random_moves(game, rng, rng.choice([0, 5, 30]))
    return game
