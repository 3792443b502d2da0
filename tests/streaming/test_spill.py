"""The temporary copy: its size, its removal, and the memory that it saves."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from sales import sales

import surefit
from surefit.core.sources.spill import SpilledSource
from surefit.tables.files import delimited

pytestmark = [
    pytest.mark.filterwarnings("ignore::surefit.FitWarning"),
    pytest.mark.skipif(sys.platform != "linux", reason="open files are found under /proc"),
]


def open_in(folder, pid="self"):
    """The size of each file that a process has open there, named or not."""
    sizes = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if str(link.readlink()).startswith(str(folder)):
                sizes[link.stat().st_ino] = link.stat().st_size
        except OSError:
            continue
    return list(sizes.values())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (made := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(made))
    monkeypatch.setenv("TMPDIR", str(made))
    return made


def start(*arguments, limit=None, **how):
    def apply_limit():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if limit:
            resource.setrlimit(limit[0], (limit[1], limit[1]))

    command = [sys.executable, "-m", "surefit", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=apply_limit, **how)


def test_what_is_on_disk_already_is_not_written_again(folder):
    arrays = np.random.default_rng(0).random((4, 100_000))
    first = SpilledSource.of(list(arrays)).keep()
    second = first.map(lambda array: (array[10:], array[:100] * 2)).keep()
    assert sum(open_in(folder)) < 1.05 * arrays.nbytes
    del first
    for (tail, doubled), array in zip(second, arrays, strict=True):
        np.testing.assert_array_equal(np.append(doubled[:10] / 2, tail), array)
    del second, tail, doubled
    # A worker thread may take a moment to let go of its last block.
    for _ in range(100):
        time.sleep(0.01 * len(open_in(folder)))
    assert open_in(folder) == []


def test_text_is_parsed_once_and_nothing_is_left_open(tmp_path, folder, streaming, monkeypatch):
    sales().write_csv(path := tmp_path / "sales.csv")
    parsed, parse = [], delimited._read_regular
    monkeypatch.setattr(
        delimited, "_read_regular", lambda text, *rest: parsed.append(len(text.data)) or parse(text, *rest)
    )
    with streaming():
        surefit.fit(path, "sold", folds=3)
    assert sum(parsed) == path.stat().st_size - len(",".join(sales().columns)) - 1
    assert open_in(folder) == list(folder.iterdir()) == []


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_fit_leaves_nothing(tmp_path, folder, streaming, sent, status):
    sales(30_000).write_csv(path := tmp_path / "sales.csv")
    with streaming():
        process = start("fit", path, "--target", "grade", "--folds", 100)
    while not any(open_in(folder, process.pid)) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(sent)
    assert (process.communicate()[1].strip(), process.returncode, list(folder.iterdir())) == (b"", status, [])


@pytest.mark.parametrize("piped", [False, True])
def test_a_disk_that_takes_no_more_gets_one_message(tmp_path, folder, streaming, piped):
    sales().write_csv(path := tmp_path / "sales.csv")
    with streaming():
        limit = (resource.RLIMIT_FSIZE, 50_000)
        process = start("fit", "-" if piped else path, "--target", "sold", limit=limit, stdin=subprocess.PIPE)
    output, message = process.communicate(path.read_bytes() * piped)
    assert (process.returncode, output, message.count(b"\n")) == (2, b"", 1)
    assert str(folder).encode() in message and b"TMPDIR" in message


def test_a_table_from_a_pipe_is_streamed(tmp_path, folder, streaming):
    with streaming():
        process = start("fit", "-", "--target", "sold", stdin=subprocess.PIPE)
    assert process.communicate(sales().write_csv().encode())[0].decode() == f"{surefit.fit(sales(), 'sold')}\n"


def test_data_larger_than_a_memory_cap_is_fitted(tmp_path, folder):
    random, cap = np.random.default_rng(0), 1_200_000_000
    X = random.integers(0, 4, (500_000, 20)).astype(np.float64)
    table = pl.DataFrame(X).with_columns(y=X.sum(axis=1) + random.integers(0, 2, len(X)))
    table.write_parquet(path := tmp_path / "part.parquet")
    assert 16 * X.nbytes > cap
    # Each thread has buffers of its own.
    variables = os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    options = ["--target", "y", "--threads", 2, "--no-inference", "--out", tmp_path / "model.json"]
    process = start("fit", *[path] * 16, *options, limit=(resource.RLIMIT_DATA, cap), env=variables)
    assert process.communicate()[1] == b""
    found, expected = surefit.load(tmp_path / "model.json").result, surefit.fit(table, "y", inference=False).result
    assert found.facts.rows.used == 8_000_000
    np.testing.assert_allclose(found.estimates.estimate, expected.estimates.estimate, rtol=1e-9)


@pytest.mark.parametrize("name", ["p.csv", "p.parquet", "p-*.csv", "p-*.parquet"])
def test_predictions_are_written_part_by_part(tmp_path, streaming, name):
    sales().write_parquet(path := tmp_path / "sales.parquet")
    model = surefit.fit(path, "sold")
    with streaming():
        model.predict(path, out=tmp_path / name)
    written = pl.read_csv(tmp_path / name) if name.endswith("csv") else pl.read_parquet(tmp_path / name)
    assert written["order_id"].equals(sales()["order_id"])
    np.testing.assert_allclose(written["p_yes"], model.predict(path)["p_yes"], rtol=1e-12)


def test_numbered_files_never_mix_with_earlier_ones(tmp_path):
    (tmp_path / "p-7.csv").write_text("earlier")
    with pytest.raises(surefit.OutputError, match=r"p-7\.csv matches"):
        surefit.fit(sales(), "sold").predict(sales(), out=tmp_path / "p-*.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["p-7.csv"]


def test_a_full_disk_under_parquet_predictions_is_named(tmp_path):
    (tmp_path / "p.parquet").symlink_to("/dev/full")
    with pytest.raises(surefit.OutputError, match="No space left"):
        surefit.fit(sales(), "sold").predict(sales(), out=tmp_path / "p.parquet")


def test_a_local_cluster_listens_only_on_loopback():
    pytest.importorskip("distributed")
    from surefit.core.sources.connection import connected

    with connected("local"):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in family for each in process.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
