"""Seeing where a model is cut, and choosing otherwise."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import functional_nn as fnn
from functional_nn import rules
from functional_nn.models import Dense, Dropout, Functions, LayerNorm, Residual, WithCuts, cut
from tests.rules.support import assert_close, blobs, problem, random_like, state_shapes, update
from tests.rules.zoo import MODELS, draw


def paths(model, x=None):
    x = blobs().x if x is None else x
    params = jax.eval_shape(model.init, jax.random.key(0), x[0])
    return [block.paths for block in rules.blocks(fnn.Objective(model), params, x)]


PARTS = {
    "dense": Dense(4),
    "residual": Residual([LayerNorm(), Dense(3), jnp.tanh, Dense(4)]),
    "tanh": jnp.tanh,
    "dropout": Dropout(0.1),
    "turned": lambda h: h.reshape(2, 2).T.ravel(),
}


@settings(max_examples=15)
@given(st.lists(st.sampled_from(sorted(PARTS)), max_size=5), st.sampled_from([1, 2, 3, 4]))
def test_a_chain_has_a_block_for_each_part_with_weights_whatever_the_rows(names, rows):
    model = fnn.Sequential([*map(PARTS.get, names), Dense(3)])
    weighted = [str(place) for place, name in enumerate([*names, "dense"]) if name[0] in "dr"]
    weighted = [place for place in weighted if [*names, "dense"][int(place)] != "dropout"]
    found = paths(model, blobs(rows).x)
    assert [{path[0] for path in block} for block in found] == [{place} for place in weighted]


def test_chosen_cuts_and_marks_give_the_same_coarser_blocks(float64):
    layers = [Dense(4), jnp.tanh, Dense(4), jnp.tanh, jnp.positive, Dense(4), jnp.tanh, Dense(3)]
    marked = fnn.Sequential([*layers[:4], cut, *layers[5:]])
    chosen = WithCuts(fnn.Sequential(layers), before=[2])
    wanted = [["0/w", "0/b", "2/w", "2/b"], ["5/w", "5/b", "7/w", "7/b"]]
    assert paths(marked) == paths(chosen) == wanted

    objective, params, batch = whole = problem(chosen)
    state = random_like(state_shapes(rule := rules.DirectFeedback(), *whole))
    error = jax.nn.softmax(objective.scores(params, batch.x)) - np.eye(3)[batch.y]
    below = fnn.Objective(fnn.Sequential(layers[:4]))
    by_hand = jax.grad(lambda w: batch.mean((below.scores(w, batch.x) * (error @ state[5])).sum(1)))
    for model in (chosen, marked):
        found = update(rule, fnn.Objective(model), params, batch, state)
        assert_close(found[:4], by_hand(params[:4]))


def test_a_mask_bypasses_a_cut_and_a_mark_lets_a_float_of_the_input_do_so():
    def model(mask, mark=jnp.positive):
        def apply(params, x):
            return (mark(jnp.tanh(x @ params["a"])) * mask(x)) @ params["b"] * mask(x)

        return Functions(draw(a=(4, 4), b=(4, 4)), apply)

    assert paths(model(lambda x: (x > 0).astype(float))) == [["a"], ["b"]]
    assert paths(model(jnp.abs)) == [["a", "b"]]
    assert paths(model(jnp.abs, cut)) == [["a"], ["b"]]


def test_a_mark_cuts_a_loop_whose_steps_share_their_weights():
    def apply(params, x):
        return jax.lax.fori_loop(0, 3, lambda _, h: cut(jnp.tanh(params["w"] @ h)), x)

    assert paths(Functions(draw(w=(4, 4)), apply)) == [["w"]] * 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: [Dense(4), Residual([Dense(4), cut, Dense(4)]), Dense(3)],
            "mark number 1 is no cut",
        ),
        (lambda: WithCuts(fnn.mlp(4, 3), [2]), "has blocks 0 to 1"),
        (lambda: WithCuts(fnn.mlp(4, 3), []), "before lists"),
        (lambda: WithCuts(fnn.mlp(4, 3), [0]), "at least 1"),
    ],
)
def test_a_cut_that_cannot_be_is_refused(make, message):
    with pytest.raises(fnn.InputError, match=message):
        paths(fnn.Sequential(made) if isinstance(made := make(), list) else made)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        (
            "linen transformer",
            "params/MultiHeadDotProductAttention_0/query/kernel (4, 2, 2) product",
        ),
        ("linen transformer", "params/MultiHeadDotProductAttention_0/query/bias (2, 2)"),
        ("equinox", "1 (2, 3, 3) params/layers/2/weight (2, 2, 2, 2) convolution"),
        ("linen gru", "params/GRUCell_0/hr/kernel (2, 2) product, at each of 3 steps"),
    ],
)
def test_the_summary_gives_each_parameters_block_path_shape_and_use(name, line):
    model, shape = MODELS[name]
    lines = fnn.summary(model, np.ones((5, *shape))).splitlines()
    assert line in [" ".join(each.split()) for each in lines]
