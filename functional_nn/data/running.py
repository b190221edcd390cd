"""Standardising each row by the rows up to it, as a learner on a stream must."""

import numpy as np

from ..sparse.matrices import Matrix, is_sparse, with_values
from .scaling import is_constant


def running_scale(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation up to each row. Until it has varied, that is 1."""
    import pandas as pd

    so_far = pd.DataFrame(x).expanding()
    mean, deviation = so_far.mean().to_numpy(), so_far.std(ddof=0).to_numpy()
    return mean, np.where(is_constant(deviation, mean) | np.isnan(deviation), 1, deviation)


def standardised_so_far(x: Matrix, numeric: np.ndarray, is_images: bool) -> Matrix:
    """As `Scaling` would make the last row of each beginning of `x`, but without clipping."""
    if is_sparse(x):
        return _scaled_down_so_far(x)
    mean, scale = running_scale(x[:, numeric])
    scaled = np.array(x, float)
    scaled[:, numeric] = (x[:, numeric] - mean) / (
        2 * scale.max(1, keepdims=True) if is_images else scale
    )
    return np.nan_to_num(scaled)


def _scaled_down_so_far(x: Matrix) -> Matrix:
    import pandas as pd

    values = np.nan_to_num(x.data)
    largest = pd.Series(np.abs(values)).groupby(x.indices).cummax().to_numpy()
    return with_values(x, values / np.maximum(largest, 1))
