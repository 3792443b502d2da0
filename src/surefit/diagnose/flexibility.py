"""Underfitting is shown, not guessed: a more flexible model must do clearly better out of sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit.choices import MOST_DEGREE
from surefit.diagnose.row_losses import RowLosses, row_losses
from surefit.fitting.estimation.fit import Fit
from surefit.notes import listed
from surefit.terms.bases import Basis
from surefit.terms.effects import Effect, Variable, count_products, polynomial
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Number

# The most that a trial may have, which keeps it to a small part of a second.
_ROWS, _COEFFICIENTS, _WITH_PRODUCTS = 3000, 400, 120
_HIGHER = (1, 2)  # degrees to add; a curve that is symmetric about its middle gains only from every other one
# A gain is clear if it is this share of the loss and this many standard errors. One outlier can hide a large one.
_CLEAR = ((0.5, 0.0), (0.1, 2.0), (0.02, 3.0))


@dataclass(frozen=True)
class Flexibility:
    checked: bool  # whether curvature was looked for, or there is no number that could have any
    advice: str | None = None  # if a more flexible model does clearly better


def flexibility(fitted: Fit) -> Flexibility:
    """Try a weaker penalty and higher powers on a sample of the rows, and say if either does clearly better."""
    options, outputs = fitted.task.options, fitted.task.family.slopes
    size = fitted.encoding.layout.terms * outputs
    if "degree" in fitted.task.chosen:
        return Flexibility(True)
    if fitted.absorbed and fitted.task.rows > _ROWS:  # A sample would leave each level with a row or two.
        return Flexibility(not highest_powers(fitted.task.features.as_table()))
    if size > _COEFFICIENTS:
        return Flexibility(False)
    # Selection and the lasso may have dropped a column for the very reason that its effect is no straight line.
    task = fitted.task.with_options(select=None, firth=False, l1=0.0, degree=1).slightly_penalised().sampled(_ROWS)
    plain = task.features.as_table()
    features = plain.to_degree(int(options.degree))
    # With fewer than two rows a term, out-of-sample losses are so unsteady that a large gain comes by chance.
    task, room = (
        replace(task, features=features),
        min((_COEFFICIENTS - size) / outputs, (task.rows - 2 * size / outputs) / 2),
    )
    highest = highest_powers(features)
    trials = [
        (advice, replace(task, features=replace(features, effects=effects)))
        for advice, effects in _curves(fitted, plain, highest, (_WITH_PRODUCTS - size) / outputs)
        if len(effects) - len(features.effects) <= room
    ]
    checked = bool(trials) or not (highest or wider_splines(plain))
    if isinstance(options.l2, float) and options.l2 and "l2" not in fitted.task.chosen:
        trials.insert(0, ("a weaker penalty; try --l2 auto", task.with_options(l2=options.l2 / 100)))
    if not trials:
        return Flexibility(checked)
    as_fitted = task.rows == fitted.task.rows and task.options == options.changed(degree=1) and fitted.rows.kept
    if (present := row_losses(task, fitted if as_fitted else None)) is None or np.isnan(present.values).mean() > 0.5:
        return Flexibility(not highest)
    for advice, trial in trials:
        if (losses := row_losses(trial)) is not None and (share := _clear_gain(present, losses)):
            return Flexibility(True, f"Its out-of-sample loss falls by {min(share, 0.99):.0%} with {advice}.")
    return Flexibility(checked)


def highest_powers(features: TableFeatures) -> dict[Variable, int]:
    """Return that of each number that has an effect by itself and could bend."""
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


def wider_splines(features: TableFeatures) -> list[list[Effect]]:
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
    if splines := wider_splines(plain):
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


def _clear_gain(present: RowLosses, trial: RowLosses) -> float:
    """The share of the loss that the trial saves, or 0 if that may be chance."""
    if len(trial.values) != len(present.values):
        return 0.0  # Beside absorbed effects its further terms separated some rows, so the two cannot be compared.
    gains = present.saved_by(trial)
    share, errors = gains.sum() / present.known.sum(), gains.mean() * np.sqrt(len(gains)) / gains.std()
    return float(share) if any(share > least and errors > fewest for least, fewest in _CLEAR) else 0.0
