"""The merged answers, against one index, on a local cluster that loses a worker."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import dask.array
import dask.bag
import dask.dataframe
import metric_search.dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from metric_search import Index, InputError

POINTS = np.random.default_rng(1).integers(0, 30, (900, 3)).astype(float)


def assert_agree(partitioned, single, queries, radius):
    for job, *arguments in (
        ("nearest", queries, 7),
        ("within", queries, radius),
        ("pairs", radius),
        ("groups", radius),
    ):
        actual, expected = (getattr(index, job)(*arguments) for index in (partitioned, single))
        assert len(expected) > 0
        assert [part.tolist() for part in actual] == [part.tolist() for part in expected], job


def test_bag_of_words_with_an_empty_part():
    words = ["cat", "cot", "-", "-", "dog", "cat", "dig"]
    bag = dask.bag.from_sequence(words, partition_size=2).filter(str.isalpha)
    with dask.config.set(scheduler="threads"):
        single = Index(list(filter(str.isalpha, words)))
        assert_agree(metric_search.dask.Index(bag), single, "cut", 1)


@pytest.mark.parametrize("last", [[[1, 2], [0, 1]], [[1], [0]], [[1, 1], [0, 1]]])
def test_lists_are_sets_in_every_part_or_in_none(last):
    items = [[0, 1], [1, 0], *last]
    bag = dask.bag.from_sequence(items, partition_size=2)
    with dask.config.set(scheduler="threads"):
        partitioned = metric_search.dask.Index(bag, "jaccard")
        assert_agree(partitioned, Index(items, "jaccard"), [[0, 1]], 0.5)


def test_frames_are_matched_by_name():
    frame = pd.DataFrame(POINTS[:60], columns=["x", "y", "z"])
    partitioned = metric_search.dask.Index(dask.dataframe.from_pandas(frame, npartitions=3))
    assert_agree(partitioned, Index(frame), frame[["z", "x", "y"]], 6)
    assert partitioned.nearest(frame[["y", "z", "x"]])[0].max() == 0


def test_one_schema_applies_to_every_partition():
    packed = np.array([[0, 1], [1, 1], [255, 3], [1, 7]], np.uint8)
    partitioned = metric_search.dask.Index(dask.array.from_array(packed, chunks=2), "hamming")
    assert_agree(partitioned, Index(packed, "hamming"), packed, 3)

    hashes = ["1111111111111111", "1111111111111117", "1a2b3c4d5e6f7080", "1a2b3c4d5e6f708f"]
    series = dask.dataframe.from_pandas(pd.Series(hashes), npartitions=2)
    assert_agree(metric_search.dask.Index(series, "hamming"), Index(hashes, "hamming"), hashes, 4)


def test_sets_that_dask_converted_to_strings_are_rejected():
    sets = pd.Series([{"a", "b"}, {"b"}, {"c"}, {"a"}])
    with pytest.raises(InputError, match=r"dataframe\.convert-string"):
        metric_search.dask.Index(dask.dataframe.from_pandas(sets, npartitions=2), "jaccard")
    with dask.config.set({"dataframe.convert-string": False}):
        partitioned = metric_search.dask.Index(dask.dataframe.from_pandas(sets, npartitions=2))
    assert_agree(partitioned, Index(sets), sets, 0.5)


def test_invalid_items_are_named_by_their_id():
    words = pd.Series(["cat", "cot", None, None, "dog", "cut"])
    series = dask.dataframe.from_pandas(words, npartitions=3)
    with pytest.raises(InputError, match="item 2"):
        metric_search.dask.Index(series)
    partitioned = metric_search.dask.Index(series, skip_invalid=True)
    assert len(partitioned) == 4
    assert_agree(partitioned, Index(words, skip_invalid=True), words, 1)


def test_lost_worker_is_replaced(tmp_path):
    armed = str(tmp_path / "armed")

    def metric(a, b):
        # Only one worker can take the file away.
        with suppress(FileNotFoundError):
            os.remove(armed)
            os.kill(os.getpid(), signal.SIGKILL)
        return abs(a - b)

    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster):
        points = metric_search.dask.Index(dask.array.from_array(POINTS, chunks=(250, 2)))
        assert_agree(points, Index(POINTS), POINTS[:20], 2)

        numbers = list(range(0, 300, 3)) + list(range(0, 300, 7))
        partitioned = metric_search.dask.Index(
            dask.bag.from_sequence(numbers, npartitions=3), metric
        )
        partitioned.nearest([1])
        Path(armed).touch()
        assert_agree(partitioned, Index(numbers, lambda a, b: abs(a - b)), [5, 77], 2)
        assert not Path(armed).exists()
        assert_agree(points, Index(POINTS), POINTS[:20], 2)
