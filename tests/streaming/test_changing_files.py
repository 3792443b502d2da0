"""A file that changes while it is read gets one message, and never a mixed result or a crash."""

import gzip
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from sales import FITS, sales

import surefit
from surefit.tables.files import columnar, content, delimited, readers, stretches

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")

WRITERS = {"csv": pl.DataFrame.write_csv, "parquet": pl.DataFrame.write_parquet, "arrow": pl.DataFrame.write_ipc}
# The step, in the reading of each format, before which the file changes.
MOMENTS = {"csv": (stretches.Stretch, "read"), "parquet": (columnar.Columnar, "sheet")}
MOMENTS["arrow"] = MOMENTS["parquet"]


def replaced(path):
    WRITERS[path.suffix[1:]](sales().reverse(), other := path.with_name("other"))
    # A file's times are coarse, and the first version may have been written within the same tick.
    os.utime(other, (0, path.stat().st_mtime + 2))
    other.replace(path)


def rewritten_in_disguise(path):
    """In place, with the same size and modification time."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        with path.open("r+b") as file:
            file.seek(before.st_size // 2)
            file.write(b"7")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncated(path):
    os.truncate(path, 100)


def deleted(path):
    path.unlink()


def before_call(monkeypatch, owner, name, number, action):
    original, calls = getattr(owner, name), iter(range(1, 10**9))

    def interposed(*arguments, **more):
        if next(calls) == number:
            action()
        return original(*arguments, **more)

    monkeypatch.setattr(owner, name, interposed)


def refused(path):
    return pytest.raises(
        surefit.DataError, match=rf"{path.name} was (changed or replaced|lost .*) while it was being read"
    )


@pytest.fixture(scope="module")
def model():
    return surefit.fit(sales(), **FITS["binary"])


@pytest.mark.parametrize("change", [replaced, rewritten_in_disguise, truncated, deleted])
@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("job", ["fit", "predict", "evaluate"])
def test_a_streamed_file(tmp_path, monkeypatch, streaming, model, job, kind, change):
    WRITERS[kind](sales(), path := tmp_path / f"sales.{kind}")
    before_call(monkeypatch, *MOMENTS[kind], 4, lambda: change(path))
    with streaming(), refused(path):
        surefit.fit(path, **FITS["binary"]) if job == "fit" else getattr(model, job)(path)


@pytest.mark.parametrize("change", [replaced, truncated, deleted])
@pytest.mark.parametrize(
    ("kind", "owner", "name"), [("csv", delimited, "read_rows"), ("parquet", columnar, "arrow_sheet")]
)
def test_a_large_file_that_is_read_whole(tmp_path, monkeypatch, kind, owner, name, change):
    WRITERS[kind](sales(), path := tmp_path / f"sales.{kind}")
    before_call(monkeypatch, owner, name, 1, lambda: change(path))
    with refused(path):
        surefit.fit(path, **FITS["binary"])


def test_a_large_gzip_file(tmp_path, monkeypatch):
    (path := tmp_path / "sales.csv.gz").write_bytes(gzip.compress(sales().write_csv().encode()))
    before_call(monkeypatch, content, "spooled", 1, lambda: truncated(path))
    with refused(path):
        surefit.fit(path, **FITS["binary"])


def test_a_file_that_waits_its_turn(tmp_path, monkeypatch):
    for name in "ab":
        sales().write_csv(path := tmp_path / f"{name}.csv")
    before_call(monkeypatch, readers, "read_delimited", 1, lambda: replaced(path))
    with refused(path):
        surefit.fit(tmp_path / "*.csv", **FITS["binary"])


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_on_a_clusters_workers(tmp_path, monkeypatch, streaming, kind):
    pytest.importorskip("distributed")
    from surefit.core.sources.cluster import ClusterSource

    WRITERS[kind](sales(), path := tmp_path / f"sales.{kind}")
    before_call(monkeypatch, ClusterSource, "_submit", 2, lambda: replaced(path))
    with streaming(10_000), refused(path):
        surefit.fit(path, scheduler="local", threads=1, **FITS["binary"])


def test_another_machine_may_hold_a_faithful_copy(tmp_path):
    (path := tmp_path / "a.csv").write_text("x\n1\n")
    stored = replace(content.open_file(path).data, machine="elsewhere")
    (copy := tmp_path / "b.csv").write_text("x\n1\n")
    os.utime(copy, (0, int(stored.status.st_mtime)))
    copy.replace(path)
    assert stored[:] == b"x\n1\n"
    os.utime(path, (0, 0))
    with pytest.raises(surefit.DataError, match="does not see the same file"):
        stored[:]


@pytest.mark.skipif(sys.platform != "linux", reason="a process's mappings are found under /proc")
@pytest.mark.parametrize("limit", ["400", "4"], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", WRITERS)
def test_no_input_is_ever_mapped(tmp_path, kind, limit):
    """A mapping is what turns a truncation, at any moment, into a bus error."""
    WRITERS[kind](
        sales(150_000).select("size", "age", "price", more=pl.col("size") ** 2), path := tmp_path / f"t.{kind}"
    )
    assert path.stat().st_size > 2**22
    command = [sys.executable, "-m", "surefit", "fit", path, "--formula", "price ~ size", "--no-inference"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"SUREFIT_STREAM_MB": limit}) as process:
        mapped = False
        while process.poll() is None:
            with suppress(ProcessLookupError):
                mapped |= str(path) in Path(f"/proc/{process.pid}/maps").read_text()
            time.sleep(0.001)  # Reading so large a file takes several times as long.
    assert (mapped, process.returncode) == (False, 0)
