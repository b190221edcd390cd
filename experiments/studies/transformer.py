"""Every rule that can train a small Flax transformer, tuned and ranked on MNIST-1D.

The model reads windows of 8 steps at a stride of 2, at a width of 32, through two pre-norm blocks
and a mean. Each rule chooses its rate on a fifth of the training rows, and is then trained on all
of them and scored on the test set.
"""

import jax
from flax import linen

import functional_nn as fnn
from functional_nn.comparison.catalogue import SUITED

from .references import report_ranking
from .study import command_line

WIDTH = 32


class Transformer(linen.Module):
    @linen.compact
    def __call__(self, signals: jax.Array) -> jax.Array:
        windows = jax.numpy.stack([signals[:, i : i + 33 : 2, 0] for i in range(8)], axis=-1)
        x = linen.Dense(WIDTH)(windows)
        x += self.param("positions", linen.initializers.normal(0.02), x.shape[1:])
        for _ in range(2):
            x += linen.MultiHeadDotProductAttention(num_heads=2)(linen.LayerNorm()(x))
            hidden = linen.relu(linen.Dense(2 * WIDTH)(linen.LayerNorm()(x)))
            x += linen.Dense(WIDTH)(hidden)
        return linen.Dense(10)(linen.LayerNorm()(x).mean(axis=1))


MODEL = fnn.models.from_linen(Transformer())


def able_rules() -> list[str]:
    """Those of the rules for networks that accept the model. The others say why not."""
    batch = fnn.Batch(jax.numpy.ones((2, 40, 1)), jax.numpy.arange(2), jax.numpy.ones(2))
    able = []
    for method in SUITED["network"]:
        try:
            jax.eval_shape(lambda m=method: fnn.start(fnn.Objective(MODEL), batch, rule=m.rule))
        except fnn.InputError as refusal:
            print(str(refusal).partition("\n")[0])
        else:
            able.append(method.name)
    return able


def main() -> None:
    arguments = command_line("transformer", __doc__, epochs=10, seeds=3)
    found = fnn.compare(
        "mnist1d",
        rules=able_rules(),
        model=MODEL,
        learning_rates=[0.00025, 0.001, 0.004, 0.016, 0.064],
        schedule="cosine",
        epochs=arguments.epochs,
        batch_size=32,
        repeats=1,
        seeds=arguments.seeds,
        diagnostics=False,
        out=arguments.out / "comparison",
    )
    report_ranking(arguments, found)


if __name__ == "__main__":
    main()
