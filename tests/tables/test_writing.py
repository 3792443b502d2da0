"""Writing results, and losing nothing."""

import errno
import io
import os
import sys
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from whole_tables import read_table, write_table

from surefit.errors import OutputError
from surefit.notes import printable
from surefit.output import atomic_output, check_output, check_table_path

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and /dev")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".XLSX"])
def test_results_round_trip_exactly(tmp_path, contents, suffix):
    columns = {"p": [0.1 + 0.2, -2.467579001990986e-19, None], "城市": ["北京", "a,\tb", "c"]}
    write_table(pl.DataFrame(columns), path := tmp_path / f"out{suffix}")
    assert contents(read_table(path)) == columns


def test_text_never_becomes_a_formula(tmp_path, capsys):
    cells = ["=1+1", "@cmd", "-2+3", " +A1", "-1", "-", ""]
    frame = pl.DataFrame({"=h": cells, "n": [-1.5] * 7})
    write_table(frame, None)
    first = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert first == ["'=h", "'=1+1", "'@cmd", "'-2+3", "' +A1", "-1", "-", ""]
    write_table(frame, tmp_path / "out.xlsx")
    written = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][:-1]
    assert [(cell.value, cell.data_type) for cell in written] == [(text, "s") for text in ["=h", *cells[:-1]]]


def test_a_terminal_gets_no_escapes(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", terminal := Terminal())
    write_table(pl.DataFrame({"\x1b[2J": ["a\u202eb", None], "n": [1, 2]}), None)
    assert terminal.getvalue() == "\\x1b[2J,n\na\\u202eb,1\n,2\n"
    assert printable("北京\x9b\n") == "北京\\x9b\\n"


def test_a_closed_pipe_is_left_to_the_caller(monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    monkeypatch.setattr(sys, "stdout", Closed())
    with pytest.raises(BrokenPipeError):
        write_table(pl.DataFrame({"a": [1]}), None)


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), OutputError)],
)
def test_a_failure_leaves_the_previous_file_and_nothing_else(saved, tmp_path, fault, raised):
    path = saved("before")
    with pytest.raises(raised), atomic_output(path) as file:
        file.write(b"half")
        raise fault
    assert (path.read_text(), list(tmp_path.iterdir())) == ("before", [path])


@posix
def test_a_link_is_followed_and_the_mode_kept(saved, tmp_path):
    path, link = saved("before"), tmp_path / "link.csv"
    path.chmod(0o640)
    link.symlink_to(path)
    with atomic_output(link) as file:
        file.write(b"after")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "after", 0o640)


@posix
def test_devices_are_written_in_place(capfd):
    for device in ("/dev/null", "/dev/stdout"):
        check_output(Path(device), [])
        write_table(pl.DataFrame({"a": [1]}), Path(device))
    assert capfd.readouterr().out == "a\n1\n"
    assert Path("/dev/null").is_char_device()


@posix
def test_outputs_are_checked_before_any_work(saved, tmp_path):
    data = saved("x")
    (tmp_path / "soft").symlink_to(data)
    (tmp_path / "hard").hardlink_to(data)
    for name, message in [("soft", "input"), ("hard", "input"), (".", "folder"), ("no/out.csv", "not exist")]:
        with pytest.raises(OutputError, match=message):
            check_output(tmp_path / name, [data])
    with pytest.raises(OutputError, match=r"\.xlsx"):
        check_table_path(Path("out.xls"))
