"""Times the command on large files: one query, by linear scan, on one thread.

    python benches/read_files.py COMMAND [BASELINE_COMMAND]

Each time includes starting the process and answering the query. A Parquet file is also read by
pyarrow, in this process and on one thread.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

ROW_COUNT = 1_000_000
REPEAT_COUNT = 9


def write_files(directory: Path) -> list[tuple[str, str]]:
    """Returns the name of each file, with that of its file of one query."""
    rng = np.random.default_rng(0)
    words = (Path(__file__).parents[1] / "xtask/sample/words.txt").read_text().split()
    names = [f"{words[a]} {words[b]}" for a, b in rng.integers(len(words), size=(ROW_COUNT, 2))]
    latitudes = rng.uniform(-60, 70, ROW_COUNT).round(5)
    longitudes = rng.uniform(-180, 180, ROW_COUNT).round(5)
    tables = {
        "cities": pa.table({"name": names, "lat": latitudes, "lon": longitudes}),
        "names": pa.table({"name": names}),
        "floats": pa.table({f"x{index}": rng.random(ROW_COUNT) for index in range(8)}),
    }
    files = []
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
    for name, table in tables.items():
        pyarrow.csv.write_csv(table, directory / f"{name}.csv", unquoted)
        pyarrow.csv.write_csv(table[:1], directory / f"{name}-query.csv", unquoted)
        pq.write_table(table, directory / f"{name}.parquet")
        files += [(f"{name}.{suffix}", f"{name}-query.csv") for suffix in ("csv", "parquet")]

    vectors = rng.random((500_000, 128), dtype=np.float32)
    np.save(directory / "vectors.npy", vectors)
    np.save(directory / "vectors-query.npy", vectors[:1])
    lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 128).cast(pa.list_(pa.float32()))
    pq.write_table(pa.table({"embedding": lists}), directory / "vectors.parquet")
    return files + [(f"vectors.{suffix}", "vectors-query.npy") for suffix in ("npy", "parquet")]


def time_each(jobs: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The best time of each job, in milliseconds. The jobs take turns."""
    best_seconds = dict.fromkeys(jobs, float("inf"))
    for _ in range(REPEAT_COUNT):
        for name, job in jobs.items():
            # One run of a slow job is precise enough.
            if 2 < best_seconds[name] < float("inf"):
                continue
            start = time.perf_counter()
            job()
            best_seconds[name] = min(best_seconds[name], time.perf_counter() - start)
    return {name: 1000 * seconds for name, seconds in best_seconds.items()}


def main() -> None:
    commands = dict(zip(("command", "baseline"), sys.argv[1:], strict=False))
    pa.set_cpu_count(1)
    pa.set_io_thread_count(1)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for name, query_name in write_files(directory):
            path = directory / name
            arguments = ["search", str(path), "--queries", str(directory / query_name)]
            arguments += ["--index", "scan", "--threads", "1"]
            run = partial(subprocess.run, check=True, capture_output=True)
            jobs: dict[str, Callable[[], object]] = {
                label: partial(run, [command, *arguments]) for label, command in commands.items()
            }
            if path.suffix == ".parquet":
                jobs["pyarrow"] = partial(pq.read_table, path, use_threads=False)
            times = ", ".join(f"{label} {ms:.0f} ms" for label, ms in time_each(jobs).items())
            print(f"{name} ({path.stat().st_size / 1e6:.0f} MB): {times}", flush=True)


if __name__ == "__main__":
    main()
