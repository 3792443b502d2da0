"""Where Numba is switched off or has changed, large fits and predictions give the same on NumPy."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import surefit
from surefit.core import block, design

# The threshold is lowered, which spares the test eight times the rows.
SCRIPT = """
import json, warnings
import numpy as np, polars as pl, scipy.sparse
{}
import surefit
from surefit.core import block, design

warnings.simplefilter("ignore", surefit.FitWarning)
block.TUNED_CELLS = 500_000
design.load_kernels_meanwhile()
random = np.random.default_rng(0)
X = random.normal(size=(60_000, 10))
y = X[:, 0] + random.normal(size=len(X))
weights, sparse = np.arange(len(X)) % 9, scipy.sparse.csr_array(X * (X > 0))
frame = pl.DataFrame(X).with_columns(y=y, g=pl.Series(weights).cast(pl.String) + "th")
found = [
    surefit.LinearRegression().fit(X, y, weights).predict(X),
    surefit.LinearRegression().fit(sparse, y).predict(sparse),
    surefit.LogisticRegression(tol=1e-12).fit(X, y > 0).predict_proba(X)[:, 0],
    surefit.fit(frame, "y").predict(frame)["prediction"].to_numpy(),
]
print(json.dumps([block.has_kernels(), [each[::1000].tolist() for each in found]]))
"""
FAULTS = {
    "switched off": "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'",
    "not importable": "import sys; sys.modules['numba'] = None",
    "a name that is imported": "import numba.core.caching; del numba.core.caching.FunctionCache",
    "a name that the cache uses": "import numba.core.codegen; del numba.core.codegen.CPUCodegen.magic_tuple",
    "a name that compiling uses": "import numba.core.cgutils; del numba.core.cgutils.get_or_insert_function",
}


def outcome(fault, **variables):
    command = [sys.executable, "-c", SCRIPT.format(fault)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def expected():
    compiled, predictions = outcome("")
    assert compiled
    return predictions


@pytest.mark.parametrize("name", FAULTS)
def test_numpy_takes_over(name, expected, tmp_path):
    compiled, predictions = outcome(FAULTS[name], NUMBA_CACHE_DIR=str(tmp_path))
    assert not compiled
    assert_allclose(predictions, expected, atol=1e-7)


def test_working_copies_that_are_too_large_to_keep_are_made_anew(monkeypatch):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60_000, 10)), random.integers(3, size=60_000)
    made, matrix = [], design._matrix
    monkeypatch.setattr(design, "_matrix", lambda *given: made.append(None) or matrix(*given))
    kept, once = surefit.LogisticRegression().fit(X, y), len(made)
    monkeypatch.setattr(design, "KEPT_CELLS", block.LARGE_CELLS)
    assert_allclose(surefit.LogisticRegression().fit(X, y).coef_, kept.coef_, atol=1e-12)
    assert len(made) > 2 * once
