import os
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, final, overload

import numpy as np
from numpy.typing import NDArray

from metric_search._types import QueryStats

__all__ = ["Index", "match_column_names", "select_partition_header"]

_Ids: TypeAlias = NDArray[np.int64]
_Distances: TypeAlias = NDArray[np.float64]
_Progress: TypeAlias = Callable[[int, int], object] | None

def match_column_names(expected: list[str], names: list[str]) -> list[int] | None: ...
def select_partition_header(headers: list[str]) -> str | None: ...

@final
class Index:
    def __new__(
        cls,
        items: Any,
        metric: str | Callable[[Any, Any], float] | None = None,
        algorithm: str = "auto",
        recall: float | None = None,
        radius: float | None = None,
        *,
        columns: Any = None,
        item_type: Literal["text", "hex", "binary", "integer", "vector", "set"] | None = None,
        fold: bool = False,
        tokens: Literal["words", "2grams", "3grams"] | None = None,
        skip_invalid: bool = False,
        block_on: Any = None,
        keep: Any = None,
        tolerance: float | None = None,
        is_metric: bool = False,
        seed: int = 0,
        progress: _Progress = None,
        _partition: tuple[str | None, int] | None = None,
        _object_schema: object = None,
    ) -> Index: ...
    @overload
    def nearest(
        self,
        queries: Any,
        k: int = 1,
        *,
        radius: float | None = None,
        similarity: float | None = None,
        among: Any = None,
        budget: int | None = None,
        epsilon: float = 0.0,
        query_columns: Any = None,
        return_stats: Literal[False] = False,
        progress: _Progress = None,
    ) -> tuple[_Distances, _Ids]: ...
    @overload
    def nearest(
        self,
        queries: Any,
        k: int = 1,
        *,
        radius: float | None = None,
        similarity: float | None = None,
        among: Any = None,
        budget: int | None = None,
        epsilon: float = 0.0,
        query_columns: Any = None,
        return_stats: Literal[True],
        progress: _Progress = None,
    ) -> tuple[_Distances, _Ids, QueryStats]: ...
    @overload
    def within(
        self,
        queries: Any,
        radius: float | None = None,
        *,
        similarity: float | None = None,
        among: Any = None,
        budget: int | None = None,
        epsilon: float = 0.0,
        query_columns: Any = None,
        return_stats: Literal[False] = False,
        progress: _Progress = None,
    ) -> tuple[_Ids, _Ids, _Distances]: ...
    @overload
    def within(
        self,
        queries: Any,
        radius: float | None = None,
        *,
        similarity: float | None = None,
        among: Any = None,
        budget: int | None = None,
        epsilon: float = 0.0,
        query_columns: Any = None,
        return_stats: Literal[True],
        progress: _Progress = None,
    ) -> tuple[_Ids, _Ids, _Distances, QueryStats]: ...
    def pairs(
        self,
        radius: float | None = None,
        *,
        similarity: float | None = None,
        among: Any = None,
        progress: _Progress = None,
    ) -> tuple[_Ids, _Ids, _Distances]: ...
    def groups(
        self,
        radius: float | None = None,
        *,
        similarity: float | None = None,
        among: Any = None,
        progress: _Progress = None,
    ) -> list[_Ids]: ...
    def clusters(
        self,
        radius: float | None = None,
        *,
        similarity: float | None = None,
        order: Any = None,
        among: Any = None,
        progress: _Progress = None,
    ) -> list[_Ids]: ...
    def neighbor_graph(
        self, k: int, *, among: Any = None, progress: _Progress = None
    ) -> tuple[_Distances, _Ids]: ...
    def tune(self, queries: Any) -> None: ...
    def get_item(self, id: int) -> Any: ...
    def get_row(self, id: int) -> dict[str, str]: ...
    def add(self, items: Any) -> _Ids: ...
    def remove(self, ids: Any) -> None: ...
    def compact(self) -> None: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...
    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Index: ...
    @property
    def _header(self) -> str: ...
    @property
    def ids(self) -> _Ids: ...
    @property
    def metric(self) -> str: ...
    @property
    def is_exact(self) -> bool: ...
    def __len__(self) -> int: ...
