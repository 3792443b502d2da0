"""An export as a view, under the queries that an optimiser would push into it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
DEEP = [
    "month(listed)",
    "year(listed) + weekday(listed) + month(listed):area",
    "ns(year(listed) + month(listed) / 12, 5)",
    "poly(area, 20)",
    "I((((area / 200)^3 + 1)^3 / 8 + rooms)^3) + log1p(sqrt(log1p(sqrt(log1p(exp(rooms / area))))))",
]
QUERIES = [
    "SELECT avg(prediction) FROM scored",
    "SELECT max(prediction) - min(prediction) FROM scored",
    "SELECT count(*) FROM scored WHERE prediction > 150 AND flags = ''",
    "SELECT prediction FROM scored WHERE id = '00010'",
    "SELECT prediction FROM scored ORDER BY prediction DESC LIMIT 1",
    "SELECT sum(prediction) FROM scored JOIN data USING (id) WHERE prediction > price",
    "SELECT sum(prediction) FROM scored JOIN data USING (id) GROUP BY rooms HAVING rooms = 2",
    "SELECT count(*) FROM scored AS a JOIN scored AS b ON a.prediction > b.prediction + 1",
]
# A planner cannot be interrupted, so the queries run in a process that can be ended.
SCRIPT = """
import json, sys
from types import SimpleNamespace
import polars as pl
from conftest import Engine

engine, path, views, query = json.load(sys.stdin)
for view in views:
    model = SimpleNamespace(to_sql=lambda *_, **__: view)
    print(json.dumps(Engine(engine).run(model, pl.read_parquet(path), query=query)), flush=True)
"""


def test_aggregates_filters_and_joins_return(database, homes, tmp_path):
    models = [surefit.fit(homes, f"price ~ {terms}") for terms in DEEP]
    homes.write_parquet(path := tmp_path / "homes.parquet")
    together = "SELECT " + ", ".join(f'({query}) AS "{at}"' for at, query in enumerate(QUERIES))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps([database.name, str(path), [model.to_sql(database.name) for model in models], together]),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stderr == ""
    for terms, model, printed in zip(DEEP, models, done.stdout.splitlines(), strict=True):
        with duckdb.connect() as plain:
            plain.register("data", homes.to_arrow())
            plain.register("scored", model.predict(homes).to_arrow())
            expected = plain.execute(together).fetchone()
        assert [value for (value,) in json.loads(printed).values()] == pytest.approx(expected, rel=1e-9), terms
