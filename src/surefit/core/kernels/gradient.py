"""Scores, losses and the gradient, fused so that each row is read from memory once."""

from typing import Any

from surefit.arrays import Floats
from surefit.core.kernels.compiler import kernel, part, routine
from surefit.core.kernels.elementary import exp, log
from surefit.core.kernels.simd import (
    absolute,
    after,
    fold,
    if_equal,
    if_less,
    load,
    load_quad,
    maximum,
    minimum,
    pointer,
    store,
    wide,
)
from surefit.core.kernels.tiles import TILE, Columns, entry, fetch_line, keep_alive, lane_sum, lanes_of, pack, scratch
from surefit.families.base import LARGEST_EXPONENT, LOGISTIC, POWER, SQUARED

_TILES_A_LOGARITHM = 64  # a factor is at most the number of classes, so the product stays finite
_COLUMNS_IN_CACHE = 64  # 16 kB of a tile, which stay in the nearest cache while every output uses them


@part
def _dense_scores(columns: Columns, row: int, tile: Any, theta: Floats, scores: Any, pitch: int, lines: int) -> None:
    """Write each output's scores, `pitch` apart. Fetches the next `lines` of each column's four meanwhile."""
    width, (outputs, terms) = len(columns[1]), theta.shape
    for first in range(0, max(width, 1), _COLUMNS_IN_CACHE):
        for output in range(outputs):
            own = after(pointer(theta), output * terms)
            total = load(scores, output * pitch) if first else wide(own[0])
            for column in range(first, min(first + _COLUMNS_IN_CACHE, width)):
                total = total + load(tile, column * TILE) * own[1 + column]
                if not output:
                    for line in range(lines):
                        fetch_line(columns, row, 2 * width + lines * column + line)
            store(scores, output * pitch, total)


@part
def _add_sparse_scores(entries: Any, values: Any, row: int, count: int, theta: Any, scores: Any) -> None:
    if entries is not None:
        starts, columns = pointer(entries[0]), pointer(entries[1])
        for lane in range(count):
            total = 0.0
            for at in range(starts[row + lane], starts[row + lane + 1]):
                total += theta[columns[at]] * entry(values, at)
            scores[lane] += total


@part
def _add_sparse_gradient(entries: Any, values: Any, row: int, count: int, derivatives: Any, result: Any) -> None:
    if entries is not None:
        starts, columns = pointer(entries[0]), pointer(entries[1])
        for lane in range(count):
            derivative = derivatives[lane]
            for at in range(starts[row + lane], starts[row + lane + 1]):
                result[columns[at]] += derivative * entry(values, at)


@routine
def _to_power_derivatives(power: float, scores: Any, target: Any, weights: Any) -> Any:
    """As `_to_derivatives`, for a log link and a variance that is this power of the mean."""
    y, w, z = load(target, 0), load(weights, 0), load(scores, 0)
    logs = log(if_less(0.0, y, y, 1.0))
    if power == 1:
        mean = exp(minimum(z, LARGEST_EXPONENT))
        derivatives, losses = mean - y, mean - y - y * (z - logs)
    elif power == 2:
        ratio = y * exp(minimum(0.0 - z, LARGEST_EXPONENT))
        derivatives, losses = 1.0 - ratio, ratio - 1.0 + (z - logs)
    else:
        rise, fall = 2.0 - power, 1.0 - power
        up, down = exp(minimum(z * rise, LARGEST_EXPONENT)), y * exp(minimum(z * fall, LARGEST_EXPONENT))
        level = if_less(0.0, y, exp(logs * rise), 0.0)
        derivatives, losses = up - down, (up - level) / rise - (down - level) / fall
    store(scores, 0, derivatives * w)
    return fold(losses * w)


@routine
def _to_derivatives(
    family: int, outputs: int, scores: Any, target: Any, weights: Any, product: Any, plain: bool
) -> Any:
    """Replace a tile's scores by its weighted derivatives, and return its weighted losses in four lanes.

    If the weights are `plain` ones, the losses lack their logarithms, whose arguments are multiplied into
    `product` instead: one logarithm then serves many tiles.
    """
    y, w, z = load(target, 0), load(weights, 0), load(scores, 0)
    if family == SQUARED:
        store(scores, 0, (z - y) * w)
        return fold((z - y) * w * (z - y)) * 0.5
    if family == LOGISTIC:
        sign = 1.0 - y * 2.0
        small = exp(0.0 - absolute(z))
        total, lead = small + 1.0, maximum(0.0, sign * z)
        store(scores, 0, sign * w * if_less(sign * z, 0.0, small, 1.0) / total)
    else:
        for output in range(1, outputs):
            z = maximum(load(scores, output * TILE), z)
        total, others, lead = wide(0.0), wide(0.0), wide(0.0)
        for output in range(outputs):
            lowered = load(scores, output * TILE) - z
            power = exp(lowered)
            store(scores, output * TILE, power)
            total = total + power
            others = others + if_equal(y, float(output), 0.0, power)
            lead = lead - if_equal(y, float(output), lowered, 0.0)
        share = w / total
        for output in range(outputs):
            store(
                scores,
                output * TILE,
                if_equal(y, float(output), 0.0 - others, load(scores, output * TILE)) * share,
            )
    if plain:
        store(product, 0, load(product, 0) * total)
        return fold(lead)
    return fold((lead + log(total)) * w)


@kernel
def loss_and_gradient(
    columns: Columns,
    entries: Any,
    values: Any,
    target: Any,
    weights: Floats,
    offset: Floats,
    family: int,
    power: float,
    theta: Floats,
    result: Floats,
) -> float:
    """Add the gradient to `result`, which is (outputs, terms) as `theta` is, and return the loss.

    `offset` is empty, or has a number for each row and output, row after row.
    """
    width, rows = len(columns[1]), len(target)
    outputs, terms = theta.shape
    space, tile = scratch((width + outputs + 3) * TILE + 4 * outputs * (width + 1) + 4)
    scores = after(tile, width * TILE)
    tile_target, tile_weights = after(scores, outputs * TILE), after(scores, (outputs + 1) * TILE)
    product, loss = after(tile_weights, TILE), after(tile_weights, 2 * TILE)
    store(product, 0, wide(1.0))
    sums = after(loss, 4)  # four lanes for each output and dense term
    for row in range(0, rows, TILE):
        count = min(TILE, rows - row)
        pack(columns, row, count, tile, TILE, True)
        _dense_scores(columns, row, tile, theta, scores, TILE, 1)
        for output in range(outputs):
            own = after(pointer(theta), output * terms)
            _add_sparse_scores(entries, values, row, count, after(own, 1 + width), after(scores, output * TILE))
            for lane in range(count if len(offset) else 0):
                scores[output * TILE + lane] += pointer(offset)[(row + lane) * outputs + output]
        store(tile_target, 0, lanes_of(target, row, count, tile_target))
        store(tile_weights, 0, lanes_of(weights, row, count, tile_weights))
        plain = count == TILE and not len(weights)
        if family == POWER:
            losses = _to_power_derivatives(power, scores, tile_target, tile_weights)
        else:
            losses = _to_derivatives(family, outputs, scores, tile_target, tile_weights, product, plain)
        if row % (_TILES_A_LOGARITHM * TILE) == 0 or row + TILE >= rows:
            losses = losses + fold(log(load(product, 0)))
            store(product, 0, wide(1.0))
        store(loss, 0, load_quad(loss, 0) + losses)
        for first in range(0, width, _COLUMNS_IN_CACHE):
            for output in range(outputs):
                derivatives, own = load(scores, output * TILE), after(sums, 4 * output * (width + 1))
                for column in range(first, min(first + _COLUMNS_IN_CACHE, width)):
                    at = 4 * (column + 1)
                    store(own, at, load_quad(own, at) + fold(load(tile, column * TILE) * derivatives))
                    if not output:
                        fetch_line(columns, row, 3 * width + column)
        for output in range(outputs):
            own = after(sums, 4 * output * (width + 1))
            store(own, 0, load_quad(own, 0) + fold(load(scores, output * TILE)))
            own = after(pointer(result), output * terms + 1 + width)
            _add_sparse_gradient(entries, values, row, count, after(scores, output * TILE), own)
    for output in range(outputs):
        for term in range(width + 1):
            result[output, term] = lane_sum(sums, 4 * (output * (width + 1) + term))
    total = lane_sum(loss, 0)
    keep_alive(space)
    return total


@kernel
def scores(columns: Columns, entries: Any, values: Any, rows: int, theta: Floats, result: Floats) -> None:
    """X·θ for each output, into an (outputs, padded rows) array."""
    width = len(columns[1])
    space, tile = scratch(width * TILE)
    for row in range(0, rows, TILE):
        count = min(TILE, rows - row)
        pack(columns, row, count, tile, TILE, True)
        _dense_scores(columns, row, tile, theta, after(pointer(result), row), result.shape[1], 2)
        for output in range(len(theta)):
            own = after(pointer(theta), output * theta.shape[1])
            place = after(pointer(result), output * result.shape[1] + row)
            _add_sparse_scores(entries, values, row, count, after(own, 1 + width), place)
    keep_alive(space)
