"""What a fit with absorbed effects has to say of them."""

from collections.abc import Iterator

import numpy as np

from surefit.fitting.estimation.fit import Fit
from surefit.fitting.setup.absorbing import are_small_sets
from surefit.glm import GLMFit
from surefit.model.records import AbsorbedEffect
from surefit.notes import Note, counted, listed
from surefit.terms.effects import Effect

_SLIGHT_BIAS = 0.02  # of a slope. Less is not worth a note.
# A logistic fit with an absorbed effect for every T rows overstates slopes by about 1/T, and z by half of that. Past
# this bias, a test at 5% passes in over 6.3% of samples.
FALSE_TESTS = 0.1


def absorbed_effects(fitted: Fit) -> tuple[AbsorbedEffect, ...]:
    """Return them in the user's order."""
    if not fitted.absorbed:
        return ()
    absorption = fitted.absorbed.absorption
    decided, separable = absorption.decided, fitted.task.family.separable
    by_effect = {
        slots.effect: AbsorbedEffect(
            slots.effect.name(),
            int(np.count_nonzero(~left_out)),
            df,
            tuple(np.flatnonzero(extreme & separable).tolist()),
        )
        for slots, left_out, extreme, df in zip(
            fitted.absorbed.slots, decided.levels, decided.extreme, absorption.dfs, strict=True
        )
    }
    return tuple(map(by_effect.__getitem__, fitted.absorbed.encoding.absorbed))


def absorption_notes(fitted: Fit) -> Iterator[Note]:
    yield from _bias_notes(fitted)
    if not fitted.absorbed:
        return
    absorption, layout = fitted.absorbed.absorption, fitted.encoding.layout
    names = listed(effect.name() for effect in fitted.absorbed.encoding.absorbed)
    columns = tuple(dict.fromkeys(column for effect in fitted.absorbed.encoding.absorbed for column in effect.columns))
    if (terms := absorption.absorbed_terms).any():
        effects = dict.fromkeys(slots.effect.name() for slots in layout.wholes if terms[slots.terms].any())
        lost = listed(effects if terms.sum() > 4 else layout.named(terms))
        message = (
            f"Nothing is left of {lost} beside the effects of {names} and the earlier terms. "
            "It has no estimate of its own, and is set to 0."
        )
        yield Note("absorbed", layout.columns(terms), message)
    if rows := fitted.task.rows - fitted.rows.shape.rows - absorption.separated:
        found = zip(fitted.absorbed.slots, absorption.decided.levels, strict=True)
        levels = listed(
            f"{counted(int(own.sum()), 'level')} of {slots.effect.name()}" for slots, own in found if own.any()
        )
        extreme = f", or in which {fitted.task.family.words.certain}" * fitted.task.family.separable
        message = (
            f"Left out {counted(rows, 'row')} that an effect decides alone, in levels of one row{extreme}: {levels}."
        )
        yield Note("decided", columns, f"{message} They say nothing of the other terms, and can still be predicted.")
    if absorption.separated:
        message = (
            f"Left out {counted(absorption.separated, 'row')} in which {fitted.task.family.words.certain}, "
            f"given the terms and {names}. They are predicted as such. A term that only they bear on has no estimate."
        )
        yield Note("separation", layout.columns(terms), message)
    if fitted.glm.conditional:
        message = (
            f"Each level of {names} has few rows, so the fit is conditional on the number of events in it, as "
            "conditional logistic regression of matched sets is. An effect for each level would overstate every slope."
        )
        yield Note("conditional", columns, f"{message} For that fit, write it as a term and give --absorb none.")


def _bias_notes(fitted: Fit) -> Iterator[Note]:
    if (bias := incidental_bias(fitted)) > _SLIGHT_BIAS:
        effects = incidental_effects(fitted)
        withheld = "p-values and intervals" if bias > FALSE_TESTS else "any interval that this would make false"
        message = (
            f"There are only {1 / bias:.3g} rows for each effect of {listed(each.name() for each in effects)}, so the "
            f"fit overstates every slope, by about {bias / max(1 - bias, bias):.0%}. It withholds {withheld}. "
            "--model linear has no such bias."
        )
        yield Note("incidental_bias", tuple(dict.fromkeys(c for each in effects for c in each.columns)), message)


def incidental_effects(fitted: Fit) -> dict[Effect, int]:
    """Return the effects of small levels that bias the slopes, each with its number of coefficients.

    Least squares and Poisson's model have none, and nor have the conditional likelihood and Firth's. Nor are terms
    counted if the user asked for them as such.
    """
    task, part, options = fitted.task, fitted.glm, fitted.task.options
    if not task.family.of_probability or part.conditional or options.firth or options.penalised:
        return {}
    if fitted.absorbed:
        dfs = zip(fitted.absorbed.slots, fitted.absorbed.absorption.dfs, strict=True)
        return {slots.effect: df + (not at) for at, (slots, df) in enumerate(dfs)}
    if options.absorb is not None or options.goal != "explain":
        return {}
    sizes = {slots.effect: slots.terms.size for slots in fitted.encoding.layout.categorical if slots.effect.degree == 1}
    return {effect: size for effect, size in sizes.items() if are_small_sets(size, _trials(part))}


def incidental_bias(fitted: Fit) -> float:
    """Return the share of a slope that is bias from those effects."""
    effects = incidental_effects(fitted)
    return sum(effects.values()) / _trials(fitted.glm) if effects else 0.0


def _trials(part: GLMFit) -> float:
    return part.observations * part.trials
