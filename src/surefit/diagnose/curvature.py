"""The test for curvature: an added-variable t test of each further power, product or spline column.

As in `car::residualPlots`, the working residuals are regressed on each candidate once the model's own terms have been
taken out of both. For least squares that is the candidate's t test in the wider model, and for another family it is the
score test. So one decomposition of the design serves every candidate, and nothing is fitted again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from surefit.arrays import Floats, Integers
from surefit.choices import MOST_DEGREE
from surefit.core.block import Block
from surefit.core.matrix import Matrix, Units
from surefit.diagnose.sample import CHANCE, Sample, independent_units
from surefit.errors import SurefitError
from surefit.families import Family
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.setup.task import Task
from surefit.glm.influence import PINNED
from surefit.model.assessment import Scored
from surefit.terms.bases import Basis
from surefit.terms.effects import Effect, count_products, polynomial
from surefit.terms.encoding import Chunk
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Number
from surefit.terms.layout import Layout

# These keep the test to a small part of a second.
_MOST_COEFFICIENTS, _MOST_PRODUCTS, _MOST_CELLS = 400, 120, 1_200_000
_MOST_FOUND = 8  # terms of one output, which are more than a note can name
_COLLINEAR = 1e-12  # A column that keeps less of its squared length beside the others is only rounding error.


@dataclass(frozen=True)
class Curvature:
    checked: bool  # whether it was looked for, or there is no number that could have any
    lacking: Sequence[Effect] = ()  # the terms that the model clearly lacks, the clearest first
    suspected: Sequence[Effect] = ()  # those that pass only the classical test, so that a refit must decide


@dataclass(frozen=True)
class _Design:
    """The design of the model with every candidate, beside the scores at which its loss is taken to be quadratic."""

    layout: Layout
    columns: Floats  # (terms, rows)
    scored: Scored
    explained: Floats | float = 0.0  # the part of those scores that is from the columns, if the candidates have any
    leverage: Floats | float = 0.0  # of absorbed effects


def curvature(fitted: Fit, sample: Sample, dependent: bool) -> Curvature:
    """Find the terms that the fit lacks. If the rows are `dependent`, the tests are by cluster or by block of dates."""
    if fitted.found is not None:
        return Curvature(True)
    terms = fitted.encoding.layout.terms
    if terms * fitted.task.family.slopes > _MOST_COEFFICIENTS:
        return Curvature(False)
    # Selection may have dropped a column for the very reason that its effect is no straight line, so all are kept.
    plain, options = sample.table, fitted.task.options
    features = plain.to_degree(int(options.degree))
    if not (candidates := _candidates(features)):
        return Curvature(True)
    if not options.formula and count_products(plain.numbers, int(options.degree) + 1) <= _MOST_PRODUCTS:
        products = polynomial(plain.effects, int(options.degree) + 1)[len(features.effects) :]
        candidates += [effect for effect in products if len(effect.factors) > 1]
    wider, rows = features.with_effects([*features.effects, *candidates]), _MOST_CELLS // (terms + len(candidates))
    # Beside absorbed effects, a sample would leave each level with a row or two.
    if features.rows <= 2 * terms or (fitted.absorbed and fitted.task.rows > rows):
        return Curvature(False)
    try:
        design = _absorbed_design(fitted, wider) if fitted.absorbed else _sampled_design(sample, wider, rows)
    except SurefitError:
        return Curvature(False)
    if not np.isfinite(design.columns).all():  # A power has overflowed.
        return Curvature(False)
    return _test_candidates(fitted.task, design, candidates, dependent)


def _test_candidates(task: Task, design: _Design, candidates: Sequence[Effect], dependent: bool) -> Curvature:
    """Find the best significant candidate of each column, over all outputs."""
    names, response = {effect.name(): effect for effect in candidates}, design.scored.response
    added = {int(each.terms): names[name] for each in design.layout.slots if (name := each.effect.name()) in names}
    held = np.delete(design.columns, [*added, *[0] * (not design.layout.intercept)], axis=0)
    units = independent_units(task, response) if dependent else None
    copies = np.maximum(response.frequencies, 1) if task.counted else np.ones(response.rows)
    # The variance of a class follows from its probability, unless the rows go together or have sampling weights.
    robust = dependent or not (task.family.class_count and task.counted)
    # Bonferroni's bound counts two candidates as one. A number's two powers go together, and the tests err on the safe
    # side, so in simulations about 1% of straight lines are still found to bend.
    level, effects = 2 * CHANCE / len(added) / task.family.slopes, list(added.values())
    found: dict[tuple[str, ...], tuple[float, Effect]] = {}
    for root, residuals in _working_residuals(task.family, design.scored):
        target = residuals + root * design.explained
        test = _AddedVariables(design.columns[list(added)] * root, target, design.leverage, copies, units, robust)
        test.hold(_orthonormal(held * root))
        for p_value, at in test.forward(level):
            # Outside least squares one step falls short of a strong curve, and the rest looks like a higher power.
            if found.get(effects[at].columns, (1.0,))[0] >= level:
                found[effects[at].columns] = p_value, effects[at]
    ranked = sorted(found.values(), key=lambda each: each[0])
    return Curvature(True, [each for p, each in ranked if p < level], [each for p, each in ranked if p >= level])


def wider_effects(lacking: Effect) -> list[Effect]:
    """Return the term with those that belong with it: a power's lower one, or the other columns of a spline."""
    (variable, power), *others = lacking.factors
    if isinstance(basis := variable.basis, Basis):
        return [Effect.of(replace(variable, basis=replace(basis, column=at + 1))) for at in range(basis.width)]
    return [*lacking.parents(), lacking] if power > 1 and not others else [lacking]


def _candidates(features: TableFeatures) -> list[Effect]:
    """Return the next two powers of each number that has an effect by itself, or a spline with twice its bends.

    Two, since a curve that is symmetric about its middle gains only from every other power.
    """
    alone = sorted((effect.factors[0] for effect in features.effects if len(effect.factors) == 1), key=lambda f: f[1])
    found = []
    for variable, power in {variable.whole: power for variable, power in alone}.items():
        known = features.inputs[variable.column]
        if isinstance(variable.basis, Basis):
            found += wider_effects(Effect.of(replace(variable, basis=Basis("ns", 2 * variable.basis.width + 2, 1))))
        elif variable.role == "number" and not (variable.basis or variable.is_flag) and isinstance(known, Number):
            higher = () if known.flag or known.low == known.high else range(power + 1, min(power + 2, MOST_DEGREE) + 1)
            found += [Effect(((variable, each),)) for each in higher]
    present = {effect.name() for effect in features.effects}
    return [effect for effect in found if effect.name() not in present]


def _sampled_design(sample: Sample, wider: TableFeatures, rows: int) -> _Design:
    """Return the wider model's design on at most so many `rows`, with the fit's own scores there."""
    encoding, data, scored = wider.encoding(centred=True), sample.rows, sample.scored
    if data.rows > rows:
        kept = np.linspace(0, data.rows - 1, rows).astype(np.intp)
        data, scored = data.take(kept), scored.take(kept)
    block = Chunk(encoding, data, scoring=False).block(encoding.sparse_width(False), exactly=False)
    dense = block.dense.read()
    units = Units(dense.mean(axis=0) * wider.intercept, 1 / np.maximum(np.abs(dense).max(axis=0), 1e-300))
    return _Design(encoding.layout, Matrix(block, units).all_dense(), scored)


def _absorbed_design(fitted: Fit, wider: TableFeatures) -> _Design:
    """Return the wider model's design within the absorbed levels, which takes a fit of that model."""
    task = fitted.task.with_options(degree=1)
    refit = fit(replace(task, features=task.features.as_table().with_effects(wider.effects)), final=False)
    influence = refit.glm.determined
    design = influence.objective.design
    matrix = Matrix(Block.join(list(design.rows.blocks)), design.units)
    scored = Scored.of(matrix.block, matrix.linear_predictor(influence.coefficients))
    columns, leverage = matrix.all_dense().copy(), np.zeros(scored.rows)
    columns[0] *= not refit.glm.conditional  # A conditional likelihood has no intercept.
    if matrix.block.absorbed is not None:
        leverage = matrix.weighted(next(task.family.information(scored.eta))) * matrix.block.absorbed[:, 1]
    return _Design(refit.encoding.layout, columns, scored, refit.glm.working[0] @ columns, leverage)


def _working_residuals(whole: Family, scored: Scored) -> Iterator[tuple[Floats, Floats]]:
    """Yield for each output with slopes the roots of the rows' IRLS weights, and the working residuals times those.

    To take the outputs one by one can only overstate a standard error.
    """
    response = scored.response
    for family, number in whole.parts():
        eta = scored.eta if number is None else scored.eta[[number]]
        target = response.target if number is None else response.target == number
        derivatives = response.weighted(family.basis.T @ family.losses(eta, target * 1)[1])
        weights = response.weighted(np.square(family.contrasts).T @ np.array(list(family.information(eta))))
        for root, derivative in zip(np.sqrt(weights[: family.slopes]), derivatives, strict=False):
            yield root, np.divide(-derivative, root, out=np.zeros(len(root)), where=root > 0)


def _orthonormal(columns: Floats) -> Floats:
    """Return a (rank, rows) orthonormal basis of (terms, rows) columns, which may be collinear."""
    gram = columns @ columns.T
    scales = 1 / np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    values, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    kept = values > _COLLINEAR * len(values)
    return (vectors[:, kept].T * scales / np.sqrt(values[kept, None])) @ columns


@dataclass
class _AddedVariables:
    """The least-squares regression of a target on the columns that are held and, in turn, each one of the `added`."""

    added: Floats  # (terms, rows). This and the next are what the held columns leave.
    residuals: Floats
    leverage: Floats | float
    copies: Floats  # how many rows each stands for
    units: Integers | None  # each row's cluster, if they are not independent
    robust: bool  # whether the residuals' variance is unknown, or else is 1

    def __post_init__(self) -> None:
        self._least = _COLLINEAR * np.einsum("ij,ij->i", self.added, self.added)

    def hold(self, basis: Floats) -> None:
        self.added -= (self.added @ basis.T) @ basis
        self.residuals = self.residuals - (basis @ self.residuals) @ basis
        self.leverage = self.leverage + np.einsum("ij,ij->j", basis, basis)

    def forward(self, level: float) -> Iterator[tuple[float, int]]:
        """Yield the p-value and the place of the significant column that fits best, hold it, and try the rest again.

        The last may be one that is significant only by the classical test.
        """
        for _ in range(_MOST_FOUND):
            squares = np.einsum("ij,ij->i", self.added, self.added)
            lengths = np.sqrt(np.where(squares > self._least, squares, np.inf))
            slopes = np.abs(self.added @ self.residuals) / lengths
            df = self.copies.sum() - np.sum(self.leverage) - 1 if self.robust else np.inf
            variances = np.maximum(self.residuals @ self.residuals - slopes**2, 0) / df if self.robust else 1.0
            # A column must pass the classical test first, which rules out nearly all at no cost.
            p_values = 2 * stdtr(df, -slopes / np.sqrt(variances))
            if not (passed := sorted(np.flatnonzero(p_values < level).tolist(), key=lambda at: -slopes[at])):
                return
            tests = (
                (self._robust_p_value(self.added[at] / lengths[at]) if self.robust else p_values[at], at)
                for at in passed
            )
            p_value, at = next((test for test in tests if test[0] < level), (1.0, passed[0]))
            yield p_value, at
            if p_value >= level:
                return
            self.hold(self.added[[at]] / lengths[at])

    def _robust_p_value(self, column: Floats) -> float:
        """Test a column of length 1, by HC2 or its sums over clusters, with Satterthwaite's degrees of freedom."""
        slope, shares = column @ self.residuals, column**2
        spare = np.maximum(1 - (self.leverage + shares) / self.copies, PINNED)
        scores, copies = column * (self.residuals - slope * column) / np.sqrt(spare), self.copies
        if self.units is not None:
            shares, copies = np.bincount(self.units, shares).astype(np.float64), np.ones(1)
            scores = np.bincount(self.units, scores) / np.sqrt(np.maximum(1 - shares, PINNED))
        return float(2 * stdtr(1 / np.sum(shares**2 / copies), -abs(slope) / np.sqrt(np.sum(scores**2))))
