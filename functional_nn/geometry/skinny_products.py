"""Products of a table with a few vectors, which are most of the time of solving for a plane."""

import numpy as np

from ..sparse.matrices import Matrix, is_sparse

_BLOCK_CELLS = 1 << 16
_LEAST_ROWS_PER_VECTOR = 8  # The blocks' partial sums then take less memory than the table.


class SkinnyProducts:
    """Multiplies `x` by so many `vectors` at a time, from either side, in the precision of `x`.

    BLAS copies a large matrix into its own order for every product, which costs as much as the
    arithmetic of a few vectors. So dense rows go as a stack of blocks that each fit in the cache.
    """

    def __init__(self, x: Matrix, vectors: int) -> None:
        size = max(_BLOCK_CELLS // x.shape[1], _LEAST_ROWS_PER_VECTOR * vectors)
        self._stacked_rows = 0 if is_sparse(x) else len(x) // size * size
        self._rest = x
        if self._stacked_rows:
            self._blocks = x[: self._stacked_rows].reshape(-1, size, x.shape[1])
            self._rest = x[self._stacked_rows :]
        self._rest_transposed = self._rest.T  # SciPy would transpose anew for each product.

    def with_rows(self, planes: np.ndarray) -> np.ndarray:
        """`planes @ x.T`."""
        planes = planes.astype(self._rest.dtype)
        rest = (self._rest @ planes.T).T
        if not self._stacked_rows:
            return rest
        return np.hstack([*(planes @ self._blocks.mT), rest])

    def with_columns(self, signals: np.ndarray) -> np.ndarray:
        """`signals @ x`."""
        signals = signals.astype(self._rest.dtype)
        rest = (self._rest_transposed @ signals[:, self._stacked_rows :].T).T
        if not self._stacked_rows:
            return rest
        stacked = signals[:, : self._stacked_rows].reshape(len(signals), len(self._blocks), -1)
        return (stacked.swapaxes(0, 1) @ self._blocks).sum(axis=0) + rest
