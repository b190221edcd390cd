"""The digits study, for one rule and the control."""

import pytest

from experiments.studies import digits


@pytest.mark.slow
def test_random_feedback_trains_hidden_layers_that_the_control_leaves_frozen():
    cases = [case for case in digits.CASES if case[0].name in ("feedback-alignment", "frozen")]
    assert [finding.met for finding in digits.measure(cases, repeats=1)] == [True, True]
