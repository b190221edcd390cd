"""The options of a comparison, declared once.

The keywords of `compare`, the command, TOML files and the estimators are all made from these
fields. The command's help reads them too, so this module imports nothing heavy until it checks.
"""

import inspect
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

from ..errors import InputError, is_amount, numbers_in, require_count, unknown

# Rows, at most, and what a table of that size gets.
_REPEATS = ((2_000, 5), (5_000, 3), (10_000, 2), (math.inf, 1))
_BATCH_SIZES = ((20_000, 32), (200_000, 128), (math.inf, 512))
# A small table needs a least number of steps, as its epochs are only a few steps long.
_LEAST_STEPS, _LEAST_STEPS_OF_NETWORKS, _LEAST_EPOCHS = 1000, 2500, 10
MOST_EPOCHS = 100_000


class Declared(NamedTuple):
    help: str
    metavar: str = "N"
    type: Any = int  # On the command line.
    in_python: str = ""  # What else it takes there.
    limits: tuple[int, float] | None = None  # Of a count.
    in_estimators: bool = False
    # What one folder's results must share: the value, even at the default; any other value than
    # the default, so that a new option orphans no folder; or nothing, as it only adds runs.
    role: Literal["always", "unless default", "adds runs", "lists methods"] = "unless default"


def _option(default: Any, *about: Any, **more: Any) -> Any:
    return field(default=default, metadata={"declared": Declared(*about, **more)})


@dataclass(frozen=True)
class Options:
    """0 for a count, or "" for a name, stands for what suits the table.

    One that has the name of a field of `Learner` is passed on to it.
    """

    # fmt: off
    rules: Any = _option(
        None, "See `functional-nn rules`. Unless exact is among them, that solved plane is their "
        "baseline. [default: exact and the classics; backprop for networks]", "A,B", str,
        "Also rules, functions `(key, objective, params, batch) -> grads`, `Method` objects and "
        "scikit-learn estimators, in a list, or in a dict under names of your choice.",
        role="lists methods")
    optimizers: Any = _option(
        None, "Of sgd, momentum, adam, adamw, rmsprop, adagrad, lion, muon, soap, schedule-free "
        "and lbfgs. [default: sgd; adam for networks under a first-order rule]", "A,B", str,
        "Also functions of the rate such as `optax.nadam`, in a list or a dict.",
        role="lists methods")
    model: Any = _option(
        None, "For images: cnn, or rnn to read them row by row. For those or tables: transformer, "
        "or snn, which spikes.", "NAME", str,
        "Also any model that `fit` takes, or a function from the number of outputs to one.",
        role="lists methods")
    tune: Any = _option(
        None, "Search a setting too, as in [METHOD:]rule.nudge=0.1,1; or all that the rules and "
        "optimizers declare.", "NAME=A,B", list[str],
        'Also a dict, as in `{"rule.nudge": [0.1, 1.0]}`.', role="lists methods")
    hidden: tuple[int, ...] = _option(
        (), "Train networks with hidden layers of these widths.", "64,64", str,
        in_estimators=True, role="always")
    activation: str = _option(
        "tanh", "Of the hidden layers: tanh, relu, sigmoid, gelu or silu. [default: tanh]", "NAME",
        str, in_estimators=True, role="always")
    metric: Any = _option(
        "", "accuracy, balanced, log-loss or roc-auc; r2 in a regression. [default: accuracy; "
        "balanced if one of two classes is rare]", "NAME", str,
        "Also a function `(truth, answers) -> number`, where higher is better.", role="always")
    split: Any = _option(
        "", "shuffled, groups, blocks or forward. With a test set, it holds out rows for tuning. "
        "Or prequential, to answer each row in order and then learn from it. "
        "[default: what suits the rows]", "KIND", str, "Also a scikit-learn splitter.",
        role="always")
    folds: int = _option(
        5, "Of the cross-validation. [default: 5]", limits=(2, 100), role="always")
    repeats: int = _option(
        0, "Of the folds. [default: 5; fewer for a large table]", limits=(1, 100), role="always")
    seeds: int = _option(
        0, "Runs in each fold. [default: more for an erratic method; 5 with a test set]",
        limits=(1, 1000), role="adds runs")
    budget: int = _option(
        0, "Settings that each method may try. [default: the largest grid's, up to 32]",
        limits=(1, 1000), role="adds runs")
    epochs: int = _option(
        0, "Passes over the rows. [default: by the table's size, and more while scores rise]",
        limits=(1, MOST_EPOCHS), in_estimators=True, role="always")
    flops: float = _option(
        0.0, "Train each run for this much arithmetic, in place of equal epochs.", "X", float)
    goal: float | None = _option(
        None, "Rank by the cost of reaching this accuracy or R², such as 0.95.", "X", float)
    cost: str = _option(
        "steps", "Of reaching the goal: steps, flops or seconds. [default: steps]", "NAME", str)
    network_epochs: int = 0  # Of a method that brings a network to a comparison of one layer.
    batch_size: int = _option(
        0, "1 trains online. [default: 32; more for a large table]",
        limits=(1, math.inf), in_estimators=True, role="always")
    learning_rates: tuple[float, ...] | None = _option(
        None, "To choose from. [default: eight, and more past a chosen edge]", "A,B", str,
        role="always")
    schedule: str = _option(
        "constant", "constant, or cosine with a warm-up. [default: constant]", "NAME", str,
        in_estimators=True, role="always")
    weight_decay: float = _option(
        0.0, "An L2 penalty on the weights. [default: 0]", "X", float,
        in_estimators=True, role="always")
    augment: Any = _option(
        None, "Change training images at random: flip, flip-vertical or shift.", "A,B", str,
        "Also a pure function `(key, x) -> x` of one example, in its own shape and units.",
        in_estimators=True)
    standardise: bool = _option(
        True, "Centre and scale the inputs. Without it, they stay as given. [default: yes]",
        type=bool, in_estimators=True)
    seed: int = _option(
        0, "For folds, starting weights and the order of rows. [default: 0]", role="always")
    diagnostics: bool = _option(
        True, "Compare each network's updates with the gradient. [default: yes]", type=bool,
        role="adds runs")
    race: bool | None = _option(
        None, "Stop poor settings early. [default: for networks with long runs]", type=bool,
        role="always")
    # fmt: on

    @staticmethod
    def checked(**given: Any) -> "Options":
        """From a user's options, where None stands for the default. It needs no data."""
        from ..trained.network import activation_name
        from ..training.augmentation import as_augmentation
        from ..training.checks import seed_of
        from ..training.schedules import as_schedule
        from .architectures import require_one_architecture
        from .listing import methods_for
        from .metrics import ACCURACY, metric_named
        from .strategies import split_kind
        from .tuning import axes_in

        given = {n: _checked(n, value) for n, value in given.items() if value is not None}
        asked = Options(**given)
        for width in listed(asked.hidden):
            require_count("A hidden layer's width", width)
        if not is_amount(asked.weight_decay):
            raise InputError(
                f"The weight decay must be finite and from 0, not {asked.weight_decay}."
            )
        _require_sound_costs(asked, given)
        as_schedule(str(asked.schedule))
        as_augmentation(asked.augment)
        kind = split_kind(given.get("split"))
        is_named = "metric" in given and not callable(asked.metric)
        options = replace(
            asked,
            tune=axes_in(asked.tune),
            hidden=tuple(map(int, listed(asked.hidden))),
            activation=activation_name(asked.activation),
            metric=metric_named(asked.metric).name if is_named else asked.metric,
            split=asked.split if kind == "custom" else kind,
            learning_rates=None if asked.learning_rates is None else grid_of(asked.learning_rates),
            weight_decay=float(asked.weight_decay),
            flops=float(asked.flops),
            goal=None if asked.goal is None else float(asked.goal),
            cost=asked.cost.strip().casefold(),
            seed=int(seed_of(asked.seed)),
        )
        require_one_architecture(options.model, options.hidden)
        methods_for(options, ACCURACY)
        return options

    def for_table(self, rows: int, trained_on: int, is_network: bool) -> "Options":
        batch_size = self.batch_size or next(size for most, size in _BATCH_SIZES if rows <= most)
        of_layer, of_network = (
            self.epochs or max(_LEAST_EPOCHS, math.ceil(steps / math.ceil(trained_on / batch_size)))
            for steps in (_LEAST_STEPS, _LEAST_STEPS_OF_NETWORKS)
        )
        return replace(
            self,
            epochs=of_network if is_network else of_layer,
            network_epochs=of_network,
            batch_size=min(batch_size, trained_on),
        )

    def repeats_for(self, rows: int) -> int:
        return self.repeats or next(count for most, count in _REPEATS if rows <= most)

    def to_json(self) -> dict[str, Any]:
        """Without those that list methods, which each result names for itself."""
        values = vars(self) | {"split": self.split if isinstance(self.split, str) else "custom"}
        return {n: _in_words(value) for n, value in values.items() if _role(n) != "lists methods"}

    @property
    def shared_terms(self) -> dict[str, Any]:
        """What results must share to stand side by side."""
        return {
            name: value
            for name, value in self.to_json().items()
            if _role(name) == "always"
            or (_role(name) == "unless default" and value != getattr(Options, name))
        }


DECLARED: dict[str, Declared] = {
    f.name: f.metadata["declared"] for f in fields(Options) if f.metadata
}


def _role(name: str) -> str:
    return DECLARED[name].role if name in DECLARED else "always"


def _in_words(value: Any) -> Any:
    """A function is known by its name here. What it computes is in the digests of a run."""
    if isinstance(value, list | tuple):
        return tuple(map(_in_words, value))
    return name_of(value) if callable(value) else value


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__)


def _checked(name: str, value: Any) -> Any:
    """As far as its declaration goes."""
    if limits := DECLARED[name].limits:
        require_count(name, value, limits[0])
        if value > limits[1]:
            raise InputError(f"The limit for {name} is {limits[1]:,}, not {value:,}.")
        return int(value)
    if DECLARED[name].type is bool and value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    if DECLARED[name].type is bool:
        return bool(value)
    if name in ("hidden", "learning_rates") and isinstance(value, str):
        return numbers_in(name, value, int if name == "hidden" else float)
    return list(value) if isinstance(value, Iterator) else value


def _require_sound_costs(asked: Options, given: dict[str, Any]) -> None:
    from .goals import UNITS

    if not isinstance(asked.cost, str) or asked.cost.strip().casefold() not in UNITS:
        raise unknown("cost", str(asked.cost), UNITS)
    if "cost" in given and asked.goal is None:
        raise InputError("A cost is that of reaching a goal. Add --goal (goal= in Python).")
    if asked.goal is not None and not (is_amount(asked.goal) and 0 < asked.goal <= 1):
        raise InputError(
            f"A goal is above 0 and at most 1, as 0.95 is for 95%, not {asked.goal!r}."
        )
    if "flops" in given and not (is_amount(asked.flops) and asked.flops > 0):
        raise InputError(f"flops must be a number above 0, such as 1e9, not {asked.flops!r}.")
    if asked.flops and asked.epochs:
        raise InputError("flops decides each method's epochs, so give only one of the two.")


def with_options(docstring: str | None, names: Iterable[str]) -> str:
    """A docstring with a line for each of these options, where its "Args" have "{options}"."""
    lines = (f"{name}: {DECLARED[name].help} {DECLARED[name].in_python}".strip() for name in names)
    return inspect.cleandoc(docstring or "").replace("{options}", "\n    ".join(lines))


def listed(items: Any) -> list[Any]:
    """A list, from a list, one item or names between commas."""
    if isinstance(items, str):
        return [name.strip() for name in items.split(",") if name.strip()]
    is_optimizer = isinstance(items, tuple) and hasattr(items, "update")
    is_one = is_optimizer or is_estimator(items) or not isinstance(items, Iterable)
    return [items] if is_one else list(items)


def is_estimator(item: Any) -> bool:
    return not isinstance(item, type) and all(hasattr(item, n) for n in ("fit", "get_params"))


def grid_of(rates: Any) -> tuple[float, ...]:
    from ..training.checks import rates_of

    grid = tuple(sorted(set(rates_of(listed(rates)))))
    if grid[0] == 0:
        raise InputError("Nothing is learned at a rate of 0. Give rates above 0.")
    return grid
