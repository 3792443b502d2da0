"""A plain verdict on over- and underfitting, and on a feature that gives the target away."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.core.arrays import Array, Floats
from surefit.errors import SurefitError
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.estimation.folds import SEED
from surefit.fitting.setup.task import Task
from surefit.notes import Note, listed, number
from surefit.stats.measures import Measures
from surefit.terms.effects import MOST_DEGREE, count_products
from surefit.terms.features import TableFeatures

_TRIAL_ROWS, _TRIAL_TERMS = 3000, 120  # the most that a trial of a more flexible model may have


def _loss(measures: Measures) -> float:
    return float(measures["rmse"] ** 2 if "rmse" in measures else measures["log_loss"])


def has_gap(training: Measures, validation: Measures) -> bool:
    """A sound model of p terms and n rows has a ratio of about 1/(1 − p/n)², so a small gap is no fault."""
    return _loss(validation) > 1.5 * _loss(training) + 1e-12 * _loss(training["baseline"]) > 0


def verdict(found: Fit, training: Measures, validation: Measures) -> Note | None:
    """None if the model neither overfits nor underfits, as far as can be told."""
    name, key = ("RMSE", "rmse") if found.task.kind == "linear" else ("log loss", "log_loss")
    inside, outside, baseline = _loss(training), _loss(validation), _loss(training["baseline"])
    if not found.encoding.effects or not baseline > 0:
        return None
    figures = f"{name} is {number(training[key])} on the training rows and {number(validation[key])} out of sample"
    error = validation["std_errors"][key] * (2 * validation[key] if key == "rmse" else 1)
    gap = (outside - inside) / baseline if has_gap(training, validation) else 0.0
    # One wild row makes the error as large as the gap, so a large gap needs no other support.
    if gap > 0.1 or (gap > 0.03 and outside - inside > 1.5 * error) or (key == "rmse" and gap and outside > 2 * inside):
        return _overfit(found, figures)
    if outside > 1e-12 * baseline and (better := next(_better_options(found), None)):
        return Note("underfit", (), f"The model underfits: {figures}. {better}")
    if outside < 0.99 * baseline:
        return None
    figures += f", against {number(training['baseline'][key])} with no features"
    if inside < 0.9 * baseline:
        return _overfit(found, figures)
    advice = "It needs features that say more about it, or more rows."
    return Note("underfit", (), f"The model barely predicts the target: {figures}. {advice}")


def _overfit(found: Fit, figures: str) -> Note:
    options, chosen = found.task.options, found.task.chosen
    remedies = ["--l2 auto"] * (not options.firth and not chosen & {"l1", "l2"})
    remedies += ["--degree auto"] * (options.degree != 1 and "degree" not in chosen)
    remedies += ["--l1 auto"] * (not remedies and not options.l1 and not options.firth)
    advice = f"Try {' or '.join(remedies)}, or more rows." if remedies else "More rows would help most."
    return Note("overfit", (), f"The model overfits: {figures}. {advice}")


def _better_options(found: Fit) -> Iterator[str]:
    """Underfitting is shown, not guessed: a more flexible model must do clearly better out of sample."""
    task, options, features = found.task, found.task.options, found.task.features
    if options.l1 or options.select or options.firth or features.clusters:
        return
    most_terms = _TRIAL_TERMS // max(len(task.target.classes) - 1, 1) - found.encoding.layout.terms
    trials: list[tuple[str, dict[str, Any]]] = []
    if isinstance(options.l2, float) and options.l2 and "l2" not in task.chosen and most_terms > 0:
        trials.append(("a weaker penalty; try --l2 auto", {"l2": options.l2 / 100}))
    if isinstance(features, TableFeatures) and not options.formula and "degree" not in task.chosen:
        for degree in range(int(options.degree) + 1, min(int(options.degree) + 2, MOST_DEGREE) + 1):
            added = count_products(features.numbers, degree) - count_products(features.numbers, int(options.degree))
            if 0 < added <= min(most_terms, task.rows / 2):
                trials.append((f"--degree {degree}; try that or --degree auto", {"degree": degree}))
    if not trials:
        return
    task = task.sampled(_TRIAL_ROWS)
    if (present := _left_out_losses(task, {})) is None:
        return
    for description, changes in trials:
        if (losses := _left_out_losses(task, changes)) is not None:
            gains = present - losses
            share = gains.sum() / present.sum()
            if share > 0.5 or (share > 0.1 and gains.mean() > 2 * gains.std() / np.sqrt(len(gains))):
                yield f"Its out-of-sample loss falls by {min(share, 0.99):.0%} with {description}."


def _left_out_losses(task: Task, changes: dict[str, Any]) -> Floats | None:
    task = task.slightly_penalised()
    try:
        parts = fit(replace(task, options=replace(task.options, **changes)), final=False).parts
    except SurefitError:
        return None
    losses = []
    for part in parts:
        for matrix in part.objective.design.reduce(lambda matrix: [matrix]):
            _, scores, _, leverage = part.influence.without_each(matrix)
            own = matrix.weighted(part.objective.family.losses(scores, matrix.block.target)[0])
            losses.append(np.where(leverage > 1 - 1e-6, own.max(), own))
    return np.concatenate(losses).reshape(len(parts), -1).sum(axis=0)


def giveaways(found: Fit, validation: Measures) -> Note | None:
    """Looked for only when the model is good, and has other features to fall back on."""
    task, features = found.task, found.task.features
    if not isinstance(features, TableFeatures) or len(found.encoding.inputs) < 2 or task.rows < 20:
        return None
    good = validation["r2"] > 0.5 if task.kind == "linear" else validation["auc"] > 0.98
    if not good:
        return None
    data = features.data.sample(20_000)
    data = data.take(np.random.default_rng(SEED).permutation(data.rows))
    check = _foretells_number if task.kind == "linear" else _foretells_class
    names = tuple(
        name
        for name in found.encoding.inputs
        if check(data.columns[name].values, data.columns[name].type.kind == "category", data.outcome.target)
    )
    if not names:
        return None
    message = f"By itself, {listed(names).replace(' and ', ' or ')} all but gives {task.target.type.name} away."
    return Note("leakage", names, f"{message} If it is not known at the time of predicting, use --exclude.")


def _foretells_number(values: Array, category: bool, target: Floats) -> bool:
    if category:
        levels, places = np.unique(values, return_inverse=True)
        means = np.bincount(places, target) / np.bincount(places)
        return 5 * len(levels) <= len(target) and np.var(target - means[places]) < 0.005 * np.var(target)
    known = ~np.isnan(values)
    if known.mean() < 0.9:
        return False
    # By ranks too, since the log or the square of the target gives it away just as well.
    pair = np.array([values[known], target[known]])
    plain, ranked = (np.asarray(np.corrcoef(each))[0, 1] ** 2 for each in (pair, pair.argsort().argsort()))
    return bool(plain > 0.995 or ranked > 0.9995)


def _foretells_class(values: Array, category: bool, target: Array) -> bool:
    """Sorted by such a column, the class hardly ever changes."""
    order = np.argsort(values, kind="stable")
    changes = target[order][1:] != target[order][:-1]
    counts = np.bincount(target)
    if category:
        changes &= values[order][1:] == values[order][:-1]
    stray = int(changes.sum()) - (0 if category else np.count_nonzero(counts) - 1)
    minority = len(target) - counts.max()
    return minority >= 5 and stray <= 0.02 * minority and (not category or 5 * len(np.unique(values)) <= len(target))
