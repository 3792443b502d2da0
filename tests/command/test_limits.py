"""Past a limit, the command refuses before it solves anything."""

import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from surefit.core.objective import Objective


@pytest.fixture
def refusal(fit, monkeypatch):
    monkeypatch.setattr(Objective, "__init__", lambda *_, **__: pytest.fail("a fit was begun"))

    def refused(columns, flags="", *more):
        message = fit(columns, flags, *more).refusal
        assert not Path("model.json").exists()
        return message

    return refused


def levels(count, rows):
    return "k" + (pl.int_range(rows, eager=True) % count).cast(pl.String)


def test_levels(refusal):
    message = refusal({"shop": levels(200_001, 400_002), "y": np.arange(400_002) / 7}, "--features shop --absorb none")
    assert "shop has 200,001 levels, and the limit is 200,000" in message


def test_classes(refusal):
    assert "2,001 classes, and the limit is 2,000" in refusal({"x": np.arange(4002) / 7, "y": levels(2001, 4002)})


def test_terms_after_degree(refusal):
    columns = dict(
        zip([*map("x{}".format, range(50)), "y"], np.random.default_rng(0).normal(size=(51, 9)), strict=True)
    )
    assert "the limit is 20,000" in refusal(columns, "--degree 20")
    assert "--degree" in refusal(columns, "--degree 1000000000")


def test_terms_of_crossed_categories(run, refusal):
    pl.DataFrame({"a": levels(1500, 6000), "b": levels(1499, 6000), "y": np.arange(6000) / 7}).write_csv("table.csv")
    assert "the limit is 1,000,000" in run("fit table.csv --formula y~a*b").refusal


def test_columns(run):
    Path("table.svm").write_text("1 1:2 999999999:1\n0 2:1\n")
    assert "the limit is 100,000" in run("fit table.svm --target y").refusal


TOP = b"x,y\n" + b"".join(b"%d.5,%d\n" % (row, row * row % 97) for row in range(200))
WIDE_TOP = b"x,y" + b"".join(b",v%d" % place for place in range(300)) + b"\n" + b"1.5,2" + b",0" * 300 + b"\n"
CAP = 1200 * 2**20  # The libraries reserve half of it as they start.


def packed(before, filler, megabytes, after=b""):
    """A gzip file may be made of several, so a vast one takes no time to write."""
    return gzip.compress(before) + gzip.compress(filler * (2**20 // len(filler))) * megabytes + gzip.compress(after)


def ods(down, across, repeats=1):
    """A small table, and a cell far from it, which may be repeated down and across."""
    cell = '<table:table-cell office:value-type="float" office:value="{}" table:number-columns-repeated="{}"/>'.format
    gap = f'<table:table-cell table:number-columns-repeated="{across}"/>'
    names = "".join(f'<table:table-cell office:value-type="string" office:string-value="{name}"/>' for name in "xy")
    rows = [(1, names), *((1, cell(row + 0.5, 1) + cell(row * row % 17, 1)) for row in range(30))]
    rows += [(down, gap), (repeats, gap + cell(1, repeats))] if repeats else [(down, gap)]
    body = "".join(f'<table:table-row table:number-rows-repeated="{n}">{cells}</table:table-row>' for n, cells in rows)
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table"))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<office:spreadsheet><table:table table:name="S">{body}</table:table></office:spreadsheet>'
        book.writestr("content.xml", f"<office:document-content {spaces}>{sheet}</office:document-content>")
    return file.getvalue()


def xlsx(far):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    book.active[far] = 1
    book.save(file := io.BytesIO())
    return file.getvalue()


def new_keys(rows):
    return [{"y": row, f"k{row}": 1} for row in range(rows)]


VAST = {
    "a far cell in ods": (lambda: ods(1_000_000, 16_000), "stray cells"),
    "a less far cell in ods": (lambda: ods(1_000_000, 90), "stray cells"),
    "a repeated cell in ods": (lambda: ods(1, 1, 9000), "stray cells"),
    "a far cell in xlsx": (lambda: xlsx("CA1000000"), "stray cells"),
    "packed blank lines": (lambda: packed(TOP, b"\n", 1300), "blank lines"),
    "fewer blank lines": (lambda: packed(TOP, b"\r\n", 100, b"1,2\n"), "most are blank"),
    "empty rows": (lambda: packed(TOP, b",\n", 100), "most are blank"),
    "blank lines between rows": (lambda: packed(TOP, b"1,2" + b"\n" * 999, 1300), "blank lines"),
    "short lines under a wide header": (lambda: WIDE_TOP + b"1\n" * 1_000_000, "far shorter"),
    "a packed huge cell": (lambda: packed(TOP + b'1,"', b"word, ", 1300, b'"\n'), "one cell"),
    "a huge first cell": (lambda: packed(b"x,y\n1,", b"a", 100, b"\n"), "longer than the limit"),
    "a huge late cell": (lambda: packed(TOP + b"1,", b"a", 100, b"\n"), "longer than the limit"),
    "a huge cell of many lines": (lambda: packed(TOP + b'1,"', b"some words\n", 1300, b'"\n'), "quote"),
    "a huge cell in JSON": (lambda: packed(b'{"y": 1, "x": "', b"a", 1300, b'"}\n'), "one cell"),
    "new keys in JSON Lines": (lambda: "\n".join(map(json.dumps, new_keys(90_000))).encode(), "different keys"),
    "new keys in a JSON list": (lambda: json.dumps(new_keys(90_000)).encode(), "different keys"),
}


def capped(folder, content):
    resource = pytest.importorskip("resource")
    (path := folder / "table").write_bytes(content)
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_DATA}, ({CAP}, {CAP}))"
    command = [sys.executable, "-c", f"{limit}; from surefit.cli import main; main()", "fit", path, "--target", "y"]
    # Each thread reserves memory of its own.
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "2")
    return subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | threads, check=False)


@pytest.mark.parametrize("kind", VAST)
def test_a_small_file_that_stands_for_a_vast_table(tmp_path, kind):
    make, cause = VAST[kind]
    done = capped(tmp_path, make())
    assert done.returncode == 2 and cause in done.stderr, done.stderr


@pytest.mark.parametrize("make", [lambda: ods(1_048_000, 16_000, 0), lambda: TOP + b",\n" * 1_048_000])
def test_the_empty_rows_that_a_spreadsheet_saves_are_read(tmp_path, make):
    done = capped(tmp_path, make())
    assert done.returncode == 0, done.stderr
