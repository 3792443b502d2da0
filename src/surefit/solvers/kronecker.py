"""A preconditioner for many classes: the Hessian as if every row had the same probabilities.

It is then G ⊗ C + P ⊗ I, for the Gram matrix G of the centred terms, a typical row's information C and the penalty P.
The eigenvectors of G against P, and those of C, make that diagonal. So it costs one Gram matrix, where the true Hessian
takes one for each pair of classes, and it removes all that correlated columns and unequal classes do to a descent.
"""

import numpy as np
from scipy.linalg import eigh

from surefit.arrays import Floats, Integers
from surefit.core.design import Design
from surefit.core.objective import Objective
from surefit.records import record
from surefit.solvers.prices import gradient_price, kronecker_price

_SAVED_ITERATIONS = 50  # about what it saves on correlated columns, and so what it may cost
_RESOLVED = 1e-5  # A Gram matrix in single precision does not resolve a smaller share of a term's sum of squares.
_TINY = 1e-300  # stands for the largest of no numbers


@record
class KroneckerFactor:
    by_term: Floats  # (terms, terms): the directions of θ for each class
    by_class: Floats  # (outputs, outputs)
    inverse: Floats  # (terms, outputs): one over the curvature along each pair of those

    def solve(self, gradient: Floats) -> Floats:
        rotated = self.by_term.T @ gradient.reshape(self.inverse.shape) @ self.by_class
        return (self.by_term @ (rotated * self.inverse) @ self.by_class.T).ravel()


def has_kronecker(objective: Objective) -> bool:
    """Say whether it applies and is worth its price."""
    applies = objective.outputs > 1 and objective.all_penalised and objective.design.shape.has_hessian()
    return applies and kronecker_price(objective) < _SAVED_ITERATIONS * gradient_price(objective)


def kronecker_factor(objective: Objective) -> KroneckerFactor:
    """Return it for a row that has each class's share as its probability."""
    assert objective.summary.typical is not None
    first, design = int(objective.has_intercept), objective.summary.sample or objective.design
    moments = objective.moments
    # A penalty that is next to nothing would let its term drown the others in rounding.
    least = (
        _RESOLVED * objective.typical_curvature * moments.weight * (moments.variance + (1 - first) * moments.mean**2)
    )
    penalty = np.maximum(objective.penalty, least)[objective.terms[first:]]
    # Along a path the penalty only changes by a factor, which leaves the eigenvectors as they are.
    strength = penalty.max(initial=_TINY)
    key = objective.terms.tobytes() + (penalty / strength).astype(np.float32).tobytes()
    if key not in design.spectra:
        design.spectra.clear()
        design.spectra[key] = _spectrum(design, objective.terms, penalty / strength)
    directions, squares = design.spectra[key]
    information, by_class = np.linalg.eigh(objective.family.typical_information(objective.summary.typical))
    curvature = np.outer(squares, information)
    curvature[first:] += strength
    return KroneckerFactor(directions, by_class, 1 / curvature)


def _spectrum(design: Design, terms: Integers, penalty: Floats) -> tuple[Floats, Floats]:
    """Return directions D and values e with Dᵀ·G·D = diag(e), and Dᵀ·P·D = I for all but the intercept."""
    first, directions = len(terms) - len(penalty), np.eye(len(terms))
    gram = (design if design.shape.sparse or design.single else design.in_single_precision()).gram[np.ix_(terms, terms)]
    means = gram[:first, first:] / gram[0, 0]
    centred = gram[first:, first:] - means.T @ gram[:first, first:]
    scaled = centred / np.sqrt(np.outer(penalty, penalty))
    largest = scaled.diagonal().max(initial=_TINY)
    squares, vectors = eigh((scaled / largest).astype(np.float32), driver="evd", check_finite=False)
    directions[first:, first:] = vectors / np.sqrt(penalty)[:, None]
    directions[:first, first:] = -means @ directions[first:, first:]
    squares = np.maximum(squares, 0, dtype=np.float64) * largest
    return directions, np.append([gram[0, 0]] * first, squares)
