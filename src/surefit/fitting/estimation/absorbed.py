"""A fit with absorbed effects: from the features to the terms within the levels, and back to a whole model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Array, Floats, frozen
from surefit.core.block import Block
from surefit.core.matrix import Matrix, Units
from surefit.fitting.setup.absorbing import MOST_MATCHED, can_condition
from surefit.fitting.setup.task import Task
from surefit.glm import GLMFit
from surefit.glm.absorption import Absorption, absorb
from surefit.model.predictor import Predictor
from surefit.records import record
from surefit.response import Response
from surefit.terms.dataset import Dataset
from surefit.terms.encoding import Chunk, Encoding, Link
from surefit.terms.features import TableFeatures
from surefit.terms.layout import Slots

_ROWS_A_LEVEL = 16  # in a block at least, so that it is worth the sums by level that it hands over
_LARGEST_SET = 500  # rows. The conditional likelihood of a level takes time and memory as the square of them.


@record
class Absorbed:
    encoding: Encoding  # with the absorbed effects as its last terms
    slots: Sequence[Slots]  # theirs, the largest first
    absorption: Absorption

    @staticmethod
    def of(task: Task, features: TableFeatures, explicit: Encoding) -> "Absorbed":
        encoding, layout = explicit.absorbing(features.absorbed, features.data), explicit.layout
        slots = encoding.absorbed_by_size

        def with_levels(part: Dataset) -> Dataset:
            chunk = Chunk(encoding, part, scoring=False)
            levels = np.array([chunk.places(each) for each in slots], np.intp).T
            return replace(part, response=replace(part.response, levels=frozen(levels)))

        blocks = min(features.blocks, 2 * max(features.rows // (2 * _ROWS_A_LEVEL * slots[0].terms.size), 1))
        rows = explicit.rows(features.data.cut(blocks).map(with_levels), scoring=False, blocks=blocks)
        everything = np.ones(layout.terms, bool)
        candidates = layout.order[1:][~layout.references(everything, everything)[layout.order[1:]]]
        sizes = [each.terms.size for each in slots]
        absorption, places = absorb(rows, sizes, task.family, task.counted, candidates), encoding.absorbed.index
        encoding.links = tuple(
            Link(places(slots[a].effect), places(slots[b].effect), *sets) for (a, b), sets in absorption.sets.items()
        )
        return Absorbed(encoding, slots, absorption)

    def are_matched_sets(self, task: Task) -> bool:
        """Say whether the likelihood is to be conditioned on the levels: whole numbers of a few rows, in memory."""
        rows, count = self.absorption.rows, self.slots[0].terms.size
        if len(self.slots) > 1 or not can_condition(task.family, task.options) or rows.blocks.streamed:
            return False

        def summarise(response: Response) -> tuple[Array, np.bool_]:
            return np.bincount(response.grouping(-1), response.weights, count), (response.prior_weights % 1).any()

        sizes, fractional = rows.responses.reduce(summarise)
        return bool(not fractional and sizes.max() <= _LARGEST_SET and sizes[sizes > 0].mean() <= MOST_MATCHED)

    def unshifted(self, part: GLMFit, values: Floats) -> Floats:
        """Return (outputs, terms, …) values for a predictor that shifts only the numeric terms, as any model's does."""
        dense, values = self.encoding.layout.dense, values.copy()
        values[:, 0] -= np.tensordot(values[:, 1 + dense :], part.design.units.shift[dense:], (1, 0))
        return values

    def with_effects(self, root: Floats) -> Floats:
        """Return an (1, terms, rank) root with a row for each absorbed effect too, which moves against the slopes."""
        whole = np.pad(root, ((0, 0), (0, self.encoding.layout.terms - root.shape[1]), (0, 0)))
        for slots, taken in zip(self.slots, self.absorption.taken, strict=True):
            whole[0, slots.terms.ravel()] = -taken.T @ root[0, 1:]
        return whole

    @property
    def variances(self) -> Floats:
        """By term, what an absorbed effect's own error adds to the intercept's, for a dispersion of 1.

        A decided level counts as the least informed of the others.
        """
        variances = np.zeros(self.encoding.layout.terms)
        for slots, weights in zip(self.slots, self.absorption.weights, strict=True):
            least = min(weights[weights > 0].min(), 1.0)
            variances[slots.terms.ravel()] = 1 / np.where(weights > 0, weights, least) - 1 / weights.sum()
        return variances

    def predictor(self, part: GLMFit) -> Predictor:
        """Return that of the whole encoding."""
        layout, explicit = self.encoding.layout, self.unshifted(part, part.coefficients)
        units = Units(part.design.units.shift[: layout.dense], np.ones(layout.dense))
        slopes = explicit[0, 1:].copy()
        if escape := self.absorption.escape:
            explicit[0] += np.append(escape.slopes[: layout.dense] @ units.shift, escape.slopes)

        def eta_of(block: Block) -> Floats:
            return Matrix(block, units).linear_predictor(explicit)[0]

        coefficients = np.pad(explicit, ((0, 0), (0, layout.terms - explicit.shape[1])))
        for slots, effects in zip(self.slots, self.absorption.effects(slopes, eta_of), strict=True):
            coefficients[0, slots.terms.ravel()] = effects
        return Predictor(part.family, units.shift, coefficients)
