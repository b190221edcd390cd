"""Yin-Yang (Kriener, Göltz and Petrovici, 2022): its published baselines, and spiking rules.

The baselines follow its repository: ReLU, Adam at a rate of 0.01, batches of 20, 300 epochs, and
the inputs as they are. The spiking network is `--model snn`, with each rule at its own best rate.
"""

import jax

import functional_nn as fnn

from .references import findings_of
from .study import Finding, command_line, dot_plot, report

# PyTorch's default: uniform within 1 / sqrt(inputs).
START = jax.nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class Dense(fnn.models.Dense):
    """With biases that start as PyTorch's do. At 0, all hidden planes would meet in one corner."""

    def init(self, key: jax.Array, x: jax.Array) -> dict[str, jax.Array]:
        keys, limit = jax.random.split(key), x.shape[-1] ** -0.5
        b = jax.random.uniform(keys[1], (self.width,), minval=-limit, maxval=limit)
        return super().init(keys[0], x) | {"b": b}


def network(*widths: int) -> fnn.Sequential:
    layers = [layer for w in widths for layer in (Dense(w, initializer=START), jax.nn.relu)]
    return fnn.Sequential(layers[:-1])


# The model, the rule, and the published mean and standard deviation of the test accuracy (%).
BASELINES = {
    "4-30-3": (network(30, 3), "backprop", 97.6, 1.5),
    "4-30-3, lower layer frozen": (network(30, 3), "frozen", 85.5, 5.8),
    "no hidden layer": (network(3), "backprop", 63.8, 1.0),
}
SPIKING = ["backprop", "e-prop-symmetric", "e-prop", "truncated-bptt", "frozen"]


def baselines(seeds: int) -> list[Finding]:
    methods = [fnn.Method(n, rule=rule, model=model) for n, (model, rule, *_) in BASELINES.items()]
    how = {"learning_rates": [0.01], "epochs": 300, "batch_size": 20, "standardise": False}
    found = fnn.compare(
        "yin-yang", rules=methods, optimizers="adam", seeds=seeds, diagnostics=False, **how
    )
    print(found.table())
    return [
        findings_of(found, {name: mean}, below=spread, above=spread)[0]
        for name, (*_, mean, spread) in BASELINES.items()
    ]


def spiking(seeds: int) -> list[Finding]:
    found = fnn.compare(
        "yin-yang",
        rules={f"64 LIF neurons, {name}": name for name in SPIKING},
        model="snn",
        learning_rates=[0.003, 0.01, 0.03],
        schedule="cosine",
        epochs=30,
        batch_size=50,
        repeats=1,
        seeds=seeds,
        diagnostics=False,
    )
    print(found.table())
    return findings_of(found, dict.fromkeys(result.name for result in found.results), below=0)


def main() -> None:
    arguments = command_line("yin_yang", __doc__, seeds=20, spiking_seeds=5)
    findings = baselines(arguments.seeds) + spiking(arguments.spiking_seeds)
    report(arguments, findings, dot_plot(findings, "Test accuracy (%)", "published"))


if __name__ == "__main__":
    main()
