"""How a Gymnasium observation becomes a frame."""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from zugzero import train
from zugzero.networks.family import create_batch_evaluator, get_family
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net
from zugzero.training.checkpoint import RunDirectory
from zugzero_games import load_task

OBSERVATION = np.array([[0, 0.5, 1], [2.5, -900, 700]], np.float32)


class ConstantEnvironment(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        return OBSERVATION, {}

    def step(self, action):
        return OBSERVATION, float(action), False, False, {}


for name, space in {
    "FloatGrid-v0": spaces.Box(-1000, 1000, (2, 3)),
    "ByteGrid-v0": spaces.Box(0, 255, (2, 3), np.uint8),
    "WideGrid-v0": spaces.Box(0, 2048, (2, 3), np.int32),
    "Mission-v0": spaces.Dict(image=spaces.Box(0, 1, (2, 3)), mission=spaces.Space()),
}.items():
    gymnasium.register(name, ConstantEnvironment, max_episode_steps=4, kwargs={"space": space})


@pytest.mark.parametrize(
    ("name", "dtype"), [("Float", np.float32), ("Wide", np.float32), ("Byte", np.uint8)]
)
def test_frame_preserves_distinct_values(name, dtype):
    frame = load_task(f"gym:{name}Grid-v0").convert_observation(np.arange(6).reshape(2, 3))
    assert (frame.dtype, frame.ravel().tolist()) == (dtype, [0, 1, 2, 3, 4, 5])


def test_custom_space_is_rejected(tmp_path, run_failing_command):
    assert "observations" in run_failing_command("train", "gym:Mission-v0", "--out", tmp_path)


@pytest.mark.parametrize("kind", ["mlp", "resnet"])
def test_backend_matches_torch_on_float_images(tmp_path, kind):
    task = load_task("gym:FloatGrid-v0")
    config = {"network": {"width": 8}, "training": {"batch_size": 16}}
    train(task.name, tmp_path, steps=64, threads=1, network=kind, config=config)
    net = load_net(task, find_net(task, tmp_path))
    assert net.tensors["input_variance"].max() > 1e5
    frames = np.tile(task.convert_observation(OBSERVATION), (1, net.encoder.history, 1, 1, 1))
    inputs = net.encoder.encode_frames(frames, np.zeros(1, np.int64))
    module = get_family(net.architecture).create_module(net).eval()
    expected = module.run_initial_inference(torch.from_numpy(inputs))[2].detach().numpy()
    error = create_batch_evaluator(net).run_initial_inference(inputs).latents - expected
    assert np.abs(error).max() < 0.1 * np.abs(expected).max()


def test_stored_run_keeps_uint8_frames(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "1" / "float-image-run"
    run = RunDirectory(shutil.copytree(stored, tmp_path / "run"))
    task = load_task("gym:FloatGrid-v0")
    assert train(task.name, run.path, steps=2, threads=1).steps == 3 + 2
    expected = [128, 128, 128, 128, 13, 217]
    frame = load_net(task, find_net(task, run.path)).encoder.task.convert_observation(OBSERVATION)
    assert frame.ravel().tolist() == expected
    frames = np.concatenate([chunk.frames for chunk in run.read_trajectories(run.load().state)])
    assert (frames.reshape(-1, 6) == expected).all()
