import base64
import json

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC

import functional_nn as fnn
from functional_nn.playground.presets import PRESETS
from functional_nn.playground.session import Session


def weights_of(session, rule=None):
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(session.model(rule).params)])


def repeated(script):
    names = {}
    exec(compile(script, "repeat_run.py", "exec"), names)
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(names["state"].params)])


def frame_of(points):
    return pd.DataFrame(points.x, columns=points.encoding.features)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_has_every_class_to_train_on(name):
    points = PRESETS[name]()
    assert set(points.y[points.training]) == set(range(len(points.classes)))
    assert np.isfinite(points.x).all()


def test_a_typed_neuron_gives_its_equation_and_its_mistakes(opened):
    _, ask = opened("and")
    right = ask("wire", weights=[1, 1], threshold=1.5)
    assert right["neuron"]["equation"] == "The answer is 1 where 1 * x1 + 1 * x2 >= 1.5"
    assert right["player"]["tallies"][0][0] == "training: 0 of 4 wrong"
    # A point on the line is of the second class.
    on_the_line = ask("wire", weights=[1, 1], threshold=1)
    assert [tally[0] for tally in on_the_line["player"]["tallies"]] == [
        "training: 2 of 4 wrong"
    ] * 3


def test_xor_can_be_wired_by_hand_with_two_hidden_neurons(opened):
    _, ask = opened("xor", "backprop", hidden=2)
    for neuron, weights, threshold in (
        ([0, 0], [9, 9], 4),
        ([0, 1], [9, 9], 14),
        ([1, 0], [1, -1], 1),
    ):
        ask("look", neuron=neuron)
        shown = ask("wire", weights=weights, threshold=threshold)
    assert shown["player"]["tallies"][0][0] == "training: 0 of 4 wrong"
    # The first neuron is OR, so it is off only in the corner at the bottom left.
    picture = np.frombuffer(base64.b64decode(shown["responses"]["pictures"][0][0]), np.int8)
    assert np.sign(picture.reshape(18, 24)[::17, ::23]).tolist() == [[1, 1], [-1, 1]]


def test_weights_are_typed_in_the_table_s_units(opened):
    session, ask = opened("loan", "perceptron")
    shown = ask("wire", weights=[0, 0, 0, 1], threshold=650)
    assert shown["neuron"]["equation"] == "The answer is repays where 1 * credit score >= 650"
    rows = frame_of(session.race.points).assign(**{"credit score": [649, 651, 100, 800]})
    assert session.model().predict(rows).tolist() == ["defaults", "repays"] * 2


def test_the_largest_margin_is_a_support_vector_machine_s(opened):
    session, ask = opened("dichotomizer")
    shown, points = ask("separate"), session.race.points
    machine = SVC(kernel="linear", C=1e6, tol=1e-8).fit(points.x, points.y)
    plane = np.append(machine.coef_, -machine.intercept_) / np.linalg.norm(machine.coef_)
    assert [*shown["neuron"]["weights"], shown["neuron"]["threshold"]] == pytest.approx(plane, 1e-4)
    assert set(machine.support_) <= set(shown["proof"]["rows"])


def test_xor_gets_the_proof_that_no_plane_separates_it(opened):
    proof = opened("xor")[1]("separate")["proof"]
    assert proof["meeting"] == pytest.approx([0.5, 0.5])
    assert "0.5 x[0] + 0.5 x[3] and 0.5 x[1] + 0.5 x[2] are the same point" in proof["words"]


def test_each_step_is_the_perceptron_s_by_hand_and_is_written_out(opened):
    session, ask = opened("and", "perceptron")
    ask("wire", weights=[-1, 0.5], threshold=0.25)
    ask("rate", racer=0, rate=0.5)
    points, w, seen = session.race.points, np.array([-1, 0.5, -0.25]), []
    for _ in range(8):
        shown = ask("advance", steps=1)
        seen.append(row := shown["player"]["runs"][1]["causes"][0])
        x, sign, before = np.append(points.x[row], 1), 2 * points.y[row] - 1, w
        w = w + 0.5 * sign * x * (sign * (w @ x) <= 0)
        assert weights_of(session).tolist() == [w[2], *w[:2]]
        for (_, line), old, new in zip(shown["updates"][0]["lines"], before, w, strict=True):
            written, result = line.replace("\N{MULTIPLICATION SIGN}", "*").split(" = ")
            assert (float(written.split()[0]), eval(written), float(result)) == (old, new, new)
    assert sorted(seen[:4]) == sorted(seen[4:]) == [0, 1, 2, 3]


def test_rewinding_and_going_on_in_other_chunks_gives_the_same_run(opened):
    session, ask = opened("blobs")
    first = weights_of(session, "logistic")
    assert np.array_equal(first, weights_of(session, "perceptron"))
    ask("advance", steps=300)
    end = weights_of(session, "logistic")
    assert ask("rewind", moment=0)["step"] == 0
    assert np.array_equal(weights_of(session, "logistic"), first)
    for steps in (1, 170, 129):
        shown = ask("advance", steps=steps)
    assert (shown["step"], shown["moments"]) == (300, 4)
    assert np.array_equal(weights_of(session, "logistic"), end)


def test_the_errors_are_those_of_the_saved_model_and_no_held_out_row_trains(opened, tmp_path):
    session, ask = opened("blobs")
    shown, points = ask("advance", steps=9), session.race.points
    (path := tmp_path / "m").write_bytes(base64.b64decode(ask("download", what="model")["content"]))
    wrong = fnn.load(path).predict(frame_of(points)) != points.y
    assert shown["player"]["tallies"][1] == [
        f"training: {wrong[~points.is_held_out].sum()} of 120 wrong",
        f"held out: {wrong[points.is_held_out].sum()} of 40 wrong",
    ]
    ask("advance", steps=500)
    end, row = weights_of(session, "logistic"), int(points.is_held_out.argmax())
    ask("rewind", moment=0)
    ask("place", row=row, x=[2, -1], label=1 - int(points.y[row]), is_held_out=True)
    ask("advance", steps=509)
    assert np.array_equal(weights_of(session, "logistic"), end)


def test_edits_the_rate_and_freezing_compile_nothing(opened, caplog):
    _, ask = opened("moons", "backprop", hidden=2)
    ask("advance", steps=2)
    with jax.log_compiles():
        ask("place", row=3, x=[0.5, 0.5], label=1)
        ask("place", x=[0, 0], label=0)
        ask("remove", row=7)
        ask("rate", racer=0, rate=0.7)
        ask("freeze", layer=0, is_frozen=True)
        ask("advance", steps=1000)
        ask("wire", weights=[1, 2], threshold=0)
        assert ask("advance", steps=1)["step"] == 1
    assert [record for record in caplog.records if "Compiling" in record.message] == []


def halved(key, objective, params, batch):
    return jax.tree.map(lambda grad: grad / 2, jax.grad(objective.value)(params, batch))


@pytest.mark.parametrize(
    "rule", [{"mine": halved}, pytest.param("node-perturbation", marks=pytest.mark.slow)]
)
def test_the_script_repeats_a_run_with_every_change_on_the_way(opened, rule):
    session, ask = opened("moons", rule, hidden=2, optimizer="adam", batch_size=7, seed=3)
    ask("wire", weights=[1, -2], threshold=0.3)
    changes = [
        ("place", {"row": 3, "x": [0.5, 0.5], "label": 1}),
        ("rate", {"racer": 0, "rate": 0.03}),
        ("place", {"x": [0, 0], "label": 0}),
        ("rewind", {"moment": 2}),
        ("remove", {"row": int(session.race.points.training[5])}),
        ("freeze", {"layer": 0, "is_frozen": True}),
    ]
    for do, request in changes:
        ask("advance", steps=11)
        ask(do, **request)
    before = session.model().params
    ask("advance", steps=20)
    after = session.model().params
    assert [np.array_equal(before[k]["w"], after[k]["w"]) for k in (0, 2)] == [True, False]
    assert repeated(session.script()) == pytest.approx(weights_of(session), abs=1e-4)


def test_an_uploaded_regression_trains_in_its_own_units(opened):
    session, ask = opened("and", "perceptron")
    x = np.random.default_rng(0).normal(50, 9, size=(80, 2)).round(1)
    lines = [f"{3 * a - b + 1000 + k % 3:.1f};{a};{b}" for k, (a, b) in enumerate(x)]
    content = base64.b64encode("\n".join(["Price;<b>a;b", *lines]).encode()).decode()
    assert (
        ask("upload", name="../prices.csv", content=content, target="price")["table"]
        == "prices.csv"
    )
    shown = ask("advance", steps=1000)
    assert float(shown["player"]["tallies"][1][1].split()[-1]) < 1.5
    assert repeated(session.script()) == pytest.approx(weights_of(session), abs=1e-4)
    wired = ask("wire", weights=[3, -1], threshold=-1001)
    assert wired["neuron"]["equation"] == "Price = 3 * <b>a - 1 * b + 1001"
    assert float(wired["player"]["tallies"][0][0].split()[-1]) < 1


def test_the_rows_of_one_group_are_held_out_together():
    who = np.repeat(np.arange(12), 5)
    x = np.column_stack([who, np.random.default_rng(0).normal(size=60)])
    points = Session((x, who % 2), "perceptron", {"groups": who, "keep": "x1"}).race.points
    held, trained = (set(points.x[points.is_held_out == side, 0]) for side in (True, False))
    assert held
    assert held.isdisjoint(trained)


def test_in_four_dimensions_rows_are_drawn_at_their_distance_from_the_plane(opened):
    session, ask = opened("loan", "perceptron")
    view = ask("wire", weights=[1, 0.001, 0, -0.1], threshold=9)["player"]["views"][0]

    def unpacked(text, dtype):
        return np.frombuffer(base64.b64decode(text), dtype)

    *normal, offset, scale = unpacked(view["drawings"][0]["lines"], "f4")
    rest = unpacked(view["positions"], "i2").reshape(-1, 2) - [2000, 1500]
    drawn = (rest @ normal + unpacked(view["drawings"][0]["shifts"], "i2") - offset) / scale
    x, weights = session.race.points.x, np.array([1, 0.001, 0, -0.1])
    assert drawn == pytest.approx((x @ weights - 9) / np.linalg.norm(weights * x.std(0)), abs=0.01)


def test_a_run_that_diverges_says_so_and_gives_no_model(opened):
    _, ask = opened("blobs", "delta")
    ask("rate", racer=0, rate=1000)
    ask("advance", steps=200)
    assert ask("advance", steps=1)["player"]["tallies"][1][0] == "diverged"
    with pytest.raises(fnn.InputError, match="diverged"):
        ask("download", what="model")


def test_a_long_run_keeps_its_start_and_its_last_steps_in_bounded_memory(opened):
    _, ask = opened("and", "perceptron")
    for _ in range(230):
        shown = ask("advance", steps=1)
    assert shown["moments"] == 200
    assert [ask("rewind", moment=moment)["step"] for moment in (0, 150, 199)] == [0, 181, 230]


def test_a_rule_keeps_its_rate_when_another_leaves(opened):
    _, ask = opened("and")
    ask("rate", racer=0, rate=5)
    assert ask("configure", settings={"rules": ["logistic"]})["rates"] == [0.1]


def test_a_frozen_layer_s_running_mean_stands_still_too(opened):
    session, ask = opened("and", "averaged-perceptron")
    ask("advance", steps=10)
    before = weights_of(session)
    ask("freeze", layer=0, is_frozen=True)
    ask("advance", steps=200)
    assert np.array_equal(weights_of(session), before)


def test_edits_are_still_there_after_a_look_at_another_table(opened):
    _, ask = opened("and")
    ask("place", x=[0.5, 0.5], label=1)
    ask("open", table="xor")
    assert ask("open", table="and")["player"]["places"][-1] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"do": "fly"}, "'fly'"),
        ({"do": "advance", "steps": 10**9}, "steps: .* 1000"),
        ({"do": "rate", "racer": 0, "rate": float("nan")}, "rate"),
        ({"do": "rate", "racer": 3, "rate": 1}, "no rule 3"),
        ({"do": "open", "table": "README.md"}, "README.md"),
        ({"do": "open", "table": "and", "against_rest": 0}, "three or more"),
        ({"do": "place", "x": [0, 0], "label": 2}, "classes are numbered"),
        ({"do": "place", "x": [0, 3], "label": 0}, "x2 lies between -0.19"),
        ({"do": "remove", "row": 4}, "0 to 3"),
        ({"do": "wire", "weights": [1], "threshold": 0}, "2 weights"),
        ({"do": "look", "neuron": [0, 1]}, "no neuron 1"),
        ({"do": "configure", "settings": {"hidden": [33]}}, "hidden: .* 32"),
        ({"do": "configure", "settings": {"rules": ["hebb"] * 5}}, "rules: .* 4"),
        ({"do": "configure", "settings": {"rules": ["drtp"]}}, "drtp"),
        ({"do": "upload", "name": "t.csv", "content": ""}, "^t.csv is empty"),
    ],
)
def test_a_bad_request_names_its_fault_and_changes_nothing(opened, asked, message):
    _, ask = opened("and")
    before = ask("advance", steps=3)
    with pytest.raises(fnn.InputError, match=message):
        ask(**asked)
    assert ask("look") == before


SMALL = st.integers(0, 5)
PAIR = st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2)
PLACE = st.lists(st.floats(-0.3, 1.3), min_size=2, max_size=2)
FIELDS = {
    "advance": {"steps": SMALL},
    "rewind": {"moment": SMALL},
    "place": {"row": st.none() | SMALL, "x": PLACE, "label": SMALL, "is_held_out": st.booleans()},
    "remove": {"row": SMALL},
    "wire": {"weights": PAIR, "threshold": st.floats(-1e30, 1e30)},
    "rate": {"racer": SMALL, "rate": st.floats(0, 1000)},
    "freeze": {"layer": SMALL, "is_frozen": st.booleans()},
    "separate": {},
}
REQUESTS = st.one_of(st.fixed_dictionaries({"do": st.just(do), **FIELDS[do]}) for do in FIELDS)


@settings(max_examples=30)
@given(st.lists(REQUESTS, max_size=12))
def test_after_any_requests_the_count_of_mistakes_is_the_weights_own(requests):
    session = Session("and")
    for request in requests:
        try:
            shown = session.reply(json.dumps(request))
        except fnn.InputError:
            continue
        points, neuron = (
            session.race.points,
            json.loads(json.dumps(shown, allow_nan=False))["neuron"],
        )
        wrong = (points.x @ neuron["weights"] >= neuron["threshold"]) != points.y
        assert shown["player"]["tallies"][0][0].startswith(
            f"training: {wrong[points.training].sum()} "
        )
