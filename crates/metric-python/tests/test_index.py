"""`Index`, against SciPy and plain loops."""

import _thread
import multiprocessing
import pickle
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from metric_search import Index
from scipy.spatial.distance import cdist

ROOT = Path(__file__).parents[3]
POINTS = np.random.default_rng(1).integers(1, 100, (600, 7))
WORDS = ["cat", "cot", "dog", "dig", "horse", "Cåt"]


def square(a: int, b: int) -> int:
    return (a - b) ** 2


def compute_difference(a, b):
    return abs(a - b)


def to_lists(arrays):
    return [array.tolist() for array in arrays]


@pytest.mark.parametrize(
    "metric", ["euclidean", "cityblock", "chebyshev", "cosine", "jensenshannon"]
)
@pytest.mark.parametrize("dtype", ["u1", "i1", "i4", "i8", "f2", "f4", "f8", ">f8"])
def test_vectors_of_any_type_and_order(metric, dtype):
    expected = np.sort(cdist(POINTS[:20], POINTS[20:], metric))[:, :5]
    typed = POINTS.astype(dtype)
    for points in (typed, np.asfortranarray(typed), np.repeat(typed, 2, 1)[:, ::2], typed.tolist()):
        distances, ids = Index(points[20:], metric).nearest(points[:20], k=5)
        np.testing.assert_allclose(distances, expected, atol=1e-4)
        assert ids.shape == (20, 5) and ids.dtype == np.int64


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pl.Series, iter])
def test_strings_in_any_sequence(form):
    assert Index(form(WORDS)).nearest(form(["cut", "hoarse"]), 2)[1].tolist() == [[0, 1], [4, 0]]


@pytest.mark.parametrize("metric", ["levenshtein", "jaccard"])
def test_strings_are_composed_as_in_the_command(metric):
    spellings = ["caf\u00e9 noir", "cafe\u0301\u00a0noir"]
    assert Index(spellings, metric).nearest(spellings, 2)[0].tolist() == [[0, 0], [0, 0]]


def test_sets_bits_hashes_geographic_points_and_products():
    assert to_lists(Index([{1, 2}, {2, 3}, set()]).nearest({2, 3, 4})) == [[1 / 3], [1]]
    assert Index([[("a", "b")], []], "jaccard").nearest({("a", "b")})[0] == 0
    booleans = POINTS % 2 == 0
    distances = Index(booleans, "jaccard").nearest(booleans[:9].astype(int), 600)[0]
    np.testing.assert_allclose(distances, np.sort(cdist(booleans[:9], booleans, "jaccard")))
    assert to_lists(Index([2**64 - 1, 1], "hamming").nearest(-2, 2)) == [[1, 64], [0, 1]]
    assert Index([[0, 0], [0, 90]], "haversine").nearest([0, 89])[0] == pytest.approx(111.195, 1e-5)
    index = Index([[1, 0], [5, 5]], "inner_product")
    assert to_lists(index.within([1, 0], similarity=2)) == [[0], [1], [-5]]


def test_every_job():
    index = Index(WORDS, fold=True)
    assert to_lists(index.nearest("CAT", 3, radius=0)) == [[0, 0, np.inf], [0, 5, -1]]
    assert to_lists(index.within(["dug"], 1, among=[3, 4])) == [[0], [3], [1]]
    assert to_lists(index.pairs(1)) == [[0, 0, 1, 2], [5, 1, 5, 3], [0, 1, 1, 1]]
    assert to_lists(index.groups(1, among=np.arange(6) != 2)) == [[0, 1, 5]]
    assert to_lists(index.clusters(1, order=[3, 1])) == [[3, 2], [1, 0, 5]]
    assert to_lists(index.clusters(1, order="neighbors"))[0] == [5, 0, 1]
    assert index.neighbor_graph(1)[1].ravel().tolist() == [5, 0, 3, 2, 1, 0]
    assert index.add(["Dug"]).tolist() == [6]
    index.remove([2, 3])
    with pytest.raises(ValueError, match="no item 2"):
        index.remove([0, 2])
    index.compact()
    assert index.ids.tolist() == [0, 1, 4, 5, 6] and index.nearest("dog")[1] == 6
    assert index.nearest([], 3)[1].shape == (0, 3)
    assert Index(np.empty((0, 2))).add([[1, 2]]).tolist() == [0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Index([[1.0], [np.nan]]), ValueError, "item 1: element 0 is NaN"),
        (lambda: Index([[1, 2], [3]]), ValueError, "item 1: the vector has length 1"),
        (lambda: Index([1.0, 2.0]), ValueError, "2-D"),
        (lambda: Index(np.ones((2, 2, 2))), ValueError, "2-D"),
        (lambda: Index(np.ones((2, 0))), ValueError, "shape"),
        (lambda: Index(np.ones((2, 2), complex)), TypeError, "real"),
        (
            lambda: Index(np.ma.masked_equal([[1.0, 2.0]], 2)),
            ValueError,
            "item 0: element 1: the value is null",
        ),
        (lambda: Index(pd.Series([None, "a"])), TypeError, "item 0"),
        (lambda: Index("words"), TypeError, "sequence"),
        (lambda: Index(WORDS, "euclidean"), TypeError, "got the string"),
        (lambda: Index(WORDS, "edit"), ValueError, "levenshtein"),
        (lambda: Index(WORDS, "jaro-winkler", "ball"), ValueError, "auto"),
        (lambda: Index(POINTS, "hamming"), ValueError, "zeros and ones"),
        (lambda: Index([{"A"}], fold=True), TypeError, "a string"),
        (lambda: Index([["ab", "cd"]], tokens="2grams"), TypeError, "a string"),
        (lambda: Index(POINTS).remove([True]), ValueError, "mask"),
        (lambda: Index(POINTS, fold=True), TypeError, "fold"),
        (lambda: Index(POINTS).nearest([1, 2]), ValueError, "length 2"),
        (lambda: Index(POINTS).nearest(POINTS, -1), ValueError, "got -1"),
        (lambda: Index(POINTS).nearest(POINTS, 10**12), ValueError, "invalid `k`"),
        (lambda: Index(POINTS).pairs(-1), ValueError, "radius"),
        (lambda: Index(POINTS).pairs(), ValueError, "either"),
        (lambda: Index(POINTS).pairs(similarity=0.5), ValueError, "no similarity"),
        (lambda: Index(POINTS.astype("u1")).nearest(POINTS + 0.5), ValueError, "floats"),
        (lambda: Index(range(99), square, is_metric=True), ValueError, "is_metric=False"),
        (lambda: Index.load(__file__), ValueError, "other kind of file"),
    ],
)
def test_invalid_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_exception_of_a_callable_is_reraised():
    exception = ZeroDivisionError("mine")

    def metric(a, b):
        if -1 in (a, b):
            raise exception
        return abs(a - b)

    index = Index(range(500), metric)
    assert index.nearest([7.2], 2)[1].tolist() == [[7, 8]]
    for call in (
        lambda: index.nearest([3, -1]),
        lambda: index.add([-1]),
        lambda: Index([0, -1], metric),
    ):
        with pytest.raises(ZeroDivisionError) as caught:
            call()
        assert caught.value is exception
    assert Index([0, 3], square).nearest([5])[0] == 4


def test_forms_that_could_be_misread():
    points = POINTS.astype(float)
    index = Index(points, lambda a, b: np.abs(a - b).sum())
    points *= 0
    assert to_lists(index.nearest(POINTS[3])) == [[0], [3]]
    assert Index(list(np.array([[1, 2], [2, 1]], "u1")), "jaccard").pairs(0.5)[0].size == 0
    assert Index(pd.DataFrame({"a": ["abcd", "abce"]}), tokens="2grams").pairs(0.5)[2] == 0.5
    assert Index(np.array([0], "i4"), "hamming").nearest(np.array([-1], "i4"))[0] == 32


def test_updates_and_batches_from_several_threads():
    index = Index(POINTS)

    def run_step(step):
        if step % 2:
            return index.nearest(POINTS)[0].max()
        index.add(POINTS)
        return index.compact()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(run_step, range(40), timeout=120)) == [None, 0] * 20


def test_pickles_and_files_keep_ids(tmp_path):
    for index, query in (
        (Index(WORDS, fold=True), ["CAT"]),
        (Index(range(6), compute_difference), [0]),
    ):
        index.remove([0, 5])
        copy = pickle.loads(pickle.dumps(index))
        assert to_lists(copy.nearest(query, 9)) == to_lists(index.nearest(query, 9))
        assert copy.add(query).tolist() == [6]
    Index(POINTS).save(tmp_path / "a.index")
    assert Index.load(tmp_path / "a.index").nearest(POINTS[9])[1] == 9


def test_emptied_index_reuses_no_id_after_pickling():
    index = Index(range(3), compute_difference)
    index.remove([0, 1, 2])
    for _ in range(2):
        index = pickle.loads(pickle.dumps(index))
    assert len(index) == 0 and index.add([7]).tolist() == [3]
    assert to_lists(index.nearest([9])) == [[[2]], [[3]]]


def test_budget_epsilon_and_stats():
    index = Index(np.random.default_rng(3).random((3000, 3)), algorithm="laesa")
    queries = np.random.default_rng(4).random((20, 3))
    distances, _, stats = index.nearest(queries, 5, return_stats=True)
    assert stats.is_exact.all() and 5 <= stats.distance_count.min() < 3000
    _, _, limited_stats = index.nearest(queries, 5, budget=4, return_stats=True)
    assert limited_stats.distance_count.max() <= 4 and not limited_stats.is_exact.any()
    assert (index.nearest(queries, 5, epsilon=1)[0] <= 2 * distances).all()
    assert index.within(queries, 0.1, return_stats=True)[3].distance_count.shape == (20,)


def test_tune_adapts_the_graph_to_the_queries():
    rng = np.random.default_rng(5)
    items = (rng.normal(size=(6000, 10)) @ rng.normal(size=(10, 64))).astype(np.float32)
    queries = 4 * rng.normal(size=(400, 64))
    expected_ids = Index(items, algorithm="scan").nearest(queries[200:], 10)[1]
    index = Index(items, algorithm="graph", recall=0.9)
    untuned_stats = index.nearest(queries[200:], 10, return_stats=True)[2]
    index.tune(queries[:200])
    _, ids, stats = pickle.loads(pickle.dumps(index)).nearest(queries[200:], 10, return_stats=True)
    assert stats.bound_count.sum() != untuned_stats.bound_count.sum()
    assert np.mean([np.isin(*rows).mean() for rows in zip(ids, expected_ids, strict=True)]) >= 0.89
    with pytest.raises(ValueError, match="at least 16"):
        index.tune(queries[:3])


def test_progress_and_ctrl_c():
    steps = []
    Index(POINTS).pairs(5, progress=lambda *step: steps.append(step))
    assert steps[-1] == (600, 600)

    # Hours of work, which another thread can interrupt only if the GIL is released.
    index = Index(np.random.default_rng(2).random((1_000_000, 8)), algorithm="scan")
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        index.neighbor_graph(1)


def count_pairs(_):
    return len(Index(POINTS).pairs(0)[0])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_forked_process_has_its_own_threads():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(count_pairs, [0]).get(60) == [count_pairs(0)]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "crates/metric-python/README.md"])
def test_examples_in_the_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})  # noqa: S102
