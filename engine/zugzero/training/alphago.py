"""AlphaGo's pipeline: four stages of the usual trainer, each followed by its metric.

A sparse network's policy and value share no weights, so a stage trains one and leaves the other.
"""

import functools
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from zugzero.config.loader import apply_overrides
from zugzero.evaluation.agents import SearchAgent
from zugzero.evaluation.match import generate_openings, play_game
from zugzero.formats.expert_games import read_expert_games
from zugzero.networks.family import get_family
from zugzero.networks.loader import load_net
from zugzero.networks.network import Net, save_net
from zugzero.player import Player
from zugzero.search.limits import Limits
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.selfplay.trajectories import Trajectories
from zugzero.selfplay.worker import create_worker
from zugzero.training import losses
from zugzero.training.batches import AlphaZeroBatchBuilder
from zugzero.training.checkpoint import AlphaGoStage, RunDirectory
from zugzero.training.learner import Objective
from zugzero.training.limit import TrainingLimit
from zugzero.training.metrics import Progress
from zugzero.training.replay import ReplayBuffer
from zugzero.training.stages import Stage, decay_learning_rate
from zugzero.training.tensor_batches import AlphaZeroTensors
from zugzero.training.trainer import ProgressCallback, Trainer
from zugzero_games import InputError
from zugzero_games.jit import MoveArray

PLAYOUT_WEIGHT = 0.5  # the paper's lambda
SUPERVISED_NET, REINFORCED_NET = "supervised.safetensors", "reinforced.safetensors"
# A stage's fraction of the limits. What one does not use goes to the next.
_FRACTIONS = dict(zip(AlphaGoStage, (0.3, 0.3, 0.35, 0.05), strict=True))
_POLICY_GRADIENT_LR_SCALE = 0.2
_BASELINE_STEPS = 100  # before the policy gradient starts, only its baseline is trained
_HELD_OUT_INTERVAL, _MAX_HELD_OUT_POSITIONS = 20, 50_000  # two games of each interval are held out
_MAX_CHECKS_WITHOUT_IMPROVEMENT, _MIN_CHECK_INTERVAL = 4, 128
_ON_POLICY_BATCHES = 16  # the replay window of the policy gradient
_MAX_MATCH_PAIRS, _SEARCH_NODES = 100, 200

# Outcomes are the value targets, and moves are sampled from the policy with no search.
_POLICY_PLAY = {
    "selfplay": {
        "simulations": 1,
        "scale_simulations": False,
        "sampled_plies": 10**9,
        "dirichlet_fraction": 0.0,
        "adjudication_threshold": 1.0,
        "past_opponent_fraction": 0.0,
        "policy_top_k": 1,
        "search": {"policy_temperature": 1.0, "gumbel_moves": 0},
    },
    "training": {"td_lambda": 1.0, "replay_ratio": 1.0, "network_update_interval": 8},
}
# A long game's outcome says little about one move, so returns bootstrap from the baseline.
_PAST_OPPONENTS = {"selfplay": {"past_opponent_fraction": 1.0}, "training": {"td_lambda": 0.7}}


def _create_expert_trajectories(games: list[MoveArray]) -> Trajectories:
    """Each move is its position's policy target. There are no values."""
    moves, lengths = np.concatenate(games), np.array([len(game) for game in games], np.int32)
    results, values = np.zeros(len(games), np.float32), np.zeros(len(moves), np.float32)
    weights = np.full((len(moves), 1), POLICY_WEIGHT_SCALE, np.uint16)
    return Trajectories(lengths, results, moves, values, moves[:, None], weights)


def _target_played_moves(games: Trajectories) -> Trajectories:
    weights = (games.policy_weights > 0) * np.uint16(POLICY_WEIGHT_SCALE)
    return games._replace(policy_moves=games.moves[:, None], policy_weights=weights)


def _zero_value_head(net: Net) -> Net:
    """With a value that is not trained yet, a search should follow the policy."""
    zeros = {name: 0 * net.tensors[name] for name in ("output_weight", "output_bias")}
    return replace(net, tensors=net.tensors | zeros)


def _add_playouts(net: Net) -> Net:
    return replace(net, playout_weight=PLAYOUT_WEIGHT)


class AlphaGoPipeline:
    def __init__(
        self, trainer: Trainer, run: RunDirectory, expert_path: Path | None, thread_count: int
    ) -> None:
        self._trainer, self._state, self._run = trainer, trainer.state, run
        self._expert_path, self._thread_count = expert_path, thread_count
        self._config = apply_overrides(self._state.config, _POLICY_PLAY)
        self._on_progress: ProgressCallback = None

    def _create_stage(self, objective: Objective) -> Stage:
        """Return what the stages have in common. The learning rate's decay restarts in each."""
        first_step = self._state.steps
        return Stage(
            objective=objective,
            overrides=_POLICY_PLAY,
            is_rated=False,
            stores_games=False,  # games with no search are faster to play than to read
            get_replay_window=lambda _, settings: settings.replay_capacity,
            get_learning_rate=lambda state, settings, _: decay_learning_rate(
                settings, state.steps - first_step
            ),
            relabel_games=_target_played_moves,
        )

    def _start_timer(self, limit: TrainingLimit) -> Callable[[], TrainingLimit]:
        """Return a function that gives what remains of `limit`, counted from now."""
        metrics, state = self._trainer.metrics, self._state
        seconds, steps = metrics.update_clock(), state.steps
        return lambda: limit.subtract(metrics.update_clock() - seconds, state.steps - steps)

    def _train(self, limit: TrainingLimit) -> Net:
        self._trainer.train(limit, self._on_progress)
        self._trainer.publish_network()
        return self._trainer.get_network()

    def _compute_mean(
        self,
        net: Net,
        replay: ReplayBuffer,
        metric: Callable[[AlphaZeroTensors, Tensor, Tensor], Tensor],
    ) -> float:
        """Return the mean of `metric(batch, value logits, move logits)` over `replay`."""
        batch_size, rows, total = self._config.training.batch_size, replay.list_positions(), 0.0
        module, builder = (
            get_family(net.architecture).create_module(net),
            AlphaZeroBatchBuilder(replay, net, batch_size),
        )
        for first in range(0, len(rows), batch_size):
            arrays = builder.build_batch(rows[first : first + batch_size])
            batch = losses.convert_to_tensors(arrays, torch.device("cpu"))
            with torch.no_grad():
                total += metric(batch, *losses.compute_outputs(module, batch)).sum().item()
        return total / len(rows)

    def _create_replay(self, capacity: int) -> ReplayBuffer:
        config = apply_overrides(self._config, {"training": {"replay_capacity": capacity}})
        return ReplayBuffer(self._trainer.get_network().encoder, config)

    def _import_games(self, limit: TrainingLimit) -> list[ReplayBuffer]:
        """Return the training, validation and test sets."""
        assert self._expert_path
        get_remaining, skipped, game_count = self._start_timer(limit), Counter[str](), 0
        training = self._create_replay(self._config.training.replay_capacity)
        held_out = [self._create_replay(_MAX_HELD_OUT_POSITIONS) for _ in range(2)]
        destinations = [training] * (_HELD_OUT_INTERVAL - len(held_out)) + held_out
        game = self._trainer.get_network().rules
        blocks = read_expert_games(game, self._expert_path, self._thread_count)
        # joblib warns about the blocks that are left unread.
        with warnings.catch_warnings(action="ignore"), closing(blocks):
            for games, causes, _ in blocks:
                for index, replay in enumerate(destinations):
                    first = (index - game_count) % _HELD_OUT_INTERVAL
                    if selected := games[first::_HELD_OUT_INTERVAL]:
                        replay.add(_create_expert_trajectories(selected))
                game_count, skipped = game_count + len(games), skipped + causes
                is_timed_out = not get_remaining().seconds and held_out[-1].row_count
                if is_timed_out or training.row_count >= training.capacity:
                    self._state.stages["expert files read only in part"] = 1
                    break
        counts = {f"games skipped for {cause}": count for cause, count in skipped.items()}
        if not game_count:
            details = "".join(f"; {count:,} {name}" for name, count in counts.items())
            raise InputError(f"{self._expert_path} holds no usable game{details}")
        self._state.stages |= {"expert games": game_count, **counts}
        return [training, *held_out]

    def _run_supervised(self, limit: TrainingLimit) -> float:
        """Imitate the experts, with early stopping. Return the accuracy on the test set."""
        get_remaining, first_step = self._start_timer(limit), self._state.steps
        self._state.stages.clear()
        training, validation, test = self._import_games(limit.scale(0.5))
        stage = replace(self._create_stage(losses.compute_supervised_losses), dataset=training)
        self._trainer.begin_stage(replace(stage, export_network=_zero_value_head))

        def compute_accuracy(net: Net, replay: ReplayBuffer) -> float:
            """With too few games to hold any out, this is the accuracy on the training set."""
            return self._compute_mean(
                net,
                replay if replay.position_count else training,
                lambda batch, _, moves: moves.argmax(1) == batch.policies.argmax(1),
            )

        best_accuracy, failed_checks = -1.0, 0
        while failed_checks < _MAX_CHECKS_WITHOUT_IMPROVEMENT:
            interval = max(_MIN_CHECK_INTERVAL, (self._state.steps - first_step) // 8)
            seconds, steps = get_remaining()
            net = self._train(TrainingLimit(seconds, min(steps, interval)))
            accuracy, failed_checks = compute_accuracy(net, validation), failed_checks + 1
            if accuracy > best_accuracy:
                best_accuracy, best_weights, failed_checks = accuracy, self._trainer.average, 0
            if not min(get_remaining()):
                break
        self._trainer.restore_weights(best_weights)
        save_net(self._trainer.get_network(), self._run.path / SUPERVISED_NET)
        return compute_accuracy(self._trainer.get_network(), test)

    def _play_match(self, node_count: int, opponent_file: str, limit: TrainingLimit) -> float:
        """Return the latest network's score against a stored network's policy alone."""
        net, get_remaining, points = self._trainer.get_network(), self._start_timer(limit), []
        sides = (net, node_count), (load_net(net.rules, self._run.path / opponent_file), 1)
        agents = [
            SearchAgent(Player(net.rules, side, hash_mb=8), Limits(nodes=nodes))
            for side, nodes in sides
        ]
        for opening in generate_openings(net.rules, _MAX_MATCH_PAIRS, self._state.steps):
            points += [play_game(agents, opening, side, 0).points for side in range(2)]
            if not get_remaining().seconds:
                break
        return float(np.mean(points))

    def _run_policy_gradient(self, limit: TrainingLimit) -> float:
        """Refine the policy by REINFORCE. Return its score against the supervised policy."""
        get_remaining, first_step = self._start_timer(limit), self._state.steps
        supervised = load_net(self._trainer.get_network().rules, self._run.path / SUPERVISED_NET)
        objective = functools.partial(
            losses.compute_policy_gradient_losses,
            get_family(supervised.architecture).create_module(supervised),
        )
        stage = replace(
            self._create_stage(objective),
            overrides=[_POLICY_PLAY, _PAST_OPPONENTS],
            first_opponent=supervised,
            get_replay_window=lambda _, settings: _ON_POLICY_BATCHES * settings.batch_size,
            get_policy_learning_rate_scale=lambda state: (
                _POLICY_GRADIENT_LR_SCALE * (state.steps - first_step > _BASELINE_STEPS)
            ),
        )
        self._trainer.begin_stage(stage)
        net = self._train(limit._replace(seconds=0.9 * limit.seconds))
        save_net(net, self._run.path / REINFORCED_NET)
        self._trainer.save()
        return self._play_match(1, SUPERVISED_NET, get_remaining())

    def _begin_value_stage(self) -> None:
        stage = self._create_stage(losses.compute_regression_losses)
        self._trainer.begin_stage(replace(stage, export_network=_add_playouts))

    def _run_value_regression(self, limit: TrainingLimit) -> float:
        """Fit the value to the policy's outcomes. Return its squared error on fresh games."""
        self._begin_value_stage()
        net, replay = self._train(limit), self._create_replay(_MAX_HELD_OUT_POSITIONS)
        network = get_family(net.architecture).create_inference_network(net)
        seed = np.random.SeedSequence(self._state.steps)
        worker = create_worker(net, network, self._config.selfplay, seed)
        while replay.row_count < replay.capacity:
            if games := worker.play(network, []).trajectories:
                replay.add(games)
        return self._compute_mean(
            net,
            replay,
            lambda batch, values, _: (losses.compute_expected_value(values) - batch.values) ** 2,
        )

    def _run_search(self, limit: TrainingLimit) -> float:
        """Return the score of the search against its policy alone."""
        self._begin_value_stage()  # in case this call resumes the run here
        return self._play_match(_SEARCH_NODES, REINFORCED_NET, limit)

    def run_stages(
        self, stage_count: int, limit: TrainingLimit, on_progress: ProgressCallback
    ) -> None:
        """Run those of the first stages that are unfinished; if none is, all but the first."""
        trainer, state, first_step = self._trainer, self._state, self._state.steps
        runners = (
            self._run_supervised,
            self._run_policy_gradient,
            self._run_value_regression,
            self._run_search,
        )
        order = list(AlphaGoStage)
        requested = order[:stage_count]
        stages = [stage for stage in requested if stage not in state.stages]
        stages = stages or requested[1:] or requested

        def report_progress(progress: Progress) -> None:
            fraction = limit.compute_fraction(progress.elapsed, progress.steps - first_step)
            if on_progress:
                on_progress(replace(progress, completed=min(fraction, 1.0)))

        self._on_progress, net = report_progress, trainer.get_network()
        for weight in 0.0, PLAYOUT_WEIGHT:  # compiles the matches before the clock starts
            Player(net.rules, replace(net, playout_weight=weight), hash_mb=1)
        trainer.metrics.start_clock()
        get_remaining = self._start_timer(limit)
        for index, stage in enumerate(stages):
            for outdated in order[order.index(stage) :]:
                state.stages.pop(outdated, None)
            trainer.metrics.begin_stage(stage.value)
            fraction = _FRACTIONS[stage] / sum(map(_FRACTIONS.__getitem__, stages[index:]))
            state.stages[stage.value] = runners[order.index(stage)](get_remaining().scale(fraction))
            trainer.metrics.update_clock()
            trainer.save()
