"""An index for each partition of a Dask collection, whose answers are merged exactly."""

from __future__ import annotations

import re
from itertools import combinations
from typing import Any

import dask
import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

import metric_search
from metric_search._columns import Array, wrap_frame
from metric_search._native import select_partition_header
from metric_search._types import InputError

__all__ = ["Index"]

Pairs = tuple[Array, Array, Array]
_dask: Any = dask

# The `repr` of a set, a list or a tuple of strings or numbers.
_CONTAINER_REPR = re.compile(r"(frozenset\()?[\[({]['\"(\d-].*[\])}]|(frozen)?set\(\)|\[.*\]")


class Index:
    """Like `metric_search.Index`, on a Dask array, frame, series or bag, or a list of delayed parts.

    An id is a position in the whole collection, and one schema applies to every partition. The
    indexes stay on the workers, and Dask rebuilds one if its worker is lost. Results return to the
    caller.
    """

    def __init__(self, items: Any, metric: Any = None, **settings: Any) -> None:
        if hasattr(items, "rechunk"):
            parts = items.rechunk(dict.fromkeys(range(1, items.ndim), -1)).to_delayed().ravel()
        else:
            parts = items.to_delayed() if hasattr(items, "to_delayed") else items
        parts = _dask.persist(*(_dask.delayed(_materialize)(part) for part in parts))
        lengths = _dask.compute(*(_dask.delayed(len)(part) for part in parts))
        if not any(lengths):
            raise InputError("the collection has no items")
        self._parts = [part for part, length in zip(parts, lengths, strict=True) if length]
        self._starts = np.cumsum([0, *filter(None, lengths)])[:-1].tolist()
        if hasattr(items, "dtypes") and settings.get("item_type") != "text":
            _dask.delayed(_reject_converted_strings)(self._parts[0], settings).compute()

        header = None
        if not callable(metric):
            infer = _dask.delayed(_infer_header)
            headers = _dask.compute(*(infer(part, metric, settings) for part in self._parts))
            header = select_partition_header([header for header in headers if header])
        build = _dask.delayed(metric_search.Index)
        self._indexes = _dask.persist(
            *(
                build(part, metric, _partition=(header, start), **settings)
                for part, start in zip(self._parts, self._starts, strict=True)
            )
        )
        self._length = sum(_dask.compute(*(_dask.delayed(len)(index) for index in self._indexes)))

    def __len__(self) -> int:
        return int(self._length)

    def nearest(
        self,
        queries: Any,
        k: int = 1,
        *,
        radius: float | None = None,
        similarity: float | None = None,
    ) -> tuple[Array, Array]:
        """The distances and the ids of the `k` nearest, within any `radius` or `similarity`."""
        results = self._search_parts(_find_nearest, queries, k, radius, similarity)
        distances = np.concatenate([part_distances for part_distances, _ in results], axis=-1)
        global_ids = [
            np.where(part_ids < 0, -1, part_ids + start)
            for (_, part_ids), start in zip(results, self._starts, strict=True)
        ]
        ids = np.concatenate(global_ids, axis=-1)
        padding = [(0, 0)] * (ids.ndim - 1) + [(0, max(0, k - ids.shape[-1]))]
        distances = np.pad(distances, padding, constant_values=np.inf)
        ids = np.pad(ids, padding, constant_values=-1)
        # The parts are in order of id, so a stable sort breaks ties as one index does.
        order = np.argsort(distances, axis=-1, kind="stable")[..., :k]
        return np.take_along_axis(distances, order, -1), np.take_along_axis(ids, order, -1)

    def within(
        self, queries: Any, radius: float | None = None, *, similarity: float | None = None
    ) -> Pairs:
        """The query's position, the id and the distance of each hit."""
        results = self._search_parts(_find_within, queries, radius, similarity)
        parts = zip(results, self._starts, strict=True)
        return _merge_pairs([_offset_pairs(pairs, 0, start) for pairs, start in parts])

    def pairs(self, radius: float | None = None, *, similarity: float | None = None) -> Pairs:
        """The smaller id, the larger id and the distance of each pair within a radius."""
        inner_pairs = [
            _dask.delayed(_offset_pairs)(index.pairs(radius, similarity=similarity), start, start)
            for index, start in zip(self._indexes, self._starts, strict=True)
        ]
        return _merge_pairs(_dask.compute(*inner_pairs, *self._join_parts(radius, similarity)))

    def groups(
        self, radius: float | None = None, *, similarity: float | None = None
    ) -> list[Array]:
        """The connected components of the pairs within a radius that have two or more items."""
        # Each task returns only a spanning forest of its own components.
        inner_edges = [
            _dask.delayed(_create_star_edges)(index.groups(radius, similarity=similarity), start)
            for index, start in zip(self._indexes, self._starts, strict=True)
        ]
        cross_edges = map(_dask.delayed(_reduce_to_forest), self._join_parts(radius, similarity))
        return _find_components(np.concatenate(_dask.compute(*inner_edges, *cross_edges), axis=1))

    def _search_parts(self, search: Any, queries: Any, *arguments: Any) -> Any:
        queries = _dask.delayed(queries, traverse=False)
        tasks = (_dask.delayed(search)(index, queries, *arguments) for index in self._indexes)
        return _dask.compute(*tasks)

    def _join_parts(self, radius: float | None, similarity: float | None) -> list[Any]:
        """The delayed pairs between each part and each later one."""
        return [
            _dask.delayed(_offset_pairs)(
                self._indexes[b].within(self._parts[a], radius, similarity=similarity),
                self._starts[a],
                self._starts[b],
            )
            for a, b in combinations(range(len(self._parts)), 2)
        ]


def _materialize(part: Any) -> Any:
    """A part that can be read several times. That of a bag may be an iterator."""
    return part if hasattr(part, "shape") else list(part)


def _reject_converted_strings(part: Any, settings: dict[str, Any]) -> None:
    """Fails if Dask has replaced the sets or the lists of a frame or a series with their text."""
    frame = wrap_frame(part)
    columns = [part]
    if frame is not None:
        names = settings.get("columns", part.columns)
        columns = [part[name] for name in ([names] if isinstance(names, str) else names)]
    for column in columns:
        values = column.dropna().head(100).tolist()
        if values and all(
            isinstance(value, str) and _CONTAINER_REPR.fullmatch(" ".join(value.split()))
            for value in values
        ):
            raise InputError(
                f"the value {values[0][:40]!r} is the text of a set or a list, which Dask converts "
                "to strings by default; create the collection under "
                'dask.config.set({"dataframe.convert-string": False}), or pass item_type="text"'
            )


def _infer_header(part: Any, metric: Any, settings: dict[str, Any]) -> str | None:
    """The header that one part would have on its own, if it determines one."""
    settings = {**settings, "algorithm": "scan", "skip_invalid": True, "progress": None}
    try:
        return metric_search.Index(part, metric, **settings)._header
    except InputError:
        # If the cause is not particular to this part, building its index raises the error again.
        return None


def _find_nearest(
    index: metric_search.Index, queries: Any, k: int, radius: float | None, similarity: float | None
) -> tuple[Array, Array]:
    return index.nearest(queries, min(k, len(index)), radius=radius, similarity=similarity)


def _find_within(
    index: metric_search.Index, queries: Any, radius: float | None, similarity: float | None
) -> Pairs:
    return index.within(queries, radius, similarity=similarity)


def _offset_pairs(pairs: Pairs, first_offset: int, second_offset: int) -> Pairs:
    return pairs[0] + first_offset, pairs[1] + second_offset, pairs[2]


def _merge_pairs(parts: Any) -> Pairs:
    a, b, distances = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.lexsort((b, distances, a))
    return a[order], b[order], distances[order]


def _create_star_edges(groups: list[Array], offset: int) -> Array:
    """Two rows of ids: an edge from the first of each group to each of its members."""
    stars = [np.stack([np.full_like(group, group[0]), group]) for group in groups]
    edges: Array = np.concatenate([np.empty((2, 0), np.int64), *stars], axis=1) + offset
    return edges


def _reduce_to_forest(pairs: Pairs) -> Array:
    return _create_star_edges(_find_components(np.stack(pairs[:2])), 0)


def _find_components(edges: Array) -> list[Array]:
    """The sets of ids that these edges connect, each ascending, and ordered by their first."""
    ids, ends = np.unique(edges, return_inverse=True)
    if not len(ids):
        return []
    ends = ends.reshape(2, -1)
    graph = coo_matrix((np.ones(ends.shape[1], bool), tuple(ends)), shape=(len(ids), len(ids)))
    labels = connected_components(graph, directed=False)[1]
    groups = np.split(ids[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    return sorted(groups, key=lambda group: group[0])
