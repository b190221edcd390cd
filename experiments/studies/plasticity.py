"""Loss of plasticity on slowly changing regression (Dohare et al., 2024).

Of 20 input bits, 5 are new for each example and 15 are drawn again every 10,000. The target comes
from a fixed network of 100 threshold units. A 20-5-1 network learns it online by SGD, for a million
examples. Each error is measured before its example is learned from.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import cpu_count
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Dense
from functional_nn.plots import style

from .study import Finding, command_line, report, within_sampling_error

PERIOD, BIN = 10_000, 40_000
SLOW, FAST, TEACHER = 15, 5, 100


def linear(x: jax.Array) -> jax.Array:
    return x


GAINS = {jax.nn.relu: 2**0.5, jnp.tanh: 5 / 3, linear: 1.0}


class Learner(NamedTuple):
    activation: Callable[[jax.Array], jax.Array] = jax.nn.relu
    rate: float = 0.01
    rule: Any = None
    published: tuple[float, float] | None = None  # Early and late, as read off their figure.


BACKPROP = {
    "ReLU, 0.01": Learner(published=(0.62, 1.25)),
    "ReLU, 0.001": Learner(rate=0.001, published=(0.72, 0.87)),
    "tanh, 0.01": Learner(jnp.tanh, published=(0.40, 0.90)),
    "linear, 0.01": Learner(linear, published=(0.88, 0.88)),
}
# By their rates, which are not tuned. With one hidden layer, direct feedback is feedback alignment.
OTHERS = {
    0.01: {
        "continual backprop": rules.ContinualBackprop(),
        "sign symmetry": rules.SignSymmetry(),
        "Kolen-Pollack": rules.KolenPollack(),
        "predictive coding": rules.PredictiveCoding(),
        "local loss": rules.LocalLoss(),
        "frozen": rules.Frozen(),
    },
    0.001: {
        "feedback alignment": rules.FeedbackAlignment(),
        "continual feedback alignment": rules.ContinualBackprop(rules.FeedbackAlignment()),
        "weight mirror": rules.WeightMirror(probes=4),
        "target propagation": rules.TargetPropagation(),
        "node perturbation": rules.NodePerturbation(),
        "PEPITA": rules.PEPITA(),
        "Sanger": rules.Sanger(),
    },
    0.0001: {
        "weight perturbation": rules.WeightPerturbation(),
        "forward gradient": rules.ForwardGradient(),
    },
}


def examples(seed: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    w, b, out, offset = (
        random.choice([-1, 1], s) for s in [(TEACHER, SLOW + FAST), TEACHER, TEACHER, 1]
    )
    thresholds = 0.7 * (SLOW + FAST + 1) - (SLOW + FAST - w.sum(axis=1) + b) / 2
    # A period has only 32 distinct examples, so the teacher is asked about those alone.
    periods, fast = -(-count // PERIOD), np.arange(2**FAST)[:, None] >> np.arange(FAST) & 1
    slow = random.integers(0, 2, (periods, 1, SLOW)).repeat(len(fast), axis=1)
    x = np.concatenate([slow, np.tile(fast, (periods, 1, 1))], axis=-1).reshape(-1, SLOW + FAST)
    y = (x @ w.T + b > thresholds) @ out + offset
    rows = np.arange(count) // PERIOD * len(fast) + random.integers(0, len(fast), count)
    return np.float32(x)[rows], np.float32(y)[rows]


def errors(learner: Learner, count: int, seed: int) -> list[float]:
    """The mean squared error in each bin of one run."""
    kaiming = partial(jax.nn.initializers.variance_scaling, mode="fan_in", distribution="uniform")
    hidden, last = (
        Dense(5, initializer=kaiming(GAINS[learner.activation] ** 2)),
        Dense(1, initializer=kaiming(1)),
    )
    objective = fnn.Objective(
        fnn.Sequential([hidden, learner.activation, last]), fnn.losses.squared_error
    )
    # Our squared error is half of theirs, so the rate is twice theirs.
    how = {
        "rule": learner.rule,
        "learning_rate": 2 * learner.rate,
        "batch_size": 1,
        "shuffle": False,
    }
    (x, y), state, found = examples(seed, count), None, []
    for first in range(0, count, BIN):
        rows = slice(first, first + BIN)
        run = fnn.fit(objective, (x[rows], y[rows]), epochs=1, seed=seed, state=state, **how)
        state = run.state
        found.append(2 * run.history["loss"].item())
    return found


def main() -> None:
    arguments = command_line("plasticity", __doc__, seeds=30, other_seeds=10, examples=1_000_000)
    learners = BACKPROP | {
        f"{name}, {rate}": Learner(rate=rate, rule=rule)
        for rate, named in OTHERS.items()
        for name, rule in named.items()
    }
    figure, findings = style.figure(11, 3.6), []
    panels = figure.subplots(1, 3, sharey=True)
    for name, learner in learners.items():
        errors(learner, BIN, 0)  # It compiles, so that the runs are timed alone.
        seeds = (
            arguments.seeds if learner.published or "continual" in name else arguments.other_seeds
        )
        began = time.process_time()
        with ThreadPoolExecutor(cpu_count()) as threads:
            runs = np.array(
                list(threads.map(partial(errors, learner, arguments.examples), range(seeds)))
            )
        seconds, sound = (time.process_time() - began) / seeds, runs[(runs < 100).all(axis=1)]
        print(f"{name}: {seconds:.2f} s of CPU a run, {seeds - len(sound)} of {seeds} diverged")
        if not len(sound):
            continue
        ends = {"early": sound[:, 0], "late": sound[:, -5:].mean(axis=1)}
        for place, (when, samples) in enumerate(ends.items()):
            label = f"{name}, {when}"
            is_published = learner.published is not None
            findings.append(
                within_sampling_error(label, samples, learner.published[place])
                if is_published
                else Finding(label, samples.tolist())
            )
        ax = panels[0 if learner.published else 1 if learner.rate == 0.01 else 2]
        look = style.look(len(ax.get_legend_handles_labels()[0]))
        seen = BIN * np.arange(1, sound.shape[1] + 1) / 1e6
        ax.plot(seen, sound.mean(axis=0), color=look.color, linestyle=look.linestyle, label=name)
        if learner.published:
            ax.plot(seen[[0, -1]], learner.published, "o", color=look.color, markerfacecolor="none")
    for ax, title in zip(
        panels,
        ["Backprop; rings are published", "Other rules, on ReLU", "The same, at lower rates"],
        strict=True,
    ):
        ax.set(title=title, xlabel="millions of examples", ylim=(0, 2.6))
        ax.legend(frameon=False, fontsize="x-small", ncols=2, loc="upper left")
        style.tidy(ax)
    panels[0].set_ylabel("squared error")
    report(arguments, findings, figure)


if __name__ == "__main__":
    main()
