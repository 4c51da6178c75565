"""Exact, fast nearest-neighbor search and similarity joins under any metric."""

from metric_search._native import Index
from metric_search._types import InputError, QueryStats

__all__ = ["Index", "InputError", "QueryStats"]
