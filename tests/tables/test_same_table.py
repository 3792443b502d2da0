"""One table, saved in many ways, gives the same typed columns."""

import csv
import gzip
import io
import random
from datetime import date, timedelta

import openpyxl
import polars as pl
import pytest
from whole_tables import read_table

EPOCH = date(1970, 1, 1)


def make_columns(rng):
    height = rng.choice([6, 30, 150])
    columns = {
        "town": [rng.choice(["Zürich", "São Paulo", "Orléans, Loiret"]) for _ in range(height)],
        "sold": [date(2024, 1, 31) + timedelta(rng.randrange(400) * bool(row)) for row in range(height)],
        "area": [None if row == 3 else rng.randrange(50_000, 300_000) / 100 for row in range(height)],
        "gain": [rng.randrange(-900, 900) / 1000 for _ in range(height)],
        "price": [float(rng.randrange(90_000, 900_000)) for _ in range(height)],
    }
    return dict(rng.sample(list(columns.items()), len(columns)))


def typed(columns):
    return columns | {"sold": [(day - EPOCH).days for day in columns["sold"]]}


def spellers(rng, separator):
    """How each column is written, in one locale."""
    # Between commas, 848.244 is refused as ambiguous even beside "1.234,5".
    locales = [",.", "\xa0,", "'."] + [".,"] * (separator != ",")
    marks = str.maketrans(",.", rng.choice(locales))
    grouping, currency = rng.choice(["", ","]), rng.choice(["{}", "${}", "{} €"])
    dates = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d 00:00:00"])
    missing, negative = rng.choice(["", "NA", "n/a", "#N/A", "-"]), rng.choice(["-{}", "({})", "{}-"])
    gain = rng.choice(["{:.1%}", "{:.4f}"])
    return {
        "town": lambda town: town + rng.choice(["", " "]),
        "sold": lambda day: day.strftime(dates),
        "area": lambda area: missing if area is None else f"{area:{grouping}.2f}".translate(marks),
        "gain": lambda x: (negative if x < 0 else "{}").format(gain.format(abs(x))).translate(marks),
        "price": lambda price: currency.format(f"{price:{grouping}.0f}".translate(marks)),
    }


def laid_out(rng, columns, spell):
    rows = [[spell[name](cell) for name, cell in zip(columns, row)] for row in zip(*columns.values())]  # noqa: B905
    blank = rng.choice([[], [""] * len(columns)])
    if rng.random() < 0.3:
        rows.insert(rng.randrange(1, len(rows)), blank)
    if rng.random() < 0.3:
        total = {"town": "Total", "price": spell["price"](sum(columns["price"]))}
        rows.append([total.get(name, "") for name in columns])
    above = rng.choice([[], [["Homes sold"], blank], [["Report", "Homes"], ["Exported", "2025-03-01"], blank]])
    below = rng.choice([[], [blank, blank], [blank, ["Source: land registry"]]])
    return [*above, list(columns), *rows, *below]


def as_text(rng, columns):
    writer = csv.writer(
        text := io.StringIO(),
        delimiter=(separator := rng.choice(",;\t|")),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
    )
    trailing = rng.choice([[], [""]])
    writer.writerows(row + trailing for row in laid_out(rng, columns, spellers(rng, separator)))
    data = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


def as_workbook(rng, columns):
    book = openpyxl.Workbook()
    for row in laid_out(rng, columns, dict.fromkeys(columns, lambda cell: cell)):
        book.active.append(row)
    book.save(packed := io.BytesIO())
    return packed.getvalue()


@pytest.mark.parametrize("seed", range(80))
def test_as_people_save_it(read, contents, seed):
    rng = random.Random(seed)
    columns = make_columns(rng)
    save = as_text if seed % 8 else as_workbook
    table = read(save(rng, columns), rng.choice([[], ["price"]]))
    assert contents(table) == typed(columns)
    assert not any(map(table.is_identifier, table.names))


def test_as_programs_hold_it(read, contents):
    columns = make_columns(random.Random(0))
    frame = pl.DataFrame(columns)
    for data in (columns, frame, frame.lazy(), frame.to_arrow(), frame.to_pandas()):
        assert contents(read_table(data)) == typed(columns)
    for write in (
        frame.write_parquet,
        frame.write_ipc,
        frame.write_ndjson,
        frame.write_json,
        frame.write_csv,
    ):
        write(packed := io.BytesIO())
        assert contents(read(packed.getvalue())) == typed(columns)


def test_floats_are_parsed_exactly(read):
    rng = random.Random(0)
    values = [rng.gauss(0, 1) * 10 ** rng.randint(-30, 30) for _ in range(300)]
    for text in ("{!r},1\n", " {!r} ,1\n", "${!r},1\n"):
        assert read("x,y\n" + "".join(map(text.format, values))).column("x").values.tolist() == values
