"""Times whole jobs with default settings at four sizes, on data that the race does not use.

    python benches/sizes.py DATA PATH/TO/metric-search

A job is a build and then 1,000 queries for the nearest 10, on one thread. The command also reads its
files and prints the hits.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from python_race import best

for threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ[threads] = "1"
np, faiss, ours = map(import_module, ("numpy", "faiss", "metric_search"))

SIZES = (100, 2_000, 10_000, 1_000_000)
QUERIES = 1000
K = 10

# Builds on the items, and returns what answers the queries.
Peer = Callable[[Any], Callable[[Any], Any]]


def scipy(items: Any) -> Callable[[Any], Any]:
    return partial(import_module("scipy.spatial").cKDTree(items).query, k=K)


def flat(items: Any) -> Callable[[Any], Any]:
    is_bits, width = items.dtype == np.uint8, items.shape[1]
    index = faiss.IndexBinaryFlat(8 * width) if is_bits else faiss.IndexFlatL2(width)
    index.add(items)
    return partial(index.search, k=K)


def rapidfuzz(items: Any) -> Callable[[Any], Any]:
    cdist, distance = import_module("rapidfuzz.process").cdist, import_module("rapidfuzz.distance")
    return partial(cdist, choices=items, scorer=distance.Levenshtein.distance, dtype=np.uint8)


def patches(data: Path, side: int) -> Any:
    """Squares cut at random from the middle of the pictures of clothes."""
    pictures = np.load(data / "fashion-mnist.base.npy").reshape(-1, 28, 28)[:, 4:24, 6:22]
    windows = np.lib.stride_tricks.sliding_window_view(pictures, (side, side), (1, 2))
    places = np.random.default_rng(1).integers(0, windows.shape[:3], (SIZES[-1] + QUERIES, 3))
    return windows[tuple(places.T)].reshape(-1, side * side).astype(np.float32)


def peptides(data: Path) -> list[str]:
    """Stretches of 8 to 20 amino acids."""
    lines = (data / "uniprot.base.fasta").read_text().splitlines()
    text, random = "".join(lines[1::2]), np.random.default_rng(1)
    cuts = random.integers((0, 8), (len(text) - 20, 21), (SIZES[-1] + QUERIES, 2))
    return [text[start : start + length] for start, length in cuts]


def save(path: Path, items: Any) -> Path:
    if isinstance(items, list):
        path.with_suffix(".txt").write_text("\n".join(items))
        return path.with_suffix(".txt")
    np.save(path, items)
    return path.with_suffix(".npy")


def times(build: Peer, items: Any, queries: Any) -> tuple[float, float]:
    return best(partial(build, items)), best(partial(build(items), queries))


def race(name: str, every: Any, metric: str, peers: list[Peer], command: str) -> None:
    def index(items: Any) -> Callable[[Any], Any]:
        return partial(ours.Index(items, metric).nearest, k=K)

    for size in SIZES:
        items, queries = every[QUERIES : QUERIES + size], every[:QUERIES]
        build, query = times(index, items, queries)
        rivals = [(times(peer, items, queries), peer.__name__) for peer in peers]
        fastest, peer = min((it[1], peer) for it, peer in rivals)
        whole = min(sum(it) for it, _ in rivals)
        with tempfile.TemporaryDirectory() as folder:
            files = save(Path(folder, "items"), items), save(Path(folder, "queries"), queries)
            line = [command, "search", files[0], "--queries", files[1], "--metric", metric]
            line += ["-k", str(K), "--threads", "1"]
            run = best(partial(subprocess.run, line, check=True, capture_output=True))
        cells = f"{query * 1e6 / QUERIES:.3g} | {peer} | {fastest / query:.3g}×"
        jobs = f"{(build + query) * 1e3:.4g} | {whole / (build + query):.3g}× | {run * 1e3:.4g}"
        print(f"| {name} | {size:,} | {cells} | {jobs} |", flush=True)


def main(data: Path, command: str) -> None:
    print("| Items | Count | Query, µs | Peer | Lead | Job, ms | Lead | The command, ms |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    large = patches(data, 8)
    hashes = np.packbits(large > np.median(large, axis=1, keepdims=True), axis=1)
    race("patches of 4 pixels", patches(data, 2), "euclidean", [scipy], command)
    race("patches of 64 pixels", large, "euclidean", [flat], command)
    race("their 64-bit hashes", hashes, "hamming", [flat], command)
    race("peptides", peptides(data), "levenshtein", [rapidfuzz], command)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
