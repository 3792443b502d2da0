"""Notes on what a fit decided for the user."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from surefit.arrays import Mask
from surefit.core.block import MOST_HESSIAN_SIDE
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.estimation.support import few_events
from surefit.glm.fit import GLMFit
from surefit.notes import Note, counted, listed
from surefit.solvers.descent import Settings
from surefit.terms.inputs import Category


def decisions(fitted: Fit) -> Iterator[Note]:
    """Yield a note on each thing that the fit decided, or could not do."""
    layout, parts, options, family = fitted.encoding.layout, fitted.glm.parts, fitted.task.options, fitted.task.family
    firth = "firth" in family.options

    def note(kind: str, by_part: Iterable[Mask], message: str) -> Iterator[Note]:
        if np.count_nonzero(terms := reduce(or_, by_part)):
            yield Note(kind, layout.columns(terms), message.replace("{}", listed(layout.named(terms))))

    if not fitted.encoding.plain:
        yield from _missing(fitted)
        yield from _thin_categories(fitted)
    if any(np.count_nonzero(part.terms.rescued | part.terms.collinear) for part in parts):
        absorbed = fitted.absorbed.absorption.absorbed_terms if fitted.absorbed else np.False_
        yield from note(
            "underdetermined",
            (part.terms.rescued for part in parts),
            "Without a penalty these terms have no single finite estimate, so they got l2=1: {}.",
        )
        yield from note(
            "collinear",
            (part.terms.collinear & ~_shrunk_constants(part) & ~absorbed for part in parts),
            "Constant, or a combination of earlier terms, and so set to 0: {}. That does not change the fit.",
        )
    if family.separable and any(part.limit for part in parts):
        separated = reduce(or_, (part.separated.any(axis=0) & part.terms.active for part in parts))
        separated[0] &= not separated[1:].any()
        remedy = " --firth gives" if firth else " For two classes, --firth gives" * family.by_class
        yield from note(
            "separation",
            [separated],
            f"In some rows {family.words.certain}, so there is no finite estimate for {{}}. Those are shrunk "
            "towards the average and have no p-value; the other terms are as the other rows determine them."
            + (remedy and f"{remedy} every term an estimate."),
        )
    unpenalised = family.separable and not options.penalised and not options.firth
    if unpenalised and (scarce := few_events([part.problem for part in parts], parts[0].terms.allowed)):
        advice = "Use fewer terms" + (", or --firth." if firth else ".")
        yield replace(scarce, message=f"{scarce.message}, so the estimates tend to be too far from 0. {advice}")
    if not parts[0].problem.has_hessian and any(part.terms.free[1:].any() and not part.l1 for part in parts):
        message = f"With over {MOST_HESSIAN_SIDE:,} coefficients, collinear terms are not looked for"
        yield Note(
            "unchecked", (), f"{message}, and the estimate may not be unique. Use fewer terms{or_penalise(fitted)}."
        )
    if family.finding:
        yield Note("family", (fitted.task.target.type.name,), family.finding)
    if fitted.dropped:
        message = f"Selection by AIC left out {listed(fitted.dropped)}."
        yield Note("selection", (), f"{message} The p-values and intervals of the rest are optimistic.")
    elif options.select:
        yield Note("selection", (), "Selection by AIC kept every feature. The p-values are still optimistic.")
    if "degree" in fitted.task.chosen:
        message = f"Degree {options.degree} has the least out-of-sample loss."
        yield Note("selection", (), f"{message} P-values and intervals after that choice are optimistic.")
    if options.degree != 1 and not any(effect.degree > 1 for effect in fitted.encoding.effects) and not options.select:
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


def or_penalise(fitted: Fit) -> str:
    """A penalty biases every effect, so it is no remedy for a model that is to explain."""
    return ", or --l2 auto" * (fitted.task.options.goal == "predict")


def _shrunk_constants(part: GLMFit) -> Mask:
    """A penalty would have made these 0 anyway."""
    return (part.problem.summary.constant | part.problem.negligible) & ((part.terms.l2 > 0) | bool(part.l1))


def _thin_categories(fitted: Fit) -> Iterator[Note]:
    for name in fitted.encoding.by_column:
        each = fitted.encoding.inputs[name]
        single = sum(count <= 1 for count in each.counts) if isinstance(each, Category) else 0
        if isinstance(each, Category) and single > max(len(each.levels) / 4, 20) and not fitted.task.options.penalised:
            message = (
                f"{name} has {len(each.levels):,} levels, {single:,} of them with one row, which they just repeat."
            )
            yield Note("rare_levels", (name,), f"{message} Use --exclude, which is also quicker{or_penalise(fitted)}.")


def _missing(fitted: Fit) -> Iterator[Note]:
    absent = {name: each for name, each in fitted.encoding.inputs.items() if each.missing}
    bias = " Filling can bias the other estimates and their p-values." * (fitted.task.options.goal == "explain")
    for category, remedy in ((False, "the column's mean and an indicator term"), (True, "the level 'missing'")):
        chosen = {name: each.missing for name, each in absent.items() if isinstance(each, Category) == category}
        if chosen:
            where = listed(f"{name} ({count:,})" for name, count in chosen.items())
            message = f"Missing values in {where} got {remedy}.{bias} --missing drop leaves such rows out."
            yield Note("missing", tuple(chosen), message)
