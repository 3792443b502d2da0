"""Factorising a Hessian: its inverse, and the columns that are combinations of earlier ones.

Cholesky comes first. Forming XᵀWX squares the condition number, so a column that is nearly a combination
of earlier ones cannot be judged from it. For those columns alone, what is left of them is computed from
the rows and orthogonalised again. That is Gram-Schmidt QR with reorthogonalisation, and it is as
accurate as QR without ever making sparse or coded columns dense.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from surefit.arrays import Floats, Mask
from surefit.core.block import COSTLY_SIDE
from surefit.records import record

COLLINEAR = 1e-10  # a column with less than this share of its length left is a combination of others
ABSORBED = 1e-6  # A term with a smaller share of its length left within a category's levels is a combination of them.
_UNRESOLVED = 1e-13  # Cholesky cannot tell a smaller squared share from zero
_WHOLE = 128  # a larger matrix is halved at once, since a failed attempt on it would cost as much as the rest

_Basis = tuple[Floats, Floats, Mask]  # as `_orthogonalise` returns it
# Directions V, as columns, to H·V and Vᵀ·H·V, computed from the rows.
Probe = Callable[[Floats], tuple[Floats, Floats]]


@record
class Factor:
    root: Floats  # upper triangular, with root · rootᵀ the inverse of H on the columns that were kept
    dropped: Mask
    null: Floats  # a column v for each dropped one, with H·v = 0 and 1 in its own place
    amplification: float  # about the condition number of H, scaled to a unit diagonal

    def solve(self, gradient: Floats) -> Floats:
        return blas.dtrmv(self.root, blas.dtrmv(self.root, gradient, trans=1)) if len(gradient) else gradient.copy()

    def log_determinant(self) -> float:
        """Return that of H on the columns that were kept."""
        return -2 * float(np.log(self.root.diagonal()[~self.dropped]).sum())


def cholesky(hessian: Floats) -> Factor | None:
    """Return the factor of a positive definite Hessian, with no doubt cast on any column."""
    upper, failed = lapack.dpotrf(hessian.T)
    if failed or not len(hessian):
        return None
    inverse = lapack.dtrtri(upper, overwrite_c=True)[0]
    squares, size = hessian.diagonal(), len(inverse)
    by_column = squares @ (inverse * inverse) if size <= _WHOLE else np.einsum("i,ij,ij->j", squares, inverse, inverse)
    return Factor(inverse, np.zeros(size, bool), inverse[:, :0], float(by_column[by_column.argmax()]))


def factorise(
    hessian: Floats, noise: Floats | None, probe: Probe | None, most_amplification: float, plain: Factor | None = None
) -> Factor:
    """`noise` is the length that rounding of the stored values could give each column, if that matters.

    A column is looked at again if it amplifies errors by more than `most_amplification`. With no `probe`
    it is dropped instead. The Hessian is overwritten. `plain` is its `cholesky`, if that is at hand.
    """
    squares = hessian.diagonal().copy()
    empty = ~(squares > 0)
    if empty.any():
        # A unit diagonal lets Cholesky pass over the empty columns, whose rows are zero.
        squares[empty] = hessian[empty, empty] = 1
        noise = None if noise is None else np.where(empty, 0.0, noise)
    if (plain := plain or cholesky(hessian)) and plain.amplification < most_amplification:  # noqa: SIM102
        if noise is None or plain.amplification * (noise @ (noise / squares)) < 1:
            null, plain.root[:, empty] = plain.root[:, empty], 0
            return Factor(plain.root, empty, null, plain.amplification)
    lengths = np.sqrt(squares)
    hessian /= lengths
    hessian /= lengths[:, None]
    hessian[empty, empty] = 0
    noise = np.zeros(len(lengths)) if noise is None else noise / lengths
    basis, left, kept = _orthogonalise(hessian, np.maximum(noise**2, _UNRESOLVED))
    sizes = np.einsum("ij,ij->j", basis, basis)
    doubtful = ~empty & ~(left * most_amplification > sizes)
    if noise.max(initial=0) > COLLINEAR:
        doubtful |= ~empty & (left <= (noise @ np.abs(basis)) ** 2)
    if probe is None:
        kept &= ~doubtful
    elif doubtful.any():
        first = basis, left, kept
        basis, left, kept = _look_again(hessian, first, doubtful, noise, lengths, probe, most_amplification)
        sizes = np.einsum("ij,ij->j", basis, basis)
    weights = np.divide(1, left, out=np.zeros_like(left), where=kept)
    basis /= lengths[:, None]
    null = basis[:, ~kept] * lengths[~kept]
    basis *= np.sqrt(weights)
    return Factor(np.asfortranarray(basis), ~kept, null, float((sizes * weights).max(initial=1.0)))


def _look_again(
    hessian: Floats, first: _Basis, doubtful: Mask, noise: Floats, lengths: Floats, probe: Probe, most: float
) -> _Basis:
    """Orthogonalise anew, with what is left of the doubtful columns measured from the rows."""
    basis, left, kept = first
    for look in range(4):
        remainders = basis[:, doubtful]
        cross, own = probe(remainders / lengths[:, None])
        if not look and len(basis) > COSTLY_SIDE:
            vanished = np.diag(own) <= (COLLINEAR + noise @ np.abs(remainders)) ** 2
            if (vanished & ~kept[doubtful]).all():
                return first  # The rows confirm it, and a second pass would only polish the null directions.
        measured = hessian.copy()
        measured[:, doubtful] = cross / lengths[:, None]
        measured[doubtful] = measured[:, doubtful].T
        measured[np.ix_(doubtful, doubtful)] = own
        squares = np.maximum(np.diag(measured), 1e-300)
        norms = np.sqrt(squares)
        floors = (COLLINEAR + noise @ np.abs(basis)) ** 2 / squares
        second, left, kept = _orthogonalise(measured / norms / norms[:, None], np.maximum(floors, _UNRESOLVED))
        unsettled = np.where(kept, left * most < (second**2).sum(axis=0), floors < _UNRESOLVED)
        unsettled &= squares > 1e-300
        second *= norms / norms[:, None]
        basis = np.where(doubtful[:, None], 0.0, second) + remainders @ second[doubtful]
        # Cholesky's rounding may have let a column pass that is now dropped, and made later remainders with it.
        unsettled |= doubtful & kept & basis[~kept].any(axis=0)
        _without_dropped(basis, ~kept)
        if not unsettled.any():
            break
        doubtful = doubtful | unsettled
    return basis, left * squares, kept


def _without_dropped(basis: Floats, dropped: Mask) -> None:
    """Put in place of each dropped column the combination of earlier ones that it equals."""
    for column in np.flatnonzero(dropped):
        later = column + 1 + np.flatnonzero(basis[column, column + 1 :])
        basis[:, later] -= np.outer(basis[:, column], basis[column, later])


def _orthogonalise(gram: Floats, floors: Floats) -> _Basis:
    """For each column in turn: the combination that is left of it after the kept earlier ones (a column of
    a unit upper triangle), that remainder's squared length, and whether this exceeds its floor."""
    size = len(gram)
    if size <= 1:
        return np.ones((size, size)), np.diag(gram).copy(), np.diag(gram) > floors
    if size <= _WHOLE and (plain := cholesky(gram)):
        diagonal = 1 / plain.root.diagonal()
        if (diagonal**2 > floors).all():
            return plain.root * diagonal, diagonal**2, np.ones(size, bool)
    half = size // 2
    first, first_left, first_kept = _orthogonalise(gram[:half, :half], floors[:half])
    weights = np.sqrt(np.divide(1, first_left, out=np.zeros(half), where=first_kept))[:, None]
    overlap = blas.dtrmm(1.0, first, gram[half:, :half].T, trans_a=True) * weights
    second, second_left, second_kept = _orthogonalise(gram[half:, half:] - overlap.T @ overlap, floors[half:])
    basis = np.zeros((size, size), order="F")
    basis[:half, :half], basis[half:, half:] = first, second
    basis[:half, half:] = blas.dtrmm(-1.0, first, blas.dtrmm(1.0, second, overlap * weights, side=True))
    return basis, np.concatenate([first_left, second_left]), np.concatenate([first_kept, second_kept])
