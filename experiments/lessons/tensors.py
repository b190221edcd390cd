"""From a number to a layer, and why layers need activations."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
from _lesson import begin, draw_matrix, finish

import functional_nn as fnn
from functional_nn.plots import style

out = begin("tensors", __doc__)

# 1. A tensor is an array of numbers. Its rank is how many indices pick one out.
scalar = np.array(5)
vector = np.array([1, 2, 3, 4])
matrix = np.array([[1, 2, 3], [4, 5, 6]])
pages = np.array([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
tensors = [scalar, vector, matrix, pages]
for tensor in tensors:
    print(f"Rank {tensor.ndim}, shape {tensor.shape}: {tensor.tolist()}")

figure = style.figure(8.5, 2)
cells = [scalar, vector, matrix, *pages]
titles = ["rank 0", "rank 1", "rank 2", "rank 3, page 1", "rank 3, page 2"]
widths = [np.atleast_2d(each).shape[1] for each in cells]
axes = figure.subplots(1, 5, width_ratios=widths, gridspec_kw={"wspace": 0.2})
for ax, each, title in zip(axes, cells, titles, strict=True):
    draw_matrix(ax, each, title)
    ax.set_anchor("N")
style.save(figure, out / "ranks.png")

# 2. A neuron is a dot product and a bias. A layer is a matrix with a row for each neuron.
x = jnp.array([2.0, 3.0, 1.0])
w = np.array([[0.5, -1.2, 1.0], [-1.0, 2.0, 0.5], [1.5, 1.2, -0.5]])
b = np.array([2.0, 0.5, -1.0])
neuron = w[0] @ x + b[0]
layer = fnn.linear(3).apply(({"w": w, "b": b},), x)
print(f"\nOne neuron: {w[0]} . {x} + {b[0]} = {neuron:.4g}")
print(f"A layer of three: {layer}. After ReLU: {jax.nn.relu(layer)}")
misprint = np.array([0.4, 4.0, -1.9])
print(f"The original prints {misprint} instead; ReLU of that is {jax.nn.relu(misprint)}.")

# 3. With nothing between them, two layers are one: V (W x + b) + c = (V W) x + (V b + c).
stack = fnn.Sequential([fnn.models.Dense(3), fnn.models.Dense(2)])
v, c = np.array([[1.0, -1.0, 2.0], [0.5, 0.0, -1.0]]), np.array([1.0, -2.0])
stacked = stack.apply(({"w": w, "b": b}, {"w": v, "b": c}), x)
collapsed = fnn.linear(2).apply(({"w": v @ w, "b": v @ b + c},), x)
print(f"\nTwo linear layers give {stacked}. So does the one matrix\n{v @ w}\nnamely {collapsed}.")

# 4. A smart light is on when it is dark and something moves, but never at bedtime.
# No weighted sum is 1 in that case and 0 in the other seven. A ReLU after the sum can be.
cases = np.array(list(itertools.product((0, 1), repeat=3)))
dark, motion, bedtime = cases.T
light = (dark & motion & ~bedtime).astype(float)
models = {"affine": fnn.linear(1), "with ReLU": fnn.Sequential([fnn.linear(1), jax.nn.relu])}
start = {"w": np.zeros((1, 3)), "b": np.array([0.5])}  # Above 0, where a ReLU has a slope.

print("\nThe smart light's sum of squared errors:")
brightness, light_errors = {}, {}
for name, model in models.items():
    objective = fnn.Objective(model, fnn.losses.squared_error)
    params = (start, ())[: len(model.layers)]
    run = fnn.fit(objective, (cases, light), learning_rate=0.2, epochs=2000, params=params)
    brightness[name] = np.ravel(objective.scores(run.params, cases))
    light_errors[name] = np.sum((brightness[name] - light) ** 2)
    print(f"  {name}: {light_errors[name]:.4f}")
light_separable = fnn.geometry.separate(cases, light).separable
print(f"Can a plane separate on from off? {light_separable}, so accuracy would show no gap.")

figure = style.figure(7.5, 3.4)
ax = figure.subplots()
places = np.arange(len(cases))
ax.plot(places, light, "_", color=style.INK, markersize=36, label="wanted", zorder=3)
for index, (name, values) in enumerate(brightness.items()):
    color, marker, _ = style.look(index)
    label = f"{name}: squared error {light_errors[name]:.2f}"
    ax.plot(places + 0.24 * index - 0.12, values, marker, color=color, label=label, zorder=4)
words = np.where(cases, ["dark", "motion", "bedtime"], ["bright", "still", "awake"])
ax.set_xticks(places, ["\n".join(case) for case in words])
ax.set(ylabel="the light", xlim=(-0.5, len(cases) - 0.5))
style.tidy(ax)
figure.legend(loc="outside upper center", ncols=3, frameon=False, markerscale=0.8)
style.save(figure, out / "light.png")

# 5. XOR is harder: no plane separates it, so it needs a hidden layer as well as an activation.
corners, differ = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
xor_separable = fnn.geometry.separate(corners, differ).separable
network = fnn.Objective(fnn.mlp(4, 1), fnn.losses.logistic)
run = fnn.fit(network, (corners, differ), optimizer=optax.adam, learning_rate=0.05, epochs=500)
xor = network.predict(run.params, corners)
print(f"\nCan a plane separate XOR? {xor_separable}. With a hidden layer, {differ} becomes {xor}.")
figure = fnn.plots.classifier(
    network, run.params, corners, differ, figure=style.figure(), class_names=["same", "different"]
)
style.save(figure, out / "xor.png")
player = fnn.watch({"a hidden layer": run}, (corners, differ), class_names=["same", "different"])
player.save(out / "xor.html")

finish(
    out,
    ranks=[tensor.ndim for tensor in tensors],
    neuron=neuron,
    layer=layer,
    relu=jax.nn.relu(layer),
    stacked=stacked,
    collapsed=collapsed,
    light={"squared_error": light_errors, "separable": light_separable},
    xor={"separable": xor_separable, "predictions": xor},
)
