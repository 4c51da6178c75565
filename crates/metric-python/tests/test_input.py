"""Frames, nulls, item types, and single queries."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from metric_search import Index, InputError

CreateFrame = Callable[[dict[str, Any]], Any]
each_library = pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])


def to_lists(arrays: Any) -> list[Any]:
    return [array.tolist() for array in arrays]


def count_mismatches(a: Any, b: Any) -> int:
    return sum(x != y for x, y in zip(a, b, strict=True))


@each_library
def test_geographic_columns_are_found_by_name(create_frame: CreateFrame) -> None:
    cities = create_frame({"lon": [2.35, -0.13], "lat": [48.86, 51.51]})
    for index in (Index(cities, "haversine"), Index(cities)):
        assert index.pairs(500)[2] == pytest.approx([343.5], abs=0.1)
    assert Index([[48.86, 2.35]], "haversine").nearest(cities)[0][0] == 0
    assert Index(cities, "euclidean").nearest([2.35, 48.86])[0] == 0


@each_library
@pytest.mark.parametrize("metric", ["euclidean", count_mismatches])
def test_query_columns_are_matched_by_name(create_frame: CreateFrame, metric: Any) -> None:
    index = Index(create_frame({"x": [0.0, 9.0], "y": [9.0, 0.0]}), metric)
    swapped = create_frame({"y": [9.0], "note": ["n"], "x": [0.0]})
    for copy in (index, pickle.loads(pickle.dumps(index))):
        assert to_lists(copy.nearest(swapped)) == [[[0]], [[0]]]
        assert copy.get_item(copy.add(swapped)[0]).tolist() == [0, 9]
        with pytest.raises(InputError, match='no column is named "x"'):
            copy.nearest(create_frame({"y": [9.0], "z": [0.0]}))


def test_row_of_a_frame_is_one_query_matched_by_name() -> None:
    cities = pd.DataFrame({"name": ["Paris", "London"], "lon": [2.35, -0.13], "lat": [48.9, 51.5]})
    for row in (cities.iloc[1], cities[["lon", "lat"]].iloc[1]):
        assert to_lists(Index(cities).nearest(row)) == [[0], [1]]
    points = Index(pd.DataFrame({"x": [0, 9], "y": [9, 0]}))
    assert to_lists(points.nearest(pd.Series({"y": 9, "x": 0}))) == [[0], [0]]


def test_unrelated_query_columns_are_matched_by_position_with_a_warning() -> None:
    index = Index(pd.DataFrame({"x": [0, 9], "y": [9, 0]}))
    queries = pd.DataFrame({"a": [9], "b": [0]})
    with pytest.warns(UserWarning, match="by position"):
        assert index.nearest(queries)[1] == [[1]]
    assert index.nearest(queries, query_columns=["b", "a"])[1] == [[0]]


@each_library
def test_columns_of_a_frame_are_selected_as_in_a_file(create_frame: CreateFrame) -> None:
    row_count = 1500
    columns = {"name": [f"p{row}" for row in range(row_count)], "x": np.arange(row_count) / 2}
    frame = create_frame({**columns, "y": np.ones(row_count)})
    index = Index(frame)
    assert index.nearest([700, 1])[1] == 1400
    assert index.get_row(1400) == {"label": "p1400"}
    assert Index(frame, "levenshtein").nearest("p1499")[1] == 1499
    with pytest.raises(InputError, match=r'columns=\["name"\], metric="levenshtein"'):
        Index(create_frame(columns))


def test_numeric_frames_are_read_whole_unless_a_column_is_named_as_an_id() -> None:
    frame = pd.DataFrame({"year": [1990, 2000], "is_new": [True, False], "size": [1.5, 2.5]})
    assert Index(frame).get_item(0).tolist() == [1990, 1, 1.5]
    assert Index(frame.set_axis(["a", "a", "b"], axis=1)).get_item(1).tolist() == [2000, 0, 2.5]
    assert Index(pd.DataFrame(np.eye(3, dtype="f4"))).get_item(0).dtype == np.float32
    with pytest.raises(InputError, match='"user_id" may be an id'):
        Index(frame.assign(user_id=[7, 8]))


@each_library
def test_one_column_may_hold_vectors_or_sets(create_frame: CreateFrame) -> None:
    vectors = np.eye(3, dtype=np.float32)
    index = Index(create_frame({"embedding": list(vectors)}))
    assert index.get_item(1).dtype == np.float32 and index.nearest(vectors[2])[1] == 2
    sets = Index(create_frame({"tags": [["red", "car"], ["car", "red"], []]}))
    assert to_lists(sets.pairs(0.5)) == [[0], [1], [0]]


def test_timestamps_are_never_measured() -> None:
    frame = pd.DataFrame({"time": pd.to_datetime(["2024-01-05", "2025-01-05"]), "x": 1.0, "y": 2.0})
    assert Index(frame).pairs(0)[2].tolist() == [0]
    assert Index(frame, columns="time", item_type="text").nearest(frame)[1].tolist() == [[0], [1]]
    assert Index(frame, keep="time").get_row(0)["time"] == "2024-01-05"
    with pytest.raises(InputError, match='item 0, column "time"'):
        Index(frame, "euclidean", columns=["time", "x"])


def test_conversions_that_would_change_a_value_are_rejected() -> None:
    timestamps = np.array([[1_700_000_000_000_000_000], [1_700_000_000_000_000_100]])
    for items in (timestamps, timestamps.tolist(), pd.DataFrame(timestamps)):
        with pytest.raises(InputError, match=r"item 1.*too large"):
            Index(items)
    index = Index(np.zeros((2, 1), np.float32))
    for rows in ([[1.7e9 + 1], [1.7e9 + 50]], [[1e7 + 0.25]]):
        with pytest.raises(InputError, match="float32"):
            index.add(rows)
    with pytest.raises(InputError, match="float32"):
        index.nearest([1.7e9 + 1])
    assert index.nearest([0.1])[0] == np.float32(0.1)
    assert index.add([[0.1]]).tolist() == [2]


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8"])
def test_negative_hashes_have_the_width_of_the_items(dtype: str) -> None:
    index = Index(np.array([-1, 5], dtype), "hamming")
    for query in (-1, [-1], np.array([-1], "i1"), np.array([-1], "i8")):
        assert index.nearest(query)[0] == 0


def test_hexadecimal_strings_are_bits_under_hamming() -> None:
    hashes = ["1a2b3c4d5e6f7080", "1a2b3c4d5e6f708f"]
    assert Index(hashes, "hamming").pairs(9)[2] == [4]
    assert Index(hashes, "hamming").nearest("1111111111111111")[0] > 16
    assert Index(hashes, "hamming", item_type="text").pairs(9)[2] == [1]
    assert Index(hashes).pairs(9)[2] == [1]
    assert Index(["75001", "75002"], "hamming").pairs(9)[2] == [1]
    with pytest.raises(InputError, match='item_type="hex"'):
        Index(["a0", "af"], "hamming")


def test_one_record_or_token_list_is_one_query() -> None:
    records = Index([("ann", "lee"), ("bob", "ray")], count_mismatches)
    assert to_lists(records.nearest(("bob", "ray"))) == [[0], [1]]
    assert to_lists(records.nearest([("bob", "ray")])) == [[[0]], [[1]]]
    with pytest.raises(InputError, match="one query or several"):
        records.nearest(["bob", "ray"])
    tracks = Index(np.arange(12).reshape(2, 3, 2), lambda a, b: np.abs(a - b).sum())
    assert to_lists(tracks.nearest(np.arange(6, 12).reshape(3, 2))) == [[0], [1]]

    sets = Index([["red", "car"], ["blue"]], "jaccard")
    assert to_lists(sets.nearest(["car", "red"])) == [[0], [0]]
    assert to_lists(sets.nearest([["car", "red"], ["blue"]])) == [[[0], [0]], [[0], [1]]]
    assert to_lists(Index([{1, 2}, {3}]).nearest([2, 1])) == [[0], [0]]
    with pytest.raises(InputError, match="one item, or several"):
        sets.nearest(["red car", "blue"])
    assert Index(["red car", "blue"], "jaccard").nearest(["blue", "car"])[1].tolist() == [[1], [0]]


@pytest.mark.parametrize("null", [None, np.nan, pd.NA])
@pytest.mark.parametrize(
    ("values", "metric"),
    [
        (["cat", "dog", "dig"], None),
        ([[0, 0], [5, 5], [5, 6]], None),
        ([2**63 + 7, 2**62, 2**62 + 1], "hamming"),
        ([{"a"}, {"b"}, {"b"}], None),
    ],
)
def test_nulls_are_named_or_skipped(null: Any, values: list[Any], metric: str | None) -> None:
    items = [values[0], null, *values[1:]]
    for source in (items, pd.Series(items, dtype=object)):
        with pytest.raises(InputError, match=r"item 1.*null; pass skip_invalid=True"):
            Index(source, metric)
        index = Index(source, metric, skip_invalid=True)
        assert index.ids.tolist() == [0, 2, 3]
        assert index.neighbor_graph(1)[1][1:].tolist() == [[3], [2]]
    assert index.nearest([null, values[0]])[1].tolist() == [[-1], [0]]
    assert to_lists(index.within([null, values[0]], 0)) == [[1], [0], [0]]
    assert to_lists(index.nearest(null)) == [[np.inf], [-1]]
    assert index.add([null, values[0]]).tolist() == [5]
    index.remove([0])
    assert pickle.loads(pickle.dumps(index)).nearest([null, values[0]])[1].tolist() == [[-1], [5]]


def test_skipped_rows_keep_the_ids_of_every_job() -> None:
    points = np.array([[np.nan, 1], [1, 0], [0, 0], [1, 0.01], [0, 1]])
    index = Index(points, "cosine", skip_invalid=True)
    assert index.ids.tolist() == [1, 3, 4]
    assert to_lists(index.groups(0.1)) == [[1, 3]]
    assert to_lists(index.clusters(0.1, order=[4, 3])) == [[4], [3, 1]]
    assert index.neighbor_graph(1)[1].ravel().tolist() == [3, 1, 3]
    assert index.nearest([1, 0], among=np.arange(5) != 1)[1] == 3
    with pytest.raises(InputError, match="length 3"):
        index.nearest([1, 2, 3])

    objects = Index([1, None, 5], lambda a, b: abs(a - b), skip_invalid=True)
    assert objects.nearest([None, 4])[1].tolist() == [[-1], [2]]


@each_library
def test_nullable_integers_are_not_rounded(create_frame: CreateFrame) -> None:
    hashes: Any = [2**62 + 1, None, 2**62 + 2]
    if create_frame is pd.DataFrame:
        hashes = pd.array(hashes, dtype="Int64")
    index = Index(create_frame({"hash": hashes}), "hamming", skip_invalid=True)
    assert to_lists(index.pairs(9)) == [[0], [2], [2]]
    assert index.nearest(pa.array([None, 2**62 + 2]))[1].tolist() == [[-1], [2]]


def test_first_additions_decide_the_schema_of_an_empty_index() -> None:
    for empty, metric, items in [
        ([], "euclidean", np.eye(3)),
        ([], "jaccard", [{1}, {2}, {3}]),
        ([], "hamming", [1, 2, 4]),
        ([], None, ["a", "b", "c"]),
        (pd.Series([], dtype=str), None, ["a", "b", "c"]),
        (pl.Series([], dtype=pl.String), "damerau", ["a", "b", "c"]),
    ]:
        index = pickle.loads(pickle.dumps(Index(empty, metric)))
        assert index.nearest(items)[1].tolist() == [[-1]] * 3
        assert index.add(items).tolist() == [0, 1, 2]
        assert index.nearest(items)[1].tolist() == [[0], [1], [2]]


def test_bytes_are_text_or_bits() -> None:
    assert to_lists(Index([b"cat", b"cut"]).nearest(b"cot", 2)) == [[1, 1], [0, 1]]
    assert Index([b"caf\xe9", b"caf\xe8s"], "levenshtein").pairs(9)[2] == [2]
    assert Index([b"\x00\xff", b"\x01\xf0"]).pairs(9)[2] == [5]
    assert Index([b"cat", b"cut"], "hamming").pairs(9)[2] == [2]


def test_only_rows_with_equal_blocking_keys_match() -> None:
    frame = pl.DataFrame({"name": ["cat", "cot", "cut", "cat"], "zip": [1, 2, 1, 2]})
    index = Index(frame, columns="name", block_on="zip")
    assert to_lists(index.pairs(1)) == [[0, 1], [2, 3], [1, 1]]
    assert to_lists(index.groups(1, among=[0, 1, 3])) == [[1, 3]]
    assert to_lists(index.clusters(1, order=[3, 0])) == [[3, 1], [0, 2]]
    assert index.neighbor_graph(1)[1].ravel().tolist() == [2, 3, 0, 1]
    queries = pd.DataFrame({"zip": [2.0, 3.0], "name": ["cat", "cat"]})
    assert index.nearest(queries, 2)[1].tolist() == [[3, 1], [-1, -1]]
    with pytest.raises(InputError, match="blocking key"):
        index.nearest("cat")


def test_precomputed_matrix_is_a_metric() -> None:
    matrix = np.array([[0, 0.5, 0.7], [0.5, 0, 0.4], [0.7, 0.4, 0]])
    index = Index(matrix, "precomputed")
    assert to_lists(index.pairs(0.5)) == [[0, 1], [1, 2], [0.5, 0.4]]
    assert to_lists(index.nearest([0.9, 0.6, 0.3])) == [[0.3], [2]]
    with pytest.raises(InputError, match="symmetric"):
        Index(np.triu(matrix), "precomputed")


def test_get_item_returns_the_stored_item() -> None:
    for item, settings in [
        ("Müller & Co", {"fold": True}),
        ("a red fox", {"tokens": "3grams"}),
        ("00ff00ff", {"metric": "hamming"}),
        ("1100110011", {"metric": "jaccard"}),
        (2**63 + 1, {"metric": "hamming"}),
        (b"\x00\xff", {}),
        ([0.1, 2.0], {}),
        ([True, False] * 5, {}),
        ([48.86, 2.35], {"metric": "haversine"}),
        (("any", "object"), {"metric": count_mismatches}),
    ]:
        index = Index([item], **settings)
        assert np.array_equal(index.get_item(0), item)
    assert len(Index([{"a", "b"}]).get_item(0)) == 2
    with pytest.raises(InputError, match="no item 1"):
        index.get_item(1)
