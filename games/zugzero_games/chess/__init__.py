"""Chess and Chess960. Threefold repetition and fifty moves draw at once, with no claim."""

from zugzero_games.chess import movegen, notation, planes, rules
from zugzero_games.chess.features import moves, position, sets
from zugzero_games.game import Game

GAME = Game(
    name="chess",
    start=notation.read_state("startpos")[0],
    sides=("White", "Black"),
    max_moves=320,  # 218 in a real game; set-up positions with 15 queens have more
    max_plies=12_800,  # at most 126 captures and pawn moves, 100 plies apart
    grid=(8, 8),
    legal_moves=movegen.legal_moves,
    count_moves=movegen.count_moves,
    play=rules.play,
    outcome=rules.outcome,
    repetition_key=rules.repetition_key,
    position_key=rules.position_key,
    reversible_plies=rules.reversible_plies,
    occupant=planes.occupant,
    features=position.features,
    move_features=moves.move_features,
    feature_sets=sets.FEATURE_SETS,
    move_feature_sets=sets.MOVE_FEATURE_SETS,
    max_features=sets.MAX_FEATURES,
    side_to_move=lambda board: board.ply % 2,
    move_name=notation.format_move,
    diagram=notation.format_diagram,
    end_reason=notation.get_end_reason,
    read_move=notation.read_move,
    read_state=notation.read_state,
    write_state=notation.write_state,
    format_svg=notation.format_svg,
    kinds=planes.KINDS,
    turns_board=True,
    actions=planes.create_action_table,
    action_planes=planes.ACTION_PLANES,
)
