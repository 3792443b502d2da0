"""BLAS has one thread during any fit and its own number afterwards, and the default count heeds its surroundings."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from engine.reference import fit, make, theta_of
from threadpoolctl import ThreadpoolController, threadpool_limits

from surefit.core.sources.source import Source
from surefit.core.sources.threads import computing, thread_count


def blas_threads():
    return {each["num_threads"] for each in ThreadpoolController().select(user_api="blas").info()}


def on_another_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.fixture
def two():
    """This thread holds BLAS at two threads, and so threadpoolctl ignores every other thread's limit."""
    with computing():
        pass
    with threadpool_limits(2, "blas"):
        if on_another_thread(blas_threads) != {2}:
            pytest.skip("this BLAS has no limit that all threads share")
        yield


def test_a_fit_on_another_thread_gives_the_same_bytes(two):
    X, y = make("binary", 1500, 300)

    def work():
        return theta_of(fit("binary", X, y, l2=1.0)).tobytes()

    assert work() == on_another_thread(work)
    assert on_another_thread(computing()(blas_threads)) == {1}
    assert blas_threads() == {2}


def test_the_last_of_overlapping_fits_puts_blas_back(two):
    began, first_ended = threading.Event(), threading.Event()

    @computing()
    def second():
        began.set()
        first_ended.wait()
        return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with computing():
            during = pool.submit(second)
            began.wait()
        first_ended.set()
    assert (during.result(), blas_threads()) == ({1}, {2})


def test_other_threads_can_set_limits_after_a_fit(two):
    with computing():
        pass
    assert on_another_thread(threadpool_limits.wrap(3, "blas")(blas_threads)) == {3}


def last_line(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_a_limit_that_holds_for_one_thread_is_set_on_each(monkeypatch):
    from surefit.core.sources import blas

    class PerThread(threading.local):
        user_api, internal_api, num_threads = "blas", "mkl", 8

        def set_num_threads(self, count):
            self.num_threads = count

        def info(self):
            return {"user_api": self.user_api, "internal_api": self.internal_api}

    library, both = PerThread(), threading.Barrier(2, timeout=60)
    found = ThreadpoolController._from_controllers([library])
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: found)
    monkeypatch.setattr(blas, "_libraries", blas._libraries.__wrapped__)
    with computing(2):
        assert Source.of("ab").each(lambda _: (both.wait(), library.num_threads)[1]) == [1, 1]
        assert on_another_thread(lambda: (computing()(lambda: library.num_threads)(), library.num_threads)) == (1, 8)
    assert library.num_threads == 8


@pytest.mark.parametrize(("value", "most"), [("1", 1), (" 1,4", 1), ("999", 999), ("", 999), ("0", 999), ("x", 999)])
def test_omp_num_threads_caps_the_default_alone(monkeypatch, value, most):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = thread_count()
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count() == min(cores, most)
    assert computing(5)(thread_count)() == 5


def test_a_containers_quota_caps_the_default():
    quota = "from joblib.externals.loky.backend import context; context._cpu_count_cgroup = lambda _: 1"
    assert last_line(f"{quota}; from surefit.core.sources.threads import thread_count; print(thread_count())") == "1"


def test_a_small_fit_does_not_wait_for_the_cores_to_be_counted():
    work = "rows = {'a': [1, 2, 4, 3, 7, 5], 'b': [1, 0, 0, 1, 0, 1], 'y': [1, 3, 2, 5, 4, 7]}"
    work += "; surefit.fit(rows, 'y', folds=2, l2='auto').predict(rows)"
    assert last_line(f"import sys, surefit; {work}; print('joblib' in sys.modules)") == "False"
