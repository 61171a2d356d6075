"""Snapshots, the Elo curve, self-play statistics and sample boards."""

import html
import itertools
import json
import math
import re
import shutil
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zugzero import Position, load_game, train
from zugzero.cli.panel import format_summary
from zugzero.config.loader import get_default_config
from zugzero.networks.initialization import create_random_network
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net, list_snapshot_steps
from zugzero.selfplay.trajectories import GameSummaries, SelfPlayResult, Trajectories
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.elo_curve import EloModel, EloPoint, merge_match
from zugzero.training.history import Point, SampleGame, Snapshot, SnapshotMatch
from zugzero.training.metrics import compute_game_statistics
from zugzero.training.report_games import render_game
from zugzero.training.snapshot_matches import SnapshotTournament
from zugzero.training.snapshots import MAX_SNAPSHOTS, add_snapshot, is_snapshot_due
from zugzero.training.tensorboard_log import TensorBoardLog
from zugzero.training.throttle import Throttle

TICTACTOE = load_game("tictactoe")
UNRATED = {"training": {"rating_matches": False}}


def create_snapshots(count):
    return [Snapshot(step, float(step)) for step in range(count)]


def play_matches(run, state, net, count):
    """Play `count` matches on this thread, with no pauses."""
    tournament = SnapshotTournament(run, state, net, 1, "cpu")
    throttle = Throttle(threading.Event(), 1, clock=lambda: 0)
    return [tournament.play_match(throttle) for _ in range(count)]


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("progress") / "run"
    train("tictactoe", directory, steps=64, threads=1, config=UNRATED)
    return directory


@pytest.fixture
def run(trained_directory, tmp_path):
    return RunDirectory(shutil.copytree(trained_directory, tmp_path / "my@run"))


def test_two_snapshots_have_the_logistic_elo_of_their_score():
    matches = [SnapshotMatch(1, 0, (0, 0, 500, 0, 500))]
    first, second = EloModel(create_snapshots(3), matches).compute_curve()
    assert first == EloPoint(0, 0.0, 0.0, 0.0)
    assert second.elo == pytest.approx(400 * math.log10(3), abs=0.5)
    slope = 400 / math.log(10) / (0.75 * 0.25)
    assert second.elo_error == pytest.approx(1.96 * slope * 0.25 / math.sqrt(1000), rel=0.01)


def test_sweeps_have_finite_ratings():
    matches = [SnapshotMatch(step, step - 1, (0, 0, 0, 0, 10**6)) for step in range(1, 20)]
    elos = [point.elo for point in EloModel(create_snapshots(20), matches).compute_curve()]
    assert np.isfinite(elos).all()
    assert (np.diff(elos) > 1000).all()


def test_intervals_cover_the_true_ratings_of_a_simulated_tournament():
    rng, true_elos = np.random.default_rng(0), np.array([0, 150, 400, 550, 620, 640])
    snapshots, is_covered, errors = create_snapshots(6), [], []
    for _ in range(60):
        matches = []
        for _ in range(15):
            later, earlier = EloModel(snapshots, matches).select_pairing(range(6), 64)
            score = 1 / (1 + 10 ** ((true_elos[earlier] - true_elos[later]) / 400))
            pair_counts = np.bincount(2 * rng.binomial(2, score, 32), minlength=5)
            matches = merge_match(matches, SnapshotMatch(later, earlier, tuple(pair_counts)))
        assert sum(sum(match.pair_counts) for match in matches) == 15 * 32
        _, *curve = EloModel(snapshots, matches).compute_curve()
        assert len(curve) == 5
        is_covered += [abs(point.elo - true_elos[point.step]) < point.elo_error for point in curve]
        errors += [point.elo_error for point in curve]
    assert 0.89 < np.mean(is_covered) < 0.99
    assert np.mean(errors) < 80


def test_snapshots_stay_bounded_and_geometric():
    state = SimpleNamespace(snapshots=[], steps=0, seconds=0.0)
    while state.steps < 10**8:
        if is_snapshot_due(state):
            add_snapshot(SimpleNamespace(write_snapshot=lambda *_: None), state, None)
        state.steps += max(16, state.steps // 100)
    first, *steps = (snapshot.step for snapshot in state.snapshots)
    assert (first, len(steps)) == (0, MAX_SNAPSHOTS - 1)
    assert steps[0] < 100
    assert steps[-1] > 10**8 / 1.5
    assert all(1.5 <= later / earlier < 4 for earlier, later in itertools.pairwise(steps))


def test_a_step_names_a_snapshot(run, cli, run_failing_command, monkeypatch):
    assert list_snapshot_steps(run.path) == [0, 16, 32, 48]
    assert load_net(TICTACTOE, find_net(TICTACTOE, f"{run.path}@32")).provenance.steps == 32
    assert find_net(TICTACTOE, run.path) == run.path / "net.safetensors"
    assert cli("analyse", "tictactoe", "--net", f"{run.path}@0", "--nodes", 5)
    for step in "17", "", "-1", "9" * 5000:
        line = run_failing_command("analyse", "tictactoe", "--net", f"{run.path}@{step}"[:240])
        assert line.endswith("0, 16, 32, 48")
    monkeypatch.setattr("zugzero.training.snapshots.MAX_SNAPSHOTS", 3)
    train("tictactoe", run.path, steps=16, threads=1)
    first, _, last = list_snapshot_steps(run.path)
    assert (first, last) == (0, 80)


def test_snapshots_of_different_widths_are_rated_and_reported(run, cli, monkeypatch):
    monkeypatch.setattr("zugzero.training.snapshot_matches._MAX_GAMES", 256)
    config = {"network": {"value_width": 256, "policy_width": 128}}
    train("tictactoe", run.path, steps=16, threads=1, config=config)
    checkpoint, net = run.load(), load_net(TICTACTOE, find_net(TICTACTOE, run.path))
    assert all(play_matches(run, checkpoint.state, net, 12))
    run.save(checkpoint, net)
    progress = train("tictactoe", run.path, steps=1, threads=1)
    curve = progress.elo_curve
    assert [point.step for point in curve] == [0, 16, 32, 48, 80]
    assert curve[0].elo == 0 < curve[-1].elo - curve[-1].elo_error
    assert str(curve[-1]) in format_summary(progress)
    assert cli("report", run.path)[0]["elo_curve"] == list(map(vars, curve))
    assert "Elo over the first net" in (run.path / "report.html").read_text("utf-8")
    event = EventAccumulator(str(run.log_directory)).Reload().Scalars("elo_curve/elo")[-1]
    assert (event.step, event.value) == (80, pytest.approx(curve[-1].elo))


def test_deleted_snapshots_are_skipped(run):
    state, net = run.load().state, load_net(TICTACTOE, find_net(TICTACTOE, run.path))
    for step in 16, 32:
        find_net(TICTACTOE, f"{run.path}@{step}").unlink()
    play_matches(run, state, net, 4)
    assert [(match.step, match.opponent_step) for match in state.matches] == [(48, 0)]


def test_batched_snapshots_play_whole_pairs(run):
    state, config = run.load().state, get_default_config("tictactoe", "mlp", dynamics=True)
    state.snapshots = state.snapshots[:2]
    for snapshot in state.snapshots:
        net = create_random_network(TICTACTOE, config.network, snapshot.step)
        run.write_snapshot(snapshot.step, net)
    assert play_matches(run, state, net, 1) == [True]
    assert sum(state.matches[0].pair_counts) == 8


def test_rating_does_not_change_the_weights(trained_directory, tmp_path, monkeypatch):
    def wait_for_a_match(progress):
        if progress.steps == 40:
            match_played.wait()

    def record_match(*arguments):
        match_played.set()
        return merge_match(*arguments)

    match_played = threading.Event()
    monkeypatch.setattr("zugzero.training.trainer._REPORT_SECONDS", 0)
    monkeypatch.setattr("zugzero.training.snapshot_matches._CORE_FRACTION", 1)
    monkeypatch.setattr("zugzero.training.snapshot_matches.merge_match", record_match)
    assert train("tictactoe", tmp_path, steps=64, threads=1, on_progress=wait_for_a_match).elo_curve
    expected, actual = (RunDirectory(path).load().weights for path in (trained_directory, tmp_path))
    np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize(("core_count", "expected_seconds"), [(0.25, 200), (2, 25), (64, 10)])
def test_a_throttle_follows_the_cpu_time_of_the_process(core_count, expected_seconds, monkeypatch):
    def sleep(seconds):
        clocks.elapsed += seconds

    clocks = SimpleNamespace(elapsed=0.0, busy=0.0)
    clocks.monotonic = lambda: clocks.elapsed
    clocks.process_time = lambda: core_count * clocks.elapsed
    monkeypatch.setattr("zugzero.training.throttle.time", clocks)
    throttle = Throttle(SimpleNamespace(wait=sleep), 0.04, 0.2, lambda: clocks.busy)
    clocks.busy = 2.0
    throttle.pause()
    assert clocks.elapsed == pytest.approx(expected_seconds, abs=0.2)


def test_game_statistics():
    weights = np.array([[0, 0], [65_535, 0], [32_768, 32_767], [0, 0], [0, 0], [0, 0]], np.uint16)
    trajectories = Trajectories(np.array([1, 1, 1, 3]), None, None, None, None, weights)
    summaries = GameSummaries(None, None, None, np.array([1, 0.9, 0, -1]))
    assert compute_game_statistics(SelfPlayResult(trajectories, 0, summaries=summaries)) == {
        "policy_entropy": pytest.approx(math.log(2) / 2),
        "game_length": 1.5,
        "draw_rate": 0.25,
        "first_player_score": 0.625,
    }


def test_a_truncated_event_file_is_not_continued(tmp_path):
    history = []

    def resume_and_log(step):
        log = TensorBoardLog(tmp_path, 0)
        history.append(Point(step, step, {"loss/value": 1.0}))
        log.add_point(history[-1])
        log.write_events(history, [])

    for step in 1, 2, 3:
        resume_and_log(step)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-5])
    for step in 4, 5:
        resume_and_log(step)
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("loss/value")
    assert ([event.step for event in events], len(list(tmp_path.iterdir()))) == ([1, 2, 4, 5], 2)


@pytest.mark.parametrize(
    ("name", "move", "cell_count", "changed_cells"),
    [("chess", "e2e4", 64, [36, 52]), ("connect4", "2", 42, [36]), ("tictactoe", "9", 9, [8])],
)
def test_a_sample_game_has_a_cell_for_each_square(name, move, cell_count, changed_cells):
    positions = Position.start(load_game(name)).play(move).history()
    figure = render_game(SampleGame("", [move], list(map(Position.diagram, positions))), name)
    data = re.search('data-positions="(.*?)"', figure)[1]
    before, after = map(str.split, json.loads(html.unescape(data)))
    assert re.findall('data-piece="(.)"', figure) == after
    assert len(after) == cell_count
    assert [index for index in range(cell_count) if before[index] != after[index]] == changed_cells


@pytest.mark.parametrize("diagram", ['<script>"', '<x "\n<x &'])
def test_a_sample_game_is_escaped(diagram):
    figure = render_game(SampleGame("<script>", ["<script>"], [diagram] * 2), "own")
    assert not re.search('<script|<x|"""', figure)
