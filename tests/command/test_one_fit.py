"""One table, saved in many ways, gives one fit and one set of predictions."""

import csv
import gzip
import io
import random
from datetime import date, timedelta
from pathlib import Path

import openpyxl
import polars as pl
import pytest

TOWNS = ["Orléans, Loiret", "São Paulo", "Zürich"]


def make_table(rng):
    rows = []
    for row in range(rng.choice([40, 130])):
        area, garden = rng.randrange(4_000, 200_000) / 100, rng.random() < 0.5
        rows.append(
            {
                "order_id": f"{7 * row + 3:05}",
                "town": TOWNS[row % 3],
                "sold": date(2024, 1, 31) + timedelta(rng.randrange(400) * bool(row)),
                "area": None if row in (3, 11) else area,
                "gain": rng.randrange(-900, 900) / 1000,
                "garden": "yes" if garden else "no",
                "price": float(round(300 * area + 20_000 * garden + rng.uniform(50_000, 90_000))),
            }
        )
    return pl.DataFrame(rows)


def spellers(rng, separator):
    # Between commas, 848.244 is refused as ambiguous even beside "1.234,5".
    marks = str.maketrans(",.", rng.choice([",.", "\xa0,", "'."] + [".,"] * (separator != ",")))
    group, currency = rng.choice(["", ","]), rng.choice(["{}", "${}", "{} €"])
    dates = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
    missing, negative = rng.choice(["", "NA", "#N/A", "-"]), rng.choice(["-{}", "({})", "{}-"])
    gain = rng.choice(["{:.1%}", "{:.4f}"])
    return {
        "garden": lambda word: word.upper() + " " if rng.random() < 0.1 else word,
        "sold": lambda day: day.strftime(dates),
        "area": lambda area: missing if area is None else f"{area:{group}.2f}".translate(marks),
        "gain": lambda x: (negative if x < 0 else "{}").format(gain.format(abs(x))).translate(marks),
        "price": lambda price: currency.format(f"{price:{group}.0f}".translate(marks)),
    }


def laid_out(rng, table, spell):
    def cells(row):
        return [spell.get(name, lambda cell: cell)(row[name]) if name in row else "" for name in table.columns]

    above = rng.choice([[], [["Homes sold"], []], [["Report", "Homes"], ["Exported", "2025-03-01"], []]])
    total = rng.choice([[], [cells({"town": "Total", "price": table["price"].sum()})]])
    below = rng.choice([[], [[], []], [[], ["Source: land registry"]]])
    return [*above, table.columns, *map(cells, table.iter_rows(named=True)), *total, *below]


def as_text(rng, table):
    separator, quoting = rng.choice(",;\t|"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text, end = io.StringIO(), rng.choice(["\n", "\r\n", "\r"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows(laid_out(rng, table, spellers(rng, separator)))
    data = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


def as_workbook(rng, table):
    book = openpyxl.Workbook()
    for row in laid_out(rng, table, {}):
        book.active.append(row)
    book.save(packed := io.BytesIO())
    return packed.getvalue()


def as_typed_file(rng, table):
    rng.choice([table.write_parquet, table.write_ipc, table.write_ndjson])(packed := io.BytesIO())
    return packed.getvalue()


@pytest.mark.parametrize("seed", range(40))
def test_any_form_gives_the_clean_result(run, seed):
    rng = random.Random(seed)
    table = make_table(rng)
    table.write_csv("clean.csv")
    table = table.select(rng.sample(table.columns, table.width))
    Path("saved").write_bytes([as_text, as_text, as_text, as_workbook, as_typed_file][seed % 5](rng, table))

    clean = run("fit clean.csv --target price --out clean.json --json")
    saved = run("fit saved --target price --out saved.json --json")
    assert saved.json["rows"]["used"] == table["area"].count()
    assert saved.estimates == pytest.approx(clean.estimates, rel=1e-8)

    expected = run("predict clean.json clean.csv").rows
    assert run("predict clean.json saved").rows == expected
    crossed = [float(row["prediction"]) for row in run("predict saved.json clean.csv").rows]
    assert crossed == pytest.approx([float(row["prediction"]) for row in expected], rel=1e-9)


def test_parts_in_several_forms_give_the_fit_of_the_whole(run):
    rng = random.Random(0)
    table = make_table(rng)
    table.write_csv("clean.csv")
    table.head(20).write_csv("part1.csv", separator=";", decimal_comma=True)
    Path("part2.xlsx").write_bytes(as_workbook(rng, table.slice(20, 10)))
    table.slice(30).select(table.columns[::-1]).write_parquet("part3.parquet")
    assert run("fit part* --target price --json").estimates == run("fit clean.csv --target price --json").estimates
