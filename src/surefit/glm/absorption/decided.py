"""The levels whose own effect decides their rows: those of one row, and those whose target is always at one extreme.

Such rows say nothing of any other term, and are left out of the fit. Their levels get an effect afterwards.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from surefit.arrays import Array, Floats, Integers, Mask
from surefit.core.sources.source import Source
from surefit.families import Family
from surefit.records import record
from surefit.response import Response

# An effect that would be infinite has the penalty ½·log cosh. Its level then expects under half an event, and so fewer
# than any level that has one.
_SHRINKING = 0.5
_LONGEST_STEP, _MOST_STEPS, _SETTLED = 2.0, 50, 1e-10  # of Newton's method on each effect alone


def added(effects: Sequence[Array], response: Response) -> Floats:
    """Return the sum of each row's levels' (…, levels) effects."""
    assert response.levels is not None
    first, *others = (own.take(levels, axis=-1) for own, levels in zip(effects, response.levels.T, strict=True))
    for more in others:
        first += more
    return first


@record
class Decided:
    """Leaving out one level's rows may leave another with a single row, so levels are found in rounds."""

    rounds: list[Integers]  # for each category, the round in which each level was found, or 0
    extreme: list[Mask]  # whether that was for having no finite effect

    @staticmethod
    def of(responses: Source[Response], sizes: Sequence[int], family: Family, counted: bool) -> "Decided":
        found = Decided([np.zeros(size, np.int64) for size in sizes], [np.zeros(size, bool) for size in sizes])

        def count(response: Response) -> tuple[Floats, ...]:
            """For each category, its levels' rows, and then their events of each kind."""
            assert response.levels is not None
            rows = response.frequencies if counted and response.weights is not None else None
            by_row = [rows, *family.events(response.target)]
            if number > 1:
                kept = ~found.rows(response)
                by_row = [kept if each is None else each * kept for each in by_row]
            own = zip(response.levels.T, sizes, strict=True)
            return tuple(np.array([np.bincount(levels, each, size) for each in by_row]) for levels, size in own)

        for number in range(1, sum(sizes) + 2):
            counts, more = responses.reduce(count), False
            for rounds, extreme, (rows, *events) in zip(found.rounds, found.extreme, counts, strict=True):
                eventless = np.any([each == 0 for each in events], axis=0) | (rows == 0)
                new = (rounds == 0) & (eventless | (rows <= 1))
                rounds[new], extreme[new], more = number, eventless[new], more or bool(rows[new].any())
            if not more:
                break
        return found

    @property
    def levels(self) -> list[Mask]:
        return [rounds > 0 for rounds in self.rounds]

    def rows(self, response: Response) -> Mask:
        return added(self.levels, response) > 0

    def completed(self, effects: list[Floats], rows: Source[tuple[Floats, Response]], family: Family) -> list[Floats]:
        """Return the effects with those of the decided levels, from their `rows` with all else that η holds.

        They are fitted in the reverse of the order in which they were found, so each meets effects that are known.
        """
        effects = [own * ~levels for own, levels in zip(effects, self.levels, strict=True)]
        for number in range(max(int(rounds.max()) for rounds in self.rounds), 0, -1):
            for at in (at for at, rounds in enumerate(self.rounds) if (rounds == number).any()):
                ridge = _SHRINKING * self.extreme[at] * family.separable
                for _ in range(1 if family.quadratic else _MOST_STEPS):
                    slope, curvature = rows.reduce(partial(self._derivatives, effects, family, at, number))
                    pull = np.tanh(effects[at])
                    step = np.nan_to_num((slope + ridge * pull) / (curvature + ridge * (1 - pull**2)))
                    step *= self.rounds[at] == number
                    effects[at] = effects[at] - (step if family.quadratic else step.clip(-_LONGEST_STEP, _LONGEST_STEP))
                    if np.abs(step).max() < _SETTLED:
                        break
        return effects

    def _derivatives(
        self, effects: list[Floats], family: Family, at: int, number: int, block: tuple[Floats, Response]
    ) -> tuple[Array, ...]:
        """Those of each level's loss, over the rows that no earlier round took."""
        others, response = block
        assert response.levels is not None
        eta, earlier = (others + added(effects, response))[None], [(each > 0) & (each < number) for each in self.rounds]
        weights = response.weighted(1.0 * (added(earlier, response) == 0))
        by_row = family.losses(eta, response.target)[1][0], next(family.information(eta))
        return tuple(np.bincount(response.levels[:, at], weights * each, len(effects[at])) for each in by_row)
