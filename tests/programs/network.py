"""A class-based network: a transformer block with layers that keep their inputs."""

from abc import ABC, abstractmethod

import numpy as np


class Module(ABC):
    def __call__(self, x):
        self.last_input = x
        return self.forward(x)

    @abstractmethod
    def forward(self, x): ...

    def parameters(self):
        found = []
        for value in vars(self).values():
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, Module):
                    found.extend(child.parameters())
        return found


class Linear(Module):
    def __init__(self, rng, n_in, n_out, bias=True):
        self.weight = rng.normal(size=(n_in, n_out)) / np.sqrt(n_in)
        self.bias = 0.1 * rng.normal(size=n_out) if bias else None

    def forward(self, x):
        y = x @ self.weight
        if self.bias is not None:
            y += self.bias
        return y

    def parameters(self):
        return [self.weight]


class Gelu(Module):
    def forward(self, x):
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


class Attention(Module):
    def __init__(self, rng, width, heads):
        self.heads = heads
        self.qkv = Linear(rng, width, 3 * width, bias=False)
        self.out = Linear(rng, width, width)

    def forward(self, x):
        batch, steps, width = x.shape
        q, k, v = (
            part.reshape(batch, steps, self.heads, -1).transpose(0, 2, 1, 3)
            for part in np.split(self.qkv(x), 3, axis=-1)
        )
        scores = q @ k.swapaxes(-1, -2) / np.sqrt(k.shape[-1])
        scores[..., ~np.tri(steps, dtype=bool)] = -np.inf
        return self.out((softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(batch, steps, width))


class Sequential(Module):
    def __init__(self, *layers):
        self.layers = list(layers)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


class Residual(Sequential):
    def forward(self, x):
        normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x + super().forward(normal)


def loss(model, embedding, tokens):
    logits = model(embedding[tokens[:, :-1]]) @ embedding.T
    chances = np.take_along_axis(softmax(logits), tokens[:, 1:, None], axis=-1).squeeze(-1)
    return -np.log(chances).mean() + 1e-2 * sum((w**2).sum() for w in model.parameters())


WRT = (0, 1)


def inputs(rng):
    model = Sequential(
        Residual(Attention(rng, 4, heads=2)),
        Residual(Linear(rng, 4, 8), Gelu(), Linear(rng, 8, 4)),
    )
    return model, rng.normal(size=(7, 4)), rng.integers(7, size=(2, 6))
