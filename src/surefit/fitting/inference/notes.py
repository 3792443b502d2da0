"""Notes on the estimates that have no standard error or p-value, or only a weak one."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from surefit.arrays import Mask
from surefit.fitting.decisions import or_penalise
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.uncertainty import Inference
from surefit.model.records import Estimates, WholeEffect
from surefit.notes import Note, listed

_VAGUE = 1000.0  # Log-odds beyond 40 are certainty, so an error this large allows anything at all.
_FEW_CLUSTERS = 20  # With fewer, CR1 is too small even beside Student's t.
_LITTLE_FREEDOM = 2  # with fewer degrees of freedom, an estimate of four standard errors is no finding


def undetermined(fitted: Fit, estimates: Estimates) -> Iterator[Note]:
    """A finite estimate may exist and yet say nothing: its log-odds for one sd are uncertain by thousands."""
    vague = np.abs(estimates.figure("std_error") * estimates.standardised / estimates.estimate) > _VAGUE
    layout, terms = fitted.encoding.layout, (vague & estimates.shown).max(axis=0)
    if fitted.task.family.of_probability and terms.any():
        cause = "which overlaps other terms or varies only in rows whose class is all but certain"
        message = (
            f"The data barely determine {listed(layout.named(terms))}, {cause}. Use --exclude{or_penalise(fitted)}."
        )
        yield Note("undetermined", layout.columns(terms), message)


def untested(fitted: Fit, inferences: Sequence[Inference], wholes: Sequence[WholeEffect]) -> Iterator[Note]:
    """What has no p-value, or a weak one, for want of residuals, of clusters or of stretches of a series."""
    layout, task, first = fitted.encoding.layout, fitted.task, inferences[0]
    if first.of_rounding:
        name = task.target.type.name
        message = f"The model gives {name} exactly. Its errors are only rounding, so it has no p-values or intervals."
        yield Note("exact", (name,), message)
        return
    if not (errors := first.covariance.errors).is_grouped or not first.method:
        return
    unit, kind, names = (
        ("date", "few_periods", []) if task.series else ("cluster", "few_clusters", task.provenance.cluster_columns)
    )
    groups = f"stretches of {task.series.time}" if task.series else f"clusters of {listed(names)}"
    if errors.method == "clustered" and (fewest := min(zip(fitted.clusters, names, strict=False)))[0] < _FEW_CLUSTERS:
        message = f"There are only {fewest[0]} clusters of {fewest[1]}, with which these errors tend to be too small."
        yield Note(kind, (fewest[1],), f"{message} Leave out --errors hc1 for errors that allow for that.")

    other = " If the rows are independent, give --errors hc2." * bool(names and not task.options.cluster)

    def note(kind: str, masks: Iterable[Mask], message: str) -> Iterator[Note]:
        if columns := layout.columns(terms := np.any(list(masks), axis=0)):
            effects = dict.fromkeys(slots.effect.name() for slots in layout.slots if terms[slots.terms].any())
            yield Note(
                kind, columns, message.replace("{}", listed(effects if terms.sum() > 4 else layout.named(terms)), 1)
            )

    yield from note(
        kind if task.series else "cluster_effects",
        (row for each in inferences for row in each.covariance.degenerate),
        f"There are no errors or tests for {{}}: none can be measured for a term that a single {unit} settles.{other}",
    )
    if not first.tested:
        return
    measured = first.covariance.coefficients.estimable & ~first.covariance.degenerate
    lacking = {each.name for each in wholes if not each.test}
    large = (s for s in layout.categorical if s.effect.name() in lacking and measured[:, s.terms].sum() > 1)
    yield from note(kind, [layout.mask(large)], f"There is no joint test of {{}}, which would need more {groups}.")
    cause = "the series wanders slowly, or few dates bear on that" if task.series else f"very few {groups} bear on that"
    yield from note(
        kind,
        measured & (first.covariance.dfs < _LITTLE_FREEDOM),
        f"The rows hold little independent evidence on {{}}: {cause}. A large p-value there does not show that there "
        "is no effect.",
    )
