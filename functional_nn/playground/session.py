"""One playground: it carries out a request, and replies with all that the page shows."""

import base64
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from ..comparison.catalogue import SUITED
from ..comparison.listing import is_built_in, loss_of, methods_of, takes_steps
from ..comparison.method import Method
from ..comparison.options import listed
from ..data import load
from ..errors import InputError, unknown
from ..geometry import Hyperplane
from ..trained.classifier import Classifier
from ..trained.regressor import Regressor
from . import neurons, panels, requests
from .neurons import Neuron
from .points import Points
from .presets import PRESETS
from .proof import Proof, proof_for
from .race import Conditions, Race
from .requests import Settings
from .script import script_of

# A squared error diverges at the rate that suits classes.
_RATES = {"classification": 0.1, "regression": 0.01}
_ADAPTIVE_RATE = 0.01
_USUAL_RULES = {
    "classification": ("perceptron", "logistic"),
    "regression": ("delta", "huber"),
    "network": ("backprop", "feedback-alignment"),
}
_MOST_TABLES = 40


class Session:
    """The arguments are those of `play`. A request that is refused changes nothing."""

    def __init__(
        self, data: Any = None, rules: Any = None, reading: Any = None, **settings: Any
    ) -> None:
        hidden = settings.pop("hidden", None)
        asked = requests.settings_of(hidden=[] if hidden is None else listed(hidden), **settings)
        given = [] if rules is None else methods_of(rules, None, None, asked.hidden)
        for method in given:
            if not takes_steps(method) or method.model or method.augment:
                raise InputError(
                    f"Only a rule on the page's own model can race, not {method.name}."
                )
        self._own = {method.name: method for method in given if not is_built_in(method)}
        name, points = _opened("blobs" if data is None else data, reading or {})
        self._tables = {name: points}  # With their edits, for coming back to.
        asked = requests.settings_of(**dict(asked) | {"rules": [method.name for method in given]})
        self._begin(name, points, asked)
        self._threads = ThreadpoolController()

    def _suited(self, points: Points, settings: Settings) -> dict[str, Method]:
        found = {}
        for method in SUITED["network" if settings.hidden else "one layer"]:
            with suppress(InputError):  # It learns classes only.
                loss_of(method, not points.classes)
                found[method.name] = method
        return found | self._own

    def _begin(
        self, name: str, points: Points, settings: Settings, old: Race | None = None
    ) -> None:
        """From an `old` race come the rates, and the start if it is of this model and seed."""
        suited, task = self._suited(points, settings), points.encoding.task
        usual = (*self._own, *_USUAL_RULES["network" if settings.hidden else task])
        names = settings.rules or tuple(dict.fromkeys(usual))[: requests.MOST_RULES]
        for missing in (name for name in names if name not in suited):
            raise unknown("rule for this model", missing, suited)
        settings = settings.model_copy(update={"rules": names})
        rates = (_RATES[task] if settings.optimizer == "sgd" else _ADAPTIVE_RATE,) * len(names)
        frozen, first_weights = (False,) * (len(settings.hidden) + 1), None
        if old and old.settings.optimizer == settings.optimizer:
            rates = _carried_rates(old, names, rates)
        if old and (old.settings.hidden, old.settings.seed) == (settings.hidden, settings.seed):
            frozen, first_weights = old.conditions.frozen, old.first_weights
        conditions = Conditions(points, rates, frozen)
        self.race = Race(settings, [suited[name] for name in names], conditions, first_weights)
        self._table, self._racer = name, 0
        self._proof: Proof | None = None
        if first_weights is None:
            self._neuron = Neuron(0, 0)

    def _open(self, name: str, points: Points) -> None:
        if name not in self._tables and len(self._tables) >= _MOST_TABLES:
            raise InputError(f"A playground holds {_MOST_TABLES} tables at most. Start another.")
        settings = self.race.settings
        if points.encoding.task != self.race.points.encoding.task:
            settings = settings.model_copy(update={"rules": ()})
        self._begin(name, points, settings)
        self._tables[name] = points

    def _edit(self, points: Points) -> None:
        self.race.change(points=points)
        self._tables[self._table], self._proof = points, None

    def reply(self, text: str | bytes) -> dict[str, Any]:
        """To a request in JSON. It raises `InputError` for one that cannot be carried out."""
        request = requests.request_in(text)
        if isinstance(request, requests.Download):
            return self._download(request.what)
        self._carry_out(request)
        # Threads that spin as they wait would take the cores on which the browser draws.
        with self._threads.limit(limits=1, user_api="blas"):
            return self._shown()

    def _carry_out(self, request: requests.Request) -> None:
        race, points = self.race, self.race.points
        match request:
            case requests.Look(racer=racer, neuron=neuron):
                racer = _within("rule", self._racer if racer is None else racer, race.methods)
                layer, place = neuron or self._neuron
                layer = _within("layer", layer, names := neurons.names(race))
                self._neuron = Neuron(layer, _within("neuron", place, names[layer]))
                self._racer = racer
            case requests.Open(table=name, against_rest=label):
                if name not in self._tables and name not in PRESETS:
                    raise unknown("table", name, PRESETS | self._tables)
                points = self._tables.get(name) or PRESETS[name]()
                if label is not None:
                    points = points.against_rest(label)
                    name = f"{name}: {points.classes[1]} against the rest"
                self._open(name, points)
            case requests.Upload():
                name = _unused(PurePath(request.name).name, PRESETS | self._tables)
                self._open(name, _uploaded(request))
            case requests.Configure(settings=settings):
                self._begin(self._table, points, settings, race)
            case requests.Place():
                self._edit(points.with_point(**request.model_dump(exclude={"do"})))
            case requests.Remove(row=row):
                self._edit(points.without(row))
            case requests.Wire(weights=weights, threshold=threshold):
                race.restart(neurons.wired(race, self._neuron, Hyperplane(weights, threshold)))
                self._proof = None
            case requests.Separate():
                proof = proof_for(points)
                if proof.plane and not race.settings.hidden:
                    race.restart(neurons.wired(race, Neuron(0, 0), proof.plane))
                self._proof = proof
            case requests.Advance(steps=steps):
                race.advance(steps)
            case requests.Rewind(moment=moment):
                race.place = _within("moment", moment, race.moments)
            case requests.SetRate(racer=racer, rate=rate):
                race.change(rates=_with("rule", race.conditions.rates, racer, rate))
            case requests.Freeze(layer=layer, is_frozen=is_frozen):
                race.change(frozen=_with("layer", race.conditions.frozen, layer, is_frozen))

    def _shown(self) -> dict[str, Any]:
        race, points, racers = self.race, self.race.points, range(len(self.race.methods))
        model, proof = race.trained_model(self._racer), self._proof
        player, errors = panels.drawn(race)
        race.note_errors(errors)
        return {
            "tables": list(PRESETS | self._tables),
            "table": self._table,
            "notices": points.notices,
            "features": points.encoding.features[:2],
            "box": points.box and [corner.tolist() for corner in points.box],
            "settings": race.settings.model_dump(),
            "suited": list(self._suited(points, race.settings)),
            "rates": race.conditions.rates,
            "frozen": race.conditions.frozen,
            "racer": self._racer,
            "step": race.now.step,
            "moment": race.place,
            "moments": len(race.moments),
            "player": player,
            "curves": panels.curves(race),
            "layers": neurons.names(race),
            "neuron": neurons.described(race, self._neuron),
            # A rule that predicts in its own way gives its neurons other inputs than these.
            "responses": None if model.rule else neurons.responses(race, model.params),
            "updates": [neurons.last_update(race, racer, self._neuron) for racer in racers],
            "proof": proof and {"words": proof.words, "rows": proof.rows, "meeting": proof.meeting},
        }

    def _racer_named(self, name: str | None) -> int:
        names = self.race.settings.rules
        if name is not None and name not in names:
            raise unknown("rule in this race", name, names)
        return self._racer if name is None else names.index(name)

    def model(self, rule: str | None = None) -> Classifier | Regressor:
        model = self.race.trained_model(self._racer_named(rule))
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model.params)):
            raise InputError(f"{model.method} has diverged. Rewind, and lower its rate.")
        return model

    def script(self, rule: str | None = None) -> str:
        return script_of(self.race, self._racer_named(rule))

    def _download(self, what: str) -> dict[str, Any]:
        ways: dict[str, tuple[str, Callable[[], bytes]]] = {
            "model": ("model.safetensors", lambda: self.model().to_bytes()),
            "script": ("repeat_run.py", lambda: self.script().encode()),
        }
        name, content = ways[what]
        return {"file": name, "content": base64.b64encode(content()).decode()}


def _carried_rates(old: Race, names: tuple[str, ...], usual: tuple[float, ...]) -> Any:
    """A rule that takes another's place has its rate. Otherwise each rule keeps its own."""
    if len(names) == len(old.methods):
        return old.conditions.rates
    earlier = list(zip(old.settings.rules, old.conditions.rates, strict=True))
    rates = list(usual)
    for place, name in enumerate(names):
        if pair := next((pair for pair in earlier if pair[0] == name), None):
            rates[place] = earlier.pop(earlier.index(pair))[1]
    return tuple(rates)


def _opened(data: Any, reading: dict[str, Any]) -> tuple[str, Points]:
    """A file comes before a preset of its name."""
    is_named = isinstance(data, str) and not Path(data).exists()
    is_named &= all(value is None or np.size(value) == 0 for value in reading.values())
    if is_named and (name := data.casefold()) in PRESETS:
        return name, PRESETS[name]()
    table = load(data, **reading)
    return _unused(PurePath(table.source).name, PRESETS), Points.of(table)


def _uploaded(request: requests.Upload) -> Points:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, re.sub(r"[^\w.-]|^\.|^$", "_", request.name[-60:], flags=re.ASCII))
        path.write_bytes(request.content)
        try:
            return Points.of(load(path, target=request.target or None))
        except InputError as error:
            raise InputError(str(error).replace(str(path), request.name)) from error


def _unused(name: str, taken: Any) -> str:
    others = (f"{name} ({number})" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *others) if each not in taken)


def _within(what: str, index: int, items: Any) -> int:
    if index >= len(items):
        raise InputError(f"There is no {what} {index}: they are numbered 0 to {len(items) - 1}.")
    return index


def _with(what: str, values: tuple[Any, ...], index: int, value: Any) -> tuple[Any, ...]:
    return (*values[: _within(what, index, values)], value, *values[index + 1 :])
