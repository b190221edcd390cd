"""An epoch of a convolutional network: 12,800 images of Fashion-MNIST, ReLU and Adam."""

from typing import Any, NamedTuple

import numpy as np

from .harness import Work
from .large_run import task

_IMAGES, _TEST_IMAGES = 12_800, 2_000


class Network(NamedTuple):
    """Each convolution is followed by a 2 x 2 max pool."""

    window: int
    stages: tuple[tuple[int, str], ...]  # channels and padding
    hidden: tuple[int, ...]


NETWORKS = {
    "lenet": Network(5, ((6, "same"), (16, "valid")), (120, 84)),
    "32-64": Network(3, ((32, "same"), (64, "same")), (128,)),
}


def images(folder: str) -> list[np.ndarray]:
    own = task(folder)
    x, test_x = (flat.reshape(-1, 28, 28, 1) for flat in (own.x, own.test_x))
    return [x[:_IMAGES], own.y[:_IMAGES], test_x[:_TEST_IMAGES], own.test_y[:_TEST_IMAGES]]


def ours(folder: str, name: str, batch: str) -> Work:
    import jax
    import optax

    import functional_nn as fnn
    from functional_nn.models import Conv, Flatten, MaxPool

    (x, y, test_x, test_y), (window, stages, hidden) = images(folder), NETWORKS[name]
    layers = [
        layer
        for channels, padding in stages
        for layer in (Conv(channels, window, padding=padding), jax.nn.relu, MaxPool())
    ]
    model = fnn.Sequential([*layers, Flatten(), fnn.mlp(*hidden, 10, activation=jax.nn.relu)])
    how = {"optimizer": optax.adam, "learning_rate": 1e-3, "epochs": 1, "batch_size": int(batch)}

    def work() -> Any:
        run = fnn.fit(fnn.Objective(model), (x, y), **how)
        return lambda: {"accuracy": float(np.mean(run.predict(test_x) == test_y))}

    return work


def torch_loop(folder: str, name: str, batch: str) -> Work:
    import torch
    from torch import nn

    x, y, test_x, test_y = map(torch.from_numpy, images(folder))
    x, test_x = (each.permute(0, 3, 1, 2) for each in (x, test_x))  # channels stay last
    window, stages, hidden = NETWORKS[name]

    def built() -> nn.Module:
        torch.manual_seed(0)
        network = nn.Sequential()
        for channels, padding in stages:
            convolution = nn.LazyConv2d(channels, window, padding=window // 2 * (padding == "same"))
            network.extend([convolution, nn.ReLU(inplace=True), nn.MaxPool2d(2)])
        network.append(nn.Flatten())
        for width in hidden:
            network.extend([nn.LazyLinear(width), nn.ReLU(inplace=True)])
        network.append(nn.LazyLinear(10))(x[:1])
        for weights in network.parameters():
            (nn.init.xavier_uniform_ if weights.ndim > 1 else nn.init.zeros_)(weights)
        return network.to(memory_format=torch.channels_last)

    def work() -> Any:
        network = built()
        optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
        for rows in torch.randperm(len(x)).split(int(batch)):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows].long()).backward()
            optimizer.step()
        return lambda: {"accuracy": (network(test_x).argmax(dim=1) == test_y).float().mean().item()}

    return work
