"""The window's startup time, frame times, idle load, and the time to list many games.

python benchmarks/window.py PGN_FILE [WIDTH HEIGHT]

The first game in PGN_FILE is reviewed, and the file is repeated to 20,000 games.
"""

import itertools
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pygame

from zugzero.gui.app import App
from zugzero.gui.model.game_file import GameFile
from zugzero.gui.model.preferences import Mode
from zugzero.gui.window import FRAME_SECONDS
from zugzero_games import load_game

FIRST_FRAME = "import zugzero.cli, zugzero.gui.app as m; m.App().run_frame(); print(flush=True)"
FILE_GAME_COUNT, LIBRARY_GAME_COUNT = 20_000, 10_000


def run_frames(app, seconds, is_done=lambda: False, events=()):
    """Run at the event loop's rate, and return the (CPU, elapsed) seconds of each drawn frame."""
    times, deadline, events = [], time.perf_counter() + seconds, iter(events)
    while time.perf_counter() < deadline and not is_done():
        if event := next(events, None):
            pygame.event.post(event)
        start_time, start_cpu_time = time.perf_counter(), time.thread_time()
        if app.run_frame():
            times.append((time.thread_time() - start_cpu_time, time.perf_counter() - start_time))
        time.sleep(max(start_time + FRAME_SECONDS - time.perf_counter(), 0))
    return times


def measure_frames(app, name, events=()):
    run_frames(app, 120, lambda: not app.is_busy)
    times = 1000 * np.array(run_frames(app, 15, events=events))
    cpu_time, elapsed_time = np.percentile(times, 99, axis=0)
    print(
        f"{name}, {app.window.size}: 99% of {len(times)} frames in {cpu_time:.1f} ms of CPU time"
        f" and {elapsed_time:.1f} ms elapsed; median CPU time {np.median(times[:, 0]):.1f} ms"
    )


def generate_browsing_events():
    """Yield a mouse motion in each frame, and in every tenth a step through the game."""
    keys = itertools.cycle([pygame.K_LEFT] * 40 + [pygame.K_RIGHT] * 40)
    while True:
        yield pygame.Event(pygame.KEYDOWN, key=next(keys), mod=0)
        yield from (pygame.Event(pygame.MOUSEMOTION, pos=(x, 300)) for x in range(200, 209))


def measure_startup():
    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", FIRST_FRAME], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        print(f"first frame after {time.perf_counter() - start_time:.2f} s")


def measure_idle_load(app):
    app.update_setup(mode=Mode.USER_VS_BOT, side=0)
    app.start_game()
    run_frames(app, 1)
    start_cpu_time = time.process_time()
    run_frames(app, 5)
    print(f"idle: {(time.process_time() - start_cpu_time) / 5:.1%} of a core")


def measure_library(app, directory):
    """Fill the library with copies of the game that is open, and list them."""
    app.screen.session.set_comment(app.screen.session.node, "Stored.")
    app.show_start()
    app.storage.flush_writes()
    with closing(sqlite3.connect(directory / "library.sqlite3")) as database, database:
        _, *values = database.execute("SELECT * FROM games").fetchone()
        rows = ((str(index), *values) for index in range(LIBRARY_GAME_COUNT - 1))
        database.executemany(f"INSERT INTO games VALUES (?{', ?' * len(values)})", rows)
    start_time = time.perf_counter()
    app.show_library()
    app.run_frame()
    game_count = len(app.screen.games)
    print(f"library of {game_count:,} games shown in {time.perf_counter() - start_time:.2f} s")


def measure_file_listing(app, pgn_path, directory):
    games = pgn_path.read_bytes().split(b"[Event ")[1:]
    path = directory / "large.pgn"
    path.write_bytes(b"".join(b"[Event " + games[n % len(games)] for n in range(FILE_GAME_COUNT)))
    start_time = time.perf_counter()
    app.file_actions.open_path(path)
    run_frames(app, 60, lambda: app.dialog)
    print(f"file of {FILE_GAME_COUNT:,} games listed in {time.perf_counter() - start_time:.2f} s")


def main():
    pgn_path = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as directory:
        os.environ["ZUGZERO_HOME"] = directory
        measure_startup()
        with closing(App()) as app:
            if sys.argv[2:]:
                app.window.size = tuple(map(int, sys.argv[2:]))
            for game_name in "connect4", "chess":
                app.update_setup(game=game_name, mode=Mode.TWO_BOTS, level=10)
                app.start_game()
                measure_frames(app, f"{game_name} between bots")
            app.open_entry(GameFile.from_path(load_game("chess"), pgn_path), 0)
            measure_frames(app, "review and analysis", generate_browsing_events())
            measure_library(app, Path(directory))
            measure_idle_load(app)
            measure_file_listing(app, pgn_path, Path(directory))


if __name__ == "__main__":
    main()
