"""Importing PGN, beside a python-chess visitor that only walks the main lines. Linux only.

python benchmarks/experts.py PGN_DIRECTORY

The directory's files are joined into one, and that is repeated for the larger imports.
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import chess.pgn
import psutil
from joblib.externals.loky import get_reusable_executor

from zugzero import load_game
from zugzero.files import open_text
from zugzero.formats.expert_games import list_expert_files, read_expert_games
from zugzero.search.searcher import resolve_thread_count


class MainLineOnlyVisitor(chess.pgn.BaseVisitor):
    def begin_variation(self):
        return chess.pgn.SKIP

    def handle_error(self, error):
        pass

    def result(self):
        return True


def read_with_python_chess(path, _process_count):
    with open_text(path) as file:
        while chess.pgn.read_game(file, Visitor=MainLineOnlyVisitor):
            yield


def read_with_zugzero(path, process_count):
    return read_expert_games(load_game("chess"), path, process_count)


def measure_reader(reader, path, process_count):
    """Return megabytes of PGN per second, and the peak resident megabytes of all processes."""
    process, peak_bytes, start_time = psutil.Process(), 0, time.perf_counter()
    for index, _ in enumerate(reader(path, process_count)):
        if reader is read_with_zugzero and index % 8 == 0:
            peak_bytes = max(
                peak_bytes,
                sum(member.memory_info().rss for member in [process, *process.children()]),
            )
    speed = path.stat().st_size / (time.perf_counter() - start_time)
    get_reusable_executor().shutdown()
    return speed / 1e6, peak_bytes / 1e6


def measure_in_new_process(*arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measure_reader, *arguments).result()


if __name__ == "__main__":
    texts = [open_text(path).read() for path in list_expert_files(Path(sys.argv[1]))]
    core_count = resolve_thread_count(None)
    with tempfile.TemporaryDirectory() as directory:
        small_path, large_path = Path(directory, "small.pgn"), Path(directory, "large.pgn")
        small_path.write_text("\n\n".join(texts), "utf-8")
        large_path.write_text("\n\n".join(10 * texts), "utf-8")
        baseline_speed, _ = measure_in_new_process(read_with_python_chess, small_path, 1)
        print(f"python-chess: {baseline_speed:.2f} MB/s")
        for path, process_count in (
            (small_path, 1),
            (small_path, core_count),
            (large_path, core_count),
        ):
            speed, peak_megabytes = measure_in_new_process(read_with_zugzero, path, process_count)
            print(
                f"{path.stat().st_size / 1e6:.0f} MB on {process_count} cores: {speed:.2f} MB/s,"
                f" {speed / process_count / baseline_speed:.2f}x per core,"
                f" in {peak_megabytes:.0f} MB"
            )
