"""Races the Python package in one process, on one thread: python benches/python_race.py DATA."""

import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def best(work: Callable[[], Any]) -> float:
    """The least time of as many runs as fit in two seconds."""
    times: list[float] = []
    while sum(times) < 2 and len(times) < 25:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def row(job: str, count: int, ours: Callable[[], Any], name: str, peer: Callable[[], Any]) -> None:
    own, other = (best(work) * 1e6 / count for work in (ours, peer))
    print(f"| {job} | {own:.3g} | {name} | {other:.3g} | {other / own:.3g}× |", flush=True)


def main(data: Path) -> None:
    for threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[threads] = "1"
    np, faiss, index_of = (
        import_module("numpy"),
        import_module("faiss"),
        import_module("metric_search").Index,
    )
    cdist, distance = import_module("rapidfuzz.process").cdist, import_module("rapidfuzz.distance")
    neighbors = import_module("sklearn.neighbors").NearestNeighbors
    parts = ("base", "queries")
    print("| Job | Ours, µs | Peer | µs | Lead |\n|---|--:|---|--:|--:|")

    items, queries = (np.load(data / f"glosses384.{part}.npy").astype("f4") for part in parts)
    index, flat = index_of(items, "cosine"), faiss.IndexFlatIP(384)
    flat.add(items)
    row(
        "glosses384, k = 10",
        1000,
        lambda: index.nearest(queries, 10),
        "FAISS flat",
        lambda: flat.search(queries, 10),
    )

    items, queries = (np.load(data / f"tilehist64.{part}.npy") for part in parts)
    index = index_of(items)
    fitted = [neighbors(algorithm=name).fit(items) for name in ("kd_tree", "ball_tree", "brute")]
    quickest = min(fitted, key=lambda peer: best(lambda: peer.kneighbors(queries, 10)))
    row(
        "tilehist64, k = 10",
        1000,
        lambda: index.nearest(queries, 10),
        f"scikit-learn {quickest.algorithm}",
        lambda: quickest.kneighbors(queries, 10),
    )
    singles = list(queries)
    row(
        "the same, a query to a call",
        1000,
        lambda: [index.nearest(query, 10) for query in singles],
        "our batch",
        lambda: index.nearest(queries, 10),
    )

    items, queries = (
        (data / f"words-en.{part}.txt").read_text("utf-8").splitlines() for part in parts
    )
    index = index_of(items, radius=2)
    scorer = distance.Levenshtein.distance
    row(
        "words-en, within 2",
        1000,
        lambda: index.within(queries, 2),
        "RapidFuzz cdist",
        lambda: cdist(queries, items, scorer=scorer, score_cutoff=2, dtype=np.uint8),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
