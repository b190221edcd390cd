import numpy as np
import pytest

from functional_nn.models import Conv


@pytest.mark.parametrize(
    "layer",
    [
        Conv(2, 3),
        Conv(2, 4),
        Conv(2, 3, 1, "valid"),
        Conv(9, 2),
        Conv(2, 4, 2),
        Conv(2, 2, 3, "valid"),
    ],
)
def test_the_cpus_convolution_is_the_accelerators(layer, float64):
    random = np.random.default_rng(0)
    w, x = (
        random.normal(size=(layer.channels, layer.size, layer.size, 3)),
        random.normal(size=(7, 8, 3)),
    )
    np.testing.assert_allclose(layer._by_patches(w, x), layer._native(w, x))
