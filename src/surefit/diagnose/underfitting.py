"""The check of curvature and underfitting: whether a wider model does clearly better out of sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit.choices import MOST_DEGREE
from surefit.diagnose.row_losses import RowLosses, row_losses
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.setup.task import Task
from surefit.notes import listed
from surefit.terms.bases import Basis
from surefit.terms.effects import Effect, Variable, count_products, polynomial
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Number

# The most that a trial may have, which keeps it to a small part of a second.
_ROWS, _COEFFICIENTS, _WITH_PRODUCTS = 3000, 400, 120
_HIGHER = (1, 2)  # degrees to add; a curve that is symmetric about its middle gains only from every other one
# Of Clark and West's test. One side of it for each of two trials makes a false alarm in at most 1% of models.
_LEVEL = 0.995
# Shares of the loss. A smaller gain than the first is no underfitting, and one of the second is clear without a test,
# which a dozen rows or one outlier would leave too weak.
_MATERIAL, _OBVIOUS = 0.02, 0.5


@dataclass(frozen=True)
class WiderModel:
    checked: bool  # whether curvature was looked for, or there is no number that could have any
    # The rest are for a model that does clearly better, if one was found.
    task: Task | None = None
    gain: float = 0.0  # the share of the loss that it saves
    change: str = ""  # what it has, and what to try

    @property
    def underfits(self) -> bool:
        return self.gain > _MATERIAL

    @property
    def advice(self) -> str:
        return f"Its out-of-sample loss falls by {min(self.gain, 0.99):.0%} with {self.change}."


def wider_model(fitted: Fit, rows: int = _ROWS, coefficients: int = _COEFFICIENTS) -> WiderModel:
    """Try a weaker penalty, wider splines and higher powers, on at most so many `rows` and `coefficients`."""
    options, outputs = fitted.task.options, fitted.task.family.slopes
    size = fitted.encoding.layout.terms * outputs
    if "degree" in fitted.task.chosen:
        return WiderModel(True)
    if fitted.absorbed and fitted.task.rows > rows:  # A sample would leave each level with a row or two.
        return WiderModel(not _highest_powers(fitted.task.features.as_table()))
    if size > coefficients:
        return WiderModel(False)
    # Selection and the lasso may have dropped a column for the very reason that its effect is no straight line.
    task = fitted.task.with_options(select=None, firth=False, l1=0.0, degree=1).slightly_penalised().sampled(rows)
    plain = task.features.as_table()
    features = plain.to_degree(int(options.degree))
    task, highest = replace(task, features=features), _highest_powers(features)
    # With fewer than two rows a term, out-of-sample losses are so unsteady that a large gain comes by chance.
    room = min((coefficients - size) / outputs, (task.rows - 2 * size / outputs) / 2)
    trials = [
        (change, replace(task, features=replace(features, effects=effects)))
        for change, effects in _curves(fitted, plain, highest, (_WITH_PRODUCTS - size) / outputs)
        if len(effects) - len(features.effects) <= room
    ]
    best = WiderModel(bool(trials) or not (highest or _wider_splines(plain)))
    if isinstance(options.l2, float) and options.l2 and "l2" not in fitted.task.chosen:
        trials.insert(0, ("a weaker penalty; try --l2 auto", task.with_options(l2=options.l2 / 100)))
    if not trials:
        return best
    as_fitted = task.rows == fitted.task.rows and task.options == options.changed(degree=1) and fitted.rows.kept
    if (present := row_losses(task, fitted if as_fitted else None)) is None or present.unknown_share > 0.5:
        return WiderModel(not highest)
    for change, trial in trials:
        if (gain := _clear_gain(present, row_losses(trial))) > best.gain:
            best = WiderModel(True, trial, gain, change)
        if best.underfits:
            break
    return best


def most_curved(wider: Task, present: Sequence[Effect]) -> Variable | None:
    """Return the number whose further power or spline in a wider model has the largest Wald statistic, if any has."""
    fitted, known = fit(wider, final=False), {effect.name() for effect in present}
    errors = (np.linalg.norm(part.objective.by_term(part.influence.root), axis=2) for part in fitted.glm.parts)
    ratios = np.concatenate([part.start / error for part, error in zip(fitted.glm.parts, errors, strict=True)])
    sizes = np.nan_to_num(np.abs(ratios)).max(axis=0)
    added = [slots for slots in fitted.encoding.layout.slots if slots.effect.name() not in known]
    if not added or len((effect := max(added, key=lambda slots: sizes[slots.terms].max()).effect).factors) > 1:
        return None
    return effect.factors[0][0].whole


def _highest_powers(features: TableFeatures) -> dict[Variable, int]:
    """Return the highest power of each number that has an effect by itself and could bend."""
    highest: dict[Variable, int] = {}
    for (variable, power), *others in (effect.factors for effect in features.effects):
        number = features.inputs[variable.column]
        if (
            not others
            and variable.role == "number"
            and not (variable.basis or variable.is_flag)
            and isinstance(number, Number)
            and not number.flag
            and number.low != number.high
        ):
            highest[variable] = max(power, highest.get(variable, 0))
    return highest


def _wider_splines(features: TableFeatures) -> list[list[Effect]]:
    """Return for each basis that has an effect by itself the columns of a spline that can bend twice as often."""
    alone = dict.fromkeys(effect.factors[0][0].whole for effect in features.effects if effect.degree == 1)
    widths = ((variable, 2 * variable.basis.width + 2) for variable in alone if variable.basis)
    return [
        [Effect.of(replace(variable, basis=Basis("ns", width, column))) for column in range(1, width + 1)]
        for variable, width in widths
    ]


def _curves(
    fitted: Fit, plain: TableFeatures, highest: dict[Variable, int], most_products: float
) -> Iterator[tuple[str, Sequence[Effect]]]:
    """Yield models with wider splines, and with one and two more degrees: with all products if they are few, and else
    with the powers alone.
    """
    options, degree = fitted.task.options, int(fitted.task.options.degree)
    if splines := _wider_splines(plain):
        advice = f"{listed((each[0].whole.name() for each in splines), 4)}; try more columns in a spline"
        yield advice, [*plain.to_degree(degree).effects, *(effect for each in splines for effect in each)]
    for more in _HIGHER:
        if not highest or max(highest.values()) + more > MOST_DEGREE:
            return
        added = count_products(plain.numbers, degree + more) - count_products(plain.numbers, degree)
        if not options.formula and added <= min(most_products, plain.rows / 2):
            yield f"--degree {degree + more}; try that or --degree auto", polynomial(plain.effects, degree + more)
            continue
        powers = [Effect(((v, power + step),)) for step in range(1, more + 1) for v, power in highest.items()]
        advice = f"{listed((effect.name() for effect in powers), 4)}; try such powers in a formula"
        yield advice, [*plain.to_degree(degree).effects, *powers]


def _clear_gain(present: RowLosses, trial: RowLosses | None) -> float:
    """Return the share of the loss that the trial saves, or 0 if that may be chance."""
    # Beside absorbed effects its further terms may separate some rows, and then the two cannot be compared.
    if trial is None or trial.scored.rows != present.scored.rows:
        return 0.0
    share = present.saved_by(trial, _LEVEL)[0] / present.total
    return float(share) if share > _OBVIOUS or (share > 0 and present.is_improved_by(trial, _LEVEL)) else 0.0
