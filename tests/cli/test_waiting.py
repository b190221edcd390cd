import os
import subprocess
import sys
import time

import pytest

import functional_nn as fnn
from functional_nn.comparison.experiment import Experiment
from functional_nn.comparison.options import Options
from functional_nn.workflows.invocation import Invocation
from functional_nn.workflows.results_folder import carry_out
from functional_nn.workflows.time_left import TimeLeft


def test_a_long_job_says_its_time_left_once_a_minute_and_leaves_compiling_out(monkeypatch):
    now, lines = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    time_left = TimeLeft(lines.append)
    for now[0], share in [(0, 0), (20, 0), (50, 0.05), (80, 0.05), (110, 0.05), (560, 0.75)]:
        time_left("training", share)
    assert lines == ["10% done, about 9 min left.", "90% done, about 60 s left."]


def test_the_verdict_comes_before_the_report_and_the_shares_add_up(tmp_path):
    plan, shares, seen = Options.checked(rules="hebb,logistic", repeats=1), [], []
    carry_out(
        *(Experiment(fnn.data.load("iris"), plan), tmp_path, False),
        lambda doing, share: shares.append(share),
        Invocation(("",)),
        True,
        lambda found: seen.append((found.verdict[:12], (tmp_path / "report.html").exists())),
    )
    assert seen == [("Use logistic", False)]
    assert (tmp_path / "report.html").exists()
    assert min(shares) >= 0
    assert abs(sum(shares) - 1) < 1e-9


@pytest.mark.slow
def test_a_reader_that_leaves_early_does_not_cost_the_report(tmp_path):
    read, write = os.pipe()
    os.close(read)
    command = "compare", "iris", "--rules", "hebb", "--repeats", "1", "--out", tmp_path
    subprocess.run([sys.executable, "-m", "functional_nn", *command], stdout=write, check=True)
    os.close(write)
    assert (tmp_path / "report.html").exists()
