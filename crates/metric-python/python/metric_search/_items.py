"""Arbitrary objects under a callable metric.

Pickles refer to `ObjectSchema`, `rebuild` and `skipping_placeholders` by their names in this module.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from metric_search._columns import is_scalar, normalize_names, normalize_sequence, wrap_frame
from metric_search._native import match_column_names
from metric_search._types import InputError

SEQUENCE_TYPES = (list, tuple, np.ndarray)
SAMPLE_SIZE = 100
MAX_DEPTH = 4
ROUNDING_ERROR = 1e-3
PLACEHOLDER = object()


def compute_depth(value: Any, max_depth: int = MAX_DEPTH) -> int:
    """The number of levels of sequences in `value`, judged by its first elements."""
    if isinstance(value, np.ndarray) and (value.dtype != object or value.ndim == 0):
        return min(value.ndim, max_depth)
    if not isinstance(value, SEQUENCE_TYPES) or max_depth == 0:
        return 0
    return 1 + max((compute_depth(element, max_depth - 1) for element in value[:8]), default=0)


def is_numeric(value: Any) -> bool:
    """Whether the first scalar in nested sequences is a number."""
    for _ in range(MAX_DEPTH):
        if isinstance(value, SEQUENCE_TYPES) and len(value) > 0:
            value = value[0]
    return isinstance(value, (int, float, np.number, np.bool_))


class ObjectSchema:
    """The shape of the items, which tells one query from a sequence of queries."""

    def __init__(self, columns: Any) -> None:
        self.column_names = [] if columns is None else normalize_names(columns)
        self.has_explicit_columns = columns is not None
        self.depths: set[int] = set()
        self.container_types: set[str] = set()

    def read_items(self, source: Any) -> list[Any]:
        """The items of a new index."""
        if is_scalar(source):
            raise InputError(f"invalid `items`: expected a sequence, got {type(source).__name__}")
        items = self._to_list(source)
        self._observe(items)
        return items

    def read_rows(self, source: Any, is_addition: bool) -> tuple[list[Any], bool]:
        """Queries or additions, and whether `source` was a single one."""
        is_single = is_scalar(source) or isinstance(source, Mapping)
        rows = [] if is_single else self._to_list(source)
        if is_single or self._is_one_item(source, rows):
            is_single = True
            is_kept = not hasattr(source, "__array__") or is_scalar(source)
            rows = [source if is_kept else np.array(source)]
        if is_addition:
            self._observe(rows)
        return rows, is_single

    def _observe(self, items: list[Any]) -> None:
        if self.depths:
            return
        sample = [item for item in items[:SAMPLE_SIZE] if item is not PLACEHOLDER]
        sequences = [item for item in sample if compute_depth(item) > 0]
        # Nulls and empty sequences say nothing about the depth of the others.
        typical_items = [item for item in sequences if len(item) > 0] or sample
        self.depths = {compute_depth(item) for item in typical_items}
        self.container_types = {_get_container_type(item) for item in sequences}

    def _to_list(self, source: Any) -> list[Any]:
        frame = wrap_frame(source)
        if frame is not None:
            if not self.depths and not self.column_names:
                self.column_names = frame.names
            indexes = match_column_names(self.column_names, frame.names)
            if indexes is None and self.has_explicit_columns:
                raise InputError(f"no column is named {self.column_names[0]!r}")
            source = frame.to_numpy(indexes or list(range(len(frame.names))))
        if hasattr(source, "__array__") and not np.ma.is_masked(source):
            array = np.asarray(source)
            if array.ndim > 2 or array.dtype.kind not in "OUTS":
                # Without a copy, the rows would be views that change with the caller's array.
                return list(array.copy())
            source = array
        return list(normalize_sequence(source))

    def _is_one_item(self, source: Any, elements: list[Any]) -> bool:
        if not elements or self.depths <= {0}:
            return False
        if len(self.depths) > 1 or MAX_DEPTH in self.depths:
            return isinstance(source, tuple) and "tuple" in self.container_types
        depth = 1 + max(compute_depth(element) for element in elements[:SAMPLE_SIZE])
        if depth not in self.depths:
            return False
        if _get_container_type(source) in self.container_types or is_numeric(elements):
            return True
        raise InputError(
            f"the {type(source).__name__} may be one query or several; pass a "
            f"{min(self.container_types)} for one, or a list of them for several"
        )


def _get_container_type(value: Any) -> str:
    if isinstance(value, tuple):
        return "tuple"
    return "list" if isinstance(value, list) else "ndarray"


def reject_similarity(metric: Callable[[Any, Any], float], sample: list[Any]) -> None:
    """Raises if every two items score at least as high with themselves as with each other."""
    self_scores = [metric(item, item) for item in sample]
    if not any(self_score > ROUNDING_ERROR for self_score in self_scores):
        return
    evidence = None
    for (a, a_score), (b, b_score) in combinations(zip(sample, self_scores, strict=True), 2):
        cross_score = metric(a, b)
        self_score = max(a_score, b_score)
        # The mean also identifies a dot product, under which an item need not be its own best match.
        excess = (a_score + b_score) / 2 - cross_score
        if not excess >= -ROUNDING_ERROR * self_score:
            return
        if excess > ROUNDING_ERROR * max(self_score, 1):
            evidence = (self_score, cross_score)
    if evidence is not None:
        self_score, cross_score = evidence
        raise InputError(
            f"the callable is a similarity, not a distance: an item scores {self_score:g} with "
            f"itself, and {cross_score:g} with another. Subtract it from its maximum, as in "
            f"`lambda a, b: {self_score:g} - similarity(a, b)`"
        )


def rebuild(
    index_type: Any, items: list[Any], ids: list[int], row_count: int, keywords: dict[str, Any]
) -> Any:
    """Unpickles an index under a callable, with the ids that it had.

    Each absent id is filled with the first item, or a placeholder if there is none, and then removed.
    """
    keywords = {"_object_schema": ObjectSchema(None), **keywords}
    items_by_id = dict(zip(ids, items, strict=True))
    filler = items[0] if items else PLACEHOLDER
    if row_count and not items:
        keywords = {**keywords, "metric": partial(skipping_placeholders, keywords["metric"])}
    index = index_type([items_by_id.get(row, filler) for row in range(row_count)], **keywords)
    index.remove([row for row in range(row_count) if row not in items_by_id])
    return index


def skipping_placeholders(metric: Callable[[Any, Any], float], a: Any, b: Any) -> float:
    return 0.0 if a is PLACEHOLDER or b is PLACEHOLDER else metric(a, b)
