"""One sigmoid neuron judges loans, and learns nothing until its inputs are standardised."""

from typing import Any

import jax
import numpy as np
from _lesson import begin, finish

import functional_nn as fnn
from functional_nn.plots import style

out = begin("loan", __doc__)

# 1. Four past borrowers, and one applicant.
columns = ["age", "income", "loan", "credit score"]
borrowers = np.array(
    [
        [25.0, 50000, 8000, 700],
        [40, 30000, 15000, 600],
        [30, 60000, 7000, 750],
        [50, 25000, 20000, 580],
    ]
)
repays = np.array([1, 0, 1, 0])
applicant = np.array([35.0, 45000, 10000, 720])

# 2. The neuron says p = sigmoid(w . x). Descending (y - p)^2 / 2 gives the lesson's rule:
# w += rate * (y - p) * p * (1 - p) * x. The factor p * (1 - p) is the sigmoid's slope.
neuron = fnn.Objective(fnn.linear(1, bias=False), fnn.losses.sigmoid_squared_error)
start = np.full(len(columns), 0.01)


def train(name: str, x: np.ndarray, asked: np.ndarray, rate: float) -> dict[str, Any]:
    run = fnn.fit(
        neuron,
        (x, repays),
        learning_rate=rate,
        epochs=1000,
        batch_size=1,
        shuffle=False,
        params=({"w": start[None]},),
        observe=lambda now: {"weights": now.params[0]["w"][0]},
    )
    player = fnn.watch({f"{name} columns": run}, (x, repays), class_names=["defaults", "repays"])
    player.save(out / f"{name}.html")
    weights = run.history["weights"]
    probabilities = np.asarray(jax.nn.sigmoid(weights @ asked))
    return {
        "errors": 2 * len(x) * run.history["loss"],
        "first_sums": x @ start,
        "weights_by_epoch": weights,
        "probability_by_epoch": probabilities,
        "weights": weights[-1],
        "probability": probabilities[-1],
    }


def progress(result: dict[str, Any]) -> str:
    """A Markdown table of each epoch's error, and the weights and prediction at its end."""
    header = ["epoch", "error", *columns, "applicant repays"]
    lines = [header, ["---:"] * len(header)]
    for epoch in (*range(0, 1000, 100), 999):
        weights, chance = result["weights_by_epoch"][epoch], result["probability_by_epoch"][epoch]
        lines.append(
            [str(epoch), *(f"{n:.6f}" for n in (result["errors"][epoch], *weights, chance))]
        )
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def report(result: dict[str, Any]) -> None:
    first = jax.nn.sigmoid(result["first_sums"])
    print(f"  The first sums are {result['first_sums']}, where the slope is {first * (1 - first)}.")
    print(f"  The error goes from {result['errors'][0]:.6f} to {result['errors'][-1]:.6f}.")
    print(f"  The weights end at {result['weights']}.")
    print(f"  The applicant repays with probability {result['probability']:.6f}.")


# 3. In raw units the sums are in the hundreds. The sigmoid is flat there, so no weight moves.
raw = train("raw", borrowers, applicant, rate=1e-5)
print("Raw columns:")
report(raw)
print("The original prints this too, but then describes a falling error and a prediction of 0.89.")

# 4. With each column at mean 0 and deviation 1, the sums start where the sigmoid is steepest.
scaling = fnn.data.Scaling.fit(borrowers, np.ones(len(columns), bool))
standardised = train("standardised", scaling.apply(borrowers), scaling.apply(applicant), rate=0.1)
print("\nStandardised columns:")
report(standardised)
print("This is what the original describes. It rounds e to 2.718, which moves the sixth digit.")

results = {"raw": raw, "standardised": standardised}
tables = [f"## {name.capitalize()} columns\n\n{progress(each)}" for name, each in results.items()]
(out / "progress.md").write_text("\n".join(tables))

figure = style.figure(10, 3.4)
sigmoid, curves = figure.subplots(1, 2, width_ratios=(1.4, 1))
sums = np.sinh(np.linspace(-7.6, 7.6, 600))
p = jax.nn.sigmoid(sums)
sigmoid.plot(sums, p, color=style.INK, label="sigmoid")
sigmoid.plot(sums, p * (1 - p), color=style.MUTED, linestyle=":", label="its slope")
for index, (name, result) in enumerate(results.items()):
    color, marker, linestyle = style.look(index)
    first = result["first_sums"]
    sigmoid.plot(first, jax.nn.sigmoid(first), marker, color=color, label=f"{name} borrowers")
    curves.semilogy(result["errors"], color=color, linestyle=linestyle, label=name)
sigmoid.set_xscale("symlog", linthresh=10, linscale=2)
sigmoid.xaxis.set_major_formatter("{x:g}")
sigmoid.set(xlabel="weighted sum at the start (logarithmic beyond ±10)", ylabel="output")
curves.set(xlabel="epoch", ylabel="sum of squared errors")
for ax, place in ((sigmoid, "upper left"), (curves, "center right")):
    ax.legend(frameon=False, fontsize="small", loc=place)
    style.tidy(ax)
style.save(figure, out / "saturation.png")

finish(out, **results)
