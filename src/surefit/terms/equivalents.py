"""What to write in place of a form that R or patsy has, and that a formula here lacks."""

from surefit.notes import printable
from surefit.terms.operators import FUNCTIONS

MIXED = "Mixed models are not supported. For a fixed effect of each group, write y ~ x | group."
INSTRUMENTS = "Instruments are not supported, so a formula has one '~' and at most one '|'."
REFERENCE = "C() takes a column and at most its reference level, as in C(race, ref=2)."

_BY_FUNCTIONS = {
    "bs cr cc rcs lo pspline lspline": "For a curve, write s(x), or ns(x, 4) for a natural cubic spline.",
    "te ti t2": "For two columns together, write s(a, b).",
    "scale standardize center": "Write I((x - 50) / 10) with your own centre and unit.",
    "Q": "Put a name with spaces or signs in `backticks`.",
    "as.factor as.character ordered i str": "For a category, write C(x) or factor(x).",
    "relevel Treatment contr.treatment": "For a reference level, write C(x, ref=2).",
    "cut pd.cut pd.qcut": "For bands, write comparisons, as in I(age > 40) + I(age > 60), or ns(age, 4) for a curve.",
    "ifelse if_else where": "A comparison is 1 or 0, so write I(x > 40), or I((x > 40) * z).",
    "pmax pmin max min maximum minimum": "For a bend at 40, write I((x > 40) * (x - 40)).",
    "as.numeric as.integer float int": "A number needs no conversion. For one level as 1 or 0, write I(x == 'level').",
    "interaction": "Write a:b.",
    "cbind": "For successes out of trials, make the successes the target and give --trials.",
    "Surv strata": "Survival models are not supported. For events over time at risk, give --exposure.",
    "lag lead diff L l d shift": "A formula sees one row at a time. Add that column to the table first.",
    "pow power square": "Write x^2.",
    "ln": "Write log(x).",
    "offset": "offset() stands alone among the terms, as in y ~ x + offset(log(years)).",
    "ns poly C factor I": "That function cannot stand inside another, or be the target.",
}
_FUNCTIONS = {name: advice for names, advice in _BY_FUNCTIONS.items() for name in names.split()}
_COMPARISON = "Put a comparison inside I(), as in I(age > 40)."
SIGNS = {
    "/": "For a ratio, write I(a / b). For b nested in a, write a + a:b.",
    "%in%": "For b nested in a, write a:b. For some levels, write I(x == 'a' | x == 'b').",
    "%%": "There is no remainder. For a cycle, write sin(2 * pi * x / 12) and its cosine, or month(date).",
    "!": "Turn the comparison round, or write I(1 - (x > 40)).",
    "$": "Name the column by itself, without its frame.",
    "[": "Name the column by itself. Put a name with spaces or signs in `backticks`.",
    "~": INSTRUMENTS,
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARISON),
}


def for_function(name: str) -> str:
    bare = name.removeprefix("np.").removeprefix("math.")
    if advice := f"Write {bare}(x)." if bare in FUNCTIONS else _FUNCTIONS.get(bare):
        return f"{name}() cannot be used here. {advice}"
    return (
        f"'{printable(name[:40])}' is not one of its functions: {', '.join(FUNCTIONS)}, s, ns, poly, offset, I and C."
    )
