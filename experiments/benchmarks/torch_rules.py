"""Feedback rules on the networks of `deep_rules`, in PyTorch."""

import numpy as np
import torch
from torch import nn

from .three_rules import EPOCHS

_WIDTH = 32


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.into = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH))
        self.out = nn.Linear(_WIDTH, _WIDTH)
        widen, narrow = nn.Linear(_WIDTH, 2 * _WIDTH), nn.Linear(2 * _WIDTH, _WIDTH)
        self.mlp = nn.Sequential(nn.LayerNorm(_WIDTH), widen, nn.ReLU(inplace=True), narrow)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.into(x).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(
            nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        )
        return x + self.mlp(x)


class _Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.positions = (
            nn.Linear(8, _WIDTH),
            nn.Parameter(torch.randn(17, _WIDTH) / 50),
        )
        self.blocks = nn.Sequential(_Block(), _Block(), nn.LayerNorm(_WIDTH))
        self.head = nn.Linear(_WIDTH, 10)

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        x = self.embed(signals[..., 0].unfold(1, 8, 2)) + self.positions
        return self.head(self.blocks(x).mean(dim=1))


def _cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((1, 8), (8, 16)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * 7 * 7, 10))
    return network.to(memory_format=torch.channels_last)


def accuracy(
    name: str, batch_size: int, rule: str, rate: float, seed: int, *rows: np.ndarray
) -> float:
    """B is put in W's place between the passes, so that a rule adds no product."""
    torch.manual_seed(seed)
    x, y, held_x, held_y = map(torch.from_numpy, rows)
    network = _cnn() if name == "cnn" else _Transformer()
    if name == "cnn":
        x, held_x = (images.permute(0, 3, 1, 2) for images in (x, held_x))
    weights = [m.weight.data for m in network.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
    fixed = [
        nn.init.xavier_uniform_(torch.empty_like(w)) for w in map(nn.init.xavier_uniform_, weights)
    ]
    sizes, kept = [float(b.abs().mean()) for b in fixed], [w.clone() for w in weights]
    optimizer = torch.optim.Adam(network.parameters(), rate, fused=True)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(batch_size):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(x[batch]), y[batch].long())
            if rule != "backprop":
                if rule == "sign-symmetry":
                    fixed = torch._foreach_mul(torch._foreach_sign(weights), sizes)
                torch._foreach_copy_(kept, weights)
                torch._foreach_copy_(weights, fixed)
            loss.backward()
            if rule != "backprop":
                torch._foreach_copy_(weights, kept)
            optimizer.step()
    with torch.no_grad():
        return (network(held_x).argmax(dim=1) == held_y).float().mean().item()
