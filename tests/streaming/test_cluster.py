"""On a real cluster of two worker processes."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sales import FEATURES, FITS, assert_same, sales, table_for

import surefit

distributed = pytest.importorskip("distributed")
import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402

from surefit.core.sources import cluster  # noqa: E402
from surefit.core.sources.connection import local_cluster  # noqa: E402

pytestmark = [pytest.mark.filterwarnings("ignore::surefit.FitWarning")]


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as started:
        yield started.scheduler_address


@pytest.fixture
def client(address):
    with distributed.Client(address) as connected:
        connected.wait_for_workers(2)
        yield connected


def partitioned(frame, cuts=None):
    """Empty and uneven, and the first with a row of one class."""
    edges = [0, *(cuts or (1, 1, 40, 900, len(frame))), len(frame)]
    return dd.from_map(lambda start, stop: frame.iloc[start:stop], edges[:-1], edges[1:], meta=frame.iloc[:0])


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "surefit", *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("name", [name for name in FITS if name not in ("firth", "degree auto")])
def test_a_dask_frame_gives_the_same_fit(client, name):
    frame = table_for(name).to_pandas()
    whole, spread = surefit.fit(frame, **FITS[name]), partitioned(frame, cuts=(1, 1, 900))
    assert_same(
        surefit.fit(spread, **FITS[name]).to_dict(),
        whole.to_dict(),
        1e-6 if name in ("lasso", "l2 auto") else 1e-9,
    )
    assert_same(whole.evaluate(spread), whole.evaluate(frame))


def test_a_model_too_large_to_go_with_each_task_is_the_same(client):
    frame = sales(3000).to_pandas().assign(shop=np.arange(3000) % 200)
    options = {"target": "price", "features": ["size", "shop"], "categorical": "shop", "errors": "hc3"}
    many = dd.from_pandas(frame, npartitions=2 * cluster.FAN_IN + 1)
    assert_same(surefit.fit(many, **options).to_dict(), surefit.fit(frame, **options).to_dict())


def test_a_dask_frame_needs_no_client():
    frame = sales().to_pandas()
    assert_same(
        surefit.fit(partitioned(frame), **FITS["binary"]).to_dict(), surefit.fit(frame, **FITS["binary"]).to_dict()
    )


def test_predictions_for_a_dask_frame_keep_its_partitions_and_index(client):
    frame = sales().to_pandas().set_index(np.arange(1200) * 2)
    model = surefit.fit(frame[:1000], **FITS["binary"], missing="fill")
    predictions = model.predict(partitioned(frame), interval=0.9)
    assert predictions.npartitions == 6
    pd.testing.assert_frame_equal(predictions.compute(), model.predict(frame, interval=0.9), check_dtype=False)
    with pytest.raises(surefit.DataError, match=r"row 1161, city .* \('Amiens'\)"):
        model.predict(partitioned(frame.assign(day=frame["day"][0])), strict=True)


@pytest.mark.parametrize("options", [{}, {"degree": 2, "inference": True}, {"class_weight": "balanced"}])
def test_the_estimators_take_dask_arrays(client, options):
    table = sales().sort("grade")
    X, y, weights = table.select("size", "shop").to_numpy(), table["grade"].to_numpy(), table["w"].to_numpy()
    chunked = da.from_array(X, chunks=((5, 0, 200, 995), (1, 1)))
    whole = surefit.LogisticRegression(**options).fit(X, y, weights)
    spread = surefit.LogisticRegression(**options).fit(chunked, da.from_array(y, 500), weights)
    assert_same(spread.model_.to_dict(), whole.model_.to_dict())
    np.testing.assert_allclose(spread.predict_proba(chunked).compute(), whole.predict_proba(X), rtol=1e-9)
    np.testing.assert_array_equal(spread.predict(chunked).compute(), whole.predict(X))


def test_an_estimator_takes_a_dask_frame_of_numbers_and_refuses_a_nan(client):
    frame = sales().to_pandas().dropna(subset="price")
    X, y = partitioned(frame[["size", "shop"]]), partitioned(frame[["price"]])["price"]
    fitted, whole = surefit.LinearRegression().fit(X, y), surefit.LinearRegression().fit(X.compute(), y.compute())
    assert_same(fitted.model_.to_dict(), whole.model_.to_dict())
    assert fitted.score(X, y) == pytest.approx(whole.score(X.compute(), y.compute()))
    with pytest.raises(surefit.DataError, match=f"age is NaN in row {frame['age'].isna().argmax() + 1}"):
        surefit.LinearRegression().fit(partitioned(frame[["age"]]), y)


def test_the_commands_run_on_a_scheduler(address, tmp_path, streaming):
    table = sales()
    table[:900].write_csv(tmp_path / "a.csv")
    table[900:].write_parquet(tmp_path / "b.parquet")
    files, model, there = [tmp_path / "a.csv", tmp_path / "b.parquet"], tmp_path / "m.json", ["--scheduler", address]
    whole = surefit.fit(files, **FITS["binary"])
    with streaming(10_000):
        options = ["--target", "sold", "--features", ",".join(FEATURES), "--report", tmp_path / "page.html"]
        fitted = command("fit", *files, *options, "--json", "--out", model, *there)
        measures = command("evaluate", model, *files, "--json", *there)
        command("predict", model, *files, "--out", tmp_path / "p-*.parquet", *there)
    assert fitted.stderr == measures.stderr == ""
    assert_same(json.loads(fitted.stdout)["coefficients"], whole.to_dict()["coefficients"])
    assert_same(json.loads(measures.stdout), whole.evaluate(files))
    assert len(list(tmp_path.glob("p-*"))) > 5
    assert_frame_equal(pl.read_parquet(tmp_path / "p-*.parquet"), whole.predict(files))
    assert "leave-one-out" in (tmp_path / "page.html").read_text()


def test_a_local_cluster_is_started_and_names_the_first_fault(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.csv").write_text("x,y\n1,2.5\n2,3\n" + ("4,4.2\n" if name == "a" else "4,4,4\n"))
    assert command("fit", tmp_path / "a.csv", "--target", "y", "--scheduler", "local").stdout.startswith("Linear")
    run = command("fit", tmp_path / "*.csv", "--target", "y", "--scheduler", "local")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "b.csv has more cells" in run.stderr


def test_only_summaries_travel(client, monkeypatch):
    random = da.random.default_rng(0)
    X = random.normal(size=(2_000_000, 5), chunks=(250_000, 5))
    y = X[:, 0] + random.logistic(size=2_000_000, chunks=250_000) > 0
    sent, received, dumps, result_of = [], [], cluster.cloudpickle.dumps, cluster.results_of
    monkeypatch.setattr(
        cluster, "cloudpickle", type("Spy", (), {"dumps": lambda value: sent.append(dumps(value)) or sent[-1]})
    )
    monkeypatch.setattr(cluster, "results_of", lambda futures: received.append(result_of(futures)) or received[-1])
    fitted = surefit.LogisticRegression(inference=True).fit(X, y)
    assert max(map(len, sent)) < 200_000
    assert sum(len(each) for results in received for each in results) < X.nbytes / 2
    np.testing.assert_allclose(
        fitted.coef_, surefit.LogisticRegression(inference=True).fit(X.compute(), y.compute()).coef_, rtol=1e-9
    )


@pytest.mark.parametrize("after", [3, 14, 22])
def test_losing_a_worker_in_mid_fit_changes_nothing(client, address, tmp_path, monkeypatch, streaming, after):
    sales().write_csv(path := tmp_path / "sales.csv")
    workers, reductions, submit = client.run(os.getpid), [], cluster.ClusterSource._submit

    def submit_and_kill(self, *arguments):
        futures = submit(self, *arguments)
        reductions.append(None)
        if len(reductions) == after:
            holder = max((held := client.has_what()), key=lambda worker: len(held[worker]))
            os.kill(workers[holder], signal.SIGKILL)
        return futures

    with streaming(10_000):
        undisturbed = surefit.fit(path, scheduler=address, **FITS["binary"])
        monkeypatch.setattr(cluster.ClusterSource, "_submit", submit_and_kill)
        disturbed = surefit.fit(path, scheduler=address, **FITS["binary"])
    assert len(reductions) > after
    assert disturbed.to_dict() == undisturbed.to_dict()
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != set(workers.values())


def test_an_unreachable_scheduler_gets_a_message(tmp_path, monkeypatch):
    sales().write_csv(path := tmp_path / "sales.csv")
    monkeypatch.setattr("surefit.core.sources.connection.CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for wrong in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", "nonsense://"):
            with pytest.raises(surefit.ClusterError, match="No Dask scheduler answers"):
                surefit.fit(path, "price", scheduler=wrong)


def test_a_cluster_without_workers_gets_a_message(tmp_path, monkeypatch):
    sales().write_csv(path := tmp_path / "sales.csv")
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0)
    with local_cluster(0) as empty, pytest.raises(surefit.ClusterError, match="no worker"):
        surefit.fit(path, "price", scheduler=empty.scheduler_address)


def test_a_missing_extra_gets_a_message(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(surefit.ClusterError, match=r"surefit\[dask\]"):
        surefit.fit("sales.csv", "price", scheduler="local")


def test_a_scheduler_is_not_ignored_for_a_frame_in_memory(address):
    with pytest.raises(surefit.OptionError, match="files that the workers can read"):
        surefit.fit(sales(), "price", scheduler=address)
