"""A command that is stopped leaves no file that looks complete and no temporary one, and a fault is never silent."""

import errno
import os
import signal
import subprocess
import sys
import threading

import polars as pl
import pytest
from in_process import exit_status
from sales import FITS, sales

import surefit
from surefit.core.sources.source import Source
from surefit.output import write_table

pytestmark = [
    pytest.mark.filterwarnings("ignore::surefit.FitWarning"),
    pytest.mark.skipif(os.name != "posix", reason="a process cannot answer SIGTERM here"),
]

# Runs the command, which signals itself at one call of a function.
SIGNALLED = """
import itertools, os, pkgutil, signal, sys
from surefit.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sent, (owner, name), number = int(sys.argv.pop()), sys.argv.pop().rsplit(".", 1), int(sys.argv.pop())
owner, calls = pkgutil.resolve_name(owner), itertools.count(1)
original = getattr(owner, name)

def interposed(*arguments, **more):
    if next(calls) == number:
        os.kill(os.getpid(), sent)
    return original(*arguments, **more)

setattr(owner, name, interposed)
main()
"""
INPUTS = ["model.json", "sales.csv", "temporary"]


@pytest.fixture
def left(tmp_path, monkeypatch, streaming):
    """Works in a folder with a streamed table and its model, and lists all that lies there."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    sales().write_csv("sales.csv")
    surefit.fit(sales(), **FITS["linear"]).save("model.json")
    with streaming():
        yield lambda: sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*"))


def signalled(words, function, number, sent):
    command = [sys.executable, "-c", SIGNALLED, *words.split(), str(number), function, str(int(sent))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done.returncode


@pytest.mark.parametrize(
    ("words", "function", "number", "sent"),
    [
        ("predict model.json sales.csv --out p-*.csv", "os.fsync", 3, signal.SIGINT),
        ("predict model.json sales.csv --out p-*.parquet", "os.fsync", 3, signal.SIGTERM),
        ("predict model.json sales.csv --out p.csv", "os.fsync", 1, signal.SIGHUP),
        (
            "predict model.json sales.csv --out p.parquet",
            "pyarrow.parquet.ParquetWriter.write_table",
            1,
            signal.SIGTERM,
        ),
        ("fit sales.csv --formula price~size --out new.json", "os.fsync", 1, signal.SIGTERM),
        ("evaluate model.json sales.csv --report page.html", "os.fsync", 1, signal.SIGTERM),
    ],
)
def test_a_signal_leaves_nothing(left, words, function, number, sent):
    assert (signalled(words, function, number, sent), left()) == (128 + sent, INPUTS)


@pytest.mark.parametrize(
    ("function", "number"),
    [("distributed.Nanny.instantiate", 1), ("surefit.core.sources.cluster.results_of", 3), ("os.rename", 1)],
    ids=["starting", "reading", "writing"],
)
def test_a_signal_leaves_nothing_of_a_local_cluster(left, function, number):
    pytest.importorskip("distributed")
    words = "predict model.json sales.csv --out p-*.csv --scheduler local"
    assert (signalled(words, function, number, signal.SIGTERM), left()) == (143, INPUTS)


def test_a_local_cluster_leaves_no_scratch_and_no_limit_on_threads(left, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("tempfile.tempdir", os.environ["TMPDIR"])
    surefit.load("model.json").predict("sales.csv", out="p-*.csv", scheduler="local")
    assert "OMP_NUM_THREADS" not in os.environ
    assert "p-0.csv" in left()
    assert [name for name in left() if not name.startswith("p-")] == INPUTS


def test_a_parquet_file_is_not_finished_before_a_signal_is_answered(tmp_path):
    main, made = threading.get_ident(), []

    def part(number):
        made.append(number)
        if number == 3:
            signal.pthread_kill(main, signal.SIGUSR1)
            answered.wait(10)
        return pl.DataFrame({"a": [number]})

    def stop(*_):
        answered.set()
        raise KeyboardInterrupt

    answered = threading.Event()
    before = signal.signal(signal.SIGUSR1, stop)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_table(Source.of(range(50_000)).map(part), tmp_path / "p.parquet")
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (len(made) < 50_000, list(tmp_path.iterdir())) == (True, [])


def failing_at(number, original, error):
    calls = iter(range(1, 10**9))

    def interposed(*arguments):
        if next(calls) == number:
            raise error
        return original(*arguments)

    return interposed


@pytest.mark.parametrize("function", ["fsync", "rename"])
def test_a_part_that_fails_takes_the_others_with_it(left, monkeypatch, function):
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(os, function, failing_at(3, getattr(os, function), full))
    with pytest.raises(surefit.OutputError, match=r"Cannot write [^.]*p-\d+\.csv: No space"):
        surefit.load("model.json").predict("sales.csv", out="p-*.csv")
    assert left() == INPUTS


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (EOFError("Ran out of input"), "ended too soon (Ran out of input)"),
        (PermissionError(errno.EACCES, "Permission denied", "fonts.json"), "fonts.json: Permission denied"),
    ],
)
def test_a_fault_is_not_taken_for_another(left, monkeypatch, capsys, error, cause):
    monkeypatch.setattr("surefit.api.load", failing_at(1, None, error))
    handler = signal.getsignal(signal.SIGTERM)
    assert exit_status(monkeypatch, "show model.json") == 2
    assert cause in capsys.readouterr().err
    assert signal.getsignal(signal.SIGTERM) == handler
