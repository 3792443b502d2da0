"""Notes on what a fit decided for the user."""

from collections.abc import Iterator

import numpy as np

from surefit.core.arrays import Array, Mask
from surefit.core.block import MOST_HESSIAN_SIDE
from surefit.fitting.estimation.estimate import Estimate
from surefit.fitting.estimation.fit import Fit
from surefit.notes import Note, counted, listed
from surefit.solvers.choice import Settings
from surefit.terms.inputs import Category
from surefit.terms.layout import PlainLayout

# The kinds that change the estimate, and so are also warnings in Python.
WARNED = frozenset(
    {
        "separation",
        "underdetermined",
        "collinear",
        "not_converged",
        "dropped_rows",
        "missing",
        "identifier",
        "spelling",
        "text",
    }
)


def decisions(found: Fit) -> Iterator[Note]:
    layout, parts, options = found.encoding.layout, found.parts, found.task.options

    def note(kind: str, terms: Mask, message: str) -> Iterator[Note]:
        if terms.any():
            yield Note(kind, layout.columns(terms), message.replace("{}", listed(layout.named(terms))))

    if not isinstance(layout, PlainLayout):
        yield from _missing(found)
        yield from _thin_categories(found)
    yield from note(
        "underdetermined",
        np.any([part.terms.underdetermined for part in parts], axis=0),
        "There are more terms than rows, so no estimate is the single best. The terms got l2=1; "
        "--l2 auto would choose the penalty.",
    )
    yield from note(
        "collinear",
        np.any([part.terms.collinear & ~_shrunk_constants(part) for part in parts], axis=0),
        "Constant, or a combination of earlier terms, and so set to 0: {}. That does not change the fit.",
    )
    separated = np.any([part.terms.separated for part in parts], axis=0)
    remedy = " With so many, --l2 auto may predict better." * bool(2 * separated.sum() > max(layout.terms, 4))
    yield from note(
        "separation",
        separated,
        "Separation by {}: in some rows a class is certain or never occurs, so no finite estimate exists. "
        "Only those terms got l2=1, and they have no p-value." + remedy,
    )
    if not parts[0].problem.has_hessian and any(part.terms.free[1:].any() and not part.l1 for part in parts):
        message = f"With over {MOST_HESSIAN_SIDE:,} coefficients, collinear terms are not looked for"
        yield Note("unchecked", (), f"{message}, and the estimate may not be unique. Give --l2 auto.")
    if found.dropped:
        message = f"Selection by AIC left out {listed(found.dropped)}."
        yield Note("selection", (), f"{message} The p-values and intervals of the rest are optimistic.")
    elif options.select:
        yield Note("selection", (), "Selection by AIC kept every feature. The p-values are still optimistic.")
    if "degree" in found.task.chosen:
        message = f"Degree {options.degree} has the least out-of-sample loss."
        yield Note("selection", (), f"{message} P-values and intervals after that choice are optimistic.")
    if options.degree != 1 and not any(effect.degree > 1 for effect in found.encoding.effects) and not options.select:
        yield Note("unused_option", (), "No feature is a number, so --degree had no effect.")
    if parts[0].solution.name == "normal" and (options.max_iter or options.tol is not None):
        message = "The normal equation does not iterate, so --max-iter and --tol had no effect."
        yield Note("unused_option", (), f"{message} To use them, give another --solver, such as gd.")
    if stopped := [part.solution for part in parts if not part.solution.converged]:
        limit = "--max-iter" if options.tol in (None, 0) else "--max-iter, lower --tol"
        advice = (
            f"Raise {limit} or use --solver auto." if options.settings != Settings() else "A stronger --l2 would help."
        )
        message = f"{stopped[0].name} stopped after {counted(stopped[0].iterations, 'iteration')}, short of the optimum"
        yield Note("not_converged", (), f"The solver {message}, so there are no standard errors. {advice}")


def undetermined(found: Fit, table: dict[str, Array]) -> Iterator[Note]:
    """A finite estimate may exist and yet say nothing: its log-odds for one sd are uncertain by thousands."""
    layout, vague = found.encoding.layout, np.abs(table["std_error"] * table["standardised"] / table["estimate"]) > 1000
    terms = np.isin(np.arange(layout.terms), table["term"][vague])
    if found.task.kind != "linear" and terms.any():
        cause = "which overlaps other terms or varies only in rows whose class is all but certain"
        message = f"The data barely determine {listed(layout.named(terms))}, {cause}. Use --exclude or --l2 auto."
        yield Note("undetermined", layout.columns(terms), message)


def _shrunk_constants(part: Estimate) -> Mask:
    """A penalty would have made these 0 anyway."""
    return part.problem.survey.constant & ((part.terms.l2 > 0) | bool(part.l1))


def _thin_categories(found: Fit) -> Iterator[Note]:
    for name, each in found.encoding.inputs.items():
        single = sum(count <= 1 for count in each.counts) if isinstance(each, Category) else 0
        if isinstance(each, Category) and single > max(len(each.levels) / 4, 20) and not found.task.options.penalised:
            message = (
                f"{name} has {len(each.levels):,} levels, {single:,} of them with one row, which they just repeat."
            )
            yield Note("rare_levels", (name,), f"{message} Use --exclude, which is also quicker, or --l2 auto.")


def _missing(found: Fit) -> Iterator[Note]:
    absent = {name: each for name, each in found.encoding.inputs.items() if each.missing}
    for category, remedy in (
        (False, "the column's mean and an indicator term"),
        (True, "the level 'missing'"),
    ):
        chosen = {name: each.missing for name, each in absent.items() if isinstance(each, Category) == category}
        if chosen:
            where = listed(f"{name} ({count:,})" for name, count in chosen.items())
            yield Note(
                "missing",
                tuple(chosen),
                f"Missing values in {where} got {remedy}. --missing drop leaves such rows out.",
            )
