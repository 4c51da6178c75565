"""scikit-learn's transformers to a sparse graph of neighbors, for strings and sets too."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from collections.abc import Set as AbstractSet
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from metric_search import Index
from metric_search._columns import Array, normalize_sequence
from metric_search._items import SAMPLE_SIZE, SEQUENCE_TYPES, is_numeric

__all__ = ["KNeighborsTransformer", "RadiusNeighborsTransformer"]

Metric = str | Callable[[Any, Any], float] | None
EARTH_RADIUS = 6371.0088
JACCARD_NAMES = ("jaccard", "tanimoto")


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    mode: str
    metric: Metric
    algorithm: str
    recall: float | None
    is_metric: bool = False  # The value for a pickle that predates the parameter.

    def _validate_items(self, X: Any, *, reset: bool) -> Any:
        if isinstance(X, Iterator):
            X = list(X)
        if reset:
            is_list = hasattr(X, "__iter__") and len(getattr(X, "shape", [0])) == 1
            self._is_numeric = not (
                is_list and not hasattr(X, "toarray") and self._are_objects(normalize_sequence(X))
            )
        if not self._is_numeric:
            return normalize_sequence(X)
        # As in scikit-learn, near ties are told apart in double precision.
        X = validate_data(self, X, reset=reset, dtype=np.float64)
        if self.metric == "haversine":
            return np.degrees(X)
        return X != 0 if self.metric in JACCARD_NAMES else X

    def _are_objects(self, items: Any) -> bool:
        """Whether the items bypass scikit-learn's validation, which accepts only numbers."""
        sample = items[:SAMPLE_SIZE] if isinstance(items, list) else []
        has_lists = any(isinstance(item, SEQUENCE_TYPES) for item in sample)
        has_tokens = self.metric in JACCARD_NAMES and has_lists and not is_numeric(sample[0])
        has_strings_or_sets = any(isinstance(item, (str, AbstractSet)) for item in sample)
        return callable(self.metric) or has_tokens or has_strings_or_sets

    def _get_distance_scale(self) -> float:
        """Our distance over scikit-learn's, which uses radians and the fraction of unequal bits."""
        if self.metric == "hamming" and self._is_numeric:
            return float(self.n_features_in_)
        return EARTH_RADIUS if self.metric == "haversine" else 1.0

    def fit(self, X: Any, y: Any = None) -> Any:
        """Builds the index of `X`."""
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(
                f"invalid `mode`: expected 'distance' or 'connectivity', got {self.mode!r}"
            )
        items = self._validate_items(X, reset=True)
        is_bits = self.metric == "hamming" and self._is_numeric
        if is_bits and not np.isin(items, (0, 1)).all():
            raise ValueError("hamming takes zeros and ones")
        self.index_ = Index(
            items, self.metric, self.algorithm, self.recall, is_metric=self.is_metric
        )
        self.n_samples_fit_ = self._n_features_out = len(self.index_)
        return self

    def transform(self, X: Any) -> csr_matrix:
        """The graph from each row of `X` to its neighbors, nearest first."""
        check_is_fitted(self, "index_")
        queries = self._validate_items(X, reset=False)
        counts, ids, distances = self._search(queries)
        weights = (
            distances / self._get_distance_scale() if self.mode == "distance" else np.ones(len(ids))
        )
        starts = np.concatenate(([0], np.cumsum(counts)))
        return csr_matrix((weights, ids, starts), shape=(len(queries), self.n_samples_fit_))

    def _search(self, queries: Any) -> tuple[Array, Array, Array]:
        """The number of hits of each query, and then all their ids and distances."""
        raise NotImplementedError


class KNeighborsTransformer(_Transformer):
    """The graph of the `n_neighbors` nearest. In "distance" mode a row has one more, for itself.

    `metric`, `algorithm`, `recall` and `is_metric` are those of `Index`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        metric: Metric = None,
        algorithm: str = "auto",
        recall: float | None = None,
        is_metric: bool = False,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.algorithm = algorithm
        self.recall = recall
        self.is_metric = is_metric

    def _search(self, queries: Any) -> tuple[Array, Array, Array]:
        k = self.n_neighbors + (self.mode == "distance")
        if not 1 <= self.n_neighbors <= k <= self.n_samples_fit_:
            raise ValueError(
                f"Expected 1 <= n_neighbors <= n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {self.n_samples_fit_}"
            )
        distances, ids = self.index_.nearest(queries, k)
        is_hit = ids >= 0
        return is_hit.sum(axis=1), ids[is_hit], distances[is_hit]


class RadiusNeighborsTransformer(_Transformer):
    """The graph of all the neighbors within `radius`.

    `metric`, `algorithm`, `recall` and `is_metric` are those of `Index`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        metric: Metric = None,
        algorithm: str = "auto",
        recall: float | None = None,
        is_metric: bool = False,
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.metric = metric
        self.algorithm = algorithm
        self.recall = recall
        self.is_metric = is_metric

    def _search(self, queries: Any) -> tuple[Array, Array, Array]:
        # The product may round below an integer number of bits.
        margin = 1 + 1e-12 * (self._get_distance_scale() != 1)
        query, ids, distances = self.index_.within(
            queries, self.radius * self._get_distance_scale() * margin
        )
        return np.bincount(query, minlength=len(queries)), ids, distances
