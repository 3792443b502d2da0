"""The page's tables as cells of text, worded as the terminal's summary words them."""

from dataclasses import dataclass

from surefit.measures.records import Measures
from surefit.model.records import Coefficient
from surefit.model.result import Result
from surefit.notes import counted, listed
from surefit.report.cells import GLUE, count, value_text
from surefit.report.coefficients import MOST_ROWS, coefficient_rows, legend, listable, shortened, strongest
from surefit.report.effects import interaction_rows
from surefit.report.measures import approximations, measure_columns, measure_rows
from surefit.report.terminal import curve_legend, curve_rows, joint_test_rows, remarks, roles
from surefit.terms.inputs import Category, Input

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


def coefficients(result: Result) -> tuple[Listing, Listing | None]:
    """The table to show and, if that is only its strongest terms, the whole one."""
    rows = listable(result)
    remark = legend(result, len(rows))
    if len(rows) <= MOST_ROWS:
        return _coefficients(result, rows, remark, references=True), None
    shown = strongest(result, rows)
    remark = f"{shortened(result, shown, rows)} {remark}"
    cut = f"These are the first {MOST_LISTED:,}; `surefit show --all` lists every one." * (len(rows) > MOST_LISTED)
    return _coefficients(result, shown, remark, False), _coefficients(result, rows[:MOST_LISTED], cut, True)


def _coefficients(result: Result, rows: list[Coefficient], remark: str, references: bool) -> Listing:
    head, *lines = coefficient_rows(result, rows, references)
    return _listing(head, lines, remark)


def curves(result: Result) -> Listing | None:
    head, *rows = curve_rows(result)
    return _listing(head, rows, curve_legend(result)) if rows else None


def tests(result: Result) -> list[Listing]:
    """Return what the coefficients do not show: the average effects under interactions, and the joint tests."""
    tables = (
        interaction_rows(result, all_terms=True),
        joint_test_rows(result, all_terms=len(result.facts.categories) <= MOST_ROWS),
    )
    return [_listing(rows[0], rows[1:], remark) for rows, remark in tables if rows[1:]]


def quality(result: Result, more: dict[str, Measures], with_remarks: bool = True) -> Listing | None:
    """The model's stored measures, and any `more` by their titles. The remarks are on the training rows."""
    columns = measure_columns(result.facts) | more
    if not columns:
        return None
    head, *rows = measure_rows(columns, result.family)
    said = ["± is a standard error.", *remarks(result) * with_remarks, *approximations(columns)]
    return Listing(["Measure", *head[1:]], rows, " ".join(said).replace(GLUE, " "))


def _values(found: Input, private: bool) -> str:
    if isinstance(found, Category) and private:
        return counted(len(found.levels), "level")
    if isinstance(found, Category):
        return listed((f"{level} ({count(round(rows, 1))})" for level, rows in found.commonest().items()), 4)
    low, high, mean = (
        "" if value is None else value_text(value, found.type.kind == "date")
        for value in (found.low, found.high, found.mean)
    )
    return f"{low} to {high}, mean {mean}" if low else f"mean {mean}"


def columns(result: Result) -> Listing:
    target, inputs = result.target, result.encoding.inputs
    if not result.target.classes:
        scale = f" as {target.name}" * bool(target.transform)
        values = f"mean {value_text(result.baseline.summary[0])}, sd {value_text(result.baseline.summary[1])}{scale}"
    else:
        values = listed(
            f"{label} ({share:.1%})" for label, share in zip(target.numbered, result.baseline.summary, strict=True)
        )
    rows = [[target.type.name, "target", values, ""]]
    for name, found in list(inputs.items())[:MOST_LISTED]:
        rows.append(
            [
                name,
                found.type.kind,
                _values(found, name in result.encoding.private),
                count(found.missing) if found.missing else "",
            ]
        )
    rows += [[name, role, "", ""] for role, name in roles(result)]
    rows += [[name, "identifier", "not used, and not in this page", ""] for name in result.identifiers]
    cut = f"These are the first {MOST_LISTED:,} of {len(inputs):,} features." * (len(inputs) > MOST_LISTED)
    return _listing(["Column", "Read as", "Values in training", "Missing"], rows, cut)
