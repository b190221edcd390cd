"""The weighted voting machine: a winner-take-all perceptron."""

import numpy as np
from _lesson import begin, draw_matrix, finish

import functional_nn as fnn
from functional_nn.plots import style

out = begin("sentiment", __doc__)

# 1. Each word casts a weighted vote for each mood. The most votes win, and the first wins a tie.
words, moods = ["great", "okay", "bad"], ["positive", "neutral", "negative"]
x, y = np.eye(3), np.arange(3)
machine = fnn.Objective(fnn.linear(3, bias=False))
runs = {}


# 2. A wrong answer moves 0.1 of that word's vote from the winner to the right mood:
# W += 0.1 * outer(x, target - prediction). A right answer changes nothing.
def train(name: str, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives the final votes, a row per word, and each epoch's sum of |target - prediction|."""
    run = runs[name] = fnn.fit(
        machine,
        (x, y),
        rule=fnn.rules.Perceptron(),
        learning_rate=0.1,
        epochs=300,
        batch_size=1,
        shuffle=False,
        params=({"w": start.T},),
    )
    # A wrong one-hot answer differs from its target in two places.
    return run.params[0]["w"].T, 2 * run.history["updates"]


# 3. The original starts from weights that are already right, so it shows no learning.
right_start = np.array([[0.2, 0.1, -0.3], [0.0, 0.5, -0.1], [-0.4, -0.2, 0.6]])
weights, errors = train("the original's start", right_start)
moved = np.abs(weights - right_start).max()
print(f"From the original's start: {errors.sum()} errors, and the weights move by {moved:.4f}.")

# 4. From a start that gets every word wrong, the votes shift until each winner is right.
wrong_start = np.array([[-0.31, 0.12, 0.23], [0.54, 0.0, -0.1], [0.65, -0.2, -0.42]])
learned, errors_from_wrong_start = train("a wrong start", wrong_start)
predictions = [moods[mood] for mood in machine.predict(({"w": learned.T},), x)]
print(f"From a wrong start, the errors begin {errors_from_wrong_start[:10]}.")
print(f"The votes end at\n{learned}")
for word, mood in zip(words, predictions, strict=True):
    print(f"{word:>5} -> {mood}")

figure = style.figure(10, 3.2)
curves, before, after = figure.subplots(1, 3, width_ratios=(1.5, 1, 1))
shown = {"the original's start": errors, "a wrong start": errors_from_wrong_start}
for index, (label, values) in enumerate(shown.items()):
    curves.plot(values[:11], label=label, **style.look(index)._asdict())
curves.set(xlabel="epoch", ylabel="errors")
curves.legend(frameon=False, fontsize="small", loc="upper right")
style.tidy(curves)
draw_matrix(before, wrong_start, "Votes at the wrong start", words, moods)
draw_matrix(after, learned, "Votes after learning", words, moods)
style.save(figure, out / "votes.png")
fnn.watch(runs, (x, y), class_names=moods).save(out / "votes.html")

finish(
    out,
    errors=errors,
    weights=weights,
    errors_from_wrong_start=errors_from_wrong_start,
    weights_from_wrong_start=learned,
    predictions=predictions,
)
