"""A net and a search: the one entry point of every front end."""

from collections.abc import Callable, Collection

from zugzero.config.loader import Overrides, apply_overrides, get_default_config
from zugzero.config.schema import Config, SearchSettings
from zugzero.networks.family import get_family
from zugzero.networks.loader import NetSource, resolve_game, resolve_net
from zugzero.networks.model import Model
from zugzero.networks.network import SHIPPED, Net
from zugzero.search.evaluators import Evaluator, MixedEvaluator, create_rollout_evaluator
from zugzero.search.limits import DEFAULT_LIMITS, Limits, Signal, format_number
from zugzero.search.nodes import SearchNode
from zugzero.search.results import Result
from zugzero.search.searcher import Searcher, resolve_thread_count
from zugzero.search.tree import prefault_pages
from zugzero_games import GAME_NAMES, InputError
from zugzero_games.game import Game
from zugzero_games.position import Position

ROLLOUT = "rollout"
DEFAULT_HASH_MB = 256


def _get_default_config(game: Game, net: Net | None) -> Config:
    if net is None:
        return Config(search=SearchSettings(uct=True))
    config = get_default_config(game.name, net.architecture.kind, net.architecture.dynamics)
    return apply_overrides(config, {"search": {"playout_weight": net.playout_weight}})


def _create_evaluators(
    game: Game, net: Net | None, playout_weight: float, thread_count: int, seed: int
) -> list[Evaluator]:
    """Return an evaluator for each search thread."""
    rollouts = (create_rollout_evaluator(game, (seed, thread)) for thread in range(thread_count))
    if net is None:
        return list(rollouts)
    family = get_family(net.architecture)
    if playout_weight and not family.is_inline:
        raise InputError("search.playout_weight needs a sparse net")
    evaluators = family.create_evaluators(net, thread_count)
    if not playout_weight:
        return evaluators
    pairs = zip(evaluators, rollouts, strict=True)
    return [MixedEvaluator(evaluator, rollout, playout_weight) for evaluator, rollout in pairs]


def _resolve_optional_net(
    game: Game, net: NetSource, model: Model | None, config: Overrides
) -> Net | None:
    """Return None for a search with rollouts."""
    if net == ROLLOUT and model is not None:
        raise InputError(f"{ROLLOUT} uses no net: omit the model file")
    if net == ROLLOUT or (net == SHIPPED and model is None and game.name not in GAME_NAMES):
        return None
    return resolve_net(game, net, model, config)


class Player:
    """A net and a search tree. It plays greedily, and runs one search at a time.

    `net` is a net file, a run directory, "default" for the shipped net, "rollout" for plain UCT
    (the default in a user's game), a torch module, or a function from a batch of observations to
    policy logits and values. `model` is the model that a stored net was trained with. `config`
    overrides the `[search]` settings. `seed` affects only rollouts.
    """

    def __init__(
        self,
        game: str | Game,
        net: NetSource = SHIPPED,
        *,
        model: Model | None = None,
        threads: int = 1,
        hash_mb: float = DEFAULT_HASH_MB,
        config: Overrides = None,
        seed: int = 0,
    ) -> None:
        self.game = resolve_game(game)
        network = _resolve_optional_net(self.game, net, model, config)
        settings = apply_overrides(_get_default_config(self.game, network), config).search
        evaluators = _create_evaluators(
            self.game, network, settings.playout_weight, resolve_thread_count(threads), seed
        )
        self._searcher = Searcher(self.game, evaluators, settings, hash_mb)
        self._searcher.compile()

    @property
    def settings(self) -> SearchSettings:
        """The search settings. Replacing them between searches changes all but `playout_weight`."""
        return self._searcher.settings

    @settings.setter
    def settings(self, settings: SearchSettings) -> None:
        self._searcher.settings = settings

    @property
    def tree(self) -> SearchNode:
        """The root of a copy of the last search's tree. Later searches do not change the copy."""
        return self._searcher.get_root_node()

    def prefault_pages(self) -> None:
        """Map the first GiB of the tree's memory, so that searches cause no page faults there."""
        prefault_pages(self._searcher.tree, 1 << 30)

    def new_game(self) -> None:
        """Clear the tree, which is otherwise reused when a position follows from the last."""
        self._searcher.reset_tree()

    def search(
        self,
        position: Position | str = "startpos",
        limits: Limits = DEFAULT_LIMITS,
        *,
        signal: Signal | None = None,
        only: Collection[int | str] = (),
        multipv: int = 1,
        on_progress: Callable[[Result], None] | None = None,
    ) -> Result:
        """Search until a limit is reached, `signal` is stopped, or the result is proven.

        `only` restricts the first move. `on_progress` is called on this thread ten times a second.
        `multipv` lines divide the limits equally, and come first in `Result.moves`, best first.
        A position that a rule has drawn is searched as long as it has a legal move.
        """
        if not multipv >= 1:
            raise InputError(f"multipv must be at least 1, got {format_number(multipv)}")
        if isinstance(position, str):
            position = Position.parse(self.game, position)
        if position.game is not self.game:
            raise InputError(f"a {position.game.name} position was given to a {self.game.name} net")
        if not position.legal_moves:
            return Result((), float(position.outcome or 0))
        codes = {position.play(move).moves_played()[-1] for move in only}
        return self._searcher.search(
            position, limits, signal=signal, only=codes, multipv=multipv, on_progress=on_progress
        )
