"""xᵀ·C·x for every row x: the leverages."""

from typing import Any

from surefit.arrays import Floats
from surefit.core.kernels.compiler import kernel, part
from surefit.core.kernels.simd import after, load, pointer, store, wide
from surefit.core.kernels.tiles import TILE, Columns, entry, fetch_line, keep_alive, pack, scratch


@part
def _add_sparse(
    entries: Any, values: Any, row: int, count: int, tile: Any, split: int, form: Floats, result: Any
) -> None:
    if entries is not None:
        starts, columns = pointer(entries[0]), pointer(entries[1])
        for lane in range(count):
            for at in range(starts[row + lane], starts[row + lane + 1]):
                own = after(pointer(form), (split + columns[at]) * len(form))
                total = 0.5 * own[split + columns[at]] * entry(values, at)
                for term in range(split):
                    total += own[term] * tile[term * TILE + lane]
                for other in range(starts[row + lane], at):
                    total += own[split + columns[other]] * entry(values, other)
                result[lane] += 2 * total * entry(values, at)


@kernel
def by_row(columns: Columns, entries: Any, values: Any, rows: int, form: Floats, result: Floats) -> None:
    """C is symmetric, so each term meets only itself and the earlier ones."""
    width = len(columns[1])
    space, tile = scratch((1 + width) * TILE)
    store(tile, 0, wide(1.0))
    for row in range(0, rows, TILE):
        count, place = min(TILE, rows - row), after(pointer(result), row)
        pack(columns, row, count, after(tile, TILE), TILE, False)
        store(place, 0, wide(form[0, 0]))
        for term in range(1, 1 + width):
            own = after(pointer(form), term * len(form))
            total = load(tile, term * TILE) * (0.5 * own[term])
            for other in range(term):
                total = total + load(tile, other * TILE) * own[other]
            store(place, 0, load(place, 0) + (total + total) * load(tile, term * TILE))
            for line in range(4 * term - 4, 4 * term):
                fetch_line(columns, row, line)
        _add_sparse(entries, values, row, count, tile, 1 + width, form, place)
    keep_alive(space)
