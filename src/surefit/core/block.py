"""A block of rows of the design matrix, and how a data set is cut into blocks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from math import ceil
from operator import attrgetter
from typing import Any

import numpy as np

from surefit import progress
from surefit.arrays import Array, Floats, Integers, frozen
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.core.storage import Dense, Sparse
from surefit.records import cached_property, record
from surefit.response import Response

LARGE_CELLS = 500_000  # From here on a fit is spread over threads, and is steered by a sample.
# Below this, NumPy on a working copy of 32 MB takes a small part of the time that loading the kernels does.
TUNED_CELLS = 4_000_000
_ENTRY_CELLS = 4  # A sparse entry takes SciPy about as long as so many dense cells.
BLOCK_CELLS = (250_000, 2_000_000)  # A smaller block is not worth a thread's time, and a larger one balances badly.
_NUMPY_BLOCK_CELLS = 1_000_000  # Between its calls NumPy holds the interpreter's lock, so they must be long ones.
_FEWEST_BLOCK_ROWS = 128  # four of the kernels' tiles, of which the last may be mostly padding
MOST_HESSIAN_OUTPUTS = 200  # A Hessian takes one Gram matrix for each pair of classes.
DOUBLED_CELLS = 250_000  # up to here, least squares may be refined in double-double
KEPT_CELLS = 250_000_000  # Past 2 GB, computed columns are made anew on each pass.
BLAS_COLUMNS = 200  # from this width on, BLAS beats the Gram kernel
# With so many outputs, the matrix products of BLAS or SciPy outrun the kernel, which takes one output at a time.
_MANY_OUTPUTS, _MANY_SPARSE_OUTPUTS = 16, 8
_LONG_ROW = 32  # cells. In a shorter row the exponentials take most of the time, and the kernel's are the quicker.
COSTLY_SIDE = 1000  # With more coefficients, a fit takes seconds rather than milliseconds.
MOST_HESSIAN_SIDE = 6000  # 288 MB a matrix


@cache
def has_kernels() -> bool:
    """Load Numba, and say whether a kernel runs. If none does, NumPy does their work at any size."""
    try:
        from surefit.core import tuned

        tuned.gather(Dense.of_array(np.zeros((1, 1))), np.zeros(1, np.int64))
    except Exception as error:  # Numba may be switched off, or have moved any of the private names that we use.
        progress.announce(f"running on NumPy, which is slower, as Numba is off or fails ({type(error).__name__}).")
        return False
    return True


def gather(dense: Dense, rows: Integers) -> Array:
    """Return some rows of large data, by a kernel if there is one."""
    if not has_kernels():
        return dense.read(rows)
    from surefit.core import tuned

    return tuned.gather(dense, rows)


@record
class Shape:
    """The size of a design matrix. Its terms are the intercept, the dense columns, then the sparse ones."""

    rows: int
    dense: int
    sparse: int = 0
    entries: int = 0  # stored in the sparse columns

    @cached_property
    def terms(self) -> int:
        return 1 + self.dense + self.sparse

    @cached_property
    def cells(self) -> int:
        return self.rows * (1 + self.dense) + self.entries

    @cached_property
    def large(self) -> bool:
        return self.cells >= LARGE_CELLS or self.tuned

    @property
    def tuned(self) -> bool:
        """Whether it is worked on by compiled kernels, and not by NumPy."""
        return self.cells + (_ENTRY_CELLS - 1) * self.entries >= TUNED_CELLS and has_kernels()

    def has_hessian(self, outputs: int = 1) -> bool:
        """Whether there is room for one, with so many coefficients a term."""
        return self.terms * outputs <= MOST_HESSIAN_SIDE and outputs <= MOST_HESSIAN_OUTPUTS

    def has_many_outputs(self, outputs: int) -> bool:
        """Whether so many are quicker as one matrix product than in the kernel."""
        return (
            outputs >= (_MANY_SPARSE_OUTPUTS if self.sparse else _MANY_OUTPUTS) and self.cells >= _LONG_ROW * self.rows
        )

    @property
    def blocks(self) -> int:
        """How many to make. That depends on the shape alone, so the number of threads cannot change a sum."""
        if not self.large:
            return 1
        cells = np.clip(self.cells / 16, *BLOCK_CELLS) if self.tuned else _NUMPY_BLOCK_CELLS
        count = max(min(ceil(self.cells / cells), self.rows // _FEWEST_BLOCK_ROWS), 2)
        if self.has_hessian():
            # A block must be worth the Hessian that it hands over.
            count = min(count, max(2, self.cells // (2 * self.terms**2)))
        return count + count % 2 * (count > 1)


@record
class Block:
    dense: Dense
    sparse: Sparse | None
    response: Response
    start: int = 0  # the first row's position in the source
    rounding: Floats | None = None  # (rows, dense width): what float64 lost of each computed cell
    ruled_out: Floats | None = None  # (rows, outputs): the infinite offsets that set separated rows aside, or 0
    # (rows, 2): what absorbed effects add to η, and to its variance for a dispersion of 1
    absorbed: Floats | None = None

    @staticmethod
    def of_matrix(matrix: Any, response: Response) -> "Block":
        """Return that of a 2-D array, a list of columns, or a CSR matrix that stores no cell twice."""
        if isinstance(matrix, np.ndarray):
            return Block(Dense.of_array(matrix), None, response)
        if isinstance(matrix, list):
            return Block(Dense.of_columns(matrix, response.rows), None, response)
        return Block(Dense.of_columns([], response.rows), Sparse.of_csr(matrix), response)

    @property
    def rows(self) -> int:
        return self.dense.stop - self.dense.start

    @property
    def shape(self) -> Shape:
        if self.sparse is None:
            return Shape(self.rows, self.dense.width)
        return Shape(self.rows, self.dense.width, self.sparse.width, self.sparse.entries)

    @property
    def offset(self) -> Floats | None:
        """(rows, outputs or 1): all that is added to X·θ."""
        given = None if self.response.offset is None else self.response.offset[:, None]
        if self.absorbed is not None:
            given = self.absorbed[:, :1] if given is None else self.absorbed[:, :1] + given
        return given if self.ruled_out is None else self.ruled_out if given is None else self.ruled_out + given

    @property
    def less_offset(self) -> Array:
        """The target that least squares is left to fit."""
        return self.response.target if (offset := self.offset) is None else self.response.target - offset[:, 0]

    def between(self, start: int, stop: int) -> "Block":
        return Block(
            self.dense.between(start, stop),
            self.sparse and self.sparse.between(start, stop),
            self.response.take(slice(start, stop)),
            self.start + start,
            None if self.rounding is None else self.rounding[start:stop],
            None if self.ruled_out is None else self.ruled_out[start:stop],
            None if self.absorbed is None else self.absorbed[start:stop],
        )

    def take(self, rows: Integers, read: Callable[[Dense, Integers], Array] = Dense.read) -> "Block":
        return Block(
            Dense.of_array(read(self.dense, rows)),
            self.sparse and self.sparse.take(rows),
            self.response.take(rows),
            self.start,
            ruled_out=None if self.ruled_out is None else self.ruled_out[rows],
            absorbed=None if self.absorbed is None else self.absorbed[rows],
        )

    def against(self, number: int) -> "Block":
        """Return the block with one class as the target, against all others."""
        target = frozen((self.response.target == number).view(np.uint8))
        return replace(self, response=replace(self.response, target=target))

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        """Return blocks that came from `take`, one below another."""
        sparse = [block.sparse for block in blocks if block.sparse]
        ruled_out = [block.ruled_out for block in blocks if block.ruled_out is not None]
        absorbed = [block.absorbed for block in blocks if block.absorbed is not None]
        return Block(
            Dense.of_array(np.concatenate([block.dense.read() for block in blocks])),
            Sparse.join(sparse) if sparse else None,
            Response.join([block.response for block in blocks]),
            ruled_out=np.concatenate(ruled_out) if ruled_out else None,
            absorbed=np.concatenate(absorbed) if absorbed else None,
        )

    def split(self) -> "Rows":
        shape = self.shape
        return Rows(Parts.whole(self).cut(shape.blocks).source, shape, has_offset=self.offset is not None)


@record
class Rows:
    """A whole design matrix. The response travels in its blocks, since both may be too large for memory."""

    blocks: Source[Block]
    shape: Shape
    origin: Floats | None = None  # what was taken off the sparse columns beforehand
    kept: bool = True  # whether the blocks stay in this process's memory between passes
    has_offset: bool = False
    exclusive: range = range(0)  # the longest run of terms of which no row has two: the largest category's
    absorbed: int = 0  # the degrees of freedom that absorbed effects take, beyond the intercept's

    @property
    def responses(self) -> Source[Response]:
        return self.blocks.map(attrgetter("response"))

    def only(self, taken: Source[Block]) -> "Rows":
        """Return a copy of the rows that were `taken` from each of these blocks."""
        parts = Parts.of(taken.keep())
        entries = parts.source.reduce(lambda block: block.shape.entries) if self.shape.sparse and parts.rows else 0
        shape = replace(self.shape, rows=parts.rows, entries=entries)
        return replace(self, blocks=parts.source, shape=shape, kept=parts.in_memory)
