"""One-vs-all: a binary fit for each class, held as one fit."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Floats
from surefit.core.block import Rows
from surefit.core.design import Design
from surefit.core.matrix import Matrix
from surefit.core.sources.source import Source
from surefit.glm.fit import GLMFit
from surefit.glm.influence import LeftOut
from surefit.records import cached_property, record


@record(kw_only=True)
class OneVsAllFit(GLMFit):
    """What the classes' fits share, such as their moments and size, is that of the first."""

    by_class: Sequence[GLMFit]
    rows: Rows  # with all their classes

    @property
    def parts(self) -> Sequence[GLMFit]:
        return self.by_class

    @cached_property
    def design(self) -> Design:
        return Design(self.rows, self.objective.design.units, self.objective.design.tuned)

    @property
    def working(self) -> Floats:
        return np.concatenate([part.working for part in self.parts])

    def left_out(self) -> Source[tuple[Matrix, LeftOut]]:
        influences = [part.influence for part in self.parts]

        def step(matrix: Matrix) -> tuple[Matrix, LeftOut]:
            return matrix, LeftOut.together([each.without_each(matrix.against(k)) for k, each in enumerate(influences)])

        return self.design.map(step)
