"""The page's tables as cells of text, worded as the terminal's summary words them."""

from dataclasses import dataclass
from typing import Any

from surefit.model.result import Result
from surefit.notes import listed
from surefit.report.cells import GLUE, count, day
from surefit.report.coefficients import MOST_ROWS, coefficient_rows, legend, listable, shortened, strongest
from surefit.report.measures import approximations, measure_columns, measure_rows
from surefit.report.terminal import remarks
from surefit.terms.inputs import Category, Input

Json = dict[str, Any]
MOST_LISTED = 2000


@dataclass(frozen=True)
class Listing:
    head: list[str]
    rows: list[list[str]]  # one of a single cell is a heading
    remark: str = ""


def _listing(head: list[str], rows: list[list[str]], remark: str = "") -> Listing:
    """Without its empty columns."""
    kept = [at for at in range(len(head)) if at == 0 or any(len(row) > 1 and row[at] for row in rows)]
    return Listing(
        [head[at] for at in kept], [[row[at] for at in kept] if len(row) > 1 else row for row in rows], remark
    )


def coefficients(facts: Json) -> tuple[Listing, Listing | None]:
    """The table to show and, if that is only its strongest terms, the whole one."""
    rows = listable(facts)
    remark = legend(facts, len(rows))
    if len(rows) <= MOST_ROWS:
        return _coefficients(facts, rows, remark, references=True), None
    shown = strongest(facts, rows)
    remark = f"{shortened(facts, shown, rows)} {remark}"
    cut = f"These are the first {MOST_LISTED:,}; `surefit show --all` lists every one." * (len(rows) > MOST_LISTED)
    return _coefficients(facts, shown, remark, False), _coefficients(facts, rows[:MOST_LISTED], cut, True)


def _coefficients(facts: Json, rows: list[Json], remark: str, references: bool) -> Listing:
    head, *lines = coefficient_rows(facts, rows, references)
    return _listing(head, lines, remark)


def quality(facts: Json, more: dict[str, Json]) -> Listing | None:
    """The model's stored measures, and any `more` by their titles."""
    columns = measure_columns(facts) | {title: each for title, each in more.items() if each}
    if not columns:
        return None
    head, *rows = measure_rows(columns)
    remark = " ".join(["± is a standard error.", *remarks(facts), *approximations(columns)]).replace(GLUE, " ")
    return Listing(["Measure", *head[1:]], rows, remark)


def _values(found: Input) -> str:
    if isinstance(found, Category):
        return listed((f"{level} ({count(round(rows, 1))})" for level, rows in found.commonest().items()), 4)
    low, high, mean = (
        "" if value is None else day(value) if found.type.kind == "date" else f"{value:,.6g}"
        for value in (found.low, found.high, found.mean)
    )
    return f"{low} to {high}, mean {mean}" if low else f"mean {mean}"


def columns(result: Result) -> Listing:
    target, inputs = result.target, result.encoding.inputs
    if result.linear:
        scale = f" as {target.variable.name}" * bool(target.functions)
        values = f"mean {result.baseline[0]:,.6g}, sd {result.baseline[1]:,.6g}{scale}"
    else:
        values = listed(f"{label} ({share:.1%})" for label, share in zip(target.numbered, result.baseline, strict=True))
    rows = [[target.type.name, "target", values, ""]]
    for name, found in list(inputs.items())[:MOST_LISTED]:
        rows.append([name, found.type.kind, _values(found), count(found.missing) if found.missing else ""])
    rows += [[result.facts[role], role, "", ""] for role in ("weights", "counts", "cluster") if result.facts.get(role)]
    rows += [[name, "identifier", "not used, and not in this page", ""] for name in result.identifiers]
    cut = f"These are the first {MOST_LISTED:,} of {len(inputs):,} features." * (len(inputs) > MOST_LISTED)
    return _listing(["Column", "Read as", "Values in training", "Missing"], rows, cut)
