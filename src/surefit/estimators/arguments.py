"""X, y and sample_weight as scikit-learn's users pass them, without copying X."""

from operator import is_
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d, validate_data

from surefit import tables
from surefit.arrays import Array, Floats, Integers, frozen, packed
from surefit.core.block import Shape
from surefit.core.storage import Sparse
from surefit.errors import DataError, SurefitError


class as_our_errors:
    """Within this, a ValueError of scikit-learn's or NumPy's becomes a `DataError`."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ValueError) and not isinstance(error, SurefitError):
            raise DataError(str(error)) from error


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and (hasattr(X, "columns") or isinstance(X, dict)) and not issparse(X)


def check_features(estimator: Any, X: Any, reset: bool) -> Any:
    if is_plain(X) and reset:
        # All that `validate_data` would do for an array, in a hundredth of its time.
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        return X
    return validate_data(estimator, check_matrix(X, estimator), reset=reset, skip_check_array=True)


def is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"


def check_matrix(X: Any, estimator: Any = None) -> Any:
    """A frame as it is, a 2-D numeric array, or a CSR matrix that stores no cell twice.

    Values that are not finite are left for the engine, which finds them in a pass that it makes anyway.
    """
    if isinstance(X, dict) and is_frame(X):
        return tables.frame_of(X)
    if not (is_plain(X) or is_frame(X)):
        if np.ma.is_masked(X):
            raise DataError("X has masked values. Fill or drop them, or pass a data frame to have them filled.")
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, estimator=estimator, input_name="X")
    if issparse(X):
        X = _checked_csr(X)
        X = X if X.dtype in (np.float64, np.float32) else X.astype(np.float64)
        if not X.has_canonical_format and _may_repeat(X):
            X = X.copy()
            X.sum_duplicates()
    return X


def _checked_csr(matrix: Any) -> Any:
    """A user's CSR matrix, safe for compiled code to follow. It is copied only if its arrays are not `packed`.

    SciPy does not look at the indices when it builds a matrix. Its `check_format` does, but it alters the matrix
    and reads them twice.
    """
    given = matrix.data, matrix.indices, matrix.indptr
    values, columns, starts = map(packed, given)
    height, width = matrix.shape
    fault = None
    if columns.dtype.kind != "i" or starts.dtype.kind != "i":
        fault = "indices and indptr must hold signed integers"
    elif starts.shape != (height + 1,) or starts[0] != 0 or (starts[1:] < starts[:-1]).any():
        fault = f"indptr must hold {height + 1:,} positions that start at 0 and never fall"
    elif values.shape != columns.shape or columns.ndim != 1 or len(columns) < starts[-1]:
        fault = f"data and indices must each hold the {starts[-1]:,} entries that indptr counts"
    elif _has_strays(columns[: starts[-1]], width):
        fault = f"indices must lie between 0 and {width - 1:,}"
    if fault:
        raise DataError(f"X is not a valid CSR matrix: its {fault}. Build it again.")
    if len(columns) == starts[-1] and all(map(is_, (values, columns, starts), given)):
        return matrix
    return type(matrix)((values, columns, starts), matrix.shape)


def _has_strays(columns: Integers, width: int) -> bool:
    """Read as unsigned, a negative number exceeds every other, so one pass checks both ends."""
    return int(columns.view(f"u{columns.itemsize}").max(initial=0)) >= min(width, 2 ** (8 * columns.itemsize - 1))


def _may_repeat(matrix: Any) -> bool:
    """Sorting a large matrix's entries takes a copy and ten times as long as looking."""
    if not Shape(matrix.shape[0], 0, matrix.shape[1], matrix.nnz).tuned:
        return True
    from surefit.core.tuned import has_repeats

    return has_repeats(Sparse.of_csr(matrix))


def numeric_columns(frame: Any) -> list[Array] | None:
    """The frame's columns in place, if all of them are plain numbers and none holds dates such as 20240131."""
    if hasattr(frame, "iloc") and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes):
        named = [(name, column.to_numpy()) for name, column in frame.items()]
    elif hasattr(frame, "get_columns") and all(dtype.is_float() or dtype.is_integer() for dtype in frame.dtypes):
        named = [(column.name, column.to_numpy()) for column in frame.get_columns()]
    else:
        return None
    return (
        None
        if any(tables.is_compact_dates(str(name), values) for name, values in named)
        else [each for _, each in named]
    )


def check_target(y: Any, X: Any, estimator: str) -> Array:
    if y is None:
        raise DataError(f"{estimator} requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        y = column_or_1d(y, warn=True)
    if len(y) != X.shape[0]:
        check_consistent_length(X, y)
    if not len(y):
        raise DataError("There are no rows to fit.")
    return y


def number_classes(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's number among them."""
    if y.dtype.kind in "biuf":
        # Most targets are a few small whole numbers, which need no sorting.
        low, high = y.item(y.argmin()), y.item(y.argmax())
        if 0 <= high - low < 256 and low % 1 == 0:
            offsets = (y - y.dtype.type(low) if low else y).astype(np.uint8)
            if y.dtype.kind != "f" or np.array_equal(offsets + float(low), y):
                present = (
                    np.arange(high - low + 1, dtype=int) if high - low < 2 else np.flatnonzero(np.bincount(offsets))
                )
                if len(present) <= high - low:
                    offsets = np.searchsorted(present, np.arange(256)).astype(np.uint8)[offsets]
                return (present + low).astype(y.dtype), offsets
    if y.dtype == object and (absent := [row for row, label in enumerate(y) if _is_missing(label)]):
        raise DataError(f"The target is missing in row {absent[0] + 1:,}. Drop such rows.")
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def class_weights(given: Any, classes: Array, totals: Array) -> Floats:
    """Return each class's weight under `class_weight`. Those that are "balanced" even out the classes' `totals`."""
    if given == "balanced":
        return np.divide(totals.mean(), totals, out=np.zeros(len(totals)), where=totals > 0)
    return compute_class_weight(given, classes=classes, y=classes)


def _is_missing(label: Any) -> bool:
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>", "NaT")


def check_by_row(given: Any, rows: int, name: str) -> Floats | None:
    """Return a finite number for each row, from as many or from one for all."""
    if given is None:
        return None
    values = np.full(rows, given) if np.isscalar(given) else given
    values = check_array(values, ensure_2d=False, dtype=np.float64, order="C", input_name=name)
    if values.shape != (rows,):
        raise DataError(f"{name} has the shape {values.shape}, but there are {rows:,} rows.")
    return frozen(values)


def check_weights(sample_weight: Any, rows: int) -> Floats | None:
    weights = check_by_row(sample_weight, rows, "sample_weight")
    if weights is not None and weights.min() < 0:
        raise DataError(f"sample_weight is negative in row {int(weights.argmin()) + 1:,}. Weights are 0 or more.")
    return weights
