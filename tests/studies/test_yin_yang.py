"""A few seeds of the Yin-Yang study."""

import pytest

from experiments.studies import yin_yang


@pytest.mark.slow
def test_the_published_baselines_are_reproduced():
    assert [finding.met for finding in yin_yang.baselines(seeds=6)] == [True] * 3
