"""A failure leaves the previous file whole, and an input is never overwritten."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

WRITERS = [
    "fit homes.csv --target price --out old.json",
    *(f"predict model.json homes.csv --out old.{suffix}" for suffix in ("csv", "parquet", "xlsx")),
]
SUREFIT = [sys.executable, "-m", "surefit"]


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def with_old_output(command):
    Path(command.split()[-1]).write_text("earlier work")
    return folder()


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize("command", WRITERS)
def test_success_replaces_the_file_and_leaves_no_other(run, priced, command):
    before = with_old_output(command)
    assert run(command).status == 0
    assert [name for name, content in folder().items() if content != before.get(name)] == command.split()[-1:]


@pytest.mark.parametrize("command", WRITERS)
def test_an_error_in_the_data(run, homes, priced, command):
    homes.with_columns(area=pl.lit("inf")).write_csv("homes.csv")
    before = with_old_output(command)
    assert "infinite" in run(command).refusal
    assert folder() == before


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk(run, priced, monkeypatch, command):
    before = with_old_output(command)
    monkeypatch.setattr(os, "fsync", raising(OSError(errno.ENOSPC, "No space left on device")))
    assert "No space left" in run(command).refusal
    assert folder() == before


@pytest.mark.parametrize("command", WRITERS)
def test_ctrl_c(run, priced, monkeypatch, command):
    before = with_old_output(command)
    monkeypatch.setattr(os, "fsync", raising(KeyboardInterrupt()))
    outcome = run(command)
    assert (outcome.status, outcome.err.strip()) == (130, "")
    assert folder() == before


def test_a_real_write_that_fails_halfway(priced):
    resource = pytest.importorskip("resource")
    before = with_old_output(WRITERS[1])
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (1000, 1000))"
    script = f"{limit}; from surefit.cli import main; main()"
    done = subprocess.run([sys.executable, "-B", "-c", script, *WRITERS[1].split()], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("surefit: Cannot write old.csv")
    assert folder() == before


@pytest.mark.parametrize(
    "command",
    [
        "fit homes.csv --target price --out ./homes.csv",
        "fit hom*.csv --target price --out homes.csv",
        "fit homes.csv --target price --out link.csv",
        "fit homes.csv --target price --test copy.csv --out copy.csv",
        "predict model.json homes.csv --out homes.csv",
        "predict model.json homes.csv --out model.json",
    ],
)
def test_an_output_that_is_also_an_input(run, homes, priced, command):
    homes.write_csv("copy.csv")
    Path("link.csv").symlink_to("homes.csv")
    before = folder()
    assert "also an input" in run(command).refusal
    assert folder() == before


@pytest.mark.parametrize("command", ["predict model.json homes.csv", "show model.json"])
def test_a_closed_pipe_ends_quietly(priced, command):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        done = subprocess.run([*SUREFIT, *command.split()], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")
