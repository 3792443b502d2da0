"""Wald tests of linear hypotheses about the coefficients, such as `smoke = 0` and `race[1] = race[3]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from surefit.arrays import Mask
from surefit.errors import OptionError
from surefit.model.constraints import constraints_of
from surefit.model.covariance import Covariance
from surefit.model.records import Estimate, Test
from surefit.model.result import Result
from surefit.notes import listed, number
from surefit.tables.words import quoted


@dataclass(frozen=True, kw_only=True, repr=False)
class Hypothesis(Test, Estimate):
    """A test. If it is of one contrast, the estimate is its left side less its right."""

    hypotheses: tuple[str, ...]
    reason: str | None = None  # why there is no p-value

    def __repr__(self) -> str:
        said = [f"estimate {number(self.estimate)}"] * isfinite(self.estimate)
        said += [f"interval {number(self.low)} to {number(self.high)}"] * isfinite(self.low)
        dfs = ", ".join(f"{df:g}" for df in self.df)
        test = f"{self.statistic}({dfs}) = {number(self.value)}, p {self.p_value:.3g}"
        said.append(f"no test, as {self.reason}" if self.reason else test)
        return f"{' and '.join(self.hypotheses)}: {', '.join(said)}"


def hypothesis(result: Result, texts: Sequence[str]) -> Hypothesis:
    """Test that all of these hold together."""
    if not texts or not all(isinstance(text, str) for text in texts):
        raise OptionError("Give each hypothesis as text, as in test('smoke = 0', 'race[1] = race[3]').")
    rows = constraints_of(result, texts)
    contrasts, constants = rows[:, :-1], rows[:, -1]
    covariance, estimates = Covariance(result), result.estimates
    contrasts = contrasts * estimates.shown.ravel()
    involved: Mask = np.reshape(contrasts.any(axis=0), estimates.shown.shape)
    bearing = contrasts.any(axis=1)
    if not involved.any() or constants[~bearing].any():
        raise OptionError(
            f"{listed(map(quoted, texts))} holds no coefficient that the model estimates. A reference is 0."
        )
    if not covariance.is_joint and involved.any(axis=1).sum() > 1:
        raise OptionError(
            "The classes were fitted apart, so a test is of one. Write class/term, or use --multiclass multinomial."
        )
    contrasts, root = contrasts[bearing], covariance.of_estimates
    values = contrasts @ (estimates.estimate * estimates.shown).ravel() + constants[bearing]
    roots, count = contrasts @ root.reshape(contrasts.shape[1], -1), int(np.linalg.matrix_rank(contrasts))
    if np.linalg.matrix_rank(np.column_stack([contrasts, constants[bearing]])) > count:
        raise OptionError(f"{listed(map(quoted, texts))} contradict one another.")
    single = covariance.estimate(float(values[0]), roots[0], involved) if len(values) == 1 else Estimate()
    test, reason = covariance.test(values, roots, count, involved)
    return Hypothesis(**vars(single) | vars(test), hypotheses=tuple(texts), reason=reason)
