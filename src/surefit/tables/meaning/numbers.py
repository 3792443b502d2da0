"""Numbers as people write them: decimal commas, thousands, currencies, percentages and units."""

import re
from collections.abc import Collection, Iterable
from statistics import median

import numpy as np
import polars as pl

from surefit.records import record
from surefit.tables.meaning.spellings import LOOKALIKES, NUMBER, SIZED_UNIT, SIZES
from surefit.tables.words import PADDING

_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_SHOWS = {
    mark: re.compile(
        rf"[-+($€£ ]*(?:(?:0|\d{{4,}})?\{mark}\d+|\d+\{mark}(?:\d\d?|\d{{4,}})"
        rf"|\d+(?:[{other} '\xa0\u202f]\d{{3}})+\{mark}\d+)(?:[eE][-+]?\d+)?[-)%€ \xa0]*"
    )
    for mark, other in (".,", ",.")
}


@record
class Locale:
    """What a file as a whole says about 1.234 and 1,234."""

    decimal: str | None = None
    separator: str = ""
    # Semicolons, and numbers that a workbook holds as text, are signs of a decimal comma.
    doubtful: bool = False

    def settle(self, seen: str, trained: str | None = None) -> str | None:
        """The decimal mark of a column whose only mark, `seen`, is always before three digits."""
        if self.separator == ",":
            # Quoted cells such as "1,2" may be lists, so they cannot turn 1.234 into a thousand.
            return "." if self.decimal != "," else "," if seen == "," else None
        if self.decimal:
            return self.decimal
        if self.doubtful:
            return "," if trained == "," else None
        if seen == ".":
            return None if trained == "," else "."
        return trained


def may_be_thousands(texts: pl.Series) -> bool:
    """Whether every text would also be a whole number if its point marked thousands."""
    pattern = r"^[-+]?(\d{1,3}|[1-9]\d{0,2}\.\d{3})$"
    fits = all(part.str.contains(pattern).all() for part in (texts.head(50), texts))
    return fits and texts.str.contains(".", literal=True).any()


def looks_grouped(texts: Collection[str], mark: str = ".") -> bool:
    """Whether a mark that is always before three digits is unlike a decimal mark, as in 1.200 beside 850.

    As decimals they would have been written 1.2 and 850, or 1.200 and 850.000. And a quantity whose whole values are in
    the hundreds seldom has all of its fractions among the small ones, as in 1.875 beside 850.
    """
    found = [re.fullmatch(rf"\D*(\d{{1,3}})(\{mark}\d{{3}})?\D*", text) for text in texts]
    if not all(found) or not (bare := [int(each[1]) for each in found if each and not each[2] and int(each[1])]):
        return False
    marked = [each for each in found if each and each[2]]
    small = bool(marked) and median(bare) > max(100, *(int(each[1]) for each in marked))
    return small or any(each[2].endswith("0") for each in marked)


def shown_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that some of these cells prove and none contradicts."""
    distinct = set(cells)
    marks = [mark for mark, shows in _SHOWS.items() if any(shows.fullmatch(c) for c in distinct if mark in c)]
    return marks[0] if len(marks) == 1 else None


def size_and_unit(unit: str) -> tuple[str, str]:
    """'$M' is 'M' and '$', and 'km' is '' and 'km'."""
    size = "".join(found.groups("")) if (found := re.search(SIZED_UNIT, unit)) else ""
    return size, "".join(unit.rsplit(size, 1)) if size else unit


def parse_numbers(texts: pl.Series, own_size: str = "") -> pl.DataFrame:
    """For each trimmed text, its value with either decimal mark (columns '.' and ','), its `unit` and its `size`.

    A value with a size, such as the M of $12.5M, is given as a multiple of `own_size`.
    """
    part = pl.col
    parts = texts.str.replace_many(LOOKALIKES).str.extract_groups(NUMBER).struct.unnest()
    signs = pl.concat_str("before", "inner", "close", "after")
    parts = parts.with_columns(unit=pl.concat_str("currency", part("unit").str.replace_all(" ", "")))
    split = {written: size_and_unit(written) for written in ("", *parts["unit"].drop_nulls().unique())}
    size, unit = (
        part("unit").replace_strict({written: both[side] for written, both in split.items()}, default=None)
        for side in (0, 1)
    )
    powers = {each: power - SIZES.get(own_size, 0) for each, power in SIZES.items()}
    # Moving the exponent keeps 7.1% exactly 0.071, which dividing by 100 does not.
    exponent = part("exponent").cast(pl.Int64).fill_null(0) - 2 * (unit == "%").cast(pl.Int64)
    exponent += size.replace_strict(powers, default=0)

    def value(mark: str, other: str) -> pl.Expr:
        # India groups by two digits before the last three.
        grouped = "|".join(rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (other, " ", "'"))
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}" if other == "," else ""
        valid = part("digits").str.contains(rf"^(?:{grouped}|\d*)(?:\{mark}\d*)?$")
        digits = part("digits").str.replace_all(f"[{other} ']", "").str.replace(mark, ".", literal=True)
        magnitude = pl.concat_str(digits, pl.lit("e"), exponent).cast(pl.Float64, strict=False)
        return pl.when(valid).then(magnitude * signs.replace_strict(_SIGNS, default=None)).alias(mark)

    return parts.select(value(".", ","), value(",", "."), unit=unit, size=size)


def loose_numbers(cells: pl.Series, decimal: str | None) -> np.ndarray:
    """The cells as numbers, with NaN for any that is not one."""
    values = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and (decimal == "," or values.null_count() > cells.null_count()):
        parsed = parse_numbers(cells.str.strip_chars(PADDING))
        values = parsed[decimal or "."].fill_null(parsed["." if decimal == "," else ","])
    return values.to_numpy()
