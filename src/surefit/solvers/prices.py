"""About how many processor cycles the objective's passes take. Only their ratio is used."""

from surefit.core.block import BLAS_COLUMNS, Shape
from surefit.core.objective import Objective

_ITERATION = 300_000  # what Python spends on one iteration of a descent, however small the data
_SCIPY_ROW = 250  # what SciPy adds to each row of a sparse Gram matrix, in making and transposing its copies
_EIGENVECTORS = 0.5  # for each cube of a symmetric matrix's side
_DESCENT = 50  # iterations, about what a penalised fit takes with no Hessian


def shuns_hessian(objective: Objective) -> bool:
    """Say whether a penalty on every term makes a costly Hessian needless."""
    if not objective.all_penalised or objective.summary.normal:
        return False
    return not objective.has_hessian or hessian_in_iterations(objective) > _DESCENT


def gradient_price(objective: Objective) -> float:
    shape, outputs = objective.design.shape, objective.outputs
    dense = shape.rows * ((1 + shape.dense) * (1.2 + 0.3 * outputs) + 10 * outputs)
    return dense + 5.0 * shape.entries * outputs + 60.0 * objective.size


def hessian_in_iterations(objective: Objective) -> float:
    """How many iterations of a descent take as long as one Hessian: of a sample, where there is one."""
    return iterations_a_hessian(objective.sampled or objective, objective)


def iterations_a_hessian(part: Objective, whole: Objective) -> float:
    """How many iterations on the whole take as long as the Hessian of some of its rows or terms."""
    return hessian_price(part) / (gradient_price(whole) + _ITERATION)


def kronecker_price(objective: Objective) -> float:
    """One Gram matrix, of a sample where there is one, and its eigenvectors."""
    shape = (objective.summary.sample or objective.design).shape
    return shape.rows * _gram_price(shape) + _EIGENVECTORS * float(shape.terms) ** 3


def _gram_price(shape: Shape) -> float:
    """That of one row."""
    dense, sparse = 1 + shape.dense, shape.entries / shape.rows
    return dense * (dense / 13 + 1) + 2 * sparse * (dense + sparse) + 30


def hessian_price(objective: Objective) -> float:
    shape, size = objective.design.shape, objective.size
    dense, a_row = 1 + shape.dense, _gram_price(shape)
    a_row += _SCIPY_ROW * (shape.sparse > 0 and not objective.design.tuned)
    in_single_precision = objective.design.single or (objective.stands_in and dense > BLAS_COLUMNS)
    grams = objective.outputs * (objective.outputs + 1) / 2 * shape.rows * a_row / (2 if in_single_precision else 1)
    return gradient_price(objective) + grams + size**2 * (size / 9 + 100)
