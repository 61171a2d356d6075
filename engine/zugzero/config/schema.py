"""The settings tables, which define the TOML keys, the UCI options and the settings page."""

from typing import Annotated, Any, Literal

import msgspec

MAX_SIMULATIONS = 10_000
_MAX_INTEGER = 2**63 - 1  # TOML's limit


def describe_setting(
    description: str, minimum: float | None = None, maximum: float | None = None
) -> msgspec.Meta:
    """Return the annotation of a setting with this description and inclusive range."""
    return msgspec.Meta(description=description, ge=minimum, le=maximum)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of every table of settings."""


class SearchSettings(Settings, frozen=True, kw_only=True):
    """The `[search]` table. The formulas take Q in [0, 1], as the papers do."""

    uct: Annotated[
        bool, describe_setting("Select children by UCT, which ignores the policy, instead of PUCT.")
    ] = False
    uct_exploration: Annotated[float, describe_setting("UCT's exploration constant c.", 0, 100)] = (
        0.7
    )
    cpuct: Annotated[
        float,
        describe_setting("PUCT's exploration constant c1. lc0's `CPuct` is twice this.", 0, 100),
    ] = 0.6
    cpuct_base: Annotated[
        float,
        describe_setting("PUCT's c2, the visit count at which exploration starts to grow.", 1, 1e9),
    ] = 19652.0
    cpuct_factor: Annotated[
        float, describe_setting("The weight of PUCT's logarithmic term.", 0, 100)
    ] = 0.2
    fpu_from_parent: Annotated[
        bool,
        describe_setting(
            "First-play urgency (FPU) starts from the parent's Q, instead of a draw's."
        ),
    ] = True
    fpu_reduction: Annotated[
        float, describe_setting("Subtracted from the Q of an unvisited move.", -1, 1)
    ] = 0.03
    fpu_deficit_bonus: Annotated[
        float,
        describe_setting(
            "The largest bonus to FPU where the mover's value is below the root's.", 0, 1
        ),
    ] = 0.0
    policy_temperature: Annotated[
        float, describe_setting("The softmax temperature of the priors.", 0.1, 10)
    ] = 1.0
    lcb_weight: Annotated[
        float,
        describe_setting(
            "Play the move with the best Q - lcb_weight / sqrt(visits); 0 selects by visits.", 0, 9
        ),
    ] = 0.0
    forced_visit_factor: Annotated[
        float,
        describe_setting(
            "A move gets at least this times sqrt(prior) of its parent's visits.", 0, 0.2
        ),
    ] = 0.0
    recency_weight: Annotated[
        float,
        describe_setting(
            "In the Q of a much-visited move, visit n has weight n to this power.", 0, 4
        ),
    ] = 0.0
    cpuct_prior_norm_weight: Annotated[
        float,
        describe_setting("How much exploration scales with the L2 norm of a node's priors.", 0, 1),
    ] = 0.0
    solver: Annotated[
        bool,
        describe_setting(
            "MCTS-Solver: propagate proven wins, draws and losses, and search for mates."
        ),
    ] = True
    transpositions: Annotated[
        bool,
        describe_setting("Sparse nets and rollouts: transposed positions share their children."),
    ] = False
    value_cache: Annotated[
        bool,
        describe_setting("Sparse nets: a leaf takes the value that its position has elsewhere."),
    ] = False
    multivisit_fraction: Annotated[
        float,
        describe_setting(
            "Simulations in flight through a move, as a fraction of its visits.", 0, 1
        ),
    ] = 0.03
    min_q_range: Annotated[
        float,
        describe_setting(
            "MuZero: the lower bound of the range in min-max Q normalization.", 1e-8, 1e6
        ),
    ] = 0.1
    playout_weight: Annotated[
        float,
        describe_setting("Sparse nets in play: the weight of a rollout in a leaf's value.", 0, 1),
    ] = 0.0
    gumbel_moves: Annotated[
        int,
        describe_setting(
            "The number of root moves in Gumbel's sequential halving; 0 disables it.", 0, 1024
        ),
    ] = 0
    full_gumbel: Annotated[
        bool,
        describe_setting("Use mctx's halving schedule, value mix and selection below the root."),
    ] = False
    gumbel_visits: Annotated[float, describe_setting("Gumbel's c_visit.", 0, 1e6)] = 50.0
    gumbel_value_scale: Annotated[float, describe_setting("Gumbel's c_scale.", 0, 100)] = 0.1
    gumbel_min_q_range: Annotated[
        float,
        describe_setting(
            "The lower bound of the range of root Qs that is rescaled to [0, 1].", 1e-8, 1
        ),
    ] = 0.1


def get_setting_range(name: str) -> tuple[float, float]:
    """Return the inclusive range of the search setting `name`, or (0, 0) for a boolean."""
    table: Any = msgspec.inspect.type_info(SearchSettings)
    field_type = next(field.type.type for field in table.fields if field.name == name)
    return getattr(field_type, "ge", 0), getattr(field_type, "le", 0)


NetworkKind = Literal["sparse", "mlp", "resnet", "custom"]
_Width = Annotated[int, msgspec.Meta(multiple_of=16)]


class Architecture(Settings, frozen=True, kw_only=True):
    """The `[network]` table. These defaults are the reference sizes; each game has its own."""

    kind: Annotated[NetworkKind, describe_setting("The family of the net, set by `--network`.")] = (
        "sparse"
    )
    dynamics: Annotated[
        bool,
        describe_setting("Whether the net has a dynamics function, set by `--algorithm muzero`."),
    ] = False
    draw_head: Annotated[
        bool, describe_setting("Predict win, draw and loss probabilities instead of one value.")
    ] = True

    inputs: Annotated[
        tuple[str, ...],
        describe_setting("Sparse, MLP: the names of the feature sets; empty means all."),
    ] = ()
    move_inputs: Annotated[
        tuple[str, ...],
        describe_setting("Sparse: the names of the move feature sets; empty means all."),
    ] = ()
    value_width: Annotated[
        _Width,
        describe_setting("Sparse: the width of the value embedding, a multiple of 16.", 16, 4096),
    ] = 128
    hidden_width: Annotated[
        _Width,
        describe_setting(
            "Sparse: the width of the value's hidden layer, a multiple of 16.", 16, 256
        ),
    ] = 16
    policy_width: Annotated[
        _Width,
        describe_setting("Sparse: the width of the policy embedding, a multiple of 16.", 16, 1024),
    ] = 32

    blocks: Annotated[
        int,
        describe_setting("Dense: the number of two-layer residual blocks in each tower.", 0, 80),
    ] = 1
    width: Annotated[
        int, describe_setting("Dense: the number of units or channels in a layer.", 4, 2048)
    ] = 64
    history: Annotated[
        int,
        describe_setting(
            "Dense: the number of latest positions or frames in an observation.", 1, 32
        ),
    ] = 1
    repetition_planes: Annotated[
        bool,
        describe_setting(
            "ResNet: two planes for each position, set if it occurred once or twice before."
        ),
    ] = False
    lstm: Annotated[bool, describe_setting("MuZero: the dynamics function has an LSTM cell.")] = (
        False
    )
    bins: Annotated[
        int,
        describe_setting("MuZero: the number of bins in a categorical value or reward.", 2, 1001),
    ] = 3
    value_limit: Annotated[
        float,
        describe_setting("MuZero: the largest value or reward that the bins represent.", 1, 1e9),
    ] = 1.0

    def __post_init__(self) -> None:
        if self.repetition_planes and self.kind not in ("resnet", "custom"):
            raise ValueError(f"repetition_planes needs --network resnet, not {self.kind}")


class SelfPlaySettings(Settings, frozen=True, kw_only=True):
    """The `[selfplay]` table."""

    simulations: Annotated[
        int, describe_setting("The number of simulations per move.", 1, MAX_SIMULATIONS)
    ] = 128
    scale_simulations: Annotated[
        bool, describe_setting("Raise `simulations` while self-play outruns the learner.")
    ] = True
    random_plies: Annotated[
        int, describe_setting("The maximum number of random moves that open a game.", 0, 999)
    ] = 0
    sampled_plies: Annotated[
        int,
        describe_setting(
            "Moves before this ply are sampled from the search policy; later ones are greedy.",
            0,
            _MAX_INTEGER,
        ),
    ] = 20
    dirichlet_fraction: Annotated[
        float, describe_setting("The weight of Dirichlet noise in the priors of a PUCT root.", 0, 1)
    ] = 0.15
    dirichlet_total_alpha: Annotated[
        float, describe_setting("The noise's alpha times the number of legal moves.", 0.1, 1000)
    ] = 10.0
    dirichlet_alpha: Annotated[
        float,
        describe_setting(
            "If above 0, a fixed alpha that replaces `dirichlet_total_alpha`.", 0, 1000
        ),
    ] = 0.0
    tree_reuse: Annotated[
        bool, describe_setting("AlphaZero: a search starts from the previous move's subtree.")
    ] = True
    adjudication_threshold: Annotated[
        float,
        describe_setting(
            "A game may be adjudicated once the absolute root value exceeds this.", 0, 1
        ),
    ] = 1.0
    adjudication_fraction: Annotated[
        float, describe_setting("The fraction of games that may be adjudicated.", 0, 1)
    ] = 0.7
    past_opponent_fraction: Annotated[
        float,
        describe_setting("The fraction of games that are played against an earlier net.", 0, 1),
    ] = 0.0
    policy_top_k: Annotated[
        int, describe_setting("The number of moves that are stored of each search policy.", 1, 1024)
    ] = 12
    batch: Annotated[
        int,
        describe_setting(
            "Dense: the number of positions that a thread searches at once on a CPU.", 1, 4096
        ),
    ] = 64
    reanalyse: Annotated[
        float,
        describe_setting("MuZero: the fraction of `batch` that reanalyses stored positions.", 0, 1),
    ] = 0.0
    search: SearchSettings = SearchSettings(policy_temperature=1.1, multivisit_fraction=0.12)


class TrainingSettings(Settings, frozen=True, kw_only=True):
    """The `[training]` table."""

    batch_size: Annotated[
        int, describe_setting("The number of positions in a learner step.", 1, 65_536)
    ] = 1024
    replay_ratio: Annotated[
        float,
        describe_setting("The number of positions sampled for each one searched.", 0.01, 1000),
    ] = 6.0
    learning_rate: Annotated[
        float, describe_setting("The learning rate before its decay.", 0, 1)
    ] = 0.003
    value_embedding_lr_scale: Annotated[
        float, describe_setting("Sparse: the factor of the value embedding's learning rate.", 0, 10)
    ] = 0.3
    policy_embedding_lr_scale: Annotated[
        float,
        describe_setting("Sparse: the factor of the policy embedding's learning rate.", 0, 10),
    ] = 0.3
    decay_steps: Annotated[
        int,
        describe_setting(
            "The effective learning rate is learning_rate / sqrt(1 + steps / decay_steps).",
            1,
            _MAX_INTEGER,
        ),
    ] = 1000
    weight_decay: Annotated[
        float, describe_setting("Decoupled weight decay; with `sgd`, the L2 coefficient.", 0, 10)
    ] = 0.05
    value_embedding_weight_decay: Annotated[
        float, describe_setting("Sparse: added to `weight_decay` for the value embedding.", 0, 10)
    ] = 0.0
    optimiser: Annotated[
        Literal["muon", "adamw", "sgd"],
        describe_setting(
            "`adamw`, `sgd`, or `muon` for dense hidden layers with AdamW for the rest."
        ),
    ] = "muon"
    value_weight: Annotated[float, describe_setting("The weight of the value loss.", 0, 100)] = 1.0
    policy_optimism: Annotated[
        float,
        describe_setting(
            "AlphaZero: upweight policy targets whose value was underestimated; 0 does not.", 0, 100
        ),
    ] = 0.0
    weight_average_fraction: Annotated[
        float,
        describe_setting(
            "The net that plays averages the weights over this fraction of all steps.", 0, 1
        ),
    ] = 0.03
    network_update_interval: Annotated[
        int,
        describe_setting(
            "The number of steps between two updates of the net that plays.", 1, 10_000
        ),
    ] = 16
    td_lambda: Annotated[
        float, describe_setting("TD(lambda): 1 learns the outcome, and 0 the search's value.", 0, 1)
    ] = 0.9
    discount: Annotated[
        float,
        describe_setting("The discount per ply; below 1, faster wins are worth more.", 0.5, 1),
    ] = 1.0
    td_steps: Annotated[
        int,
        describe_setting("The maximum number of plies that a value target looks ahead.", 1, 65_535),
    ] = 65_535
    unroll: Annotated[
        int,
        describe_setting(
            "MuZero's K: the number of dynamics steps that are unrolled in training.", 1, 64
        ),
    ] = 5
    priority_alpha: Annotated[
        float, describe_setting("The exponent of prioritized replay; 0 samples uniformly.", 0, 2)
    ] = 0.0
    priority_beta: Annotated[
        float, describe_setting("The exponent of prioritized replay's importance weights.", 0, 1)
    ] = 1.0
    rating_matches: Annotated[
        bool, describe_setting("Play matches that rate the net during the run.")
    ] = True
    phases: Annotated[
        bool, describe_setting("Apply the game's long-run presets as the net ages.")
    ] = True
    replay_window_fraction: Annotated[
        float,
        describe_setting("The newest fraction of all played positions that is sampled from.", 0, 1),
    ] = 0.4
    replay_capacity: Annotated[
        int, describe_setting("The maximum number of positions in the replay buffer.", 1000, 10**9)
    ] = 4_000_000


class Config(Settings, frozen=True, kw_only=True):
    """All settings tables."""

    search: SearchSettings = SearchSettings()
    network: Architecture = Architecture()
    selfplay: SelfPlaySettings = SelfPlaySettings()
    training: TrainingSettings = TrainingSettings()
