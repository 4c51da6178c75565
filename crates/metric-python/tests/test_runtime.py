"""Threads, signals, forks, memory and garbage collection."""

import contextvars
import gc
import math
import os
import sqlite3
import subprocess
import sys
import textwrap
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from metric_search import Index

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux process limits")


def run_script(source: str) -> str:
    """The output of `source` in a new interpreter, which must exit cleanly."""
    source = "import os, signal, threading\nimport numpy as np\n" + textwrap.dedent(source)
    command = [sys.executable, "-c", "from metric_search import Index\n" + source]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_callable_is_not_assumed_to_be_a_metric() -> None:
    points = np.random.default_rng(0).random((600, 3))
    points[[5, 300, 599], :2] = np.nan

    def compute_distance(a: Any, b: Any) -> float:
        return math.sqrt(np.nansum((a - b) ** 2))

    queries = np.random.default_rng(1).random((40, 3))
    expected = [np.argmin([compute_distance(query, x) for x in points]) for query in queries]
    assert Index(points, compute_distance).nearest(queries)[1].ravel().tolist() == expected
    with pytest.raises(ValueError, match="is_metric=True"):
        Index(points, compute_distance, "laesa")


def test_matrix_is_not_assumed_to_be_a_metric() -> None:
    matrix = np.subtract.outer(np.arange(300), np.arange(300)) ** 2
    matrix[0, :200] = matrix[:200, 0] = 0
    matrix[150, 299] = matrix[299, 150] = 0
    index = Index(matrix, "precomputed")
    assert [group.tolist() for group in index.groups(0)] == [[*range(200), 299]]
    with pytest.raises(ValueError, match="not a metric"):
        Index(matrix, "precomputed", "laesa")


def compute_ratio(a: str, b: str) -> float:
    return 100 * SequenceMatcher(None, a, b).ratio()


@pytest.mark.parametrize("is_metric", [False, True])
def test_similarity_is_rejected(is_metric: bool) -> None:
    names = ["ann", "anne", "bob", "ann"]
    with pytest.raises(ValueError, match=r"is a similarity.*100 - similarity\(a, b\)"):
        Index(names, compute_ratio, is_metric=is_metric)
    with pytest.raises(ValueError, match="is a similarity"):
        Index([], compute_ratio, is_metric=is_metric).add(names)
    with pytest.raises(ValueError, match="is a similarity"):
        Index(np.random.default_rng(0).normal(size=(50, 4)), np.dot, is_metric=is_metric)


def test_distance_that_is_positive_on_equal_items_is_accepted() -> None:
    assert Index([0, 10, 20], lambda a, b: abs(a - b) + 5).nearest(9)[1].tolist() == [1]


@pytest.mark.parametrize("is_metric", [False, True])
def test_callable_runs_on_the_callers_thread(is_metric: bool) -> None:
    scale: contextvars.ContextVar[int] = contextvars.ContextVar("scale")

    def search(factor: int) -> list[float]:
        scale.set(factor)
        database = sqlite3.connect(":memory:")

        def compute_distance(a: int, b: int) -> float:
            return scale.get() * database.execute("select abs(? - ?)", (a, b)).fetchone()[0]

        index = Index(range(0, 300, 3), compute_distance, is_metric=is_metric)
        index.add([1000])
        index.compact()
        assert len(index.pairs(3 * factor)[0]) == 99
        return index.nearest([1, 998])[0].ravel().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(search, [1, 2, 3, 4])) == [[1, 2], [2, 4], [3, 6], [4, 8]]


def test_exception_in_a_callable_stops_the_whole_batch() -> None:
    calls: list[int] = []

    def compute_distance(a: int, b: int) -> float:
        calls.append(a)
        if a == -1:
            raise KeyboardInterrupt
        return abs(a - b)

    index = Index(range(500), compute_distance)
    calls.clear()
    with pytest.raises(KeyboardInterrupt):
        index.nearest([-1, *range(200)])
    assert calls == [-1]


def test_callable_cannot_update_its_own_index() -> None:
    def compute_distance(a: int, b: int) -> float:
        if a == -1:
            index.add([7])
        return abs(a - b)

    index = Index(range(5), compute_distance)
    with pytest.raises(RuntimeError, match="cannot update the index"):
        index.nearest(-1)
    assert len(index) == 5


# Without cancellation, each of these calls would exceed the timeout of `run_script`.
@requires_linux
@pytest.mark.parametrize(
    ("metric", "call"),
    [
        ("levenshtein", "nearest(create_text(8_000_000))"),
        ("damerau", "nearest([create_text(8_000_000)] * 2)"),
        ("normalized-indel", "nearest(create_text(8_000_000))"),
        ("levenshtein", "add([create_text(2_000_000) for _ in range(9)])"),
    ],
)
def test_ctrl_c_interrupts_a_long_distance_computation(metric: str, call: str) -> None:
    algorithm = "laesa-classic" if call.startswith("add") else "scan"
    output = run_script(f"""
        def create_text(length, rng=np.random.default_rng(0)):
            return rng.integers(97, 101, length, dtype="u1").tobytes().decode()

        def interrupt(*_):
            raise KeyboardInterrupt

        index = Index([create_text(8_000_000)], {metric!r}, {algorithm!r})
        signal.signal(signal.SIGALRM, interrupt)
        signal.alarm(2)
        try:
            index.{call}
        except KeyboardInterrupt:
            print("interrupted", len(index), index.ids.tolist())
    """)
    assert output == "interrupted 1 [0]"


@pytest.mark.parametrize("update", [Index.compact, lambda index: index.add(range(100, 400))])
def test_interrupted_update_leaves_the_index_unchanged(update: Callable[[Index], Any]) -> None:
    remaining_calls = math.inf

    def compute_distance(a: int, b: int) -> float:
        nonlocal remaining_calls
        remaining_calls -= 1
        if remaining_calls == 0:
            raise KeyboardInterrupt
        return abs(a - b)

    index = Index(range(100), compute_distance, is_metric=True)
    index.remove([3])
    remaining_calls = 200
    with pytest.raises(KeyboardInterrupt):
        update(index)
    assert len(index) == 99
    assert index.nearest(3, 2)[1].tolist() == [2, 4]
    assert index.add([3]).tolist() == [100]


def test_first_query_imports_nothing_that_ctrl_c_could_break() -> None:
    output = run_script("""
        import builtins
        index = Index(["cat", "dog"])
        original_import = builtins.__import__

        def interrupt_numpy_import(name, *arguments):
            if name.startswith("numpy"):
                raise KeyboardInterrupt
            return original_import(name, *arguments)

        builtins.__import__ = interrupt_numpy_import
        try:
            print(index.nearest("cot")[1].tolist())
        except KeyboardInterrupt:
            print([0])
    """)
    assert output == "[0]"


@requires_linux
@pytest.mark.parametrize(
    "call", ["pairs(0)", "within(items, 0)", "nearest(items, 30_000)", "neighbor_graph(29_999)"]
)
def test_exhausted_memory_raises(call: str) -> None:
    output = run_script(f"""
        import resource
        items = ["a"] * 30_000
        index = Index(items)
        index.nearest(items[:100])
        used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used_bytes + (200 << 20),) * 2)
        try:
            index.{call}
        except MemoryError:
            print(index.nearest("a")[1].tolist())
    """)
    assert output == "[0]"


@requires_linux
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_during_an_update_raises_in_the_child() -> None:
    is_updating = threading.Event()
    may_finish = threading.Event()

    def compute_distance(a: int, b: int) -> float:
        if -1 in (a, b):
            is_updating.set()
            may_finish.wait()
        return abs(a - b)

    index = Index(range(10), compute_distance)
    writer = threading.Thread(target=index.add, args=([-1],))
    writer.start()
    is_updating.wait()
    process_id = os.fork()
    if process_id == 0:
        try:
            index.nearest(3)
        except RuntimeError as error:
            os._exit(0 if "forked" in str(error) else 2)
        os._exit(1)
    may_finish.set()
    writer.join()
    assert os.waitpid(process_id, 0)[1] == 0
    assert len(index) == 11


def test_reference_cycles_are_collected() -> None:
    class Node:
        index: Index

        def compute_distance(self, a: Any, b: Any) -> float:
            return float(a is not b)

    metric_owner = Node()
    metric_owner.index = Index(["a", "b"], metric_owner.compute_distance)
    item = Node()
    item.index = Index([item, Node()], lambda a, b: float(a is not b))
    references = [weakref.ref(metric_owner), weakref.ref(item)]
    gc.collect()
    assert item.index.nearest(item)[1].tolist() == [0]
    del metric_owner, item
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_save_replaces_the_target_of_a_link_and_keeps_its_mode(tmp_path: Path) -> None:
    target = tmp_path / "target.index"
    target.write_bytes(b"old")
    target.chmod(0o640)
    (tmp_path / "link.index").symlink_to(target)
    Index(["cat"]).save(tmp_path / "link.index")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.index", "target.index"]
    assert target.stat().st_mode & 0o777 == 0o640
    assert Index.load(target).get_item(0) == "cat"
