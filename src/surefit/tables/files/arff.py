"""Weka's ARFF. SciPy's reader refuses text, sparse rows and letters outside ASCII, and liac-arff cuts off fractions."""

import re

import polars as pl

from surefit.errors import DataError
from surefit.tables.files import limits, text
from surefit.tables.files.content import Content
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import quoted

# A quoted value, a remark, a brace, a bare value, or the nothing beside a comma. Spaces separate as commas do.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}%]+|(?<![^,])(?=\s*(?:,|$))""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KIND = re.compile(r"(?i)(numeric|real|integer)|string|date|\{")


def is_arff(content: Content) -> bool:
    return re.match(rb"(?i)(\s*%.*\n)*\s*@relation\b", content.data[: text.SAMPLE_BYTES]) is not None


def read_arff(content: Content, _: Request) -> Sheet:
    def fault(line: int, reason: str) -> DataError:
        return DataError(f"Line {line:,} of {content.label} is not valid ARFF: {reason}. Correct it.")

    written = list(map(str.strip, "".join(text.decoded(content)).split("\n")))
    lines = (
        (number, [token for token in _TOKEN.findall(line) if token[:1] != "%"])
        for number, line in enumerate(written, 1)
        if line[:1] not in "%"
    )
    names, types, zeros = list[str](), list[pl.DataType](), list[str]()
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data":
            break
        if keyword.lower() != "@relation":
            # What follows a type is a range or a date's pattern, and the values tell both.
            if keyword.lower() != "@attribute" or len(rest) < 2 or not (kind := _KIND.match(rest[1])):
                raise fault(number, "it should be @data, or an @attribute that is numeric, nominal, string or date")
            levels = [level for level in rest[2:] if kind[0] == "{" and level != "}" and _value(level)]
            nominal = pl.Enum(list(dict.fromkeys(str(_value(level)) for level in levels)))
            names.append(_value(rest[0]) or "")
            types.append(pl.Float64() if kind[1] else nominal if levels else pl.String())
            zeros.append("0" if kind[1] else levels[0] if levels else "?")  # for what a sparse row leaves out
    limits.check_matrix(len(written), len(names), content.label)
    rows, places = {}, {str(place): place for place in range(len(names))}
    for number, cells in lines:
        if "{" in cells[1:]:
            raise fault(number, "surefit takes a row's weight only from an attribute, and not from braces")
        if cells[0] == "{":
            pairs, cells = list(filter(None, cells[1:])), zeros.copy()
            if pairs[-1:] != ["}"] or len(pairs) % 2 == 0 or not all(place in places for place in pairs[:-1:2]):
                raise fault(number, f"a sparse row holds pairs of a place below {len(names):,} and a value, in braces")
            for place, cell in zip(pairs[::2], pairs[1::2], strict=False):
                cells[places[place]] = cell
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise fault(number, f"it has {len(cells):,} values for {len(names):,} attributes")
        rows[number] = cells[: len(names)]
    columns = []
    for name, dtype, held in zip(names, types, zip(*rows.values(), strict=True), strict=False):
        texts = pl.Series(list(map(_value, held)), dtype=pl.String)
        if (odd := (column := texts.cast(dtype, strict=False)).is_null() & texts.is_not_null()).any():
            row, wanted = odd.arg_true()[0], "number" if dtype == pl.Float64 else "declared level"
            raise fault(list(rows)[row], f"{quoted(texts[row])} is no {wanted} of {quoted(name)}")
        # As floats, long identifiers would lose digits.
        whole = texts.cast(pl.Int64, strict=False) if dtype == pl.Float64 else column
        columns.append(whole if whole.null_count() == texts.null_count() else column)
    return Sheet(content.label, names, columns, len(rows))


def _value(token: str) -> str | None:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    return None if token in ("", "?") else token
