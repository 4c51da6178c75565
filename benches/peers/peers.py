"""The Python libraries of the race, each at its best. race/protocol.rs says how they are run.

Each gets all the queries in one call, so that the interpreter's time does not count, and turning
what it returns into lists of ids is off the clock.
"""

from __future__ import annotations

import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Ids = list[list[int]]


@dataclass
class Built:
    index: Any
    seconds: float = 0.0
    size: int | None = None


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


class Job:
    def __init__(self, text: str) -> None:
        job = json.loads(text)
        self.peer: str = job["peer"]
        self.metric: str = job["metric"]
        self.seconds: float = job["seconds"]
        self.checked: int = job["checked"]
        self.k: int = job["ask"].get("nearest", job["ask"].get("graph", 0))
        self.join = "pairs" in job["ask"]
        self.is_graph = "graph" in job["ask"]
        self.reach: float = job["ask"].get("within", job["ask"].get("pairs", 0))
        self.radius = int(self.reach)

        def read(path: str) -> Any:
            if job["format"] == "lines":
                return Path(path).read_text(encoding="utf-8").split("\n")[:-1]
            return np.fromfile(path, dtype=job["format"]).reshape(-1, job["width"])

        self.items, self.queries = read(job["items"]), read(job["queries"])

    def convert(self, change: Callable[[Any], Any]) -> None:
        self.items, self.queries = change(self.items), change(self.queries)

    def report(self, setting: str, built: Built, count: int, seconds: float, ids: Ids) -> bool:
        trial = {
            "setting": setting,
            "build_seconds": built.seconds,
            "bytes": built.size,
            "timing": {"queries": count, "seconds": seconds},
            "answers": ids[: self.checked],
        }
        print(json.dumps(trial), flush=True)
        return input() == "true"

    def trial(
        self, setting: str, built: Built, search: Callable[[Any], Any], ids: Callable[[Any], Ids]
    ) -> bool:
        """Times the longest prefix of the queries that fits. Tells whether it had the recall."""
        available = len(self.queries)
        count = min(4, available)
        result, best = timed(partial(search, self.queries[:count]))
        # A larger batch is cheaper by the query, so one pilot would fall short.
        while count < available and best < self.seconds / 2:
            count = min(available, int(count * 1.5 * self.seconds / best))
            result, best = timed(partial(search, self.queries[:count]))
        spent, passes = 0.0, 0
        while spent < self.seconds / 2 and passes < 25:
            seconds = timed(partial(search, self.queries[:count]))[1]
            best, spent, passes = min(best, seconds), spent + seconds, passes + 1
        return self.report(setting, built, count, best, ids(result))

    def time_join(self, setting: str, join: Callable[[], Any], ids: Callable[[Any], Ids]) -> None:
        """Times a job on all the items, with its build. It is repeated while the time allows."""
        result, best = timed(join)
        spent = best
        while spent < self.seconds:
            seconds = timed(join)[1]
            best, spent = min(best, seconds), spent + seconds
        self.report(setting, Built(None), len(self.items), best, ids(result))

    def tune(self, name: str, built: Built, search: Callable[[int, Any], Any], most: int) -> bool:
        """Times the least effort that reaches the recall, to within a twelfth, if any does."""

        count = len(self.queries)

        def reaches(effort: int) -> bool:
            result, seconds = timed(partial(search, effort, self.queries))
            return self.report(f"{name} {effort}", built, count, seconds, labels(result))

        low, high = 0, 8
        while not reaches(high):
            low, high = high, 2 * high
            if high > most:
                return False
        while high - low > max(1, high // 12):
            middle = (low + high) // 2
            low, high = (low, middle) if reaches(middle) else (middle, high)
        self.trial(f"{name} {high}", built, partial(search, high), labels)
        return True


def labels(result: Any) -> Ids:
    """The ids of a pair of matrices, distances and ids, in which -1 is no hit."""
    return [row[row >= 0].tolist() for row in result[1].reshape(len(result[1]), -1)]


def rapidfuzz(job: Job) -> None:
    process = import_module("rapidfuzz.process")
    module = {"normalized-indel": "Indel", "jaro-winkler": "JaroWinkler"}.get(job.metric)
    measure = import_module(f"rapidfuzz.distance.{module or 'Levenshtein'}")
    whole = job.metric == "levenshtein"
    scorer = measure.distance if whole else measure.normalized_distance
    short = max(map(len, job.items + job.queries)) < 256
    cdist = partial(
        process.cdist,
        scorer=scorer,
        dtype=(np.uint8 if short else np.int32) if whole else np.float32,
        score_cutoff=None if job.k else job.radius if whole else job.reach,
    )

    def select(matrix: Any) -> Ids:
        if job.k:
            return [np.argpartition(row, job.k)[: job.k].tolist() for row in matrix]
        return [np.flatnonzero(row <= np.float32(job.reach)).tolist() for row in matrix]

    if job.join:
        pairs: Ids = []
        total = 0.0
        for first in range(0, len(job.items), 2048):
            matrix, seconds = timed(partial(cdist, job.items[first:][:2048], job.items[first:]))
            total += seconds
            for a, row in enumerate(select(matrix[: max(0, job.checked - first)])):
                pairs.append([first + b for b in row if b > a])
        job.report("cdist, upper triangle", Built(None), len(job.items), total, pairs)
    elif short or job.k != 1:
        job.trial("cdist", Built(None), lambda queries: cdist(queries, job.items), select)
    else:
        # On long strings the shrinking cutoff is worth more than a batch.
        for hint in (None, 31):
            best = partial(process.extractOne, choices=job.items, scorer=scorer, score_hint=hint)
            job.trial(
                f"extractOne, hint {hint}",
                Built(None),
                partial(lambda best, queries: [best(query) for query in queries], best),
                lambda hits: [[hit[2]] for hit in hits],
            )


def nmslib(job: Job) -> None:
    space = {"euclidean": "l2", "manhattan": "l1", "jensen-shannon": "jsmetrfast"}[job.metric]

    def build(bucket: int) -> Any:
        index = import_module("nmslib").init(method="vptree", space=space)
        index.addDataPointBatch(job.items)
        index.createIndex({"bucketSize": bucket, "chunkBucket": 1})
        return index

    for bucket in (10, 50):
        built = Built(*timed(partial(build, bucket)))
        search = partial(built.index.knnQueryBatch, k=job.k, num_threads=1)
        job.trial(f"VP-tree, buckets of {bucket}", built, search, first_of_each)


def first_of_each(hits: Any) -> Ids:
    return [ids.tolist() for ids, _ in hits]


def pynear(job: Job) -> None:
    kinds = {"euclidean": "L2Index", "manhattan": "L1Index", "angular": "CosineIndex"}
    if job.metric == "hamming":
        kind = f"BinaryIndex{8 * job.items.shape[1]}"
    else:
        kind = kinds[job.metric]
        job.convert(lambda rows: rows.astype(np.float32))
    index = getattr(import_module("pynear"), f"VPTree{kind}")()
    built = Built(index, timed(partial(index.set, job.items))[1])
    search = partial(index.searchKNN_arrays, k=job.k)
    job.trial("VP-tree", built, search, lambda result: labels(result[::-1]))


def scipy(job: Job) -> None:
    tree = import_module("scipy.spatial").cKDTree
    job.convert(lambda rows: rows.astype(np.float64))
    power = {"euclidean": 2, "manhattan": 1}[job.metric]

    def find_pairs(build: Callable[[], Any]) -> Any:
        return build().query_pairs(job.reach, p=power, output_type="ndarray")

    def list_partners(pairs: Any) -> Ids:
        partners: Ids = [[] for _ in range(job.checked)]
        for a, b in pairs[pairs[:, 0] < job.checked].tolist():
            partners[a].append(b)
        return partners

    for leaf, median in ((16, True), (16, False), (48, False)):
        build = partial(tree, job.items, leafsize=leaf, balanced_tree=median)
        setting = f"cKDTree, leaves of {leaf}, {'median' if median else 'midpoint'}"
        if job.join:
            job.time_join(setting, partial(find_pairs, build), list_partners)
            continue
        built = Built(*timed(build))
        job.trial(setting, built, partial(built.index.query, k=job.k, p=power), labels)


def pykdtree(job: Job) -> None:
    """The k-NN graph of geographic points, as unit vectors. Its distances are left as chords."""
    tree = import_module("pykdtree.kdtree").KDTree

    def build_graph(leaf_size: int) -> Any:
        lat, lon = np.radians(job.items.astype(np.float32)).T
        points = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], 1)
        return tree(points, leafsize=leaf_size).query(points, k=job.k, sqr_dists=True)

    for leaf_size in (16, 32):
        job.time_join(f"leaves of {leaf_size}", partial(build_graph, leaf_size), labels)


def sklearn(job: Job) -> None:
    tree = import_module("sklearn.neighbors").BallTree
    job.convert(np.radians if job.metric == "haversine" else lambda rows: rows.astype(np.float64))
    for leaf in (10, 40):
        built = Built(*timed(partial(tree, job.items, leaf_size=leaf, metric=job.metric)))
        job.trial(f"BallTree, leaves of {leaf}", built, partial(built.index.query, k=job.k), labels)


def faiss_index(job: Job, index: Any) -> Built:
    """Trains and fills an index. Its size is that of its file, the vectors included."""
    faiss = import_module("faiss")
    seconds = timed(lambda: (index.train(job.items[:20_000]), index.add(job.items)))[1]
    binary = isinstance(index, faiss.IndexBinary)
    file = faiss.serialize_index_binary(index) if binary else faiss.serialize_index(index)
    return Built(index, seconds, len(file))


def faiss_floats(job: Job) -> tuple[Any, int]:
    """The module and the dimension. Angular data is of unit length, so L2 ranks it alike."""
    job.convert(lambda rows: rows.astype(np.float32))
    return import_module("faiss"), job.items.shape[1]


def faiss_flat(job: Job) -> None:
    faiss, dimension = faiss_floats(job)
    flat = faiss.IndexFlatIP if job.metric == "inner-product" else faiss.IndexFlatL2
    built = faiss_index(job, flat(dimension))
    faiss.cvar.distance_compute_blas_threshold = 1

    def list_partners(hits: Any) -> Ids:
        rows = np.split(hits[2], hits[0][1:-1].astype(int))
        return [row[row > a].tolist() for a, row in enumerate(rows)]

    if job.join:
        # The squared distance between unit vectors is twice their cosine distance.
        search = partial(built.index.range_search, job.items, 2 * job.reach)
        job.time_join("range search", search, list_partners)
    elif job.is_graph:
        job.time_join("one batch", partial(built.index.search, job.items, job.k), labels)
    else:
        job.trial("one batch", built, partial(built.index.search, k=job.k), labels)


def faiss_panorama(job: Job) -> None:
    faiss, dimension = faiss_floats(job)
    for levels in sorted({math.ceil(dimension / 16), math.ceil(dimension / 48) + 1}):
        recipe = f"PCA{dimension},FlatL2Panorama{levels}"
        built = faiss_index(job, faiss.index_factory(dimension, recipe))
        job.trial(f"{levels} levels", built, partial(built.index.search, k=job.k), labels)


def faiss_ivf_panorama(job: Job) -> None:
    """Every list is probed, so it is exact. Taking the nearest first soon shrinks the radius."""
    faiss, dimension = faiss_floats(job)
    for lists in (16, 64):
        for levels in sorted({math.ceil(dimension / 16), math.ceil(dimension / 48) + 1}):
            recipe = f"PCA{dimension},IVF{lists},FlatPanorama{levels}"
            built = faiss_index(job, faiss.index_factory(dimension, recipe))
            faiss.extract_index_ivf(built.index).nprobe = lists
            search = partial(built.index.search, k=job.k)
            job.trial(f"{lists} lists, {levels} levels", built, search, labels)


def faiss_lsh(job: Job) -> None:
    faiss, dimension = faiss_floats(job)

    def search(index: Any, factor: int, queries: Any) -> Any:
        index.k_factor = factor
        return index.search(queries, job.k)

    for bits in (128, 256, 512):
        built = faiss_index(job, faiss.IndexRefineFlat(faiss.IndexLSH(dimension, bits, True, True)))
        job.tune(f"{bits} bits, refining k ×", built, partial(search, built.index), most=128)


def faiss_hnsw(job: Job) -> None:
    faiss, dimension = faiss_floats(job)
    built = faiss_index(job, faiss.IndexHNSWFlat(dimension, 16))

    def search(effort: int, queries: Any) -> Any:
        built.index.hnsw.efSearch = effort
        return built.index.search(queries, job.k)

    job.tune("M 16, efSearch", built, search, most=2048)


def symphonyqg(job: Job) -> None:
    """Codes of 8 bits are quicker than floats, where they can reach the recall."""

    def reaches(bits: int) -> bool:
        index = import_module("rabitqlib").SymqgIndex(job.items.shape[1], nbits=bits, seed=0)
        built = Built(index, timed(partial(index.add, job.items, num_threads=1))[1])
        name = f"{bits} bits, ef"
        return job.tune(name, built, lambda ef, rows: index.search(rows, job.k, ef)[::-1], 2048)

    job.convert(lambda rows: rows.astype(np.float32))
    if not reaches(8):
        reaches(32)


def pynndescent(job: Job) -> None:
    """The k-NN graph. Its lists begin with the item itself, and longer ones are more accurate."""
    job.convert(lambda rows: rows.astype(np.float32))
    descent = partial(import_module("pynndescent").NNDescent, n_jobs=1, random_state=0)
    descent(job.items[:5000], n_neighbors=job.k)  # Compiles it.
    for factor in (1.25, 1.5, 1.75, 2, 2.5, 3, 4):
        length = round(factor * job.k)
        index, seconds = timed(partial(descent, job.items, n_neighbors=length))
        ids = index.neighbor_graph[0][: job.checked, : job.k].tolist()
        if job.report(f"lists of {length}", Built(None), len(job.items), seconds, ids):
            break


def faiss_binary(job: Job) -> None:
    built = faiss_index(job, import_module("faiss").IndexBinaryFlat(8 * job.items.shape[1]))
    if job.k:
        job.trial("flat", built, partial(built.index.search, k=job.k), labels)
    else:
        # FAISS's radius is exclusive.
        job.trial(
            "flat",
            built,
            lambda queries: built.index.range_search(queries, job.radius + 1),
            lambda hits: [ids.tolist() for ids in np.split(hits[2], hits[0][1:-1].astype(int))],
        )


def faiss_multihash(job: Job) -> None:
    length = 8 * job.items.shape[1]
    for tables, bits in ((16, 16), (11, 17), (12, 18), (13, 18), (14, 18)):
        index = import_module("faiss").IndexBinaryMultiHash(length, tables, bits)
        built = faiss_index(job, index)
        for flips in range(2):
            index.nflip = flips
            setting = f"{tables} tables of {bits} bits, {flips} flipped"
            if job.trial(setting, built, partial(index.search, k=job.k), labels):
                break


PEERS: list[Callable[[Job], None]] = [
    faiss_binary,
    faiss_flat,
    faiss_hnsw,
    faiss_ivf_panorama,
    faiss_lsh,
    faiss_multihash,
    faiss_panorama,
    nmslib,
    pykdtree,
    pynear,
    pynndescent,
    rapidfuzz,
    scipy,
    sklearn,
    symphonyqg,
]


def main() -> None:
    job = Job(sys.argv[1])
    {peer.__name__.replace("_", "-"): peer for peer in PEERS}[job.peer](job)


if __name__ == "__main__":
    main()
