"""The tables that the page has beyond those of the terminal's summary, or has at greater length."""

from dataclasses import replace

from surefit.measures.records import Measures
from surefit.model.result import Result
from surefit.notes import counted, listed
from surefit.report.cells import GLUE, Table, count, value_text
from surefit.report.coefficients import MOST_ROWS, listable, table_of
from surefit.report.effects import interaction_table, joint_test_table
from surefit.report.measures import measure_columns, measure_table
from surefit.report.terminal import remarks, roles
from surefit.terms.inputs import Category, Input

MOST_LISTED = 2000  # rows of a table, which keeps a wide model's page small


def all_coefficients(result: Result) -> Table | None:
    """Return the whole table, if the summary's has only the strongest terms."""
    if len(rows := listable(result)) <= MOST_ROWS:
        return None
    cut = f"These are the first {MOST_LISTED:,}; `surefit show --all` lists every one." * (len(rows) > MOST_LISTED)
    return replace(table_of(result, rows[:MOST_LISTED], references=True), remarks=[cut])


def tests(result: Result) -> list[Table]:
    """Return what the coefficients do not show: the average effects under interactions, and the joint tests."""
    joint = joint_test_table(result, all_terms=len(result.facts.categories) <= MOST_ROWS)
    return list(filter(None, [interaction_table(result, all_terms=True), joint]))


def quality(result: Result, more: dict[str, Measures], with_remarks: bool = True) -> Table | None:
    """Return the model's stored measures, and any `more` by their titles. The remarks are on the training rows."""
    if not (columns := measure_columns(result.facts) | more):
        return None
    said = ["± is a standard error.", *(each.replace(GLUE, " ") for each in remarks(result) * with_remarks)]
    table = measure_table(columns, result.family, said)
    return replace(table, titles=["Measure", *table.titles[1:]])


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


def columns(result: Result) -> Table:
    """Return what each column was read as, and its values in training."""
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
        values = _values(found, name in result.encoding.private)
        rows.append([name, found.type.kind, values, count(found.missing) if found.missing else ""])
    rows += [[name, role, "", ""] for role, name in roles(result)]
    rows += [[name, "identifier", "not used, and not in this page", ""] for name in result.identifiers]
    cut = f"These are the first {MOST_LISTED:,} of {len(inputs):,} features." * (len(inputs) > MOST_LISTED)
    return Table(["Column", "Read as", "Values in training", "Missing"], rows, [cut])
