"""A preconditioner for many classes: the Hessian as if every row had the same probabilities.

It is then G ⊗ C + P ⊗ I, for the Gram matrix G of the centred terms, a typical row's information C and the penalty P.
The eigenvectors of G against P, and those of C, make that diagonal. So it costs one Gram matrix, where the true Hessian
takes one for each pair of classes, and it removes all that correlated columns and unequal classes do to a descent.
"""

from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats
from surefit.core.objective import Objective
from surefit.solvers.prices import gradient_price, kronecker_price

_SAVED_ITERATIONS = 50  # about what it saves on correlated columns, and so what it may cost
_RESOLVED = 1e-6  # A Gram matrix in single precision does not resolve a smaller share of its largest eigenvalue.


@dataclass(frozen=True)
class KroneckerFactor:
    by_term: Floats  # (terms, terms): the directions of θ for each class
    by_class: Floats  # (outputs, outputs)
    inverse: Floats  # (terms, outputs): one over the curvature along each pair of those

    def solve(self, gradient: Floats) -> Floats:
        return (self.by_term @ (self._rotated(gradient) * self.inverse) @ self.by_class.T).ravel()

    def square(self, gradient: Floats) -> float:
        return float(np.vdot(self._rotated(gradient) ** 2, self.inverse))

    def _rotated(self, gradient: Floats) -> Floats:
        return self.by_term.T @ gradient.reshape(self.inverse.shape) @ self.by_class


def has_kronecker(objective: Objective) -> bool:
    """Say whether it applies and is worth its price."""
    applies = objective.outputs > 1 and objective.all_penalised and objective.design.shape.has_hessian()
    return applies and kronecker_price(objective) < _SAVED_ITERATIONS * gradient_price(objective)


def kronecker_factor(objective: Objective) -> KroneckerFactor:
    """Return it for a row that has each class's share as its probability."""
    assert objective.survey.typical is not None
    terms, first, design = objective.terms, int(objective.has_intercept), objective.survey.sample or objective.design
    gram = design.gram if design.shape.sparse else design.reduce(lambda each: each.rough_gram(each.response.weights))
    gram, directions = gram[np.ix_(terms, terms)], np.eye(len(terms))
    means = gram[:first, first:] / gram[0, 0]
    centred = gram[first:, first:] - means.T @ gram[:first, first:]
    # A penalty that is next to nothing would let its term drown the others in rounding.
    typical = objective.typical_curvature
    penalty = objective.penalty[terms[first:]]
    penalty = np.maximum(penalty, _RESOLVED * typical * centred.diagonal())
    squares, vectors = np.linalg.eigh(centred / np.sqrt(np.outer(penalty, penalty)))
    directions[first:, first:] = vectors / np.sqrt(penalty)[:, None]
    directions[:first, first:] = -means @ directions[first:, first:]
    information, by_class = np.linalg.eigh(objective.family.typical_information(objective.survey.typical))
    curvature = np.outer(np.append([gram[0, 0]] * first, np.maximum(squares, 0)), information)
    curvature[first:] += 1
    return KroneckerFactor(directions, by_class, 1 / curvature)
