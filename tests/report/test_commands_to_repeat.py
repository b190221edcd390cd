"""The command on the page is run again: by bash, or by Python."""

import functools
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import functional_nn as fnn
from functional_nn.cli import terminal
from functional_nn.workflows.calls import as_call

HOME = "/home/ann o'neil"


@pytest.fixture(autouse=True)
def _home(monkeypatch):
    monkeypatch.setenv("HOME", HOME)


def test_a_shell_gets_the_same_arguments_and_the_home_folder_is_not_named(monkeypatch):
    arguments = [f"{HOME}/it's $5.csv", "--out", f"{HOME}/My Data/out", f"--test={HOME}/a b", HOME]
    arguments += [f"{HOME}/", "~/typed", "--drop=a=b", "", "/home/ann"]
    monkeypatch.setattr(sys, "argv", ["any", *arguments])
    command = terminal.command_line()
    assert "neil" not in command
    script = command.replace("functional-nn", r"printf '%s\n'", 1)
    assert subprocess.check_output(["bash", "-c", script], text=True).splitlines() == arguments


def received(code, monkeypatch, **own):
    calls = []
    monkeypatch.setattr(fnn, "compare", lambda *data, **options: calls.append((*data, options)))
    exec(code, own)
    return calls[0]


def test_a_call_with_public_functions_and_objects_runs_as_it_stands(monkeypatch):
    method = fnn.Method("mine", fnn.losses.hinge, fnn.rules.FeedbackAlignment(), optax.contrib.muon)
    options = {
        "optimizers": [optax.nadam, optax.lion, "sgd"],
        "rules": {"it's": method, "b": fnn.rules.Perceptron()},
        "model": fnn.mlp(4, 3),
        "activation": jax.nn.relu,
        "hidden": (8,),
        "tune": {"epochs": range(1, 3), "weight_decay": [np.float64(0.1), float("inf")]},
    }
    code = as_call("compare", Path(HOME, "My Data/t.csv"), options)
    assert "#" not in code
    assert received(code, monkeypatch) == ("~/My Data/t.csv", options)


def test_partial_functions_and_arrays_of_rates_are_spelt_out(monkeypatch):
    sgd = functools.partial(optax.sgd, momentum=0.9)
    code = as_call("compare", "iris", {"optimizers": sgd, "learning_rates": np.logspace(-1, 0, 2)})
    _, options = received(code, monkeypatch)
    assert (options["optimizers"].func, options["optimizers"].keywords) == (optax.sgd, sgd.keywords)
    assert options["learning_rates"] == [0.1, 1]


def test_what_is_the_user_s_own_is_asked_for_by_name(monkeypatch):
    def my_rule(): ...

    rules = [my_rule, lambda: 1, lambda: 2]
    options = {"test": ([[7.25]], [0]), "rules": rules, "groups": np.arange(3)}
    code = as_call("compare", (np.full((3, 1), 7.25), [0, 1, 0]), options)
    assert "7.25" not in code
    names = code.split("your own code or data for: ")[1].partition(".\n")[0].split(", ")
    data, given = received(code, monkeypatch, **{name: name for name in names})
    assert [data, given["test"], *given["rules"], given["groups"]] == names
    assert len(set(names)) == 6
    assert "my_rule" in names


@pytest.mark.parametrize("rows", [([[7.25], [1]], [0, 1]), (((7.25,), (1,)), (0, 1))])
def test_no_row_or_group_is_spelt_out(rows):
    options = {"test": rows, "groups": ["patient 7.25", "another"], "drop": ["a"]}
    assert "7.25" not in as_call("compare", rows, options)
    tasks = as_call("benchmark", {"own": {"data": rows, **options}, "bare": rows, "i": "iris"}, {})
    assert "7.25" not in tasks
    assert "'drop': ['a']" in tasks
    assert "'i': 'iris'" in tasks
