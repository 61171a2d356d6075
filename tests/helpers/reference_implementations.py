"""Plain references that share no logic with the product."""

import functools
import math

import chess

from zugzero import Position, load_game


def find_grid_winner(cells, length):
    """`cells` maps (x, y) to a side."""
    for (x, y), side in cells.items():
        for dx, dy in (1, 0), (0, 1), (1, 1), (1, -1):
            if all(cells.get((x + k * dx, y + k * dy)) == side for k in range(length)):
                return side
    return None


def get_chess_outcome(board):
    if board.is_checkmate():
        return -1
    is_draw = (
        board.is_stalemate() or board.is_insufficient_material() or board.halfmove_clock >= 100
    )
    return 0 if is_draw or board.is_repetition(3) else None


def compare_random_chess_game(board, rng):
    """Play one random game on python-chess's board and on ours; returns how it ended."""
    position = Position.parse(load_game("chess"), board.shredder_fen())
    while True:
        moves = list(board.legal_moves)
        assert sorted(position.parse_move(m.uci()) for m in moves) == sorted(position.legal_moves)
        assert str(position) == board.fen()
        assert position.outcome == get_chess_outcome(board)
        if position.outcome is not None:
            return position.end_reason
        move = rng.choice(moves)
        if len(board.move_stack) > 1 and rng.random() < 0.1:  # to cause repetitions
            earlier = board.move_stack[-2]
            reverse_move = chess.Move(earlier.to_square, earlier.from_square)
            move = reverse_move if reverse_move in moves else move
        position = position.play(move.uci())
        board.push(move)


@functools.cache
def _solve(game, state):
    position = Position.start(game, state)
    if position.outcome is not None:
        return position.outcome, 0
    replies = [solve(position.play(move)) for move in position.legal_moves]
    value, plies = min(replies, key=lambda reply: (reply[0], -reply[0] * reply[1]))
    return -value, plies + 1


def solve(position):
    """Return the outcome, and the plies to it, which the winner minimizes."""
    return _solve(position.game, position.state)


def search_minimax(position):
    """Return the outcome under optimal play. Unlike `solve`, it respects the history."""
    if position.outcome is not None:
        return position.outcome
    best_value = -1
    for child in map(position.play, position.legal_moves):
        sign = 1 if child.side_to_move == position.side_to_move else -1
        if (best_value := max(best_value, sign * search_minimax(child))) == 1:
            break
    return best_value


def play_random_game(game, rng, get_weight=lambda move: 1):
    """Return every position of one random game."""
    position = Position.start(game)
    while position.outcome is None:
        (move,) = rng.choices(position.legal_moves, list(map(get_weight, position.legal_moves)))
        position = position.play(move)
    return position.history()


def list_ongoing_positions(game):
    positions_by_state, stack = {}, [Position.start(game)]
    while stack:
        position = stack.pop()
        if position.outcome is None and position.state not in positions_by_state:
            positions_by_state[position.state] = position
            stack += map(position.play, position.legal_moves)
    return list(positions_by_state.values())


class Node:
    def __init__(self, position, prior=1.0):
        self.position, self.prior = position, prior
        self.visits, self.total, self.children = 0, 0.0, []

    def expand(self, evaluate):
        """Returns the value for the side to move."""
        if self.position.outcome is not None:
            return self.position.outcome
        value, priors = evaluate(self.position)
        moves = zip(self.position.legal_moves, priors, strict=True)
        self.children = [Node(self.position.play(move), prior) for move, prior in moves]
        return value

    def q(self):
        """In [0, 1], for the player who moved here."""
        return (self.total / self.visits + 1) / 2 if self.visits else 0.4


def compute_puct_score(child, total, c1=1.25, c2=19652):
    rate = c1 + math.log((total + c2 + 1) / c2)
    return child.q() + child.prior * math.sqrt(total) / (1 + child.visits) * rate


def compute_uct_score(child, total, c=0.7):
    return child.q() + c * math.sqrt(math.log(total) / child.visits) if child.visits else math.inf


def simulate(node, evaluate, score):
    """One textbook simulation. Returns the value for the side to move at `node`."""
    if not node.children:
        value = node.expand(evaluate)
    else:
        total = max(sum(child.visits for child in node.children), 1)
        value = -simulate(max(node.children, key=lambda c: score(c, total)), evaluate, score)
    node.visits += 1
    node.total -= value
    return value


def compute_alphazero_score(child, total):
    """An unvisited move counts as a loss."""
    return compute_puct_score(child, total) - (0 if child.visits else child.q())


def get_improved_logits(node):
    """Logits plus the completed, rescaled Q values (Danihelka et al., 2022, appendix D)."""
    visited = [child for child in node.children if child.visits]
    visit_count, mixed_value = sum(child.visits for child in visited), node.raw_value
    if visited:
        mean = sum(c.prior * c.total / c.visits for c in visited) / sum(c.prior for c in visited)
        mixed_value = (node.raw_value + visit_count * mean) / (1 + visit_count)
    values = [c.total / c.visits if c.visits else mixed_value for c in node.children]
    scale = (50 + max(child.visits for child in node.children)) * 0.1
    scale /= max(max(values) - min(values), 1e-8)
    pairs = zip(node.children, values, strict=True)
    return [math.log(child.prior) + scale * (value - min(values)) for child, value in pairs]


def get_improved_policy(node):
    weights = [math.exp(logit) for logit in get_improved_logits(node)]
    return [weight / sum(weights) for weight in weights]


def list_considered_visits(move_count, budget):
    """For each simulation of sequential halving, the visits that its root move must have had."""
    phase_count, round_sizes = max(math.ceil(math.log2(move_count)), 1), []
    while sum(round_sizes) < budget:
        round_sizes += [move_count] * max(budget // (phase_count * move_count), 1)
        move_count = max(move_count // 2, 2)
    return [visits for visits, size in enumerate(round_sizes) for _ in range(size)][:budget]


def search_gumbel(position, evaluate, move_count, budget, get_reward=lambda position: 0):
    """Full Gumbel search with no noise. Returns the root and the chosen child."""

    def select_at_root(visits):
        logits = dict(zip(root.children, get_improved_logits(root), strict=True))
        return max((child for child in root.children if child.visits == visits), key=logits.get)

    def visit_node(node):
        if node.visits == 0 or node.position.outcome is not None:
            value = node.raw_value = node.expand(evaluate)
        else:
            policy = dict(zip(node.children, get_improved_policy(node), strict=True))
            value = -visit_node(max(policy, key=lambda c: policy[c] - c.visits / node.visits))
        value -= get_reward(node.position)  # the reward is for the player who moved here
        node.visits += 1
        node.total -= value
        return value

    root = Node(position)
    visit_node(root)
    for visits in list_considered_visits(min(move_count, len(root.children)), budget):
        visit_node(select_at_root(visits))
    return root, select_at_root(max(child.visits for child in root.children))
