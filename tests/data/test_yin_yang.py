import numpy as np

from functional_nn.data import load


def test_it_has_the_published_rows():
    data = load("yin-yang")
    assert (data.x.shape, data.test_rows, data.notices) == ((6000, 4), 1000, ())
    np.testing.assert_allclose(data.x[0], [0.68030754, 0.45049925, 0.31969246, 0.54950075])
    assert np.bincount(data.y[:5000]).tolist() == [1681, 1702, 1617]
