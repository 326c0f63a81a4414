"""Two transformer blocks on 4 sequences of 32 tokens: a long program, and so a long compilation."""

import numpy as np

from ._shared import gradient_in_jax, has_the_slope_of

BATCH, TOKENS, WIDTH, HEADS, BLOCKS = 4, 32, 32, 4, 2


def inputs():
    rng = np.random.default_rng(0)
    shapes = (4, WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH), (4, WIDTH)
    weights = (rng.normal(0.0, 0.2, (BLOCKS, *shape)) for shape in shapes)
    return *weights, rng.normal(size=(BATCH, TOKENS, WIDTH))


def normalised(xp, x, gain, shift):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / xp.sqrt((centred**2).mean(axis=-1, keepdims=True) + 1e-5) * gain + shift


def attention(xp, x, weights):
    batch, tokens, width = x.shape

    def heads(y):
        return y.reshape(batch, tokens, HEADS, width // HEADS).transpose(0, 2, 1, 3)

    q, k, v = heads(x @ weights[0]), heads(x @ weights[1]), heads(x @ weights[2])
    scores = q @ k.transpose(0, 1, 3, 2) / np.sqrt(width // HEADS)
    scores = xp.where(np.tril(np.ones((tokens, tokens))) > 0, scores, -1e9)
    shares = xp.exp(scores - scores.max(axis=-1, keepdims=True))
    shares = shares / shares.sum(axis=-1, keepdims=True)
    return (shares @ v).transpose(0, 2, 1, 3).reshape(batch, tokens, width) @ weights[3]


def block(xp, x, attending, up, down, norms):
    x = x + attention(xp, normalised(xp, x, norms[0], norms[1]), attending)
    h = normalised(xp, x, norms[2], norms[3]) @ up
    return x + 0.5 * h * (1 + xp.tanh(0.7978845608 * (h + 0.044715 * h**3))) @ down


def network(xp, attending, up, down, norms, x):
    x = block(xp, x, attending[0], up[0], down[0], norms[0])
    x = block(xp, x, attending[1], up[1], down[1], norms[1])
    return xp.mean(x**2)


def f(attending, up, down, norms, x):
    return network(np, attending, up, down, norms, x)


def for_srcdiff(**options):
    import srcdiff

    return srcdiff.grad(f, (0, 1, 2, 3, 4), **options)


def reference(*args):
    return has_the_slope_of(f, *args)


def for_jax():
    import jax.numpy as jnp

    return gradient_in_jax(lambda *args: network(jnp, *args), 5)
