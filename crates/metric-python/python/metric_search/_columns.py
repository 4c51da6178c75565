"""Reduces containers and scalars to the built-in types and plain arrays that the native module reads.

Nothing here decides what the items are: those rules are in the Rust crate, shared with the command.
"""

import datetime
import decimal
import sys
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metric_search._types import InputError

Array = NDArray[Any]


class Frame:
    """An eager data frame of any library that narwhals supports."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.names = [str(name) for name in frame.columns]
        self.row_count = len(frame)
        dtypes = set(frame.schema.dtypes())
        # One conversion of a wide frame of floats is far faster than one for each column.
        is_matrix = len(dtypes) == 1 and dtypes.pop().is_float()
        self._matrix = frame.to_numpy() if is_matrix else None
        self._series = [] if is_matrix else list(frame.iter_columns())

    def get_column(self, index: int, row_count: int) -> Array | list[Any]:
        """The first `row_count` values of a column."""
        if self._matrix is not None:
            return _normalize_array(self._matrix[:row_count, index])
        series = self._series[index]
        return _convert_series(series.head(row_count) if row_count < len(series) else series)

    def to_numpy(self, indexes: list[int]) -> Array:
        """The columns at these indexes, in one array."""
        array: Array = self._frame[:, indexes].to_numpy()
        return array


def _wrap_native(source: Any) -> Any:
    """The narwhals frame or series of `source`, or `None` if it is neither."""
    if isinstance(source, (np.ndarray, list, tuple, range)):
        return None
    # Importing narwhals takes longer than importing this package.
    import narwhals

    try:
        wrapped = narwhals.from_native(source, pass_through=True, allow_series=True)
    except narwhals.exceptions.DuplicateError:
        # Repeated names identify nothing, so the frame is read as an array.
        return None
    if isinstance(wrapped, narwhals.LazyFrame):
        return wrapped.collect()
    return wrapped if isinstance(wrapped, (narwhals.DataFrame, narwhals.Series)) else None


def wrap_frame(source: Any) -> Frame | None:
    """`source` as a `Frame`, if it is a data frame."""
    wrapped = _wrap_native(source)
    return Frame(wrapped) if hasattr(wrapped, "columns") else None


def wrap_row(source: Any) -> Frame | None:
    """A row of a pandas frame, which is a series of scalars with named labels, as a `Frame`."""
    pandas = sys.modules.get("pandas")
    if not pandas or not isinstance(source, pandas.Series):
        return None
    is_named = len(source) > 1 and all(isinstance(label, str) for label in source.index)
    is_row = is_named and all(pandas.api.types.is_scalar(value) for value in source)
    return wrap_frame(source.to_frame().T) if is_row else None


def _convert_series(series: Any) -> Array | list[Any]:
    import narwhals

    dtype = series.dtype
    if dtype == narwhals.String and len(series) == 0:
        return np.empty(0, dtype=str)
    if dtype.is_float():
        return _normalize_array(series.to_numpy())
    element_type = getattr(dtype, "inner", dtype)
    is_exact = element_type not in (narwhals.Int128, narwhals.UInt128)
    is_numeric = element_type.is_integer() and is_exact or element_type.is_float()
    # NumPy would turn integers into floats to make room for a null.
    has_no_nulls = dtype == narwhals.List or series.null_count() == 0
    if (is_numeric or element_type == narwhals.Boolean) and has_no_nulls:
        return _normalize_array(series.to_numpy())
    values: list[Any] = series.to_list()
    return values


def normalize_sequence(source: Any) -> Array | list[Any]:
    """A list, or a C-contiguous array of numbers with one or two dimensions."""
    if hasattr(source, "toarray"):
        raise InputError("sparse matrices are not supported; pass a dense array, or sets")
    if isinstance(source, Mapping):
        raise InputError(f"expected a sequence or a data frame, got {type(source).__name__}")
    wrapped = _wrap_native(source)
    if hasattr(wrapped, "dtype"):
        return _convert_series(wrapped)
    if hasattr(source, "to_pylist") and source.null_count > 0:
        null_as_none: list[Any] = source.to_pylist()
        return null_as_none
    if np.ma.is_masked(source):
        masked_as_none: list[Any] = source.tolist()
        return masked_as_none
    return _normalize_array(np.asarray(source)) if hasattr(source, "__array__") else list(source)


def _normalize_array(array: Array) -> Array | list[Any]:
    kind = array.dtype.kind
    if kind in "UT" and array.shape == (0,):
        return array
    if kind in "OUTS":
        is_one_column = array.shape[1:] == (1,) and any(
            not isinstance(value, (int, float, np.number, type(None))) for value in array[:100, 0]
        )
        values: list[Any] = (array[:, 0] if is_one_column else array).tolist()
        return values
    if kind not in "buif":
        raise InputError(f"expected real numbers, got an array of {array.dtype}")
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise InputError(
            f"expected a 2-D array with one row for each item, got the shape {array.shape}"
        )
    dtype = array.dtype.newbyteorder("=")
    if kind == "f" and dtype.itemsize not in (4, 8):
        dtype = np.dtype(np.float32 if dtype.itemsize < 4 else np.float64)
    return np.require(array, dtype, ["C", "A", "E"])


def is_scalar(value: Any) -> bool:
    """Whether `value` is one item, and could not be a sequence of items."""
    if isinstance(value, (str, bytes, bytearray, AbstractSet)) or getattr(value, "shape", 0) == ():
        return True
    sequence_attributes = ("__iter__", "__getitem__", "__array__")
    return not any(hasattr(value, name) for name in sequence_attributes)


def normalize_value(value: Any) -> Any:
    """The built-in equivalent of one value, or the value itself if it has none."""
    pandas = sys.modules.get("pandas")
    if value is np.ma.masked or pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return None if np.isnat(value) else value
    if isinstance(value, decimal.Decimal):
        is_integer = value.is_finite() and value == value.to_integral_value()
        return int(value) if is_integer else float(value)
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, AbstractSet):
        return frozenset(value)
    if isinstance(value, np.generic) or getattr(value, "shape", 0) == ():
        return value.item()
    if isinstance(value, (str, Mapping)) or is_scalar(value):
        return value
    return normalize_sequence(value)


def format_value(value: Any) -> str:
    """The text of a value that is only for output, as the command would read it from a file."""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def normalize_names(names: Any) -> list[str]:
    """Column names, from one or a sequence of them."""
    is_single = isinstance(names, str) or not isinstance(names, Iterable)
    return [str(name) for name in ([names] if is_single else names)]


def normalize_ids(ids: Any, row_count: int) -> Array:
    """An array of ids, from one id, a collection of them, or a mask."""
    array = np.atleast_1d(list(ids) if isinstance(ids, AbstractSet) else ids)
    if array.ndim == 1 and array.dtype == bool:
        if len(array) != row_count:
            raise InputError(
                f"expected a mask with one element for each of the {row_count} ids assigned so "
                f"far, got {len(array)}"
            )
        array = np.flatnonzero(array)
    if array.ndim != 1 or (array.size and (array.dtype.kind not in "iu" or array.min() < 0)):
        raise InputError("expected ids that are integers >= 0, or a mask")
    return array.astype(np.uintp)
