"""However an array lies in memory, the compiled kernels give the same bits; a broken matrix gets a message."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import surefit
from surefit.arrays import frozen
from surefit.core.block import LARGE_CELLS, Block
from surefit.core.matrix import Units
from surefit.core.storage import Dense, Sparse
from surefit.core.tuned import TunedMatrix, gather
from surefit.families.gaussian import Gaussian
from surefit.response import Response

pytestmark = pytest.mark.usefixtures("kernels")
ROWS, WIDTH = 100_000, 9


def misaligned(values):
    place = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    place[...] = values
    return place


def in_records(values):
    """Strides that are no multiple of the item size."""
    records = np.zeros(values.shape, [("value", values.dtype), ("flag", "u1")])
    records["value"] = values
    return records["value"]


LAYOUTS = [
    np.copy,
    frozen,
    np.asfortranarray,
    misaligned,
    in_records,
    lambda values: np.repeat(values, 2, axis=0)[::2],
    lambda values: np.repeat(values, 3, axis=-1)[..., 1::3],
    lambda values: np.flip(np.flip(values).copy()),
    lambda values: values.astype(values.dtype.newbyteorder()),
]


def laid_out(values, random, kinds=()):
    values = values.astype(random.choice(kinds)) if kinds else values
    return LAYOUTS[random.integers(len(LAYOUTS))](values)


def with_arrays(matrix, **arrays):
    """SciPy's constructor would tidy some of them."""
    changed = sparse.csr_array(matrix, copy=True)
    vars(changed).pop("_has_canonical_format", None)
    vars(changed).update(arrays)
    return changed


@pytest.fixture(scope="module")
def rows():
    """Whole numbers, which every element type holds exactly."""
    random = np.random.default_rng(0)
    X = random.integers(1, 9, (ROWS, WIDTH)) * (random.random((ROWS, WIDTH)) < 0.6) * 1.0
    assert np.count_nonzero(X) > LARGE_CELLS
    signal = (X - X.mean()) @ random.normal(0, 0.2, WIDTH) + random.logistic(size=ROWS)
    return X, {"LinearRegression": signal, "LogisticRegression": 1.0 * (signal > 0)}, random.uniform(0.5, 2, ROWS)


def results(estimator, X, y, weights):
    fitted = getattr(surefit, estimator)().fit(X, y, weights)
    return np.append(fitted.coef_, getattr(fitted, "predict_proba", fitted.predict)(X))


@pytest.mark.parametrize("estimator", ["LinearRegression", "LogisticRegression"])
@pytest.mark.parametrize("compressed", [False, True])
def test_any_layout_gives_the_same_bits(rows, estimator, compressed):
    X, y, weights = sparse.csr_array(rows[0]) if compressed else rows[0], rows[1][estimator], rows[2]
    expected, random = results(estimator, X, y, weights), np.random.default_rng(1)
    for layout in LAYOUTS:
        if compressed:
            indices, indptr = (laid_out(each, random, ["i4", "i8"]) for each in (X.indices, X.indptr))
            form = with_arrays(X, data=layout(X.data), indices=indices, indptr=indptr)
        else:
            form = layout(X.astype(random.choice(["f8", "f4", "i8", "i2"])))
        assert_array_equal(results(estimator, form, laid_out(y, random), laid_out(weights, random)), expected)


def test_one_value_may_stand_for_many(rows):
    X, y = sparse.csr_array(1.0 * (rows[0] > 0)), rows[1]["LinearRegression"]
    form = with_arrays(X, data=np.broadcast_to(1.0, X.nnz))
    expected = results("LinearRegression", X, y, np.full(ROWS, 2.0))
    assert_array_equal(results("LinearRegression", form, y, np.broadcast_to(2.0, ROWS)), expected)
    same_rows = np.broadcast_to(rows[0][0], rows[0].shape)
    fitted = surefit.LinearRegression().fit(rows[0], y)
    assert_array_equal(fitted.predict(same_rows), fitted.predict(same_rows.copy()))


def test_room_after_the_last_entry_is_not_read(rows):
    X, y = sparse.csr_array(rows[0] + 1000 * np.eye(WIDTH)[0]), rows[1]["LinearRegression"]
    form = with_arrays(X, data=np.append(X.data, np.nan), indices=np.append(X.indices, np.int32(-5)))
    assert_array_equal(results("LinearRegression", form, y, None), results("LinearRegression", X, y, None))


@pytest.mark.parametrize("layout", LAYOUTS[2:])
def test_every_argument_of_a_kernel_may_have_any_layout(layout):
    random = np.random.default_rng(0)
    X, stored = random.normal(size=(70, 5)), sparse.random(70, 4, 0.5, "csr", random_state=0)
    y, weights, shift, factor = random.normal(size=70), random.random(70), random.normal(size=5), 2.0 ** np.arange(5)
    theta, form = random.normal(size=(2, 10)), np.cov(random.normal(size=(10, 20)))

    def products(lay):
        entries = Sparse(lay(stored.indptr), lay(stored.indices), lay(stored.data), 4)
        matrix = TunedMatrix(
            Block(Dense.of_array(lay(X)), entries, Response(lay(y), lay(weights))), Units(shift, lay(factor))
        )
        return [
            matrix.times(lay(theta)),
            *matrix.gradient(lay(theta[:1]), Gaussian()),
            matrix.gram(lay(weights), lay(y)),
            *matrix.quadratic([lay(form)]),
            matrix.sums(lay(factor))[1],
            gather(matrix.block.dense, lay(np.arange(0, 70, 3))),
        ]

    for found, expected in zip(products(layout), products(np.copy), strict=True):
        assert_array_equal(found, expected)


def test_an_ordinary_matrix_is_read_in_place(rows, monkeypatch):
    X, seen, scores = sparse.csr_array(rows[0]), [], TunedMatrix.times
    fitted = surefit.LinearRegression().fit(X, rows[1]["LinearRegression"])
    monkeypatch.setattr(TunedMatrix, "times", lambda self, theta: seen.append(self.block) or scores(self, theta))
    fitted.predict(X)
    stored = seen[0].sparse
    assert all(map(np.shares_memory, (stored.starts, stored.columns, stored.values), (X.indptr, X.indices, X.data)))


def changed_at(place, value):
    return lambda values: np.where(np.arange(len(values)) == place % len(values), values.dtype.type(value), values)


@pytest.mark.parametrize("height", [50, ROWS])
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("indices", changed_at(7, WIDTH)),
        ("indices", changed_at(-1, 2**30)),
        ("indices", changed_at(7, -1)),
        ("indices", lambda values: values[:-1]),
        ("indices", lambda values: values + 0.5),
        ("indptr", changed_at(0, -3)),
        ("indptr", changed_at(7, 2**30)),
        ("indptr", changed_at(-1, 2**30)),
        ("indptr", lambda values: values[:-1]),
        ("data", lambda values: values[:-1]),
    ],
)
def test_a_broken_matrix_is_refused(rows, height, name, spoil):
    X, y = sparse.csr_array(rows[0][:height]), rows[1]["LinearRegression"][:height]
    broken = with_arrays(X, **{name: spoil(getattr(X, name))})
    with pytest.raises(surefit.DataError, match=f"not a valid CSR matrix.*{name}"):
        surefit.LinearRegression().fit(broken, y)
    with pytest.raises(surefit.DataError, match=f"not a valid CSR matrix.*{name}"):
        surefit.LinearRegression().fit(X, y).predict(broken)
