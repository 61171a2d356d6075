"""What `train` accepts from Python."""

import gymnasium
import pytest
from gymnasium import wrappers

from zugzero import InputError, load_game, train
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.run_setup import RunRequest

SHARED_ENV = gymnasium.make("CartPole-v1")


def create_wrapped_env():
    env = wrappers.FrameStackObservation(gymnasium.make("CartPole-v1"), 2)
    return wrappers.TransformReward(env, lambda reward: 3 * reward)


def test_an_environment_factory_trains_with_its_wrappers(tmp_path):
    config = {"training": {"batch_size": 16}, "selfplay": {"batch": 8, "simulations": 2}}
    for expected_steps in 2, 4:
        progress = train(create_wrapped_env, tmp_path, steps=2, threads=1, config=config)
        assert progress.steps == expected_steps
    run = RunDirectory(tmp_path)
    state = run.load().state
    assert state.game == "gym:CartPole-v1+FrameStackObservation+TransformReward"
    games = next(run.read_trajectories(state))
    assert set(games.rewards) == {3}
    assert games.frames.size == (len(games.moves) + len(games.lengths)) * 2 * 4 * 4
    with pytest.raises(InputError, match="not gym:CartPole-v1"):
        train("gym:CartPole-v1", tmp_path, steps=1)


def test_a_game_object_trains(tmp_path):
    assert train(load_game("tictactoe"), tmp_path, steps=1, threads=1).steps == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"game": 3}, "game must be"),
        ({"game": SHARED_ENV}, "a function that returns"),
        ({"game": lambda: 3}, "must return an Env, got int"),
        ({"game": lambda size: None}, "no arguments"),
        ({"game": lambda: SHARED_ENV}, "a new Env"),
        ({"out": None}, "out must be a path"),
        ({"minutes": "5"}, "minutes must be a number"),
        ({"minutes": float("nan")}, "minutes must be from 0"),
        ({"steps": 10**400}, "steps must be from 0"),
        ({"threads": 1.5}, "threads must be an integer"),
        ({"init": [3]}, "init must be a path"),
        ({"config": 3}, "config must be"),
        ({"network": 3}, "unknown network"),
        ({"device": "tpu"}, "unknown device"),
        ({"on_progress": 3}, "on_progress must be"),
    ],
)
def test_an_invalid_argument_is_an_input_error(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        train(**{"game": "tictactoe", "out": tmp_path / "run", "steps": 1} | arguments)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("device", "expected_width"), [(None, 128), ("cpu", 32)])
def test_a_new_resnet_is_sized_for_its_device(monkeypatch, device, expected_width):
    monkeypatch.setattr("zugzero.training.devices.count_devices", lambda _: 1)
    request = RunRequest(load_game("connect4"), kind="resnet", device=device)
    assert request.create_checkpoint().state.config.network.width == expected_width
