"""The needle task: each token must find one other among many, by its name, and copy its payload."""

from dataclasses import replace

import numpy as np

from attn_book import tuned
from attn_book.averaging import relative_error
from attn_book.layer import Layer
from attn_book.operation import Array
from attn_book.training import Weights, adam, forward

N_TOKENS, WIDTH, D_PAYLOAD = 64, 64, 8
_QUERIES = 256  # in a batch, however long its texts are


def batch(rng: np.random.Generator, n_tokens: int, size: int) -> tuple[Array, Array]:
    """Fresh inputs, `(size, n_tokens, 2 · n_tokens + 8)`, and the payloads that they ask for.

    A token holds its own name, the name that it asks for, and a payload of eight random numbers.
    Names are one-hot, so a head is free to give each of them any key and any query.
    """
    names = np.eye(n_tokens, dtype=np.float32)
    asked = rng.permuted(np.tile(np.arange(n_tokens), (size, 1)), axis=1)
    payloads = rng.standard_normal((size, n_tokens, D_PAYLOAD), np.float32)
    x = np.concatenate([np.tile(names, (size, 1, 1)), names[asked], payloads], axis=-1)
    return x, np.take_along_axis(payloads, asked[..., None], axis=1)


def error_after_training(
    rng: np.random.Generator,
    n_heads: int,
    *,
    n_tokens: int = N_TOKENS,
    d_head: int | None = None,
    d_value: int | None = None,
    steps: int = 600,
    rate: float | None = None,
    qk_rate: float | None = None,
) -> float:
    """The relative error, on fresh data, of a layer of width 64 that was trained on the task.

    `d_head` and `d_value` give the keys, or the values, another width than their share of the 64.
    `rate` and `qk_rate` are as in [`language.train`][attn_book.language.train], and are
    [tuned for the design][attn_book.tuned.settings] unless you give them. They were tuned for
    texts of 8 and 64 tokens, and may be too bold for longer ones.
    """
    usual = tuned.settings("needle", n_heads=n_heads, n_tokens=n_tokens, steps=steps)
    rate = usual["rate"] if rate is None else rate
    qk_rate = usual["qk_rate"] if qk_rate is None else qk_rate
    d_in, size = 2 * n_tokens + D_PAYLOAD, max(1, _QUERIES // n_tokens)
    d_head, d_value = d_head or WIDTH // n_heads, d_value or WIDTH // n_heads
    layer = Layer.random(rng, d_in, n_heads, d_head=d_head, d_value=d_value, d_out=D_PAYLOAD)

    def with_weights(w: Weights) -> Layer:
        return replace(layer, w_q=w["w_q"], w_k=w["w_k"], w_v=w["w_v"], w_o=w["w_o"])

    def gradient(weights: Weights) -> Weights:
        x, wanted = batch(rng, n_tokens, size)
        out, backward = forward(with_weights(weights), x)
        return backward(out - wanted)[0]

    factors = dict.fromkeys(["w_q", "w_k"], qk_rate / layer.d_head**0.5)
    trained = with_weights(adam(layer.weights, gradient, steps, rate, warm_up=30, factors=factors))
    x, wanted = batch(rng, n_tokens, 8 * size)
    return relative_error(trained(x), wanted)
