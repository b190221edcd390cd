"""A few seeds of the studies of learning that goes on."""

import numpy as np
import pytest

from experiments.studies import plasticity, target_alignment


@pytest.mark.slow
def test_backprop_loses_plasticity_and_continual_backprop_keeps_it():
    def late_error(rule):
        learner = plasticity.Learner(rule=rule)
        return np.mean([plasticity.errors(learner, 1_000_000, seed)[-5:] for seed in range(6)])

    assert late_error(None) > 1.5 * late_error(plasticity.OTHERS[0.01]["continual backprop"])


@pytest.mark.slow
@pytest.mark.parametrize("name", target_alignment.RULES)
def test_target_alignment_of_six_layers_is_as_published(name):
    samples = target_alignment.alignments(target_alignment.RULES[name], 6, seeds=30)
    assert target_alignment.finding(name, 6, samples).met
