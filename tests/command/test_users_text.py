"""Names and levels never become a formula or a terminal escape, and wide letters line up."""

import re
import sys
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
RED = "\x1b[31m\x9b\u202e"
X, NOISE = np.random.default_rng(0).normal(size=(2, 40))


def test_no_output_cell_is_a_formula(run, fit):
    names = [f"{'=+-@'[row % 4]}SUM(A{row})" for row in range(40)]
    fit({"=id": names, "x": X, "y": np.where(X + NOISE > 0, "=1+1", "@no")})
    rows = run("predict model.json table.csv").rows
    assert [row["'=id"] for row in rows] == [f"'{name}" for name in names]
    assert {row["prediction"] for row in rows} == {"'=1+1", "'@no"}
    assert run("predict model.json table.csv --out out.xlsx").status == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["=id", *names]
    assert {cell.data_type for row in sheet.rows for cell in row} == {"s", "n"}


def test_no_escape_reaches_a_terminal(run, monkeypatch):
    columns = {f"{RED} id": [f"{RED}{row}" for row in range(40)], f"x{RED}": X, f"kind{RED}": [f"a{RED}", "b"] * 20}
    frame = pl.DataFrame(columns | {f"y{RED}": np.where(X + NOISE > 0, f"up{RED}", "down")})
    frame.write_csv("table.csv")
    frame.with_columns(pl.lit(f"new{RED}").alias(f"kind{RED}")).write_csv("new.csv")
    frame.with_columns(pl.lit(f"new{RED}").alias(f"y{RED}")).write_csv("classes.csv")
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    outcomes = [
        run("fit table.csv --out model.json --target", f"y{RED}"),
        run("show model.json"),
        run("show model.json --json"),
        run("predict model.json new.csv"),
        run("evaluate model.json new.csv"),
        run("predict model.json new.csv --strict"),
        run("evaluate model.json classes.csv"),
        run("fit table.csv --target absent"),
        run("show", f"{RED}.json"),
    ]
    assert [outcome.status for outcome in outcomes] == [0] * 5 + [2] * 4
    for outcome in outcomes:
        assert "[31m" in outcome.out + outcome.err
        assert not CONTROL.search(outcome.out + outcome.err)


def test_markup_in_a_name_is_shown_as_written(run, fit):
    fit({"[bold]x[/]": X, "kind": ["a", ":smile:", "red"] * 13 + ["a"], "y": X + NOISE})
    summary = run("show model.json").text
    assert [term for term in ("[bold]x[/]", "kind[:smile:]", "kind[red]") if term not in summary] == []


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_lines_up(run, encoding):
    frame = pl.DataFrame({"面积": X, "age": NOISE**2, "城市": ["北京", "乌鲁木齐"] * 20, "价格": X + NOISE})
    Path("table.csv").write_text(frame.write_csv(), encoding)
    lines = run("fit table.csv --target 价格").text.splitlines()
    table = [line for line in lines if re.match(r"(Term|intercept|面积|age|城市\[北京\])  ", line)]
    assert len(table) == 5
    widths = {sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line) for line in table}
    assert len(widths) == 1
