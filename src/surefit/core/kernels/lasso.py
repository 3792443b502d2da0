"""The lasso of a quadratic, by coordinate descent.

It minimises g·d + ½·dᵀ·H·d + Σ ½·ridge·d² + Σ l1·|θ|, where d = θ − origin. A sweep of coordinate descent settles which
entries are 0. Sweeps alone crawl on correlated columns, so conjugate gradients then minimise over the other entries
with their signs fixed, as in Moré and Toraldo's method for bounds (1991).

H is given as a matrix, or else by the rows as Xᵀ·M·X, where a row's M is diag(weights) − shared·sharedᵀ over its
outputs. A `state` is H·d in the first case, and in the second the weights times X·d, followed by `shared` times it.

The intercept is eliminated, which centres the other columns without filling in their zeros: H stands for H − u·uᵀ,
where u is the intercept's column of H over the root of its own entry. The last cell of a state is u·d.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from surefit.arrays import Floats
from surefit.core.block import has_kernels

# This share of the diagonal makes a singular H solvable. It is centred on the origin, and so biases nothing.
_DAMPING = 1e-12
_ROUNDING = 1e-14  # what rounding may leave of a step that is 0, as a share of the origin
_MOST_SWEEPS = 1000  # A sound problem takes about five. The caller goes on from wherever they end.


def _interpreted(function: Callable[..., Any]) -> Any:
    return function


if has_kernels():
    from surefit.core.kernels.compiler import kernel, part, routine
else:
    kernel = part = routine = _interpreted


@part
def _add(hessian: Any, state: Floats, entry: int, change: float) -> None:
    """Bring the state up to date with a change of one entry of d."""
    (matrix, starts, rows, values, terms, outputs, weights, shared), means = hessian
    state[len(state) - 1] += change * means[entry]
    if len(matrix):
        for other in range(len(matrix)):
            state[other] += change * matrix[entry, other]
        return
    term, output, count = terms[entry], outputs[entry], weights.shape[1]
    own, pooled = state[output * count :], state[weights.size :]
    for at in range(starts[term], starts[term + 1]):
        own[rows[at]] += change * values[at] * weights[output, rows[at]]
    for at in range(starts[term], starts[term + 1 if len(shared) else term]):
        pooled[rows[at]] += change * values[at] * shared[output, rows[at]]


@part
def _product(hessian: Any, state: Floats, entry: int) -> float:
    """Return one entry of H·d."""
    (matrix, starts, rows, values, terms, outputs, weights, shared), means = hessian
    total = -means[entry] * state[len(state) - 1]
    if len(matrix):
        return total + state[entry]
    term, output, count = terms[entry], outputs[entry], weights.shape[1]
    own, pooled = state[output * count :], state[weights.size :]
    for at in range(starts[term], starts[term + 1]):
        total += values[at] * own[rows[at]]
    for at in range(starts[term], starts[term + 1 if len(shared) else term]):
        total -= values[at] * shared[output, rows[at]] * pooled[rows[at]]
    return total


@part
def _diagonal(given: Any, entry: int) -> float:
    """Return one entry of the diagonal of H, before the intercept is eliminated."""
    matrix, starts, rows, values, terms, outputs, weights, shared = given
    if len(matrix):
        return matrix[entry, entry]
    term, output, total = terms[entry], outputs[entry], 0.0
    for at in range(starts[term], starts[term + 1]):
        total += values[at] ** 2 * (weights[output, rows[at]] - (shared[output, rows[at]] ** 2 if len(shared) else 0))
    return total


@routine
def _sweep(hessian: Any, state: Floats, terms: Any, positive: bool, theta: Floats) -> float:
    """Minimise along each entry in turn, and return the squared length of the moves in the metric of the diagonal."""
    gradient, origin, ridge, diagonal, l1 = terms
    moved = 0.0
    for j in range(len(theta)):
        force = diagonal[j] * theta[j] - gradient[j] - _product(hessian, state, j) - ridge[j] * (theta[j] - origin[j])
        size = max((force if positive and l1[j] else abs(force)) - l1[j], 0.0) / diagonal[j]
        change = np.copysign(size, force) - theta[j]
        if change:
            _add(hessian, state, j, change)
            theta[j] += change
            moved += diagonal[j] * change**2
    return moved


@routine
def _multiply(hessian: Any, state: Floats, ridge: Floats, support: Any, vector: Floats, product: Floats) -> float:
    """Set the state and the product to those of a vector that is 0 outside the support, and return its curvature."""
    state[:] = 0.0
    for j in support:
        _add(hessian, state, j, vector[j])
    curvature = 0.0
    for j in support:
        product[j] = _product(hessian, state, j) + ridge[j] * vector[j]
        curvature += vector[j] * product[j]
    return curvature


@routine
def _on_support(
    hessian: Any, states: Floats, terms: Any, theta: Floats, support: Any, work: Floats, goal: float, patience: int
) -> bool:
    """Step towards the minimum with the signs fixed. Return whether the step was cut short by an entry that became 0.

    Once an entry has crossed 0, conjugate gradients go on only for as long again, and for `patience` more iterations.
    """
    gradient, origin, ridge, diagonal, l1 = terms
    state, trial = states[0], states[1]
    force, residual, direction, product, step = work[0], work[1], work[2], work[3], work[4]
    for j in support:
        slope = gradient[j] + _product(hessian, state, j) + ridge[j] * (theta[j] - origin[j])
        force[j] = residual[j] = -slope - (l1[j] if theta[j] > 0 else -l1[j])
        direction[j] = step[j] = 0.0
    # In exact arithmetic they would end within as many iterations as there are entries.
    iteration, last, previous, first = 0, 4 * len(support) + 10, 1.0, 1.0
    while iteration < last:
        left = 0.0
        for j in support:
            left += residual[j] ** 2 / diagonal[j]
        if not left > goal:
            break
        for j in support:
            direction[j] = residual[j] / diagonal[j] + left / previous * direction[j]
        curvature = _multiply(hessian, trial, ridge, support, direction, product)
        if not curvature > 0:
            break
        iteration, previous, first = iteration + 1, left, 1.0
        for j in support:
            step[j] += left / curvature * direction[j]
            residual[j] -= left / curvature * product[j]
            if l1[j] and step[j] / theta[j] < -1:
                first, last = min(first, -theta[j] / step[j]), min(last, 2 * iteration + patience)
    # Entries that cross 0 stop there. If that does not lower the cost, a shorter step does: at worst, to the first.
    length = 1.0
    while iteration:
        gain = 0.0
        for j in support:
            direction[j] = -theta[j] if l1[j] and 0 < -theta[j] / step[j] <= length else length * step[j]
            gain += force[j] * direction[j]
        if 2 * gain > _multiply(hessian, trial, ridge, support, direction, product) or length <= first:
            for j in support:
                theta[j] += direction[j]
            for at in range(len(state)):
                state[at] += trial[at]
            break
        length = max(length / 4, first)
    return length < 1


@kernel
def solve(given: Any, quadratic: Any, ridges: Floats, l1s: Floats, positive: bool, goals: Any, thetas: Floats) -> None:
    """Write the solution under each row of `ridges` and `l1s` to that row of `thetas`, whose first holds a start.

    H is `given`, and `quadratic` is g and the origin. An entry whose l1 is 0 is free, and the others may have to be
    `positive`. A solution is reached when a sweep moves it less than the first of the `goals`, or by under the second
    as a share of the first sweep.
    """
    size, weights = len(thetas[0]), given[6]
    states = np.zeros((2, 1 + (size if len(given[0]) else weights.size + weights.shape[1])))
    work, places = np.zeros((13, size)), np.zeros(size, np.uint32)
    theta, ridge, diagonal, l1 = work[5], work[6], work[7], work[8]
    squares, means, gradient, origin = work[9], work[10], work[11], work[12]
    hessian, rounding = (given, means), 0.0
    for j in range(size):
        squares[j], gradient[j], origin[j], theta[j] = (
            _diagonal(given, j),
            quadratic[0][j],
            quadratic[1][j],
            thetas[0, j],
        )
        rounding += _ROUNDING**2 * squares[j] * origin[j] ** 2
    eliminated = size > 0 and not (l1s[0, 0] or ridges[0, 0]) and squares[0] > 0
    if eliminated:
        _add(hessian, states[1], 0, squares[0] ** -0.5)
        for j in range(1, size):
            means[j] = _product(hessian, states[1], j)
            gradient[j] -= means[j] * gradient[0] * squares[0] ** -0.5
        theta[0] = origin[0] = 0.0
    for j in range(size):
        if theta[j] != origin[j]:
            _add(hessian, states[0], j, theta[j] - origin[j])
    for rung in range(len(thetas)):
        for j in range(size):
            ridge[j], l1[j] = ridges[rung, j] + _DAMPING * squares[j], l1s[rung, j]
            diagonal[j] = max(max(squares[j] - means[j] ** 2, 0.0) + ridge[j], 1e-300)
        if eliminated:
            l1[0] = np.inf  # The sweeps then leave it alone.
        terms, goal = (gradient, origin, ridge, diagonal, l1), goals[0] + rounding
        for sweep in range(_MOST_SWEEPS):
            moved = _sweep(hessian, states[0], terms, positive, theta)
            goal = goal if sweep else max(goal, goals[1] * moved)
            cut_short = unsettled = moved > goal
            while cut_short:
                count = 0
                for j in range(size):
                    places[count] = j
                    count += theta[j] != 0 or not l1[j]
                cut_short = _on_support(hessian, states, terms, theta, places[:count], work, goal, sweep)
            if not unsettled:
                break
        for j in range(size):
            thetas[rung, j] = theta[j]
        if eliminated:
            thetas[rung, 0] = quadratic[1][0] - gradient[0] / squares[0] - states[0, -1] * squares[0] ** -0.5
