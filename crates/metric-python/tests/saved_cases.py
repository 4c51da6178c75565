"""The indexes in `saved/`, and the queries whose answers are recorded beside them.

To record a release, install it and run `python saved_cases.py saved/format-N` in this directory.
`saved/format-2` was recorded at commit 518c42b. A recorded directory is never regenerated.
"""

import json
import pickle
import sys
from collections.abc import Callable
from operator import xor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from metric_search import Index
from metric_search.sklearn import KNeighborsTransformer

NAMES = ["Müller GmbH", "Acme™ Pro", "Acme Pro", "O´Brien", "???", "😀", "", " padded "]
NAME_QUERIES = ["ACME™ PRO", "Acme Pro", "O'Brien", "🚀", "", " padded"]
VECTORS = (np.arange(120).reshape(40, 3) * 37) % 101
BOOLEANS = (np.arange(200).reshape(20, 10) * 7) % 11 < 5


class Case(NamedTuple):
    build: Callable[[], Index]
    queries: Any


def build_updated_index() -> Index:
    index = Index(NAMES, fold=True)
    index.remove([0, 2])
    index.add(["Acme™ Prod"])
    return index


def build_callable_index(removed_ids: list[int]) -> Index:
    index = Index(range(8), xor, is_metric=True)
    index.remove(removed_ids)
    return index


CASES = {
    "text": Case(lambda: Index(NAMES), NAME_QUERIES),
    "folded": Case(lambda: Index(NAMES, "jaro-winkler", fold=True), NAME_QUERIES),
    "trigrams": Case(lambda: Index(NAMES, fold=True, tokens="3grams"), NAME_QUERIES),
    "updated": Case(build_updated_index, NAME_QUERIES),
    "digits": Case(
        lambda: Index(["1a2b3c4d5e6f7080", "1a2b3c4d5e6f708f"], "hamming"), ["1a2b3c4d5e6f7081"]
    ),
    "sets": Case(lambda: Index([{"a", "b"}, {"b", "c"}, set()]), [{"b"}, {"a", "b", "c"}]),
    "tuple-sets": Case(lambda: Index([{("a", 1)}, {("b", 2), ("a", 1)}]), [{("b", 2)}]),
    "uint8": Case(lambda: Index(VECTORS.astype("u1")), VECTORS[:3] + 1),
    "float32": Case(lambda: Index(VECTORS.astype("f4"), "cosine"), VECTORS[:3] + 0.1),
    "frame": Case(lambda: Index(pd.DataFrame(VECTORS, columns=["x", "y", "z"])), [1.5, 2, 3]),
    "haversine": Case(lambda: Index([[48.86, 2.35], [51.51, -0.13]], "haversine"), [50.85, 4.35]),
    "booleans": Case(lambda: Index(BOOLEANS, "jaccard"), ~BOOLEANS[:3]),
    "packed": Case(lambda: Index(VECTORS.astype("u1"), "hamming"), VECTORS[3].astype("u1")),
    "hashes": Case(lambda: Index([2**64 - 1, 1, 2**40], "hamming"), [-2, 3]),
    "int32-hashes": Case(
        lambda: Index(np.array([-1, 5], "i4"), "hamming"), np.array([-1, 4], "i4")
    ),
    "empty": Case(lambda: Index([], "levenshtein"), ["a"]),
    "callable": Case(lambda: build_callable_index([0, 5]), [1, 6]),
    "emptied-callable": Case(lambda: build_callable_index(list(range(8))), [1]),
}


def compute_answers(index: Index, queries: Any) -> dict[str, Any]:
    distances, ids = index.nearest(queries, 3)
    return {"distances": distances.tolist(), "ids": ids.tolist(), "stored": index.ids.tolist()}


def record_release(directory: Path) -> None:
    answers: dict[str, Any] = {}
    for name, case in CASES.items():
        index = case.build()
        answers[name] = compute_answers(index, case.queries)
        (directory / f"{name}.pickle").write_bytes(pickle.dumps(index))
        if index.metric != "custom":
            index.save(directory / f"{name}.index")
    transformer = KNeighborsTransformer(n_neighbors=2).fit(VECTORS)
    answers["transformer"] = transformer.transform(VECTORS[:2] + 0.5).toarray().tolist()
    (directory / "transformer.pickle").write_bytes(pickle.dumps(transformer))
    (directory / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    record_release(Path(sys.argv[1]))
