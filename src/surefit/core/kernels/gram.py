"""XᵀWX, for dense columns from tiles and for sparse ones from their entries."""

from typing import Any

import numpy as np

from surefit.arrays import Floats
from surefit.core.kernels.compiler import kernel, part
from surefit.core.kernels.simd import (
    LANES,
    after,
    evens,
    fold,
    highs,
    load_quad,
    load_register,
    lows,
    odds,
    pointer,
    register,
    store,
)
from surefit.core.kernels.tiles import TILE, Columns, entry, fetch_line, keep_alive, pack_rooted, scratch

_DEPTH = 4 * TILE  # rows between two sums across lanes
_PITCH = _DEPTH + 8
_LINE = 8  # numbers in a line of the cache


@part
def _add_totals(result: Any, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    """Add the lane sums of four vectors to four neighbouring places."""
    e, f, g, h = fold(a), fold(b), fold(c), fold(d)
    left, right = evens(e, f) + odds(e, f), evens(g, h) + odds(g, h)
    store(result, at, load_quad(result, at) + (lows(left, right) + highs(left, right)))


@part
def _add_products(left: Any, right: Any, depth: int, result: Any, side: int) -> None:
    """The products of three columns with four: twelve sums that stay in registers."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = register(0.0)
    for row in range(0, depth, LANES):
        a, b, c = load_register(left, row), load_register(left, _PITCH + row), load_register(left, 2 * _PITCH + row)
        x = load_register(right, row)
        a0, b0, c0 = a0 + a * x, b0 + b * x, c0 + c * x
        x = load_register(right, _PITCH + row)
        a1, b1, c1 = a1 + a * x, b1 + b * x, c1 + c * x
        x = load_register(right, 2 * _PITCH + row)
        a2, b2, c2 = a2 + a * x, b2 + b * x, c2 + c * x
        x = load_register(right, 3 * _PITCH + row)
        a3, b3, c3 = a3 + a * x, b3 + b * x, c3 + c * x
    _add_totals(result, 0, a0, a1, a2, a3)
    _add_totals(result, side, b0, b1, b2, b3)
    _add_totals(result, 2 * side, c0, c1, c2, c3)


@kernel
def dense_gram(columns: Columns, rows: int, weights: Floats, last: Floats) -> Floats:
    width = len(columns[1])
    terms = 1 + width + (len(last) > 0)
    side = terms + 3  # the last products overhang into columns of zeros
    space, tile = scratch(side * (_PITCH + side))
    upper = after(tile, side * _PITCH)
    fetches = 1 + 16 * width * 24 // (terms * (terms + 6))  # the next depth's lines, shared among the products
    for start in range(0, rows, _DEPTH):
        depth = 0
        for row in range(start, min(start + _DEPTH, rows), TILE):
            pack_rooted(columns, row, min(TILE, rows - row), weights, last, after(tile, depth), _PITCH)
            depth += TILE
        line, row = 0, start + (_DEPTH - TILE if columns[3] else 0)
        end = row + _DEPTH if width else row
        for i in range(0, terms, 3):
            for j in range(i, terms, 4):
                left, right = after(tile, i * _PITCH), after(tile, j * _PITCH)
                _add_products(left, right, depth, after(upper, i * side + j), side)
                for _ in range(fetches):
                    if row < end:
                        fetch_line(columns, row, line)
                        line, row = (line + 1, row) if line + 1 < 4 * width else (0, row + TILE)
    result = np.empty((terms, terms))
    for i in range(terms):
        for j in range(i, terms):
            result[i, j] = result[j, i] = upper[i * side + j]
    keep_alive(space)
    return result


@kernel
def sparse_gram(entries: Any, values: Any, rooted: Floats, split: int, result: Floats, cross: Floats) -> None:
    """Add the sparse terms' products to `result` from (split, split) on, and those with `rooted` to `cross`.

    `rooted` is the dense terms times the root of the weights, so its first row is that root. It is padded.
    """
    starts, columns, side = pointer(entries[0]), pointer(entries[1]), len(result)
    square = after(pointer(result), split * side + split)
    width = len(rooted)
    space, tile = scratch(width * _LINE)
    for row in range(len(entries[0]) - 1):
        if not row % _LINE:  # Each row's dense terms are put side by side, so that they are added as vectors.
            for term in range(width):
                for at in range(_LINE):
                    tile[at * width + term] = rooted[term, row + at]
        dense = after(tile, row % _LINE * width)
        root = dense[0]
        for at in range(starts[row], starts[row + 1]):
            value, own = root * entry(values, at), after(pointer(cross), columns[at] * width)
            for term in range(width):
                own[term] += value * dense[term]
            own = after(square, columns[at] * side)
            for other in range(at, starts[row + 1]):
                own[columns[other]] += value * root * entry(values, other)
    keep_alive(space)
    # Each product went to one side of the diagonal or the other.
    for first in range(0, len(cross), 16):
        for j in range(first, len(cross)):
            for i in range(first, min(first + 16, j)):
                square[j * side + i] = square[i * side + j] = square[i * side + j] + square[j * side + i]
