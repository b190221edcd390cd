"""Players of made-up runs, and the numbers of any player as arrays."""

import base64
import json
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from bs4 import BeautifulSoup

import functional_nn as fnn
from functional_nn.data import Scaling
from functional_nn.report.player.fragment import of_tracks
from functional_nn.report.player.marks import Problem
from functional_nn.report.player.track import Track
from functional_nn.trained.network import Network
from functional_nn.training.frames import Trajectory

SIZE = np.array([4000, 3000])


def made_up(rows, features, classes, *, hidden=(), runs=1, frames=4, activation=jnp.tanh):
    """A table, and runs whose weights are a random walk. Without classes it is a regression."""
    random = np.random.default_rng(1)
    x = random.normal(50, 10, size=(rows, features))
    y = np.arange(rows) % classes if classes else random.normal(size=rows)
    names = [f"kind {label}" for label in range(classes)]
    problem = Problem(x, y[:, None], names, ["a", "b"][:features], "y", 7 + 2 * np.arange(rows))
    widths = [features, *hidden, classes if classes > 2 else 1]
    model, scaling = fnn.mlp(*widths[1:], activation=activation), Scaling(x.mean(0), x.std(0))
    tracks = []
    for run in range(runs):
        layers = []
        for inputs, width in pairwise(widths):
            shapes = {"w": (frames, width, inputs), "b": (frames, width)}
            moves = {name: random.normal(size=shape) for name, shape in shapes.items()}
            for move in moves.values():
                move[1] /= 20  # A large first step would be given more frames.
            layers += [{name: move.cumsum(axis=0) for name, move in moves.items()}, ()]
        trajectory = Trajectory(np.arange(frames), 1, tuple(layers[:-1]), None, np.full(frames, -1))
        tracks.append(Track(f"run {run}", Network(model, None, scaling), trajectory))
    return problem, tracks


def player_of(problem, tracks, show_rows=True):
    return of_tracks(problem, tracks, len(tracks), show_rows)


def scores_by_hand(track, frame, x):
    """Of a model of dense layers and tanh: a score for each class, even if it has one output."""
    signal = track.network.scaling.apply(x)
    for layer in track.trajectory.params:
        signal = signal @ layer["w"][frame].T + layer["b"][frame] if layer else np.tanh(signal)
    return signal if signal.shape[1] > 1 else np.column_stack([0 * signal, signal])


def numbers_of(html):
    script = BeautifulSoup(html, "html.parser").select_one(".fnn-player [type='application/json']")
    return json.loads(script.string)


def unpacked(text, dtype, *shape):
    return np.frombuffer(base64.b64decode(text), f"<{dtype}").reshape(*shape, -1).astype(float)


def answers_of(numbers, run=0):
    """(frames, marks)"""
    about = numbers["runs"][run]
    return unpacked(about["answers"], "u1", len(about["steps"])).astype(int)


def positions_of(numbers, view, run=0):
    """Which marks a view shows, and where: (frames, marks, 2)."""
    drawing, frames = view["drawings"][run], len(numbers["runs"][run]["steps"])
    marks = unpacked(view["marks"], "u2").astype(int)
    points = np.tile(unpacked(view["positions"], "i2", len(marks)), (frames, 1, 1))
    if "shifts" in drawing:
        lines = unpacked(drawing["lines"], "f4", frames) if "lines" in drawing else np.eye(2)[1:]
        points += unpacked(drawing["shifts"], "i2", frames)[..., None] * lines[:, None, :2]
    return marks, points
