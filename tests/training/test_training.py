import errno
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers.training import count_policy_errors
from zugzero import Limits, Player, Position, load_game, train
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.networks.initialization import create_random_network, resolve_inputs
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net
from zugzero.networks.sparse.inference import quantize_network
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.selfplay.inline import InlineSelfPlayWorker
from zugzero.selfplay.trajectories import Trajectories
from zugzero.training.batches import UNLISTED, AlphaZeroBatchBuilder
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.losses import (
    compute_optimism_weights,
    compute_policy_loss,
    compute_value_loss,
)
from zugzero.training.replay import ReplayBuffer
from zugzero_games.conformance import read_inputs

TICTACTOE, CONNECT4 = load_game("tictactoe"), load_game("connect4")


@pytest.mark.parametrize("gumbel_moves", [0, 8])
def test_training_learns(tmp_path, gumbel_moves):
    config = {"selfplay": {"search": {"gumbel_moves": gumbel_moves}}}
    train("tictactoe", tmp_path, steps=1000, threads=1, config=config)
    untrained = create_random_network(TICTACTOE, get_default_config("tictactoe").network, 0)
    assert count_policy_errors(tmp_path) < count_policy_errors(untrained) / 5


@pytest.mark.parametrize("options", [{}, {"network": "resnet"}, {"algorithm": "muzero"}], ids=str)
def test_one_thread_and_one_seed_reproduce_a_run(tmp_path, options):
    def train_weights(name, seed):
        train("tictactoe", tmp_path / name, steps=40, threads=1, seed=seed, **options)
        tensors = load_net(TICTACTOE, find_net(TICTACTOE, tmp_path / name)).tensors
        return np.concatenate([tensor.ravel() for tensor in tensors.values()])

    first = train_weights("a", 1)
    assert np.array_equal(first, train_weights("b", 1))
    assert not np.array_equal(first, train_weights("c", 2))


def test_resuming_and_starting_from_a_net(tmp_path, cli):
    command = "train", "tictactoe", "--steps", 20, "--threads", 2, "--out"
    (first,), (second,) = cli(*command, tmp_path / "a"), cli(*command, tmp_path / "a")
    assert (first["steps"], second["steps"]) == (20, 40)
    assert second["games"] > first["games"]
    checkpoint = RunDirectory(tmp_path / "a").load()
    assert checkpoint.optimizer_state["step.dense.output_bias"] >= 40
    stored = RunDirectory(tmp_path / "a").read_trajectories(checkpoint.state)
    assert sum(records.position_count for records in stored) == sum(
        c.positions for c in checkpoint.state.chunks
    )
    (tmp_path / "wide.toml").write_text("[network]\nvalue_width = 256\n")
    cli(*command, tmp_path / "b", "--init", tmp_path / "a", "--config", tmp_path / "wide.toml")
    net = load_net(TICTACTOE, find_net(TICTACTOE, tmp_path / "b"))
    assert (net.architecture.value_width, net.provenance.steps) == (256, 60)
    assert len(net.provenance.commands) == 3
    assert str(tmp_path) not in "".join(net.provenance.commands)


def test_a_run_starts_from_the_mean_of_a_net_and_its_ancestor(tmp_path, cli, run_failing_command):
    def load_run_net(name):
        return load_net(TICTACTOE, find_net(TICTACTOE, tmp_path / name))

    train("tictactoe", tmp_path / "old", steps=20, threads=1)
    train("tictactoe", tmp_path / "new", steps=20, threads=1, init=tmp_path / "old")
    wide = {"network": {"value_width": 256}}
    train("tictactoe", tmp_path / "wide", steps=0, init=tmp_path / "old", config=wide)
    command = "train", "tictactoe", "--steps", 0, "--out", tmp_path / "mean"
    command += "--init", tmp_path / "old", "--init"
    assert "trained on from" in run_failing_command(*command, "default")
    assert "[network]" in run_failing_command(*command, tmp_path / "wide")
    cli(*command, tmp_path / "new")
    old, new, mean = map(load_run_net, ("old", "new", "mean"))
    for name, tensor in mean.tensors.items():
        assert np.allclose(tensor, (old.tensors[name] + new.tensors[name]) / 2, 1e-3, 1e-6)
    assert mean.provenance.games == new.provenance.games
    assert mean.provenance.commands[-1].endswith("--init old --init new")


def test_a_widened_run_keeps_its_games(tmp_path):
    def evaluate_position():
        return Player(TICTACTOE, tmp_path).search("15", Limits(nodes=1)).value

    train("tictactoe", tmp_path, steps=20, threads=1)
    before, value = RunDirectory(tmp_path).load().state, evaluate_position()
    train("tictactoe", tmp_path, steps=0, config={"network": {"value_width": 256}})
    after = RunDirectory(tmp_path).load().state
    assert after.config.network.value_width == 256
    assert after.chunks[: len(before.chunks)] == before.chunks
    assert evaluate_position() == pytest.approx(value, abs=2e-3)
    assert train("tictactoe", tmp_path, steps=5).steps == 25


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_resumes(tmp_path, name):
    code = (
        "import signal, sys, zugzero;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # a background job ignores it
        "zugzero.train('tictactoe', sys.argv[1], on_progress=lambda p: print(p.steps, flush=True))"
    )
    command = [sys.executable, "-c", code, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        steps = int(process.stdout.readline())
        process.send_signal(getattr(signal, name))
    assert train("tictactoe", tmp_path, steps=1).steps > (steps if name == "SIGINT" else 0)


def test_an_interrupt_completes_the_step_and_saves(tmp_path, monkeypatch, request):
    def record_step(_pacer, _seconds):
        signal.raise_signal(signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    monkeypatch.setattr("zugzero.training.pacing.ReplayPacer.record_step", record_step)
    with pytest.raises(KeyboardInterrupt):
        train("tictactoe", tmp_path, steps=50, threads=1)
    assert RunDirectory(tmp_path).load().state.steps == 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_diverging_run_keeps_its_last_saved_net(tmp_path, run_failing_command, monkeypatch):
    monkeypatch.setattr("zugzero.training.trainer.SAVE_SECONDS", float("inf"))
    train("tictactoe", tmp_path, steps=5)
    saved_tensors = load_net(TICTACTOE, find_net(TICTACTOE, tmp_path)).tensors
    config = tmp_path / ".settings.toml"
    config.write_text("[training]\noptimiser = 'sgd'\nlearning_rate = 1\nweight_decay = 10\n")
    assert "no longer finite" in run_failing_command(
        "train", "tictactoe", "--out", tmp_path, "--steps", 200, "--config", config
    )
    kept = load_net(TICTACTOE, find_net(TICTACTOE, tmp_path)).tensors
    assert all(np.array_equal(kept[name], saved_tensors[name]) for name in saved_tensors)


@pytest.mark.parametrize("writes", range(3))
def test_a_full_disk_leaves_a_run_that_resumes(tmp_path, run_failing_command, monkeypatch, writes):
    """The disk fills at each write of a call in turn: replay file, checkpoint and net."""
    monkeypatch.setattr("zugzero.training.trainer.SAVE_SECONDS", float("inf"))
    train("tictactoe", tmp_path, steps=5, threads=1)
    remaining_writes = iter(range(writes))

    def sync_file(_descriptor):
        if next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", sync_file)
        assert "No space" in run_failing_command(
            "train", "tictactoe", "--out", tmp_path, "--steps", 5
        )
    assert train("tictactoe", tmp_path, steps=1).steps == (11 if writes == 2 else 6)
    assert not list(tmp_path.rglob("*.partial"))


def test_report_and_tensorboard_show_the_run(tmp_path, cli, monkeypatch):
    def stop_once_rated(progress):
        if progress.ratings:
            raise KeyboardInterrupt

    monkeypatch.setattr("zugzero.training.rating._FIRST_ROUND_SECONDS", 0)
    for name in "_CORE_FRACTION", "_MAX_DUTY_CYCLE":
        monkeypatch.setattr(f"zugzero.training.rating.{name}", 1)
    run = tmp_path / "<b>run"
    with pytest.raises(KeyboardInterrupt):
        train("tictactoe", run, minutes=float("inf"), on_progress=stop_once_rated)
    monkeypatch.setattr("zugzero.training.trainer._POINT_SECONDS", 0)
    done = train("tictactoe", run, steps=5)
    assert set(done.ratings) == {"random", "rollout", "shipped", "earlier"}
    (saved,) = cli("report", run)
    for name in "games", "positions", "steps", "seconds":
        assert saved[name] == getattr(done, name)
    page = (run / "report.html").read_text("utf-8")
    assert all(part in page for part in ("<svg", "<figure>", "&lt;b&gt;run"))
    assert not re.search(r'(src|href)="[^#]', page)
    log = EventAccumulator(str(run / "tensorboard")).Reload()
    assert log.Scalars("loss/value")[-1].value == pytest.approx(done.value_loss)
    assert log.Scalars("score/random")[-1].value == pytest.approx(done.ratings["random"].score)
    assert not train(
        "tictactoe", run, steps=1, config={"training": {"rating_matches": False}}
    ).ratings


def test_invalid_runs_are_refused(tmp_path, cli, run_failing_command):
    run, config = tmp_path / "run", tmp_path / "settings.toml"
    command = "train", "tictactoe", "--steps", 1, "--out"
    config.write_text("[training]\nlearning_rat = 1\n")
    assert "training.learning_rate?" in run_failing_command(*command, run, "--config", config)
    assert not run.exists()
    assert "no training run" in run_failing_command(*command, tmp_path)
    assert "is a file" in run_failing_command(*command, config)
    assert str(config) in run_failing_command(*command, config / "below")
    cli(*command, run)
    assert "not connect4" in run_failing_command("train", "connect4", "--out", run)
    assert "--network sparse" in run_failing_command(*command, run, "--network", "resnet")
    config.write_text("[network]\nvalue_width = 16\n")
    assert "value_width cannot decrease" in run_failing_command(*command, run, "--config", config)
    with RunDirectory(run).acquire_lock():
        assert "another trainer" in run_failing_command(*command, run)
    directory = RunDirectory(run)
    state = directory.load().state
    (records,) = directory.read_trajectories(state)
    for damage, cause in (
        ({"moves": records.moves * 0}, "illegal"),
        ({"lengths": records.lengths + 1}, "damaged"),
    ):
        state.chunks.clear()
        directory.add_trajectories(state, records._replace(**damage), 1)
        assert cause in run_failing_command(*command, run)


@pytest.mark.parametrize("name", ["chess", "connect4"])
def test_selfplay_records_are_legal_games(name):
    game, config = load_game(name), get_default_config(name)
    config = apply_overrides(
        config, {"selfplay": {"adjudication_threshold": 1, "past_opponent_fraction": 1}}
    )
    net = quantize_network(create_random_network(game, config.network, 0))
    records = (
        InlineSelfPlayWorker(game, config.selfplay, np.random.SeedSequence(0))
        .play(net, [net])
        .trajectories
    )
    row = 0
    for length, result in zip(records.lengths, records.results, strict=True):
        position = Position.start(game)
        for _ in range(length):
            listed = records.policy_moves[row][records.policy_weights[row] > 0]
            assert set(listed) <= set(position.legal_moves)
            position = position.play(records.moves[row])
            row += 1
        assert position.outcome == result
    assert (
        0 < records.position_count <= row / 2 + len(records.lengths)
    )  # the opponent's moves have no policy target


def test_targets_and_symmetries_on_a_worked_game():
    moves = np.array([0, 1, 0, 1, 0, 1, 0], np.uint16)  # the first player wins in column 1
    weights = np.array([[0]] * 5 + [[POLICY_WEIGHT_SCALE]] * 2, np.uint16)
    values = np.array([0, 0, 0, 0, 0, -0.2, 0.6], np.float32)
    records = Trajectories(
        np.int32([7]), np.float32([-1]), moves, values, moves[:, None].copy(), weights
    )
    network = {"inputs": ["discs"], "move_inputs": ["cell"]}
    config = apply_overrides(
        get_default_config("connect4"),
        {"training": {"td_lambda": 0.5, "discount": 0.9}, "network": network},
    )
    assert resolve_inputs(CONNECT4, config.network) == config.network
    net = create_random_network(CONNECT4, config.network, 0)
    replay = ReplayBuffer(net.encoder, config)
    replay.add(records)
    batch = AlphaZeroBatchBuilder(replay, net, 1024).sample_batch(np.random.default_rng(0))
    last = 0.5 * 0.6 + 0.5 * 0.9
    earlier = 0.5 * -0.2 + 0.5 * -0.9 * last
    expected = {
        (tuple(read_inputs(Position.parse(CONNECT4, text), 0)[1]), column, round(target, 4))
        for text, column, target in [
            ("121212", 0, last),
            ("767676", 6, last),
            ("12121", 1, earlier),
            ("76767", 5, earlier),
        ]
    }
    samples = zip(*batch.inputs[:2], batch.policies, batch.values, strict=True)
    assert {(tuple(r[:n]), p.argmax(), round(float(t), 4)) for r, n, p, t in samples} == expected

    config = apply_overrides(config, {"training": {"td_lambda": 1.0, "discount": 1.0}})
    replay = ReplayBuffer(replay.encoder, config)
    replay.add(records)
    batch = AlphaZeroBatchBuilder(replay, net, 1024).sample_batch(np.random.default_rng(0))
    near = 0.25 * 0.6 + 0.75
    assert np.unique(batch.values).tolist() == [-1, 1]
    assert np.unique(batch.near_values) == pytest.approx([0.25 * -0.2 - 0.75 * near, near])


def test_losses_are_the_textbook_ones():
    logits = torch.tensor([[1.0, 0.0, 2.0]], requires_grad=True)
    policy = torch.tensor([[0.5, 0.2, 0.3]])
    assert compute_policy_loss(logits, policy).item() == pytest.approx(
        -(policy * logits.log_softmax(1)).sum().item()
    )
    squared = compute_value_loss(torch.tensor([[0.5]]), torch.tensor([1.0]), torch.tensor([0.0]))
    assert squared.item() == pytest.approx((1 - np.tanh(0.5)) ** 2, rel=1e-5)
    # Once the listed move has its target probability, the unlisted ones get no gradient.
    compute_policy_loss(
        logits, torch.tensor([[logits.softmax(1)[0, 0].item(), UNLISTED, UNLISTED]])
    ).backward()
    assert logits.grad.abs().max() < 1e-6


def test_optimism_upweights_only_underestimated_values():
    gains = torch.tensor([-0.5, 0, 0.1, 0.2, 0.4, 1.5])
    assert compute_optimism_weights(gains, 0).tolist() == [1] * 6
    expected = np.array([1, 1, 2, 9, 65, 65])
    assert compute_optimism_weights(gains, 10).tolist() == pytest.approx(expected / expected.mean())
