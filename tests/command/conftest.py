import csv
import io
import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from in_process import exit_status


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def text(self):
        assert self.status == 0, self.err
        return self.out

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.text)))

    @property
    def estimates(self):
        return {row["term"]: row["estimate"] for row in self.json["coefficients"]}

    def note(self, kind):
        """The columns that the notes of this kind name; None if there is no such note."""
        notes = [note for note in self.json["notes"] if note["kind"] == kind]
        return [column for note in notes for column in note["columns"]] if notes else None

    @property
    def refusal(self):
        """The one message of a command that refused its input."""
        assert (self.status, self.out) == (2, ""), self.err
        assert self.err.startswith("surefit: ")
        assert self.err.count("surefit: ") == 1
        return self.err


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder. The first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def run_command(words, *more):
        status = exit_status(monkeypatch, words, *more)
        return Outcome(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def fit(run):
    """Fits y to columns saved as table.csv, and saves model.json."""

    def fit_columns(columns, flags="", *more):
        pl.DataFrame(columns, strict=False).write_csv("table.csv")
        return run(f"fit table.csv --target y --out model.json --json {flags}", *more)

    return fit_columns


@pytest.fixture
def homes(run):
    """A frame, also saved as homes.csv, with a target for each kind of model."""
    rng, rows = np.random.default_rng(0), 120
    area, age = rng.uniform(40, 200, rows).round(1), rng.integers(0, 80, rows)
    town = rng.choice(["Lyon", "Nice", "Paris"], rows)
    frame = pl.DataFrame(
        {
            "id": [f"{7 * row + 3:05}" for row in range(rows)],
            "area": area,
            "age": age,
            "town": town,
            "price": (90 + 2 * area - 0.5 * age + 40 * (town == "Paris") + rng.normal(0, 15, rows)).round(3),
            "sold": np.where(area / 40 - 3 + rng.logistic(size=rows) > 0, "yes", "no"),
            "band": np.array(["low", "mid", "top"])[np.digitize(area + rng.normal(0, 50, rows), [90, 150])],
        }
    )
    frame.write_csv("homes.csv")
    return frame


@pytest.fixture
def priced(run, homes):
    """The result of a linear model of the homes, saved as model.json."""
    return run("fit homes.csv --target price --features area,age,town --out model.json --json").json
