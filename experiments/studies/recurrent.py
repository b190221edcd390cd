"""The rules that learn through time, with 16 recurrent neurons at a leak of 0.5.

Digits are read a row at a time and labelled at the last step, for 50 epochs. In the Add task the
target at each step depends on two earlier random bits, and training sees 1,000 fresh batches. Its
cross-entropy is 0.662 with no memory, 0.519 knowing the nearer bit and 0.454 knowing both.
The floors and ceilings only show that a rule has not broken.
"""

import numpy as np
import optax

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Dense, Recurrent

from .references import at_rate, findings_of
from .study import Finding, command_line, dot_plot, report

RULES = {
    "bptt": rules.Backprop(),
    "rtrl": rules.RTRL(),
    "truncated at 10": rules.TruncatedBPTT(10),
    "truncated at 4": rules.TruncatedBPTT(4),
    "uoro": rules.UORO(),
    "rflo, symmetric": rules.RFLO(symmetric=True),
    "rflo, random": rules.RFLO(),
    "reservoir": rules.Frozen(),
}
# Each rule's rate, with the floor for its accuracy or the ceiling for its loss.
DIGITS = {
    "bptt": (0.01, 91.5),
    "rtrl": (0.01, 91.5),
    "truncated at 4": (0.01, 90.1),
    "uoro": (0.003, 84.1),
    "rflo, symmetric": (0.01, 85.3),
    "rflo, random": (0.01, 82.8),
    "reservoir": (0.1, 78.9),
}
ADD = {
    "bptt": (0.01, 0.486),
    "truncated at 10": (0.01, 0.491),
    "truncated at 4": (0.001, 0.602),
    "uoro": (0.003, 0.522),
    "rflo, symmetric": (0.001, 0.579),
    "rflo, random": (0.001, 0.587),
    "reservoir": (0.1, 0.595),
}
LENGTH, UNSCORED, HELD = 40, 10, 2


def add_task(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The target is `0.5 + 0.5 x[t - 3] - 0.25 x[t - 5]`. Each bit and target lasts two steps."""
    bits = rng.integers(2, size=(rows, LENGTH // HELD)).astype(float)
    target = 0.5 + 0.5 * np.roll(bits, 3, axis=1) - 0.25 * np.roll(bits, 5, axis=1)
    x, y = (np.stack([v, 1 - v], axis=-1).repeat(HELD, axis=1) for v in (bits, target))
    y[:, :UNSCORED] = -1
    return x, y


def add_loss(name: str, seed: int) -> float:
    rng = np.random.default_rng(seed)
    run = fnn.fit(
        fnn.Objective(fnn.Sequential([Recurrent(16), Dense(2)]), ignore=-1),
        add_task(rng, 32 * 1000),
        rule=RULES[name],
        optimizer=optax.adam,
        learning_rate=ADD[name][0],
        epochs=1,
        seed=seed,
        validation=add_task(rng, 1000),
    )
    return float(run.history["validation_loss"][-1]) / (LENGTH - UNSCORED)


def by_rows() -> list[Finding]:
    methods = [at_rate(name, rate, RULES[name]) for name, (rate, _) in DIGITS.items()]
    how = {"epochs": 50, "repeats": 1, "seeds": 1, "diagnostics": False}
    found = fnn.compare("digits", rules=methods, model="rnn", hidden=16, **how)
    print(found.table())
    return findings_of(found, {name: value for name, (_, value) in DIGITS.items()}, below=0)


def main() -> None:
    arguments = command_line("recurrent", __doc__, seeds=5)
    seeds, digits = range(arguments.seeds), by_rows()
    add = [
        Finding(f"Add: {name}", [add_loss(name, s) for s in seeds], ceiling, high=ceiling)
        for name, (_, ceiling) in ADD.items()
    ]
    report(arguments, digits + add, dot_plot(digits, "Test accuracy by rows (%)", "floor"))


if __name__ == "__main__":
    main()
