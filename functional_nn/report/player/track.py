"""One training run, and what its model says at each frame."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from ...data.sampling import evenly
from ...errors import InputError
from ...models import Activation, Dense, Params, Sequential
from ...sparse.matrices import Matrix
from ...trained.network import ACTIVATIONS, Network
from ...trained.regressor import Regressor
from ...training.frames import Trajectory

_BLOCK = 256  # JAX is given a multiple of this many rows, so that it compiles few shapes.


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


_IN_NUMPY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": _sigmoid,
    "gelu": lambda x: x * _sigmoid((8 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)),
    "silu": lambda x: x * _sigmoid(x),
}


def _dense(params: Params, x: Matrix) -> np.ndarray:
    return x @ params["w"].T + params.get("b", 0)


def _in_numpy(layer: Any) -> Callable[[Params, Matrix], np.ndarray] | None:
    if type(layer) is Dense:
        return _dense
    for name, function in _IN_NUMPY.items():
        if type(layer) is Activation and layer.function is ACTIVATIONS[name]:
            return lambda _, x: function(x)
    return None


def activities(model: Sequential, params: Params, x: Matrix) -> list[Any]:
    """The input and each layer's output, for plain dense layers and their activations."""
    found = [x]
    for layer, weights in zip(model.layers, jax.tree.map(np.asarray, params), strict=True):
        function = _in_numpy(layer)
        assert function is not None
        found.append(function(weights, found[-1]))
    return found


@dataclass(frozen=True)
class Track:
    """`dtype` is what the model predicts in. It decides the rows that lie right on a plane."""

    name: str
    network: Network
    trajectory: Trajectory
    dtype: Any = np.float64

    @cached_property
    def _layers(self) -> list[Any]:
        """Plain dense layers as NumPy functions, which need no compiling. Otherwise none."""
        model = self.network.model
        if not (self.network.is_dense and isinstance(model, Sequential)):
            return []
        layers = list(map(_in_numpy, model.layers))
        return layers if all(layers) else []

    @property
    def has_planes(self) -> bool:
        return bool(self._layers)

    @property
    def is_one_layer(self) -> bool:
        return len(self._layers) == 1

    @property
    def frames(self) -> range:
        return range(len(self.trajectory.steps))

    @property
    def epochs(self) -> np.ndarray:
        return self.trajectory.steps / self.trajectory.steps_per_epoch

    def thinned(self, most: int) -> "Track":
        """With about `most` of its frames, among them the first two and the last."""
        if len(self.frames) <= most:
            return self
        kept, whole = np.union1d(evenly(len(self.frames), most), 1), self.trajectory
        steps, *rest = jax.tree.map(
            lambda leaf: leaf[kept], (whole.steps, whole.params, whole.rule_state, whole.causes)
        )
        return replace(self, trajectory=Trajectory(steps, whole.steps_per_epoch, *rest))

    def output_layer(self, frame: int) -> Params:
        layer = self.trajectory.params[-1]
        weights = np.asarray(layer["w"][frame], float)
        return {"w": weights, "b": layer["b"][frame] if "b" in layer else np.zeros(len(weights))}

    def scorer(self, x: Matrix) -> Callable[[int], np.ndarray | None]:
        """From a frame to the scores of rows in the table's units; to None if it has diverged."""
        network, rows = self.network, x.shape[0]
        if self._layers:
            x = network.inputs(x).astype(self.dtype, copy=False)
        else:
            x = x[np.arange(rows + -rows % _BLOCK) % rows]

        def scores_at(frame: int) -> np.ndarray | None:
            with np.errstate(all="ignore"):
                scores = self._outputs(frame, x)[:rows].astype(float)
                if isinstance(network, Regressor):
                    scores = scores * network.target_scale + network.target_mean
            return scores if np.isfinite(scores).all() else None

        return scores_at

    def _outputs(self, frame: int, x: Matrix) -> np.ndarray:
        def at_frame(stacked: Any) -> Any:
            return jax.tree.map(lambda leaf: leaf[frame], stacked)

        params = at_frame(self.trajectory.params)
        if self._layers:
            return activities(self.network.model, params, x)[-1]  # type: ignore[arg-type]
        state = at_frame(self.trajectory.rule_state)
        with suppress(InputError):  # A model of token ids refuses to answer with NaN.
            return replace(self.network, params=params, rule_state=state).scores(x)
        return np.array([np.nan])
