"""Fruit by colour: one-hot codes and the delta rule."""

import random

import jax
import numpy as np
from _lesson import begin, draw_matrix, finish

import functional_nn as fnn
from functional_nn.plots import style

out = begin("one_hot", __doc__)

# 1. Numbering the fruits would put Banana between the others. A one-hot code has no order.
basket = ["Apple", "Banana", "Cherry", "Banana", "Cherry", "Apple"]
fruits, numbers = np.unique(basket, return_inverse=True)
encoded = np.eye(len(fruits), dtype=int)[numbers]
for fruit, code in zip(basket, encoded, strict=True):
    print(f"{fruit:>6} -> {code}")
print("The original takes its order from a set, which changes between runs. This one is sorted.")

# 2. Each colour names one fruit. The layer has a weight from every colour to every fruit.
colours = ["Red", "Yellow", "Red-Yellow"]
x, y = np.eye(3), np.arange(3)
draw = random.Random(1)
start = np.array([[draw.uniform(-1, 1) for _ in fruits] for _ in colours])
model = fnn.linear(3, bias=False)
runs = {}


def train(name: str, objective: fnn.Objective) -> tuple[np.ndarray, np.ndarray]:
    """One example at a time, in order. Gives the weights and each epoch's summed loss."""
    params = ({"w": start.T},)  # The library keeps a row per neuron; the lesson, a row per input.
    run = runs[name] = fnn.fit(
        objective, (x, y), learning_rate=0.1, epochs=500, batch_size=1, shuffle=False, params=params
    )
    return run.params[0]["w"].T, len(x) * run.history["loss"]


# 3. Descending half the squared error is the delta rule: W += 0.1 * outer(x, target - scores).
weights, half_loss = train("delta rule", fnn.Objective(model, fnn.losses.squared_error))
loss = 2 * half_loss
predictions = fruits[np.argmax(x @ weights, axis=1)]
print("\nThe delta rule's sum of squared errors:")
for epoch in (0, 1, 10, 50, 100):
    print(f"  epoch {epoch:>3}: {loss[epoch]:.6g}")
print(f"Each step removes a tenth of an error, so the loss shrinks by {loss[1] / loss[0]:.2f}.")
print("The original prints 3.1254 at epoch 0 and 0.0145 at 100, which its own code does not give.")

# 4. Softmax turns scores into probabilities, and cross-entropy is the loss that suits them.
softmax_weights, softmax_loss = train("softmax", fnn.Objective(model, fnn.losses.cross_entropy))
probabilities = jax.nn.softmax(x @ softmax_weights)
softmax_predictions = fruits[np.argmax(probabilities, axis=1)]
print()
for row, colour in enumerate(colours):
    print(
        f"{colour:>10}: the delta rule says {predictions[row]}; softmax says "
        f"{softmax_predictions[row]}, with probability {probabilities[row].max():.3f}"
    )

figure = style.figure(10, 3.2)
curves, left, right = figure.subplots(1, 3, width_ratios=(1.5, 1, 1))
shown = {"delta rule: squared error": loss, "softmax: cross-entropy": softmax_loss}
for index, (label, values) in enumerate(shown.items()):
    curves.semilogy(values[:101], label=label, markevery=20, **style.look(index)._asdict())
curves.set(xlabel="epoch", ylabel="loss, summed over the epoch")
curves.legend(frameon=False, fontsize="small", loc="lower left")
style.tidy(curves)
draw_matrix(left, weights, "Delta rule: final scores", colours, fruits.tolist())
draw_matrix(right, probabilities, "Softmax: final probabilities", colours, fruits.tolist())
style.save(figure, out / "learning.png")
fnn.watch(runs, (x, y), class_names=fruits).save(out / "learning.html")

finish(
    out,
    encoded=encoded,
    start=start,
    loss=loss,
    weights=weights,
    predictions=predictions,
    softmax={
        "loss": softmax_loss,
        "probabilities": probabilities,
        "predictions": softmax_predictions,
    },
)
