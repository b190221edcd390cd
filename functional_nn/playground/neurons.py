"""One neuron at a time: its weights in the table's units, its update, and what it responds to."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry import Hyperplane
from ..models import Params
from ..report.player.drawing import packed
from ..report.player.track import activities
from ..training.trees import on_host
from .points import Points
from .race import Race
from .requests import MOST_TYPED_WEIGHTS

_GRID = 24, 18  # Across and up.
_MOST_LINES, _MOST_TERMS, _MOST_STRIPES = 8, 12, 64


class Neuron(NamedTuple):
    layer: int  # Among the layers of weights.
    place: int

    def of(self, params: Params) -> tuple[np.ndarray, float]:
        """Its weights and bias."""
        layer = params[2 * self.layer]
        return np.asarray(layer["w"], float)[self.place], float(layer["b"][self.place])


def _input_names(race: Race, layer: int) -> list[str]:
    if layer == 0:
        return list(race.points.encoding.features)
    return [f"h{layer}.{place + 1}" for place in range(race.widths[layer - 1])]


def names(race: Race) -> list[list[str]]:
    points, hidden = race.points, len(race.settings.hidden)
    outputs = points.classes[-race.widths[-1] :] or [points.encoding.target]
    return [*(_input_names(race, layer + 1) for layer in range(hidden)), outputs]


def _target_units(race: Race, neuron: Neuron) -> tuple[float, float]:
    target, is_output = race.points.targets, neuron.layer == len(race.settings.hidden)
    return (target.mean[0], target.scale[0]) if target and is_output else (0, 1)


def plane_of(race: Race, neuron: Neuron) -> Hyperplane:
    """At the start, in the table's units."""
    (weights, bias), (mean, scale) = neuron.of(race.first_weights), _target_units(race, neuron)
    plane, inputs = Hyperplane(weights * scale, -bias * scale - mean), race.points.inputs
    return plane if neuron.layer else plane.in_original_units(inputs.mean, inputs.scale)


def wired(race: Race, neuron: Neuron, plane: Hyperplane) -> Params:
    """The start, with this neuron as that plane in the table's units."""
    inputs, (mean, scale) = race.points.inputs, _target_units(race, neuron)
    if plane.dimension != (count := len(neuron.of(race.first_weights)[0])):
        raise InputError(f"This neuron has {count} weights, not {plane.dimension}.")
    plane = plane if neuron.layer else plane.in_standard_units(inputs.mean, inputs.scale)
    params = list(race.first_weights)
    layer = params[2 * neuron.layer] = {n: a.copy() for n, a in params[2 * neuron.layer].items()}
    layer["w"][neuron.place] = plane.weights / scale
    layer["b"][neuron.place] = -(plane.threshold + mean) / scale
    return tuple(params)


def described(race: Race, neuron: Neuron) -> dict[str, Any]:
    plane, inputs = plane_of(race, neuron), _input_names(race, neuron.layer)
    name, is_output = names(race)[neuron.layer][neuron.place], neuron.layer == len(race.widths) - 1
    condition = f"the sum over its {plane.dimension:,} inputs >= {plane.threshold:.6g}"
    if plane.dimension <= _MOST_TERMS:
        condition = plane.equation(inputs, exact_on=None if neuron.layer else race.points.x)
    if is_output and race.points.targets:
        total = condition.rpartition(" >= ")[0]
        sign = "-+"[plane.threshold < 0]
        equation = f"{name} = {total} {sign} {abs(plane.threshold):.6g}"
    elif is_output and len(race.points.classes) == 2:
        equation = f"The answer is {name} where {condition}"
    else:
        equation = f"The neuron {name} is above 0 where {condition}"
    can_type = plane.dimension <= MOST_TYPED_WEIGHTS
    return {
        "at": neuron,
        "equation": equation,
        "inputs": inputs * can_type,
        "weights": plane.weights.tolist() * can_type,
        "threshold": plane.threshold,
        "digits": 6 if neuron.layer or not can_type else plane.digits_that_keep(race.points.x),
    }


def last_update(race: Race, racer: int, neuron: Neuron) -> dict[str, Any] | None:
    """The step that led to this moment in numbers, if it was a single one.

    They are read from the weights before and after it, so they hold for any rule.
    """
    if (step := race.single_step) is None:
        return None
    points, rate = step.conditions.points, step.conditions.rates[racer]
    (rows,) = race.rows_of(step)
    before, after = (on_host(race.moments[race.place - k].states[racer].params) for k in (1, 0))
    old, new = (np.append(*neuron.of(params)) for params in (before, after))
    with np.errstate(all="ignore"):
        seen = activities(race.model, before, points.inputs.apply(points.x[rows[:1]]))
        x, change = np.append(seen[2 * neuron.layer], 1), new - old
        # The bias is a weight whose input is 1, so its change is the rate times the signal.
        signal = change[-1] / (rate or 1)
        tolerance = 1e-6 * np.maximum(abs(old), abs(new)) + 1e-6 * abs(old[-1] * x)
        is_product = len(rows) == 1 and np.allclose(change, change[-1] * x, 1e-3, tolerance)

    def line(at: int, name: str) -> list[str]:
        terms = (rate, signal, x[at]) if is_product and signal else (change[at],)
        added = " \N{MULTIPLICATION SIGN} ".join(map(_bracketed, terms))
        return [name, f"{old[at]:.4g} + {added} = {new[at]:.4g}"]

    inputs = [*_input_names(race, neuron.layer), "bias"]
    largest = np.sort(np.argsort(-np.abs(change[:-1]), kind="stable")[:_MOST_LINES])
    words = [f"A batch of {len(rows)} rows."]
    if len(rows) == 1:
        y = (
            points.targets.apply(points.y[rows, None]).item()
            if points.targets
            else points.y[rows[0]]
        )
        shown = f"class {points.classes[int(y)]}" if points.classes else f"target {y:.4g}"
        words = [f"x[{rows[0]}] has the {shown}, and this neuron's sum was {old @ x:.4g}."]
    if not change.any():
        words.append("Its weights did not move.")
    elif is_product:
        words.append("Each weight gains the rate, times the rule's signal, times its input.")
    words += ["These numbers are standardised."] * points.is_standardised
    words += [f"These {len(largest)} weights moved most."] * (len(largest) < len(x) - 1)
    lines = [line(at, inputs[at]) for at in (*largest, len(x) - 1)]
    return {"rule": race.methods[racer].equation, "words": " ".join(words), "lines": lines}


def _bracketed(number: float) -> str:
    return f"({number:.4g})" if number < 0 else f"{number + 0:.4g}"


def responses(race: Race, params: Params) -> dict[str, Any]:
    """A small picture for each neuron, with values from -127 to 127, row by row from the top."""
    points = race.points
    x = points.inputs.apply(_grid(points) if points.box else points.x[points.training[-500:]])
    with np.errstate(all="ignore"):
        seen = activities(race.model, params, x)
        layers = [layer.T for layer in (*seen[2::2], seen[-1])]
        if points.box:
            shape, note = _GRID, "Each picture is a neuron's output over the plane."
        else:
            layers = [(layer - layer.mean(1, keepdims=True)) @ (x - x.mean(0)) for layer in layers]
            shape, layers, note = _by_input(points, layers)
        scaled = [127 * layer / np.abs(layer).max(axis=1, keepdims=True) for layer in layers]
    pictures = [[packed(np.nan_to_num(own).round(), "i1") for own in layer] for layer in scaled]
    return {"shape": shape, "pictures": pictures, "note": f"{note} Orange is up, and blue down."}


def _grid(points: Points) -> np.ndarray:
    assert points.box is not None
    across, up = np.meshgrid(*((np.arange(count) + 0.5) / count for count in _GRID))
    return points.box.low + np.column_stack([across.ravel(), 1 - up.ravel()]) * points.box.size


def _by_input(points: Points, layers: list[np.ndarray]) -> tuple[Any, list[np.ndarray], str]:
    shape = points.encoding.shape
    if len(shape) > 1:
        images = [layer.reshape(len(layer), shape[0] * shape[1], -1).mean(2) for layer in layers]
        return shape[1::-1], images, "Each picture is how a neuron's output goes with each pixel."
    first = f" of the first {_MOST_STRIPES}" * (shape[0] > _MOST_STRIPES)
    note = f"Each stripe is how a neuron's output goes with one input{first}, in the table's order."
    return (min(shape[0], _MOST_STRIPES), 1), [own[:, :_MOST_STRIPES] for own in layers], note
