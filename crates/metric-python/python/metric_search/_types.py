"""The classes that the native module raises and returns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class InputError(ValueError, TypeError):
    """The items, the queries or the settings are invalid or ambiguous."""


class QueryStats(NamedTuple):
    """The work of a search, with one element for each query. The counts are deterministic."""

    distance_count: NDArray[np.int64]
    """Distance computations."""
    projection_count: NDArray[np.int64]
    """Projections of the query, each about as expensive as a distance computation."""
    bound_count: NDArray[np.int64]
    """Lower bounds."""
    page_count: NDArray[np.int64]
    """Pages or buckets read."""
    is_exact: NDArray[np.bool_]
    """Whether the hits are proven to be those of a linear scan."""
