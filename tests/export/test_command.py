"""The export command, and what it refuses."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


@pytest.fixture
def model(command, homes):
    fitted = surefit.fit(homes.drop_nulls(), "sold", exclude=["price", "quick", "band", "stars"])
    fitted.save("model.json")
    return fitted


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgres"])
def test_sql_is_one_select(command, model, dialect):
    status, out, _ = command(f"export model.json --to sql --dialect {dialect} --schema a;b --table", 'my "homes"')
    assert (status, out.decode()) == (0, model.to_sql(dialect, 'my "homes"', schema="a;b"))
    (query,) = sqlglot.parse(out.decode(), dialect)
    assert isinstance(query, sqlglot.exp.Select)
    assert query.named_selects == ["id", "prediction", "p_no", "p_yes", "flags"]
    assert ("a;b", 'my "homes"') in {(table.db, table.name) for table in query.find_all(sqlglot.exp.Table)}


@pytest.mark.parametrize(("given", "copied"), [("", []), ("band, price", ["band", "price"])])
def test_identifiers(command, model, given, copied):
    out = command("export model.json --to sql --identifiers", given)[1]
    assert sqlglot.parse_one(out.decode(), "duckdb").named_selects == [*copied, "prediction", "p_no", "p_yes", "flags"]


def test_files_and_pipes(command, model):
    assert command("export model.json --to sql --out model.sql") == (0, b"", "")
    assert Path("model.sql").read_bytes() == model.to_sql().encode()
    assert command("export model.json --to onnx --out model.onnx") == (0, b"", "")
    assert Path("model.onnx").read_bytes() == command("export model.json --to onnx")[1] == model.to_onnx()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("export model.json --to sql --dialect oracle", "duckdb, sqlite or postgres"),
        ("export model.json --to sql --table=", "is not a name"),
        ("export model.json --to onnx --dialect duckdb --out new", "--dialect is for SQL"),
        ("export model.json --to onnx --table data --out new", "--table is for SQL"),
        ("export model.json --to sql --out model.json", "would be overwritten"),
        ("export model.json --to onnx --out absent/new", "folder does not exist"),
        ("export model.json --to pmml", "'sql', 'onnx'"),
        ("export absent.json --to sql --out new", "absent.json"),
        ("show model.json --json --format text", "Give only one"),
    ],
)
def test_refusals(command, model, words, said):
    saved = Path("model.json").read_bytes()
    status, out, err = command(words)
    assert (status, out, err.count("surefit: ")) == (2, b"", 1)
    assert said in err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"model.json": saved}


def test_onnx_is_not_written_to_a_terminal(command, model, monkeypatch):
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: True)
    status, out, err = command("export model.json --to onnx")
    assert (status, out) == (2, b"")
    assert "--out" in err


def test_a_missing_extra_is_named(command, model, monkeypatch):
    monkeypatch.delitem(sys.modules, "surefit.export.onnx", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    status, _, err = command("export model.json --to onnx --out model.onnx")
    assert status == 2
    assert "surefit[onnx]" in err
    assert command("export model.json --to sql")[0] == 0


def test_only_export_imports_its_libraries():
    code = "import sys, surefit.cli, surefit.api; print({'sqlglot', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def model_of(names):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(30, len(names) + 1)), [*names, "y"])
    return surefit.fit(frame, "y", l2=1, inference=False)


@pytest.mark.parametrize(
    ("names", "refusing", "accepting"),
    [(["area", "Area"], "sqlite", "postgres"), (["é" * 32 + "a", "é" * 32 + "b"], "postgres", "duckdb")],
)
def test_names_that_an_engine_confuses(names, refusing, accepting):
    model = model_of(names)
    with pytest.raises(surefit.SurefitError, match="cannot tell the columns"):
        model.to_sql(refusing)
    assert all(name in model.to_sql(accepting) for name in names)


def test_too_many_columns():
    with pytest.raises(surefit.SurefitError, match="PostgreSQL allows 1,664"):
        model_of([f"x{at}" for at in range(1700)]).to_sql("postgres")
