"""The settings keys of format 1 still work in files, in Python and in UCI."""

import msgspec
import pytest

from zugzero import InputError
from zugzero.config.loader import apply_overrides
from zugzero.config.migration import RENAMED_KEYS
from zugzero.config.schema import Config
from zugzero.protocols.uci.options import find_option

TABLES = msgspec.to_builtins(Config())


@pytest.mark.parametrize(("old_key", "new_key"), RENAMED_KEYS.items())
def test_an_old_key_sets_the_renamed_setting(old_key, new_key, tmp_path):
    (table,) = (name for name, settings in TABLES.items() if new_key in settings)
    default = TABLES[table][new_key]
    value = not default if isinstance(default, bool) else type(default)(default / 2 or 0.125)
    path = tmp_path / "old.toml"
    path.write_text(f"[{table}]\n{old_key} = {str(value).lower()}\n")
    expected = TABLES | {table: TABLES[table] | {new_key: value}}
    assert msgspec.to_builtins(apply_overrides(Config(), path)) == expected != TABLES
    if table == "search":
        assert find_option(old_key.title().replace("_", "")).setting == new_key
        nested = apply_overrides(Config(), {"selfplay": {"search": {old_key: value}}})
        assert getattr(nested.selfplay.search, new_key) == value


def test_a_setting_under_both_keys_is_refused():
    with pytest.raises(InputError, match=r"search\.cpuct is set twice.*'exploration'"):
        apply_overrides(Config(), {"search": {"cpuct": 1.0, "exploration": 2.0}})
