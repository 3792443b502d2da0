"""Each engine as a function from a model and a frame to the columns that the export gives."""

import os
import sqlite3
from contextlib import closing
from datetime import date

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl
import psycopg
import pytest
from in_process import exit_status

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.Int32: "INTEGER",
    pl.Boolean: "BOOLEAN",
    pl.String: "TEXT",
    pl.Date: "DATE",
    pl.Duration: "INTERVAL",
    pl.Decimal: "NUMERIC",
}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def definition(frame, table):
    def kind(dtype):
        if dtype == pl.Datetime:
            return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
        return TYPES[dtype.base_type()]

    columns = ", ".join(f"{quote(name)} {kind(dtype)}" for name, dtype in frame.schema.items())
    return f"CREATE TEMP TABLE {quote(table)} ({columns})"


def columns_of(database, export, query):
    """Runs the export, or else a query over it as the view `scored`."""
    if query:
        database.execute(f"CREATE TEMP VIEW scored AS {export}")
    cursor = database.execute(query or export)
    rows = cursor.fetchall()
    return {column[0]: [row[at] for row in rows] for at, column in enumerate(cursor.description)}


def on_duckdb(model, frame, table="data", query=None, **options):
    with duckdb.connect(config={"threads": 2}) as database:
        database.execute("SET TimeZone = 'Asia/Tokyo'")
        database.from_arrow(frame.to_arrow()).create("arrived")
        database.execute(f"ALTER TABLE arrived RENAME TO {quote(table)}")
        return columns_of(database, model.to_sql(table=table, **options), query)


def on_sqlite(model, frame, table="data", query=None, **options):
    def stored(cell):
        return cell if isinstance(cell, int | float | None) else str(cell)

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(definition(frame, table))
        insert = f"INSERT INTO {quote(table)} VALUES ({', '.join('?' * frame.width)})"
        database.executemany(insert, ([*map(stored, row)] for row in frame.rows()))
        return columns_of(database, model.to_sql("sqlite", table, **options), query)


def on_postgres(model, frame, table="data", query=None, **options):
    with psycopg.connect(os.environ["SUREFIT_TEST_POSTGRES"], connect_timeout=10) as database:
        database.execute(definition(frame, table))
        with database.cursor().copy(f"COPY {quote(table)} FROM STDIN") as copy:
            for row in frame.rows():
                copy.write_row(row)
        database.execute("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'; SET jit = off")
        return columns_of(database, model.to_sql("postgres", table, **options), query)


def on_onnx(model, frame):
    content = model.to_onnx()
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options)

    def vector(wanted):
        if len(wanted.shape) == 2:
            return frame.select(f"x{place}" for place in range(wanted.shape[1])).cast(pl.Float64).to_numpy()
        column = frame[wanted.name if wanted.name in frame else wanted.name.rstrip("_")]
        if wanted.type == "tensor(string)":
            return np.array(column.cast(pl.String).fill_null("").to_list(), object)
        if column.dtype.is_temporal():
            return column.dt.epoch("us").to_numpy() / 86_400e6
        return column.cast(pl.Float64).to_numpy()

    found = session.run(None, {wanted.name: vector(wanted) for wanted in session.get_inputs()})
    named = zip((output.name for output in session.get_outputs()), found, strict=True)
    return {
        name: [None if cell != cell or (cell == "" and name != "flags") else cell for cell in values.tolist()]
        for name, values in named
    }


class Engine:
    def __init__(self, name):
        if name == "postgres" and not os.environ.get("SUREFIT_TEST_POSTGRES"):
            pytest.skip("SUREFIT_TEST_POSTGRES names no PostgreSQL server; .ci/run starts one")
        self.name = name
        self.run = {"duckdb": on_duckdb, "sqlite": on_sqlite, "postgres": on_postgres, "onnx": on_onnx}[name]

    def check(self, model, frame, **options):
        """Asserts that the export gives what `predict` does, and returns that."""
        found, expected = self.run(model, frame, **options), model.predict(frame)
        if self.name == "onnx":
            expected = expected[:, expected.columns.index("prediction") :]
        assert list(found) == expected.columns
        for column in expected:
            wanted = [pytest.approx(cell, rel=1e-9, abs=1e-12) if isinstance(cell, float) else cell for cell in column]
            assert found[column.name] == wanted, column.name
        return found


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "onnx"])
def engine(request):
    return Engine(request.param)


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request):
    return Engine(request.param)


@pytest.fixture(scope="session")
def homes():
    rng, rows = np.random.default_rng(0), 240
    area, age = rng.uniform(40, 200, rows), rng.integers(0, 80, rows)
    town = rng.choice(["Lyon", "Évry", "Paris"], rows)
    signal = area / 40 - 3 + (town == "Paris") + rng.logistic(size=rows)
    return pl.DataFrame(
        {
            "id": [f"{7 * row + 3:05}" for row in range(rows)],
            "area": area,
            "age": pl.Series(age).scatter(range(0, rows, 17), None),
            "town": pl.Series(town).scatter(range(3, rows, 13), None),
            "rooms": rng.integers(1, 4, rows),
            "garden": rng.random(rows) < 0.4,
            "listed": pl.Series(rng.integers(0, 700, rows) + (date(2023, 1, 1) - date(1970, 1, 1)).days).cast(pl.Date),
            "price": np.exp(5 + signal / 10),
            "sold": np.where(signal > 0, "yes", "no"),
            "quick": signal > 1,
            "band": np.array(["low", "mid", "top"])[np.digitize(signal, [-1, 1])],
            "stars": np.digitize(signal, [-1, 1]) * 5 - 5,
        }
    )


@pytest.fixture
def command(tmp_path, monkeypatch, capsysbinary):
    """Runs the command in an empty folder, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(words, *more):
        status = exit_status(monkeypatch, words, *more)
        out, err = capsysbinary.readouterr()
        return status, out, err.decode()

    return run
