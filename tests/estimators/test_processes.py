"""Threads, forked children, and what a small fit imports."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from engine.reference import KINDS, LARGE, SMALL, fit, make, theta_of
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

FORKING = """
import multiprocessing, sys
import numpy as np, pandas as pd, surefit

rng = np.random.default_rng(0)
cases = []
for rows in (300, 100_000):
    X, y = rng.normal(size=(rows, 5)), rng.integers(2, size=rows)
    if sys.argv[1] == "frames":
        X = pd.DataFrame(X).add_prefix("c").assign(g=pd.Categorical(rng.choice(list("uvw"), rows)))
        X["text"] = rng.choice(["red", "green"], rows)
    cases.append((X, y))

def work(index):
    X, y = cases[index]
    return surefit.LogisticRegression(threads=2).fit(X, y).predict_proba(X)[:20].tolist()

expected = [work(0), work(1)]
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(work, [0, 1]).get(30) == expected)
"""

# Every column of `holders`, in a child whose parent started polars' threads without surefit's knowledge.
EVERY_COLUMN = """
import multiprocessing, sys, warnings
sys.path.insert(0, sys.argv[1])
import numpy as np, polars as pl
from holders import COLUMNS, PANDAS, draw

def outcomes(_):
    import surefit
    warnings.simplefilter("ignore")
    found = {}
    for rows in (40, 2500):
        for name in COLUMNS:
            values, y = draw(name, rows, seed=rows)
            for holder, hold in PANDAS.items():
                X = hold(name, values)
                try:
                    fitted = surefit.LinearRegression().fit(X, y)
                    found[name, holder, rows] = [*fitted.predict(X)[:9], *fitted.predict(X[:1])]
                except surefit.DataError as error:
                    found[name, holder, rows] = str(error)
    return found

pl.LazyFrame({"a": np.arange(100_000) % 7}).sort("a").group_by("a").len().collect()
with multiprocessing.get_context("fork").Pool(1) as pool:
    (child,) = pool.map_async(outcomes, [0]).get(200)
differing = {case: child[case] for case, expected in outcomes(0).items() if child[case] != expected}
assert all("forked after polars was used" in message for message in differing.values()), differing
print(sorted({name for name, _, _ in differing}))
"""

TABLE_IN_A_CHILD = """
import multiprocessing, warnings
import numpy as np, pandas as pd, surefit

X = pd.DataFrame({"text": ["red", "Store 12", "A1"] * 1000, "sold": pd.date_range("2024", periods=3000)})
X, y = X.assign(level=X["text"][::-1].astype("category").array, flag=[True, None] * 1500), np.arange(3000) % 7 / 3

def work(_):
    try:
        return type(surefit.fit(X.assign(y=y), target="y")).__name__
    except surefit.DataError as error:
        return "refused" if "forked after polars was used" in str(error) else error

def in_a_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map_async(work, [0]).get(100)[0]

surefit.LinearRegression().fit(X, y).predict(X)
print(in_a_child(), work(0), in_a_child())
"""

IMPORTS = """
import sys
{}
print(sorted({{"numba", "sklearn"}} & set(sys.modules)))
"""


def last_line(script, *arguments):
    # As in a user's process, BLAS has started threads, which a fork does not copy.
    command, variables = [sys.executable, "-c", script, *arguments], os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.filterwarnings("ignore")
def test_fits_in_threads_equal_fits_in_turn_and_leave_blas_as_it_was():
    def work(case):
        return theta_of(fit(case[0], *make(*case), threads=3))

    cases = [(kind, rows) for kind in KINDS for rows in (LARGE, SMALL)]
    expected = list(map(work, cases))
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        for got, wanted in zip(pool.map(work, cases * 2), expected * 2, strict=True):
            assert_array_equal(got, wanted)
        assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.parametrize("data", ["arrays", "frames"])
def test_a_child_forked_after_a_fit_gets_the_same_answer(data):
    assert last_line(FORKING, data) == "True"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_types_a_pandas_column_as_its_parent_does_or_refuses_it():
    assert last_line(EVERY_COLUMN, str(Path(__file__).parents[1])) == "['date text', 'number text', 'padded text']"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_an_estimator_on_pandas_leaves_its_children_free_to_read_tables():
    assert last_line(TABLE_IN_A_CHILD) == "Model Model refused"


def test_a_small_fit_by_an_estimator_imports_no_compiler():
    work = "import surefit; X = [[1], [2], [3], [4]]; surefit.LogisticRegression().fit(X, [0, 1, 0, 1]).predict(X)"
    assert last_line(IMPORTS.format(work)) == "['sklearn']"


def test_the_command_imports_neither_the_compiler_nor_scikit_learn(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,g,y\n" + "".join(f"{n % 7 / 2},{'uv'[n % 2]},{int(n % 3 == 0)}\n" for n in range(40)))
    work = "from surefit.cli import main\ntry: main()\nexcept SystemExit as stop: assert not stop.code"
    assert last_line(IMPORTS.format(work), "fit", str(path), "--target", "y") == "[]"
