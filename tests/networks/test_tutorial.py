"""The code of docs/own-model.md, and examples/transformer.py."""

import re
import sys
from pathlib import Path

import pytest

from helpers.training import count_policy_errors
from zugzero import create_model_spec, evaluate_positions, load_game
from zugzero.networks.model import resolve_model

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "own-model.md").read_text("utf-8")
MODEL_SOURCE, FUNCTION_EXAMPLE, TRAINING_LOOP = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
TRANSFORMER_PATH = ROOT / "examples" / "transformer.py"


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(MODEL_SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("model", None)


def test_function_example_finds_the_win():
    exec(FUNCTION_EXAMPLE, {})


@pytest.mark.usefixtures("model_directory")
def test_training_loop_learns_tictactoe():
    assert len(TRAINING_LOOP.splitlines()) < 40
    exec(TRAINING_LOOP, variables := {})
    untrained = variables["create_model"](create_model_spec("tictactoe"))
    assert count_policy_errors(variables["module"]) < count_policy_errors(untrained) / 2


@pytest.mark.parametrize("name", ["chess", "connect4", "tictactoe"])
def test_transformer_fits_every_game(name):
    module = resolve_model(TRANSFORMER_PATH)(create_model_spec(name))
    _, priors = evaluate_positions(load_game(name), ["startpos"], module)
    assert priors.sum() == pytest.approx(1)
    assert priors.std() > 0
