"""A fit whose penalties are estimated together: one with s() terms, or with a penalty for each term."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from surefit import progress
from surefit.arrays import Floats
from surefit.core.block import MOST_HESSIAN_OUTPUTS
from surefit.errors import FitError, OptionError
from surefit.fitting.estimation.absorbed import Absorbed
from surefit.fitting.estimation.fit import Fit, as_one, fit, l2_by_term
from surefit.fitting.estimation.found import found_terms
from surefit.fitting.estimation.penalties import TO_EXPLAIN, TO_PREDICT, blocks_of
from surefit.fitting.setup.task import Task
from surefit.glm import Control, Penalty, Problem, fit_glm
from surefit.glm.marginal import MOST_SIZE, Blocks, estimate_penalties
from surefit.notes import Note
from surefit.solvers.descent import AUTOMATIC
from surefit.terms.encoding import Encoding
from surefit.terms.features import Features, TableFeatures

_MOST_DENSE = 2 * MOST_SIZE  # coefficients of numbers. Unlike rare levels, none can be left out of the estimation.
_MANY_ROWS, _SAMPLED = 200_000, 16  # One row in so many then starts the estimation within a few of Newton's steps.


def fit_smoothed(task: Task, features: Features, final: bool) -> Fit:
    """Find any terms, estimate the penalties, and fit under those."""
    options, found, absorbed = task.options, None, None
    _check(task, features)
    if options.l2 is None and options.goal == "predict" and not task.absorbs:
        task = replace(task.with_options(l2="each"), chosen=task.chosen | {"l2"})
    if options.terms == "auto":
        if not _is_affordable(task, features):
            return _with_one_penalty(task, final)
        found = found_terms(task)
        features = features.as_table().with_added(found)
        task = replace(task.with_options(terms=None), features=features)
    if isinstance(features, TableFeatures) and features.absorbed:
        encoding = features.encoding(centred=False)
        rows = (absorbed := Absorbed.of(task, features, encoding)).absorption.rows
    else:
        encoding, rows = features.encode(centred=False)
    layout, l2 = encoding.layout, task.options.l2
    if (rows.shape.dense + 1) * task.family.slopes > _MOST_DENSE or task.family.slopes > MOST_HESSIAN_OUTPUTS:
        if not layout.has_smooths:
            return _with_one_penalty(task, final)
        raise FitError(
            f"With s() terms, the numbers may have {_MOST_DENSE:,} coefficients in all. Use fewer, or a lower k."
        )
    blocks, given = (
        blocks_of(layout, l2),
        l2_by_term(layout, None if isinstance(l2, str) else l2) * np.ones(layout.terms),
    )
    given[0], given[blocks.owners >= 0] = 0, 0
    accuracy = ("inference" if options.goal == "explain" else "final") if final else "trial"
    control = Control(accuracy, options.settings if final else AUTOMATIC)  # type: ignore[arg-type]
    parts, penalties = [], []
    problems = task.problems(layout, rows, direct=layout.terms <= _MOST_DENSE)
    for problem, (guess, near) in zip(problems, _first_guesses(task, encoding, problems, blocks, given), strict=True):
        # To predict, one step on all rows is enough after a sample's estimate, and the fit itself does the rest.
        tolerance = TO_EXPLAIN if options.goal == "explain" else TO_PREDICT if near is None else inf
        with progress.step("estimating penalties"):
            penalties.append(estimated := estimate_penalties(problem, blocks, guess, tolerance, near))
        start = estimated.start if control.settings == AUTOMATIC and l2 == "each" else None
        parts.append(fit_glm(problem, Penalty(estimated.l2), start, control))
    task = replace(task, family=parts[0].family) if task.family.has_own_parameter else task
    return Fit(task, encoding, rows, as_one(parts, rows), penalties=penalties, found=found, absorbed=absorbed)


def _first_guesses(
    task: Task, encoding: Encoding, problems: Sequence[Problem], blocks: Blocks, l2: Floats
) -> Iterator[tuple[Floats, Floats | None]]:
    """Yield each problem's penalties and coefficients on a sample, if that spares most of the Hessians of all rows."""
    if task.family.quadratic or task.rows < _MANY_ROWS:
        yield from [(l2, None)] * len(problems)
        return
    sample = task.sampled(task.rows // _SAMPLED)
    rows = encoding.rows(sample.features.as_table().data, scoring=False)
    for problem, small in zip(problems, sample.problems(encoding.layout, rows, direct=True), strict=True):
        found = estimate_penalties(small, blocks, l2, TO_PREDICT)
        yield found.l2, problem.in_working_units(small.as_given(found.start))


def _check(task: Task, features: Features) -> None:
    options = task.options
    for flag, given in (("--l1", options.l1), ("--select", options.select), ("--firth", options.firth)):
        if given:
            raise OptionError(f"An s() term has a penalty of its own. Leave out {flag}, or write ns(x, 4).")
    if task.absorbs and not task.family.quadratic:
        raise OptionError(
            "Beside absorbed effects, s() is only for a linear model. Write ns(x, 4), or C() for the effects."
        )


def _is_affordable(task: Task, features: Features) -> bool:
    numbers = features.numbers if isinstance(features, TableFeatures) else features.dense + features.sparse
    return (numbers + 1) * task.family.slopes <= MOST_SIZE and task.family.slopes <= MOST_HESSIAN_OUTPUTS


def _with_one_penalty(task: Task, final: bool) -> Fit:
    message = "There are too many columns or classes to find terms or give each its own penalty, so all have one."
    notes = (*task.notes, Note("unchecked", (), message))
    return fit(replace(task.with_options(terms=None, l2="auto"), notes=notes), final)
