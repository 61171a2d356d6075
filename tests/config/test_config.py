"""Settings files with invalid contents."""

import functools

import msgspec
import pytest

from zugzero.config.loader import apply_overrides
from zugzero.config.schema import Config
from zugzero_games import InputError


def list_settings(table, prefix=""):
    for name, value in table.items():
        if isinstance(value, dict):
            yield from list_settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def get_error(path, text):
    path.write_text(text)
    with pytest.raises(InputError) as caught:
        apply_overrides(Config(), path)
    message = str(caught.value).replace(str(path), "FILE")
    assert "\n" not in message
    assert len(message) < 400
    return message


@pytest.mark.parametrize(
    "value",
    [
        "nan",
        "inf",
        "-inf",
        "9" * 400,
        "-" + "9" * 400,
        "0x" + "f" * 5000,
        "[1]",
        "{a=1}",
        "07:32:00",
    ],
    ids=lambda value: value[:8],
)
def test_every_setting_refuses_an_invalid_value(tmp_path, value):
    for name in list_settings(msgspec.to_builtins(Config())):
        assert name in get_error(tmp_path / "settings.toml", f"{name} = {value}")


INVALID_FILES = {
    "arrays": ("search.multivisit_fraction = " + "[" * 6000 + "]" * 6000, "nested too deeply"),
    "tables": ("search = " + "{a=" * 6000 + "1" + "}" * 6000, "nested too deeply"),
    "dotted": ("search" + ".a" * 200_000 + " = 1", "nested too deeply"),
    "digits": ("search.multivisit_fraction = " + "1" * 5000, "does not fit in 64 bits"),
    "long key": ("x" * 100_000 + " = 1", "unknown setting"),
    "long value": (f"training.optimiser = '{'x' * 100_000}'", "training.optimiser"),
    "scalar": ("search = 1", "`search`"),
    "array of tables": ("[[search]]\nmultivisit_fraction = 0", "`search`"),
    "duplicate": (
        "[search]\nmultivisit_fraction = 0\nBurst = 1",
        "search.multivisit_fraction is set twice",
    ),
    "pairing": ("network.repetition_planes = true", "needs --network resnet"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_an_invalid_file_gets_one_line(tmp_path, name):
    text, cause = INVALID_FILES[name]
    assert cause in get_error(tmp_path / "settings.toml", text)


def test_a_mapping_gets_the_same_checks():
    nested = functools.reduce(lambda inner, _: {"a": inner}, range(6000), {})
    for changes in {1: 2}, {"search": {"multivisit_fraction": nested}}:
        with pytest.raises(InputError, match="setting"):
            apply_overrides(Config(), changes)
