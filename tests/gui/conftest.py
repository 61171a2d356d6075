import pytest

from helpers.gui_driver import Driver
from zugzero.gui.model import engine
from zugzero.search.limits import Limits


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "none")
    monkeypatch.setenv("ZUGZERO_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def gui(data_directory, monkeypatch):
    monkeypatch.setattr(engine, "MIN_MOVE_SECONDS", 0)
    monkeypatch.setattr(engine, "_ANALYSIS_LIMITS", Limits(nodes=3000))
    monkeypatch.setattr(engine, "_HINT_LIMITS", Limits(nodes=500))
    driver = Driver()
    yield driver
    driver.app.close()
