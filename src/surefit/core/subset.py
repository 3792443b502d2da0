"""An objective on a few of a wide design's columns, as a design of its own that is narrow enough for a Hessian."""

from dataclasses import fields, replace

import numpy as np

from surefit.arrays import Integers
from surefit.core.block import Block, Rows, Shape
from surefit.core.design import Design
from surefit.core.matrix import Units
from surefit.core.objective import Objective
from surefit.core.sources.parts import Parts
from surefit.core.storage import Sparse
from surefit.core.summary import Moments, Summary


def narrowed(objective: Objective, terms: Integers) -> Objective:
    """Its θ has these terms of the objective's, in the order given."""
    design, summary = objective.design, objective.summary
    kept, split = np.union1d([0], terms), 1 + design.shape.dense
    dense, sparse = kept[1:][kept[1:] < split] - 1, kept[kept >= split] - split

    def narrow(block: Block) -> Block:
        stored = Sparse.of_csr(block.sparse.csr()[:, sparse]) if block.sparse and len(sparse) else None
        return replace(block, dense=block.dense.select(dense), sparse=stored, rounding=None)

    blocks = design.rows.blocks.map(narrow).keep()
    entries = blocks.reduce(lambda block: block.shape.entries) if len(sparse) else 0
    shape = Shape(design.shape.rows, len(dense), len(sparse), entries)
    if not blocks.streamed and shape.blocks < len(blocks):
        blocks = Parts.whole(Block.join(list(blocks))).cut(shape.blocks).source
    units = Units(design.units.shift[dense], design.units.factor[dense])
    weight, *by_term = (getattr(summary.moments, each.name) for each in fields(Moments))
    moments = Moments(weight, *(None if values is None else values[kept] for values in by_term))  # type: ignore[arg-type]
    rows = Rows(blocks, shape, kept=not blocks.streamed, has_offset=design.rows.has_offset)
    # Where the kernels are loaded anyway, SciPy is no match for them.
    tuned = design.tuned and (shape.tuned or bool(shape.sparse))
    smaller = Summary(
        Design(rows, units, tuned),
        moments,
        summary.constant[kept],
        summary.pilot.only(dense, len(sparse)),
        typical=summary.typical,
    )
    return replace(objective, summary=smaller, terms=np.searchsorted(kept, terms), penalty=objective.penalty[kept])
